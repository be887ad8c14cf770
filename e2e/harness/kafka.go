package harness

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/deployments/local"
)

// Kafka is a cluster with a client of the test's own.
type Kafka struct {
	*local.Kafka
	Admin  *kadm.Client
	client *kgo.Client
}

// Offsets holds one offset for each partition of a topic.
type Offsets map[int32]int64

// Sum is the offsets' total.
func (o Offsets) Sum() (sum int64) {
	for _, offset := range o {
		sum += offset
	}
	return sum
}

func newKafka(t testing.TB, cluster *local.Kafka) *Kafka {
	t.Helper()
	k, err := connectKafka(cluster)
	Must(t, err)
	t.Cleanup(k.Admin.Close)
	return k
}

// KafkaAt gives the same helpers for brokers that the test started in another way, such as kfake.
func KafkaAt(t testing.TB, addrs ...string) *Kafka {
	t.Helper()
	return newKafka(t, &local.Kafka{Addrs: addrs})
}

func connectKafka(cluster *local.Kafka) (*Kafka, error) {
	client, err := kgo.NewClient(kgo.SeedBrokers(cluster.Addrs...), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.MetadataMinAge(50*time.Millisecond), kgo.UnknownTopicRetries(-1))
	if err != nil {
		return nil, err
	}
	return &Kafka{Kafka: cluster, Admin: kadm.NewClient(client), client: client}, nil
}

// Context ends after Patience, or with the test.
func Context(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	t.Cleanup(cancel)
	return ctx
}

// Env points sluice at the cluster.
func (k *Kafka) Env() Env { return Env{"SLUICE_KAFKA_BROKERS": k.Seeds()} }

// Topic creates a topic with a new name.
func (k *Kafka) Topic(t testing.TB, partitions int32) string {
	t.Helper()
	topic := Name(t)
	k.CreateTopic(t, topic, partitions, nil)
	return topic
}

// CreateTopic creates a topic and waits until its partitions have leaders.
func (k *Kafka) CreateTopic(t testing.TB, topic string, partitions int32, configs map[string]*string) {
	t.Helper()
	_, err := k.Admin.CreateTopic(Context(t), partitions, -1, configs, topic)
	Must(t, err)
	k.Ends(t, topic)
}

// TopicID returns the id that a broker knows a topic by, or zero.
func (k *Kafka) TopicID(t testing.TB, topic string) kadm.TopicID {
	t.Helper()
	topics, err := k.Admin.ListTopics(Context(t), topic)
	Must(t, err)
	return topics[topic].ID
}

// DeleteTopic deletes a topic and waits for the broker, which hears of it only after the controller has answered.
func (k *Kafka) DeleteTopic(t testing.TB, topic string) {
	t.Helper()
	deleted := k.TopicID(t, topic)
	_, err := k.Admin.DeleteTopic(Context(t), topic)
	Must(t, err)
	Until(t, "the broker has dropped the topic", func() bool { return k.TopicID(t, topic) != deleted })
}

// Produce writes records to a topic, each to the partition that it names.
func (k *Kafka) Produce(t testing.TB, topic string, records ...*kgo.Record) {
	t.Helper()
	for _, record := range records {
		record.Topic = topic
	}
	Must(t, k.client.ProduceSync(Context(t), records...).FirstErr())
}

// ProduceLines writes the lines from, from+1, … to-1 of a stream to one partition.
func (k *Kafka) ProduceLines(t testing.TB, topic string, partition int32, stream string, from, to int) {
	t.Helper()
	k.Produce(t, topic, Records(partition, stream, from, to)...)
}

// Records makes a record of each of the lines from, from+1, … to-1 of a stream.
func Records(partition int32, stream string, from, to int) []*kgo.Record {
	records := make([]*kgo.Record, 0, to-from)
	for n := from; n < to; n++ {
		records = append(records, &kgo.Record{Partition: partition, Value: AppendLine(nil, stream, n)})
	}
	return records
}

// Ends returns the log end offsets. It waits for a topic that does not exist yet.
func (k *Kafka) Ends(t testing.TB, topic string) Offsets {
	t.Helper()
	return list(t, topic, k.Admin.ListEndOffsets)
}

