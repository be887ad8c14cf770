package audit

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/bridge/reset/connecttest"
	"sluice/e2e/harness"
	"sluice/internal/registry/registrytest"
)

const (
	connectRecords = 80 // in each of three partitions
	orderSchema    = `{"type":"record","name":"Order","fields":[{"name":"id","type":"long"},{"name":"at","type":{"type":"long","logicalType":"timestamp-millis"}}]}`
)

type storedOrder struct {
	ID int64     `parquet:"id"`
	At time.Time `parquet:"at,timestamp(millisecond)"`
}

// orderAt is the record at an offset. Records go to two hours in turn, so the ranges of a commit's files overlap.
func orderAt(partition int32, offset int64) storedOrder {
	return storedOrder{int64(partition)*1000 + offset, hour.Add(time.Duration(offset%2) * time.Hour)}
}

// handOver is the guide's connector, stopped, and the guide's sink. The connector has committed
// partition 0 up to 60 and partition 1 up to 25, and nothing of partition 2.
type handOver struct {
	*flow
	command, prints string
	group           string                    // the connector's
	logs            map[int32]connecttest.Log // by partition
	last            [][2]string               // partition 0's last commit: each file's temporary and final path
}

// newHandOver leaves the table out, unless there is a metastore for it.
func newHandOver(t *testing.T, metastores ...string) *handOver {
	h := &handOver{flow: newFlow(t, 3), logs: map[int32]connecttest.Log{}}
	h.group = "connect-" + h.name + "-hdfs"
	registry := registrytest.Start(t)
	guide, err := os.ReadFile(filepath.Join(harness.Root(t), "docs/guides/from-connect.md"))
	harness.Must(t, err)
	text := strings.NewReplacer("kafka:9092", h.kafka.Seeds(), "hdfs://namenode:8020", h.hdfs.URL+h.root, "http://registry:8081", registry.URL,
		"-dir /", "-dir "+h.root+"/", "orders", h.name).Replace(string(guide))
	h.sink = h.cluster()
	for _, variable := range regexp.MustCompile(`(?m)^(SLUICE_\w+)=(.*)$`).FindAllStringSubmatch(text, -1) {
		h.sink[variable[1]] = variable[2]
	}
	if h.sink["SLUICE_SINK_LAKE_CATALOG"] = strings.Join(metastores, ","); len(metastores) == 0 {
		delete(h.sink, "SLUICE_SINK_LAKE_TABLE")
	}
	session := regexp.MustCompile("(?s)\\$ sluice (.*?)\n(.*?)```").FindStringSubmatch(text)
	h.command, h.prints = session[1], strings.Join(strings.Fields(session[2]), " ")

	schema := registry.RegisterAvro(h.name, orderSchema)
	var records []*kgo.Record
	for partition := range int32(3) {
		for offset := range int64(connectRecords) {
			order := orderAt(partition, offset)
			records = append(records, &kgo.Record{Partition: partition, Value: schema.Frame(map[string]any{"id": order.ID, "at": order.At})})
		}
	}
	h.kafka.Produce(t, h.name, records...)
	h.commit(1, 0, 25)
	h.commit(0, 0, 40)
	h.commit(0, 40, 60)
	var lagging kadm.Offsets
	lagging.AddOffset(h.name, 0, 40, -1)
	harness.Eventually(t, func() error { return h.kafka.Admin.CommitAllOffsets(t.Context(), h.group, lagging) })
	return h
}

func (h *handOver) logOf(partition int32) string {
	return fmt.Sprintf("%s/logs/%s/%d/log", h.root, h.name, partition)
}

func (h *handOver) put(file string, content []byte) {
	harness.Must(h.t, h.client.MkdirAll(path.Dir(file), 0o755))
	harness.Must(h.t, h.client.RemoveAll(file))
	w, err := h.client.Create(file)
	harness.Must(h.t, err)
	_, err = w.Write(content)
	harness.Must(h.t, err)
	harness.Eventually(h.t, w.Close) // the NameNode may not have heard of the last block yet
}

