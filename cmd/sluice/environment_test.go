package main

import (
	"maps"
	"os"
	"strings"
	"testing"

	"sluice/bridge/config"
	"sluice/cmd/internal/cli"
)

func TestNoVerbLeavesTheEnvironmentChanged(t *testing.T) {
	file := write(t, "sluice.env", "SLUICE_SINK_A_TYPE=logger\nSLUICE_SINK_A_TOPICS=logs\nANOTHER_PROGRAMS=1\n")
	flume := write(t, "flume.properties", "a.sources=s\na.channels=c\na.channels.c.type=memory\n"+
		"a.sources.s.type=exec\na.sources.s.command=true\na.sources.s.channels=c\n")
	t.Setenv("SLUICE_KAFKA_BROKERS", " localhost:9092 ")
	t.Setenv("SLUICE_LOG_LEVEL", "ERROR")
	before := config.ProcessEnvironment()
	for _, args := range [][]string{
		{"check", "--offline", "--env-file", file},
		{"import", "--brokers", "localhost:9092", flume, "--env-file", file},
		{"demo", "--lines", "1", "--dir", t.TempDir(), "--env-file", write(t, "demo.env", "ANOTHER_PROGRAMS=1\n")},
	} {
		var out strings.Builder
		if code := program().Execute(cli.Console{Stdout: &out, Stderr: &out}, args); code != cli.ExitDone {
			t.Errorf("%s exited %d: %s", args[0], code, &out)
		}
		if !maps.Equal(before, config.ProcessEnvironment()) {
			t.Fatalf("%s has changed the environment", args[0])
		}
	}
}

func TestTheDemoRefusesSettingsThatItWouldNotUse(t *testing.T) {
	dir := t.TempDir()
	demo := func(env, file string) (int, string, string) {
		return sluice(t, env, "demo", "--lines", "1", "--dir", dir, "--env-file", write(t, "sluice.env", file))
	}
	code, stdout, stderr := demo("", "SLUICE_LOG_LEVEL=info\r\nsluice_sink_lake_format=parquet\r\n")
	if made, _ := os.ReadDir(dir); code != cli.ExitUsage || stdout != "" || len(made) > 0 ||
		!strings.Contains(stderr, "SLUICE_SINK_LAKE_FORMAT") || !strings.Contains(stderr, "sluice try FILE") {
		t.Errorf("with a sink's setting: exit %d\n%s%s", code, stdout, stderr)
	}
	if code, _, stderr := demo("", "SLUICE_LOG_LEVEL=info\n"); code != cli.ExitDone || !strings.Contains(stderr, `"level":"info"`) || strings.Contains(stderr, "note:") {
		t.Errorf("with a log level: exit %d\n%s", code, stderr)
	}
	if code, _, stderr := demo("KAFKA_BROKERS=nonsense", ""); code != cli.ExitDone || !strings.Contains(stderr, "not used, such as SLUICE_KAFKA_BROKERS") {
		t.Errorf("with a setting in the environment: exit %d\n%s", code, stderr)
	}
}

// A new verb must read its settings, refuse them, or say that it does not use them.
func TestNoVerbIgnoresAnEnvFileInSilence(t *testing.T) {
	file := write(t, "sluice.env", "SLUICE_ADMIN_ADDR=nonsense\n")
	needs := map[string][]string{
		"offsets reset": {"--to", "latest"}, "sources retire": {"web-1"}, "try": {write(t, "sample.log", "a\n")},
	}
	for _, v := range verbs() {
		_, _, stderr := sluice(t, "", append(append(strings.Fields(v.Name), needs[v.Name]...), "--env-file", file)...)
		if !strings.Contains(stderr, "SLUICE_ADMIN_ADDR") && !strings.Contains(stderr, "the settings in --env-file are not used") {
			t.Errorf("sluice %s says only %q; if that is about its arguments, add them to needs", v.Name, stderr)
		}
	}
}
