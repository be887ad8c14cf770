package offsets

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("got the error %v, want one with %q", err, words)
	}
}

// fakeKafka is a cluster with the topic "logs".
type fakeKafka struct {
	*kfake.Cluster
	t *testing.T
}

func newFakeKafka(t *testing.T, partitions int32, opts ...kfake.Opt) fakeKafka {
	t.Parallel()
	cluster, err := kfake.NewCluster(append([]kfake.Opt{kfake.NumBrokers(1), kfake.SeedTopics(partitions, "logs")}, opts...)...)
	must(t, err)
	t.Cleanup(cluster.Close)
	return fakeKafka{cluster, t}
}

func (k fakeKafka) client(opts ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(opts, kgo.SeedBrokers(k.ListenAddrs()...))...)
	must(k.t, err)
	k.t.Cleanup(client.Close)
	return client
}

func (k fakeKafka) produce(partition int32, values ...string) {
	client := k.client(kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchMaxBytes(32<<20), kgo.ProducerBatchCompression(kgo.NoCompression()))
	for _, value := range values {
		must(k.t, client.ProduceSync(k.t.Context(), &kgo.Record{Topic: "logs", Partition: partition, Value: []byte(value)}).FirstErr())
	}
}

// group returns as much of a member as a partition needs to read.
func (k fakeKafka) group(budget *Budget) *Group {
	client := k.client(readLimit(budget)...)
	g := &Group{client: client, fetcher: newFetcher(client, []kgo.Opt{kgo.SeedBrokers(k.ListenAddrs()...)}, budget)}
	g.idle = newIdleWatcher(k.t.Context(), client)
	k.t.Cleanup(g.idle.polling.Wait)
	k.t.Cleanup(g.fetcher.close)
	return g
}

func (k fakeKafka) locate(g *Group, number int32) *Partition {
	p := &Partition{Key: Key{"logs", number}, group: g, next: FetchPosition{0, noEpoch}}
	_, err := p.Locate(k.t.Context())
	must(k.t, err)
	return p
}

func (k fakeKafka) partition() *Partition { return k.locate(k.group(NewBudget(0)), 0) }

// answerFetches has edit change an answer that is empty and says that the log ends at 2, or return false for the real one.
func (k fakeKafka) answerFetches(edit func(*kmsg.FetchRequest, *kmsg.FetchResponse, *kmsg.FetchResponseTopicPartition) bool) {
	k.ControlKey(kmsg.Fetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		k.KeepControl()
		req, resp := request.(*kmsg.FetchRequest), request.ResponseKind().(*kmsg.FetchResponse)
		part := kmsg.NewFetchResponseTopicPartition()
		part.HighWatermark, part.LastStableOffset = 2, 2
		resp.Topics = []kmsg.FetchResponseTopic{{Topic: "logs", TopicID: req.Topics[0].TopicID, Partitions: []kmsg.FetchResponseTopicPartition{part}}}
		return resp, nil, edit(req, resp, &resp.Topics[0].Partitions[0])
	})
}

// answerMetadata has edit change the topic in every answer.
func (k fakeKafka) answerMetadata(edit func(*kmsg.MetadataResponseTopic)) {
	req := kmsg.NewPtrMetadataRequest()
	first, err := req.RequestWith(k.t.Context(), k.client())
	must(k.t, err)
	k.ControlKey(kmsg.Metadata.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		k.KeepControl()
		resp, topic := *first, first.Topics[0]
		topic.Partitions = slices.Clone(topic.Partitions)
		edit(&topic)
		resp.Version, resp.Topics = request.GetVersion(), []kmsg.MetadataResponseTopic{topic}
		return &resp, nil, true
	})
}

func take(ctx context.Context, p *Partition) (values string, err error) {
	_, err = p.Take(ctx, func(records []*kgo.Record, _ FetchPosition) error {
		for _, r := range records {
			values += string(r.Value)
		}
		return nil
	})
	return values, err
}

func wantTaken(t *testing.T, p *Partition, want string) {
	t.Helper()
	if got, err := take(t.Context(), p); err != nil || got != want {
		t.Fatalf("took %q (%v), want %q", got, err, want)
	}
}

func TestATopicWithoutAnIDIsReadByNameUntilItHasOne(t *testing.T) {
	k := newFakeKafka(t, 1)
	k.produce(0, "a", "b")
	var hasID atomic.Bool
	k.answerMetadata(func(topic *kmsg.MetadataResponseTopic) {
		if !hasID.Load() {
			topic.TopicID = TopicID{}
		}
	})
	p := k.partition()
	wantTaken(t, p, "ab")

	hasID.Store(true)
	p.locatedAt = time.Now().Add(-topicIDPause)
	if _, err := take(t.Context(), p); !errors.Is(err, ErrTopicIDAssigned) {
		t.Fatalf("got %v", err)
	}
	with, err := p.Locate(t.Context())
	must(t, err)
	hasID.Store(false) // as a broker answers that is not upgraded yet
	if without, err := p.Locate(t.Context()); err != nil || with.TopicID.absent() || without.TopicID != with.TopicID {
		t.Errorf("the id went from %s to %s (%v)", with.TopicID, without.TopicID, err)
	}
}

