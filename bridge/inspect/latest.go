package inspect

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"sluice/bridge/config"
	"sluice/bridge/internal/survey"
	"sluice/offsets"
)

const (
	parallelReads = 8
	stepGrowth    = 4 // how much further back each read of a partition goes than the one before
)

// rangeReader gives each the committed records in a range, in order.
type rangeReader func(ctx context.Context, key offsets.Key, r offsets.Range, each func(*kgo.Record)) error

// partitionEnd is the latest records of one partition, as far back as they have been read.
type partitionEnd struct {
	key     offsets.Key
	unread  offsets.Range
	step    int64 // how many offsets the next read covers
	records []*kgo.Record
}

// latest returns the last count committed records, oldest first: by Kafka's timestamp between partitions, and by offset within one.
//
// Markers, aborted records and compaction leave offsets without records, so where the last ones begin cannot be
// computed. It reads a little of each partition, and goes further back in those that run out while they are merged.
func latest(ctx context.Context, logs map[offsets.Key]survey.StableLog, count int, read rangeReader) ([]*kgo.Record, error) {
	var ends []*partitionEnd
	for _, key := range slices.SortedFunc(maps.Keys(logs), offsets.Key.Compare) {
		ends = append(ends, &partitionEnd{key: key, unread: offsets.Range{From: logs[key].Start, To: logs[key].Stable}, step: int64(count/len(logs) + 2)})
	}
	var held atomic.Int64
	for {
		records, short := mergeLast(ends, count)
		if len(short) == 0 {
			return records, nil
		}
		reading, ctx := errgroup.WithContext(ctx)
		reading.SetLimit(parallelReads)
		for _, end := range short {
			reading.Go(func() error { return end.readEarlier(ctx, count, read, &held) })
		}
		if err := reading.Wait(); err != nil {
			return nil, err
		}
	}
}

// mergeLast returns the last count of the records that have been read, and the partitions whose unread ones might belong among those.
func mergeLast(ends []*partitionEnd, count int) (records []*kgo.Record, short []*partitionEnd) {
	left := make([]int, len(ends))
	for i, end := range ends {
		left[i] = len(end.records)
	}
	for len(records) < count {
		var newest *kgo.Record
		from := 0
		for i, end := range ends {
			switch {
			case left[i] == 0 && end.unread.From < end.unread.To:
				left[i], short = -1, append(short, end)
			case left[i] > 0 && (newest == nil || !end.records[left[i]-1].Timestamp.Before(newest.Timestamp)):
				newest, from = end.records[left[i]-1], i
			}
		}
		if newest == nil {
			break
		}
		records = append(records, newest)
		left[from]--
	}
	slices.Reverse(records)
	return records, short
}

// readEarlier reads the next stretch before the records, keeps as much of it as count can need, and adds its bytes to held.
func (e *partitionEnd) readEarlier(ctx context.Context, count int, read rangeReader, held *atomic.Int64) error {
	ctx, refuse := context.WithCancelCause(ctx)
	defer refuse(nil)
	stretch := offsets.Range{From: max(e.unread.From, e.unread.To-e.step), To: e.unread.To}
	var earlier []*kgo.Record
	err := read(ctx, e.key, stretch, func(r *kgo.Record) {
		if earlier = append(earlier, detach(r)); len(earlier)+len(e.records) > count {
			held.Add(-sizeOf(earlier[0]))
			earlier[0], earlier = nil, earlier[1:]
		}
		if held.Add(sizeOf(r)) > maxHeld {
			refuse(config.UsageError(fmt.Sprintf("finding the last %d records takes over %d MiB, the limit; lower --last, or name a --partition", count, maxHeld>>20)))
		}
	})
	e.records, e.unread.To, e.step = append(earlier, e.records...), stretch.From, (stretch.To-stretch.From)*stepGrowth
	return cmp.Or(context.Cause(ctx), err)
}
