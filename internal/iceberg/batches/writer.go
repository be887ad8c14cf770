package batches

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"time"

	"sluice/internal/backoff"
	"sluice/internal/commitlog"
	"sluice/internal/iceberg/catalog"
	"sluice/internal/iceberg/snapshots"
	"sluice/sinks"
	"sluice/sinks/format"
	"sluice/sinks/receipt"
	"sluice/sinks/rootdir"
	"sluice/sinks/scratch"
)

const (
	// attempts bounds how often one piece of work begins again because another writer came first.
	attempts = 8

	// claimLifetime is how many batches a claim commits. The next one reads the log afresh, without what has aged.
	claimLifetime = 1000
)

// Config describes one table of a sink.
type Config struct {
	Root    *rootdir.Dir
	Group   string
	Catalog catalog.Catalog
	Table   catalog.Ref

	Horizon time.Duration // how long batches are kept
	History time.Duration // how long snapshots are; zero leaves that to the table

	Merger     *format.Merger
	Scratch    *scratch.Space
	TargetSize int64 // of merged files; those under a quarter of it are merged

	// Done is told of each batch that this writer has published.
	Done func(Outcome)

	// Warn is told of what went wrong and stops nothing.
	Warn func(error)
}

// Outcome is what one batch has done to its table.
type Outcome struct {
	Batch int64

	Files, Records               int64 // that were added
	MergeInputs, MergeOutputs    int64
	ExpiredFiles, ExpiredRecords int64

	LeftOut []receipt.LeftOut
}

// Writer is one process's way to a table. Any number may work on it at once, and each is for one goroutine.
type Writer struct {
	cfg       Config
	log       commitlog.Log
	compactor *commitlog.Compactor

	claim   *commitlog.Claim // nil at first, and after any error of the log
	commits int              // under the claim
	summary receipt.Receipt  // of all batches
	last    receipt.Receipt  // the newest batch

	table   snapshots.Table   // as it was last seen
	leftOut []receipt.LeftOut // that no batch records yet

	small   *smallFiles     // nil until a merge asks for them
	damaged map[string]bool // inputs of merges, by path
	voided  string          // the id of the last void merge whose outputs are deleted

	sweeper snapshots.Sweeper
	unswept *snapshots.Expiry // whose files have not been deleted yet
}

// NewWriter does not use the network.
func NewWriter(cfg Config) *Writer {
	w := &Writer{cfg: cfg, log: logOf(cfg.Root, cfg.Group, cfg.Table.Dir), summary: Summarize(nil), damaged: map[string]bool{}}
	w.compactor = &commitlog.Compactor{Age: w.age}
	return w
}

// Table returns the table as it was at the end of the last call that succeeded.
func (w *Writer) Table() snapshots.Table { return w.table }

// Current returns the table with every batch. It loads the table only after Forget, or after an error.
func (w *Writer) Current(ctx context.Context) (snapshots.Table, error) {
	err := w.caughtUp(ctx, func() error { return nil })
	return w.table, err
}

// Has reports whether a batch is known to have a ledger's files up to a position.
func (w *Writer) Has(ledger string, end sinks.Position) bool {
	return end.Compare(w.summary.Batch.Through[ledger]) <= 0
}

// Forget says that others may have changed the table by now. The next call loads it, and publishes
// the batches that it lacks. Its error is catalog.ErrNoTable for a table that is missing.
func (w *Writer) Forget() { w.table.Table = nil }

// caughtUp does some work on a table that has every batch, with the log claimed. The work begins again if another writer comes first.
func (w *Writer) caughtUp(ctx context.Context, work func() error) (err error) {
	for attempt := range attempts {
		if err = nil; w.table.Table == nil || w.claim == nil {
			err = w.catchUp(ctx)
		}
		if err == nil {
			err = work()
		}
		if err == nil {
			return nil
		}
		w.Forget()
		if errors.Is(err, sinks.ErrFenced) {
			w.claim = nil
		} else if !errors.Is(err, catalog.ErrConflict) {
			return err
		}
		if !backoff.Sleep(ctx, rand.N(10*time.Millisecond<<attempt)) {
			return ctx.Err()
		}
	}
	return fmt.Errorf("other writers came first %d times in a row: %w", attempts, err)
}

// commit records the next batch, and publishes it. Write fills the i-th of the receipt's files.
func (w *Writer) commit(ctx context.Context, r receipt.Receipt, write func(ctx context.Context, i int, to io.Writer) error) error {
	r.To, r.Batch.LeftOut = w.summary.To+1, w.leftOut
	r, err := w.record(ctx, r, write)
	if err != nil {
		return err
	}
	w.leftOut = nil
	return w.publish(ctx, r, r.Batch.MayRepeat)
}

func (w *Writer) record(ctx context.Context, r receipt.Receipt, write func(context.Context, int, io.Writer) error) (receipt.Receipt, error) {
	r.ID, r.From = cmp.Or(r.ID, receipt.NewID()), w.summary.To
	b := r.Batch
	b.Version, b.Table, b.Sequence = receipt.BatchVersion, w.table.TableUUID().String(), w.table.LastSequenceNumber()
	if current := w.table.CurrentSnapshot(); current != nil {
		b.Base = current.SnapshotID
	}
	b.Foreign = othersMayHaveRemoved(w.table, w.cfg.Group, w.last)
	r, err := w.claim.Commit(ctx, commitlog.Transaction{Receipt: r, Upload: func(ctx context.Context, i int, put commitlog.Put) error {
		return put(func(to io.Writer) error { return write(ctx, i, to) })
	}})
	if err != nil {
		w.claim = nil
		return r, err
	}
	w.commits, w.last = w.commits+1, r
	addTo(&w.summary, r)
	for _, warning := range w.claim.CleanUp(ctx) {
		w.cfg.Warn(warning.Err)
	}
	return r, nil
}
