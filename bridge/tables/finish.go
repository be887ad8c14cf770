package tables

import (
	"context"
	"errors"
	"fmt"
	"time"

	"sluice/internal/maintenance"
)

// finish is markers.Sink.Finish: it registers and merges a complete directory. A metastore
// that is away holds back the marker, and not the merge. A registration that has waited
// for the directory to be complete follows the merge, so the table never shows it short.
func (k *Keeper) finish(ctx context.Context, timeDir string) (done bool, wait time.Duration) {
	registered := k.backlog == nil || k.sink.delaysRegistration() || k.registerBelow(ctx, timeDir)
	switch err := k.merge(ctx, timeDir); {
	case errors.Is(err, maintenance.ErrPaused):
		return false, 0
	case err != nil:
		k.round.Report(stageMerge, err)
		return false, k.sink.TableInterval
	case k.sink.delaysRegistration():
		k.backlog.release(timeDir)
		registered = k.registerBelow(ctx, timeDir)
	}
	return registered, k.sink.TableInterval
}

// merge returns nil once the directory's files will stay as they are.
func (k *Keeper) merge(ctx context.Context, timeDir string) error {
	if !k.sink.Merge { // it may have been on, or `sluice merge` may be at work
		return k.sink.publishCommitted(ctx, k.maintainer)
	}
	if k.mayMerge == nil {
		k.mayMerge = k.budget()
	} else if !k.mayMerge() {
		return maintenance.ErrPaused
	}
	period, _ := k.backlog.periodOf(timeDir)
	done, err := k.maintainer.MergeOnce(ctx, k.backlog.index.Directory(period), k.mayMerge)
	k.logMerged(timeDir, done)
	if delete(k.failedMerges, timeDir); err == nil {
		k.backlog.changes, err = k.maintainer.Changes(ctx) // which the claim has at hand
	} else if !errors.Is(err, maintenance.ErrPaused) {
		k.failedMerges[timeDir] = true
		err = fmt.Errorf("%s is not merged, and gets no marker until it is: %w", k.sink.Root.URL(timeDir), err)
	}
	return err
}

func (k *Keeper) logMerged(timeDir string, done maintenance.Merged) {
	if len(done.Gone) > 0 {
		k.metrics.Announce(stageMerge, fmt.Errorf("%d files, such as %s, have been moved or deleted, so the merge goes on without them; "+
			"`sluice verify --files` lists them", len(done.Gone), done.Gone[0]))
	}
	if done.Inputs == 0 {
		return
	}
	k.meters.MergeInputs.Add(float64(done.Inputs))
	k.meters.MergeOutputs.Add(float64(done.Outputs))
	k.metrics.Log.Info().Str("directory", k.sink.Root.URL(timeDir)).Int("inputs", done.Inputs).Int("outputs", done.Outputs).
		Int64("records", done.Records).Msg("merged")
}
