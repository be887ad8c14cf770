package commitlog

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync/atomic"

	"sluice/internal/parallel"
	"sluice/sinks"
	"sluice/sinks/receipt"
	"sluice/sinks/rootdir"
	"sluice/sinks/storage"
)

// PublishCommitted publishes the transaction that the head names, if it is still staged. It fences nobody.
func (l Log) PublishCommitted(ctx context.Context) error {
	h, err := l.Head(ctx)
	if h == nil {
		return err
	}
	return (&Claim{log: l, head: h}).publishCommitted(ctx)
}

func (c *Claim) publishCommitted(ctx context.Context) error {
	l, id := c.log, c.head.ID
	manifest, err := l.readReceipts(ctx, l.folder.manifest(id))
	switch {
	case errors.Is(err, fs.ErrNotExist): // it has become a receipt, so only its empty folder can be left
		if err := c.removeEmptyStaged(ctx, id); err != nil {
			return fmt.Errorf("removing the folder of a committed transaction that has no manifest; "+
				"if it holds files, its manifest was deleted, so delete the folder too, and its records are stored again: %w", err)
		}
		return nil
	case err != nil:
		return err
	case len(manifest) != 1 || manifest[0].ID != id:
		return fmt.Errorf("%s is not that transaction's manifest", l.root.Path(l.folder.manifest(id)))
	}
	if err := c.findMissing(ctx, manifest[0]); err != nil {
		return err
	}
	_, err = c.publish(ctx, manifest[0])
	return err
}

// publish makes a committed transaction's moves, gives its files their final names, and then moves its
// manifest among the receipts. Several processes may do so at once; helped says that another had moved something.
func (c *Claim) publish(ctx context.Context, r receipt.Receipt) (helped bool, err error) {
	l := c.log
	var others atomic.Bool
	// A file that was moved away may come back under its name, after a later transaction has taken away the folder
	// that it went to. A publisher that has slept through all that must not make the folder again.
	isUnpublished := func() error {
		if r.Change == nil {
			return nil
		}
		_, err := l.fs.Stat(ctx, l.root.Path(l.folder.manifest(r.ID)))
		return fencedIfMissing(err)
	}
	move := func(from, to string) error {
		moved, err := l.root.MoveIf(ctx, from, to, isUnpublished)
		if err != nil {
			return fmt.Errorf("publishing offsets %d to %d, which are committed and will be published once this is mended: %w", r.From, r.To-1, err)
		}
		others.CompareAndSwap(false, !moved)
		return nil
	}
	var change receipt.Change
	if r.Change != nil && !c.knowsMissing(r) { // nothing is given up for a file that is lost
		change = *r.Change
	}
	for _, m := range change.Moves {
		if err := move(m.From, m.To); err != nil {
			return others.Load(), err
		}
	}
	err = parallel.Each(ctx, r.Files, func(_ context.Context, i int, f receipt.File) error {
		return move(l.folder.StagedFile(r.ID, i), f.Path)
	})
	if err == nil && others.Load() && !c.knowsMissing(r) {
		if err = c.findMissing(ctx, r); err == nil && c.knowsMissing(r) {
			// The manifest stays, so the next claim finds the same and writes it into a receipt.
			err = fmt.Errorf("a staged file of offsets %d to %d is gone", r.From, r.To-1)
		}
	}
	if err == nil && change.Discard != "" { // while the manifest is staged, so that a crash leaves no folder behind
		err = l.fs.RemoveAll(ctx, l.root.Path(change.Discard))
	}
	if err == nil {
		err = move(l.folder.manifest(r.ID), l.folder.receiptFile(single, r.Span, r.ID))
	}
	if err == nil {
		c.uncompacted++
		err = c.removeEmptyStaged(ctx, r.ID)
	}
	return others.Load(), err
}

// removeEmptyStaged fails on a folder that holds anything.
func (c *Claim) removeEmptyStaged(ctx context.Context, id string) error {
	return storage.IgnoreMissing(c.log.fs.Remove(ctx, c.log.root.Path(c.log.folder.staged(id))))
}

// findMissing notes a transaction with a file that is neither staged nor published. That file may
// have been published and moved away since, so nothing is stored again.
func (c *Claim) findMissing(ctx context.Context, r receipt.Receipt) error {
	err := parallel.Each(ctx, r.Files, func(ctx context.Context, i int, f receipt.File) error {
		_, err := c.log.root.Size(ctx, rootdir.Locate(f, c.log.folder.StagedFile(r.ID, i)))
		return err
	})
	if errors.Is(err, fs.ErrNotExist) {
		c.found = append(c.found, missingNote(r))
	}
	return storage.IgnoreMissing(err)
}

func missingNote(r receipt.Receipt) sinks.Note {
	return sinks.Note{Kind: sinks.StagedMissing, From: r.From, To: r.To}
}

func (c *Claim) knowsMissing(r receipt.Receipt) bool { return slices.Contains(c.found, missingNote(r)) }
