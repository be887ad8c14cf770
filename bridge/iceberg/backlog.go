package iceberg

import (
	"context"
	"time"

	"sluice/internal/iceberg/batches"
	"sluice/internal/iceberg/catalog"
	"sluice/sinks/ledger"
	"sluice/sinks/receipt"
)

// backlog is the files in a sink's receipts that its tables may lack. It is built from what is stored alone.
// It only saves work and memory: the batches decide what a table has.
type backlog struct {
	tableOf  func(receipt.File) (catalog.Ref, bool)
	saved    ledger.Progress // as it was read
	progress ledger.Progress // without the ledgers that are gone since

	byTable   map[catalog.Ref][]*delivery // in order within each ledger
	byLedger  map[ledger.ID][]*delivery   // what follows the progress
	strangers int                         // files that belong to no table, and have not been reported
}

type delivery struct {
	batches.Delivery
	added bool
}

// newBacklog returns one that has had no receipt yet.
func (s *Sink) newBacklog(ctx context.Context) (*backlog, error) {
	saved, err := ledger.ReadProgress(ctx, s.Root, s.GroupID, batches.Work)
	return &backlog{
		tableOf: s.FileSorter(), saved: saved, progress: ledger.NewProgress(batches.Work),
		byTable: map[catalog.Ref][]*delivery{}, byLedger: map[ledger.ID][]*delivery{},
	}, err
}

func (b *backlog) add(id ledger.ID, r receipt.Receipt) {
	if b.saved.Covers(id, r) {
		b.progress.Set(id, r.End())
		return
	}
	made := map[catalog.Ref]*delivery{}
	for _, f := range r.Files {
		ref, ok := b.tableOf(f)
		if !ok && !f.Dead {
			b.strangers++
		} else if ok && made[ref] == nil {
			made[ref] = &delivery{Delivery: batches.Delivery{Ledger: id.Folder(), End: r.End(), Time: r.Time}}
			b.byTable[ref], b.byLedger[id] = append(b.byTable[ref], made[ref]), append(b.byLedger[id], made[ref])
		}
		if ok {
			made[ref].Files = append(made[ref].Files, f)
		}
	}
	// This one has no files, and lets the progress pass the receipt once its tables have theirs.
	b.byLedger[id] = append(b.byLedger[id], &delivery{Delivery: batches.Delivery{End: r.End()}, added: true})
}

// append gives a table what it lacks.
func (b *backlog) append(ctx context.Context, ref catalog.Ref, w *batches.Writer, complete time.Time) error {
	var deliveries []batches.Delivery
	for _, d := range b.byTable[ref] {
		deliveries = append(deliveries, d.Delivery)
	}
	if err := w.Append(ctx, deliveries, complete); err != nil {
		return err
	}
	for _, d := range b.byTable[ref] {
		d.added = true
	}
	delete(b.byTable, ref)
	return nil
}

// advance moves the progress past what the tables have, and reports whether it has moved.
func (b *backlog) advance() (moved bool) {
	for id, queue := range b.byLedger {
		for ; len(queue) > 0 && queue[0].added; queue = queue[1:] {
			if len(queue[0].Files) == 0 {
				b.progress.Set(id, queue[0].End)
				moved = true
			}
		}
		if b.byLedger[id] = queue; len(queue) == 0 {
			delete(b.byLedger, id)
		}
	}
	return moved
}

// waiting is the files that a table lacks.
type waiting struct {
	files, records int64
	since          time.Time // the first commit of any
}

func (w *waiting) add(committed time.Time, files ...receipt.File) {
	if w.files == 0 || committed.Before(w.since) {
		w.since = committed
	}
	for _, f := range files {
		w.files, w.records = w.files+1, w.records+f.Records
	}
}

func (w waiting) age() time.Duration {
	if w.files == 0 {
		return 0
	}
	return max(time.Since(w.since), 0)
}

func (b *backlog) waiting(ref catalog.Ref) (w waiting) {
	for _, d := range b.byTable[ref] {
		w.add(d.Time, d.Files...)
	}
	return w
}
