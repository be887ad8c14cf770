package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"sluice/bridge/config"
	"sluice/cmd/internal/cli"
)

// sluice runs a command line with exactly these variables, given as NAME=value.
func sluice(t *testing.T, env string, args ...string) (code int, stdout, stderr string) {
	t.Helper()
	config.Clear()
	defer config.Clear()
	for _, entry := range strings.Fields(env) {
		key, value, _ := strings.Cut(entry, "=")
		t.Setenv("SLUICE_"+key, value)
	}
	var out, errs strings.Builder
	return program().Execute(cli.Console{Stdout: &out, Stderr: &errs}, args), out.String(), errs.String()
}

func write(t *testing.T, name, text string) string {
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestCommandLines(t *testing.T) {
	for line, want := range map[string]struct {
		code int
		text string
	}{
		"":                          {cli.ExitUsage, "Usage:"},
		"--help":                    {cli.ExitDone, "Exit codes"},
		"help run":                  {cli.ExitDone, "--once"},
		"--version":                 {cli.ExitDone, "sluice dev"},
		"fly":                       {cli.ExitUsage, `no verb "fly"`},
		"run --twice":               {cli.ExitUsage, "sluice run --help"},
		"run now":                   {cli.ExitUsage, "takes no argument"},
		"run":                       {cli.ExitUsage, "SLUICE_KAFKA_BROKERS: is required"},
		"--env-file /missing check": {cli.ExitUsage, "/missing"},
		"demo /missing":             {cli.ExitUsage, "/missing"},
		"demo --lines 0":            {cli.ExitUsage, "--lines"},
	} {
		if code, stdout, stderr := sluice(t, "", strings.Fields(line)...); code != want.code || !strings.Contains(stdout+stderr, want.text) {
			t.Errorf("sluice %s: exit %d\n%s%s", line, code, stdout, stderr)
		}
	}
	for _, v := range verbs() {
		if code, stdout, _ := sluice(t, "", append(strings.Fields(v.Name), "--help")...); code != cli.ExitDone || !strings.Contains(stdout, "--env-file FILE") {
			t.Errorf("sluice %s --help: exit %d\n%s", v.Name, code, stdout)
		}
	}
}

func TestWrongSinksAndGroupsAreAllNamed(t *testing.T) {
	code, _, stderr := sluice(t, `KAFKA_BROKERS=kafka://broker ADMIN_ADDR=9480
		SINK_A_TYPE=hdfs SINK_A_PATH=s3://bucket/x SINK_A_TOPICS=a/b SINK_A_ROLL_INTERVAL=300 SINK_A_TIME_ZONE=Mars SINK_A_FILE_MODE=0444
		SINK_B_TYPE=file SINK_B_PATH=hdfs://nn/x SINK_B_ROLLSIZE=1
		SINK_C_TYPE=file SINK_C_PATH=/c/%Y SINK_C_TOPICS=t SINK_D_TYPE=file SINK_D_PATH=/c/%m
		GROUP_G_TYPE=failover GROUP_G_SINKS=c,d,e GROUP_G_TOPICS=t GROUP_G_SELECTOR=random
		SINK_L_TYPE=logger SINK_L_TOPICS=t SINK_L_GROUP_ID=sluice-g
		SOURCE_S_TYPE=tail SOURCE_S_PATHS=/x SOURCE_S_TOPIC=sluice-positions SOURCE_S_INTERCEPTORS=none`, "check")
	for _, variable := range strings.Fields(`KAFKA_BROKERS ADMIN_ADDR SINK_A_PATH SINK_A_TOPICS SINK_A_ROLL_INTERVAL SINK_A_TIME_ZONE SINK_A_FILE_MODE
		SINK_B_PATH SINK_B_TOPICS SINK_B_ROLLSIZE SINK_C_TOPICS SINK_D_PATH GROUP_G_SINKS GROUP_G_SELECTOR SINK_L_GROUP_ID
		KAFKA_POSITIONS_TOPIC SOURCE_S_INTERCEPTORS`) {
		if code != cli.ExitUsage || !strings.Contains(stderr, "\n  SLUICE_"+variable+": ") {
			t.Errorf("exit %d without %s:\n%s", code, variable, stderr)
		}
	}
}

func TestTheReadmesAgentPassesAnOfflineCheck(t *testing.T) {
	readme, err := os.ReadFile("../../README.md")
	variables := regexp.MustCompile(`(?m)^SLUICE_\w+=.*\n`).FindAllString(string(readme), -1)
	if err != nil || len(variables) != 12 {
		t.Fatal(variables, err)
	}
	code, stdout, stderr := sluice(t, "", "check", "--offline", "--env-file", write(t, "env", strings.Join(variables, "")))
	if !regexp.MustCompile(`about \d{4} files a day on 6 busy partitions.*merging leaves about 24 files a day`).MatchString(stdout) || code != cli.ExitDone {
		t.Errorf("exit %d\n%s%s", code, stdout, stderr)
	}
}

func TestDemoShipsNamedFilesAsBytes(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "100%d")
	odd, twin := write(t, "a,[b]*.log", "\ufeffone\r\n\r\n\xff\xfetwo"), write(t, "twin.log", "same\n")
	code, stdout, stderr := sluice(t, "KAFKA_BROKERS=nonsense", "demo", odd, "--dir", dir, twin, twin, write(t, "twin.log", "same\n"), write(t, "empty", ""))
	if code != cli.ExitDone || !strings.Contains(stdout, "5 lines read, 5 lines stored: the counts match") || !strings.Contains(stdout, "for trying things out") {
		t.Fatalf("exit %d\n%s%s", code, stdout, stderr)
	}
	files, _ := dataFiles(dir)
	var stored []byte
	for _, file := range files {
		data, _ := os.ReadFile(file)
		stored = append(stored, data...)
	}
	if !strings.Contains(string(stored), "one\n\n\xff\xfetwo\n") {
		t.Errorf("stored %q", stored)
	}
	if code, stdout, stderr := sluice(t, "", "demo", "--dir", dir, "--lines", "1000"); code != cli.ExitDone || !strings.Contains(stdout, "1,000 lines stored") {
		t.Errorf("a second demo in the directory: exit %d\n%s%s", code, stdout, stderr)
	}
}
