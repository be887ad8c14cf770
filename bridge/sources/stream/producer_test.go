package stream

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/goleak"

	"sluice/bridge/flume/wire"
	"sluice/bridge/sources"
	"sluice/bridge/sources/stream/streamtest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func start(t *testing.T, rig *streamtest.Rig, vars streamtest.Vars) *Producer {
	common := &sources.Common{}
	_, err := streamtest.Read(t, common, vars)
	streamtest.Must(t, err)
	p := NewProducer(rig.Runtime, common)
	rig.Go(func(stop, abort context.Context) error { return p.Run(abort, func() { <-stop.Done() }) })
	return p
}

func send(t *testing.T, p *Producer, bodies ...string) *Batch {
	b, err := p.Reserve(t.Context(), Size{Events: len(bodies), Bytes: len(strings.Join(bodies, ""))})
	streamtest.Must(t, err)
	for _, body := range bodies {
		b.Add(7, []byte(body))
	}
	b.Send()
	return b
}

func ended() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}

func TestOnlyABatchOutsideTheRoundIsTakenBack(t *testing.T) {
	rig := streamtest.New(t)
	reached, resume := rig.Stall()
	p := start(t, rig, nil)
	first := send(t, p, "first")
	<-reached
	sent := time.Now()
	second, third := send(t, p, "second"), send(t, p, "third")
	if err := first.Wait(ended()); !errors.Is(err, ErrUnknown) {
		t.Errorf("the batch in flight: %v", err)
	}
	if err := second.Wait(ended()); !errors.Is(err, ErrNotStored) {
		t.Errorf("a batch that waits: %v", err)
	}
	if got := p.standing(); got.Backlog != int64(len("firstthird")) || got.Watermark.After(sent) {
		t.Errorf("while stalled: %+v", got)
	}
	resume()
	streamtest.Must(t, third.Wait(t.Context()))
	rig.Expect("first", "third")
	if got := p.standing(); got.Backlog != 0 || !got.Watermark.After(sent) {
		t.Errorf("when idle: %+v", got)
	}
}

func TestMemoryRunsOutAndAForcedStopCountsWhatIsHeld(t *testing.T) {
	rig := streamtest.New(t)
	rig.Runtime.Memory = 4 << 20
	rig.NoBroker()
	p := start(t, rig, nil)
	held := 0
	for size := (Size{Events: 1, Bytes: 1000}); held < 2000; held++ {
		b := p.TryReserve(size)
		if b == nil {
			break
		}
		b.Add(0, make([]byte, 1000))
		b.Send()
	}
	if held < 500 || held > 1000 {
		t.Errorf("%d kB held in a budget of 1 MiB", held)
	}
	rig.AwaitLog("sluice keeps trying")
	if !p.Away() || rig.Metric("ready") != 0 {
		t.Error("Kafka does not count as away")
	}
	rig.Abort()
	if err := rig.Result(); err == nil || !strings.Contains(err.Error(), fmt.Sprintf("held %d events", held)) {
		t.Errorf("with %d events held: %v", held, err)
	}
}

func TestRefusedWritesAreRepeatedInOrder(t *testing.T) {
	rig := streamtest.New(t)
	p := start(t, rig, nil)
	streamtest.Must(t, send(t, p, "0").Wait(t.Context()))
	id, refusals := rig.Broker.TopicInfo(streamtest.Topic).TopicID, 0
	rig.Broker.ControlKey(kmsg.Produce.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		topic := request.(*kmsg.ProduceRequest).Topics[0]
		if topic.TopicID != id || refusals == 2 {
			return nil, nil, false
		}
		refusals++
		rig.Broker.KeepControl()
		response := request.ResponseKind().(*kmsg.ProduceResponse)
		response.Topics = []kmsg.ProduceResponseTopic{{TopicID: id, Partitions: []kmsg.ProduceResponseTopicPartition{
			{Partition: topic.Partitions[0].Partition, ErrorCode: kerr.TopicAuthorizationFailed.Code},
		}}}
		return response, nil, true
	})
	send(t, p, "1", "2")
	send(t, p, "3")
	rig.Stop()
	streamtest.Must(t, rig.Result())
	rig.Expect("0", "1", "2", "3")
	rig.AwaitLog("TOPIC_AUTHORIZATION_FAILED")
}

