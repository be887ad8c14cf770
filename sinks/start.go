package sinks

import (
	"cmp"
	"context"
	"slices"
	"time"
)

// findStart works out where to go on, and makes a first head in each member that has none.
//
// The greatest head counts. The committed offset counts where there is no head,
// or where a member made it that could not be asked. Whatever the members should
// have below that position and do not is stored again, in a new epoch.
func (l *Lease) findStart(ctx context.Context) error {
	headed := l.meetHeads()
	opening, headed, err := l.meetPredecessors(ctx, headed)
	if err != nil {
		return err
	}
	l.meetCommitted(headed)
	for _, h := range l.held {
		if keeper, ok := h.claim.(Keeper); ok {
			l.Notes = append(l.Notes, keeper.Found()...)
		}
	}

	tip, err := l.readTip(ctx)
	if err != nil {
		return err
	}
	lostFrom, missing, err := l.findLost(ctx, tip, len(opening) > 0 && opening[0].Kind == Continued)
	if err != nil {
		return err
	}
	if err := l.open(ctx, Position{l.Start.Epoch, lostFrom}, append(opening, missing...)); err != nil {
		return err
	}
	if lostFrom < l.Start.Offset {
		// Nothing that is still stored is rewound, which the empty note says.
		l.goBack(lostFrom, Note{Rewound, lostFrom, lostFrom}, Note{Restored, lostFrom, l.Start.Offset})
		return nil
	}
	l.stored = l.Start
	return l.explainMissingOffset(ctx, tip)
}

func later(p, q Position) Position {
	if q.Compare(p) > 0 {
		return q
	}
	return p
}

// meetHeads takes the greatest head, and reports whether there is one.
func (l *Lease) meetHeads() bool {
	var heads []sighting
	for _, h := range l.held {
		if head, ok := h.claim.Head(); ok {
			heads = append(heads, sighting{h.member, head})
		}
	}
	if heads = append(heads, l.unheld...); len(heads) == 0 {
		l.Start = Position{Offset: l.options.Earliest}
		return false
	}
	greatest := slices.MaxFunc(heads, func(s, t sighting) int { return s.head.Compare(t.head) })
	l.Start, l.destination = greatest.head, greatest.Sink.Destination()
	return true
}

// meetPredecessors carries the position over from the time when the topic had no id, or
// finds that the topic is a new one. It returns the notes for the first heads.
func (l *Lease) meetPredecessors(ctx context.Context, headed bool) (opening []Note, nowHeaded bool, err error) {
	var tips []Tip
	var destinations []string
	for _, h := range l.held {
		if keeper, ok := h.claim.(Keeper); ok {
			if tip, ok := keeper.Predecessor(); ok {
				tips, destinations = append(tips, tip), append(destinations, h.Sink.Destination())
			}
		}
	}
	if len(tips) == 0 {
		return nil, headed, nil
	}
	tip := MergeTips(tips)
	same := tip.TopicID == NoTopicID
	if same && l.options.SameLog != nil {
		var known bool
		if same, known, err = l.options.SameLog(ctx, tip); err != nil {
			return nil, headed, err
		}
		same = same || !known && !headed
	}
	switch {
	case same && (!headed || tip.Head.Compare(l.Start) > 0):
		l.Start, l.destination = tip.Head, destinations[0]
	case !same && headed: // another member has the note
		return nil, headed, nil
	}
	tip.Last.LogEnd = max(tip.Last.LogEnd, l.options.DeletedEnd)
	return []Note{tip.Succession(same)}, headed || same, nil
}

// MergeTips returns the tip of a whole group, given those of its members, under the topic id that was stored last.
func MergeTips(tips []Tip) Tip {
	merged := slices.MaxFunc(tips, func(t, u Tip) int { return t.Time.Compare(u.Time) })
	for _, t := range tips {
		if t.TopicID != merged.TopicID {
			continue
		}
		if merged.Head = later(merged.Head, t.Head); t.Last.End().Compare(merged.Last.End()) > 0 {
			merged.Last = t.Last
		}
	}
	return merged
}

