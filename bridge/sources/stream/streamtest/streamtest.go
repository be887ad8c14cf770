// Package streamtest runs a source against an in-process broker, for quick tests.
package streamtest

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"sluice/bridge/config"
	"sluice/bridge/kafka"
	"sluice/bridge/metrics"
	"sluice/bridge/sources"
	"sluice/deployments/local"
)

// Topic is where the source produces.
const Topic = "events"

// Patience is how long a test waits for what must happen.
const Patience = time.Minute

// Vars is a source's variables, without their prefix.
type Vars map[string]string

// Rig is a broker, and what the agent gives a source.
type Rig struct {
	Broker  *kfake.Cluster
	Runtime sources.Runtime
	Stop    context.CancelFunc
	Abort   context.CancelFunc

	t        *testing.T
	registry *metrics.Registry
	result   func() error

	mu  sync.Mutex
	log []string
}

// Must fails the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Until waits for a condition.
func Until(t testing.TB, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !condition(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// New starts a broker that lasts as long as the test.
func New(t *testing.T) *Rig {
	broker, err := kfake.NewCluster(kfake.NumBrokers(1))
	Must(t, err)
	t.Cleanup(broker.Close)
	r := &Rig{Broker: broker, t: t}
	r.registry = metrics.NewRegistry(zerolog.New(r).Level(zerolog.InfoLevel))
	t.Setenv("SLUICE_KAFKA_BROKERS", broker.ListenAddrs()[0])
	cluster := &kafka.Cluster{}
	config.NewReader().Read("SLUICE_KAFKA", cluster)
	config.Clear()
	r.Runtime = sources.Runtime{
		Name: "s", AgentID: "agent", Kafka: cluster, Memory: 64 << 20,
		Metrics: r.registry.Add(metrics.Source, "s", "test", []string{Topic}),
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(strings.Join(r.Log(""), ""))
		}
	})
	return r
}

// Write receives the log.
func (r *Rig) Write(line []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.log = append(r.log, string(line))
	return len(line), nil
}

// Log returns the lines of the log that hold some text.
func (r *Rig) Log(text string) []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.log), func(line string) bool { return !strings.Contains(line, text) })
}

// AwaitLog waits for a line that holds some text.
func (r *Rig) AwaitLog(text string) {
	r.t.Helper()
	Until(r.t, "the log says "+text, func() bool { return len(r.Log(text)) > 0 })
}

// Read fills settings as the agent does.
func Read(t *testing.T, settings config.Settings, vars Vars) (warnings config.Problems, err error) {
	defer config.Clear()
	t.Setenv("SLUICE_SOURCE_S_TOPIC", Topic)
	for name, value := range vars {
		t.Setenv("SLUICE_SOURCE_S_"+name, value)
	}
	reader := config.NewReader()
	reader.Read("SLUICE_SOURCE_S", settings)
	return reader.Finish()
}

// Start opens and runs a source.
func (r *Rig) Start(kind sources.Kind, vars Vars) *Rig {
	r.t.Helper()
	settings := kind.New()
	_, err := Read(r.t, settings, vars)
	Must(r.t, err)
	source, err := settings.Open(r.Runtime)
	Must(r.t, err)
	r.Go(source.Run)
	return r
}

// Go calls run, with the contexts that Stop and Abort end.
func (r *Rig) Go(run func(stop, abort context.Context) error) {
	var stop, abort context.Context
	abort, r.Abort = context.WithCancel(context.Background())
	stop, r.Stop = context.WithCancel(abort)
	done := make(chan error, 1)
	go func() { done <- run(stop, abort) }()
	r.result = sync.OnceValue(func() error {
		select {
		case err := <-done:
			return err
		case <-time.After(Patience):
			r.t.Error("the source did not return")
			return errors.New("still running")
		}
	})
	r.t.Cleanup(func() {
		r.Abort()
		_ = r.Result()
	})
}

// Result waits for what Run returns.
func (r *Rig) Result() error { return r.result() }

// Addr returns the host and port that a listener has logged.
func (r *Rig) Addr() string {
	var line struct{ Address string }
	Must(r.t, json.Unmarshal([]byte(r.Log(`"listening"`)[0]), &line))
	return line.Address[len("tcp://"):]
}

