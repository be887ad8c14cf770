package tail

import (
	"time"

	"sluice/bridge/sources/internal/commit"
	"sluice/bridge/sources/internal/cursor"
	"sluice/bridge/sources/internal/lines"
	"sluice/offsets/positions"
)

// successor returns the next file of a rotated file's log, if nothing of that has been sent.
func (fo *follower) successor(f *file) *file {
	if fo.settings.MultilineStart.Regexp == nil || !f.rotated() {
		return nil
	}
	for _, t := range f.track.log.tracks {
		if t.Serial > f.track.Serial {
			if t.file == nil || t.file.err != nil || t.Offset > 0 {
				return nil
			}
			return t.file
		}
	}
	return nil
}

// readAcross is a turn of a file whose last event may go on in its successors. That event
// and all their positions go into one batch. If it is incomplete, again says when to try again.
func (fo *follower) readAcross(b *commit.Batch, f *file, end lines.End) (outcome cursor.Outcome, again time.Time, err error) {
	t := f.track
	outcome, err = fo.reader.Turn(b, f.content, &t.File, t.log.lane, lines.Open)
	if err != nil || outcome != cursor.AtEnd || t.Offset >= t.Size {
		return outcome, again, err
	}
	if b.Full() {
		return cursor.NoRoom, again, nil
	}
	joint := fo.reader.NewJoint()
	added, whole, err := joint.Add(f.content, &t.File)
	if err != nil {
		return cursor.AtEnd, again, err
	}
	fo.pinned = f
	defer func() { fo.pinned = nil }()
	before, lastEnd := map[*track]positions.File{}, end
	for next := fo.successor(f); next != nil && added && whole && lastEnd != lines.Open; next = fo.successor(next) {
		// An error is that file's own, and comes again in its turn.
		if fo.refresh(next) != nil {
			break
		}
		added, whole, _ = joint.Add(next.content, &next.track.File)
		if fo.rest(next); !added {
			break
		}
		before[next.track] = next.track.File
		if lastEnd, again = fo.ending(next); !whole {
			lastEnd = lines.Open
		} else if fo.stopping && f.gone && lastEnd == lines.Open {
			lastEnd = lines.Paused
		}
	}
	if len(before) == 0 {
		outcome, err = fo.reader.Turn(b, f.content, &t.File, t.log.lane, end)
		return outcome, time.Time{}, err
	}
	if !joint.Cut(b, t.log.lane, lastEnd) {
		if lastEnd == lines.Open && !again.IsZero() {
			return cursor.AtEnd, again, nil
		}
		outcome, err = fo.reader.Turn(b, f.content, &t.File, t.log.lane, end)
		return outcome, time.Time{}, err
	}
	for later, was := range before {
		fo.moved(later, was, b)
		fo.enqueue(later.file)
	}
	return cursor.More, time.Time{}, nil
}