// ownCommit returns the committed offset if one of the members made it.
func (l *Lease) ownCommit() (Committed, bool) {
	if c := l.options.Committed; c != nil && l.processor.Owns(c.Destination) {
		return *c, true
	}
	return Committed{}, false
}

func (l *Lease) meetCommitted(headed bool) {
	committed := l.options.Committed
	switch _, own := l.ownCommit(); {
	case committed == nil:
	case own && (!headed || committed.Compare(l.Start) > 0):
		l.Start, l.destination = committed.Position, committed.Destination
	case !headed:
		l.Start = committed.Position
	case !own && committed.Offset != l.Start.Offset:
		l.Overruled = true
		l.Notes = append(l.Notes, Note{OffsetMoved, l.Start.Offset, committed.Offset})
	}
}

// readTip returns the members' tip, where Kafka's offset does not vouch for the start.
func (l *Lease) readTip(ctx context.Context) (*Tip, error) {
	if c, own := l.ownCommit(); own && c.Position == l.Start || !own && l.options.SameLog == nil {
		return nil, nil
	}
	var tips []Tip
	err := l.eachKeeper(ctx, func(k Keeper) error {
		if _, ok := k.Head(); !ok {
			return nil
		}
		tip, err := k.Tip(ctx)
		tips = append(tips, tip)
		return err
	})
	if err != nil || len(tips) == 0 {
		return nil, err
	}
	tip := MergeTips(tips)
	if tip.Last.End() == l.Start {
		l.Last = &tip.Last
	}
	return &tip, nil
}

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
		keeper, ok := h.claim.(Keeper)
		if !ok {
			whole = false
			continue
		}
		head, headed := keeper.Head()
		if before, ok := keeper.Predecessor(); ok && continued {
			head, headed = before.Head, true
		}
		whole = whole && headed && !continued
		switch made := own && commit.Destination == h.Sink.Destination(); {
		case made && !headed && commit.Offset > 0:
			began := time.Now()
			kept, err := keeper.HasFiles(ctx)
			if err != nil {
				return 0, nil, l.blame(ctx, h.member, err, began, true)
			}
			if opening = []Note{{StateMissing, 0, commit.Offset}}; !kept && l.options.Earliest < commit.Offset {
				from, opening = min(from, l.options.Earliest), nil
			}
		case made && headed && head.Compare(commit.Position) < 0:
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

// open makes the first heads.
func (l *Lease) open(ctx context.Context, at Position, notes []Note) error {
	for _, note := range notes {
		if l.options.Found != nil && note.Kind != Continued {
			l.options.Found(note)
		}
	}
	return l.each(ctx, l.held, func(h held) error {
		if _, ok := h.claim.Head(); ok {
			return nil
		}
		if keeper, ok := h.claim.(Keeper); ok {
			return keeper.OpenWith(ctx, at, notes)
		}
		return h.claim.Open(ctx, at)
	})
}

// explainMissingOffset looks into a head that has moved, while the consumer group has no offset.
// Kafka deletes the offset with its topic, and without topic ids nothing else shows that.
func (l *Lease) explainMissingOffset(ctx context.Context, tip *Tip) error {
	if l.options.Committed != nil || tip == nil {
		return nil
	}
	if l.partition.TopicID == NoTopicID {
		same, known, err := l.options.SameLog(ctx, *tip)
		if err != nil {
			return err
		}
		if known && !same {
			l.goBack(0, Note{Rewound, 0, l.Start.Offset}, tip.Succession(false))
			return nil
		}
	}
	if tip.Last.To > tip.Last.From {
		l.Notes = append(l.Notes, Note{OffsetMissing, l.Start.Offset, l.Start.Offset})
	}
	return nil
}

// goBack begins an epoch at a lower offset.
func (l *Lease) goBack(to int64, why ...Note) {
	l.Start, l.NewEpoch, l.Last, l.Notes = Position{l.Start.Epoch + 1, to}, true, nil, append(l.Notes, why...)
}
