// Package iceberg_test has the binary keep Iceberg tables on real Kafka and HDFS, in Hive's metastore and in
// Iceberg's REST catalog. iceberg-go reads them and, with the build tag iceberg, so do Spark and pyiceberg.
package iceberg_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/colinmarc/hdfs/v2"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m, closeEngines) }

const (
	partitions = 2 // of each topic

	eventSchema = `{"type":"record","name":"Event","fields":[
		{"name":"n","type":"long"},
		{"name":"at","type":{"type":"long","logicalType":"timestamp-micros"}},
		{"name":"country","type":["null","string"],"default":null},
		{"name":"note","type":["null","string"],"default":null}]}`
)

var (
	midnight  = time.Date(2024, 3, 5, 0, 0, 0, 0, time.UTC)
	countries = []string{"de", "fr", "jp"}
)

// flow is a topic, a sink and its table, all of one name.
type flow struct {
	t       testing.TB
	kafka   *harness.Kafka
	files   *hdfs.Client
	catalog *catalogLink

	name, table    string
	root, location string // a path, and its URL
	sink           harness.Env

	next int         // the number of the next event
	want map[int]int // how often the table is to have each number
}

// inEachCatalog runs a test side by side in both kinds of catalog.
func inEachCatalog(t *testing.T, test func(*testing.T, *flow)) {
	t.Parallel()
	for _, kind := range catalogKinds {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			test(t, newFlow(t, kind))
		})
	}
}

// newFlow has a sink of events by the hour.
func newFlow(t testing.TB, kind string) *flow {
	t.Helper()
	harness.Binary(t)
	kafka, cluster := harness.Shared(t)
	f := &flow{t: t, kafka: kafka, files: cluster.Client(t), catalog: linkTo(t, kind), want: map[int]int{}}
	f.name = kafka.Topic(t, partitions)
	f.table, f.root, f.location = tableOf(f.name), "/"+f.name, cluster.URL+"/"+f.name
	// No session ends by itself on a busy machine: tests evict their dead workers.
	f.sink = kafka.Env().With(harness.Env{"SLUICE_KAFKA_POSITIONS_TOPIC": f.name + "-positions", "SLUICE_KAFKA_SESSION_TIMEOUT": "1m"})
	f.set("TYPE=hdfs", "TOPICS="+f.name, "GROUP_ID="+f.name, "PATH="+f.location, "ROLL_INTERVAL=200ms",
		"TABLE="+f.table, "TABLE_FORMAT=iceberg", "CATALOG="+f.catalog.url, "TABLE_INTERVAL=500ms",
		"SCHEMA="+saved(t, eventSchema), "PARTITION_BY=hour(at)")
	return f
}

func tableOf(topic string) string { return "default." + strings.ReplaceAll(topic, "-", "_") }

func saved(t testing.TB, schema string) string {
	file := filepath.Join(t.TempDir(), "schema.avsc")
	harness.Must(t, os.WriteFile(file, []byte(schema), 0o600))
	return file
}

// set changes the sink's variables for the commands that follow. Each is NAME=value, or NAME= to unset it.
func (f *flow) set(settings ...string) {
	f.sink = f.sink.With()
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		if f.sink["SLUICE_SINK_LAKE_"+name] = value; value == "" {
			delete(f.sink, "SLUICE_SINK_LAKE_"+name)
		}
	}
}

func (f *flow) start() *harness.Sluice {
	f.t.Helper()
	return harness.StartSluice(f.t, f.sink)
}

// runOnce stores what Kafka has, and puts it into the table.
func (f *flow) runOnce() {
	f.t.Helper()
	harness.MustRun(f.t, f.sink, "run", "--once")
}

func (f *flow) says(args string, code int, texts ...string) {
	f.t.Helper()
	harness.Says(f.t, f.sink, args, code, texts...)
}

func event(n int, at time.Time) string {
	return fmt.Sprintf(`{"n":%d,"at":%q,"country":%q,"note":"note %[1]d"}`, n, at.UTC().Format(time.RFC3339Nano), countries[n%len(countries)])
}

// produce sends the next events, all of one time, and wants each once.
func (f *flow) produce(count int, at time.Time) {
	f.t.Helper()
	var bodies []string
	for range count {
		bodies = append(bodies, event(f.next, at))
		f.want[f.next]++
		f.next++
	}
	f.send(bodies...)
}

// send gives the topic's partitions the bodies in turn.
func (f *flow) send(bodies ...string) {
	f.t.Helper()
	var records []*kgo.Record
	for i, body := range bodies {
		records = append(records, &kgo.Record{Partition: int32(i % partitions), Value: []byte(body)})
	}
	f.kafka.Produce(f.t, f.name, records...)
}

// awaitRows waits until the table has the wanted rows and no others.
func (f *flow) awaitRows() {
	f.t.Helper()
	harness.Eventually(f.t, func() error {
		numbers, err := f.scan()
		if err != nil {
			return err
		}
		return differences(numbers, f.want)
	})
}

// finish waits for the wanted rows, and stops the workers. Then every reader must find those rows, and `verify` no fault.
func (f *flow) finish(workers ...*harness.Sluice) {
	f.t.Helper()
	if len(workers) > 0 {
		f.awaitRows()
	}
	for _, worker := range workers {
		worker.Terminate(f.t)
	}
	f.requireRows()
	f.says("verify --deep", 0)
}

func (f *flow) requireRows() {
	f.t.Helper()
	numbers, err := f.scan()
	harness.Must(f.t, err)
	harness.Must(f.t, differences(numbers, f.want))
	f.requireRowsInEngines()
}

// tableStatus is what `sluice status` says of a table.
type tableStatus struct {
	Table         string
	Exists        bool
	BehindSeconds float64 `json:"behind_seconds"`
	Error         string
}

func (f *flow) status() []tableStatus {
	f.t.Helper()
	var status struct{ Tables []tableStatus }
	harness.Must(f.t, json.Unmarshal([]byte(harness.Run(f.t, f.sink, "status", "--json").Stdout), &status))
	return status.Tables
}
