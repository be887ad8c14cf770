package outputs

import (
	"io"
	"strings"
	"testing"

	"github.com/rs/zerolog"

	"sluice/bridge/config"
	"sluice/bridge/metrics"
)

func TestIcebergSettings(t *testing.T) {
	for settings, want := range map[string]string{ // in the first problem or warning, or else in the sink's table and its location
		"":                                       "default.logs at file:///a",
		"TABLE_FORMAT=ICEBERG\r|FORMAT=Parquet":  "default.logs at file:///a",
		"TABLE=raw.%[topic]|PATH=/a/%[topic]":    "raw.1_web_logs at file:///a/1.Web-logs",
		"PARTITION_BY= Hours(at) , c|KEEP=7d":    "default.logs",
		"MERGE=true|KEEP=7d|DONE_LATENESS=5m":    "default.logs",
		"TABLE=":                                 "TABLE: is required",
		"FORMAT=avro":                            "FORMAT: must be parquet",
		"PARQUET_TIMESTAMPS=int96":               "PARQUET_TIMESTAMPS: must be int64",
		"TABLE_KEYS=dt":                          "TABLE_KEYS: has no effect on an Iceberg table",
		"TABLE_REGISTER=when_done":               "TABLE_REGISTER: has no effect on an Iceberg table",
		"DONE_MARKER=_SUCCESS":                   "DONE_MARKER: has no effect on an Iceberg table",
		"DONE_INTERVAL=1s":                       "DONE_INTERVAL: has no effect on an Iceberg table",
		"PATH=/a/%Y":                             "partition with SLUICE_SINK_A_PARTITION_BY",
		"PATH=/a/%[topic]":                       "an Iceberg table has one location",
		"TABLE=%[topic]":                         "each topic needs a location of its own",
		"PARTITION_BY=week(at)":                  "PARTITION_BY: ",
		"PARTITION_BY=country|KEEP=7d":           "KEEP: needs SLUICE_SINK_A_PARTITION_BY",
		"TABLE_HISTORY=0s":                       "TABLE_HISTORY: ",
		"TABLE_FORMAT=|TABLE=|PARTITION_BY=a":    "PARTITION_BY: has no effect unless",
		"TABLE_FORMAT=|TABLE=|TABLE_HISTORY=24h": "TABLE_HISTORY: has no effect unless",
	} {
		env := config.Environment{}
		for setting := range strings.SplitSeq("TYPE=file|TOPICS=1.Web-logs|PATH=/a|TABLE=logs|TABLE_FORMAT=iceberg|"+settings, "|") {
			name, value, _ := strings.Cut(setting, "=")
			if env["SLUICE_SINK_A_"+name] = value; value == "" {
				delete(env, "SLUICE_SINK_A_"+name)
			}
		}
		if got := describeIceberg(env); !strings.Contains(got, want) {
			t.Errorf("%q: got %q, want %q", settings, got, want)
		}
	}
}

func describeIceberg(env config.Environment) string {
	reader := env.NewReader()
	all := Read(reader, Resources{Registry: metrics.NewRegistry(zerolog.Nop()), Stdout: io.Discard, Memory: 1 << 20})
	defer all[0].Close()
	if warnings, err := reader.Finish(); err != nil {
		return err.Error()
	} else if len(warnings) > 0 {
		return warnings[0].String()
	}
	sink := all[0].FileSinks()[0].Iceberg
	table := sink.TableOf(all[0].Topics[0])
	return table.Name + " at " + sink.Root.URL(table.Dir)
}
