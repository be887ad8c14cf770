package runner

import (
	"context"
	"errors"
	"time"

	"sluice/offsets"
	"sluice/sinks"
)

const (
	troubleInterval = 10 * time.Second // between two reports of one partition
	troubleTimeout  = 2 * time.Second  // Kafka may be the trouble, and must not delay the next attempt for long
)

// troubleReporter tells `status` and `check`, through Kafka, why a partition is stuck.
// The log has the same error, so a report that fails is left out.
type troubleReporter struct {
	partition  *offsets.Partition
	reportedAt time.Time
}

// report must not run beside a commit.
func (r *troubleReporter) report(ctx context.Context, err error) {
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

// clear withdraws a report that no commit has cleared. It must not run beside a commit.
func (r *troubleReporter) clear(ctx context.Context) {
	if r.partition.Troubled() {
		r.set(ctx, nil)
	}
}

func (r *troubleReporter) set(ctx context.Context, trouble *offsets.Trouble) {
	ctx, cancel := context.WithTimeout(ctx, troubleTimeout)
	defer cancel()
	_ = r.partition.SetTrouble(ctx, trouble)
}
