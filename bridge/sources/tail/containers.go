package tail

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"sluice/bridge/sources/internal/commit"
	"sluice/bridge/sources/internal/container"
	"sluice/bridge/sources/internal/cursor"
	"sluice/bridge/sources/internal/lines"
	"sluice/offsets/positions"
)

// With FORMAT=container, reading goes on past the lines of an open event: one that may not be complete yet. The
// log's joiner holds their text, and each position notes where they are in its file. So a joiner can be dropped at
// any time, and be made again from the files. overdue.go ends the events that nothing completes.

const (
	// reopenWait is how long a log's new file waits for the last write to the one before it. containerd writes a
	// half line to the old file while it already writes to the new one.
	reopenWait = 250 * time.Millisecond
	// joinerShare is the part of a source's memory that all joiners may keep between turns.
	joinerShare = 8
)

// joining is the state of a container's log between turns.
type joining struct {
	name   container.Name
	joiner *cursor.Joiner // nil while nothing is open, or while only the positions know what is
	memory int            // that joiner takes
	grewAt [2]time.Time   // when each stream last got a line
}

// containerTurn is turn for a container's file.
func (fo *follower) containerTurn(b *commit.Batch, f *file) cursor.Outcome {
	l := f.position.log
	if fo.awaitsEarlierFiles(f) {
		return cursor.AtEnd
	}
	if !fo.makeJoiner(b, l) {
		fo.waiting[f] = fo.now.Add(activePoll)
		return cursor.AtEnd
	}
	outcome := cursor.AtEnd
	if f.position != nil && f.err == nil { // replaying it may have failed
		outcome = fo.turn(b, f)
	}
	for stream, grew := range l.joiner.Grew {
		if grew {
			l.grewAt[stream] = fo.now
		}
	}
	l.joiner.Grew = [2]bool{}
	due := fo.retryTime()
	switch {
	case outcome != cursor.AtEnd || f.queued || f != fo.newestFile(l):
	case fo.rt.Once && !f.gzip && f.position.Offset < f.size():
		due = time.Time{} // the writer is busy, so the next run finds the rest
	default:
		due = fo.sendOverdue(b, l)
	}
	fo.noteOpen(b, l, due)
	return outcome
}

// awaitsEarlierFiles puts off a file's first turn until the files before it have been read to their very ends.
func (fo *follower) awaitsEarlierFiles(f *file) bool {
	pos := f.position
	if pos.Offset > 0 || pos == pos.log.positions[0] || fo.stopping || fo.rt.Once || f == fo.unpacking {
		return false
	}
	if from := pos.knownSince.Add(reopenWait); fo.now.Before(from) {
		fo.waiting[f] = from
		return true
	}
	for _, earlier := range pos.log.positions[:slices.Index(pos.log.positions, pos)] {
		old := earlier.file
		if old != nil && old.err == nil && !old.gzip && fo.refresh(old) == nil && old.size() > earlier.Size {
			fo.verify(old)
		}
		switch {
		case fo.isUnsettled(earlier):
			fo.waiting[f] = fo.now.Add(activePoll)
			return true
		case earlier.file != nil && old.err == nil && old.unread() > 0:
			earlier.readFirstTo = old.end()
			fo.enqueue(old)
			fo.enqueue(f)
			return true
		}
	}
	return false
}

// isUnsettled reports whether a position's file cannot be read now, but may be in a moment: a scan is seeking it, or
// its compressor is still at work.
func (fo *follower) isUnsettled(pos *position) bool {
	if f := pos.file; f != nil {
		return f.err != nil && f.gzip && !fo.quiet(f, fo.settings.RotateWait)
	}
	return pos.misses < missesUntilGone && fo.now.Sub(pos.detachedAt) < longestPause
}

