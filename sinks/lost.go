package sinks

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"
)

// IsLocal reports whether a destination is a directory of its worker's host.
func IsLocal(destination string) bool { return strings.HasPrefix(destination, "file:") }

// findLost returns the first offset below the start that no member has any more, or else the start.
// Its notes are for the first heads. Continued says that those go on from the heads that had no topic id.
func (l *Lease) findLost(ctx context.Context, tip *Tip, continued bool) (from int64, opening []Note, err error) {
	commit, own := l.ownCommit()
	own = own && commit.Epoch == l.Start.Epoch

	// A head behind Kafka's offset has gone back, if its own member made that commit. Any
	// other head may just have missed some commits, which takes every member's receipts to rule out.
	from = l.Start.Offset
	lowest, whole := from, len(l.held) == len(l.processor.members)
	for _, h := range l.held {
		durable, ok := h.claim.(DurableClaim)
		if !ok {
			whole = false
			continue
		}
		head, headed := durable.Head()
		if before, ok := durable.Predecessor(); ok && continued {
			head, headed = before.Head, true
		}
		whole = whole && headed && !continued
		short := own && commit.Destination == h.Sink.Destination() && head.Compare(commit.Position) < 0
		switch {
		case commit.OtherHost && IsLocal(h.Sink.Destination()):
			if whole = false; short {
				l.Notes = append(l.Notes, Note{OtherHost, min(head.Offset, commit.Offset), commit.Offset})
			}
		case short && !headed:
			began := time.Now()
			kept, err := durable.HasFiles(ctx)
			if err != nil {
				return 0, nil, l.blame(ctx, h.member, err, began, true)
			}
			if opening = []Note{{StateMissing, 0, commit.Offset}}; !kept && l.options.Earliest < commit.Offset {
				from, opening = min(from, l.options.Earliest), nil
			}
		case short:
			from = min(from, head.Offset)
		case headed && head.Epoch == l.Start.Epoch:
			lowest = min(lowest, head.Offset)
		}
	}
	if own && tip != nil && l.Last == nil && !tip.Time.IsZero() {
		lowest = min(lowest, commit.Offset) // the head names a transaction that is neither staged nor among the receipts
	}
	if whole {
		from = min(from, lowest)
	}
	if from == l.Start.Offset {
		return from, opening, nil
	}
	spans, err := l.readSpans(ctx)
	if err == nil {
		err = l.holds(ctx)
	}
	return min(firstGap(spans, Position{l.Start.Epoch, from}), l.Start.Offset), opening, err
}

// firstGap returns the first offset, from a position on, that no span of its epoch accounts for.
func firstGap(spans []Span, from Position) int64 {
	var ranges [][2]int64
	began := Position{Epoch: -1} // the first head of all, before which nothing was due
	for _, s := range spans {
		for _, n := range s.Notes {
			switch {
			case n.Kind == Earlier && (began.Epoch < 0 || s.End().Compare(began) < 0):
				began = s.End()
			case s.Epoch == from.Epoch && (n.Kind == StateMissing || n.Kind == Continued || n.Kind == Skipped):
				ranges = append(ranges, [2]int64{n.From, n.To})
			}
		}
		if first, end := s.Extent(); s.Epoch == from.Epoch {
			ranges = append(ranges, [2]int64{first, end})
		}
	}
	at := from.Offset
	if began.Epoch == from.Epoch {
		at = max(at, began.Offset)
	}
	slices.SortFunc(ranges, func(r, s [2]int64) int { return cmp.Compare(r[0], s[0]) })
	for _, r := range ranges {
		if r[0] <= at {
			at = max(at, r[1])
		}
	}
	return at
}
