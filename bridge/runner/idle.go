package runner

import (
	"context"
	"time"
)

const (
	leastIdle = 100 * time.Millisecond
	mostIdle  = time.Second
)

// untilTick returns the wait for the clock's next whole multiple of a period. Partitions
// that wait so wake together, which costs far less than waking the process for each.
func untilTick(period time.Duration) time.Duration {
	now := time.Now()
	return now.Truncate(period).Add(period).Sub(now)
}

// watch has a partition at the end of its log wait for a change in place of fetching, and reports whether it does.
func (s *session) watch() bool {
	s.changed = s.partition.Watch()
	return s.changed != nil
}

// unchanged reports whether the partition is watched and a fetch would find nothing. Otherwise one must follow.
func (s *session) unchanged() bool {
	select {
	case <-s.changed:
		s.idle.Reset() // what has come may be a transaction, whose end follows soon
	default:
		if end, _ := s.drain.endOf(s.partition.Key); s.changed != nil && s.at.Offset >= end {
			return true
		}
	}
	s.changed = nil
	return false
}

// pause waits until the idle time is over, or something happens that matters.
func (s *session) pause(stop context.Context, why nextStep) {
	s.lag.setCommitting(s.committing != nil)
	var changed <-chan struct{}
	wait, drain := s.idle.Jittered(), s.drain.started
	if why == atEnd {
		changed, wait = s.changed, s.watchedWait(wait)
	}
	if _, draining := s.drain.endOf(s.partition.Key); draining {
		wait, drain = min(wait, leastIdle), nil
	}
	select {
	case err := <-s.committing:
		s.committing <- err // for pollCommit
	case <-changed:
	case <-drain:
	case <-stop.Done():
	case <-time.After(wait):
	}
}

// watchedWait is how long a watched partition may sleep, given the wait of one that fetches.
func (s *session) watchedWait(wait time.Duration) time.Duration {
	switch {
	case wait <= mostIdle/2:
		return wait
	case s.open != nil || s.committing != nil || s.grouped || s.partition.Troubled():
		return untilTick(mostIdle) // a roll may come due, a member may be back, a report may be left to withdraw
	}
	return untilTick(mostIdle) + max(confirmInterval-s.lease.Unconfirmed(), 0).Truncate(mostIdle)
}