// commit stores some offsets as the connector does.
func (h *handOver) commit(partition int32, from, to int64) {
	if h.logs[partition] == nil {
		h.logs[partition] = connecttest.NewLog()
	}
	log := h.logs[partition].Begin()
	h.last = nil
	for first := from; first < from+2; first++ {
		var orders []storedOrder
		for offset := first; offset < to; offset += 2 {
			orders = append(orders, orderAt(partition, offset))
		}
		var file bytes.Buffer
		harness.Must(h.t, parquet.Write(&file, orders))
		dir := h.name + orders[0].At.Format("/year=2006/month=01/day=02/hour=15/")
		temporary := fmt.Sprintf("%s/topics//+tmp/%s%d_tmp.parquet", h.root, dir, partition)
		final := h.root + "/topics/" + dir + connecttest.FileName(h.name, partition, first, orders[len(orders)-1].ID%1000, ".parquet")
		h.put(final, file.Bytes())
		log, h.last = log.Move(h.hdfs.URL+"/"+temporary, h.hdfs.URL+"/"+final), append(h.last, [2]string{path.Clean(temporary), final})
	}
	h.logs[partition] = log.End()
	h.put(h.logOf(partition), h.logs[partition])
}

func (h *handOver) rename(from, to string) {
	harness.Must(h.t, h.client.MkdirAll(path.Dir(to), 0o755))
	harness.Must(h.t, h.client.Rename(from, to))
}

// requireEachOnce reads the files of both programs.
func (h *handOver) requireEachOnce() {
	h.t.Helper()
	got, want := map[string]int{}, map[string]int{}
	for _, file := range h.hdfs.ReadTree(h.t, h.root+"/topics/"+h.name) {
		orders, err := parquet.Read[struct {
			ID int64 `parquet:"id"`
		}](bytes.NewReader(file.Data), int64(len(file.Data)))
		harness.Must(h.t, err)
		for _, order := range orders {
			got[fmt.Sprint(path.Dir(file.Path), " ", order.ID)]++
		}
	}
	for partition := range int32(3) {
		for offset := range int64(connectRecords) {
			order := orderAt(partition, offset)
			want[fmt.Sprint(h.root, "/topics/", h.name, order.At.Format("/year=2006/month=01/day=02/hour=15 "), order.ID)] = 1
		}
	}
	if !maps.Equal(got, want) {
		h.t.Fatalf("the records are\n%v\nwant\n%v", got, want)
	}
}

func TestGuideFromConnect(t *testing.T) {
	t.Parallel()
	metastore := harness.SharedMetastore(t)
	h := newHandOver(t, metastore.URL)
	h.put(h.last[0][0], []byte("what the connector had not committed"))
	h.put(h.logOf(0), h.logs[0].Begin().Move(h.last[0][0], path.Dir(h.last[0][1])+"/"+connecttest.FileName(h.name, 0, 60, 70, ".parquet")))
	h.rename(h.logOf(1), h.logOf(1)+".1") // as a start of the connector does

	if log := harness.MustRun(t, h.sink, "check"); strings.Contains(log.Stdout+log.Stderr, "one table") {
		t.Errorf("the connector's files do not fit:\n%s%s", log.Stdout, log.Stderr)
	}
	says(t, h.sink, "schema --infer --as hive", 0, "BIGINT", "PARQUET")
	says(t, h.sink, h.command+" --dry-run", 0, h.prints, "Nothing was changed")
	says(t, h.sink, h.command, 0, h.prints)
	says(t, h.sink, h.command, 0, "60 60 none")
	h.drain()
	h.requireEachOnce()
	says(t, h.sink, "verify --deep", 0)
	says(t, h.sink, h.command, 1, "stopped at offset 60, and this sink has gone on to 80")

	table := "default." + strings.ReplaceAll(h.name, "-", "_")
	harness.Must(t, h.client.MkdirAll(h.root+"/topics/"+h.name+"/year=2023/month=01/day=01/hour=00", 0o755)) // the connector's alone
	says(t, h.sink, "tables sync", 0, table+" 3 1")
	if partitions := metastore.Partitions(t, table); len(partitions) != 3 {
		t.Errorf("the partitions are %v", partitions)
	}
}
