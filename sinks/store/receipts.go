package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"time"

	"sluice/sinks"
	"sluice/sinks/receipt"
)

// tier begins the name of a file of receipts.
type tier string

const (
	single  tier = "_0-" // one transaction
	bundle  tier = "_1-" // mergeWidth singles
	archive tier = "_2-" // everything older
)

const (
	mergeWidth    = 16
	archivedFiles = 50_000 // the most files that the archive names
	readAttempts  = 3
)

// errReading begins the error for a file of receipts that could be opened, and may be damaged.
var errReading = errors.New("reading the receipt")

func (c *claim) receiptPath(t tier, first sinks.Span, id string) string {
	return fmt.Sprintf("%s/%s%d-%019d-%s", c.state.receipts(), t, first.Epoch, first.From, id)
}

func (s *Store) writeReceipts(ctx context.Context, path string, receipts ...receipt.Receipt) error {
	return s.fs.Put(ctx, path, func(w io.Writer) error { return receipt.Write(w, receipts...) })
}

// readReceipts returns what some files hold, sorted and without repeats.
func (s *Store) readReceipts(ctx context.Context, paths ...string) ([]receipt.Receipt, error) {
	var all []receipt.Receipt
	for _, path := range paths {
		f, err := s.fs.Open(ctx, path)
		if err != nil {
			return nil, err
		}
		receipts, err := receipt.Read(f)
		f.Close()
		if err != nil {
			return nil, fmt.Errorf("%w %s: %w", errReading, path, err)
		}
		all = append(all, receipts...)
	}
	return receipt.Unique(all), nil
}

func (s *Store) listReceipts(ctx context.Context, st state) (map[tier][]string, error) {
	entries, err := s.list(ctx, st.receipts())
	paths := map[tier][]string{}
	for _, e := range entries {
		for _, t := range []tier{single, bundle, archive} {
			if strings.HasPrefix(e.Name, string(t)) {
				paths[t] = append(paths[t], st.receipts()+"/"+e.Name)
			}
		}
	}
	return paths, err
}

// Receipts returns a partition's receipts in order. It changes nothing, and may run beside a worker.
func (s *Store) Receipts(ctx context.Context, p sinks.Partition) ([]receipt.Receipt, error) {
	return s.receiptsOf(ctx, s.stateOf(p))
}

func (s *Store) receiptsOf(ctx context.Context, st state) (receipts []receipt.Receipt, err error) {
	for range readAttempts {
		var paths map[tier][]string
		if paths, err = s.listReceipts(ctx, st); err != nil {
			return nil, err
		}
		receipts, err = s.readReceipts(ctx, append(append(paths[archive], paths[bundle]...), paths[single]...)...)
		if !errors.Is(err, fs.ErrNotExist) { // else a merge came between listing and reading
			break
		}
	}
	return receipts, err
}

func (c *claim) Stored(ctx context.Context) ([]sinks.Span, error) {
	receipts, err := c.receiptsOf(ctx, c.state)
	spans := make([]sinks.Span, len(receipts))
	for i, r := range receipts {
		spans[i] = r.Span
	}
	return spans, err
}

// tidy merges receipts when enough have gathered, so that a partition never has many more than twice mergeWidth.
func (c *claim) tidy(ctx context.Context) error {
	if c.unmerged < mergeWidth || !c.merging.TryLock() {
		return nil
	}
	defer c.merging.Unlock()
	c.unmerged = 0 // after a failure too, or a damaged receipt would be read at every commit
	paths, err := c.listReceipts(ctx, c.state)
	switch {
	case err != nil:
		return err
	case len(paths[single]) < mergeWidth:
		c.unmerged = len(paths[single])
		return nil
	case len(paths[bundle]) < mergeWidth:
		return c.merge(ctx, bundle, paths[single])
	default:
		return c.merge(ctx, archive, append(append(paths[archive], paths[bundle]...), paths[single]...))
	}
}

// merge writes the inputs' receipts under a new name, and only then deletes the inputs.
func (c *claim) merge(ctx context.Context, into tier, inputs []string) error {
	receipts, err := c.readReceipts(ctx, inputs...)
	if err != nil || len(receipts) == 0 {
		return err
	}
	if into == archive {
		receipts = receipt.Age(receipts, time.Now().Add(-c.cfg.ReceiptHorizon), archivedFiles)
	}
	id := newID()
	draft := c.state.staged(id) // where the next claim deletes it, if we get no further
	if err := c.writeReceipts(ctx, draft, receipts...); err != nil {
		return err
	}
	if err := c.fs.Rename(ctx, draft, c.receiptPath(into, receipts[0].Span, id)); err != nil {
		return err
	}
	return eachOf(ctx, len(inputs), func(ctx context.Context, i int) error { return ignoreMissing(c.fs.Remove(ctx, inputs[i])) })
}
