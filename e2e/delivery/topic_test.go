package delivery

import (
	"bytes"
	"errors"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"sluice/e2e/harness"
)

func TestTopicIsDeletedAndCreatedAgain(t *testing.T) {
	t.Parallel()
	// The new topic is shorter than the old one or longer, so the old offset is outside it or inside.
	for name, c := range map[string]struct {
		running bool
		lines   int
	}{
		"shorter, under a running worker": {true, 40},
		"longer, under a running worker":  {true, 250},
		"longer, while workers are down":  {false, 250},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFlow(t, 1)
			f.kafka.ProduceLines(t, f.name, 0, "old", 0, 100)
			worker := harness.StartSluice(t, f.sink())
			f.kafka.AwaitNoLag(t, f.name, f.name)
			if !c.running {
				worker.Terminate(t)
			}

			f.kafka.DeleteTopic(t, f.name)
			// A new client, since one that knew the old topic refuses to write to the new one.
			kafka := harness.KafkaAt(t, f.kafka.Addrs...)
			if _, err := kafka.Admin.CreateTopic(harness.Context(t), 1, 1, nil, f.name); !errors.Is(err, kerr.TopicAlreadyExists) {
				harness.Must(t, err) // the worker may have made it first
			}
			kafka.ProduceLines(t, f.name, 0, "new", 0, c.lines)
			harness.Must(t, worker.Start())

			want := harness.Want{"old": 100, "new": c.lines}
			harness.Eventually(t, func() error { return harness.Check(f.files(t), want).Err() })
			kafka.AwaitNoLag(t, f.name, f.name)
			worker.Terminate(t)
			harness.Must(t, harness.Check(f.files(t), want).Err())
		})
	}
}

func TestRetentionRemovesUnreadRecords(t *testing.T) {
	t.Parallel()
	f := newFlow(t, 1)
	f.kafka.ProduceLines(t, f.name, 0, "before", 0, 137)
	harness.MustRun(t, f.sink(), "run", "--once")
	f.kafka.ProduceLines(t, f.name, 0, "expired", 0, 250)
	f.kafka.ProduceLines(t, f.name, 0, "after", 0, 100)
	var logStart kadm.Offsets
	logStart.AddOffset(f.name, 0, 387, -1)
	deleted, err := f.kafka.Admin.DeleteRecords(harness.Context(t), logStart)
	harness.Must(t, errors.Join(err, deleted.Error()))

	worker := harness.StartSluice(t, f.sink())
	f.kafka.AwaitNoLag(t, f.name, f.name)
	harness.Must(t, harness.Check(f.files(t), harness.Want{"before": 137, "after": 100}).Err())

	t.Log(worker.AwaitLog(t, `"level":"error"`, "retention", f.name, "137", "386"))
	const lost = "sluice_sink_offsets_lost_total"
	awaitMetric(t, worker, lost, 1)
	if got := worker.Metrics(t).Sum(lost); got != 250 {
		t.Errorf("%s is %v, want 250", lost, got)
	}
	client := f.hdfs.Client(t)
	var receipts [][]byte
	for _, path := range f.state(t, "_receipts") {
		receipt, err := client.ReadFile(path)
		harness.Must(t, err)
		receipts = append(receipts, receipt)
	}
	note := []byte(`"kind":"retention","from":137,"to":387`)
	if !slices.ContainsFunc(receipts, func(receipt []byte) bool { return bytes.Contains(receipt, note) }) {
		t.Errorf("no receipt has %s:\n%s", note, receipts)
	}
}