func TestDeletedTopicIsCreatedAgain(t *testing.T) {
	rig := streamtest.New(t)
	p := start(t, rig, nil)
	streamtest.Must(t, send(t, p, "old").Wait(t.Context()))
	_, err := rig.Admin().DeleteTopic(t.Context(), streamtest.Topic)
	streamtest.Must(t, err)
	send(t, p, "new")
	rig.AwaitDelivered(2)
	rig.Expect("new")
}

func TestTopicWithASmallLimitGetsEveryByte(t *testing.T) {
	rig := streamtest.New(t)
	rig.Runtime.Kafka.Compression = "none"
	_, err := rig.Admin().CreateTopic(t.Context(), 3, 1, map[string]*string{"max.message.bytes": new("2000")}, streamtest.Topic)
	streamtest.Must(t, err)
	p := start(t, rig, nil)
	x := strings.Repeat("x", 1500)
	streamtest.Must(t, send(t, p, "a", x+x+x+x, "b").Wait(t.Context()))

	b := p.TryReserve(Size{Events: 2})
	b.Add(7, []byte("hopeless"), kgo.RecordHeader{Key: "h", Value: make([]byte, 3000)})
	b.Add(7, []byte("c"))
	b.Send()
	if err := b.Wait(t.Context()); !errors.Is(err, ErrRefused) {
		t.Errorf("with headers over the limit: %v", err)
	}
	rig.Expect("a", "split=first|"+x, "split=middle|"+x, "split=middle|"+x, "split=last|"+x, "b", "c")
	if split, dropped := rig.Metric("events_split_total"), rig.Metric("events_dropped_total", "too_large"); split != 4 || dropped != 1 {
		t.Errorf("%d parts and %d drops", split, dropped)
	}
	rig.AwaitLog("raise its max.message.bytes")
}

func TestKeyChoosesThePartitionOverTheLane(t *testing.T) {
	rig := streamtest.New(t)
	p := start(t, rig, streamtest.Vars{"KEY_HEADER": "user"})
	b := p.TryReserve(Size{Events: 60})
	for i := range 60 {
		b.Add(Lane(i), nil, kgo.RecordHeader{Key: "user", Value: fmt.Append(nil, i%7)})
	}
	b.Send()
	streamtest.Must(t, b.Wait(t.Context()))
	places := map[string]bool{}
	for _, r := range rig.Records() {
		places[fmt.Sprint(string(r.Key), " in ", r.Partition)] = true
	}
	if len(places) != 7 {
		t.Errorf("7 keys: %v", places)
	}
}

func TestFlumeEventsAreSplitInsideTheirEncoding(t *testing.T) {
	rig := streamtest.New(t)
	rig.Runtime.Kafka.Compression = "none"
	_, err := rig.Admin().CreateTopic(t.Context(), 1, 1, map[string]*string{"max.message.bytes": new("2000")}, streamtest.Topic)
	streamtest.Must(t, err)
	p := start(t, rig, streamtest.Vars{"ENCODING": "flume"})
	x := strings.Repeat("x", 1500)
	b := p.TryReserve(Size{Events: 2})
	b.Add(7, nil, kgo.RecordHeader{Key: "key", Value: []byte("k")})
	b.Add(7, []byte(x+x), kgo.RecordHeader{Key: "a", Value: []byte("b")})
	b.Send()
	streamtest.Must(t, b.Wait(t.Context()))
	var got []string
	for _, r := range rig.Records() {
		outside := fmt.Sprintf("%s %d ", r.Key, len(r.Headers))
		streamtest.Must(t, wire.Unwrap(r))
		got = append(got, outside+streamtest.Show(r.Value, r.Headers))
	}
	if want := []string{"k 0 key=k|", " 0 a=b split=first|" + x, " 0 a=b split=last|" + x}; !slices.Equal(got, want) {
		t.Errorf("%.40q", got)
	}
}
