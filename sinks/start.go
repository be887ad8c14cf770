package sinks

import (
	"context"
	"slices"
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
		if durable, ok := h.claim.(DurableClaim); ok {
			l.Notes = append(l.Notes, durable.Found()...)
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
		if durable, ok := h.claim.(DurableClaim); ok {
			if tip, ok := durable.Predecessor(); ok {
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
	err := l.eachDurable(ctx, func(c DurableClaim) error {
		if _, ok := c.Head(); !ok {
			return nil
		}
		tip, err := c.Tip(ctx)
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

// open makes the first heads.
func (l *Lease) open(ctx context.Context, at Position, notes []Note) error {
	for _, note := range notes {
		if l.options.Found != nil {
			l.options.Found(note)
		}
	}
	return l.each(ctx, l.held, func(h held) error {
		if _, ok := h.claim.Head(); ok {
			return nil
		}
		if durable, ok := h.claim.(DurableClaim); ok {
			return durable.OpenWith(ctx, at, notes)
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
