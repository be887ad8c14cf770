package tables

import (
	"bytes"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"

	"sluice/deployments/local"
	"sluice/e2e/harness"
	"sluice/e2e/harness/kubelet"
)

// The agent and the worker have the Kubernetes base's settings, but for times as int64, which the reader here knows.
func TestTwoHundredPodsEndAsATable(t *testing.T) {
	f, metastore := sharedFlow(t, 3, "ROLL_COUNT=0", "ROLL_INTERVAL=2s", "PARQUET_TIMESTAMPS=int64")
	node := kubelet.NewNode(t, 200)
	agent := kubelet.BaseSettings(t, "sluice-agent", "/var/log/pods", node.Dir).With(f.kafka.Env(), env{
		"SLUICE_AGENT_ID": "node-1", "SLUICE_SOURCE_PODS_TOPIC": f.name, "SLUICE_KAFKA_POSITIONS_TOPIC": f.sink["SLUICE_KAFKA_POSITIONS_TOPIC"],
	})
	f.sink = kubelet.BaseSettings(t, "sluice-sink").With(f.sink)
	node.ShipUnderKills(f.kafka, f.name, agent)
	harness.MustRun(t, f.sink, "run", "--once")

	var got []kubelet.Row
	for _, file := range f.hdfs.ReadTree(t, f.root) {
		rows, err := parquet.Read[struct {
			Millis    int64  `parquet:"time,optional,timestamp(millisecond)"`
			Namespace string `parquet:"namespace,optional"`
			Pod       string `parquet:"pod,optional"`
			Container string `parquet:"container,optional"`
			Stream    string `parquet:"stream,optional"`
			Message   string `parquet:"message,optional"`
		}](bytes.NewReader(file.Data), int64(len(file.Data)))
		harness.Must(t, err)
		for _, row := range rows {
			got = append(got, kubelet.Row(row))
		}
	}
	node.Check(got)
	if node.RotationsInEvent < 100 {
		t.Errorf("only %d rotations cut an event", node.RotationsInEvent)
	}
	hours := map[string]bool{}
	for _, row := range node.Want() {
		hours[dirOf(time.UnixMilli(row.Millis))] = true
	}
	wantPartitions(t, metastore, f.table, slices.Sorted(maps.Keys(hours))...)
	if columns := strings.Join(metastore.Columns(t, f.table), ", "); columns != "time timestamp, namespace string, pod string, container string, stream string, message string, split string" {
		t.Errorf("the table's columns are %s", columns)
	}
	harness.MustRun(t, f.sink, "verify", "--deep", "--balance", "require")
}

func TestTheGuidesSettingsCanBeTriedOnAPodsLog(t *testing.T) {
	t.Parallel()
	log := filepath.Join(t.TempDir(), "shop_till-5d78c_0b3c1a52/app/0.log")
	harness.Must(t, os.MkdirAll(filepath.Dir(log), 0o755))
	harness.Must(t, os.WriteFile(log, []byte("2026-03-05T07:08:09.123456789Z stdout P paid with 4111 1111\n2026-03-05T07:08:09.2Z stdout F  1111 1111\n"), 0o644))
	guide := harness.ReadPage(t, "docs/guides/pod-logs.md", "localhost:8020", local.FreeAddr(), "localhost:9083", local.FreeAddr()).Configurations
	says(t, guide[0].With(guide[1]), "try "+log, 0, "/lake/pods/dt=2026-03-05/hour=07",
		`{"time":"2026-03-05T07:08:09.123Z","namespace":"shop","pod":"till-5d78c","container":"app","stream":"stdout","message":"paid with MASKED_CARD","split":null}`)
}
