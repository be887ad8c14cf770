// Package tables registers, merges and expires on real Kafka, HDFS and a Hive metastore. Spark reads such tables in e2e/engines.
package tables

import (
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

type env = harness.Env

var midnight = time.Date(2024, 3, 5, 0, 0, 0, 0, time.UTC)

func dirOf(t time.Time) string { return t.UTC().Format("dt=2006-01-02/hour=15") }

// flow is one topic, and a sink of text with a table, merges and markers, all of one name.
type flow struct {
	t                 *testing.T
	kafka             *harness.Kafka
	hdfs              *harness.HDFS
	name, root, table string
	sink              env
	want              harness.Want
}

func newFlow(t *testing.T, hdfs *harness.HDFS, catalog string, partitions int32, settings ...string) *flow {
	t.Helper()
	harness.Binary(t)
	f := &flow{t: t, kafka: harness.SharedKafka(t), hdfs: hdfs, want: harness.Want{}}
	f.name = f.kafka.Topic(t, partitions)
	f.root, f.table = "/"+f.name, "default."+strings.ReplaceAll(f.name, "-", "_")
	f.sink = f.kafka.Env().With(env{"SLUICE_KAFKA_POSITIONS_TOPIC": f.name + "-positions"}, lake(
		"TYPE=hdfs", "TOPICS="+f.name, "GROUP_ID="+f.name, "PATH="+hdfs.URL+f.root+"/dt=%Y-%m-%d/hour=%H", "ROLL_INTERVAL=200ms", "ROLL_COUNT=10",
		"TABLE="+f.table, "CATALOG="+catalog, "TABLE_INTERVAL=300ms", "MERGE=true", "DONE_MARKER=_SUCCESS"), lake(settings...))
	return f
}

func sharedFlow(t *testing.T, partitions int32, settings ...string) (*flow, *harness.Metastore) {
	t.Parallel()
	_, hdfs := harness.Shared(t)
	metastore := harness.SharedMetastore(t)
	return newFlow(t, hdfs, metastore.URL, partitions, settings...), metastore
}

// lake turns NAME=value into the variables of the sink.
func lake(settings ...string) env {
	all := env{}
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		all["SLUICE_SINK_LAKE_"+name] = value
	}
	return all
}

// records returns a partition's next n, all of one time.
func (f *flow) records(partition int32, at time.Time, n int) []*kgo.Record {
	stream := "p" + strconv.Itoa(int(partition))
	records := harness.Records(partition, stream, f.want[stream], f.want[stream]+n)
	for _, record := range records {
		record.Headers = []kgo.RecordHeader{{Key: "timestamp", Value: strconv.AppendInt(nil, at.UnixMilli(), 10)}}
	}
	f.want[stream] += n
	return records
}

func (f *flow) produce(partition int32, at time.Time, n int) {
	f.t.Helper()
	f.kafka.Produce(f.t, f.name, f.records(partition, at, n)...)
}

// filesByDirectory requires that Hadoop reads every record once and in order, and counts the files.
func (f *flow) filesByDirectory() map[string]int {
	f.t.Helper()
	files, counts := f.hdfs.ReadTree(f.t, f.root), map[string]int{}
	harness.Must(f.t, harness.Check(files, f.want).Err())
	for _, file := range files {
		counts[strings.TrimPrefix(path.Dir(file.Path), f.root+"/")]++
	}
	return counts
}

func wantPartitions(t *testing.T, metastore *harness.Metastore, table string, dirs ...string) {
	t.Helper()
	if got := slices.Sorted(maps.Keys(metastore.Partitions(t, table))); !slices.Equal(got, dirs) {
		t.Fatalf("%s has the partitions %q, want %q", table, got, dirs)
	}
}

var says = harness.Says

type status struct {
	Tables []struct {
		Unregistered  int     `json:"unregistered_directories"`
		BehindSeconds float64 `json:"behind_seconds"`
		Exists        bool
		Error         string
	}
	Directories []struct{ Directory string }
}

func statusOf(t *testing.T, settings env) (s status) {
	t.Helper()
	harness.Must(t, json.Unmarshal([]byte(harness.MustRun(t, settings, "status", "--json").Stdout), &s))
	return s
}

// awaitDone waits until all that Kafka holds is stored, registered and marked.
func (f *flow) awaitDone() {
	f.t.Helper()
	f.kafka.AwaitNoLag(f.t, f.name, f.name)
	harness.Eventually(f.t, func() error {
		if s := statusOf(f.t, f.sink); len(s.Directories) > 0 || !s.Tables[0].Exists || s.Tables[0].Unregistered > 0 {
			time.Sleep(time.Second) // a status reads every receipt
			return fmt.Errorf("the status is %+v", s)
		}
		return nil
	})
}
