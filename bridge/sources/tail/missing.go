package tail

import (
	"fmt"
	"path/filepath"
	"slices"

	"sluice/bridge/sources/internal/cursor"
	"sluice/offsets/positions"
)

// reportMissing reports the positions for which no file is found, and the unread bytes that are lost with them. It
// forgets such a position after cursor.ForgetAfter.
func (fo *follower) reportMissing(l *listing, unsettled map[string]bool) {
	shortened := map[*log]bool{}
	for id, pos := range fo.detached {
		if l.mayHide(pos.Path) || unsettled[pos.log.live] && pos.misses > 0 || pos.refillingIn == fo.scans {
			continue
		}
		if f := fo.byPath[pos.Path]; f != nil && f.err != nil && f.stat.Inode == pos.Inode {
			continue // it is there, but cannot be read
		}
		if pos.misses++; pos.misses < missesUntilGone {
			unsettled[pos.log.live], fo.scanSoon = true, true
			continue
		}
		if pos.misses == missesUntilGone {
			fo.noticeMissing(pos, l)
			fo.reportLost(pos, pos.Offset)
			pos.readFirstTo, pos.watermarkOffset = 0, 0
		}
		if fo.expire(pos) {
			delete(fo.detached, id)
			delete(fo.positions, id)
			shortened[pos.log] = true
		}
	}
	for log := range shortened {
		if log.positions = slices.DeleteFunc(log.positions, func(pos *position) bool { return fo.positions[pos.id] == nil }); len(log.positions) == 0 {
			delete(fo.logs, log.live)
			delete(fo.due, log)
			fo.joinerMemory -= log.memory
		}
	}
	for id, pos := range fo.outsideGlobs {
		if fo.expire(pos) {
			delete(fo.outsideGlobs, id)
		}
	}
}

// expire records that a position's file is gone. Once that is long ago, it forgets the position and returns true.
func (fo *follower) expire(pos *position) bool {
	news, expired := cursor.Absent(&pos.File, fo.now)
	if expired {
		fo.changed[pos.id] = nil
	} else if news {
		fo.changed[pos.id] = pos
	}
	return expired
}

// findMissingOutsideGlobs finds the stored positions that PATHS no longer covers and that can expire. The others
// stay in Kafka, in case the old setting comes back, for as long as their folder has a file of their log.
func (fo *follower) findMissingOutsideGlobs(outside map[string]positions.File) {
	l, present := newListing(), map[string]bool{}
	for id, pos := range outside {
		dir := filepath.Dir(pos.Path)
		if !present[dir] {
			present[dir] = true
			for _, entry := range l.read(dir) {
				present[parseName(join(dir, entry.Name())).live] = true
			}
		}
		if !present[parseName(pos.Path).live] && !l.mayHide(pos.Path) {
			fo.outsideGlobs[id] = &position{id: id, File: pos}
		}
	}
}

// noticeMissing reports a position whose file is found nowhere. It is silent where the file cannot have grown
// since it was last read.
func (fo *follower) noticeMissing(pos *position, l *listing) {
	if pos.Gone != 0 || pos.Inode == 0 && !pos.detachedHere || pos.Done || fo.isOldRotation(pos) {
		return
	}
	kind, what := cursor.FileGone, "is gone"
	if f := fo.byPath[pos.Path]; f != nil && (pos.Inode == 0 || pos.Inode == f.stat.Inode) && f.size() < pos.Size {
		kind, what = cursor.FileTruncated, "was truncated, and is read from its start"
	} else if f != nil && pos.Origin == "" {
		kind, what = cursor.FileReplaced, "has other content, which is read from its start"
	}
	where := "in its folder, one below or ROTATED_PATHS"
	if l.cutShort || l.unrelated >= mostSearched {
		where = fmt.Sprintf("among the %d nearest files", mostSearched)
	}
	fo.meters.Notice(kind, pos.Path, fmt.Sprintf("%s; the file of which %d bytes were sent is not %s, so whatever it gained after those is lost; "+
		"if rotation moves it elsewhere, name the place in ROTATED_PATHS", what, pos.Offset, where))
}

// isOldRotation reports whether a position is that of an earlier rotation, whose deletion is routine.
func (fo *follower) isOldRotation(pos *position) bool {
	rotated := pos.Origin != "" || pos.Path != pos.log.live && (parseName(pos.Path).dated || fo.byPath[pos.log.live] != nil)
	return rotated && pos.log.positions[len(pos.log.positions)-1] != pos
}

// reportLost reports the bytes of a position's file from an offset on as lost, if there are any.
func (fo *follower) reportLost(pos *position, from int64) {
	if from >= pos.Size {
		return
	}
	fo.lost = fmt.Errorf("bytes %d to %d of %s are lost: the file was deleted, truncated or moved out of sight "+
		"before they were read; keep rotated files for longer, and near the log or in ROTATED_PATHS", from, pos.Size, pos.origin())
	fo.meters.ReportLost(fo.lost, pos.Size-from)
	pos.Size, fo.changed[pos.id] = from, pos
}
