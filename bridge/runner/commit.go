package runner

import (
	"context"
	"fmt"
	"time"

	"sluice/offsets"
	"sluice/sinks"
)

const (
	confirmInterval = 30 * time.Second
	confirmTimeout  = 5 * time.Second // a stop waits for it
)

// roll hands the open transaction to a goroutine that commits it. None may be under way.
func (s *session) roll(abort context.Context, why sinks.Roll) {
	d, to := s.open, s.at
	span := s.withLog(sinks.Span{Epoch: to.epoch, From: s.from, To: to.Offset}, to.Mark)
	done := make(chan error, 1)
	s.open, s.committing = nil, done
	s.meters.rolls.WithLabelValues(string(why)).Inc()
	go func() { done <- s.commit(abort, d, span, to) }()
}

// withLog adds to a span what a later claim needs to tell that Kafka has lost records since.
func (w *worker) withLog(span sinks.Span, end offsets.Mark) sinks.Span {
	if end.LeaderEpoch >= 0 {
		span.LeaderEpoch = &end.LeaderEpoch
	}
	if logEnd := w.logEnd(); logEnd > span.To {
		span.LogEnd = logEnd
	}
	return span
}

// logEnd is where the log was last seen to end.
func (w *worker) logEnd() int64 {
	w.lag.mu.Lock()
	defer w.lag.mu.Unlock()
	return w.lag.end
}

// commit is the one place where Kafka's offset passes records: after they are visible.
func (w *worker) commit(ctx context.Context, d *sinks.Delivery, span sinks.Span, to storedMark) error {
	result, err := d.Deliver(ctx, span)
	d.Close()
	if err != nil {
		return err
	}
	w.stored = to
	member := d.Member()
	w.meters.committed(member.Name, result)
	for _, warning := range result.Warnings {
		w.meters.Report(warning.Stage, fmt.Errorf("%s: %w", w.name, warning.Err))
	}
	w.meters.Log.Debug().Str("partition", w.name).Str("member", member.Name).
		Int64("from", span.From).Int64("to", span.To).Int("files", result.Files).Msg("published")
	if err := w.partition.Commit(ctx, to.Mark, member.Sink.Destination(), span.Epoch); err != nil {
		return w.cfg.Kafka.Explain(err)
	}
	w.lag.commit(span.To)
	return nil
}

// land waits for the commit under way, if there is one, and returns its error.
func (s *session) land() error {
	if s.committing == nil {
		return nil
	}
	err := <-s.committing
	if s.committing = nil; err == nil {
		s.recovered()
	}
	return err
}

// confirm has an idle partition look at its head, in the place of a commit. Without that, a destination
// that has gone back to an earlier state would be noticed only at the partition's next record.
func (s *session) confirm() {
	done := make(chan error, 1)
	s.committing = done
	go func() {
		ctx, cancel := context.WithTimeout(context.Background(), confirmTimeout)
		defer cancel()
		done <- s.lease.Confirm(ctx)
	}()
}

// poll is land without the waiting.
func (s *session) poll() error {
	if s.open == nil && s.committing == nil && s.lease.Unconfirmed() >= confirmInterval {
		s.confirm()
	}
	if len(s.committing) == 0 {
		return nil
	}
	return s.land()
}

// flush commits everything that was taken.
func (s *session) flush(abort context.Context) error {
	if err := s.land(); err != nil || s.open == nil || s.at.Offset == s.from {
		return err
	}
	s.roll(abort, rollStop)
	return s.land()
}
