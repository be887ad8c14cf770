//go:build fullsize

package audit

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"sluice/deployments/local"
	"sluice/e2e/harness"
	"sluice/offsets/positions"
)

const (
	fleet        = 1000
	perPartition = (fleet + positions.Partitions - 1) / positions.Partitions
)

// busyAgents commit as a tail source does: a file's position and the source's own record, in one transaction.
type busyAgents struct {
	t     *testing.T
	kafka *harness.Kafka
}

// commit makes so many transactions. Each writes for one agent in each partition of each topic, and so leaves a transaction marker in all of them.
func (b busyAgents) commit(transactions int64, agents int, partitions int32, topics ...string) {
	var done atomic.Int64
	var writers errgroup.Group
	for writer := range perPartition {
		writers.Go(func() error {
			client, err := kgo.NewClient(kgo.SeedBrokers(b.kafka.Addrs...), kgo.TransactionalID(topics[0]+strconv.Itoa(writer)),
				kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.TransactionTimeout(5*time.Minute))
			if err != nil {
				return err
			}
			defer client.Close()
			for instance := rand.Text(); ; {
				n := done.Add(1)
				if n > transactions {
					return nil
				}
				var records []*kgo.Record
				for partition := range partitions {
					if agent := writer*int(partitions) + int(partition); agent < agents {
						for _, topic := range topics {
							place := positions.Place{Owner: positions.Owner{Agent: fmt.Sprint("web-", agent), Name: "app"}, Topic: topic, Partition: partition}
							records = append(records, recordsOfCommit(place, instance, n)...)
						}
					}
				}
				if err := cmp.Or(client.BeginTransaction(), client.ProduceSync(b.t.Context(), records...).FirstErr(), client.EndTransaction(b.t.Context(), kgo.TryCommit)); err != nil {
					return err
				}
			}
		})
	}
	harness.Must(b.t, writers.Wait())
}

func recordsOfCommit(place positions.Place, instance string, n int64) []*kgo.Record {
	now := time.Now().UTC()
	return []*kgo.Record{
		place.FileRecord("1", positions.File{Path: "/var/log/app/app.log", Inode: 1234567, Modified: now.UnixNano(), Offset: 9973 * n, Size: 9973 * n,
			Head: 0x9e3779b97f4a7c15, HeadSize: positions.Window, Tail: 0x9e3779b97f4a7c15 * uint64(n)}),
		place.SourceRecord(positions.Source{Type: "tail", Topics: []string{"logs"}, Host: place.Agent, Instance: instance, Since: hour, Seen: now, Watermark: now,
			Totals: positions.Totals{Events: 97 * n, Bytes: 9973 * n, Records: 97 * n}, Produced: positions.ByTopic{"logs": 97 * n}, Exact: true, Files: 1}),
	}
}

// recordCount counts all that a client fetches, transaction markers too.
type recordCount struct{ atomic.Int64 }

func (c *recordCount) OnFetchRecordBuffered(*kgo.Record) { c.Add(1) }

// read returns the sources that a follower finds, and how many records that took.
func (b busyAgents) read(follower *positions.Follower, topic string) (sources int, records int64, took time.Duration) {
	var count recordCount
	began := time.Now()
	roster, err := follower.Read(b.t.Context(), []kgo.Opt{kgo.SeedBrokers(b.kafka.Addrs...), kgo.WithHooks(&count)}, topic, positions.Complete)
	harness.Must(b.t, err)
	return len(roster.Sources), count.Load(), time.Since(began).Round(time.Millisecond)
}

// report times the commands that read a topic.
func (b busyAgents) report(topic string) {
	file := filepath.Join(b.t.TempDir(), "app.log")
	harness.Must(b.t, os.WriteFile(file, nil, 0o644))
	cluster := b.kafka.Env().With(env{"SLUICE_KAFKA_POSITIONS_TOPIC": topic})
	agent := cluster.With(env{"SLUICE_AGENT_ID": topic, "SLUICE_SOURCE_APP_TYPE": "tail", "SLUICE_SOURCE_APP_PATHS": file, "SLUICE_SOURCE_APP_TOPIC": "logs"})
	harness.MustRun(b.t, agent, "run", "--once") // a first start also looks where its records could have been
	best := func(settings env, args ...string) time.Duration {
		least := time.Hour
		for range 3 {
			began := time.Now()
			harness.MustRun(b.t, settings, args...)
			least = min(least, time.Since(began))
		}
		return least.Round(10 * time.Millisecond)
	}
	_, records, _ := b.read(new(positions.Follower), topic)
	b.t.Logf("%s: %d records and transaction markers; at best of three, run --once takes %s and status %s", topic, records, best(agent, "run", "--once"), best(cluster, "status"))
}

func settingsWith(changes map[string]string) map[string]*string {
	settings := map[string]*string{}
	for name, value := range positions.Settings() {
		settings[name] = new(cmp.Or(changes[name], value))
	}
	return settings
}

func TestPositionsStayQuickToRead(t *testing.T) {
	// The commits come much faster than agents make them, so the cleaner must wake sooner too.
	b := busyAgents{t, harness.StartKafka(t, local.KafkaOptions{Properties: map[string]string{"log.cleaner.backoff.ms": "500"}})}

	// One partition's share of the fleet commits for nearly an hour of its time. Markers live for a second, to stand for five minutes.
	const history, bound = 108_000, 20_000
	b.kafka.CreateTopic(t, "release", 1, releaseSettings)
	b.kafka.CreateTopic(t, "present", 1, settingsWith(map[string]string{"delete.retention.ms": "1000"}))
	b.commit(history, perPartition, 1, "release", "present")
	harness.Eventually(t, func() error {
		sources, records, _ := b.read(new(positions.Follower), "present")
		if sources != perPartition {
			t.Fatalf("a read during compaction found %d sources", sources)
		}
		if records > bound {
			b.commit(1000, perPartition, 1, "release", "present")
			return fmt.Errorf("the partition holds %d records", records)
		}
		return nil
	})
	if _, records, _ := b.read(new(positions.Follower), "release"); records < history {
		t.Errorf("with the release's settings the partition holds only %d records, so this shows nothing", records)
	}
	b.report("release")
	b.report("present")

	// The whole fleet, with the real settings, commits once a second for as long as a marker lives.
	const lifetime = 300
	b.kafka.CreateTopic(t, "fleet", positions.Partitions, settingsWith(nil))
	b.commit(lifetime*perPartition, fleet, positions.Partitions, "fleet")
	var follower positions.Follower
	sources, records, took := b.read(&follower, "fleet")
	t.Logf("fleet: a marker's first read takes %d records and %s", records, took)
	const interval = 10
	b.commit(interval*perPartition, fleet, positions.Partitions, "fleet")
	again, records, took := b.read(&follower, "fleet")
	t.Logf("fleet: the next, after %d seconds' commits, takes %d records and %s", interval, records, took)
	if most := int64(3 * interval * perPartition * positions.Partitions); sources != fleet || again != fleet || records > most {
		t.Errorf("the reads found %d and %d sources, and the second took %d records for %d new ones", sources, again, records, most)
	}
	b.report("fleet")
}
