package runner

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/bridge/kafka"
	"sluice/internal/backoff"
	"sluice/offsets"
	"sluice/sinks"
)

// nextStep is what a session does after a step.
type nextStep int

const (
	ready   nextStep = iota // go on at once
	backOff                 // there is nothing to do now: wait, longer each time
	atEnd                   // the same, and the partition is watched: wait for its log to change too
	reclaim                 // commit what is open, and claim again
)

const (
	// emptyRollInterval is how long offsets without records, such as a
	// transaction's marker, wait for records to share a commit with.
	emptyRollInterval = time.Second

	// quietFailures is how many fetches in a row may fail unreported: a leader's move costs one or two.
	quietFailures = 2
)

// The reasons to roll that are the runner's own.
const (
	rollStop  sinks.Roll = "stop"  // shutdown, a revoked partition, the end of a single run
	rollRetry sinks.Roll = "retry" // caught up after a rollback
)

// errStopFetch ends a fetch whose remaining records cannot be taken now.
var errStopFetch = errors.New("no more records are wanted")

// session is one claim's transactions. One fills while the one before it commits.
type session struct {
	// These belong to the worker, and outlast the session.
	kafka        *kafka.Cluster
	stallTimeout time.Duration
	grouped      bool // the output has several members
	drain        *drainState
	partition    *offsets.Partition
	name         string
	meters       topicMeters
	lag          *lag
	trouble      *troubleReporter
	recovery     *recovery

	lease  *sinks.Lease
	at     storedPosition // everything below it is in a transaction
	stored storedPosition // everything below it is committed; only commit writes it

	open      *sinks.Delivery
	from      int64 // where open begins
	openedAt  time.Time
	hasRecord bool

	committing chan error // nil unless a commit is under way
	caughtUp   bool
	idle       backoff.Backoff
	changed    <-chan struct{} // nil unless the partition is watched
}

func (w *worker) newSession(lease *sinks.Lease) *session {
	return &session{
		kafka: w.cfg.Kafka, stallTimeout: w.cfg.StallTimeout, drain: w.drain, partition: w.partition,
		grouped: len(w.cfg.Processor.Members) > 1, name: w.name, meters: w.meters, lag: w.lag, trouble: w.trouble, recovery: w.recovery,
		lease: lease, at: w.stored, stored: w.stored, idle: backoff.Backoff{Least: leastIdle, Most: mostIdle},
	}
}

// run returns nil when it has committed everything that it took. No commit is under way when it returns.
func (s *session) run(stop, abort context.Context) error {
	defer s.partition.StopWatching()
	defer func() {
		if s.open != nil {
			s.open.Close()
		}
	}()
	for stop.Err() == nil {
		next, err := s.step(stop, abort)
		switch {
		case next == reclaim:
			if failed := s.flush(abort); failed != nil {
				return failed
			}
			return err
		case err != nil:
			return errors.Join(err, s.awaitCommit())
		case next != ready:
			s.pause(stop, next)
		}
	}
	return s.flush(abort)
}

func (s *session) step(stop, abort context.Context) (nextStep, error) {
	if err := s.pollCommit(); err != nil {
		return backOff, err
	}
	why, hasSpace, err := s.due()
	switch {
	case err != nil:
		return backOff, err
	case s.lease.Outdated() && (s.open == nil || why != ""):
		return reclaim, nil
	case why != "" && s.committing == nil:
		s.roll(abort, why)
	case why != "" || !hasSpace:
		return backOff, nil
	}
	if s.unchanged() {
		s.withdrawReports(stop)
		return atEnd, nil
	}
	return s.take(stop, abort)
}

// due adds the runner's own reasons to roll to those of the open transaction.
func (s *session) due() (why sinks.Roll, hasSpace bool, err error) {
	if s.open == nil {
		return "", true, nil
	}
	now := time.Now()
	if why, hasSpace, err = s.open.Due(now); why != "" || err != nil {
		return why, hasSpace, err
	}
	switch end, draining := s.drain.endOf(s.partition.Key); {
	case s.at.Offset == s.from:
	case draining && s.from < end && s.at.Offset >= end:
		why = rollStop
	case s.recovery.catchingUp && s.caughtUp && s.committing == nil:
		why = rollRetry
	case !s.hasRecord && now.Sub(s.openedAt) >= emptyRollInterval:
		why = sinks.RollInterval
	}
	return why, hasSpace, nil
}

