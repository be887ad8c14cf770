package sinks

import (
	"cmp"
	"context"
	"slices"
)

// maxComparisons bounds the partitions whose receipts are in memory at once.
const maxComparisons = 4

// findRepeated compares the members' receipts. They overlap only where a member
// was unreachable while a commit on it was in doubt or came from a stale owner.
func (l *Lease) findRepeated(ctx context.Context) error {
	spans, err := l.readSpans(ctx)
	l.Repeated = unreported(spans, l.Start.Epoch)
	return err
}

// readSpans returns what the members have committed.
func (l *Lease) readSpans(ctx context.Context) (spans []Span, err error) {
	if err := l.processor.comparing.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer l.processor.comparing.Release(1)
	if i := slices.IndexFunc(l.held, func(h held) bool { return h.unreachable.Load() }); i >= 0 {
		return nil, errGone(l.held[i].member)
	}
	err = l.each(ctx, l.held, func(h held) error {
		stored, err := h.claim.Stored(ctx)
		spans = append(spans, stored...)
		return err
	})
	return spans, err
}

// unreported returns the ranges of an epoch that several spans store, less those that a note reports.
func unreported(spans []Span, epoch int) []Note {
	type edge struct {
		at              int64
		copies, reports int
	}
	var edges []edge
	add := func(from, to int64, copies, reports int) {
		edges = append(edges, edge{from, copies, reports}, edge{to, -copies, -reports})
	}
	for _, s := range spans {
		if s.Epoch != epoch {
			continue
		}
		add(s.From, s.To, 1, 0)
		for _, n := range s.Notes {
			switch n.Kind {
			case Repeated:
				add(n.From, n.To, 0, 1)
			case Retention:
				add(n.From, n.To, -1, 0) // inside its span, but not stored
			}
		}
	}
	slices.SortFunc(edges, func(a, b edge) int { return cmp.Compare(a.at, b.at) })

	var notes []Note
	var now edge
	for _, e := range edges {
		if e.at > now.at && now.copies > 1 && now.reports == 0 {
			if last := len(notes) - 1; last >= 0 && notes[last].To == now.at {
				notes[last].To = e.at
			} else {
				notes = append(notes, Note{Repeated, now.at, e.at})
			}
		}
		now = edge{e.at, now.copies + e.copies, now.reports + e.reports}
	}
	return notes
}
