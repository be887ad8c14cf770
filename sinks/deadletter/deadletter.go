// Package deadletter is the file format of records that could not be stored:
// one JSON object a line, with every byte string in base64.
package deadletter

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const version = 1

// Extension ends the name of a dead-letter file.
const Extension = ".jsonl"

type letter struct {
	Version   int      `json:"version"`
	Reason    string   `json:"reason"`
	Group     string   `json:"group"`
	Topic     string   `json:"topic"`
	Partition int32    `json:"partition"`
	Offset    int64    `json:"offset"`
	Time      int64    `json:"time"` // Kafka's timestamp in epoch milliseconds
	Key       []byte   `json:"key"`
	Headers   []header `json:"headers"`
	Value     []byte   `json:"value"`
}

type header struct {
	Name  []byte `json:"name"`
	Value []byte `json:"value"`
}

// Append adds a record's line to dst.
func Append(dst []byte, group string, r *kgo.Record, reason error) []byte {
	l := letter{version, reason.Error(), group, r.Topic, r.Partition, r.Offset, r.Timestamp.UnixMilli(), r.Key, []header{}, r.Value}
	for _, h := range r.Headers {
		l.Headers = append(l.Headers, header{[]byte(h.Key), h.Value})
	}
	line, _ := json.Marshal(l) // strings, numbers and bytes always encode
	return append(append(dst, line...), '\n')
}

// Reader reads a dead-letter file.
type Reader struct {
	decoder *json.Decoder
	line    int
}

// NewReader returns a reader of r.
func NewReader(r io.Reader) *Reader { return &Reader{decoder: json.NewDecoder(r)} }

// Letter is a record as Kafka gave it, the consumer group that read it, and why it was not stored.
type Letter struct {
	Record        *kgo.Record
	Group, Reason string
}

// Next returns the record and the group of NextLetter.
func (r *Reader) Next() (record *kgo.Record, group string, err error) {
	l, err := r.NextLetter()
	return l.Record, l.Group, err
}

// NextLetter returns the next letter, or io.EOF.
func (r *Reader) NextLetter() (Letter, error) {
	r.line++
	var l letter
	if err := r.decoder.Decode(&l); errors.Is(err, io.EOF) {
		return Letter{}, io.EOF
	} else if err != nil {
		return Letter{}, fmt.Errorf("line %d is not a dead letter: %w", r.line, err)
	}
	if l.Version != version {
		return Letter{}, fmt.Errorf("line %d has format %d and this sluice reads format %d; upgrade sluice", r.line, l.Version, version)
	}
	record := &kgo.Record{
		Topic: l.Topic, Partition: l.Partition, Offset: l.Offset, Timestamp: time.UnixMilli(l.Time), Key: l.Key, Value: l.Value,
	}
	for _, h := range l.Headers {
		record.Headers = append(record.Headers, kgo.RecordHeader{Key: string(h.Name), Value: h.Value})
	}
	return Letter{record, l.Group, l.Reason}, nil
}