// take fetches once. Kafka being away is no reason to roll back: what is open stays good.
func (s *session) take(stop, abort context.Context) (nextStep, error) {
	var refused error
	records, before := 0, s.at.Offset
	taken, err := s.partition.Take(stop, func(batch []*kgo.Record, next offsets.FetchPosition) error {
		var n int
		n, refused = s.accept(abort, batch, next)
		records += n
		return refused
	})
	s.meters.Attempts.Add(float64(records))
	s.meters.fetched(s.partition.LastFetched())
	switch {
	case errors.Is(refused, errStopFetch):
		s.partition.Seek(s.at.FetchPosition)
		taken.Next = s.at.FetchPosition
	case refused != nil:
		return backOff, refused
	case errors.Is(err, offsets.ErrPositionGone):
		return reclaim, err
	case errors.Is(err, offsets.ErrTopicIDAssigned):
		return reclaim, nil
	case s.partition.FailedByDeletion(stop, err):
		return reclaim, err
	case err != nil:
		s.lag.fetched(taken)
		if s.recovery.fetchFailures++; s.recovery.fetchFailures > quietFailures && stop.Err() == nil {
			s.reportUnreadable(stop, err)
		}
		return backOff, nil
	}
	if s.recovery.fetchFailures > 0 {
		s.recovery.fetchFailures = 0
		s.meters.RecoverPart(stageKafka, s.name)
	}
	s.lag.fetched(taken)
	s.caughtUp = s.at.Offset >= taken.Stable
	s.withdrawReports(stop)
	return s.finishFetch(records, s.at.Offset > before)
}

// withdrawReports takes back the reports of trouble that a partition which can be read has got past.
func (s *session) withdrawReports(stop context.Context) {
	settled := s.caughtUp && s.open == nil && s.committing == nil
	if settled {
		s.recovered()
	}
	switch {
	case s.committing != nil || s.lag.stall().age >= s.stallTimeout:
	case settled:
		s.trouble.clear(stop)
	default:
		s.trouble.clearWaiting(stop)
	}
}

// recovered notes that the partition works.
func (s *session) recovered() {
	if s.recovery.catchingUp {
		s.recovery.catchingUp = false
		s.recovery.retry.Reset()
		s.meters.RecoverPart(stageDeliver, s.name)
	}
}

// reportUnreadable says that fetches keep failing, which makes the sink not ready.
func (s *session) reportUnreadable(ctx context.Context, err error) {
	if _, ok := errors.AsType[*offsets.TooLargeError](err); ok {
		err = fmt.Errorf("%s is stopped: %w; raise SLUICE_MEMORY_LIMIT, of which one may take a quarter, or skip it with `sluice offsets reset`", s.name, err)
	} else {
		err = s.kafka.Explain(fmt.Errorf("reading %s: %w", s.name, err))
	}
	s.meters.FailPart(stageKafka, s.name, err)
	s.trouble.reportWaiting(ctx, err)
}

// finishFetch counts a fetch, and says whether to wait before the next.
func (s *session) finishFetch(records int, moved bool) (nextStep, error) {
	size := "empty"
	if records > 0 {
		s.idle.Reset()
		if size = "full"; s.caughtUp {
			size = "short"
		}
	}
	s.meters.batches.WithLabelValues(size).Inc()
	why, _, err := s.due()
	if why != "" || moved && !s.caughtUp {
		return ready, err
	}
	if !moved && s.watch() {
		return atEnd, err
	}
	return backOff, err
}

// accept puts a batch into transactions, rolling as they fill.
func (s *session) accept(abort context.Context, batch []*kgo.Record, next offsets.FetchPosition) (taken int, err error) {
	for {
		if s.open == nil {
			s.open, s.from, s.openedAt, s.hasRecord = s.lease.Begin(), s.at.Offset, time.Now(), false
		}
		rest := batch[taken:]
		n, err := s.open.Take(rest)
		if err != nil {
			return taken, err
		}
		if n > 0 {
			if !s.hasRecord {
				s.hasRecord = true
				s.lag.begin(rest[0].Offset, rest[0].Timestamp)
			}
			s.at.FetchPosition = offsets.FetchPosition{Offset: rest[n-1].Offset + 1, LeaderEpoch: next.LeaderEpoch}
		}
		if taken += n; taken == len(batch) {
			s.at.FetchPosition = next
			return taken, nil
		}
		why, _, err := s.open.Due(time.Now())
		if err = errors.Join(err, s.pollCommit()); err != nil {
			return taken, err
		}
		if why == "" || s.committing != nil || s.lease.Outdated() {
			return taken, errStopFetch
		}
		s.roll(abort, why)
	}
}
