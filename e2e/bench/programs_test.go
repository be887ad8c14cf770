//go:build bench

package bench

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"sluice/deployments/local"
	"sluice/e2e/harness"
)

const hourly = "/%Y/%m/%d/%H"

// format is one kind of output, as sluice and Flume are each told to write it.
type format struct {
	id, title   string
	name, codec string
	flume       []string
}

var (
	text    = format{"text", "text", "text", "none", []string{"hdfs.fileType=DataStream"}}
	parquet = format{"parquet", "Parquet", "parquet", "zstd", nil}

	lessUsedFormats = []format{
		{"gzip", "gzip text", "text", "gzip", []string{"hdfs.fileType=CompressedStream", "hdfs.codeC=gzip"}},
		{"sequence", "SequenceFile", "sequence", "none", []string{"hdfs.fileType=SequenceFile"}},
		{"avro", "Avro", "avro", "none", []string{"hdfs.fileType=DataStream", "serializer=avro_event"}},
	}
)

// sluice has default settings, but for where things are.
func (r *rig) sluice(b *testing.B, parts []harness.Env, args ...string) *meter {
	env := harness.Env{"SLUICE_AGENT_ID": harness.Name(b), "SLUICE_ADMIN_ADDR": local.FreeAddr(), "SLUICE_SCRATCH_DIR": b.TempDir()}
	if *profile != "" {
		env["SLUICE_ADMIN_PPROF"] = "true"
	}
	env = env.With(r.kafka.Env()).With(parts...)
	m := start(b, env, *binary, append([]string{"run"}, args...)...)
	if *profile != "" {
		keepProfiling(b, m, env["SLUICE_ADMIN_ADDR"])
	}
	return m
}

func (r *rig) once(b *testing.B, parts ...harness.Env) figures {
	return r.sluice(b, parts, "--once").untilExit(b)
}

func tailSource(glob, topic string) harness.Env {
	return harness.Env{"SLUICE_SOURCE_APP_TYPE": "tail", "SLUICE_SOURCE_APP_PATHS": glob, "SLUICE_SOURCE_APP_TOPIC": topic}
}

// hdfsSink stores a topic in the directory that is named after its group.
func (r *rig) hdfsSink(topic, group string, f format) harness.Env {
	return harness.Env{
		"SLUICE_SINK_LAKE_TYPE": "hdfs", "SLUICE_SINK_LAKE_TOPICS": topic, "SLUICE_SINK_LAKE_GROUP_ID": group,
		"SLUICE_SINK_LAKE_PATH": r.hdfs.URL + "/" + group + hourly, "SLUICE_SINK_LAKE_FORMAT": f.name, "SLUICE_SINK_LAKE_CODEC": f.codec,
	}
}

// flume is an agent on a Kafka channel, with the fastest settings that are known for it.
// Its wall clock starts when it has loaded them.
func (r *rig) flume(b *testing.B, topic, group string, parts ...string) *meter {
	channel := "a.channels=c\n" + properties("a.channels.c.",
		"type=org.apache.flume.channel.kafka.KafkaChannel", "kafka.bootstrap.servers="+r.kafka.Seeds(), "kafka.topic="+topic,
		"parseAsFlumeEvent=false", "kafka.consumer.group.id="+group, "kafka.consumer.auto.offset.reset=earliest",
		"kafka.consumer.max.poll.records=10000", "kafka.producer.compression.type=snappy",
		"kafka.producer.batch.size=524288", "kafka.producer.linger.ms=5")
	agent, err := local.StartFlume(local.FlumeOptions{Name: "a", Config: channel + strings.Join(parts, ""), JVM: local.JVM{Tuning: local.ForBenchmarks}})
	harness.Must(b, err)
	b.Cleanup(agent.Close)
	return &meter{Process: agent.Process, began: time.Now()}
}

func flumeSource(b *testing.B, file string, more ...string) string {
	return "a.sources=s\n" + properties("a.sources.s.", append(more,
		"type=TAILDIR", "channels=c", "filegroups=f", "filegroups.f="+file, "batchSize=10000",
		"positionFile="+filepath.Join(b.TempDir(), "positions.json"))...)
}

func (r *rig) flumeSinks(group string, f format) string {
	sinks := "a.sinks=k1 k2\n"
	for _, k := range []string{"k1", "k2"} {
		sinks += properties("a.sinks."+k+".", append([]string{
			"type=hdfs", "channel=c", "hdfs.path=" + r.hdfs.URL + "/" + group + hourly, "hdfs.filePrefix=" + k,
			"hdfs.useLocalTimeStamp=true", "hdfs.batchSize=10000", "hdfs.callTimeout=0", "hdfs.threadsPoolSize=1",
			"hdfs.rollInterval=0", "hdfs.rollCount=0", "hdfs.rollSize=134217728",
		}, f.flume...)...)
	}
	return sinks
}

// startJava starts a peer with a 2 GB heap and the collector that is made for throughput.
func startJava(b *testing.B, classpath local.Classpath, class string, args ...string) *meter {
	return start(b, nil, "java", append([]string{
		"-Xmx2g", "-XX:+UseParallelGC", "-Djava.io.tmpdir=" + b.TempDir(), "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
		"-cp", classpath.String(), class,
	}, args...)...)
}

func properties(prefix string, settings ...string) string {
	var all strings.Builder
	for _, s := range settings {
		fmt.Fprintln(&all, prefix+s)
	}
	return all.String()
}
