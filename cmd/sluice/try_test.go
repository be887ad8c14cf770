package main

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"sluice/cmd/internal/cli"
)

// shown is one line of try's or peek's JSON.
type shown struct {
	Event                              int
	Topic, Sink, Body, Key             string
	BodyBase64                         []byte `json:"body_base64"`
	Time                               time.Time
	Headers                            map[string]string
	Row                                json.RawMessage
	Directory, Filtered, Dropped, Dead string
}

// showJSON runs a verb that must succeed.
func showJSON(t *testing.T, env string, args ...string) (events []shown, stderr string) {
	t.Helper()
	code, stdout, stderr := sluice(t, env, append(args, "--json")...)
	if code != cli.ExitDone {
		t.Fatalf("%s sluice %s: exit %d\n%s%s", env, args, code, stdout, stderr)
	}
	for line := range strings.Lines(stdout) {
		var e shown
		if err := json.Unmarshal([]byte(line), &e); err != nil {
			t.Fatal(line, err)
		}
		events = append(events, e)
	}
	return events, stderr
}

func bodiesOf(events []shown) string {
	var bodies []string
	for _, e := range events {
		bodies = append(bodies, e.Body)
	}
	return strings.Join(bodies, "|")
}

// appSource returns the variables of a source for the topic logs, with more settings as NAME=value.
func appSource(settings string) string {
	return "SOURCE_APP_TOPIC=logs" + strings.ReplaceAll(" "+settings, " ", " SOURCE_APP_") + " "
}

func TestTheManualsTryExample(t *testing.T) {
	page, err := os.ReadFile("../../docs/inspect.md")
	if err != nil {
		t.Fatal(err)
	}
	t.Chdir(t.TempDir())
	steps := regexp.MustCompile("(?m)^\\$ (cat|sluice try) (.*)\n((?:[^$`].*\n)*)").FindAllStringSubmatch(string(page), -1)
	for _, step := range steps {
		if program, args, printed := step[1], step[2], step[3]; program == "cat" {
			if err := os.WriteFile(args, []byte(printed), 0o600); err != nil {
				t.Fatal(err)
			}
		} else if code, stdout, stderr := sluice(t, "", strings.Fields("try "+args)...); code != cli.ExitDone || stdout+stderr != printed {
			t.Errorf("sluice try %s: exit %d\n%s%s", args, code, stdout, stderr)
		}
	}
	if len(steps) < 3 {
		t.Errorf("%d commands were found", len(steps))
	}
}

// watchedPort returns an address that is in use, and fails the test if anything has connected to it.
func watchedPort(t *testing.T) string {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		defer listener.Close()
		_ = listener.SetDeadline(time.Now().Add(20 * time.Millisecond))
		if conn, err := listener.Accept(); err == nil {
			conn.Close()
			t.Error("a configured address was contacted")
		}
	})
	return listener.Addr().String()
}

