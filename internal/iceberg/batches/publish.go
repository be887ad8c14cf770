package batches

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"sluice/internal/iceberg/snapshots"
	"sluice/sinks/receipt"
)

// publication is one try to publish a batch.
type publication struct {
	*snapshots.Draft
	operation table.Operation
	outcome   Outcome
	void      bool        // it is a merge that changes nothing
	small     []smallFile // that it adds
}

// publish makes one snapshot of a batch, also of one that turns out to change nothing. So the branch moves whenever the
// property does, and the requirement that it has not moved, which is all that a REST catalog checks, guards both.
func (w *Writer) publish(ctx context.Context, r receipt.Receipt, mayRepeat bool) error {
	draft, err := w.table.NewDraft(ctx)
	p := &publication{Draft: draft, operation: table.OpAppend, outcome: Outcome{Batch: r.To}}
	switch {
	case err != nil:
	case len(r.Batch.Merges) > 0:
		err = w.draftMerge(ctx, p, r)
	case !r.Batch.Cutoff.IsZero():
		err = w.draftExpiry(ctx, p, r.Batch.Cutoff)
	default:
		err = w.draftAppend(ctx, p, r, mayRepeat)
	}
	if err != nil {
		draft.Discard(ctx)
		return fmt.Errorf("preparing batch %d: %w", r.To, err)
	}
	notes, properties := w.marks(r, p)
	committed, err := draft.Commit(ctx, w.cfg.Catalog, p.operation, notes, properties)
	if err != nil {
		w.small = nil // the table may have the batch all the same
		return fmt.Errorf("committing batch %d: %w", r.To, err)
	}
	w.table.Table, w.leftOut = committed, append(w.leftOut, p.outcome.LeftOut...)
	if w.small != nil {
		w.small.add(w.table, p.small)
	}
	w.cfg.Done(p.outcome)
	return w.deleteVoidOutputs(ctx, r)
}

// marks returns what a batch writes into its snapshot's summary, and into the table's properties.
func (w *Writer) marks(r receipt.Receipt, p *publication) (notes, properties iceberg.Properties) {
	group, number := w.cfg.Group, strconv.FormatInt(r.To, 10)
	notes = iceberg.Properties{groupKey: group, batchKey: number, "engine-name": "sluice"}
	properties = iceberg.Properties{batchKey + "." + group: number}
	complete := Complete(w.table, group)
	if r.Batch.Complete.After(complete) {
		complete = r.Batch.Complete
	}
	if !complete.IsZero() {
		notes[completeKey] = complete.UTC().Format(time.RFC3339)
		properties[completeKey+"."+group] = notes[completeKey]
	}
	if p.void {
		notes[voidKey] = "true"
	}
	if n := len(p.outcome.LeftOut); n > 0 {
		notes[leftOutKey] = strconv.Itoa(n)
	}
	return notes, properties
}

// NoteComplete writes down how far an idle table is complete, once that has passed into another hour. It makes no snapshot.
func (w *Writer) NoteComplete(ctx context.Context, through time.Time) error {
	return w.caughtUp(ctx, func() error {
		if w.summary.To == 0 || !Complete(w.table, w.cfg.Group).Before(through.Truncate(time.Hour)) {
			return nil
		}
		committed, err := w.cfg.Catalog.Commit(ctx, w.table.Table, nil, []table.Update{
			table.NewSetPropertiesUpdate(iceberg.Properties{completeKey + "." + w.cfg.Group: through.UTC().Format(time.RFC3339)}),
		})
		w.table.Table = committed
		return err
	})
}

// ExpireSnapshots takes those out of the table that are past its history, and deletes the files that only they had.
// It reports whether more are due.
func (w *Writer) ExpireSnapshots(ctx context.Context) (more bool, err error) {
	err = w.caughtUp(ctx, func() error {
		history, allowed := w.table.History(w.cfg.History)
		if err := w.sweep(ctx); err != nil || !allowed {
			return err
		}
		expiry, err := w.table.PlanExpiry(history)
		if expiry == nil {
			return err
		}
		w.unswept, more = expiry, expiry.Partial
		if w.table.Table, err = expiry.Commit(ctx, w.cfg.Catalog); err != nil {
			return err
		}
		return w.sweep(ctx)
	})
	return more, err
}

func (w *Writer) sweep(ctx context.Context) error {
	if w.unswept == nil {
		return nil
	}
	if err := w.sweeper.Sweep(ctx, w.unswept, w.table); err != nil {
		return fmt.Errorf("deleting the files of expired snapshots: %w", err)
	}
	w.unswept = nil
	return nil
}
