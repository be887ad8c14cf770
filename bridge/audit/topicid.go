package audit

import (
	"context"
	"slices"

	"sluice/bridge/outputs"
	"sluice/offsets"
	"sluice/sinks"
	"sluice/sinks/store"
)

// A partition has a trail for each id that its topic has had. This file tells those of one
// topic, which an upgrade of Kafka gave an id, from those of topics that were deleted.

// findTrail gives the standing the trail that a worker would go on from.
func (s *standing) findTrail(ctx context.Context, o *outputs.Output) (err error) {
	for _, sink := range stores(o) {
		if s.trail.Partition, err = sink.Store.Resolve(ctx, s.trail.Partition); err != nil {
			return err
		}
	}
	tip, ok, err := s.predecessor(ctx, o)
	if ok && tip.TopicID == sinks.NoTopicID {
		if ok, err = s.sameLog(ctx, tip); ok && err == nil {
			s.trail.TopicID = sinks.NoTopicID
		}
	}
	return err
}

// predecessor returns the tip under the topic's last id, if no sink has a head on the standing's trail.
func (s *standing) predecessor(ctx context.Context, o *outputs.Output) (sinks.Tip, bool, error) {
	for _, sink := range stores(o) {
		if _, headed, err := sink.Store.Head(ctx, s.trail); headed || err != nil {
			return sinks.Tip{}, false, err
		}
	}
	return s.lastNamesake(ctx, o)
}

func (s *standing) lastNamesake(ctx context.Context, o *outputs.Output) (sinks.Tip, bool, error) {
	var tips []sinks.Tip
	for _, sink := range stores(o) {
		if tip, ok, err := sink.Store.LastNamesake(ctx, s.trail.Partition); err != nil {
			return tip, false, err
		} else if ok {
			tips = append(tips, tip)
		}
	}
	if len(tips) == 0 {
		return sinks.Tip{}, false, nil
	}
	return sinks.MergeTips(tips), true, nil
}

// continues reports whether the standing's trail, which has these receipts, is of the same log as the trail without a topic id.
// A first receipt says so. Where none does, as when a sluice stored the topic again from its start, Kafka is asked.
func (s *standing) continues(ctx context.Context, o *outputs.Output, own []entry) (bool, error) {
	if s.trail.TopicID == sinks.NoTopicID || len(own) == 0 {
		return false, nil
	}
	for _, e := range own {
		if n, ok := e.note(sinks.Continued, sinks.Recreated); ok {
			return n.Kind == sinks.Continued, nil
		}
	}
	tip, ok, err := s.lastNamesake(ctx, o)
	if !ok || tip.TopicID != sinks.NoTopicID {
		return false, err
	}
	return s.sameLog(ctx, tip)
}

func (s *standing) trailWithoutID() store.Trail {
	t := s.trail
	t.TopicID = sinks.NoTopicID
	return t
}

// readContinued returns the receipts from before the topic had an id, which belong in the same account.
func (v *verification) readContinued(ctx context.Context, s *standing, own []entry) ([]entry, error) {
	if ok, err := s.continues(ctx, v.output, own); !ok || err != nil {
		return nil, err
	}
	before, _ := v.readEntries(ctx, s.trailWithoutID())
	for i := range before {
		before[i].member += ", before the topic had an id,"
	}
	return before, ctx.Err()
}

// deletedLog is the account of a partition of a topic that was deleted.
type deletedLog struct {
	Account
	countable bool
}

// readDeletedLogs reads the trails of earlier topics with the same names.
// Each is a fault if its last receipt shows that its log went on past it.
func (v *verification) readDeletedLogs(ctx context.Context) error {
	members := stores(v.output)
	for _, sink := range members {
		trails, err := sink.Store.Trails(ctx, v.output.GroupID)
		if err != nil {
			return err
		}
		for _, t := range trails {
			current := slices.ContainsFunc(v.partitions, func(s *standing) bool {
				return s.Topic == t.Topic && (s.trail.TopicID == t.TopicID || s.log.TopicID.String() == t.TopicID)
			})
			if current || t.Replay != "" || !slices.Contains(v.output.Topics, t.Topic) || slices.Contains(v.counted, t) {
				continue
			}
			all, _ := v.readEntries(ctx, t)
			if len(all) == 0 {
				continue
			}
			key := offsets.Key{Topic: t.Topic, Number: t.Number}
			last := slices.MaxFunc(all, func(e, f entry) int { return e.End().Compare(f.End()) })
			v.addDiscrepancies(key, all)
			if last.in(v.Window) {
				v.faultOfDeleted(key, sinks.Tip{Head: last.End(), Last: last.Span}.Succession(false))
			}
			b := books{Account: Account{Topic: t.Topic, Partition: t.Number}, logger: len(members) < len(v.output.Sinks), entries: all}
			b.tally(last.End())
			v.deleted = append(v.deleted, deletedLog{b.Account, last.Epoch == 0 && b.countable()})
		}
	}
	return ctx.Err()
}

// faultOfDeleted adds the unread offsets of a note, unless the deleted topic's last receipt or the new one's first has done so.
func (v *verification) faultOfDeleted(key offsets.Key, recreated sinks.Note) {
	v.mu.Lock()
	known := slices.ContainsFunc(v.faults, func(f Fault) bool {
		return f.Kind == Deleted && f.Range.Topic == key.Topic && f.Range.Partition == key.Number && f.Range.First == recreated.From
	})
	v.mu.Unlock()
	if !known && recreated.To > recreated.From {
		v.fault(Fault{Kind: Deleted, Range: &Range{key.Topic, key.Number, recreated.From, recreated.To - 1},
			Message: "are lost, as is any record after them: the topic was deleted before they were read"})
	}
}
