package main

import (
	"maps"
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
		{"check", "--offline"},
		{"import", "--brokers", "localhost:9092", flume},
		{"demo", "--lines", "1", "--dir", t.TempDir()},
	} {
		var out strings.Builder
		if code := program().Execute(cli.Console{Stdout: &out, Stderr: &out}, append(args, "--env-file", file)); code != cli.ExitDone {
			t.Errorf("%s exited %d: %s", args[0], code, &out)
		}
		if !maps.Equal(before, config.ProcessEnvironment()) {
			t.Fatalf("%s has changed the environment", args[0])
		}
	}
}
