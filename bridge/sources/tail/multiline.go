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
	if !fo.settings.Multiline() || !f.rotated() {
		return nil
	}
	for _, pos := range f.position.log.positions {
		if pos.Serial > f.position.Serial {
			if pos.file == nil || pos.file.err != nil || pos.Offset > 0 {
				return nil
			}
			return pos.file
		}
	}
	return nil
}

// readAcross is the turn of a rotated file whose last multi-line event may go on in the log's next files. That
// event and the positions of all these files go into one batch. If the event is incomplete, again is when to
// retry.
func (fo *follower) readAcross(b *commit.Batch, f *file, end lines.End) (outcome cursor.Outcome, again time.Time, err error) {
	pos := f.position
	outcome, err = fo.reader.Turn(b, f.content, &pos.File, pos.log.lane, lines.Open)
	if err != nil || outcome != cursor.AtEnd || pos.Offset >= pos.Size {
		return outcome, again, err
	}
	if b.Full() {
		return cursor.BatchFull, again, nil
	}
	spanning := fo.reader.NewSpanningEvent()
	added, whole, err := spanning.Add(f.content, &pos.File)
	if err != nil {
		return cursor.AtEnd, again, err
	}
	fo.pinned = f
	defer func() { fo.pinned = nil }()
	before, lastEnd := map[*position]positions.File{}, end
	for next := fo.successor(f); next != nil && added && whole && lastEnd != lines.Open; next = fo.successor(next) {
		// An error is that file's own, and comes again in its turn.
		if fo.refresh(next) != nil {
			break
		}
		added, whole, _ = spanning.Add(next.content, &next.position.File)
		if fo.freeBuffers(next); !added {
			break
		}
		before[next.position] = next.position.File
		if lastEnd, again = fo.ending(next); !whole {
			lastEnd = lines.Open
		} else if fo.stopping && f.gone && lastEnd == lines.Open {
			lastEnd = lines.Paused
		}
	}
	if len(before) == 0 {
		outcome, err = fo.reader.Turn(b, f.content, &pos.File, pos.log.lane, end)
		return outcome, time.Time{}, err
	}
	if !spanning.Emit(b, pos.log.lane, lastEnd) {
		if lastEnd == lines.Open && !again.IsZero() {
			return cursor.AtEnd, again, nil
		}
		outcome, err = fo.reader.Turn(b, f.content, &pos.File, pos.log.lane, end)
		return outcome, time.Time{}, err
	}
	for later, was := range before {
		fo.saveIfChanged(later, was, b)
		fo.enqueue(later.file)
	}
	return cursor.More, time.Time{}, nil
}
