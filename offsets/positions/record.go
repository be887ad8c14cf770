// Package positions is the compacted topic in which sources keep where they
// stand: one record for each source, and one for each file that it follows.
package positions

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// version is the format of the records' values. Adding a field does not change it.
const version = 1

// Owner names one source of one agent.
type Owner struct {
	Agent string `json:"agent"`
	Name  string `json:"source"`
}

// Totals counts what a source has done with its events.
type Totals struct {
	Events   int64 `json:"events"`   // read or received; each part of a long line is one
	Bytes    int64 `json:"bytes"`    // in the bodies of those events
	Filtered int64 `json:"filtered"` // removed by an interceptor
	Dropped  int64 `json:"dropped"`  // too large for Kafka even when split
	Unrouted int64 `json:"unrouted"` // matched no route, and went to the default topics
	Split    int64 `json:"split"`    // flagged as a part of something larger
	Records  int64 `json:"records"`  // made for Kafka, over all topics
}

// Add adds other to t.
func (t *Totals) Add(other Totals) {
	t.Events += other.Events
	t.Bytes += other.Bytes
	t.Filtered += other.Filtered
	t.Dropped += other.Dropped
	t.Unrouted += other.Unrouted
	t.Split += other.Split
	t.Records += other.Records
}

// ByTopic counts records by their topic.
type ByTopic map[string]int64

// Count adds the records.
func (b ByTopic) Count(records []*kgo.Record) {
	for len(records) > 0 {
		topic, n := records[0].Topic, 1
		for n < len(records) && records[n].Topic == topic {
			n++
		}
		b[topic] += int64(n)
		records = records[n:]
	}
}

// Source is a source's own record.
type Source struct {
	Owner
	Type      string    `json:"type"`
	Topics    []string  `json:"topics"`
	Host      string    `json:"host"`
	Instance  string    `json:"instance"`       // new with every process
	Since     time.Time `json:"since,omitzero"` // when a source of files first ran
	Seen      time.Time `json:"seen"`           // when the record was written
	Stopped   bool      `json:"stopped,omitempty"`
	Watermark time.Time `json:"watermark,omitzero"` // Kafka has everything that reached the source before this
	Backlog   int64     `json:"backlog_bytes"`
	Totals    Totals    `json:"totals"`
	// Produced is Totals.Records by topic. It keeps topics that are no longer among Topics.
	Produced ByTopic `json:"produced,omitempty"`
	// Exact says that Totals and Produced are committed with the events and outlive restarts.
	// Otherwise they count from the start of this Instance.
	Exact bool `json:"exact,omitempty"`
	// Files is how many positions of files the source has, so that a start can tell if Kafka has lost some. 0 tells nothing.
	Files int `json:"files,omitempty"`
	// Discrepancies are by kind. Like Totals, they outlive restarts only where Exact is set.
	Discrepancies map[string]Discrepancy `json:"discrepancies,omitempty"`
}

// Discrepancy counts the times that a source found a position, a file or a topic changed by
// something else, for one kind of change.
type Discrepancy struct {
	Count   int64     `json:"count"`
	Last    time.Time `json:"last"`
	Message string    `json:"message"` // of the last one
}

type versioned struct {
	Version int `json:"version"`
}

func (o Owner) path() string { return url.PathEscape(o.Agent) + "/" + url.PathEscape(o.Name) }

const sourcePrefix = "source/"

func (o Owner) sourceKey() string  { return sourcePrefix + o.path() }
func (o Owner) filePrefix() string { return "file/" + o.path() + "/" }

// owns returns a test for the source's own record and those of its files.
func (o Owner) owns() func(*kgo.Record) bool {
	sourceKey, filePrefix := o.sourceKey(), []byte(o.filePrefix())
	return func(r *kgo.Record) bool { return string(r.Key) == sourceKey || bytes.HasPrefix(r.Key, filePrefix) }
}

// TransactionalID is the Kafka transactional id of the source's producer.
func (o Owner) TransactionalID() string { return "sluice/" + o.path() }

// Place is where one source's records go. Its records name their partition, so
// the client that produces them must honour Record.Partition.
type Place struct {
	Owner
	Topic     string
	Partition int32
}

// SourceRecord returns the Kafka record that stores s.
func (p Place) SourceRecord(s Source) *kgo.Record {
	s.Owner = p.Owner
	value, _ := json.Marshal(struct { // plain fields cannot fail
		versioned
		Source
	}{versioned{version}, s})
	return p.record(p.sourceKey(), value)
}

// FileRecord returns the Kafka record that stores f under an id of the source's choice.
func (p Place) FileRecord(id string, f File) *kgo.Record {
	value, _ := json.Marshal(struct { // plain fields cannot fail
		versioned
		storedFile
	}{versioned{version}, f.stored()})
	return p.record(p.filePrefix()+id, value)
}

// FileTombstone returns the Kafka record that forgets a file.
func (p Place) FileTombstone(id string) *kgo.Record { return p.record(p.filePrefix()+id, nil) }

func (p Place) record(key string, value []byte) *kgo.Record {
	return &kgo.Record{Topic: p.Topic, Partition: p.Partition, Key: []byte(key), Value: value}
}

// decode refuses what it cannot read: to skip a position would send its file again.
func decode[T Source | File](r *kgo.Record) (T, error) {
	var v versioned
	var value T
	err := json.Unmarshal(r.Value, &v)
	if err == nil && v.Version != version {
		err = fmt.Errorf("it has version %d, and this sluice reads version %d; run the sluice that wrote it, or a later one", v.Version, version)
	}
	if err == nil {
		err = json.Unmarshal(r.Value, &value)
	}
	if err != nil {
		err = fmt.Errorf("position %q (topic %s, partition %d, offset %d): %w", r.Key, r.Topic, r.Partition, r.Offset, err)
	}
	return value, err
}

func isSource(r *kgo.Record) bool { return strings.HasPrefix(string(r.Key), sourcePrefix) }