func TestLeaderEpochsOfOldMetadataAreIgnored(t *testing.T) {
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(kmsg.Metadata.Int16(), firstSoundEpochs-1)
	k := newFakeKafka(t, 1, kfake.MaxVersions(versions))
	k.produce(0, "a", "b")
	k.answerMetadata(func(*kmsg.MetadataResponseTopic) {}) // so the epoch stays behind
	k.ShufflePartitionLeaders()
	if epoch := k.PartitionInfo("logs", 0).Epoch; epoch == 0 {
		t.Fatal("the leader's epoch has not grown")
	}
	wantTaken(t, k.partition(), "ab")
}

// Kafka 2.8 and 3.0 give topics ids, and cannot be asked for records by them.
func TestAFetchByNameDoesNotReadAnotherTopicOfThatName(t *testing.T) {
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(kmsg.Fetch.Int16(), lastFetchByName)
	k := newFakeKafka(t, 1, kfake.MaxVersions(versions))
	k.produce(0, "a")
	p := k.partition()
	wantTaken(t, p, "a")
	must(t, k.DeleteTopic("logs"))
	must(t, k.CreateTopic("logs", 1, nil))
	k.produce(0, "x", "y")
	if got, err := take(t.Context(), p); got != "" || !errors.Is(err, ErrPositionGone) {
		t.Errorf("took %q: %v", got, err)
	}
}

func TestALeaderOlderThanWhatWasReadIsNotFollowed(t *testing.T) {
	p := newFakeKafka(t, 1).partition()
	_, err := p.Survives(t.Context(), FetchPosition{5, 3})
	wantError(t, err, "records of epoch 3 have been read")
}

func TestRecordsInARemoteStoreAreWaitedFor(t *testing.T) {
	k := newFakeKafka(t, 1)
	k.produce(0, "a", "b")
	k.answerFetches(func(req *kmsg.FetchRequest, _ *kmsg.FetchResponse, _ *kmsg.FetchResponseTopicPartition) bool {
		return req.MaxWaitMillis < 3000
	})
	p := k.partition()
	_, err := take(t.Context(), p)
	wantError(t, err, "gave none to a fetch that could wait 2s")
	wantTaken(t, p, "ab")
	if p.fetchState.remoteWait != 0 {
		t.Errorf("at the end of the log a fetch waits %s", p.fetchState.remoteWait)
	}
}

func TestTheLeaderIsReadThoughItPrefersAnotherReplica(t *testing.T) {
	k := newFakeKafka(t, 1)
	k.produce(0, "a", "b")
	k.answerFetches(func(req *kmsg.FetchRequest, _ *kmsg.FetchResponse, p *kmsg.FetchResponseTopicPartition) bool {
		p.PreferredReadReplica = 7
		return req.Version > lastLeaderOnlyFetch
	})
	wantTaken(t, k.partition(), "ab")
}

