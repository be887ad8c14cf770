package tables

import (
	"context"
	"fmt"
	"maps"
	"time"

	"sluice/bridge/internal/keeper"
	"sluice/internal/maintenance"
	"sluice/sinks/layout"
	"sluice/sinks/ledger"
	"sluice/sinks/receipt"
)

// passInterval is the longest between two passes over the directories. Dead letters and the trash go by the hour.
const passInterval = time.Hour

// expiry says when the next pass is due, so that the directories are not listed in every round.
type expiry struct {
	passAt  time.Time       // when the last one that left nothing began
	nextEnd time.Time       // of the directory that expires next, or zero
	foreign map[string]bool // time directories past KEEP that hold only other programs' files
}

// add takes in a directory that has got a file.
func (e *expiry) add(period layout.Period) {
	e.nextEnd = earliest(e.nextEnd, period.End)
	delete(e.foreign, period.Dir)
}

// expireStep comes last. It finishes with the directories that the markers' step has closed, expires, and saves the progress.
type expireStep struct{ *Keeper }

func (k expireStep) Describe() (stage, heldUp string) {
	return stageExpire, fmt.Sprintf("the keeper of %s waits", k.sink.Root)
}

func (expireStep) Start(context.Context, *keeper.Feed) error { return nil }
func (expireStep) Add(ledger.ID, receipt.Receipt)            {}
func (expireStep) Measure()                                  {}
func (expireStep) Stop()                                     {}

func (k expireStep) Run(ctx context.Context, round keeper.Round) error {
	if !k.isDue {
		return nil
	}
	if err := k.settle(ctx); err != nil {
		return err
	}
	if err := k.expire(ctx); err != nil {
		round.Report(stageExpire, err)
	}
	return k.saveProgress(ctx)
}

// settle lets go of the directories that wait for nothing any more.
func (k *Keeper) settle(ctx context.Context) error {
	b := k.backlog
	for timeDir := range b.delayed {
		if !k.markers.IsOpen(timeDir) { // late files, in a directory that was complete before
			b.release(timeDir)
			k.registerBelow(ctx, timeDir)
		}
	}
	maps.DeleteFunc(k.failedMerges, func(timeDir string, _ bool) bool { return !k.markers.IsOpen(timeDir) })
	for _, d := range b.index.Directories() {
		if time.Now().Before(d.End) || k.sink.Merge && k.markers.IsOpen(d.Dir) {
			continue
		}
		if k.sink.Keep > 0 {
			if err := k.maintainer.RecordFiles(ctx, d, b.changes); err != nil {
				return fmt.Errorf("listing the files of %s for their expiry: %w", k.sink.Root.URL(d.Dir), err)
			}
		}
		b.index.Forget(d.Dir)
	}
	return nil
}

func (k *Keeper) expire(ctx context.Context) error {
	e, b, began := &k.expiry, k.backlog, time.Now()
	sincePass := began.Sub(e.passAt)
	if k.sink.Keep == 0 || sincePass < passInterval && (e.nextEnd.IsZero() || b.cutoff.Add(sincePass).Before(e.nextEnd)) {
		return nil
	}
	if e.foreign == nil {
		e.foreign = map[string]bool{}
	}
	pass, err := k.maintainer.Expire(ctx, b.index, maintenance.ExpireOptions{
		Unregister: k.sink.unregister, GoOn: k.budget(), Done: k.noteExpired,
		Skip: func(dir string) bool { return e.foreign[dir] },
	})
	if !pass.Cutoff.IsZero() {
		b.cutoff = pass.Cutoff
	}
	if e.passAt = (time.Time{}); err == nil && !pass.Paused {
		e.passAt, e.nextEnd = began, pass.Next
	}
	return err
}

func (k *Keeper) noteExpired(dir string, done maintenance.Expired) {
	if done.Files == 0 {
		if done.Left > 0 {
			k.expiry.foreign[dir] = true
		}
		return
	}
	k.meters.ExpiredFiles.Add(float64(done.Files))
	k.meters.ExpiredRecords.Add(float64(done.Records + done.Dead))
	event := k.metrics.Log.Info().Str("directory", done.Directory).Int("files", done.Files).Int64("records", done.Records+done.Dead)
	if done.Uncounted > 0 {
		event = event.Int64("uncounted_files", done.Uncounted)
	}
	if done.Left > 0 {
		event = event.Int("other_files_left", done.Left)
	}
	event.Msg("expired; for a day `sluice expire --undo` brings it back")
}

func (k *Keeper) saveProgress(ctx context.Context) error {
	if k.unsaved = k.backlog.advance() || k.unsaved; !k.unsaved {
		return nil
	}
	err := ledger.WriteProgress(ctx, k.sink.Root, k.sink.GroupID, k.backlog.progress)
	k.unsaved = err != nil
	return err
}
