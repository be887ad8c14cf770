//go:build engines

package engines_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/deployments/local"
	"sluice/e2e/harness"
)

// The tables of the manual, the codecs and the types read the same once each directory's files are merged.
func TestMergedFilesInHiveAndSpark(t *testing.T) {
	s := &suite{manual: readManual(t), dir: t.TempDir(), sinks: harness.Env{}, queries: queries{}}
	if !t.Run("writing", func(t *testing.T) {
		s.kafka = harness.StartKafka(t, local.KafkaOptions{})
		s.produce(t, logsTopic, logRecords()...)
		s.addManualTables(t)
		s.addCodecs(t)
		s.addHadoopCodecs(t)
		s.addTypes(t)
		s.addOldFiles(t)
		for i := range s.count {
			s.sinks[fmt.Sprintf("SLUICE_SINK_S%d_ROLL_COUNT", i)] = "7"
		}
		harness.MustRun(t, s.kafka.Env().With(s.sinks), "run", "--once")
		s.addGrownFiles(t)
		t.Logf("%d files were merged", harness.MergeLocalTree(t, s.dir))
	}) {
		return
	}
	s.queries.check(t)
}

// addHadoopCodecs leaves out zstd, which needs Hadoop's native library.
func (s *suite) addHadoopCodecs(t *testing.T) {
	for _, format := range []string{"FORMAT=text", "FORMAT=json", "FORMAT=sequence"} {
		for _, codec := range []string{"gzip", "deflate", "snappy", "lz4"} {
			settings := format + " CODEC=" + codec
			dir := s.store(logsTopic, settings)
			for _, e := range everyEngine {
				s.ask(query{name: settings, definition: s.find(t, e, format), dir: dir, want: logRows(t, logsTopic, settings)}, e)
			}
		}
	}
}

// addOldFiles has the first release write Parquet, whose numbers Hive cannot read, and whose short decimals Spark cannot. A merge mends both.
func (s *suite) addOldFiles(t *testing.T) {
	const topic, records = "old", 53
	columns := slices.DeleteFunc(everyType(), func(c column) bool {
		return len(c.notIn[asParquet]) > 0 || c.name == "took" || c.name == "word" // whose bodies that release refuses
	})
	s.produceColumns(t, topic, columns, records)
	dir := s.dir + "/release"
	env := s.kafka.Env().With(s.sink("OLD", dir, topic, asParquet+" ROLL_COUNT=7 SCHEMA="+topic))
	if result := harness.RunBinary(t, harness.ReleaseBinary(t, harness.FirstRelease), env, "run", "--once"); result.Code != 0 {
		t.Fatalf("the release exited %d:\n%s", result.Code, result.Stderr)
	}
	s.ask(tableOf("of the first release", dir, asParquet, columns, records), everyEngine...)
}

// addGrownFiles stores each version of a growing schema in a run of its own, all in one hour.
func (s *suite) addGrownFiles(t *testing.T) {
	const topic = "grown"
	s.kafka.CreateTopic(t, topic, 1, nil)
	sinks := map[string]harness.Env{}
	for name, format := range map[string]string{"PARQUET": forHive, "AVRO": asAvro} {
		sinks[name] = s.sink(name, s.dir+"/"+strings.ToLower(name), topic, format+" CODEC=snappy "+jsonVersions().settings)
	}
	env := s.kafka.Env().With(slices.Collect(maps.Values(sinks))...)
	var want []row
	for _, version := range []int{0, 1, 2, 0} {
		body, read := jsonVersions().record(len(want), version, start)
		want = append(want, rowAt(0, read))
		s.kafka.Produce(t, topic, &kgo.Record{Value: body})
		harness.MustRun(t, env, "run", "--once")
	}
	for name := range sinks {
		s.queries.askPrinted(t, query{name: "three versions in " + name, want: want}, env, []string{"--sink", strings.ToLower(name), "--table", "t"})
	}
}
