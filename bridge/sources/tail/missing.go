package tail

import (
	"fmt"
	"path/filepath"
	"slices"

	"sluice/bridge/sources/internal/cursor"
	"sluice/offsets/positions"
)

// mourn reports the tracks that stay without a file, and what they had left to read, and forgets them in time.
func (fo *follower) mourn(l *listing, unsettled map[string]bool) {
	shortened := map[*log]bool{}
	for id, t := range fo.strays {
		if l.hides(t.Path) || unsettled[t.log.live] && t.misses > 0 || t.patientIn == fo.scans {
			continue
		}
		if f := fo.byPath[t.Path]; f != nil && f.err != nil && f.stat.Inode == t.Inode {
			continue // it is there, but cannot be read
		}
		if t.misses++; t.misses < patientScans {
			unsettled[t.log.live], fo.scanSoon = true, true
			continue
		}
		if t.misses == patientScans {
			fo.noticeMissing(t, l)
			fo.lose(t, t.Offset)
			t.owed, t.due = 0, 0
		}
		if fo.expire(t) {
			delete(fo.strays, id)
			delete(fo.tracks, id)
			shortened[t.log] = true
		}
	}
	for log := range shortened {
		if log.tracks = slices.DeleteFunc(log.tracks, func(t *track) bool { return fo.tracks[t.id] == nil }); len(log.tracks) == 0 {
			delete(fo.logs, log.live)
		}
	}
	for id, t := range fo.orphans {
		if fo.expire(t) {
			delete(fo.orphans, id)
		}
	}
}

// expire saves that a track's file is gone, or forgets the track if that is long ago.
func (fo *follower) expire(t *track) bool {
	news, expired := cursor.Absent(&t.File, fo.now)
	if expired {
		fo.changed[t.id] = nil
	} else if news {
		fo.changed[t.id] = t
	}
	return expired
}

// findOrphans looks at the positions outside the globs. They stay in Kafka, in case
// the globs come back, for as long as their folder has a file of their log.
func (fo *follower) findOrphans(outside map[string]positions.File) {
	l, present := newListing(), map[string]bool{}
	for id, pos := range outside {
		dir := filepath.Dir(pos.Path)
		if !present[dir] {
			present[dir] = true
			for _, entry := range l.read(dir) {
				present[lineageOf(join(dir, entry.Name())).live] = true
			}
		}
		if !present[lineageOf(pos.Path).live] && !l.hides(pos.Path) {
			fo.orphans[id] = &track{id: id, File: pos}
		}
	}
}

// noticeMissing tells of a content that is found nowhere, unless it cannot have grown unseen.
func (fo *follower) noticeMissing(t *track, l *listing) {
	if t.Gone != 0 || t.Inode == 0 && !t.dropped || t.Done || fo.isOldRotation(t) {
		return
	}
	kind, what := cursor.FileGone, "is gone"
	if f := fo.byPath[t.Path]; f != nil && (t.Inode == 0 || t.Inode == f.stat.Inode) && f.size() < t.Size {
		kind, what = cursor.FileTruncated, "was truncated, and is read from its start"
	} else if f != nil && t.Origin == "" {
		kind, what = cursor.FileReplaced, "has other content, which is read from its start"
	}
	where := "in its folder, one below or ROTATED_PATHS"
	if l.cutShort || l.strangers >= mostSearched {
		where = fmt.Sprintf("among the %d nearest files", mostSearched)
	}
	fo.meters.Notice(kind, t.Path, fmt.Sprintf("%s; the file of which %d bytes were sent is not %s, so whatever it gained after those is lost; "+
		"if rotation moves it elsewhere, name the place in ROTATED_PATHS", what, t.Offset, where))
}

// isOldRotation reports whether a track is of an old rotation, which is deleted in the course of things.
func (fo *follower) isOldRotation(t *track) bool {
	rotated := t.Origin != "" || t.Path != t.log.live && (lineageOf(t.Path).dated || fo.byPath[t.log.live] != nil)
	return rotated && t.log.tracks[len(t.log.tracks)-1] != t
}

// lose reports that a track's bytes from an offset on, if it had any, are out of reach.
func (fo *follower) lose(t *track, from int64) {
	if from >= t.Size {
		return
	}
	fo.lost = fmt.Errorf("bytes %d to %d of %s are lost: the file was deleted, truncated or moved out of sight "+
		"before they were read; keep rotated files for longer, and near the log or in ROTATED_PATHS", from, t.Size, t.origin())
	fo.meters.Lose(fo.lost, t.Size-from)
	t.Size, fo.changed[t.id] = from, t
}
