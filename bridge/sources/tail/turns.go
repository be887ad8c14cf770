package tail

import (
	"math"
	"slices"
	"time"

	"sluice/bridge/sources/internal/commit"
	"sluice/bridge/sources/internal/cursor"
	"sluice/bridge/sources/internal/lines"
	"sluice/offsets/positions"
)

const (
	// mostTurns bounds one Fill, so that thousands of files with nothing new cannot hold up a scan.
	mostTurns = 4096
	// mostBeforeDeleted is how much a stop reads just to keep a log in order.
	mostBeforeDeleted = 128 << 20
)

func (fo *follower) enqueue(f *file) {
	if delete(fo.waiting, f); !f.queued {
		f.queued = true
		fo.turns = append(fo.turns, f)
	}
}

// end returns an offset that is reached only when all that the file now holds is read.
func (f *file) end() int64 {
	if f.gzip {
		return math.MaxInt64
	}
	return f.position.Size
}

// mayRead is false while a file must wait: for the earlier files of its log,
// which come first in their partition, or for another gzip file.
func (fo *follower) mayRead(f *file) bool {
	pos := f.position
	if pos == nil || f.err != nil {
		return true // its turn takes it out of the queue
	}
	switch {
	case fo.stopping && pos.Serial > pos.log.lastInOrder() && !pos.log.isOpenInDeletedFile():
		return f.gone
	case fo.stopping:
	case fo.scans < pos.readFrom:
		return false
	case f == fo.unpacking:
		return true
	case f.gzip && fo.unpacking != nil:
		return false
	}
	return !slices.ContainsFunc(pos.log.positions, func(earlier *position) bool {
		return earlier.Serial < pos.Serial && earlier.Offset < earlier.readFirstTo && (earlier.file == nil || earlier.file.err == nil)
	})
}

// lastInOrder returns the serial of the last file that a stop reads in order. A
// stop must send the deleted files, and sends the files before them first unless
// that could use up its time: a loss is worse than a wrong order.
func (l *log) lastInOrder() (serial int64) {
	var before int64
	for _, pos := range l.positions {
		switch f := pos.file; {
		case f == nil || f.err != nil:
		case !f.gone:
			before += f.unread()
		case f.unread() > 0 && before <= mostBeforeDeleted:
			serial = pos.Serial
		}
	}
	return serial
}

// Fill implements commit.Reader. Files take turns, so a busy one starves no other.
func (fo *follower) Fill(b *commit.Batch, now time.Time) (more bool) {
	fo.now = now
	fo.visitDue(b)
	turn := fo.turn
	if fo.containers != nil {
		turn = fo.containerTurn
	}
	for turns, passed := 0, 0; passed < len(fo.turns) && turns < mostTurns; {
		f := fo.turns[0]
		if !fo.mayRead(f) {
			fo.turns = append(fo.turns[1:], f)
			passed++
			continue
		}
		fo.turns, f.queued = fo.turns[1:], false
		turns, passed = turns+1, 0
		if f.position == nil || f.err != nil {
			continue
		}
		outcome := turn(b, f)
		if outcome == cursor.BatchFull { // it is first in the next batch, where a long line fits
			fo.turns, f.queued = slices.Insert(fo.turns, 0, f), true
			break
		}
		if outcome == cursor.More {
			fo.enqueue(f)
		}
	}
	for id, pos := range fo.changed {
		if pos == nil {
			b.Forget(id)
		} else {
			b.Save(id, pos.File)
		}
	}
	if len(fo.changed) > 0 {
		fo.changed = map[string]*position{} // a cleared map would keep the size of the first scan
	}
	return slices.ContainsFunc(fo.turns, fo.mayRead)
}

