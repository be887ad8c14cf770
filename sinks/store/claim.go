package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"time"

	"sluice/sinks"
	"sluice/sinks/receipt"
	"sluice/sinks/storage"
)

// claim implements sinks.DurableClaim.
type claim struct {
	*Store
	group string
	state state
	head  *head // nil before the first

	leftovers []storage.Entry // listed before a rename of the head, and to be deleted after it
	unmerged  int             // receipts since the last merge; a new claim assumes that one is due

	partition   sinks.Partition // zero for a replay
	predecessor *sinks.Tip
	found       []sinks.Note
}

// Claim implements sinks.Sink.
func (s *Store) Claim(ctx context.Context, p sinks.Partition) (sinks.Claim, error) {
	c, err := s.claimPartition(ctx, p)
	if err != nil {
		return nil, fmt.Errorf("claiming in %s: %w", s.Destination(), err)
	}
	return c, nil
}

func (s *Store) claim(ctx context.Context, group string, st state) (c *claim, err error) {
	c = &claim{Store: s, group: group, state: st, unmerged: mergeWidth}
	// Listing comes first: whatever is staged after our rename is a later owner's.
	if c.leftovers, err = s.list(ctx, st.staging()); err != nil {
		return nil, err
	}
	if c.head, err = s.readHead(ctx, st); err != nil {
		return nil, err
	}
	if c.head == nil {
		// Without a head nothing is swept, so an unfit store is refused before a folder is made in it.
		return c, s.Vet(ctx)
	}
	if err := c.finish(ctx); err != nil {
		return nil, err
	}
	if err := c.Fence(ctx); err != nil {
		return nil, err
	}
	return c, c.sweep(ctx)
}

// finish publishes the transaction that the head names, if it is still staged.
func (c *claim) finish(ctx context.Context) error {
	manifest, err := c.readReceipts(ctx, c.state.manifest(c.head.id))
	switch {
	case errors.Is(err, fs.ErrNotExist): // retired, so only its empty folder can be left
		if err := ignoreMissing(c.fs.Remove(ctx, c.state.staged(c.head.id))); err != nil {
			return fmt.Errorf("removing the folder of a committed transaction that has no manifest; "+
				"if it holds files, its manifest was deleted, so delete the folder too, and its records are stored again: %w", err)
		}
		return nil
	case err != nil:
		return err
	case len(manifest) != 1 || manifest[0].ID != c.head.id:
		return fmt.Errorf("%s is not that transaction's manifest", c.state.manifest(c.head.id))
	}
	if err := c.findMissing(ctx, manifest[0]); err != nil {
		return err
	}
	_, err = c.publish(ctx, manifest[0])
	return err
}

// sweep deletes transactions that can no longer commit. The one that did commit is gone by now.
func (c *claim) sweep(ctx context.Context) error {
	for _, e := range c.leftovers {
		if err := c.fs.RemoveAll(ctx, c.state.staging()+"/"+e.Name); err != nil {
			return err
		}
	}
	c.leftovers = nil
	return nil
}

func (c *claim) Head() (sinks.Position, bool) {
	if c.head == nil {
		return sinks.Position{}, false
	}
	return c.head.Position, true
}

func (c *claim) Found() []sinks.Note { return c.found }

func (c *claim) Open(ctx context.Context, at sinks.Position) error { return c.OpenWith(ctx, at, nil) }

// OpenWith commits a transaction without files, whose receipt says where this destination began.
func (c *claim) OpenWith(ctx context.Context, at sinks.Position, notes []sinks.Note) error {
	err := c.open(ctx, at, notes)
	if err == nil {
		err = c.refuseIfSucceeded(ctx)
	}
	if err != nil {
		return fmt.Errorf("making the first head in %s: %w", c.Destination(), fencedIfMissing(err))
	}
	return nil
}

func (c *claim) open(ctx context.Context, at sinks.Position, notes []sinks.Note) error {
	first := head{at, newID()}
	r := receipt.Receipt{ID: first.id, Time: time.Now().UTC(), Span: sinks.Span{
		Epoch: at.Epoch, From: at.Offset, To: at.Offset, Notes: append([]sinks.Note{{Kind: sinks.Earlier, To: at.Offset}}, notes...),
	}}
	folder := c.state.staged(first.id) + "/_head"
	if err := c.fs.MkdirAll(ctx, folder); err != nil {
		return err
	}
	if err := c.writeReceipts(ctx, c.state.manifest(first.id), r); err != nil {
		return err
	}
	if err := c.fs.Put(ctx, folder+"/"+first.name(), func(io.Writer) error { return nil }); err != nil {
		return err
	}
	if err := c.fs.MkdirAll(ctx, c.state.receipts()); err != nil {
		return err
	}
	if err := c.fs.Rename(ctx, folder, c.state.heads()); err != nil {
		if other, _ := c.readHead(ctx, c.state); other != nil {
			return sinks.ErrFenced
		}
		return err
	}
	c.head = &first
	if _, err := c.publish(ctx, r); err != nil {
		return err
	}
	return c.sweep(ctx)
}

func (c *claim) headPath(h head) string { return c.state.heads() + "/" + h.name() }

func (c *claim) Holds(ctx context.Context) error {
	_, err := c.fs.Stat(ctx, c.headPath(*c.head))
	return fencedIfMissing(err)
}

func (c *claim) Fence(ctx context.Context) error {
	if c.Expecting() {
		return c.Expect(ctx, c.head.Position)
	}
	return c.Follow(ctx, c.head.Position)
}

func (c *claim) moveHead(ctx context.Context, to head) error {
	if err := c.fs.Rename(ctx, c.headPath(*c.head), c.headPath(to)); err != nil {
		return fencedIfMissing(err)
	}
	c.head = &to
	return nil
}

// fencedIfMissing explains a head or a staged folder that has gone: a later claim renames the one and deletes the other.
func fencedIfMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w (%w)", sinks.ErrFenced, err)
	}
	return err
}
