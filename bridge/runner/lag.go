package runner

import (
	"context"
	"strconv"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"sluice/offsets"
)

// lag is how far one partition's committed offset is behind. It is safe for concurrent use.
type lag struct {
	meters *meters
	labels []string
	ageing chan struct{} // holds a value if the last change left a gauge that grows with time

	mu             sync.Mutex
	known          bool
	committed, end int64
	oldest         []pending // the first record of each transaction that is not committed
	heldAt         int64
	heldSince      time.Time
	read           int64     // where the next fetch starts
	committing     bool      // the worker waits for a commit
	stalledSince   time.Time // zero while there is nothing to read or to wait for
}

// stall is a time in which a partition had records to read or to commit, and none was read or committed.
type stall struct {
	age       time.Duration
	read, lag int64
	held      bool // by a producer's open transaction
}

type pending struct {
	offset int64
	time   time.Time
}

func (m *meters) newLag(key offsets.Key) *lag {
	return &lag{meters: m, labels: []string{key.Topic, strconv.Itoa(int(key.Number))}, ageing: make(chan struct{}, 1)}
}

func (l *lag) change(apply func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	read, committed := l.read, l.committed
	apply()
	switch {
	case !l.known || l.read >= l.end && !l.committing:
		l.stalledSince = time.Time{}
	case l.stalledSince.IsZero() || l.read > read || l.committed > committed:
		l.stalledSince = time.Now()
	}
	for len(l.oldest) > 0 && l.oldest[0].offset < l.committed {
		l.oldest = l.oldest[1:]
	}
	if !l.known {
		return
	}
	if len(l.ageing) == 0 && (len(l.oldest) > 0 || !l.heldSince.IsZero() || !l.stalledSince.IsZero()) {
		l.ageing <- struct{}{}
	}
	var age time.Duration
	if len(l.oldest) > 0 {
		age = max(time.Since(l.oldest[0].time), 0)
	}
	l.meters.lagRecords.WithLabelValues(l.labels...).Set(float64(max(l.end-l.committed, 0)))
	l.meters.lagSeconds.WithLabelValues(l.labels...).Set(age.Seconds())
	l.meters.held.WithLabelValues(l.labels...).Set(since(l.heldSince).Seconds())
	l.meters.stalled.WithLabelValues(l.labels...).Set(since(l.stalledSince).Seconds())
}

// since is time.Since, but 0 for the zero time.
func since(t time.Time) time.Duration {
	if t.IsZero() {
		return 0
	}
	return time.Since(t)
}

func (l *lag) stall() stall {
	l.mu.Lock()
	defer l.mu.Unlock()
	return stall{since(l.stalledSince), l.read, l.end - l.committed, !l.heldSince.IsZero()}
}

// logEnd is where the log was last seen to end.
func (l *lag) logEnd() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.end
}

// unstored returns the offsets that were seen in the log and are not committed. There are none after close.
func (l *lag) unstored() (from, end int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.known {
		return 0, 0
	}
	return l.committed, l.end
}

// awaitAgeing waits until there is something for tick to do. It returns false if ctx has ended.
func (l *lag) awaitAgeing(ctx context.Context) bool {
	select {
	case <-l.ageing:
		return true
	case <-ctx.Done():
		return false
	}
}

// tick updates the gauges, whose ages grow while nothing else changes.
func (l *lag) tick() { l.change(func() {}) }

// reset starts over from what Kafka says, and reports whether the age of a backlog is unknown.
func (l *lag) reset(committed, end int64) (ageUnknown bool) {
	l.change(func() {
		if l.known && committed != l.committed {
			l.oldest = nil
		}
		l.known, l.committed, l.read, l.end = true, committed, committed, end
		l.committing, l.oldest = false, l.oldest[:min(len(l.oldest), 1)]
		ageUnknown = end > committed && len(l.oldest) == 0
	})
	return ageUnknown
}

func (l *lag) commit(offset int64) { l.change(func() { l.committed, l.committing = offset, false }) }

func (l *lag) setCommitting(committing bool) {
	l.mu.Lock()
	same := l.committing == committing
	l.mu.Unlock()
	if !same {
		l.change(func() { l.committing = committing })
	}
}

func (l *lag) begin(offset int64, at time.Time) {
	l.change(func() { l.oldest = append(l.oldest, pending{offset, at}) })
}

func (l *lag) fetched(t offsets.Taken) {
	l.change(func() {
		l.read, l.end = t.Next.Offset, max(l.end, t.End)
		switch {
		case t.Next.Offset < t.Stable || t.Stable >= t.End:
			l.heldSince = time.Time{}
		case l.heldSince.IsZero() || l.heldAt != t.Stable:
			l.heldAt, l.heldSince = t.Stable, time.Now()
		}
	})
}

// close removes the series of a partition that this worker no longer has.
func (l *lag) close() {
	l.change(func() { l.known, l.oldest, l.heldSince = false, nil, time.Time{} })
	for _, gauge := range []*prometheus.GaugeVec{l.meters.lagRecords, l.meters.lagSeconds, l.meters.held, l.meters.stalled} {
		gauge.DeleteLabelValues(l.labels...)
	}
}