func TestTryTakesASampleAsEachSourceWouldAndLeavesAllAlone(t *testing.T) {
	port, ran := watchedPort(t), filepath.Join(t.TempDir(), "ran")
	others := "KAFKA_BROKERS=" + port + " KAFKA_TLS_CA_FILE=/missing ADMIN_ADDR=" + port + " SINK_LAKE_TYPE=hdfs SINK_LAKE_TOPICS=logs SINK_LAKE_PATH=hdfs://" + port + "/t " +
		"SINK_LAKE_TABLE_FORMAT=iceberg SINK_LAKE_TABLE=db.t SINK_LAKE_CATALOG=thrift://" + port + " SINK_LAKE_EVOLVE=true SINK_LAKE_PARSE=logfmt "
	listen := " LISTEN=tcp://" + port
	for settings, want := range map[string]string{
		"TYPE=tail PATHS=/missing START=end EXCLUDE=* MULTILINE_START=^a":    "a=1\nb=2|a=3",
		"TYPE=spool DIR=/missing ON_COMPLETE=delete INCLUDE_PATTERN=other":   "a=1|b=2|a=3",
		"TYPE=spool DIR=/missing SETTLE_TIME=1h ENCODING=raw RECURSIVE=true": "a=1|b=2|a=3",
		"TYPE=exec COMMAND=>" + ran:                                          "a=1|b=2|a=3",
		"TYPE=syslog TLS_CERT_FILE=/missing TLS_KEY_FILE=/missing" + listen:  "a=1|b=2|a=3",
		"TYPE=syslog LISTEN=udp://" + port:                                   "a=1|b=2|a=3",
		"TYPE=netcat ACK=false" + listen:                                     "a=1|b=2|a=3",
		"TYPE=http TOKEN=secret" + listen:                                    "a=1|b=2|a=3",
		"TYPE=avro" + listen:                                                 "a=1|b=2|a=3",
	} {
		sample := write(t, "a,[b]*.log.COMPLETED", "\ufeffa=1\r\nb=2\r\na=3")
		if err := os.WriteFile(sample+".1", []byte("a=rotated\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		events, stderr := showJSON(t, others+appSource(settings), "try", sample)
		if bodiesOf(events) != want || events[len(events)-1].Directory != "hdfs://"+port+"/t/data" || strings.Contains(stderr, `"level"`) {
			t.Errorf("%s: got %+v\n%s", settings, events, stderr)
		}
		if left, _ := os.ReadDir(filepath.Dir(sample)); len(left) != 2 || left[0].Name() != filepath.Base(sample) {
			t.Errorf("%s: the sample's directory holds %v", settings, left)
		}
	}
	if _, err := os.Stat(ran); err == nil {
		t.Error("the command was run")
	}
}

func TestTryShowsWhatEachSourceMakesOfItsInput(t *testing.T) {
	const listen = " LISTEN=tcp://127.0.0.1:0"
	long := strings.Repeat("x", 1025)
	for _, c := range []struct{ settings, flags, sample, bodies, header, note string }{
		{"TYPE=syslog KEEP_FIELDS=none" + listen, "", "<13>1 2024-03-05T07:08:09Z web - - - - hi\n7 <13>two", "- - - - hi|<13>two", "host=web", ""},
		{"TYPE=syslog LISTEN=udp://127.0.0.1:0", "", "3 two and more\n\nlast", "3 two and more|last", "flume.syslog.status=Invalid", ""},
		{"TYPE=http" + listen, "", `[{"headers":{"a":"b"},"body":"text"}]`, "text", "a=b", ""},
		{"TYPE=http" + listen, "", "[10:00] one\n[10:01] two\n", "[10:00] one|[10:01] two", "", ""},
		{"TYPE=http" + listen, "--content-type text/plain", "[1] one\n", "[1] one", "", ""},
		{"TYPE=netcat MAX_EVENT_SIZE=1KiB" + listen, "", "one\n" + long + "\nthree\n", "one|three", "", "line 2 is refused"},
		{"TYPE=exec COMMAND=false MAX_EVENT_SIZE=1KiB", "", long, long[1:] + "|x", "split=first", ""},
		{"TYPE=tail PATHS=/missing ENCODING=flume OFFSET_HEADER=at", "", "one\n", "one", "at=0", "no configured sink reads logs"},
		{"TYPE=tail PATHS=/missing", "", "", "", "", "events: 0"},
		{"TYPE=tail PATHS=/missing", "--limit 2", "1\n2\n", "1|2", "", "shown there\nevents: 2"},
		{"TYPE=tail PATHS=/missing", "--limit 2", strings.Repeat("1\n", 1<<20), "1|1", "", "goes on after event 2"},
		{"TYPE=netcat" + listen, "--limit 2", strings.Repeat("1\n", 1<<20), "1|1", "", "shown there\nnote: the sample goes on after event 2"},
	} {
		events, stderr := showJSON(t, appSource(c.settings), append(strings.Fields("try "+c.flags), write(t, "sample", c.sample))...)
		name, value, _ := strings.Cut(c.header, "=")
		if bodiesOf(events) != c.bodies || name != "" && events[0].Headers[name] != value || !strings.Contains(stderr, c.note) {
			t.Errorf("%s: got %+v\n%s", c.settings, events, stderr)
		}
	}
}

func TestTryKeepsTheSamplesPathAndADamagedSample(t *testing.T) {
	var packed bytes.Buffer
	zip := gzip.NewWriter(&packed)
	fmt.Fprintln(zip, "one")
	zip.Close()
	for _, source := range []string{"TYPE=tail PATHS=/missing", "TYPE=spool DIR=/missing"} {
		env, sample := appSource(source+" FILE_HEADER=path"), write(t, "app.log.gz", packed.String())
		t.Chdir(filepath.Dir(sample))
		if events, _ := showJSON(t, env, "try", "app.log.gz"); bodiesOf(events) != "one" || events[0].Headers["path"] != sample {
			t.Errorf("%s: got %+v", source, events)
		}
		damaged := write(t, "cut.gz", packed.String()[:packed.Len()-6])
		code, _, stderr := sluice(t, env, "try", damaged)
		if _, err := os.Stat(damaged); err != nil || code != cli.ExitFailed || !strings.Contains(stderr, damaged) {
			t.Errorf("%s: exit %d, %v\n%s", source, code, err, stderr)
		}
	}
}

func TestTryReadsStandardInputAndLeavesNoCopy(t *testing.T) {
	stdin, err := os.Open(write(t, "piped", "one\ntwo"))
	if err != nil {
		t.Fatal(err)
	}
	defer func(own *os.File) { os.Stdin = own; stdin.Close() }(os.Stdin)
	temporary := t.TempDir()
	t.Setenv("TMPDIR", temporary)
	os.Stdin = stdin
	events, _ := showJSON(t, appSource("TYPE=spool DIR=/missing"), "try", "-")
	if left, _ := os.ReadDir(temporary); bodiesOf(events) != "one|two" || len(left) > 0 {
		t.Errorf("got %+v, and left %v", events, left)
	}
}

func TestTryChoosesSourcesAndSinks(t *testing.T) {
	sample := write(t, "sample", `{"level":"ERROR"}`+"\n")
	const (
		logger  = "SINK_LOG_TYPE=logger SINK_LOG_TOPICS=alerts "
		pattern = "SINK_ALL_TYPE=file SINK_ALL_PATH=/all/%[topic] SINK_ALL_TOPICS_PATTERN=a.* SINK_ALL_ENCODING=flume "
		group   = "GROUP_G_TYPE=failover GROUP_G_TOPICS=logs GROUP_G_SINKS=a,b SINK_A_TYPE=file SINK_A_PATH=/a SINK_B_TYPE=file SINK_B_PATH=/b "
		second  = "SOURCE_WEB_TYPE=exec SOURCE_WEB_COMMAND=false SOURCE_WEB_TOPIC=web "
	)
	lake, app := lakeIn("/lake", "TOPICS=logs"), appSource("TYPE=exec COMMAND=false")
	routed := appSource("TYPE=exec COMMAND=false INTERCEPTORS=level ROUTE_HEADER=level ROUTES=ERROR=alerts,ERROR=logs") +
		`INTERCEPTOR_LEVEL_TYPE=regex_extractor INTERCEPTOR_LEVEL_PATTERN=([A-Z]+) INTERCEPTOR_LEVEL_HEADERS=level `
	table := lakeIn("/lake", "TOPICS=logs TABLE_FORMAT=iceberg TABLE=db.t")
	for _, c := range []struct {
		env, flags string
		code       int
		want       string
	}{
		{"", "", cli.ExitDone, "event 1, topic sample\n"},
		{lake, "", cli.ExitDone, "each line is a record of topic logs"},
		{lake + logger, "", cli.ExitUsage, "any of the sinks lake, log"},
		{lake + logger, "--sink LOG", cli.ExitDone, "topic alerts, sink log\n"},
		{pattern, "", cli.ExitUsage, "name the sample's with --topic"},
		{pattern + app, "--topic audit", cli.ExitDone, "file:///all/audit"},
		{lake, "--topic a/b", cli.ExitUsage, `"a/b" cannot be a topic`},
		{lake + app + second, "", cli.ExitUsage, "any of the sources app, web"},
		{lake + app + second, "--source WEB", cli.ExitDone, "no configured sink reads web"},
		{lake + app + second, "--source web --sink lake", cli.ExitUsage, "lake does not read web"},
		{lake + app, "--source db", cli.ExitUsage, `no source "db"; it has app`},
		{lake + app, "--sink sea", cli.ExitUsage, `no sink or group "sea"`},
		{lake + app, "--no-sink", cli.ExitDone, "event 1, topic logs\n"},
		{lake + logger + routed, "", cli.ExitDone, "(?s)event 1, topic alerts, sink log\n.*event 1, topic logs, sink lake\n"},
		{group + app, "", cli.ExitDone, "(?s)file:///a\n.*file:///b\n"},
		{group + app, "--sink b", cli.ExitDone, "^event 1, topic logs, sink b\n"},
		{lake + app + "SINK_LAKE_ENCODING=flume", "", cli.ExitDone, "dead +the value is not a Flume event"},
		{lake + app + "SINK_LAKE_ROLL_COUNT=1", "", cli.ExitDone, "note: SLUICE_SINK_LAKE_ROLL_COUNT: makes tiny files"},
		{lake + app + "SINK_LAKE_FORMAT=orc", "", cli.ExitUsage, "SLUICE_SINK_LAKE_FORMAT"},
		{table, "", cli.ExitDone, "its rows are not shown"},
		{table + "SINK_LAKE_EVOLVE=true SINK_LAKE_PARTITION_BY=level", "", cli.ExitDone, "file:///lake/data/level=ERROR\n"},
		{appSource("TYPE=http FORMAT=flume LISTEN=tcp://127.0.0.1:0"), "", cli.ExitFailed, "answers 400 .* not a JSON array"},
		{app, "--content-type text/plain", cli.ExitUsage, "except on an http source"},
		{app, "--source app --topic logs", cli.ExitUsage, "leave out one"},
		{app, "--limit 100001", cli.ExitUsage, "from 1 to 100000"},
		{app, "another", cli.ExitUsage, "takes one file"},
	} {
		code, stdout, stderr := sluice(t, c.env, append(strings.Fields("try "+c.flags), sample)...)
		if code != c.code || !regexp.MustCompile(c.want).MatchString(stdout+stderr) {
			t.Errorf("%s sluice try %s: exit %d, want %d and %q\n%s%s", c.env, c.flags, code, c.code, c.want, stdout, stderr)
		}
	}
	for name, want := range map[string]string{"/missing": "no such file", t.TempDir(): "is a directory", write(t, ".hidden", "x"): "begins with a dot"} {
		if code, _, stderr := sluice(t, appSource("TYPE=spool DIR=/missing"), "try", name); code != cli.ExitUsage || !strings.Contains(stderr, want) {
			t.Errorf("sluice try %s: exit %d\n%s", name, code, stderr)
		}
	}
}

func TestNoEventSteersTheTerminal(t *testing.T) {
	const odd = "\x1b[2J\u009b\u202e\x7f"
	quoted, _ := json.Marshal(odd)
	sample := write(t, odd+"\xff", fmt.Sprintf("{\"at\":1700000000,%s:%[1]s,\"v\":%[1]s}\n{\"at\":%[1]s}\n%s\xff\n", quoted, odd))
	env := appSource("TYPE=tail PATHS=/missing BASENAME_HEADER=name KEY_HEADER=name") + lakeIn("/lake/%{name}/%[field:v]", "TOPICS=logs FORMAT=avro EVOLVE=true TIME_FIELD=at")
	for _, flag := range []string{"--json=false", "--json"} {
		code, stdout, stderr := sluice(t, env, "try", flag, sample)
		steers := func(r rune) bool { return r != '\n' && unicode.In(r, unicode.Cc, unicode.Bidi_Control) }
		if all := stdout + stderr; code != cli.ExitDone || strings.ContainsFunc(all, steers) || !utf8.ValidString(all) || !strings.Contains(all, `\u202e`) {
			t.Errorf("%s: exit %d\n%q", flag, code, all)
		}
	}
	events, _ := showJSON(t, env, "try", sample)
	if len(events) != 3 || events[0].Directory == "" || string(events[2].BodyBase64) != odd+"\xff" || events[0].Headers["name#base64"] == "" {
		t.Errorf("got %+v", events)
	}
}
