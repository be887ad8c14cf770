package batches

import (
	"context"
	"fmt"
	"maps"
	"time"

	"sluice/internal/iceberg/snapshots"
	"sluice/sinks"
	"sluice/sinks/ledger"
	"sluice/sinks/receipt"
	"sluice/sinks/rootdir"
)

// catchUp claims the log before it loads the table. So a table that is ahead of a log which is still ours has batches that the log has lost.
func (w *Writer) catchUp(ctx context.Context) error {
	if err := w.ensureClaim(ctx); err != nil {
		return err
	}
	loaded, err := w.cfg.Catalog.Load(ctx, w.cfg.Table)
	if err != nil {
		return err
	}
	w.table = snapshots.Table{Table: loaded, Root: w.cfg.Root}
	if err := w.claim.Holds(ctx); err != nil {
		return err
	}
	published := Published(w.table, w.cfg.Group)
	switch {
	case published > w.summary.To:
		return w.skipLost(ctx, published)
	case w.summary.Batch.Table != w.table.TableUUID().String(): // the batches were for a table that has been dropped
		return nil
	case published == w.summary.To:
		return w.deleteVoidOutputs(ctx, w.last)
	}
	w.small = nil // it may list the files of the batches that follow, and would then have them twice
	if published == w.last.From {
		return w.publish(ctx, w.last, w.last.Batch.MayRepeat)
	}
	return w.refill(ctx)
}

func (w *Writer) ensureClaim(ctx context.Context) error {
	if w.claim != nil && w.commits < claimLifetime {
		return nil
	}
	w.claim = nil
	claim, err := w.log.ClaimOrOpen(ctx, w.compactor)
	if err != nil {
		return err
	}
	// Read after the claim: no earlier owner can add to the log any more.
	all, err := Read(ctx, w.cfg.Root, w.cfg.Group, w.cfg.Table.Dir)
	if err != nil {
		return err
	}
	w.summary, w.last = Summarize(all), receipt.Receipt{}
	if head, _ := claim.Head(); head.Offset != w.summary.To {
		if err := claim.Holds(ctx); err != nil {
			return err
		}
		return fmt.Errorf("the keeper's log has come to batch %d, and its receipts end with %d; restore them, or stop the workers and delete the folders _iceberg* in %s",
			head.Offset, w.summary.To, w.cfg.Root.URL(rootdir.KeeperFolder(w.cfg.Group)))
	}
	if len(all) > 0 {
		w.last = all[len(all)-1]
	}
	w.claim, w.commits, w.small = claim, 0, nil
	return nil
}

// skipLost moves the log to a table that is ahead of it, as after `_sluice/` was deleted. Or else its next batches would count as published.
func (w *Writer) skipLost(ctx context.Context, published int64) error {
	w.cfg.Warn(fmt.Errorf("the table has batch %d, and the keeper's log ends with %d, so that was deleted or restored; "+
		"it goes on from there, and adds no file that the table has", published, w.summary.To))
	progress, err := ledger.ReadProgress(ctx, w.cfg.Root, w.cfg.Group, Work)
	if err != nil {
		return err
	}
	maps.DeleteFunc(progress.Through, w.Has)
	lost := &receipt.Batch{Summary: true, LostAt: time.Now().UTC(), Through: progress.Through}
	_, err = w.record(ctx, receipt.Receipt{Span: sinks.Span{To: published}, Batch: lost}, nil)
	return err
}

// refill publishes batches again, for a table whose pointer in the catalog has gone back.
func (w *Writer) refill(ctx context.Context) error {
	all, err := Read(ctx, w.cfg.Root, w.cfg.Group, w.cfg.Table.Dir)
	if err != nil {
		return err
	}
	published, warned := Published(w.table, w.cfg.Group), false
	for _, r := range all {
		if r.To <= published || r.Batch.Table != w.summary.Batch.Table {
			continue
		}
		if !warned && published > 0 {
			w.cfg.Warn(fmt.Errorf("the table has gone back from batch %d to %d, so it is filled again; what other writers had committed since is lost", w.summary.To, published))
		}
		if warned = true; r.Batch.Summary {
			w.cfg.Warn(fmt.Errorf("batches %d to %d are no longer kept, so the table may lack their rows; `sluice offsets reset` stores them again", published+1, r.To))
		}
		if err := w.publish(ctx, r, true); err != nil {
			return err
		}
	}
	return nil
}
