package runner

import (
	"context"
	"fmt"
	"time"

	"sluice/internal/backoff"
)

// watchProgress reports a partition that has lag and makes no progress, whatever the cause.
// It runs beside the worker, which may be waiting in a call that does not return.
func (w *worker) watchProgress(ctx context.Context) {
	for w.lag.awaitAgeing(ctx) && backoff.Sleep(ctx, untilTick(min(w.cfg.StallTimeout/4, time.Second))) {
		w.lag.tick()
		stall := w.lag.stall()
		// A worker that reports an error of its own knows the cause better.
		if stall.age < w.cfg.StallTimeout || w.trouble.sinceReport() < max(w.cfg.StallTimeout, 2*troubleInterval, 2*w.cfg.MaxBackoff) {
			continue
		}
		cause := "no call has failed, so look for a slow or throttling broker, a slow destination, and a full SLUICE_SCRATCH_LIMIT"
		if stall.held {
			cause = w.group.DescribeOpenTransaction(ctx, w.partition.Key, stall.read)
		}
		err := fmt.Errorf("%s has made no progress for %s, with a lag of %d: %s", w.name, stall.age.Round(time.Second), stall.lag, cause)
		w.meters.Report(stageStalled, err)
		w.trouble.reportWaiting(ctx, err)
	}
}
