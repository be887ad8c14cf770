package main

import (
	"os/exec"
	"strings"
	"testing"

	"sluice/bridge/config"
	"sluice/cmd/internal/cli"
)

func TestNothingThatSinksNeedIsLinked(t *testing.T) {
	listed, err := exec.Command("go", "list", "-buildvcs=false", "-deps", ".").CombinedOutput()
	if err != nil || !strings.Contains(string(listed), "sluice/bridge/sources/tail\n") {
		t.Fatalf("go list: %v\n%s", err, listed)
	}
	for pkg := range strings.FieldsSeq(string(listed)) {
		for _, heavy := range []string{"iceberg", "arrow", "parquet", "hdfs", "metastore", "thrift", "kfake", "protocompile", "sluice/bridge/outputs"} {
			if strings.Contains(pkg, heavy) {
				t.Errorf("sluice-agent links %s; `go list -deps -f '{{.ImportPath}} {{.Imports}}' ./cmd/sluice-agent` shows through what", pkg)
			}
		}
	}
}

func TestCommandLines(t *testing.T) {
	const source = "KAFKA_BROKERS=localhost:9092 SOURCE_IN_TYPE=tail SOURCE_IN_PATHS=/var/log/x SOURCE_IN_TOPIC=logs "
	const refusal = ": sluice-agent runs only sources; use `sluice` for sinks and groups"
	for _, c := range []struct {
		env, line string
		code      int
		text      string
	}{
		{"", "--version", cli.ExitDone, "sluice-agent dev\n"},
		{"", "help run", cli.ExitDone, "Usage: sluice-agent run [flags]"},
		{"", "run --twice", cli.ExitUsage, "See `sluice-agent run --help`"},
		{"", "run", cli.ExitUsage, "`sluice-agent env` lists the variables"},
		{"", "env", cli.ExitDone, "SLUICE_SOURCE_<NAME>_FLUME_POSITION_FILE"},
		{"", "verify --deep", cli.ExitUsage, "no verb \"verify\"; use `sluice`"},
		{"", "offsets reset", cli.ExitUsage, "no verb \"offsets\"; use `sluice`"},
		{"ADMIN_ADDR=off", "health", cli.ExitUsage, "SLUICE_ADMIN_ADDR: must be"},
		{"KAFKA_BROKERS=localhost:9092", "run", cli.ExitUsage, "no source is configured"},
		{source, "check --offline", cli.ExitDone, "valid (sources: 1,"},
		{source + "SINK_LAKE_TYPE=hdfs", "run", cli.ExitUsage, "SLUICE_SINK_LAKE_TYPE" + refusal},
		{source + "GROUP_G_SINKS=a,b", "check", cli.ExitUsage, "SLUICE_GROUP_G_SINKS" + refusal},
		{source + "sink_lake_path=/x", "run", cli.ExitUsage, "SLUICE_sink_lake_path" + refusal},
		{source + "SOURCE_IN_PATH=/x", "run", cli.ExitUsage, "the nearest known variable is SLUICE_SOURCE_IN_PATHS"},
		// Kubernetes sets these beside a service called sluice-sink.
		{source + "SINK_SERVICE_HOST=10.0.0.1 SINK_PORT=tcp://10.0.0.1:9480", "check --offline", cli.ExitDone, "valid"},
	} {
		t.Run(c.line, func(t *testing.T) {
			config.Clear()
			for entry := range strings.FieldsSeq(c.env) {
				key, value, _ := strings.Cut(entry, "=")
				t.Setenv("SLUICE_"+key, value)
			}
			var out strings.Builder
			if code := program().Execute(cli.Console{Stdout: &out, Stderr: &out}, strings.Fields(c.line)); code != c.code || !strings.Contains(out.String(), c.text) {
				t.Errorf("with %q: exit %d, want %d and %q:\n%s", c.env, code, c.code, c.text, &out)
			}
		})
	}
}
