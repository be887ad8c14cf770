package main

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/text/encoding/unicode"

	"sluice/cmd/internal/cli"
)

// lakeIn returns the variables of a file sink, with more settings as NAME=value.
func lakeIn(path, settings string) string {
	return "SINK_LAKE_TYPE=file SINK_LAKE_PATH=" + path + strings.ReplaceAll(" "+settings, " ", " SINK_LAKE_") + " "
}

func wantSchema(t *testing.T, env, line string, wantCode int, texts ...string) (stdout string) {
	t.Helper()
	code, stdout, stderr := sluice(t, env, append([]string{"schema"}, strings.Fields(line)...)...)
	for _, text := range texts {
		unwanted, isNegated := strings.CutPrefix(text, "!")
		if code != wantCode || strings.Contains(stdout+stderr, unwanted) == isNegated {
			t.Errorf("%s sluice schema %s: exit %d, want %d and %q\n%s%s", env, line, code, wantCode, text, stdout, stderr)
		}
	}
	return stdout
}

// TestTheManualsSchemaExamples runs the page's sessions, in which cat shows a file that later commands use.
func TestTheManualsSchemaExamples(t *testing.T) {
	page, err := os.ReadFile("../../docs/schema.md")
	if err != nil {
		t.Fatal(err)
	}
	t.Chdir(t.TempDir())
	steps := regexp.MustCompile("(?m)^\\$ (\\w+) (.*)\n((?:[^$`].*\n)*)").FindAllStringSubmatch(string(page), -1)
	for _, step := range steps {
		if program, args, shown := step[1], step[2], step[3]; program == "cat" {
			if err := os.WriteFile(args, []byte(shown), 0o600); err != nil {
				t.Fatal(err)
			}
		} else if code, stdout, stderr := sluice(t, "", strings.Fields(args)...); code != cli.ExitDone || stderr+stdout != shown {
			t.Errorf("sluice %s: exit %d\n%s%s", args, code, stderr, stdout)
		}
	}
	if len(steps) < 4 {
		t.Errorf("%d commands were found", len(steps))
	}
}

func TestSchemaFromFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "{\"a\":1}\n{\"é\":\"x\",\"a\":2.5}\n"
	want := wantSchema(t, "", write(t, "clean", clean), cli.ExitDone, `"double"`, "!note:")
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for _, text := range []string{"\ufeff" + clean, "\ufeff\r\n" + strings.ReplaceAll(clean, "\n", "\r\n \t\r\n"), strings.TrimSpace(clean), utf16} {
		if got := wantSchema(t, "", write(t, "variant", text), cli.ExitDone, "!note:"); got != want {
			t.Errorf("%q gives\n%s", text, got)
		}
	}

	stdin, err := os.Open(write(t, "stdin", clean))
	if err != nil {
		t.Fatal(err)
	}
	defer func(before *os.File) { os.Stdin = before; stdin.Close() }(os.Stdin)
	os.Stdin = stdin
	wantSchema(t, "", "-", cli.ExitDone, want)
}

func TestSchemaFromBadFiles(t *testing.T) {
	var wide []string
	for i := range 1001 {
		wide = append(wide, fmt.Sprintf(`"f%d":1`, i))
	}
	for _, c := range []struct {
		text string
		code int
		want string
	}{
		{"{\"a\":1}\n\n{\"a\":\n[]\n", cli.ExitDone, "2 of 3 lines did not parse, and added no column; the first is line 3: the body is not valid JSON"},
		{`{"a":1,"a":2}`, cli.ExitDone, "1 lines fit no schema within the limits, and need EVOLVE=true; the first is line 1"},
		{"{" + strings.Join(wide, ",") + "}", cli.ExitDone, `the field "f1000" is not in the schema`},
		{"\n \n", cli.ExitFailed, "no lines"},
		{"GET /\n", cli.ExitFailed, "configure a sink with PARSE"},
		{`{"a":null}`, cli.ExitFailed, "no field of the 1 lines has a value"},
		{"{\"a\":1}\n" + strings.Repeat("x", 17<<20), cli.ExitFailed, "line 2 is over 16 MiB"},
		{strings.Repeat(`{"a":`, 100), cli.ExitFailed, "nested over 64 levels"},
	} {
		wantSchema(t, "", write(t, "lines", c.text), c.code, c.want)
	}
	wantSchema(t, "", "--records 1 "+write(t, "lines", "{\"a\":1}\n{\"b\":1}\n"), cli.ExitDone, `"a"`, `!"b"`, "!note:")
}

