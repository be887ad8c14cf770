package tail

import (
	"cmp"
	"path/filepath"
	"slices"

	"sluice/bridge/sources/internal/cursor"
)

// filePassedOver is the kind of discrepancy of a file that may or may not belong to a log, and is not sent.
const filePassedOver = "file_passed_over"

// findUnseen returns the files that a log has filled and left without being seen under
// its name, where they have names that no glob asks for. Each is known by a rotation that is
// known: its path differs from that one's only in numbers, and it was written later.
func (fo *follower) findUnseen(l *listing) (found []*file) {
	// Kafka has what is older than the watermark, although its position may be forgotten.
	recent := fo.since.UnixNano()
	if fo.watermark.After(fo.since) {
		recent = max(recent, fo.watermark.Add(-cursor.ForgetAfter/2).UnixNano())
	}
	for _, log := range fo.logs {
		// The last track that was rotated, the last whose file a link led to and is gone, and those found rotated just now.
		var rotated, lost *track
		var left []*track
		for _, t := range log.tracks {
			switch {
			case t.leftIn == fo.scans:
				left = append(left, t)
			case t.Origin != "":
				rotated = t
			case t.file == nil && t.Target != "":
				lost = t
			}
		}
		for _, t := range []*track{rotated, lost} {
			if t != nil {
				found = fo.findAfter(l, t, recent, found)
			}
		}
		for _, t := range left {
			if t.left.Origin == "" || t.left.Gone != 0 {
				found = fo.findAfter(l, t, fo.since.UnixNano(), found)
			} else {
				found = fo.findAfter(l, t, recent, found)
			}
		}
	}
	for _, live := range l.links {
		if f := fo.byPath[live.path]; f.track == nil {
			found = fo.findBesideTarget(l, live, recent, found)
		}
	}
	return found
}

// findAfter appends the files that came after the one of t, and were written from a time on.
func (fo *follower) findAfter(l *listing, t *track, from int64, found []*file) []*file {
	live, path := fo.byPath[t.log.live], t.Path
	if t.Origin == "" {
		path = t.Target // it is gone, and a link led there
	}
	if live != nil && live.target != "" && live.path == t.log.live && (t.Target == "" || unpacked(t.Target) == unpacked(path)) {
		if s := shapeBetween(path, live.target); s != nil && (live.track == nil || t.leftIn == fo.scans) {
			return fo.findTargets(l, t, path, s, live, from, found)
		} else if s != nil {
			return found // the link has not moved since
		}
	}
	if unpacked(t.Target) == unpacked(path) || lineageOf(path).live == t.log.live {
		return found // the listing has the usual names
	}
	home := cmp.Or(t.Target, t.log.live)
	if t.Target == "" && live != nil && live.link {
		home = live.target
	}
	// A log may be renamed where it is, and be moved only later.
	for _, pattern := range slices.Compact([]string{path, join(filepath.Dir(home), filepath.Base(path))}) {
		if pattern != path && unpacked(pattern) == home {
			continue
		}
		for _, s := range fo.untracked(shapeOfRotation(pattern, home).find(l, "/"), from) {
			if fo.follows(s, t, path) {
				found = fo.claim(s, t.log.live, t.Target, found)
			}
		}
	}
	return found
}

// findTargets appends the files that a link has led to between that of t and the live one.
func (fo *follower) findTargets(l *listing, t *track, path string, between shape, live *file, from int64, found []*file) []*file {
	for _, s := range fo.untracked(between.find(l, "/"), from) {
		earlier := s.stat.Modified <= live.stat.Modified || compareStamps(s.path, live.target) < 0
		if earlier && s.stat.Key != live.stat.Key && fo.follows(s, t, path) {
			found = fo.claim(s, t.log.live, unpacked(s.path), found)
		}
	}
	return found
}

// findBesideTarget appends the rotations of a link's target, for when none is known to go by.
func (fo *follower) findBesideTarget(l *listing, live sighting, from int64, found []*file) []*file {
	if log := fo.logs[live.path]; log != nil {
		for _, t := range log.tracks {
			if t.Origin != "" {
				return found
			}
			from = max(from, t.Modified)
		}
	}
	dir := filepath.Dir(live.target)
	var paths []string
	for _, name := range l.namesWith(dir, stemOf(live.target)) {
		if path := join(dir, name); path != live.target && lineageOf(path).live == live.target {
			paths = append(paths, path)
		}
	}
	for _, s := range fo.untracked(paths, from) {
		found = fo.claim(s, live.path, live.target, found)
	}
	return found
}

// untracked sights those of the paths that were written from a time on, and have no position.
func (fo *follower) untracked(paths []string, from int64) (files []sighting) {
	for _, path := range paths {
		if f := fo.byPath[path]; f != nil && f.track != nil || fo.globs.excludes(path) {
			continue
		}
		if s, ok := statFile(path); ok && s.stat.Modified >= from && s.stat.Size > 0 {
			if f := fo.files[s.stat.Key]; f == nil || f.track == nil {
				files = append(files, s)
			}
		}
	}
	return files
}

// follows reports whether a file was written after the one of t, which is at path. A
// compressor may give a file the time of its own work, so dates in names count too.
func (fo *follower) follows(s sighting, t *track, path string) bool {
	order, packed := compareStamps(s.path, path), s.path != unpacked(s.path)
	if s.stat.Modified >= t.Modified {
		return order >= 0 || !packed
	}
	if t.leftIn != fo.scans || s.stat.Modified < t.left.Modified {
		return false
	}
	// If it holds all that was known, it is rather this file that t belongs to: see reclaim.
	if order > 0 || !packed && path != unpacked(path) || holds(s, &t.left) {
		return true
	}
	if f := fo.files[s.stat.Key]; order == 0 && (f == nil || !f.wanted) && !fo.isLeftOver(s, t) {
		fo.meters.Notice(filePassedOver, s.path, "is not sent: it is named like a rotation of "+t.log.live+
			", but was written before "+path+", which holds the last lines that were sent; if its lines are wanted, add it to PATHS")
	}
	return false
}

// isLeftOver reports whether a file may be an earlier one of t's log, which was compressed meanwhile.
func (fo *follower) isLeftOver(s sighting, t *track) bool {
	return slices.ContainsFunc(t.log.tracks, func(earlier *track) bool { return earlier != t && holds(s, &earlier.File) })
}

// claim makes a file one of a log's.
func (fo *follower) claim(s sighting, log, target string, found []*file) []*file {
	fo.sight(s)
	f := fo.files[s.stat.Key]
	if f.path == log || fo.logs[f.path] != nil {
		return found
	}
	f.log, f.wanted, f.firstAt = log, true, target
	return append(found, f)
}
