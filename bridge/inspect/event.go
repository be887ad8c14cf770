// Package inspect is `sluice try`, `sluice peek` and `sluice dead`: it shows what sinks would make of the events in
// a sample or of the records in a topic, and what they have refused. It stores nothing, and joins no consumer group.
package inspect

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/internal/headermap"
	"sluice/internal/value"
	"sluice/sinks/eventtime"
)

// Event is what is shown of one record in one sink, or of an event that a source has not sent on.
type Event struct {
	Number int // of the event in a sample, from 1; 0 for a record from Kafka

	// Record has the headers and the body, out of any Flume encoding that the sink reads.
	// From a sample it has no partition and no offset, and no topic unless it was routed.
	Record *kgo.Record
	Time   time.Time // the event's own if it has one, and otherwise Kafka's; zero if that is not valid, or the event is not kept

	Filtered string // the interceptor that has removed it
	Dropped  string // why else the source has not sent it

	Sink      string          // empty if none reads the topic
	Dead      string          // the reason in its dead letter
	File      string          // the URL of that letter's file, if it is stored
	Directory string          // a URL; empty for a logger
	Row       json.RawMessage // nil where the sink stores the body as it is
}

// KafkaTime returns the timestamp of a record from Kafka in UTC. It is zero for a sample's, and where the producer has set no valid one.
func (e Event) KafkaTime() time.Time {
	if _, err := eventtime.OfKafka(e.Record); err != nil || e.Number > 0 {
		return time.Time{}
	}
	return e.Record.Timestamp.UTC()
}

// eventJSON is the form of an Event that scripts rely on.
type eventJSON struct {
	Event      int             `json:"event,omitempty"`
	Topic      string          `json:"topic,omitempty"`
	Partition  *int32          `json:"partition,omitempty"`
	Offset     *int64          `json:"offset,omitempty"`
	Sink       string          `json:"sink,omitempty"`
	Time       time.Time       `json:"time,omitzero"`
	KafkaTime  time.Time       `json:"kafka_time,omitzero"`
	Key        *string         `json:"key,omitempty"`
	KeyBase64  []byte          `json:"key_base64,omitempty"`
	Headers    json.RawMessage `json:"headers"`
	Body       *string         `json:"body,omitempty"`
	BodyBase64 []byte          `json:"body_base64,omitempty"`
	Row        json.RawMessage `json:"row,omitempty"`
	Directory  string          `json:"directory,omitempty"`
	Filtered   string          `json:"filtered,omitempty"`
	Dropped    string          `json:"dropped,omitempty"`
	Dead       string          `json:"dead,omitempty"`
	File       string          `json:"file,omitempty"`
}

// MarshalJSON writes the key, the headers and the body as FORMAT=json does, so that no byte is lost.
func (e Event) MarshalJSON() ([]byte, error) {
	r := e.Record
	object := eventJSON{
		Event: e.Number, Topic: r.Topic, Sink: e.Sink, Time: e.Time.UTC(), Headers: headersJSON(r.Headers),
		Row: e.Row, Directory: e.Directory, Filtered: e.Filtered, Dropped: e.Dropped, Dead: e.Dead, File: e.File,
	}
	if e.Number == 0 {
		object.Partition, object.Offset, object.KafkaTime = &r.Partition, &r.Offset, e.KafkaTime()
	}
	object.Key, object.KeyBase64 = textOrBytes(r.Key)
	object.Body, object.BodyBase64 = textOrBytes(r.Value)
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(object)
	return text.Bytes(), err
}

// textOrBytes returns neither for Kafka's null.
func textOrBytes(content []byte) (*string, []byte) {
	if content == nil || !utf8.Valid(content) {
		return nil, content
	}
	return new(string(content)), nil
}

func headersJSON(headers []kgo.RecordHeader) json.RawMessage {
	object := []byte{'{'}
	for i, h := range headers {
		if i > 0 {
			object = append(object, ',')
		}
		mark, _ := headermap.MarkOf(headers, i) // a header that no file could hold is shown all the same
		text := string(h.Value)
		if mark.Binary = !utf8.Valid(h.Value); mark.Binary {
			text = base64.StdEncoding.EncodeToString(h.Value)
		}
		name := mark.AppendTo([]byte(strings.ToValidUTF8(h.Key, "\ufffd")))
		object = value.AppendQuoted(append(value.AppendQuoted(object, string(name)), ':'), text)
	}
	return append(object, '}')
}

// Output takes what a verb has to show.
type Output struct {
	Show func(Event) error // its error ends the verb
	Note func(string)      // is told what the user should know beside the events
}

// detach returns a copy that shares no memory with a source's batch or a broker's answer.
func detach(r *kgo.Record) *kgo.Record {
	own := &kgo.Record{
		Topic: r.Topic, Partition: r.Partition, Offset: r.Offset, Timestamp: r.Timestamp,
		Key: bytes.Clone(r.Key), Value: bytes.Clone(r.Value),
	}
	for _, h := range r.Headers {
		own.Headers = append(own.Headers, kgo.RecordHeader{Key: strings.Clone(h.Key), Value: bytes.Clone(h.Value)})
	}
	return own
}

// sizeOf is about the memory that a detached record takes.
func sizeOf(r *kgo.Record) int64 {
	const recordSize, headerSize = 200, 40
	size := recordSize + len(r.Key) + len(r.Value)
	for _, h := range r.Headers {
		size += headerSize + len(h.Key) + len(h.Value)
	}
	return int64(size)
}
