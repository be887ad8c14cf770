package survey

import (
	"context"
	"sync"

	"sluice/offsets"
	"sluice/sinks"
	"sluice/sinks/ledger"
)

// listedOnce reads the ledgers of one consumer group, and finds all partitions' other topic ids
// in one listing. A listing for each partition would cost the square of the number of topics.
type listedOnce struct {
	ledger.Reader

	mu    sync.Mutex
	byKey map[offsets.Key][]sinks.Partition // nil until they are listed
}

// OtherTopicIDs implements ledger.Heads, with the ledgers as they were at its first call.
func (l *listedOnce) OtherTopicIDs(ctx context.Context, p sinks.Partition) (others []sinks.Partition, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.byKey == nil {
		ids, err := l.List(ctx, p.Group)
		if err != nil {
			return nil, err
		}
		l.byKey = map[offsets.Key][]sinks.Partition{}
		for _, id := range ids {
			key := offsets.Key{Topic: id.Topic, Number: id.Number}
			l.byKey[key] = append(l.byKey[key], id.Partition)
		}
	}
	for _, other := range l.byKey[offsets.Key{Topic: p.Topic, Number: p.Number}] {
		if other != p {
			others = append(others, other)
		}
	}
	return others, nil
}

// OtherTopicIDs returns the partition under each other topic id that a sink has a ledger for.
// Sink is an index of its output's FileSinks.
func (p *Partition) OtherTopicIDs(ctx context.Context, sink int) ([]sinks.Partition, error) {
	return p.members[sink].heads.OtherTopicIDs(ctx, p.Ledger.Partition)
}
