package inspect

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"pgregory.net/rapid"

	"sluice/bridge/config"
	"sluice/bridge/internal/survey"
	"sluice/offsets"
)

// memoryLogs are partitions with their committed records, and count how many are read.
type memoryLogs struct {
	logs    map[offsets.Key]survey.StableLog
	records map[offsets.Key][]*kgo.Record
	reads   atomic.Int64
}

func newMemoryLogs() *memoryLogs {
	return &memoryLogs{logs: map[offsets.Key]survey.StableLog{}, records: map[offsets.Key][]*kgo.Record{}}
}

// add leaves a gap of offsets without records, and then appends a record if it is given one.
func (m *memoryLogs) add(partition int32, gap int64, r *kgo.Record) {
	key := offsets.Key{Topic: "t", Number: partition}
	log := m.logs[key]
	if log.Stable += gap; r != nil {
		r.Partition, r.Offset = partition, log.Stable
		m.records[key] = append(m.records[key], r)
		log.Stable++
	}
	m.logs[key] = log
}

func (m *memoryLogs) read(_ context.Context, key offsets.Key, r offsets.Range, each func(*kgo.Record)) error {
	for _, record := range m.records[key] {
		if r.From <= record.Offset && record.Offset < r.To {
			m.reads.Add(1)
			each(record)
		}
	}
	return nil
}

func TestLatestRecordsAreFoundBehindAnyGaps(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := newMemoryLogs()
		m.add(0, 0, nil)
		var all []int64 // the records' times, in the order of their writing
		for millis := range rapid.Int64Range(0, 200).Draw(t, "writes") {
			partition, gap := rapid.Int32Range(0, 4).Draw(t, "partition"), rapid.SampledFrom([]int64{0, 0, 0, 1, 30, 1 << 40}).Draw(t, "gap")
			if rapid.Bool().Draw(t, "committed") {
				m.add(partition, gap, &kgo.Record{Timestamp: time.UnixMilli(millis)})
				all = append(all, millis)
			} else {
				m.add(partition, gap, nil)
			}
		}
		count := rapid.IntRange(0, 120).Draw(t, "count")
		records, err := latest(context.Background(), m.logs, count, m.read)
		var got []int64
		for _, r := range records {
			got = append(got, r.Timestamp.UnixMilli())
		}
		if want := all[max(len(all)-count, 0):]; err != nil || !slices.Equal(got, want) {
			t.Fatalf("got %v, %v; want %v", got, err, want)
		}
	})
}

func TestLatestRecordsKeepAPartitionsOrderAndReadLittle(t *testing.T) {
	m := newMemoryLogs()
	for i := range int64(10_000) {
		m.add(0, 0, &kgo.Record{Timestamp: time.UnixMilli(100_000 - i)}) // a clock that runs backwards
		m.add(1, 0, &kgo.Record{Timestamp: time.UnixMilli(i)})
	}
	records, err := latest(t.Context(), m.logs, 10, m.read)
	if err != nil || len(records) != 10 || m.reads.Load() > 100 {
		t.Fatalf("%d records from %d that were read: %v", len(records), m.reads.Load(), err)
	}
	for i, r := range records {
		if r.Partition != 0 || r.Offset != int64(9990+i) {
			t.Errorf("record %d is offset %d of partition %d", i, r.Offset, r.Partition)
		}
	}
}

func TestLatestRecordsPastTheMemoryLimitAreRefused(t *testing.T) {
	m, body := newMemoryLogs(), make([]byte, 1<<20)
	for range 130 {
		m.add(0, 0, &kgo.Record{Value: body})
	}
	if _, err := latest(t.Context(), m.logs, 130, m.read); !errors.As(err, new(config.UsageError)) {
		t.Errorf("got %v", err)
	}
}
