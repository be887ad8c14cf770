package tail

import (
	"cmp"
	"path/filepath"
	"slices"

	"sluice/bridge/sources/internal/cursor"
)

// filePassedOver is the kind of discrepancy of a file that may or may not belong to a log, and is not sent.
const filePassedOver = "file_passed_over"

// findUnseen returns the files that were written and rotated between two scans, or while the agent was down, under
// names that no glob matches. It finds them from a known rotation of the same log: their paths differ from its
// path only in numbers, and they were written later.
func (fo *follower) findUnseen(l *listing, unknown []*file) (found []*file) {
	// Files older than the watermark have been sent, even if their positions have expired since.
	recent := fo.since.UnixNano()
	if fo.watermark.After(fo.since) {
		recent = max(recent, fo.watermark.Add(-cursor.ForgetAfter/2).UnixNano())
	}
	for _, log := range fo.logs {
		// The last position that was rotated, the last whose file a link led to and is gone, and those found rotated just now.
		var rotated, lost *position
		var justRotated []*position
		for _, pos := range log.positions {
			switch {
			case pos.rotatedIn == fo.scans:
				justRotated = append(justRotated, pos)
			case pos.Origin != "":
				rotated = pos
			case pos.file == nil && pos.Target != "":
				lost = pos
			}
		}
		for _, pos := range []*position{rotated, lost} {
			if pos != nil {
				found = fo.findAfter(l, pos, recent, found)
			}
		}
		for _, pos := range justRotated {
			if pos.beforeRotation.Origin == "" || pos.beforeRotation.Gone != 0 {
				found = fo.findAfter(l, pos, fo.since.UnixNano(), found)
			} else {
				found = fo.findAfter(l, pos, recent, found)
			}
		}
	}
	for _, live := range l.links {
		if f := fo.byPath[live.path]; f.position == nil {
			found = fo.findBesideTarget(l, live, recent, found)
		}
	}
	// In the middle of a rotation a link leads nowhere. A file that it led to must not get a position before older ones.
	for _, f := range unknown {
		if f.position == nil && f.wanted && f.log != "" && f.firstAt != "" && fo.byPath[f.log] == nil {
			found = fo.findBesideTarget(l, listedFile{path: f.log, target: f.firstAt}, recent, found)
		}
	}
	return found
}

// findAfter appends the files of the log that came after that of pos, and were written at or after from.
func (fo *follower) findAfter(l *listing, pos *position, from int64, found []*file) []*file {
	live, path := fo.byPath[pos.log.live], pos.Path
	if pos.Origin == "" {
		path = pos.Target // it is gone, and a link led there
	}
	if live != nil && live.target != "" && live.path == pos.log.live && (pos.Target == "" || unpacked(pos.Target) == unpacked(path)) {
		if s := patternBetween(path, live.target); s != nil && (live.position == nil || pos.rotatedIn == fo.scans) {
			return fo.findTargets(l, pos, path, s, live, from, found)
		} else if s != nil {
			return found // the link has not moved since
		}
	}
	if unpacked(pos.Target) == unpacked(path) || parseName(path).live == pos.log.live {
		return found // the listing has the usual names
	}
	home := cmp.Or(pos.Target, pos.log.live)
	if pos.Target == "" && live != nil && live.link {
		home = live.target
	}
	// A log may be renamed where it is, and be moved only later.
	for _, pattern := range slices.Compact([]string{path, join(filepath.Dir(home), filepath.Base(path))}) {
		if pattern != path && unpacked(pattern) == home {
			continue
		}
		for _, s := range fo.withoutPosition(patternOfRotation(pattern, home).find(l, "/"), from) {
			if fo.follows(s, pos, path) {
				found = fo.assignToLog(s, pos.log.live, pos.Target, found)
			}
		}
	}
	return found
}

// findTargets appends the files that a link has led to between that of pos and the live one.
func (fo *follower) findTargets(l *listing, pos *position, path string, between pathPattern, live *file, from int64, found []*file) []*file {
	for _, s := range fo.withoutPosition(between.find(l, "/"), from) {
		earlier := s.stat.Modified <= live.stat.Modified || compareDates(s.path, live.target) < 0
		if earlier && s.stat.Key != live.stat.Key && fo.follows(s, pos, path) {
			found = fo.assignToLog(s, pos.log.live, unpacked(s.path), found)
		}
	}
	return found
}

// findBesideTarget appends the rotations of a link's target, where no known rotation shows how they are named.
func (fo *follower) findBesideTarget(l *listing, live listedFile, from int64, found []*file) []*file {
	if log := fo.logs[live.path]; log != nil {
		for _, pos := range log.positions {
			if pos.Origin != "" {
				return found
			}
			from = max(from, pos.Modified)
		}
	}
	dir := filepath.Dir(live.target)
	var paths []string
	for _, name := range l.namesWith(dir, stemOf(live.target)) {
		if path := join(dir, name); path != live.target && parseName(path).live == live.target {
			paths = append(paths, path)
		}
	}
	for _, s := range fo.withoutPosition(paths, from) {
		found = fo.assignToLog(s, live.path, live.target, found)
	}
	return found
}

// withoutPosition describes those of the paths that were written at or after from, and have no position.
func (fo *follower) withoutPosition(paths []string, from int64) (files []listedFile) {
	for _, path := range paths {
		if f := fo.byPath[path]; f != nil && f.position != nil || fo.globs.excludes(path) {
			continue
		}
		if s, ok := statFile(path); ok && s.stat.Modified >= from && s.stat.Size > 0 {
			if f := fo.files[s.stat.Key]; f == nil || f.position == nil {
				files = append(files, s)
			}
		}
	}
	return files
}

// follows reports whether a file was written after the one of pos, which is at path. A
// compressor may give a file the time of its own work, so dates in names count too.
func (fo *follower) follows(s listedFile, pos *position, path string) bool {
	order, packed := compareDates(s.path, path), s.path != unpacked(s.path)
	if s.stat.Modified >= pos.Modified {
		return order >= 0 || !packed
	}
	if pos.rotatedIn != fo.scans || s.stat.Modified < pos.beforeRotation.Modified {
		return false
	}
	// If it has the content that pos had before the rotation, pos belongs to it: see reassignPosition.
	if order > 0 || !packed && path != unpacked(path) || holds(s, &pos.beforeRotation) {
		return true
	}
	if f := fo.files[s.stat.Key]; order == 0 && (f == nil || !f.wanted) && !fo.isEarlierFileOfLog(s, pos) {
		fo.meters.Notice(filePassedOver, s.path, "is not sent: it is named like a rotation of "+pos.log.live+
			", but was written before "+path+", which holds the last lines that were sent; if its lines are wanted, add it to PATHS")
	}
	return false
}

// isEarlierFileOfLog reports whether a file may be an earlier one of pos's log, which was compressed meanwhile.
func (fo *follower) isEarlierFileOfLog(s listedFile, pos *position) bool {
	return slices.ContainsFunc(pos.log.positions, func(earlier *position) bool { return earlier != pos && holds(s, &earlier.File) })
}

// assignToLog makes a file a part of a log, and appends it to found.
func (fo *follower) assignToLog(s listedFile, log, target string, found []*file) []*file {
	fo.register(s)
	f := fo.files[s.stat.Key]
	if f.path == log || fo.logs[f.path] != nil {
		return found
	}
	f.log, f.wanted, f.firstAt = log, true, target
	return append(found, f)
}