// makeJoiner gives a log its joiner, with the lines that its positions note as open. It returns false while a file
// that has such lines cannot be read.
func (fo *follower) makeJoiner(b *commit.Batch, l *log) bool {
	if l.joiner != nil {
		return true
	}
	joiner := fo.containers.NewJoiner(l.name, l.lane)
	for _, pos := range l.positions {
		if !pos.Open.Any() {
			continue
		}
		f := pos.file
		if fo.isUnsettled(pos) || f == nil && pos.misses < missesUntilGone || f != nil && fo.worthRetrying(f) {
			return false
		}
		if f == nil || f.err != nil {
			fo.reportOpenLost(b, pos)
			continue
		}
		err := fo.open(f)
		if err == nil {
			err = joiner.Replay(f.content, &pos.File)
			fo.freeBuffers(f)
		}
		if errors.Is(err, cursor.ErrChanged) && pos.file == f && pos.Offset < max(pos.Open.Streams[0].To, pos.Open.Streams[1].To) {
			fo.reportOpenLost(b, pos) // the position has moved to a shorter copy
			return fo.makeJoiner(b, l)
		}
		if err != nil {
			fo.handleError(f, err)
			return false
		}
		for stream := range l.grewAt {
			if pos.Open.Streams[stream].To > 0 && l.grewAt[stream].IsZero() {
				l.grewAt[stream] = fo.now
			}
		}
	}
	l.joiner = joiner
	return true
}

// reportOpenLost reports that the open lines of a position cannot be read again, and forgets them.
func (fo *follower) reportOpenLost(b *commit.Batch, pos *position) {
	fo.lost = fmt.Errorf("the start of an event, within %d bytes after byte %d of %s, is lost: the file was deleted or damaged before the "+
		"event was complete; keep rotated files for longer", pos.Open.Bytes(), pos.Open.From, pos.origin())
	fo.meters.ReportLost(fo.lost, pos.Open.Bytes())
	before := pos.File
	pos.Open = positions.Open{}
	fo.saveIfChanged(pos, before, b)
}

// noteOpen stores in a log's positions what its joiner holds, and has the log looked at again when it is due, if
// ever. It drops a joiner that is empty, or for which there is no memory.
func (fo *follower) noteOpen(b *commit.Batch, l *log, due time.Time) {
	for _, pos := range l.positions {
		before := pos.File
		l.joiner.Note(&pos.File)
		fo.saveIfChanged(pos, before, b)
	}
	streams := &l.joiner.Streams
	empty := streams[container.Stdout].Empty() && streams[container.Stderr].Empty()
	if fo.due[l] = due; empty || due.IsZero() {
		delete(fo.due, l)
	}
	fo.joinerMemory -= l.memory
	l.memory = streams[container.Stdout].Shrink() + streams[container.Stderr].Shrink()
	if empty || int64(fo.joinerMemory+l.memory) > fo.rt.Memory/joinerShare && l.canReplay() {
		l.joiner, l.memory = nil, 0
	}
	fo.joinerMemory += l.memory
}

// canReplay reports whether the files of all open lines are at hand.
func (l *log) canReplay() bool {
	return !slices.ContainsFunc(l.positions, func(pos *position) bool { return pos.Open.Any() && (pos.file == nil || pos.file.err != nil) })
}

// containerEnding is ending for a container's file. It concerns only a last line that the runtime has not finished.
func (fo *follower) containerEnding(f *file) (lines.End, time.Time) {
	s := fo.settings
	left := f.rotated() || fo.hasEnded(f.position.log)
	if f.gzip || left && fo.quiet(f, s.RotateWait) || fo.quiet(f, s.PartialTimeout) {
		return lines.Final, time.Time{}
	}
	if left {
		return lines.Open, f.changedAt.Add(s.RotateWait)
	}
	return lines.Open, fo.now.Add(s.RotateWait)
}

// predatesSource reports whether a new gzip file holds a rotation from before the source's first start. The kubelet
// compresses a rotation only at the next one, and the file then has the time of that.
func (fo *follower) predatesSource(f *file, head []byte) bool {
	l := fo.logs[f.live()]
	if fo.containers == nil || l == nil || !f.gzip || f.role != rotation || !parseName(f.path).dated {
		return false
	}
	hasLaterFile := slices.ContainsFunc(l.positions, func(pos *position) bool {
		return pos.file != nil && (pos.Path == l.live || compareDates(pos.Path, f.path) > 0)
	})
	return hasLaterFile && fo.containers.BeginsBefore(head, fo.since)
}