// Dial connects to a TCP listener, and sends some text.
func (r *Rig) Dial(text string) *net.TCPConn {
	r.t.Helper()
	conn, err := net.Dial("tcp", r.Addr())
	Must(r.t, err)
	r.t.Cleanup(func() { _ = conn.Close() })
	Must(r.t, conn.SetDeadline(time.Now().Add(Patience)))
	_, err = io.WriteString(conn, text)
	Must(r.t, err)
	return conn.(*net.TCPConn)
}

// NoBroker points the source at a port where nothing listens. The port of a closed
// broker would not do: the kernel may give it to the broker of another package's test.
func (r *Rig) NoBroker() { r.Runtime.Kafka.Brokers = []string{local.FreeAddr()} }

// Stall makes the broker sit on writes to Topic, which it creates, until resume.
// reached is closed when the first comes.
func (r *Rig) Stall() (reached <-chan struct{}, resume func()) {
	_, _ = r.Admin().CreateTopic(context.Background(), 6, 1, nil, Topic) // it may exist
	id := r.Broker.TopicInfo(Topic).TopicID
	first, resumed := make(chan struct{}), make(chan struct{})
	arrive := sync.OnceFunc(func() { close(first) })
	r.Broker.ControlKey(kmsg.Produce.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		if request.(*kmsg.ProduceRequest).Topics[0].TopicID == id {
			arrive()
			r.Broker.SleepControl(func() { <-resumed })
		}
		return nil, nil, false
	})
	resume = sync.OnceFunc(func() { close(resumed) })
	r.t.Cleanup(resume)
	return first, resume
}

// Metric returns the sum of the series of sluice_source_<name> that have all the given label values.
func (r *Rig) Metric(name string, labelValues ...string) (sum int) {
	families, err := r.registry.Prometheus.Gather()
	Must(r.t, err)
	for _, family := range families {
		for _, m := range family.GetMetric() {
			missing := slices.Clone(labelValues)
			for _, label := range m.GetLabel() {
				missing = slices.DeleteFunc(missing, func(v string) bool { return v == label.GetValue() })
			}
			if family.GetName() == "sluice_source_"+name && len(missing) == 0 {
				sum += int(m.GetCounter().GetValue() + m.GetGauge().GetValue())
			}
		}
	}
	return sum
}

// Admin returns a client of the broker.
func (r *Rig) Admin() *kadm.Client {
	client, err := kgo.NewClient(kgo.SeedBrokers(r.Broker.ListenAddrs()...))
	Must(r.t, err)
	r.t.Cleanup(client.Close)
	return kadm.NewClient(client)
}

// Records returns what Topic holds now, in order within each partition.
func (r *Rig) Records() (records []*kgo.Record) {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	client, err := kgo.NewClient(kgo.SeedBrokers(r.Broker.ListenAddrs()...), kgo.ConsumeTopics(Topic))
	Must(r.t, err)
	defer client.Close()
	total := 0
	for _, partition := range r.Broker.PartitionInfos(Topic) {
		total += int(partition.HighWatermark)
	}
	for len(records) < total {
		fetches := client.PollFetches(ctx)
		Must(r.t, fetches.Err())
		records = append(records, fetches.Records()...)
	}
	return records
}

// Events is Records as text, each like "a=1 b=2|body", or the body alone without headers.
func (r *Rig) Events() (events []string) {
	r.t.Helper()
	for _, record := range r.Records() {
		events = append(events, Show(record.Value, record.Headers))
	}
	return events
}

// Show returns an event in the form of Events.
func Show(body []byte, headers []kgo.RecordHeader) string {
	if len(headers) == 0 {
		return string(body)
	}
	var pairs []string
	for _, h := range headers {
		pairs = append(pairs, h.Key+"="+string(h.Value))
	}
	return strings.Join(pairs, " ") + "|" + string(body)
}

// AwaitDelivered waits until Kafka has acknowledged n events.
func (r *Rig) AwaitDelivered(n int) {
	r.t.Helper()
	Until(r.t, "the events are delivered", func() bool { return r.Metric("events_delivered_total") >= n })
}

// Expect requires that Topic holds exactly these events, in this order.
func (r *Rig) Expect(want ...string) {
	r.t.Helper()
	if got := r.Events(); !slices.Equal(got, want) {
		r.t.Errorf("the topic holds %d events, %.200q; want %d, %.200q", len(got), got[:min(20, len(got))], len(want), want[:min(20, len(want))])
	}
}