func list(t testing.TB, topic string, request func(context.Context, ...string) (kadm.ListedOffsets, error)) Offsets {
	t.Helper()
	offsets := Offsets{}
	Eventually(t, func() error {
		listed, err := request(Context(t), topic)
		if err = errors.Join(err, listed.Error()); err != nil {
			return fmt.Errorf("list the offsets of %s: %w", topic, err)
		}
		listed.Each(func(o kadm.ListedOffset) { offsets[o.Partition] = o.Offset })
		if len(offsets) == 0 {
			return fmt.Errorf("topic %s has no partitions", topic)
		}
		return nil
	})
	return offsets
}

// Committed returns a group's offsets, for the partitions that have one.
func (k *Kafka) Committed(t testing.TB, group, topic string) Offsets {
	t.Helper()
	offsets := Offsets{}
	Eventually(t, func() error {
		fetched, err := k.Admin.FetchOffsets(Context(t), group)
		if errors.Is(err, kerr.GroupIDNotFound) {
			return nil
		}
		for partition, offset := range fetched[topic] {
			if offset.At >= 0 { // a worker commits -1 to report trouble before its first offset
				offsets[partition] = offset.At
			}
		}
		return errors.Join(err, fetched.Error())
	})
	return offsets
}

// AwaitNoLag waits until the group's offsets are at the end of every partition.
func (k *Kafka) AwaitNoLag(t testing.TB, group, topic string) {
	t.Helper()
	Eventually(t, func() error {
		committed, ends := k.Committed(t, group, topic), k.Ends(t, topic)
		for partition, end := range ends {
			if committed[partition] != end {
				return fmt.Errorf("group %s has committed %v of %s, which ends at %v", group, committed, topic, ends)
			}
		}
		return nil
	})
}

// Read returns the records that a read_committed consumer can see now, in order within each partition.
func (k *Kafka) Read(t testing.TB, topic string) []*kgo.Record {
	t.Helper()
	k.awaitCommitMarkers(t, topic)
	starts, stable := list(t, topic, k.Admin.ListStartOffsets), list(t, topic, k.Admin.ListCommittedOffsets)
	unread := map[int32]kgo.Offset{}
	for partition, end := range stable {
		if starts[partition] < end {
			unread[partition] = kgo.NewOffset().AtStart()
		}
	}
	if len(unread) == 0 {
		return nil
	}
	client, err := kgo.NewClient(kgo.SeedBrokers(k.Addrs...), kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.KeepControlRecords(), kgo.FetchMaxWait(100*time.Millisecond),
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: unread}))
	Must(t, err)
	defer client.Close()
	var records []*kgo.Record
	for ctx := Context(t); len(unread) > 0; {
		fetches := client.PollFetches(ctx)
		Must(t, fetches.Err())
		fetches.EachRecord(func(record *kgo.Record) {
			if record.Offset < stable[record.Partition] && !record.Attrs.IsControl() {
				records = append(records, record)
			}
			if record.Offset+1 >= stable[record.Partition] {
				delete(unread, record.Partition)
			}
		})
	}
	return records
}

// awaitCommitMarkers waits for transactions that are committed and not yet visible:
// a coordinator answers the producer first, and writes the markers afterwards.
func (k *Kafka) awaitCommitMarkers(t testing.TB, topic string) {
	t.Helper()
	if maps.Equal(list(t, topic, k.Admin.ListCommittedOffsets), k.Ends(t, topic)) {
		return
	}
	Until(t, "no transaction is between its commit and its markers", func() bool {
		// A broker that is away, or older than 3.0, lists none.
		committing, _ := k.Admin.ListTransactions(Context(t), nil, []string{"PrepareCommit"})
		return len(committing) == 0
	})
}

// AwaitRecords waits until Read returns at least n records.
func (k *Kafka) AwaitRecords(t testing.TB, topic string, n int) (records []*kgo.Record) {
	t.Helper()
	Eventually(t, func() error {
		if records = k.Read(t, topic); len(records) < n {
			return fmt.Errorf("%s holds %d committed records, want %d", topic, len(records), n)
		}
		return nil
	})
	return records
}
