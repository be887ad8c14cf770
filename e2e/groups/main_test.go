// Package groups shows sink groups, the logger and replay on real Kafka and HDFS.
package groups

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"sluice/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

type env = harness.Env

// briefSession is for a worker that is killed, so that the next need not wait long.
var briefSession = env{"SLUICE_KAFKA_SESSION_TIMEOUT": "3s"}

// feed is a topic, and the numbered lines that it was given. A line's number is its offset.
type feed struct {
	kafka      *harness.Kafka
	topic      string
	partitions int32
	want       harness.Want
}

func newFeed(t *testing.T, partitions int32) *feed {
	t.Helper()
	kafka, _ := harness.Shared(t)
	return &feed{kafka: kafka, topic: kafka.Topic(t, partitions), partitions: partitions, want: harness.Want{}}
}

// produce adds n records to each partition.
func (f *feed) produce(t *testing.T, n int) {
	t.Helper()
	for partition := range f.partitions {
		stream := fmt.Sprint(f.topic, "-", partition)
		f.kafka.ProduceLines(t, f.topic, partition, stream, f.want[stream], f.want[stream]+n)
		f.want[stream] += n
	}
}

// group is the environment of a worker whose members, first and second, store at the given paths.
func (f *feed) group(kind, first, second string) env {
	settings := f.kafka.Env().With(env{
		"SLUICE_GROUP_G_TYPE":        kind,
		"SLUICE_GROUP_G_SINKS":       "first,second",
		"SLUICE_GROUP_G_TOPICS":      f.topic,
		"SLUICE_GROUP_G_GROUP_ID":    f.topic,
		"SLUICE_GROUP_G_MAX_PENALTY": "2s",
		"SLUICE_GROUP_G_COMMIT_WAIT": "2s",
	})
	for name, path := range map[string]string{"FIRST": first, "SECOND": second} {
		kind := "file"
		if strings.HasPrefix(path, "hdfs:") {
			kind = "hdfs"
		}
		prefix := "SLUICE_SINK_" + name + "_"
		maps.Copy(settings, env{prefix + "TYPE": kind, prefix + "PATH": path + "/%Y", prefix + "ROLL_INTERVAL": "500ms"})
	}
	return settings
}

// passes returns a condition that keeps records coming, and holds once every
// partition has committed records that are newer than this call.
func (f *feed) passes(t *testing.T) func() error {
	ends := f.kafka.Ends(t, f.topic)
	return func() error {
		f.produce(t, 20)
		committed := f.kafka.Committed(t, f.topic, f.topic)
		for partition, end := range ends {
			if committed[partition] <= end {
				return fmt.Errorf("partition %d is at %d, want over %d", partition, committed[partition], end)
			}
		}
		return nil
	}
}

func commits(t *testing.T, worker *harness.Sluice, member string) float64 {
	t.Helper()
	return worker.Metrics(t).Sum("sluice_sink_commits_total", `member="`+member+`"`)
}
