package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"sluice/sinks"
	"sluice/sinks/receipt"
)

// publishAttempts bounds how often a destination folder is made again.
const publishAttempts = 3

// publish gives a committed transaction's files their final names, and retires
// its manifest as a receipt. Several workers may do so at once; helped says that
// something had been moved already.
func (c *claim) publish(ctx context.Context, r receipt.Receipt) (helped bool, err error) {
	var others atomic.Bool
	move := func(from, to string) error {
		moved, err := c.move(ctx, from, to)
		if err != nil {
			return fmt.Errorf("publishing offsets %d to %d, which are committed and will be published once this is mended: %w", r.From, r.To-1, err)
		}
		others.CompareAndSwap(false, !moved)
		return nil
	}
	err = eachOf(ctx, len(r.Files), func(_ context.Context, i int) error {
		return move(c.state.file(r.ID, i), path.Join(c.root, r.Files[i].Path))
	})
	if err == nil && others.Load() && !c.knowsMissing(r) {
		if err = c.findMissing(ctx, r); err == nil && c.knowsMissing(r) {
			// The manifest stays, so the next claim finds the same and writes it into a receipt.
			err = fmt.Errorf("a staged file of offsets %d to %d is gone", r.From, r.To-1)
		}
	}
	if err == nil {
		err = move(c.state.manifest(r.ID), c.receiptPath(single, r.Span, r.ID))
	}
	if err == nil {
		c.unmerged++
		err = ignoreMissing(c.fs.Remove(ctx, c.state.staged(r.ID))) // only when empty
	}
	return others.Load(), err
}

// findMissing notes a transaction with a file that is neither staged nor published. That file may
// have been published and moved away since, so nothing is stored again.
func (c *claim) findMissing(ctx context.Context, r receipt.Receipt) error {
	err := eachOf(ctx, len(r.Files), func(ctx context.Context, i int) error {
		_, err := c.Size(ctx, c.filed(c.state.file(r.ID, i), r.Files[i]))
		return err
	})
	if errors.Is(err, fs.ErrNotExist) {
		c.found = append(c.found, missingNote(r))
	}
	return ignoreMissing(err)
}

func missingNote(r receipt.Receipt) sinks.Note {
	return sinks.Note{Kind: sinks.StagedMissing, From: r.From, To: r.To}
}

func (c *claim) knowsMissing(r receipt.Receipt) bool { return slices.Contains(c.found, missingNote(r)) }

// move returns once from is gone. A rename's "does not exist" does not show
// that, since it is also the answer for a missing destination folder.
func (s *Store) move(ctx context.Context, from, to string) (moved bool, err error) {
	for range publishAttempts {
		if err = s.fs.Rename(ctx, from, to); !errors.Is(err, fs.ErrNotExist) {
			return err == nil, err
		}
		if _, err := s.fs.Stat(ctx, from); err != nil {
			return false, ignoreMissing(err)
		}
		if err := s.fs.MkdirAll(ctx, path.Dir(to)); err != nil {
			return false, err
		}
	}
	return false, fmt.Errorf("something keeps removing %s", path.Dir(to))
}

// eachOf runs do for 0 to n-1, a few at a time, and stops at the first error.
func eachOf(ctx context.Context, n int, do func(ctx context.Context, i int) error) error {
	group, inner := errgroup.WithContext(ctx)
	group.SetLimit(transactionUploads)
	for i := 0; i < n && inner.Err() == nil; i++ {
		group.Go(func() error { return do(inner, i) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return ctx.Err()
}
