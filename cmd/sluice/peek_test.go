package main

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/cmd/internal/cli"
	"sluice/internal/registry/registrytest"
)

// brokerWithLogs returns the variables of a broker that has the topics logs and empty, and what produces to logs.
func brokerWithLogs(t *testing.T) (env string, produce func(bodies ...string)) {
	broker, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "logs", "empty"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(broker.Close)
	client, err := kgo.NewClient(kgo.SeedBrokers(broker.ListenAddrs()...), kgo.DefaultProduceTopic("logs"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	return "ADMIN_ADDR=off KAFKA_BROKERS=" + broker.ListenAddrs()[0] + " ", func(bodies ...string) {
		for _, body := range bodies {
			if err := client.ProduceSync(t.Context(), kgo.StringRecord(body)).FirstErr(); err != nil {
				t.Fatal(err)
			}
		}
	}
}

func namesBelow(dir string) (names []string) {
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		names = append(names, path)
		return err
	})
	return names
}

func TestPeekGoesByStoredColumnsAndAddsNone(t *testing.T) {
	for _, settings := range []string{"FORMAT=avro", "TABLE_FORMAT=iceberg TABLE=db.t"} {
		kafka, produce := brokerWithLogs(t)
		dir := t.TempDir()
		env := kafka + lakeIn(dir, "TOPICS=logs EVOLVE=true "+settings)
		produce(`{"n":1}`)
		events, _ := showJSON(t, env, "peek")
		if left, _ := os.ReadDir(dir); len(events) != 1 || string(events[0].Row) != `{"n":1,"sluice_rescued":null}` || len(left) > 0 {
			t.Errorf("%s, before any run: got %+v, and left %v", settings, events, left)
		}
		if code, _, stderr := sluice(t, env, "run", "--once"); code != cli.ExitDone {
			t.Fatal(stderr)
		}
		before := namesBelow(dir)
		produce(`{"n":"text","more":true}`, `broken`)
		events, _ = showJSON(t, env, "peek", "--last", "2")
		if len(events) != 2 || string(events[0].Row) != `{"n":null,"more":true,"sluice_rescued":"{\"n\":\"text\"}"}` || events[1].Dead == "" {
			t.Errorf("%s: got %+v, with the row %s", settings, events, events[0].Row)
		}
		if after := namesBelow(dir); !slices.Equal(before, after) {
			t.Errorf("%s: peek has made %v of %v", settings, after, before)
		}
	}
}

func TestPeekChoosesTopicsAndSinks(t *testing.T) {
	kafka, produce := brokerWithLogs(t)
	produce(`{"n":1}`)
	lake, logger := lakeIn("/lake", "TOPICS=logs,missing"), "SINK_LOG_TYPE=logger SINK_LOG_TOPICS_PATTERN=e.* "
	unreadable := lakeIn(write(t, "file", "")+"/lake", "TOPICS=logs FORMAT=avro EVOLVE=true")
	for _, c := range []struct {
		env, flags string
		code       int
		want       string
	}{
		{"", "", cli.ExitUsage, "name a topic with --topic"},
		{"", "--topic logs", cli.ExitDone, "offset 0, partition 0, topic logs\n"},
		{"", "--topic lugs", cli.ExitFailed, `there is no topic "lugs"`},
		{"", "--topic logs --partition 1", cli.ExitUsage, "has the partitions 0 to 0"},
		{"", "--topic logs --partition -1", cli.ExitUsage, "counts from 0"},
		{"", "--topic logs --last 0", cli.ExitUsage, "without --follow"},
		{"", "--topic logs --last 100001", cli.ExitUsage, "from 0 to 100000"},
		{lake, "", cli.ExitDone, `note: there is no topic "missing"`},
		{lake, "--no-sink", cli.ExitDone, "topic logs\n"},
		{lake + logger, "", cli.ExitUsage, "any of the sinks lake, log"},
		{lake + logger, "--topic logs", cli.ExitDone, "directory  file:///lake\n"},
		{lake + logger, "--sink log", cli.ExitDone, "there is no committed record"},
		{lake + logger, "--sink log --topic logs", cli.ExitUsage, `log does not read topic "logs"`},
		{logger + "SINK_LOG_TOPICS_PATTERN=x.*", "", cli.ExitFailed, "no topic matches x.*"},
		{unreadable, "", cli.ExitFailed, "--no-sink shows records without it"},
	} {
		if code, stdout, stderr := sluice(t, kafka+c.env, strings.Fields("peek "+c.flags)...); code != c.code || !strings.Contains(stdout+stderr, c.want) {
			t.Errorf("%s sluice peek %s: exit %d, want %d and %q\n%s%s", c.env, c.flags, code, c.code, c.want, stdout, stderr)
		}
	}
}

func TestPeekReadsARegistrysRecords(t *testing.T) {
	registry := registrytest.Start(t)
	order := registry.RegisterAvro("logs-value", `{"type":"record","name":"Order","fields":[{"name":"id","type":"long"}]}`)
	kafka, produce := brokerWithLogs(t)
	produce(string(order.Frame(map[string]any{"id": int64(-100)})), "text")
	for format, row := range map[string]string{"json": `{"id":-100}`, "parquet": `{"id":-100,"sluice_rescued":null}`} {
		events, _ := showJSON(t, kafka+lakeIn(t.TempDir(), "TOPICS=logs PARSE=registry REGISTRY_URL="+registry.URL+" FORMAT="+format), "peek")
		if len(events) != 2 || string(events[0].Row) != row || events[0].BodyBase64 == nil || events[1].Dead == "" {
			t.Errorf("%s: got %+v", format, events)
		}
	}
}
