package commitlog

import (
	"context"
	"slices"
	"sync"
	"time"

	"sluice/internal/parallel"
	"sluice/sinks"
	"sluice/sinks/receipt"
	"sluice/sinks/storage"
)

const (
	compactionWidth = 16     // so many files of one tier become one file of the next
	archivedFiles   = 50_000 // the most data files that the archive names
)

// Compactor joins files of receipts, so that a log never has many more than twice compactionWidth.
// The logs of a sink share one, and it has the receipts of only one of them in memory at a time.
type Compactor struct {
	// Horizon is how long receipts name their files.
	Horizon time.Duration

	// NeededAfter, if set, returns the position in a log after which its keeper still needs the names of files.
	NeededAfter func(context.Context, Folder) (sinks.Position, error)

	// Age, if set, takes the place of both, and returns what the archive keeps of a log's receipts.
	Age func(context.Context, []receipt.Receipt) ([]receipt.Receipt, error)

	busy sync.Mutex
}

// Unneeded returns how many of a log's first receipts its keeper is done with.
func (c *Compactor) Unneeded(ctx context.Context, log Folder, receipts []receipt.Receipt) (int, error) {
	if c.NeededAfter == nil {
		return len(receipts), nil
	}
	after, err := c.NeededAfter(ctx, log)
	if i := slices.IndexFunc(receipts, func(r receipt.Receipt) bool { return len(r.Files) > 0 && r.End().Compare(after) > 0 }); i >= 0 {
		return i, err
	}
	return len(receipts), err
}

func (c *Compactor) age(ctx context.Context, log Folder, receipts []receipt.Receipt) ([]receipt.Receipt, error) {
	if c.Age != nil {
		return c.Age(ctx, receipts)
	}
	n, err := c.Unneeded(ctx, log, receipts)
	return append(receipt.Age(receipts[:n], time.Now().Add(-c.Horizon), archivedFiles), receipts[n:]...), err
}

func (c *Claim) compactIfDue(ctx context.Context) error {
	if c.uncompacted < compactionWidth || !c.compactor.busy.TryLock() {
		return nil
	}
	defer c.compactor.busy.Unlock()
	c.uncompacted = 0 // after a failure too, or a damaged receipt would be read at every commit
	files, err := c.log.listReceipts(ctx)
	switch {
	case err != nil:
		return err
	case len(files[single]) < compactionWidth:
		c.uncompacted = len(files[single])
		return nil
	case len(files[bundle]) < compactionWidth:
		return c.compact(ctx, bundle, files[single])
	default:
		return c.compact(ctx, archive, files.all())
	}
}

// compact writes the inputs' receipts under a new name, and only then deletes the inputs.
func (c *Claim) compact(ctx context.Context, into tier, inputs []string) error {
	l := c.log
	receipts, err := l.readReceipts(ctx, inputs...)
	if err != nil || len(receipts) == 0 {
		return err
	}
	for _, r := range receipts {
		if r.Change != nil {
			r.Change.Moves = nil
		}
	}
	if into == archive {
		if receipts, err = c.compactor.age(ctx, l.folder, receipts); err != nil {
			return err
		}
	}
	id := receipt.NewID()
	draft := l.folder.staged(id) // where the next claim deletes it, if we get no further
	if err := l.writeReceipts(ctx, draft, receipts...); err != nil {
		return err
	}
	if err := l.fs.Rename(ctx, l.root.Path(draft), l.root.Path(l.folder.receiptFile(into, receipts[0].Span, id))); err != nil {
		return err
	}
	return parallel.Each(ctx, inputs, func(ctx context.Context, _ int, input string) error {
		return storage.IgnoreMissing(l.fs.Remove(ctx, l.root.Path(input)))
	})
}
