package audit

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/e2e/harness"
)

// transactor writes to a flow's topic in transactions. Each record has a later time than any before it.
type transactor struct {
	*flow
	client *kgo.Client
	clock  *time.Time
}

func (f *flow) newTransactor(id string, clock *time.Time) transactor {
	client, err := kgo.NewClient(kgo.SeedBrokers(f.kafka.Addrs...), kgo.TransactionalID(f.name+id), kgo.TransactionTimeout(5*time.Minute),
		kgo.DefaultProduceTopic(f.name), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	harness.Must(f.t, err)
	f.t.Cleanup(client.Close)
	return transactor{f, client, clock}
}

// begin opens a transaction with some bodies in one partition.
func (w transactor) begin(partition int32, bodies ...string) transactor {
	harness.Must(w.t, w.client.BeginTransaction())
	var records []*kgo.Record
	for _, body := range bodies {
		*w.clock = w.clock.Add(time.Millisecond)
		records = append(records, &kgo.Record{Partition: partition, Value: []byte(body), Timestamp: *w.clock})
	}
	harness.Must(w.t, w.client.ProduceSync(harness.Context(w.t), records...).FirstErr())
	return w
}

func (w transactor) end(how kgo.TransactionEndTry) {
	harness.Must(w.t, w.client.EndTransaction(harness.Context(w.t), how))
}

func bodiesShown(t *testing.T, text string) string {
	var bodies []string
	for _, e := range parseShown(t, text) {
		bodies = append(bodies, e.Body)
	}
	return strings.Join(bodies, " ")
}

func (f *flow) wantPeek(flags, bodies string) harness.Result {
	f.t.Helper()
	result := harness.MustRun(f.t, f.sink, strings.Fields("peek --json "+flags)...)
	if got := bodiesShown(f.t, result.Stdout); got != bodies {
		f.t.Errorf("peek %s has printed %q, want %q\n%s", flags, got, bodies, result.Stderr)
	}
	return result
}

func TestPeekFindsTheLatestCommittedRecordsAndLeavesNoTrace(t *testing.T) {
	t.Parallel()
	f, clock := newFlow(t, 3), time.Now()
	compacted := f.fillCompactedTopic() // first, since the cleaner wakes only every 15 seconds
	first, second := f.newTransactor("a", &clock), f.newTransactor("b", &clock)
	for i := range 6 {
		first.begin(int32(i%2), strconv.Itoa(i)).end(kgo.TryCommit)
	}
	first.begin(0, slices.Repeat([]string{"aborted"}, 500)...).end(kgo.TryAbort)
	// The last stable offset follows an aborted record, whose marker lies beyond it.
	first.begin(1, "aborted")
	second.begin(1, "late")
	first.end(kgo.TryAbort)
	harness.Until(t, "the markers are written", func() bool {
		stable, err := f.kafka.Admin.ListCommittedOffsets(harness.Context(t), f.name)
		return err == nil && stable[f.name][0].Offset == 507 && stable[f.name][1].Offset == 7
	})

	if result := f.wantPeek("--last 3", "3 4 5"); !strings.Contains(result.Stderr, "wait for an open transaction") {
		t.Errorf("there is no note of the open transaction: %s", result.Stderr)
	}
	f.wantPeek("--last 100", "0 1 2 3 4 5")
	f.wantPeek("--topic "+f.name+" --partition 0 --last 2", "2 4")
	f.wantPeek("--partition 2", "")

	following := harness.StartSluice(t, f.sink.With(env{"SLUICE_LOG_LEVEL": "error"}), "peek", "--json", "--last", "1", "--follow")
	following.AwaitLog(t, `"body":"5"`)
	second.end(kgo.TryCommit)
	following.AwaitLog(t, `"body":"late"`)
	first.begin(2, "aborted").end(kgo.TryAbort)
	first.begin(2, "live").end(kgo.TryCommit)
	following.AwaitLog(t, `"body":"live"`)
	_, err := f.kafka.Admin.CreatePartitions(harness.Context(t), 1, f.name)
	harness.Must(t, err)
	harness.Until(t, "the topic has a new partition", func() bool { return len(f.kafka.Ends(t, f.name)) == 4 })
	harness.KafkaAt(t, f.kafka.Addrs...).Produce(t, f.name, &kgo.Record{Partition: 3, Value: []byte("new")})
	following.AwaitLog(t, `"body":"new"`)
	if got := bodiesShown(t, following.Log()); got != "5 late live new" {
		t.Errorf("peek --follow has printed %q", got)
	}

	groups, err := f.kafka.Admin.ListGroups(harness.Context(t))
	harness.Must(t, err)
	for _, group := range groups.Groups() { // other tests have theirs
		described, err := f.kafka.Admin.DescribeGroups(harness.Context(t), group)
		harness.Must(t, err)
		if group == f.name || slices.Contains(described.AssignedPartitions().Topics(), f.name) || len(f.kafka.Committed(t, group, f.name)) > 0 {
			t.Errorf("group %s is there for the topic", group)
		}
	}
	if _, err := f.client.Stat(f.root); !os.IsNotExist(err) {
		t.Errorf("the sink's root: %v", err)
	}

	harness.Until(t, "the topic is compacted", func() bool { return len(f.kafka.Read(t, compacted)) == 4 })
	f.wantPeek("--topic "+compacted+" --last 4", "once k0-998 k1-999 last")
	f.wantPeek("--topic "+compacted+" --last 2", "k1-999 last")
}

// fillCompactedTopic returns a topic of which compaction will leave four records, with a long gap after the first.
func (f *flow) fillCompactedTopic() string {
	topic := f.name + "-compacted"
	f.kafka.CreateTopic(f.t, topic, 1, map[string]*string{"cleanup.policy": new("compact"), "segment.ms": new("1000"), "min.cleanable.dirty.ratio": new("0")})
	old := time.Now().Add(-time.Minute) // so that the last record begins a segment, and the cleaner may take all before it
	records := []*kgo.Record{{Key: []byte("once"), Value: []byte("once"), Timestamp: old}}
	for i := range 1000 {
		records = append(records, &kgo.Record{Key: fmt.Appendf(nil, "k%d", i%2), Value: fmt.Appendf(nil, "k%d-%d", i%2, i), Timestamp: old})
	}
	f.kafka.Produce(f.t, topic, records...)
	f.kafka.Produce(f.t, topic, kgo.KeyStringRecord("last", "last"))
	return topic
}
