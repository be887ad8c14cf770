//go:build bench

package bench

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"sluice/e2e/harness"
	"sluice/offsets/positions"
)

const (
	commitsPerAgent = 20

	// The keeper is watched for so long, with a round every 100 ms.
	keeperWatch = 2 * time.Second
)

// fleet stands for many agents with one tail source each. It commits their records to a positions topic of its own, as they would.
type fleet struct {
	name      string
	agents    int
	positions string                                  // the topic
	topic     string                                  // that they say they write
	places    [positions.Partitions][]positions.Place // by partition
	watermark time.Time
	commits   int64 // of each agent
}

func (r *rig) newFleet(b *testing.B, name string, agents int) *fleet {
	f := &fleet{name: name, agents: agents, positions: harness.Name(b), topic: r.kafka.Topic(b, 1), watermark: time.Date(2026, 3, 5, 0, 30, 0, 0, time.UTC)}
	settings := map[string]*string{}
	for name, value := range positions.Settings() {
		settings[name] = &value
	}
	r.kafka.CreateTopic(b, f.positions, positions.Partitions, settings)
	b.Cleanup(func() {
		r.drop(b, f.positions)
		r.drop(b, f.topic)
	})
	for i := range agents {
		place := positions.Owner{Agent: fmt.Sprintf("web-%04d", i), Name: "app"}.Home(f.positions, positions.Partitions)
		f.places[place.Partition] = append(f.places[place.Partition], place)
	}
	f.commit(b, r.kafka, commitsPerAgent)
	return f
}

func (f *fleet) env() harness.Env { return harness.Env{"SLUICE_KAFKA_POSITIONS_TOPIC": f.positions} }

// gigabytesOf is the size of so many agents' records, which the table takes for the amount of work.
func (f *fleet) gigabytesOf(agents int) float64 {
	var size int
	for _, record := range f.recordsOf(positions.Owner{Agent: "web-0000", Name: "app"}.Home(f.positions, 1), 1, f.watermark) {
		size += len(record.Key) + len(record.Value)
	}
	return float64(agents*commitsPerAgent*size) / 1e9
}

// commit has every agent commit so many times. A transaction is for one agent of each partition, so that
// each commit leaves a marker of its own.
func (f *fleet) commit(b *testing.B, kafka *harness.Kafka, times int64) {
	const writers = 16
	var all errgroup.Group
	ctx := harness.Context(b)
	for writer := range writers {
		all.Go(func() error {
			client, err := kgo.NewClient(kgo.SeedBrokers(kafka.Addrs...), kgo.TransactionalID(f.positions+"/"+strconv.Itoa(writer)),
				kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0))
			if err != nil {
				return err
			}
			defer client.Close()
			for n := f.commits + 1; n <= f.commits+times && err == nil; n++ {
				err = f.commitEvery(ctx, client, writer, writers, n)
			}
			return err
		})
	}
	harness.Must(b, all.Wait())
	f.commits += times
}

// commitEvery makes the n-th commit of the agents first, first+step, … of each partition.
func (f *fleet) commitEvery(ctx context.Context, client *kgo.Client, first, step int, n int64) error {
	for i := first; ; i += step {
		var records []*kgo.Record
		for _, places := range f.places {
			if i < len(places) {
				records = append(records, f.recordsOf(places[i], n, time.Now().UTC())...)
			}
		}
		if len(records) == 0 {
			return nil
		}
		if err := cmp.Or(client.BeginTransaction(), client.ProduceSync(ctx, records...).FirstErr(), client.EndTransaction(ctx, kgo.TryCommit)); err != nil {
			return err
		}
	}
}