func TestSchemaFollowsTheSink(t *testing.T) {
	fixed := "TOPICS=t FORMAT=avro SCHEMA=" + write(t, "s.avsc", "\ufeff"+`{"type":"record","name":"Order","fields":[{"name":"id","type":"int"}]}`)
	lines, pairs := write(t, "lines", `{"id":1,"ts":1772694489,"dt":"x"}`), write(t, "pairs", "n=1 m=2\nn=abc m=-\n")
	for _, c := range []struct{ path, settings, line, wants string }{
		{"/l/dt=%Y", fixed, "", `"name":"Order"|!dt`},
		{"/l/dt=%Y", fixed + " RECORD_COLUMNS=offset", "--as HIVE", "`id` INT|`kafka_offset` BIGINT|avro.schema.literal|TABLE `lake`"},
		{"/l/dt=%Y", fixed + " RECORD_COLUMNS=offset", lines, `"int"|"ts"|!kafka_offset`},
		{"/l/dt=%Y", fixed, lines, `"int"|"ts"`},
		{"/l/dt=%Y", "TOPICS=t FORMAT=parquet EVOLVE=true TIME_FIELD=ts RECORD_COLUMNS=key", lines + " --as hive", "`ts` TIMESTAMP|`dt_2`|`kafka_key`|`sluice_rescued`|Hive 2 and 3"},
		{"/l/%Y", "TOPICS=t FORMAT=parquet PARSE=logfmt", pairs, `"n","type":["null","string"]|"m","type":["null","long"]`},
		{"/l/%Y", `TOPICS=t FORMAT=parquet PARSE=regex PARSE_PATTERN=(?P<user>\w+)`, "--as spark", "`user` STRING|`dir0` STRING|ADD PARTITION"},
		{"/l/topic=%[topic]/h=%H", "TOPICS=a,b FORMAT=parquet", "--as spark", "BY (`topic` STRING, `h` STRING)|'file:///l';|!  `topic`"},
		{"/l/topic=%[topic]/h=%H", "TOPICS=a,B.c FORMAT=parquet", "--as spark --topic B.c", "TABLE `b_c`|BY (`h` STRING)|'file:///l/topic=B.c';"},
		{"/l", "TOPICS=t", "--as hive --table db.raw", "TABLE `db`.`raw`|`line` STRING|TEXTFILE|!PARTITIONED"},
		{"/l", "TOPICS=t FORMAT=json", "--as spark", "`time` BIGINT|USING json"},
	} {
		wantSchema(t, lakeIn(c.path, c.settings), c.line, cli.ExitDone, strings.Split(c.wants, "|")...)
	}
	wantSchema(t, "SINK_A_TYPE=hdfs SINK_A_TOPICS=t SINK_A_PATH=hdfs://127.0.0.1:1,127.0.0.1:2/a,b", "--as hive", cli.ExitDone, "'hdfs:///a,b'", "list of NameNodes")
}

func TestSchemaUsage(t *testing.T) {
	lines, other := write(t, "lines", `{"a":1}`), "SINK_B_TYPE=file SINK_B_PATH=/b SINK_B_TOPICS=t SINK_L_TYPE=logger SINK_L_TOPICS=t"
	for _, c := range []struct{ env, line, want string }{
		{"", "", "no hdfs or file sink is configured"},
		{"", "/missing", "/missing"},
		{"", "a b", "it takes one file"},
		{"", "--infer --topic t", "SLUICE_KAFKA_BROKERS: is required"},
		{"", lines + " --as sql", "not one of avro, hive and spark"},
		{"", lines + " --as hive --table a-b", "not a table's name"},
		{"", lines + " --records 1000001", "from 1 to 1000000"},
		{lakeIn("/l", "TOPICS=t") + other, "", "name one with --sink"},
		{other, "--sink l", "is a logger"},
		{other, "--sink b --topic u", `does not read topic "u"`},
		{other, lines + " --as hive", "FORMAT=text, whose files hold no inferred columns"},
		{lakeIn("/l/%[topic]", "TOPICS_PATTERN=.* FORMAT=avro EVOLVE=true"), "", "name one with --topic"},
		{lakeIn("/l", "TOPICS=t FORMAT=avro PARSE=registry REGISTRY_URL=http://127.0.0.1:1"), lines, "use --infer"},
	} {
		wantSchema(t, c.env, c.line, cli.ExitUsage, c.want)
	}
}

func TestSchemaOfATopic(t *testing.T) {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "a", "b", "empty"))
	if err != nil {
		t.Fatal(err)
	}
	defer cluster.Close()
	client, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	for _, r := range [][2]string{{"a", `{"old":1}`}, {"a", "torn"}, {"a", `{"new":true}`}, {"b", `{"other":"x"}`}} {
		if err := client.ProduceSync(t.Context(), &kgo.Record{Topic: r[0], Value: []byte(r[1])}).FirstErr(); err != nil {
			t.Fatal(err)
		}
	}
	kafka := "KAFKA_BROKERS=" + cluster.ListenAddrs()[0] + " ADMIN_ADDR=127.0.0.1:0 "
	sink := kafka + lakeIn(t.TempDir()+"/%[topic]", "TOPICS=a,b FORMAT=parquet EVOLVE=true")
	wantSchema(t, kafka, "--infer --topic a --records 2", cli.ExitDone, `"new"`, `!"old"`, "1 of 2 records did not parse", "offset 1 of partition 0")
	wantSchema(t, kafka, "--infer --topic empty", cli.ExitFailed, "no committed record")
	wantSchema(t, kafka, "--infer --topic missing", cli.ExitFailed, `there is no topic "missing"`)
	wantSchema(t, sink+"SINK_LAKE_ENCODING=flume", "--infer --topic b", cli.ExitFailed, "not a Flume event")
	wantSchema(t, sink, "--topic a", cli.ExitFailed, "has recorded no schema")
	inferred := wantSchema(t, sink, "--infer --topic a", cli.ExitDone, `"old"`, `"new"`, "sluice_rescued")
	if groups, err := kadm.NewClient(client).ListGroups(t.Context()); err != nil || len(groups) > 0 {
		t.Errorf("groups %v: %v", groups, err)
	}

	if code, _, stderr := sluice(t, sink, "run", "--once"); code != cli.ExitDone {
		t.Fatal(stderr)
	}
	wantSchema(t, sink, "--topic a", cli.ExitDone, inferred)
	wantSchema(t, sink, "--topic b", cli.ExitDone, `"other"`, `!"new"`)
}