func TestOddAnswersMoveNothing(t *testing.T) {
	type (
		response  = *kmsg.FetchResponse
		partition = *kmsg.FetchResponseTopicPartition
	)
	record := appendRecord(nil, kmsg.Record{Value: []byte("x")})
	batch := encode(kmsg.RecordBatch{NumRecords: 1, Records: record})
	for name, c := range map[string]struct {
		edit func(response, partition)
		want string // in the error, if there is to be one
	}{
		"throttled":           {func(r response, _ partition) { r.Topics, r.ThrottleMillis = nil, 1 }, ""},
		"no partition":        {func(r response, _ partition) { r.Topics = nil }, "says nothing of the partition"},
		"another partition":   {func(_ response, p partition) { p.Partition, p.RecordBatches = 1, batch }, "says nothing of the partition"},
		"another topic":       {func(r response, p partition) { r.Topics[0].TopicID[0]++; p.RecordBatches = batch }, "says nothing of the partition"},
		"an error of all":     {func(r response, _ partition) { r.ErrorCode = kerr.FetchSessionTopicIDError.Code }, "FETCH_SESSION_TOPIC_ID_ERROR"},
		"an error of the one": {func(_ response, p partition) { p.ErrorCode = kerr.KafkaStorageError.Code }, "KAFKA_STORAGE_ERROR"},
		"half a batch":        {func(_ response, p partition) { p.RecordBatches = batch[:len(batch)/2] }, "no whole batch"},
		"an unknown format": {func(_ response, p partition) {
			p.RecordBatches = slices.Clone(batch)
			p.RecordBatches[magicAt] = 3
		}, "unknown magic"},
		"an unknown codec": {func(_ response, p partition) {
			p.RecordBatches = encode(kmsg.RecordBatch{NumRecords: 1, Records: record, Attributes: 6})
		}, "number 6, is unknown"},
		"fewer records than declared": {func(_ response, p partition) {
			p.RecordBatches = encode(kmsg.RecordBatch{NumRecords: 2, Records: record})
		}, "cut short"},
		"more records than declared": {func(_ response, p partition) {
			p.RecordBatches = encode(kmsg.RecordBatch{NumRecords: 1, LastOffsetDelta: 1, Records: slices.Concat(record, record)})
		}, "more records than it declares"},
	} {
		t.Run(name, func(t *testing.T) {
			k := newFakeKafka(t, 1)
			k.produce(0, "a", "b")
			var mended atomic.Bool
			k.answerFetches(func(_ *kmsg.FetchRequest, r response, p partition) bool {
				c.edit(r, p)
				return !mended.Load()
			})
			p := k.partition()
			if got, err := take(t.Context(), p); got != "" || (err == nil) != (c.want == "") || !strings.Contains(fmt.Sprint(err), c.want) {
				t.Errorf("took %q with the error %v, want nothing and %q", got, err, c.want)
			}
			mended.Store(true)
			wantTaken(t, p, "ab")
		})
	}
}

func TestAnUnknownEndIsNotAnOffset(t *testing.T) {
	k := newFakeKafka(t, 1)
	p := k.partition()
	k.ControlKey(kmsg.ListOffsets.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		resp := request.ResponseKind().(*kmsg.ListOffsetsResponse)
		resp.Topics = []kmsg.ListOffsetsResponseTopic{{Topic: "logs", Partitions: []kmsg.ListOffsetsResponseTopicPartition{{Offset: -1}}}}
		return resp, nil, true
	})
	if _, err := p.Locate(t.Context()); !errors.Is(err, kerr.OffsetNotAvailable) {
		t.Errorf("got %v", err)
	}
}

func TestAnAnswerTooLargeForTheBudgetStopsOnlyItsPartition(t *testing.T) {
	k := newFakeKafka(t, 2, kfake.BrokerConfigs(map[string]string{"message.max.bytes": "33554432"}))
	k.produce(0, strings.Repeat("x", leastLargest+1))
	k.produce(1, "a")
	g := k.group(NewBudget(0))
	_, err := take(t.Context(), k.locate(g, 0))
	if tooLarge, ok := errors.AsType[*TooLargeError](err); !ok || *tooLarge != (TooLargeError{0, leastLargest}) {
		t.Errorf("got %v", err)
	}
	wantTaken(t, k.locate(g, 1), "a")
}

// The silent brokers answer nothing until the test ends, so a fetch that waited behind them would outlast theirs.
func TestSilentBrokersHoldUpNoOther(t *testing.T) {
	const sinks, partitions, sound = 3, 13, 2
	for _, bytes := range []int64{4 << 20, 8 << 20, 32 << 20, 1 << 30} {
		t.Run(fmt.Sprint(bytes>>20, " MiB"), func(t *testing.T) {
			k := newFakeKafka(t, partitions, kfake.NumBrokers(3))
			for number := range int32(partitions) {
				must(t, k.MoveTopicPartition("logs", number, number%2))
			}
			must(t, k.MoveTopicPartition("logs", 0, sound))
			k.produce(0, "a")
			var ignored [sound]atomic.Bool
			k.ControlKey(kmsg.Fetch.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
				k.KeepControl()
				node := k.CurrentNode()
				if node != sound {
					ignored[node].Store(true)
				}
				return nil, nil, node != sound
			})
			budget := NewBudget(bytes)
			var all []*Partition
			for range sinks {
				g := k.group(budget)
				for number := range int32(partitions) {
					all = append(all, k.locate(g, number))
				}
			}
			ctx, cancel := context.WithCancel(t.Context())
			var waiting sync.WaitGroup
			var gaveUp atomic.Bool
			defer waiting.Wait()
			defer cancel()
			for _, p := range all {
				if p.Number != 0 {
					waiting.Go(func() {
						_, _ = take(ctx, p)
						gaveUp.Store(true)
					})
				}
			}
			for !ignored[0].Load() || !ignored[1].Load() {
				time.Sleep(time.Millisecond)
			}
			for sink := range sinks {
				wantTaken(t, all[sink*partitions], "a")
			}
			if gaveUp.Load() {
				t.Error("the sound broker was read only after a fetch from a silent one had timed out")
			}
		})
	}
}
