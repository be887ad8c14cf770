package markers

import (
	"context"
	"maps"
	"slices"
	"time"

	"sluice/bridge/internal/keeper"
	"sluice/offsets"
)

// No commit ever passes the end of a deleted topic, so with a pattern the markers stop waiting for it.
// Its workers may still be storing what they had taken, and get offsets.DeletionGrace for that.

// readEnds returns where the sink's topics end. With a pattern those are the topics that Kafka lists now, also one that no
// worker reads yet, and any other that this worker reads and that is not deleted: an ACL may have hidden it from the list.
func (s *observer) readEnds(ctx context.Context, round keeper.Round) (*topicEnds, error) {
	if s.sink.Pattern == nil {
		return readTopicEnds(ctx, round.Kafka, s.sink.GroupID, s.sink.Topics)
	}
	topics, err := offsets.Subscription{Pattern: s.sink.Pattern}.List(ctx, round.Kafka)
	if err != nil {
		return nil, err
	}
	unlisted := slices.DeleteFunc(slices.Clone(round.Subscribed.Topics), func(topic string) bool { return slices.Contains(topics, topic) })
	deleted := offsets.Deleted(ctx, round.Kafka, unlisted...)
	topics = append(topics, slices.DeleteFunc(unlisted, func(topic string) bool { return slices.Contains(deleted, topic) })...)
	ends, err := readTopicEnds(ctx, round.Kafka, s.sink.GroupID, topics)
	if err != nil {
		return nil, err
	}
	if ends.deletedAt = round.Subscribed.DeletedAt; len(deleted) > 0 {
		ends.deletedAt = time.Now()
	}
	return ends, nil
}

// dropDeleted takes the topics that have been deleted since out of some ends, of which any may be nil.
// Kafka is asked only about those that are still waited for.
func (s *observer) dropDeleted(ctx context.Context, round keeper.Round, ends []*topicEnds, commits map[offsets.Key]offsets.CommittedOffset) {
	if s.sink.Pattern == nil {
		return
	}
	all, suspects := map[*topicEnds]bool{}, map[string]bool{}
	for _, e := range ends {
		if e == nil || all[e] {
			continue
		}
		all[e] = true
		for key, log := range e.logs {
			if commits[key].Offset < log.End {
				suspects[key.Topic] = true
			}
		}
	}
	deleted := offsets.Deleted(ctx, round.Kafka, slices.Collect(maps.Keys(suspects))...)
	for e := range all {
		before := len(e.logs)
		maps.DeleteFunc(e.logs, func(key offsets.Key, _ offsets.Log) bool { return slices.Contains(deleted, key.Topic) })
		if len(e.logs) < before {
			e.deletedAt = time.Now()
		}
	}
}
