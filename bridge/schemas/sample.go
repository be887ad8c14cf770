package schemas

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"sluice/bridge/flume/wire"
	"sluice/bridge/internal/survey"
	"sluice/offsets"
)

const (
	// MaxRecords is the most lines or records that a schema is inferred from.
	MaxRecords = 1_000_000
	// TopicRecords is how many of a topic's records are read by default.
	TopicRecords = 10_000

	maxLine   = 16 << 20  // as the largest event of a source
	maxSample = 128 << 20 // bytes of bodies, which are all in memory
)

// sample is the bodies that a schema is inferred from.
type sample struct {
	unit    string // lines or records
	bodies  []body
	size    int
	refused tally // those that the sink would make dead letters of
}

// body is one line, or one record's value.
type body struct {
	value     []byte
	millis    int64 // Kafka's timestamp, or the time of reading
	partition int32 // -1 for a line
	number    int64 // of the line, or the offset
}

func (b body) place() string {
	if b.partition < 0 {
		return fmt.Sprint("line ", b.number)
	}
	return fmt.Sprintf("offset %d of partition %d", b.number, b.partition)
}

// add reports false if the sample is full.
func (s *sample) add(b body) bool {
	if s.size += len(b.value); s.size > maxSample {
		return false
	}
	b.value = bytes.Clone(b.value)
	s.bodies = append(s.bodies, b)
	return true
}

// tally counts bodies that have a problem, and remembers the first.
type tally struct {
	count int
	first string
}

func (t *tally) add(b body, reason error) {
	if t.count++; t.count == 1 {
		t.first = b.place() + ": " + reason.Error()
	}
}

// readLines takes the first lines that are not empty.
func (r *request) readLines() (*sample, error) {
	s, now := &sample{unit: "lines"}, time.Now().UnixMilli()
	lines := bufio.NewScanner(transform.NewReader(r.Lines, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(nil, maxLine+len("\r\n"))
	number := int64(1)
	for ; lines.Scan(); number++ {
		if len(bytes.TrimSpace(lines.Bytes())) == 0 {
			continue
		}
		if len(s.bodies) == cmp.Or(r.Records, MaxRecords) || !s.add(body{lines.Bytes(), now, -1, number}) {
			if len(s.bodies) != r.Records {
				r.Note(fmt.Sprintf("line %d and those after it were not read: the limit is %d lines or %d MiB", number, MaxRecords, maxSample>>20))
			}
			return s, nil
		}
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return nil, fmt.Errorf("line %d is over %d MiB, the limit for one event; the file must have one record a line", number, maxLine>>20)
	case err != nil:
		return nil, err
	case len(s.bodies) == 0:
		return nil, errors.New("the input has no lines to infer a schema from")
	}
	return s, nil
}

// readTopic takes the latest committed records, without joining a group.
func (r *request) readTopic(ctx context.Context, client *survey.Client) (*sample, error) {
	logs, err := client.StableLogs(ctx, r.Topic)
	if err != nil {
		return nil, err
	} else if len(logs) == 0 {
		return nil, fmt.Errorf("there is no topic %q", r.Topic)
	}
	ranges := map[offsets.Key]offsets.Range{}
	for key, log := range logs {
		ranges[key] = offsets.Range{From: log.Start, To: log.Stable}
	}
	keepLatest(ranges, int64(cmp.Or(r.Records, TopicRecords)))
	s := &sample{unit: "records"}
	err = offsets.Read(ctx, client.Options, ranges, func(record *kgo.Record) bool {
		b := body{record.Value, record.Timestamp.UnixMilli(), record.Partition, record.Offset}
		if r.output != nil && r.output.Encoding == wire.Encoding {
			if reason := wire.Unwrap(record); reason != nil {
				s.refused.add(b, reason)
				return true
			}
			b.value = record.Value
		}
		return s.add(b)
	})
	switch {
	case err != nil:
		return nil, client.Cluster.Explain(err)
	case len(s.bodies)+s.refused.count == 0:
		return nil, fmt.Errorf("topic %q has no committed record at its latest offsets; if it is not empty, raise --records", r.Topic)
	case s.size > maxSample:
		r.Note(fmt.Sprintf("only %d records were read, and not the very latest: the limit is %d MiB; lower --records", len(s.bodies), maxSample>>20))
	}
	// Brokers answer in any order, and the first body decides a column's type.
	slices.SortFunc(s.bodies, func(a, b body) int {
		return cmp.Or(cmp.Compare(a.partition, b.partition), cmp.Compare(a.number, b.number))
	})
	return s, nil
}

// keepLatest cuts the ranges down to so many offsets in all. What a short one leaves of its share goes to the others.
func keepLatest(ranges map[offsets.Key]offsets.Range, count int64) {
	length := func(key offsets.Key) int64 { return ranges[key].To - ranges[key].From }
	keys := slices.SortedFunc(maps.Keys(ranges), func(a, b offsets.Key) int { return cmp.Or(cmp.Compare(length(a), length(b)), a.Compare(b)) })
	for i, key := range keys {
		share := min(length(key), count/int64(len(keys)-i))
		ranges[key], count = offsets.Range{From: ranges[key].To - share, To: ranges[key].To}, count-share
	}
}
