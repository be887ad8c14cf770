//go:build bench

package bench

import (
	"bytes"
	"fmt"
	"iter"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/e2e/harness"
)

// handful is the number of records on which a program's start-up is measured.
const handful = 20

func eventCount() int { return *lines / 5 * 4 }

// filled is a topic that runs only read.
type filled struct {
	topic     string
	gigabytes float64 // of its bodies, and a newline for each
	digest    digest  // of its lines, or of the rows that its bodies make
}

// produce makes a topic of the bodies, in batches with snappy that go round the partitions.
func (r *rig) produce(b *testing.B, partitions int32, bodies iter.Seq[[]byte]) filled {
	f := filled{topic: r.kafka.Topic(b, partitions)}
	client, err := kgo.NewClient(kgo.SeedBrokers(r.kafka.Addrs...), kgo.DefaultProduceTopic(f.topic),
		kgo.ProducerBatchCompression(kgo.SnappyCompression()), kgo.ProducerLinger(5*time.Millisecond),
		kgo.RecordPartitioner(kgo.ManualPartitioner()))
	harness.Must(b, err)
	defer client.Close()
	const batch = 2000 // records in a row for one partition
	var sent, size int
	outcome := kgo.AbortingFirstErrPromise(client)
	for body := range bodies {
		turn := sent / batch
		if sent < handful { // so that a start-up has work for every task
			turn = sent
		}
		client.Produce(b.Context(), &kgo.Record{Value: bytes.Clone(body), Partition: int32(turn) % partitions}, outcome.Promise())
		sent, size = sent+1, size+len(body)+1
	}
	harness.Must(b, outcome.Err())
	f.gigabytes = float64(size) / 1e9
	return f
}

// fillOnce returns the topic that an earlier section made under this key, or else makes it.
func (r *rig) fillOnce(key string, fill func() filled) filled {
	if _, ok := r.filled[key]; !ok {
		r.filled[key] = fill()
	}
	return r.filled[key]
}

// logTopic is the topic of the whole log that the sections share.
func (r *rig) logTopic(b *testing.B) string { return r.filledLines(b, *lines).topic }

// filledLines holds the log's first n lines.
func (r *rig) filledLines(b *testing.B, n int) filled {
	return r.fillOnce(fmt.Sprint("lines ", n), func() filled {
		in := r.log
		if n != *lines {
			in = newInput(b, n, 1)
		}
		f := r.produce(b, partitions, in.lines(b))
		f.digest = in.digest
		return f
	})
}

// filledEvents holds the first n events in the named encoding.
func (r *rig) filledEvents(b *testing.B, n int, encoding string, appendBody func(event, []byte) []byte) filled {
	return r.fillOnce(fmt.Sprint(encoding, " ", n), func() filled {
		var rows digest
		f := r.produce(b, partitions, func(yield func([]byte) bool) {
			var body []byte
			for e := range events(n) {
				rows.addRow(e.row())
				if body = appendBody(e, body[:0]); !yield(body) {
					return
				}
			}
		})
		f.digest = rows
		return f
	})
}

func (r *rig) filledJSON(b *testing.B, n int) filled {
	return r.filledEvents(b, n, "JSON", event.appendJSON)
}
