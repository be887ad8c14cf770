//go:build bench

package bench

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/e2e/harness"
)

const (
	idlePartitionCount = 1000

	// A multiple of the periods at which an idle worker calls Kafka and the NameNode.
	idleWindow = 30 * time.Second

	brokerAloneWindow = 10 * time.Second
	idleSettling      = 15 * time.Second // a round and a half, for the keeper's last reading of receipts
)

// idlePartitions measures what a worker costs itself, the broker and the NameNode once it has stored all there is.
func (r *rig) idlePartitions(b *testing.B) {
	topic, group, then := r.kafka.Topic(b, idlePartitionCount), harness.Name(b), time.Now().Add(-24*time.Hour).UTC()
	defer r.drop(b, topic)
	var records []*kgo.Record
	for partition := range int32(idlePartitionCount) {
		records = append(records, &kgo.Record{Partition: partition, Value: []byte("a line"),
			Headers: []kgo.RecordHeader{{Key: "timestamp", Value: strconv.AppendInt(nil, then.UnixMilli(), 10)}}})
	}
	r.kafka.Produce(b, topic, records...)
	worker := r.sluice(b, []harness.Env{r.hdfsSink(topic, group, text), {"SLUICE_SINK_LAKE_ROLL_INTERVAL": "1s", "SLUICE_SINK_LAKE_DONE_MARKER": "_SUCCESS"}})
	defer worker.Stop()
	r.kafka.AwaitNoLag(b, group, topic)
	files := r.hdfs.Client(b)
	harness.Eventually(b, func() error {
		_, err := files.Stat("/" + group + then.Format("/2006/01/02/15/") + "_SUCCESS")
		return err
	})
	time.Sleep(idleSettling)

	broker := &meter{Process: r.kafka.Brokers[0], began: time.Now()}
	calls, workerShare, brokerShare := r.nameNodeCalls(b), shareFromNow(worker), shareFromNow(broker)
	time.Sleep(idleWindow)
	own, serving, peak := workerShare(), brokerShare(), worker.now().peak
	calls = r.nameNodeCalls(b) - calls

	worker.Stop()
	brokerShare = shareFromNow(broker)
	time.Sleep(brokerAloneWindow)
	alone := brokerShare()

	fmt.Printf("\nA worker with %d idle partitions and done markers, over %s\n", idlePartitionCount, idleWindow)
	fmt.Printf("sluice    %.1f%% of a core, at most %.0f MiB\n", own, peak)
	fmt.Printf("broker    %.1f%% of a core: %.1f%% with the worker, less %.1f%% without it\n", serving-alone, serving, alone)
	fmt.Printf("NameNode  %.1f calls a second\n", float64(calls)/idleWindow.Seconds())
}

// shareFromNow returns a function that gives the percentage of a core that a process has taken since.
func shareFromNow(m *meter) func() float64 {
	before := m.now()
	return func() float64 {
		after := m.now()
		return 100 * (after.cpu - before.cpu) / (after.wall - before.wall)
	}
}
