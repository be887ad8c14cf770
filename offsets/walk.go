package offsets

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Walk gives each the committed records in a range of one partition, which must end at or before its last stable offset.
// It joins no group. Unlike Read, it needs no record at the range's end, where there may be only aborted or compacted ones.
//
// It returns the offset that it has reached, from which a caller may go on after an error. Without an error that is
// the range's end, unless the broker gives nothing from there on: compaction has removed it, or a remote store is slow.
func Walk(ctx context.Context, client *kgo.Client, key Key, r Range, each func(*kgo.Record)) (reached int64, err error) {
	l, err := findLeader(ctx, client, key)
	req := fetch{key: key, leader: l, offset: r.From, maxVersion: lastLeaderOnlyFetch, wait: requestTimeout / 2}
	for err == nil && req.offset < r.To {
		var got answer
		if got, err = req.send(ctx, client); err != nil || got.partition == nil { // the client waits out a throttle
			continue
		} else if len(got.partition.RecordBatches) == 0 {
			break
		}
		fetched, next := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{
			Topic: key.Topic, Partition: key.Number, Offset: req.offset, IsolationLevel: kgo.ReadCommitted(),
		}, got.partition, kgo.DefaultDecompressor(), nil)
		for _, record := range fetched.Records {
			if record.Offset < r.To {
				each(record)
			}
		}
		if err = fetched.Err; err == nil && next <= req.offset {
			err = fmt.Errorf("the broker's %d bytes hold no whole batch; look for a damaged segment in its log", len(got.partition.RecordBatches))
		}
		req.offset = max(req.offset, next)
	}
	if err != nil {
		err = fmt.Errorf("reading %s from offset %d: %w", key, req.offset, err)
	}
	return min(req.offset, r.To), err
}
