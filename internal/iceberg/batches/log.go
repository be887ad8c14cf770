// Package batches takes the files that a sink's workers have published into an Iceberg table, exactly once, and keeps that table.
//
// Each change is first committed as batch n in a commit log of the table's keeper. Publishing it is one Iceberg
// commit, which sets a property of the table from n-1 to n. After any error that property says what has happened.
// A batch is planned only when the table has the one before it. The package knows nothing of Kafka.
package batches

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"sluice/internal/commitlog"
	"sluice/sinks"
	"sluice/sinks/receipt"
	"sluice/sinks/rootdir"
)

// Work is the ledger.Progress.Work of a sink with Iceberg tables. That progress covers only what the tables have.
const Work = "iceberg"

// keptFiles bounds the files that the archive of batches names.
const keptFiles = 20_000

// logOf returns the log of the table in a directory. It goes by the directory, since a table can be renamed.
func logOf(root *rootdir.Dir, group, dir string) commitlog.Log {
	name := "iceberg"
	if dir != "" {
		name = fmt.Sprintf("iceberg-%016x", xxhash.Sum64String(dir))
	}
	return commitlog.New(root, commitlog.OfKeeper(group, name))
}

// Exist reports whether a consumer group's keeper has committed a batch for the table in a directory.
func Exist(ctx context.Context, root *rootdir.Dir, group, dir string) (bool, error) {
	head, err := logOf(root, group, dir).Head(ctx)
	return head != nil && head.Offset > 0, err
}

// Read returns, in order, the receipts of at least all batches that were committed before the call, and are still kept.
func Read(ctx context.Context, root *rootdir.Dir, group, dir string) ([]receipt.Receipt, error) {
	all, _, err := logOf(root, group, dir).Committed(ctx)
	if err != nil {
		return nil, fmt.Errorf("reading the keeper's batches: %w", err)
	}
	all = slices.DeleteFunc(all, func(r receipt.Receipt) bool { return r.Batch == nil }) // that of the first head
	for _, r := range all {
		if r.Batch.Version > receipt.BatchVersion {
			return nil, fmt.Errorf("batch %d in %s has version %d of its format, which a later sluice wrote; upgrade this one",
				r.To, root.URL(rootdir.KeeperFolder(group)), r.Batch.Version)
		}
	}
	return all, nil
}

// Summarize returns one receipt for some batches, which has what must outlive them.
func Summarize(batches []receipt.Receipt) receipt.Receipt {
	sum := receipt.Receipt{Batch: &receipt.Batch{Version: receipt.BatchVersion, Summary: true, Through: map[string]sinks.Position{}}}
	for _, r := range batches {
		addTo(&sum, r)
	}
	return sum
}

// addTo takes the next batch into a summary.
func addTo(sum *receipt.Receipt, r receipt.Receipt) {
	sum.To, sum.Time, sum.Records = r.To, r.Time, sum.Records+r.Records
	b := sum.Batch
	b.Table, b.Base, b.Sequence = r.Batch.Table, r.Batch.Base, r.Batch.Sequence
	maps.Copy(b.Through, r.Batch.Through)
	if r.Batch.LostAt.After(b.LostAt) {
		b.LostAt = r.Batch.LostAt
	}
}

// age is commitlog.Compactor.Age. It keeps the newest batch whatever its age, since the table may lack that.
func (w *Writer) age(ctx context.Context, receipts []receipt.Receipt) ([]receipt.Receipt, error) {
	receipts = slices.DeleteFunc(receipts, func(r receipt.Receipt) bool { return r.Batch == nil })
	young, room := len(receipts)-1, keptFiles
	for ; young > 0 && time.Since(receipts[young-1].Time) < w.cfg.Horizon; young-- {
		if room -= weight(receipts[young-1].Batch); room < 0 {
			break
		}
	}
	if young <= 0 {
		return receipts, nil
	}
	sum := Summarize(receipts[:young])
	for folder := range sum.Batch.Through { // replays are retired, and topics deleted
		if exists, err := w.cfg.Root.Exists(ctx, folder); err != nil {
			return nil, err
		} else if !exists {
			delete(sum.Batch.Through, folder)
		}
	}
	return append([]receipt.Receipt{sum}, receipts[young:]...), nil
}

// weight is about a batch's length, in files.
func weight(b *receipt.Batch) int {
	const expiredBytesPerFile = 150
	n := 1 + len(b.Added) + len(b.LeftOut) + len(b.Expired)/expiredBytesPerFile
	for _, inputs := range b.Merges {
		n += len(inputs)
	}
	return n
}
