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
	return f.track.Size
}

// mayRead is false while a file must wait: for the earlier files of its log,
// which come first in their partition, or for another gzip file.
func (fo *follower) mayRead(f *file) bool {
	t := f.track
	if t == nil || f.err != nil {
		return true // its turn takes it out of the queue
	}
	switch {
	case fo.stopping && t.Serial > t.log.lastInOrder():
		return f.gone
	case fo.stopping:
	case fo.scans < t.readFrom:
		return false
	case f == fo.unpacking:
		return true
	case f.gzip && fo.unpacking != nil:
		return false
	}
	return !slices.ContainsFunc(t.log.tracks, func(earlier *track) bool {
		return earlier.Serial < t.Serial && earlier.Offset < earlier.owed && (earlier.file == nil || earlier.file.err == nil)
	})
}

// lastInOrder returns the serial of the last file that a stop reads in order. A
// stop must send the deleted files, and sends the files before them first unless
// that could use up its time: a loss is worse than a wrong order.
func (l *log) lastInOrder() (serial int64) {
	var before int64
	for _, t := range l.tracks {
		switch f := t.file; {
		case f == nil || f.err != nil:
		case !f.gone:
			before += f.unread()
		case f.unread() > 0 && before <= mostBeforeDeleted:
			serial = t.Serial
		}
	}
	return serial
}

// Fill implements commit.Reader. Files take turns, so a busy one starves no other.
func (fo *follower) Fill(b *commit.Batch, now time.Time) (more bool) {
	fo.now = now
	for turns, passed := 0, 0; passed < len(fo.turns) && turns < mostTurns; {
		f := fo.turns[0]
		if !fo.mayRead(f) {
			fo.turns = append(fo.turns[1:], f)
			passed++
			continue
		}
		fo.turns, f.queued = fo.turns[1:], false
		turns, passed = turns+1, 0
		if f.track == nil || f.err != nil {
			continue
		}
		outcome := fo.turn(b, f)
		if outcome == cursor.NoRoom { // it is first in the next batch, where a long line fits
			fo.turns, f.queued = slices.Insert(fo.turns, 0, f), true
			break
		}
		if outcome == cursor.More {
			fo.enqueue(f)
		}
	}
	for id, t := range fo.changed {
		if t == nil {
			b.Forget(id)
		} else {
			b.Save(id, t.File)
		}
	}
	if len(fo.changed) > 0 {
		fo.changed = map[string]*track{} // a cleared map would keep the size of the first scan
	}
	return slices.ContainsFunc(fo.turns, fo.mayRead)
}

// turn reads one file's share of a batch.
func (fo *follower) turn(b *commit.Batch, f *file) cursor.Outcome {
	t := f.track
	if err := fo.refresh(f); err != nil {
		fo.trouble(f, err)
		f.stat.Modified = 0 // so that the scan which finds the file gives it another turn
		return cursor.AtEnd
	}
	if f.gzip {
		fo.unpacking = f
	} else if f.size() < t.Size && !t.shrunk {
		fo.verify(f) // which gives it another turn, if it still holds the content
		return cursor.AtEnd
	}
	before := t.File
	end, again := fo.ending(f)
	var outcome cursor.Outcome
	var err error
	if end != lines.Open && fo.successor(f) != nil {
		var rest time.Time
		if outcome, rest, err = fo.readAcross(b, f, end); !rest.IsZero() {
			end, again = lines.Open, rest
		}
	} else {
		outcome, err = fo.reader.Turn(b, f.content, &t.File, t.log.lane, end)
	}
	if err == nil {
		t.Modified = f.stat.Modified
		if !f.gzip && !fo.rt.Once {
			t.Size = max(t.Size, f.size())
		}
		if outcome == cursor.AtEnd {
			fo.reachEnd(f, end, again)
		}
	}
	fo.moved(t, before, b)
	switch {
	case err != nil:
		if fo.trouble(f, err); cursor.IsCorrupt(err) {
			t.due = 0
		}
		return cursor.AtEnd
	case fo.rt.Once && !f.gzip && t.Offset >= f.first && !t.Split:
		return cursor.AtEnd // a busy writer must not keep a single run going
	}
	return outcome
}

// refresh opens a file and takes in its size: before a read, so that it counts as quiet only if it still is.
func (fo *follower) refresh(f *file) error {
	if err := fo.open(f); err != nil {
		return err
	}
	stat, err := f.content.Stat()
	if err != nil {
		return err
	}
	if fo.observe(f, stat) && !fo.rt.Once {
		fo.lively[f] = struct{}{}
	}
	return fo.measure(f)
}

// moved has a track saved with a batch, if that has changed it.
func (fo *follower) moved(t *track, before positions.File, b *commit.Batch) {
	if t.File != before {
		fo.changed[t.id] = t
	}
	if t.Offset != before.Offset {
		if t.savedIn <= fo.committed {
			t.safe = before.Offset
		}
		t.savedIn = b.Number
	}
}

// ending says what may follow a file's last byte, and when time alone will change that.
func (fo *follower) ending(f *file) (lines.End, time.Time) {
	s, rotated := fo.settings, f.rotated()
	if fo.rt.Once || fo.stopping && f.gone {
		return lines.Final, time.Time{}
	}
	if s.MultilineStart.Regexp != nil && (rotated || f.gzip) {
		// The rest of its last event may be in a file that only a scan can find.
		if paused := f.changedAt.Add(s.MultilineTimeout); fo.scannedAt.Before(paused) {
			if fo.now.Before(paused) {
				return lines.Open, paused
			}
			fo.scanSoon = true
			return lines.Open, fo.now.Add(min(livelyPoll, s.MultilineTimeout))
		}
	}
	if f.gzip || rotated && fo.quiet(f, s.RotateWait) {
		return lines.Final, time.Time{}
	}
	var again time.Time
	if rotated {
		again = f.changedAt.Add(s.RotateWait)
	}
	if s.MultilineStart.Regexp == nil || fo.quiet(f, s.MultilineTimeout) {
		return lines.Paused, again
	}
	return lines.Open, f.changedAt.Add(s.MultilineTimeout)
}

// reachEnd settles a file that has been read as far as it goes.
func (fo *follower) reachEnd(f *file, end lines.End, again time.Time) {
	t := f.track
	if end == lines.Final {
		fo.lose(t, t.Offset) // a copy may be shorter than its original was seen to be
	}
	if f.gzip {
		t.Done, fo.unpacking = end == lines.Final || t.Offset >= t.Size, nil
		f.content.Rest()
	}
	if t.Offset < t.Size {
		fo.waiting[f] = again
	}
	// A live writer's half line may wait for ever, and holds nothing back.
	if t.Offset >= t.Size || again.IsZero() {
		t.owed, t.due = 0, 0
	}
}