// turn reads one file's share of a batch.
func (fo *follower) turn(b *commit.Batch, f *file) cursor.Outcome {
	pos := f.position
	if err := fo.refresh(f); err != nil {
		fo.handleError(f, err)
		f.stat.Modified = 0 // so that the scan which finds the file gives it another turn
		return cursor.AtEnd
	}
	if f.gzip {
		fo.unpacking = f
	} else if f.size() < pos.Size && !pos.shrunk {
		fo.verify(f) // which gives it another turn, if it still holds the content
		return cursor.AtEnd
	}
	before := pos.File
	end, again := fo.ending(f)
	var outcome cursor.Outcome
	var err error
	switch {
	case fo.containers != nil:
		outcome, err = pos.log.joiner.Turn(b, f.content, &pos.File, end)
	case end != lines.Open && fo.successor(f) != nil:
		var rest time.Time
		if outcome, rest, err = fo.readAcross(b, f, end); !rest.IsZero() {
			end, again = lines.Open, rest
		}
	default:
		outcome, err = fo.reader.Turn(b, f.content, &pos.File, pos.log.lane, end)
	}
	if err == nil {
		pos.Modified = f.stat.Modified
		if !f.gzip && !fo.rt.Once {
			pos.Size = max(pos.Size, f.size())
		}
		if outcome == cursor.AtEnd {
			fo.reachEnd(f, end, again)
		}
	}
	fo.saveIfChanged(pos, before, b)
	switch {
	case err != nil:
		if fo.handleError(f, err); cursor.IsCorrupt(err) {
			pos.watermarkOffset = 0
		}
		return cursor.AtEnd
	case fo.rt.Once && !f.gzip && pos.Offset >= f.singleRunEnd && !pos.Split:
		return cursor.AtEnd // a busy writer must not keep a single run going
	}
	return outcome
}

// refresh opens a file and reads its size. It comes before each read, so that a file that has just grown is not
// taken for a quiet one.
func (fo *follower) refresh(f *file) error {
	if err := fo.open(f); err != nil {
		return err
	}
	stat, err := f.content.Stat()
	if err != nil {
		return err
	}
	if fo.observe(f, stat) && !fo.rt.Once {
		fo.active[f] = struct{}{}
	}
	return fo.measure(f)
}

// saveIfChanged has a position saved with the batch if it differs from before.
func (fo *follower) saveIfChanged(pos *position, before positions.File, b *commit.Batch) {
	if pos.File != before {
		fo.changed[pos.id] = pos
	}
	if pos.Offset != before.Offset || pos.Open != before.Open {
		if pos.lastBatch <= fo.committed {
			pos.committedOffset = sentTo(&before)
		}
		pos.lastBatch = b.Number
	}
}

// ending says whether more may follow a file's last byte, and when a time-out will change that answer.
func (fo *follower) ending(f *file) (lines.End, time.Time) {
	s, rotated := fo.settings, f.rotated()
	if fo.rt.Once || fo.stopping && f.gone {
		return lines.Final, time.Time{}
	}
	if fo.containers != nil {
		return fo.containerEnding(f)
	}
	if s.Multiline() && (rotated || f.gzip) {
		// The rest of its last event may be in a file that only a scan can find.
		if paused := f.changedAt.Add(s.MultilineTimeout); fo.scannedAt.Before(paused) {
			if fo.now.Before(paused) {
				return lines.Open, paused
			}
			fo.scanSoon = true
			return lines.Open, fo.now.Add(min(activePoll, s.MultilineTimeout))
		}
	}
	if f.gzip || rotated && fo.quiet(f, s.RotateWait) {
		return lines.Final, time.Time{}
	}
	var again time.Time
	if rotated {
		again = f.changedAt.Add(s.RotateWait)
	}
	if !s.Multiline() || fo.quiet(f, s.MultilineTimeout) {
		return lines.Paused, again
	}
	return lines.Open, f.changedAt.Add(s.MultilineTimeout)
}

// reachEnd updates a file that has been read as far as it goes.
func (fo *follower) reachEnd(f *file, end lines.End, again time.Time) {
	pos := f.position
	if end == lines.Final {
		fo.reportLost(pos, pos.Offset) // a copy may be shorter than its original was seen to be
	}
	if f.gzip {
		pos.Done, fo.unpacking = end == lines.Final || pos.Offset >= pos.Size, nil
		f.content.FreeBuffers()
	}
	if pos.Offset < pos.Size {
		fo.waiting[f] = again
	}
	// An unfinished line in a live file may stay so for ever. Later files and the watermark do not wait for it.
	if pos.Offset >= pos.Size || again.IsZero() {
		pos.readFirstTo = 0
		if pos.watermarkOffset = min(pos.watermarkOffset, pos.Offset); !pos.Open.Any() {
			pos.watermarkOffset = 0
		}
	}
}
