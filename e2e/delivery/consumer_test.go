package delivery

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"sluice/e2e/harness"
)

// awaitStatus waits until `status` prints all the words.
func awaitStatus(t *testing.T, settings env, words ...string) {
	t.Helper()
	harness.Eventually(t, func() error {
		status := harness.Run(t, settings, "status")
		for _, word := range words {
			if !strings.Contains(status.Stdout, word) {
				return fmt.Errorf("status does not say %q:\n%s%s", word, status.Stdout, status.Stderr)
			}
		}
		return nil
	})
}

func (f *flow) newProducer(t *testing.T, opts ...kgo.Opt) *kgo.Client {
	t.Helper()
	client, err := kgo.NewClient(append(opts, kgo.SeedBrokers(f.kafka.Addrs...), kgo.DefaultProduceTopic(f.name), kgo.RecordPartitioner(kgo.ManualPartitioner()))...)
	harness.Must(t, err)
	t.Cleanup(client.Close)
	return client
}

func TestTopicIsCreatedAgainWithOtherPartitions(t *testing.T) {
	t.Parallel()
	f := newFlow(t, 4)
	settings := f.sink(env{"SLUICE_KAFKA_TOPIC_CREATION": "off"})
	worker := harness.StartSluice(t, settings)
	fill := func(name string, partitions int32) {
		kafka := harness.KafkaAt(t, f.kafka.Addrs...) // one that knew the old topic refuses the new one
		for partition := range partitions {
			stream := fmt.Sprint(name, partition)
			kafka.ProduceLines(t, f.name, partition, stream, 0, 50)
			f.want[stream] = 50
		}
		harness.Eventually(t, func() error { return harness.Check(f.files(t), f.want).Err() })
		kafka.AwaitNoLag(t, f.name, f.name)
	}
	createAgain := func(partitions int32) {
		_, err := f.kafka.Admin.DeleteTopic(harness.Context(t), f.name)
		harness.Must(t, err)
		created, err := f.kafka.Admin.CreateTopic(harness.Context(t), partitions, 1, nil, f.name)
		harness.Must(t, err)
		// The controller answers before the broker has heard of it.
		harness.Until(t, "the broker has the new topic", func() bool { return f.kafka.TopicID(t, f.name) == created.ID })
	}
	fill("first", 4)

	createAgain(2)
	fill("fewer", 2)
	worker.AwaitLog(t, f.name+"-2 is dropped")
	worker.AwaitLog(t, f.name+"-3 is dropped")
	harness.Until(t, "the worker is ready, and has counted the two", func() bool {
		m := worker.Metrics(t)
		return m.Sum("sluice_sink_ready") == 1 && m.Sum("sluice_sink_discrepancies_total", `kind="partition_gone"`) == 2
	})
	awaitStatus(t, settings, "partition_gone", "without partitions 2 to 3")

	createAgain(5)
	fill("more", 5)
	awaitMetric(t, worker, "sluice_sink_ready", 1)
}

// produceZstd writes one batch with records of these sizes. A client would hold all of them in memory.
func (f *flow) produceZstd(t *testing.T, partition int32, sizes ...int) {
	t.Helper()
	var packed bytes.Buffer
	packer, err := zstd.NewWriter(&packed, zstd.WithWindowSize(2<<20)) // as Java's producer has it
	harness.Must(t, err)
	value := bytes.Repeat([]byte("x"), slices.Max(sizes))
	var record []byte
	for i, size := range sizes {
		record = (&kmsg.Record{OffsetDelta: int32(i), Value: value[:size]}).AppendTo(record[:0])
		_, err := (&net.Buffers{binary.AppendVarint(nil, int64(len(record)-1)), record[1:]}).WriteTo(packer) // its length was 0
		harness.Must(t, err)
	}
	harness.Must(t, packer.Close())
	now := time.Now().UnixMilli()
	batch := (&kmsg.RecordBatch{
		Length: int32(49 + packed.Len()), Magic: 2, Attributes: int16(kgo.CodecZstd), FirstTimestamp: now, MaxTimestamp: now,
		ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1,
		NumRecords: int32(len(sizes)), LastOffsetDelta: int32(len(sizes) - 1), Records: packed.Bytes(),
	}).AppendTo(nil)
	binary.BigEndian.PutUint32(batch[17:], crc32.Checksum(batch[21:], crc32.MakeTable(crc32.Castagnoli)))
	t.Logf("the batch has %d bytes", len(batch))

	listed, err := f.kafka.Admin.ListTopics(harness.Context(t), f.name)
	harness.Must(t, err)
	topic, req := listed[f.name], kmsg.NewPtrProduceRequest()
	req.Acks = -1
	req.Topics = []kmsg.ProduceRequestTopic{{Topic: f.name, TopicID: topic.ID, Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: partition, Records: batch}}}}
	leader := f.newProducer(t, kgo.ProduceRequestTimeout(harness.Patience)).Broker(int(topic.Partitions[partition].Leader))
	resp, err := req.RequestWith(harness.Context(t), leader)
	harness.Must(t, err)
	harness.Must(t, kerr.ErrorForCode(resp.Topics[0].Partitions[0].ErrorCode))
}

