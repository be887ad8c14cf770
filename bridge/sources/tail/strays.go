package tail

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"sluice/bridge/sources/internal/cursor"
	"sluice/offsets/positions"
)

// patientScans is how many scans must miss a content before it counts as
// gone. One is too few: a listing can miss a file that is being renamed.
const patientScans = 2

// strayIndex finds the tracks that have no file.
type strayIndex struct {
	byInode map[uint64][]*track
	byName  map[string][]*track // by path, by the live name of that, and by the name of the log
	byHead  map[uint64][]*track // those with a full head
}

func newStrayIndex(strays map[string]*track) strayIndex {
	x := strayIndex{map[uint64][]*track{}, map[string][]*track{}, map[uint64][]*track{}}
	for _, t := range slices.SortedFunc(maps.Values(strays), bySerial) {
		x.byInode[t.Inode] = append(x.byInode[t.Inode], t)
		for _, name := range slices.Compact([]string{t.Path, lineageOf(t.Path).live, t.log.live}) {
			x.byName[name] = append(x.byName[name], t)
		}
		if t.HeadSize == positions.Window {
			x.byHead[t.Head] = append(x.byHead[t.Head], t)
		}
	}
	return x
}

func bySerial(a, b *track) int { return cmp.Compare(a.Serial, b.Serial) }

// originalsOf returns the strays that f, by its name, could be a copy of. Of
// files that begin alike, the one that was read furthest proves the most.
func (x strayIndex) originalsOf(f *file) []*track {
	live := lineageOf(f.path).live
	found := slices.Concat(x.byName[live], x.byName[strings.TrimSuffix(live, filepath.Ext(live))], x.byName[f.log])
	found = slices.DeleteFunc(found, func(t *track) bool {
		renumbered := t.Path == f.path && t.Modified == f.stat.Modified // by a new mount, or a restore
		shifted := t.Origin != "" && f.path != live && t.Path != live && lineageOf(t.Path).live == live
		return t.file != nil || !renumbered && !shifted && f.log != t.log.live && !derives(f.path, t.Path) && (f.path == t.origin() || !derives(f.path, t.origin()))
	})
	slices.SortStableFunc(found, func(a, b *track) int { return cmp.Compare(b.Offset, a.Offset) })
	return found
}

// unlessCopy keeps the copy of a file that is still there from taking the track of another that begins alike.
func (fo *follower) unlessCopy(f *file, tracks []*track, adopt func(*file, []*track) error) error {
	if len(tracks) == 0 {
		return nil
	}
	head, err := fo.headOf(f)
	if err != nil {
		return err
	}
	if copied, err := fo.isCopy(f, head); copied || err != nil {
		return err
	}
	return adopt(f, tracks)
}

// adopt attaches f to the first of the tracks whose content it holds.
func (fo *follower) adopt(f *file, tracks []*track) error {
	if len(tracks) == 0 {
		return nil
	}
	head, err := fo.headOf(f)
	for _, t := range tracks {
		// An older rotation may begin with the same header, which may be all that is known of t.
		older := f.stat.Modified < wholeSeconds(t.Modified) && !f.wanted
		if t.file != nil || err != nil || older && t.Offset <= positions.Window {
			continue
		}
		var holds bool
		if holds, err = f.content.Holds(&t.File, head, f.stat); holds {
			whole := f.gzip && !f.content.Repacks(&t.File, f.stat) && t.Offset == t.Size && f.content.EndsAt(t.Offset)
			if fo.attach(t, f); whole { // which spares unpacking it a second time
				t.Done, t.owed, t.due, fo.changed[t.id] = true, 0, 0, t
			}
			return nil
		}
	}
	return err
}

// adoptByInode is adopt for the tracks that had the inode number of f. It may be a new
// file that was given the number of a deleted one, and begins with the same header.
func (fo *follower) adoptByInode(f *file, tracks []*track) error {
	if len(tracks) == 0 {
		return nil
	}
	if err := fo.open(f); err != nil {
		return err
	}
	return fo.adopt(f, slices.DeleteFunc(slices.Clone(tracks), func(t *track) bool {
		packedSince := f.path != unpacked(f.path) && t.Path == unpacked(t.Path) // an archive is always a new file
		return isReused(t.Generation, f.generation) || packedSince
	}))
}

// adoptShortCopy knows a copy that ends before the position: the writer went on
// between the copying and the truncation, and we read that too.
func (fo *follower) adoptShortCopy(f *file, tracks []*track) error {
	for _, t := range tracks {
		if !f.wanted || f.stat.Modified > t.Modified || f.path == t.Path && !f.gzip {
			continue
		}
		head, err := fo.headOf(f)
		if err != nil {
			return err
		}
		if len(head) >= t.HeadSize && !cursor.Begins(&t.File, head) {
			continue
		}
		length, err := f.content.Length()
		if err != nil {
			return err
		}
		if length >= max(t.Offset, int64(t.HeadSize)) {
			continue
		}
		sent, start := t.Offset, cursor.Start(head)
		if err := f.content.Seek(&t.File, min(sent, length)); err != nil {
			return err
		}
		fo.lose(t, max(sent, length))
		t.Head, t.HeadSize, t.Size, fo.changed[t.id] = start.Head, start.HeadSize, length, t
		fo.attach(t, f)
		return nil
	}
	return nil
}

// adoptMoved knows a file under any name, if enough of it was read to be sure.
func (fo *follower) adoptMoved(f *file, strays strayIndex) error {
	if !f.wanted || len(strays.byHead) == 0 {
		return nil
	}
	head, err := fo.headOf(f)
	if err != nil {
		return err
	}
	return fo.unlessCopy(f, slices.DeleteFunc(slices.Clone(strays.byHead[cursor.Start(head).Head]), func(t *track) bool {
		return t.file != nil || t.Offset < substantial
	}), fo.adopt)
}