func (f *fleet) recordsOf(place positions.Place, n int64, now time.Time) []*kgo.Record {
	return []*kgo.Record{
		place.FileRecord("1", positions.File{Path: "/var/log/app/app.log", Inode: 1234567, Modified: now.UnixNano(), Offset: 9973 * n, Size: 9973 * n,
			Head: 0x9e3779b97f4a7c15, HeadSize: positions.Window, Tail: 0x9e3779b97f4a7c15 * uint64(n)}),
		place.SourceRecord(positions.Source{Type: "tail", Topics: []string{f.topic}, Host: place.Agent, Instance: place.Agent, Seen: now, Watermark: f.watermark,
			Totals: positions.Totals{Events: 97 * n, Bytes: 9973 * n, Records: 97 * n}, Produced: positions.ByTopic{f.topic: 97 * n}, Exact: true, Files: 1}),
	}
}

// moreAgents measures the three that read the positions topic.
func (r *rig) moreAgents(b *testing.B) {
	fleets := bothSizes("agents", 200, func(name string, n int) *fleet { return r.newFleet(b, name, n) })
	const title = "Ten times the agents, "
	compare(b, title+"status, ten runs", r.fleetStatus(b, fleets[0]), r.fleetStatus(b, fleets[1]))
	compareClosely(b, title+"the start of one of them, ten runs", r.fleetStart(b, fleets[0]), r.fleetStart(b, fleets[1]))
	compare(b, title+"a keeper whose done marker waits for them", r.fleetKeeper(b, fleets[0]), r.fleetKeeper(b, fleets[1]))
}

func (r *rig) fleetStatus(b *testing.B, f *fleet) entry {
	return inARow(b, f.name, f.gigabytesOf(f.agents), func() figures {
		cost, out := r.verb(b, f.env(), "status")
		if listed := strings.Count(out, "\nweb-"); listed != f.agents {
			b.Fatalf("status lists %d of %d agents", listed, f.agents)
		}
		return cost
	})
}

// fleetStart starts one more agent again and again. It must find its position each time, and send nothing twice.
// Every agent pays for its own start, so the work is one agent's in both sizes.
func (r *rig) fleetStart(b *testing.B, f *fleet) entry {
	in, topic := newInput(b, 10, 1), r.kafka.Topic(b, 1)
	agent := tailSource(in.glob, topic).With(f.env(), harness.Env{"SLUICE_AGENT_ID": "newcomer"})
	r.once(b, agent) // a first start also looks where its records could have been
	b.Cleanup(func() { r.checkTopic(b, topic, in.digest) })
	return inARow(b, f.name, f.gigabytesOf(1), func() figures { return r.once(b, agent) })
}

// fleetKeeper stores a record in the hour that all agents are still in. Then they pass it, and the marker must come.
func (r *rig) fleetKeeper(b *testing.B, f *fleet) entry {
	files := r.hdfs.Client(b)
	return lessStarts(b, 1, entry{name: f.name, gigabytes: f.gigabytesOf(f.agents), run: func() figures {
		group, hour := harness.Name(b), f.watermark
		r.kafka.Produce(b, f.topic, &kgo.Record{Value: []byte("a line"), Headers: []kgo.RecordHeader{{Key: "timestamp", Value: strconv.AppendInt(nil, hour.UnixMilli(), 10)}}})
		hasMarker := func() bool {
			_, err := files.Stat("/" + group + hour.Format("/2006/01/02/15/_SUCCESS"))
			return err == nil
		}
		worker := r.sluice(b, []harness.Env{r.hdfsSink(f.topic, group, text), f.env(), {
			"SLUICE_SINK_LAKE_ROLL_COUNT": "1", "SLUICE_SINK_LAKE_DONE_MARKER": "_SUCCESS", "SLUICE_SINK_LAKE_DONE_INTERVAL": "100ms",
		}})
		r.kafka.AwaitNoLag(b, group, f.topic)
		time.Sleep(keeperWatch)
		cost := worker.now()
		if hasMarker() {
			b.Fatal("the marker has not waited for the agents")
		}
		f.watermark = hour.Add(time.Hour)
		f.commit(b, r.kafka, 1)
		worker.until(b, hasMarker)
		harness.Must(b, files.RemoveAll("/"+group))
		return cost
	}})
}
