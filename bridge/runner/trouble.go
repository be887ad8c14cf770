package runner

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"sluice/offsets"
	"sluice/sinks"
)

const (
	troubleInterval = 10 * time.Second // between two reports of one partition
	troubleTimeout  = 2 * time.Second  // Kafka may be the trouble, and must not delay the next attempt for long
)

// troubleReporter tells `status` and `check`, through Kafka, why a partition is stuck.
// The log has the same error, so a report that fails is left out. It is safe for concurrent use.
type troubleReporter struct {
	partition *offsets.Partition

	mu         sync.Mutex
	reportedAt time.Time
	waiting    atomic.Bool // the last report came from reportWaiting
}

// sinceReport is the age of the last report, or of the attempt at one.
func (r *troubleReporter) sinceReport() time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	return time.Since(r.reportedAt)
}

func (r *troubleReporter) report(ctx context.Context, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.waiting.Store(false)
	if r.partition.Troubled() && time.Since(r.reportedAt) < troubleInterval {
		return
	}
	r.reportedAt = time.Now()
	trouble := &offsets.Trouble{Time: r.reportedAt.UTC(), Cause: err.Error()}
	if refused, ok := errors.AsType[*sinks.DirectoryError](err); ok {
		trouble.Directory = refused.URL
	}
	r.set(ctx, trouble)
}

// reportWaiting is report for a trouble that is over as soon as records are read again.
func (r *troubleReporter) reportWaiting(ctx context.Context, err error) {
	r.report(ctx, err)
	r.waiting.Store(true)
}

// clearWaiting withdraws what reportWaiting has reported.
func (r *troubleReporter) clearWaiting(ctx context.Context) {
	if r.waiting.Swap(false) {
		r.clear(ctx)
	}
}

// clear withdraws a report that no commit has cleared.
func (r *troubleReporter) clear(ctx context.Context) {
	if r.partition.Troubled() {
		r.set(ctx, nil)
	}
}

func (r *troubleReporter) set(ctx context.Context, trouble *offsets.Trouble) {
	r.partition.BetweenCommits(func() {
		ctx, cancel := context.WithTimeout(ctx, troubleTimeout)
		defer cancel()
		_ = r.partition.SetTrouble(ctx, trouble)
	})
}
