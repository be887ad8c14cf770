//go:build bench

// Package bench runs sluice beside Flume, Flink, Kafka Connect and kcat on real Kafka and
// HDFS. docs/performance.md has the method and the figures.
package bench

import (
	"context"
	_ "embed"
	"flag"
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/deployments/local"
	"sluice/e2e/harness"
)

var (
	lines   = flag.Int("lines", 5_000_000, "lines in the log; there are four events for five lines")
	rounds  = flag.Int("rounds", 3, "runs of each program, of which the median counts")
	only    = flag.String("only", "", "a pattern for the programs to run, such as sluice")
	binary  = flag.String("sluice", "../../bin/sluice", "the binary to measure")
	plot    = flag.String("plot", "", "an SVG file to draw the comparison into")
	profile = flag.String("profile", "", "a folder for CPU profiles of sluice's runs, whose figures then do not count")
)

const partitions = 4

//go:embed Digest.java
var digestSource []byte

// rig is the servers and the input that all runs share.
type rig struct {
	kafka  *harness.Kafka
	hdfs   *harness.HDFS
	log    input
	filled map[string]filled
	reader local.Classpath
	tables []table
}

// Benchmark runs each section that -bench selects. One that fails does not stop the others.
func Benchmark(b *testing.B) {
	r := newRig(b)
	b.Run("text", r.textToHDFS)
	b.Run("json", r.jsonToParquet)
	b.Run("registry", r.registryToParquet)
	b.Run("combined", r.accessLogToParquet)
	b.Run("whole", r.wholePath)
	b.Run("source", r.fileToKafka)
	b.Run("patterns", r.patterns)
	b.Run("iceberg", r.jsonToIceberg)
	b.Run("formats", r.otherFormats)
	b.Run("latency", r.latency)
	b.Run("idle", r.idle)
	b.Run("idlepartitions", r.idlePartitions)
	b.Run("topics", r.moreTopics)
	b.Run("columns", r.moreColumns)
	b.Run("merge", r.moreFilesToMerge)
	b.Run("agents", r.moreAgents)
	b.Run("bytes", r.moreBytes)
	b.Run("partitions", r.morePartitions)
	b.Run("files", r.moreFiles)
	b.Run("connections", r.moreConnections)
	b.Run("workers", func(b *testing.B) { r.moreWorkers(b, r.logTopic(b)) })
	if *plot != "" {
		harness.Must(b, draw(*plot, r.tables))
	}
}

func newRig(b *testing.B) *rig {
	r := &rig{log: newInput(b, *lines, 1), filled: map[string]filled{}}
	jvm := local.JVM{Tuning: local.ForBenchmarks}
	r.kafka, r.hdfs = harness.StartBoth(b,
		local.KafkaOptions{JVM: jvm, Properties: map[string]string{"log.segment.delete.delay.ms": "0"}}, local.HDFSOptions{JVM: jvm})
	jars, err := local.HadoopJars()
	harness.Must(b, err)
	r.reader, err = jars.Compile("Digest", digestSource)
	harness.Must(b, err)
	fmt.Printf("A log of %d lines, %.2f GB, and %d events\n", *lines, r.log.gigabytes(), eventCount())
	return r
}

func (r *rig) drop(b *testing.B, topic string) {
	_, err := r.kafka.Admin.DeleteTopic(harness.Context(b), topic)
	harness.Must(b, err)
}

// follow hands a topic's committed records to each, until that returns false.
func (r *rig) follow(ctx context.Context, topic string, each func(*kgo.Record) bool) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(r.kafka.Addrs...), kgo.ConsumeTopics(topic),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords())
	if err != nil {
		return err
	}
	defer client.Close()
	for {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return err
		}
		for record := range fetches.RecordsAll() {
			if !each(record) {
				return nil
			}
		}
	}
}

// checkTopic requires that a topic holds exactly the wanted lines, and deletes it.
func (r *rig) checkTopic(b *testing.B, topic string, want digest) {
	var got digest
	left := r.kafka.Ends(b, topic).Sum()
	harness.Must(b, r.follow(harness.Context(b), topic, func(record *kgo.Record) bool {
		if !record.Attrs.IsControl() {
			got.add(record.Value)
		}
		left--
		return left > 0
	}))
	if got != want {
		b.Fatalf("topic %s holds %+v, and the input %+v", topic, got, want)
	}
	r.drop(b, topic)
}

// checkFiles requires that Hadoop reads exactly the wanted lines in a directory.
// It deletes the directory, and returns the bytes that were stored there.
func (r *rig) checkFiles(b *testing.B, dir string, f format, want digest) (stored int64) {
	out, err := local.Output(r.hdfs.Command(r.reader, "Digest", f.name, r.hdfs.URL+dir))
	harness.Must(b, err)
	var got digest
	_, err = fmt.Sscan(out, &got.lines, &got.sum, &stored)
	harness.Must(b, err)
	if got != want {
		b.Fatalf("%s holds %+v, and the input %+v", dir, got, want)
	}
	harness.Must(b, r.hdfs.Client(b).RemoveAll(dir))
	return stored
}
