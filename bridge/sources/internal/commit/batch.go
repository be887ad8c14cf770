package commit

import (
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/bridge/sources"
	"sluice/offsets/positions"
)

const (
	batchBytes  = 1 << 20
	batchEvents = 4096
)

// Batch is some events and the positions that follow them, which are committed
// together. Its memory is used again once Kafka has acknowledged the events.
type Batch struct {
	// Number counts the batches since Reader.Resume, from 1.
	Number int64
	// Arena holds the bytes of events that are not in Space. Only append to it.
	Arena []byte

	router  *sources.Router
	spare   int // room for the headers that interceptors add
	now     time.Time
	bytes   []byte
	events  []kgo.Record
	headers []kgo.RecordHeader
	records []*kgo.Record
	tally   sources.Tally
	files   map[string]*positions.File // nil forgets a file

	progress Progress
	urgent   bool // nothing follows soon, so commit now
	last     bool
	unacked  int
	promise  func(*kgo.Record, error)
}

// NewBatch returns an empty batch with Space for at least so many bytes.
func NewBatch(router *sources.Router, interceptors, space int) *Batch {
	return &Batch{
		router: router, spare: interceptors, files: map[string]*positions.File{},
		bytes: make([]byte, 0, max(space, batchBytes)), events: make([]kgo.Record, 0, batchEvents),
		records: make([]*kgo.Record, 0, batchEvents),
	}
}

// Reset empties the batch.
func (b *Batch) Reset(number int64) {
	b.Number, b.now, b.tally = number, time.Now(), sources.Tally{}
	b.Arena, b.bytes, b.events, b.headers, b.records = b.Arena[:0], b.bytes[:0], b.events[:0], b.headers[:0], b.records[:0]
	clear(b.files)
}

// Space returns the free bytes to read into.
func (b *Batch) Space() []byte { return b.bytes[len(b.bytes):cap(b.bytes)] }

// Keep takes the first n bytes of Space, because events lie in them.
func (b *Batch) Keep(n int) { b.bytes = b.bytes[:len(b.bytes)+n] }

// Full reports whether the batch takes no more events.
func (b *Batch) Full() bool { return len(b.events) == cap(b.events) }

// Add routes one event. Events of one lane share a partition, unless they have a key.
func (b *Batch) Add(body []byte, lane uint32, headers []kgo.RecordHeader) {
	b.events = b.events[:len(b.events)+1]
	event := &b.events[len(b.events)-1]
	*event = kgo.Record{Value: body, Timestamp: b.now, Partition: int32(lane >> 1)}
	if slots := len(headers) + b.spare; slots > 0 {
		from := len(b.headers)
		if from+slots > cap(b.headers) {
			b.headers, from = make([]kgo.RecordHeader, 0, slots*batchEvents), 0
		}
		b.headers = b.headers[:from+slots]
		event.Headers = append(b.headers[from:from:from+slots], headers...)
	}
	b.records = b.router.Route(b.records, event, &b.tally)
}

// CountSplit counts an event that is a part of a larger one.
func (b *Batch) CountSplit() { b.tally.Split++ }

// Save stores a file's position with the batch.
func (b *Batch) Save(id string, f positions.File) { b.files[id] = &f }

// Forget removes a file's position with the batch.
func (b *Batch) Forget(id string) { b.files[id] = nil }

// Contents returns the batch's records, and its positions with nil for those to forget.
func (b *Batch) Contents() ([]*kgo.Record, map[string]*positions.File) { return b.records, b.files }

func (b *Batch) empty() bool { return b.tally.Events == 0 && len(b.files) == 0 }
