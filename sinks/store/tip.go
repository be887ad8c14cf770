package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"sluice/sinks"
	"sluice/sinks/receipt"
)

func (c *claim) Tip(ctx context.Context) (sinks.Tip, error) {
	return c.tipAt(ctx, c.partition, c.head.Position)
}

// TipOf returns how far a partition has come, if it has a head. It changes nothing.
func (s *Store) TipOf(ctx context.Context, p sinks.Partition) (sinks.Tip, bool, error) {
	head, ok, err := s.Head(ctx, Trail{Partition: p})
	if !ok {
		return sinks.Tip{}, false, err
	}
	tip, err := s.tipAt(ctx, p, head)
	return tip, err == nil, err
}

// tipAt reads all receipts only if the newest single ones do not end at the head.
// A damaged receipt is for `verify` to report, and must not stop the partition.
func (s *Store) tipAt(ctx context.Context, p sinks.Partition, head sinks.Position) (sinks.Tip, error) {
	tip, st := sinks.Tip{TopicID: p.TopicID, Head: head}, s.stateOf(p)
	receipts, err := s.newestSingles(ctx, st, head.Epoch)
	if errors.Is(err, fs.ErrNotExist) || err == nil && !slices.ContainsFunc(receipts, func(r receipt.Receipt) bool { return r.End() == head }) {
		receipts, err = s.receiptsOf(ctx, st)
	}
	if errors.Is(err, errReading) {
		return tip, ctx.Err()
	} else if len(receipts) == 0 {
		return tip, err
	}
	last := slices.MaxFunc(receipts, func(r, q receipt.Receipt) int { return cmp.Or(r.End().Compare(q.End()), r.Time.Compare(q.Time)) })
	tip.Last, tip.Time = last.Span, last.Time
	return tip, nil
}

// newestSingles reads the single receipts of an epoch that begin at the greatest offset.
func (s *Store) newestSingles(ctx context.Context, st state, epoch int) ([]receipt.Receipt, error) {
	tiers, err := s.listReceipts(ctx, st)
	withPrefix := func(paths []string, prefix string) []string {
		return slices.DeleteFunc(paths, func(p string) bool { return !strings.HasPrefix(p, prefix) })
	}
	paths := withPrefix(tiers[single], path.Join(st.receipts(), fmt.Sprintf("%s%d-", single, epoch)))
	if err != nil || len(paths) == 0 {
		return nil, err
	}
	newest := slices.Max(paths)
	return s.readReceipts(ctx, withPrefix(paths, newest[:strings.LastIndex(newest, "-")])...)
}
