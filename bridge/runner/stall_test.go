package runner_test

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"sluice/bridge/kafka"
	"sluice/bridge/metrics"
	"sluice/bridge/runner"
	"sluice/offsets"
	"sluice/sinks"
	"sluice/sinks/sinktest"
	"sluice/sinks/storage"
)

// sharedLog is a log that a test reads while it is written.
type sharedLog struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *sharedLog) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *sharedLog) has(words string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return strings.Contains(l.text.String(), words)
}

// startImpatient runs a worker that reports a stall at once, until the test ends.
func (r *rig) startImpatient(fs storage.FS) (*runner.Runner, *sharedLog) {
	log := new(sharedLog)
	r.registry = metrics.NewRegistry(zerolog.New(zerolog.MultiLevelWriter(log, zerolog.NewTestWriter(r.T))).Level(zerolog.InfoLevel))
	worker := runner.New(runner.Config{
		Kafka: &kafka.Cluster{Brokers: r.brokers, SessionTimeout: 30 * time.Second}, GroupID: "group", Topics: []string{"logs"},
		Processor: sinks.ProcessorConfig{Members: []sinks.Member{{Name: "lake", Sink: r.Store(fs, quickRolls)}}},
		Budget:    offsets.NewBudget(32 << 20), Metrics: r.registry.Add(metrics.Sink, "lake", "file", nil),
		MaxBackoff: 200 * time.Millisecond, Grace: time.Minute, StallTimeout: 200 * time.Millisecond,
	})
	var running sync.WaitGroup
	running.Go(func() {
		if err := worker.Run(r.T.Context(), context.Background()); err != nil {
			r.T.Error(err)
		}
	})
	r.T.Cleanup(running.Wait)
	return worker, log
}

// trouble is what `status` would say of the first partition.
func (r *rig) trouble() string {
	troubles, err := offsets.Troubles(r.T.Context(), kadm.NewClient(r.producer), "group")
	r.Must(err)
	return troubles[offsets.Key{Topic: "logs"}].Cause
}

// wantReported requires a cause in the log, the metric and `status` until mend is called, and then that the three records are stored.
func (r *rig) wantReported(log *sharedLog, cause string, mend func()) {
	r.T.Helper()
	const records = 3
	r.until("the stall is reported: "+cause, func() bool {
		return log.has(cause) && strings.Contains(r.trouble(), cause) && r.metric("stalled_seconds") > 0
	})
	mend()
	r.until("the report is withdrawn", func() bool {
		return r.committed(0) >= records && r.trouble() == "" && r.metric("stalled_seconds") == 0 && r.metric("ready") == 1
	})
	r.WantOnce(records)
}

func TestFailingFetchesAreReported(t *testing.T) {
	r := newRig(t, 1)
	r.produce(0, 0, 3)
	fault := r.cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Err: kerr.KafkaStorageError, Count: -1})
	_, log := r.startImpatient(r.FS)
	r.wantReported(log, "KAFKA_STORAGE_ERROR", fault.Remove)
}

func TestEndlessThrottlingIsReported(t *testing.T) {
	r := newRig(t, 1)
	r.produce(0, 0, 3)
	var mended atomic.Bool
	r.cluster.ControlKey(kmsg.Fetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		r.cluster.KeepControl()
		resp := request.ResponseKind().(*kmsg.FetchResponse)
		resp.ThrottleMillis = 1
		return resp, nil, !mended.Load()
	})
	_, log := r.startImpatient(r.FS)
	r.wantReported(log, "logs-0 has made no progress", func() { mended.Store(true) })
}

func TestAHangingCommitIsReported(t *testing.T) {
	r := newRig(t, 1)
	r.once()
	r.produce(0, 0, 3)
	released := make(chan struct{})
	release := sync.OnceFunc(func() { close(released) })
	defer release()
	_, log := r.startImpatient(sinktest.Faulty{FS: r.FS, Around: func(c sinktest.Call) error {
		if strings.HasSuffix(c.Path, "_manifest") {
			<-released
		}
		return c.Do()
	}})
	r.wantReported(log, "with a lag of 3", release)
}

func TestAnOpenTransactionIsNamedToStatusAndToADrain(t *testing.T) {
	r := newRig(t, 1, kgo.TransactionalID("writer"), kgo.TransactionTimeout(5*time.Minute))
	r.Must(r.producer.BeginTransaction())
	r.produce(0, 0, 3)
	worker, log := r.startImpatient(r.FS)
	drained := make(chan error, 1)
	go func() { drained <- worker.Drain(t.Context()) }()
	r.until("the drain says why it waits", func() bool { return log.has(`waiting for logs-0: the producer with transactional id \"writer\"`) })
	r.wantReported(log, "has a transaction open at offset 0", func() { r.Must(r.producer.EndTransaction(t.Context(), kgo.TryCommit)) })
	r.Must(<-drained)
}

func TestADrainGivesUpPartitionsThatAreGone(t *testing.T) {
	r := newRig(t, 4, kgo.TransactionalID("writer"), kgo.TransactionTimeout(5*time.Minute))
	r.Must(r.producer.BeginTransaction())
	r.produce(0, 0, 3)
	r.produce(3, 3, 6)
	worker, log := r.startImpatient(r.FS)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	drained := make(chan error, 1)
	go func() { drained <- worker.Drain(ctx) }()
	r.until("the drain waits, on claimed partitions", func() bool {
		commits, err := offsets.Committed(ctx, kadm.NewClient(r.producer), "group")
		return err == nil && len(commits) == 4 && log.has("waiting for logs-3")
	})
	r.Must(r.cluster.DeleteTopic("logs"))
	r.Must(r.cluster.CreateTopic("logs", 2, nil))
	r.Must(<-drained)
	r.until("both are reported", func() bool {
		return log.has("logs-2 is dropped") && log.has("logs-3 is dropped") && r.metric("ready") == 1
	})
	r.until("the first partition tells of them", func() bool {
		commits, _ := offsets.Committed(ctx, kadm.NewClient(r.producer), "group")
		return strings.Contains(commits[offsets.Key{Topic: "logs"}].Discrepancies()["partition_gone"].Message, "without partitions 2 to 3")
	})
}
