package batches

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/apache/iceberg-go"

	"sluice/internal/iceberg/snapshots"
	"sluice/internal/parallel"
	"sluice/sinks"
	"sluice/sinks/receipt"
)

const (
	// mostAdded bounds the files of one batch. A backlog beyond it takes several.
	mostAdded = 10_000

	// footersAtOnce bounds the footers that are in memory.
	footersAtOnce = 32

	// clockTolerance is how far a worker's clock may be ahead of the keeper's.
	clockTolerance = time.Hour
)

// Delivery is the files that one receipt of a worker has for a table.
type Delivery struct {
	Ledger string // its folder
	End    sinks.Position
	Time   time.Time // of its commit
	Files  []receipt.File
}

// Append adds the files of those deliveries that no batch has yet. They must be in order within each ledger, with none left out.
// Complete is a time before which they complete the table, or zero.
func (w *Writer) Append(ctx context.Context, deliveries []Delivery, complete time.Time) error {
	for more := true; more; {
		err := w.caughtUp(ctx, func() error {
			b := w.planAppend(deliveries, complete)
			if more = len(b.Added) > 0 || len(w.leftOut) > 0; !more {
				return nil
			}
			return w.commit(ctx, receipt.Receipt{Batch: b}, nil)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *Writer) planAppend(deliveries []Delivery, complete time.Time) *receipt.Batch {
	b := &receipt.Batch{Through: map[string]sinks.Position{}, Complete: complete}
	for _, d := range deliveries {
		if w.Has(d.Ledger, d.End) {
			continue
		} else if len(b.Added) > 0 && len(b.Added)+len(d.Files) > mostAdded {
			b.Complete = time.Time{}
			break
		}
		b.Added, b.Through[d.Ledger] = append(b.Added, d.Files...), d.End
		b.MayRepeat = b.MayRepeat || d.Time.Before(w.summary.Batch.LostAt.Add(clockTolerance))
	}
	return b
}

// draftAppend looks at each file first: one that has waited long may have been removed as an orphan.
func (w *Writer) draftAppend(ctx context.Context, p *publication, r receipt.Receipt, mayRepeat bool) (err error) {
	files := r.Batch.Added
	if mayRepeat && len(files) > 0 {
		if files, err = w.unreferenced(ctx, files); err != nil {
			return err
		}
	}
	for some := range slices.Chunk(files, footersAtOnce) {
		described, reasons := make([]iceberg.DataFile, len(some)), make([]*snapshots.UnusableError, len(some))
		err := parallel.Each(ctx, some, func(ctx context.Context, i int, f receipt.File) (err error) {
			if described[i], err = w.table.Describe(ctx, f); err != nil && !errors.As(err, &reasons[i]) {
				return fmt.Errorf("%s: %w", w.cfg.Root.URL(f.Path), err)
			}
			return nil
		})
		for i, f := range some {
			switch {
			case err != nil:
			case reasons[i] != nil:
				p.outcome.LeftOut = append(p.outcome.LeftOut, receipt.LeftOut{File: f, Reason: reasons[i].Reason})
			default:
				p.outcome.Files, p.outcome.Records = p.outcome.Files+1, p.outcome.Records+f.Records
				w.noteIfSmall(p, f, described[i])
				err = p.Add(ctx, described[i])
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// unreferenced returns those of some files that no snapshot of the table has.
func (w *Writer) unreferenced(ctx context.Context, files []receipt.File) ([]receipt.File, error) {
	referenced := map[string]bool{}
	for _, f := range files {
		referenced[f.Path] = false
	}
	err := w.table.Referenced(ctx, func(e iceberg.ManifestEntry) {
		if file, ours := w.table.Below(e.DataFile().FilePath()); ours {
			if _, asked := referenced[file]; asked {
				referenced[file] = true
			}
		}
	})
	return slices.DeleteFunc(slices.Clone(files), func(f receipt.File) bool { return referenced[f.Path] }), err
}