func TestSmallBatchesThatHoldFarMoreThanTheMemoryLimit(t *testing.T) {
	t.Parallel()
	const records, size, limit = 4000, 100_000, 64 << 20
	f := newFlow(t, 2)
	f.produceZstd(t, 0, slices.Repeat([]int{size}, records)...)
	f.produceZstd(t, 1, 10, 20<<20, 10)

	settings := f.sink(env{"SLUICE_MEMORY_LIMIT": "64MiB", "SLUICE_SINK_LAKE_CODEC": "zstd"})
	worker := harness.StartSluice(t, settings)
	t.Log(worker.AwaitLog(t, `"level":"error"`, f.name+"-1 is stopped", "offset 1", "16 MiB", "SLUICE_MEMORY_LIMIT"))
	harness.Until(t, "all else is stored", func() bool { at := f.committed(t); return at[0] == records && at[1] == 1 })
	awaitMetric(t, worker, "sluice_sink_events_delivered_total", records+1)
	peak := worker.MaxRSS(t)
	if t.Logf("the worker held %d MiB", peak>>20); peak > 2*limit {
		t.Errorf("that is over twice the limit of %d MiB", limit>>20)
	}
	awaitStatus(t, settings, f.name+"-1 is stopped")
	worker.Terminate(t)

	harness.MustRun(t, settings.With(env{"SLUICE_MEMORY_LIMIT": "256MiB"}), "run", "--once")
	if at := f.committed(t); at[1] != 3 {
		t.Errorf("with a higher limit the offsets are %v", at)
	}
}

func TestAMistypedTopicIsNamedAndNeedNotBeCreated(t *testing.T) {
	t.Parallel()
	f := newFlow(t, 1)
	mistyped := f.name + "s"
	settings, hint := f.sink(env{"SLUICE_SINK_LAKE_TOPICS": mistyped}), "the nearest topic is "+f.name
	if found := harness.MustRun(t, settings, "check").Stdout; !strings.Contains(found, hint) {
		t.Errorf("check does not say %q:\n%s", hint, found)
	}

	off := settings.With(env{"SLUICE_KAFKA_TOPIC_CREATION": "off"})
	if found := harness.Run(t, off, "check"); found.Code != 1 || !strings.Contains(found.Stdout, hint) {
		t.Errorf("check exits %d:\n%s", found.Code, found.Stdout)
	}
	worker := harness.StartSluice(t, off)
	worker.AwaitLog(t, `"level":"error"`, "SLUICE_KAFKA_TOPIC_CREATION is off", hint)
	awaitMetric(t, worker, "sluice_sink_errors_total", 3)
	worker.Terminate(t)
	listed, err := harness.KafkaAt(t, f.kafka.Addrs...).Admin.ListTopics(harness.Context(t), mistyped)
	if err != nil || !errors.Is(listed[mistyped].Err, kerr.UnknownTopicOrPartition) {
		t.Fatalf("the topic is %+v (%v)", listed[mistyped], err)
	}

	harness.StartSluice(t, settings).AwaitLog(t, `"level":"warn"`, "may be mistyped", hint)
}

func TestOnceSaysWhichTransactionItWaitsFor(t *testing.T) {
	t.Parallel()
	f := newFlow(t, 1)
	other := f.newProducer(t, kgo.TransactionalID(f.name+"-writer"), kgo.TransactionTimeout(10*time.Minute))
	harness.Must(t, other.BeginTransaction())
	harness.Must(t, other.ProduceSync(harness.Context(t), harness.Records(0, "other", 0, 10)...).FirstErr())
	settings := f.sink(env{"SLUICE_STALL_TIMEOUT": "1s"})
	once := harness.StartSluice(t, settings, "run", "--once")
	t.Log(once.AwaitLog(t, "waiting for "+f.name+"-0", f.name+"-writer", "open at offset 0"))
	awaitStatus(t, settings, "has made no progress", f.name+"-writer")
	harness.Must(t, other.EndTransaction(harness.Context(t), kgo.TryCommit))
	if code := once.ExitCode(t); code != 0 {
		t.Errorf("exit code %d", code)
	}
	harness.Must(t, harness.Check(f.files(t), harness.Want{"other": 10}).Err())
}

func TestOnceCountsEachTopicsDeadLetters(t *testing.T) {
	t.Parallel()
	f := newFlow(t, 2)
	second := f.kafka.Topic(t, 1)
	f.kafka.ProduceLines(t, f.name, 0, "no JSON", 0, 40)
	f.kafka.ProduceLines(t, f.name, 1, "no JSON", 0, 20)
	f.kafka.Produce(t, f.name, &kgo.Record{Value: []byte(`{"n":1}`)})
	f.kafka.ProduceLines(t, second, 0, "no JSON", 0, 7)
	schema := filepath.Join(t.TempDir(), "n.avsc")
	harness.Must(t, os.WriteFile(schema, []byte(`{"type":"record","name":"R","fields":[{"name":"n","type":"int"}]}`), 0o644))
	log := harness.MustRun(t, f.sink(env{
		"SLUICE_SINK_LAKE_TOPICS": f.name + "," + second, "SLUICE_SINK_LAKE_FORMAT": "avro", "SLUICE_SINK_LAKE_SCHEMA": schema,
	}), "run", "--once").Stderr
	for _, want := range []string{"60 dead letters of topic " + f.name, "7 dead letters of topic " + second} {
		if !strings.Contains(log, want) {
			t.Errorf("the log does not say %q:\n%s", want, log)
		}
	}
}
