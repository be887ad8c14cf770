package formats_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/e2e/harness"
)

const conflictWarning = "cannot be read as one table"

func schemaFile(t *testing.T, fields string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "schema.avsc")
	harness.Must(t, os.WriteFile(file, []byte(`{"type":"record","name":"R","fields":[`+fields+`]}`), 0o600))
	return file
}

func TestSettingsThatDoNotFitTheStoredFilesAreWarnedOf(t *testing.T) {
	kafka, hdfs := harness.Shared(t)
	t.Parallel()
	const at = `{"name":"at","type":{"type":"long","logicalType":"timestamp-millis"}},`
	asInt, asString := schemaFile(t, at+`{"name":"code","type":"int"}`), schemaFile(t, at+`{"name":"code","type":"string"}`)
	renamed := schemaFile(t, at+`{"name":"code_text","type":"string","aliases":["code"]}`)
	for _, format := range []string{"parquet", "avro"} {
		t.Run(format, func(t *testing.T) {
			topic, root := kafka.Topic(t, 1), "/"+harness.Name(t)
			with := func(settings ...string) harness.Env {
				return kafka.Env().With(sink("lake", topic, hdfs.URL+root+"/dt=%Y-%m-%d", append([]string{"FORMAT", format, "SCHEMA", asInt}, settings...)...))
			}
			expect := func(env harness.Env, command string, words ...string) string {
				t.Helper()
				result := harness.MustRun(t, env, strings.Fields(command)...)
				output := result.Stdout + result.Stderr
				if strings.Contains(output, conflictWarning) != (len(words) > 0) || strings.Contains(output, "so far cannot be read") {
					t.Errorf("%s must warn of %q:\n%s", command, words, output)
				}
				for _, word := range words {
					if !strings.Contains(output, word) {
						t.Errorf("%s does not say %q:\n%s", command, word, output)
					}
				}
				return output
			}
			kafka.Produce(t, topic, &kgo.Record{Value: []byte(`{"at":1,"code":200}`)}, &kgo.Record{Value: []byte(`{"at":2,"code":"E1"}`)})
			expect(with(), "run --once")
			expect(with("CODEC", "zstd"), "check")

			for _, command := range []string{"check", "run --once", "replay --dry-run"} {
				expect(with("SCHEMA", asString), command, root+"/dt=", "code", "as int, and new files have string", "aliases", "SLUICE_SINK_LAKE_PATH")
			}
			expect(with("FORMAT", "json", "SCHEMA", ""), "check", "the format "+format, "Set FORMAT")
			expect(with("SCHEMA", ""), "check", "typed columns", "Set SCHEMA")
			if format == "parquet" {
				expect(with("PARQUET_TIMESTAMPS", "int96"), "check", "int96 timestamp", "Hive 2 and 3")
			}

			if output := expect(with("SCHEMA", renamed), "replay"); !strings.Contains(output, "1 records stored, 0 still dead") {
				t.Errorf("the safe way did not store the dead letter:\n%s", output)
			}
			expect(with("SCHEMA", renamed), "check")

			kafka.Produce(t, topic, &kgo.Record{Value: []byte(`{"at":3,"code":"E2"}`)})
			running := harness.StartSluice(t, with("SCHEMA", asString), "run")
			harness.Until(t, "the warning is counted", func() bool {
				return running.Metrics(t).Sum("sluice_sink_discrepancies_total", `kind="format_conflict"`) == 1
			})
			running.Terminate(t)
		})
	}
}
