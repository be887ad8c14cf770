package tail

import (
	"fmt"

	"sluice/bridge/sources/internal/cursor"
)

// A log may be kept up to date by copying: rsync renames a longer copy over it, and cp
// empties and refills it. A name that was seen without a file in between begins anew, unless
// much of the content is the same: a job may well write the same few lines again.

// adoptRefill gives f the track of the content that had its name, if f holds that.
func (fo *follower) adoptRefill(f *file, strays strayIndex, unsettled map[string]bool) error {
	for _, t := range strays.byName[f.path] {
		if t.file != nil || t.Path != f.path || t.soughtIn != fo.scans || t.Gone != 0 {
			continue
		}
		head, err := fo.headOf(f)
		if err != nil {
			return err
		}
		if f.size() < t.Offset && t.Offset >= substantial && cursor.Begins(&t.File, head) && !fo.quiet(f, fo.settings.RotateWait) &&
			fo.now.Sub(t.strayAt) < fo.settings.RotateWait {
			t.misses, unsettled[t.log.live] = 0, true // the copying may still go on
			t.patientIn = fo.scans
			return nil
		}
		if f.size() < t.Size {
			continue
		}
		if err := fo.adopt(f, []*track{t}); err != nil || t.file == f {
			if err == nil {
				fo.noticeCopy(f)
			}
			return err
		}
	}
	return nil
}

// takeOverHeld gives f the track of a file that had its name and is held open, if f begins with all of that.
func (fo *follower) takeOverHeld(f *file) error {
	if len(fo.held) == 0 || fo.logs[f.live()] == nil {
		return nil
	}
	for _, t := range fo.logs[f.live()].tracks {
		old := t.file
		if old == nil || !old.gone || old.gzip || old.err != nil || old.path != f.path ||
			t.Offset < substantial && (old.vacated || !old.stat.Deleted) {
			continue
		}
		head, err := fo.headOf(f)
		if err != nil || f.gzip {
			return err
		}
		same, err := old.content.Copies(f.content, old.size())
		if same && err == nil {
			same, err = f.content.Holds(&t.File, head, f.stat)
		}
		if err != nil {
			return err
		}
		if same {
			fo.drop(old)
			fo.attach(t, f)
			fo.noticeCopy(f)
			return nil
		}
	}
	return nil
}

func (fo *follower) noticeCopy(f *file) {
	fo.meters.Notice(cursor.FileReplaced, f.path, fmt.Sprintf("was replaced by a copy that begins with the %d bytes already sent; only the rest is sent", f.track.Offset))
}

// noticeShorterCopy tells of a new file that has taken the name of a deleted one, and repeats a part of it.
func (fo *follower) noticeShorterCopy(f *file) {
	for _, t := range f.track.log.tracks {
		old := t.file
		if old == nil || old.path != f.path || !old.gone || old.vacated || old.gzip || f.gzip || f.size() >= old.size() {
			continue
		}
		if shorter, _ := f.content.Copies(old.content, f.size()); shorter { // an error comes again when it is read
			fo.meters.Notice(cursor.FileReplaced, f.path, "was replaced by a shorter copy, which is read from its start, so its lines are sent again")
		}
	}
}
