package tail

import (
	"slices"
	"time"

	"sluice/bridge/sources/internal/commit"
)

// retryTime is when to come back to a log whose open events could not be judged now.
func (fo *follower) retryTime() time.Time {
	if fo.rt.Once || fo.stopping {
		return fo.now
	}
	return fo.now.Add(activePoll)
}

// isDue reports whether it is time to look at a log's open events. A stop leaves those that the files keep.
func (fo *follower) isDue(l *log, at time.Time) bool {
	if fo.stopping {
		return l.isOpenInDeletedFile()
	}
	return !fo.now.Before(at)
}

// visitDue looks at the logs whose open events may be overdue. One that can still grow is read to its end first.
func (fo *follower) visitDue(b *commit.Batch) {
	for l, at := range fo.due {
		if !fo.isDue(l, at) {
			continue
		}
		fo.due[l] = fo.retryTime()
		switch f := fo.newestFile(l); {
		case !fo.makeJoiner(b, l):
			if fo.rt.Once && !fo.scanSoon {
				delete(fo.due, l) // the file's error fails the run
			}
		case f != nil && f.position != nil && (!f.gzip || !f.position.Done):
			fo.enqueue(f)
			fo.noteOpen(b, l, fo.retryTime())
		default:
			fo.noteOpen(b, l, fo.sendOverdue(b, l))
		}
	}
}

// newestFile returns the last of a log's files that can be read, or nil.
func (fo *follower) newestFile(l *log) *file {
	for _, pos := range slices.Backward(l.positions) {
		if pos.file != nil && pos.file.err == nil {
			return pos.file
		}
	}
	return nil
}

// sendOverdue ends and sends the open events of a log that have waited long enough, and returns when to look again.
// The log's newest file must have been read to its end just now.
func (fo *follower) sendOverdue(b *commit.Batch, l *log) (due time.Time) {
	if len(l.positions) == 0 {
		return due
	}
	if slices.ContainsFunc(l.positions, func(pos *position) bool { return pos.file != nil && pos.file.queued && pos.file.unread() > 0 }) {
		return fo.retryTime()
	}
	s := fo.settings
	due = fo.now.Add(s.RotateWait) // the container may end meanwhile
	overdue := func(deadline time.Time) bool {
		switch {
		case fo.rt.Once || fo.stopping && l.isOpenInDeletedFile():
			return true
		case fo.now.Before(deadline):
		case fo.knowsAllFiles(l, deadline):
			return true
		default:
			deadline = fo.retryTime()
		}
		if deadline.Before(due) {
			due = deadline
		}
		return false
	}
	patience := s.PartialTimeout
	if fo.hasEnded(l) {
		patience = min(patience, s.RotateWait)
	}
	for i := range l.joiner.Streams {
		stream := &l.joiner.Streams[i]
		if stream.Partial() && overdue(l.grewAt[i].Add(patience)) {
			fo.meters.unfinished.Inc()
			stream.EndLine()
			stream.EndEvent()
		}
		if stream.MayContinue() && overdue(l.grewAt[i].Add(s.MultilineTimeout)) {
			stream.EndEvent()
		}
	}
	if !l.joiner.Flush(b, &l.positions[len(l.positions)-1].File) {
		return fo.now
	}
	return due
}

// knowsAllFiles reports whether no unknown file can hold lines that a log got before a time. If one may, it asks for
// a scan.
func (fo *follower) knowsAllFiles(l *log, before time.Time) bool {
	if slices.ContainsFunc(l.positions, fo.isUnsettled) {
		return false
	}
	live, exists := statFile(l.live)
	if f := fo.newestFile(l); exists && f != nil && f.stat.Key == live.stat.Key {
		return true
	}
	if fo.scannedAt.Before(before) {
		fo.scanSoon = true
		return false
	}
	f := fo.byPath[l.live]
	return f == nil || f.position != nil || !f.wanted || f.copied || f.err != nil || f.size() == 0
}

// hasEnded reports whether a log's container is known to write no more: it was restarted, or its log was deleted.
func (fo *follower) hasEnded(l *log) bool {
	f := fo.newestFile(l)
	return fo.byPath[l.name.NextRun] != nil || fo.byPath[l.live] == nil && (f == nil || f.gone)
}

// isOpenInDeletedFile reports whether a log has open lines that the next process could not read.
func (l *log) isOpenInDeletedFile() bool {
	return slices.ContainsFunc(l.positions, func(pos *position) bool {
		return pos.Open.Any() && (pos.file == nil && l.joiner != nil || pos.file != nil && pos.file.gone)
	})
}
