package outputs

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/rs/zerolog"

	"sluice/bridge/config"
	"sluice/bridge/metrics"
)

func TestTableSettings(t *testing.T) {
	const catalog, hourly, byTopic = "CATALOG=thrift://localhost:9083", "PATH=/a/%Y/%m/%d/%H", "PATH=/a/%[topic]/dt=%Y-%m-%d"
	for _, c := range []struct {
		settings []string
		want     string // in the first problem or warning, or else in the sink's table and KEEP
	}{
		{[]string{"TABLE= Web.Logs\r", catalog}, "web.logs at file:///a by [dt]"},
		{[]string{"TABLE=logs", catalog, "PATH=/a", "TABLE_FORMAT=Hive"}, "default.logs at file:///a by []"},
		{[]string{"TABLE=logs", catalog, hourly, "TABLE_KEYS=y, m, d, h"}, "by [y m d h]"},
		{[]string{"TABLE=logs", catalog, byTopic}, "at file:///a/1.Web-logs by [dt]"},
		{[]string{"TABLE=logs", catalog, byTopic, "TOPICS=a,b", "TABLE_KEYS=topic"}, "at file:///a by [topic dt]"},
		{[]string{"TABLE=raw.%[topic]", catalog, byTopic}, "raw.1_web_logs at file:///a/1.Web-logs"},
		{[]string{"KEEP=30d"}, "keep 30d"},
		{[]string{"KEEP= 2 W "}, "keep 14d"},
		{[]string{"KEEP=1d12h"}, "keep 36h"},

		{[]string{"TABLE=logs"}, "CATALOG: is required"},
		{[]string{"TABLE=web-logs", catalog}, "TABLE: \"web-logs\" is not a table's name"},
		{[]string{"TABLE=a.b.c", catalog}, "TABLE: \"a.b.c\" is not"},
		{[]string{"TABLE=x;DROP TABLE y", catalog}, "is not a table's name"},
		{[]string{"TABLE=%[topic]", catalog}, "each topic needs a directory of its own"},
		{[]string{"TABLE=%[topic]", catalog, "PATH=/a/dt=%Y-%m-%d/%[topic]"}, "before any other escape"},
		{[]string{"TABLE=logs", catalog, byTopic, "TOPICS=a,b", "FORMAT=avro", "EVOLVE=true"}, "put %[topic] in it"},
		{[]string{"TABLE=logs", catalog, "FORMAT=json", "PARSE=registry", "REGISTRY_URL=http://localhost:8081"}, "TABLE: needs columns"},
		{[]string{"TABLE=logs", catalog, hourly, "TABLE_KEYS=day,hour"}, "TABLE_KEYS: 2 partition keys are given, and 4 levels"},
		{[]string{"TABLE=logs", catalog, "PATH=/a/line=%Y"}, "TABLE: no field is left"},
		{[]string{"TABLE=logs", catalog, "TABLE_FORMAT=delta"}, "TABLE_FORMAT: \"delta\" is not one of"},
		{[]string{"TABLE=logs", catalog, "PATH=/a", "TABLE_REGISTER=when_done"}, "TABLE_REGISTER: the path has no time escape"},
		{[]string{"MERGE=true", "PATH=/a/%H"}, "MERGE: the path lacks the year"},
		{[]string{"KEEP=30d", "PATH=/a/%{app}"}, "KEEP: the path has no time escape"},
		{[]string{"KEEP=6M"}, "KEEP: \"6M\" could be minutes or months"},
		{[]string{"KEEP=30"}, "KEEP: \"30\" is not a length of time"},
		{[]string{"KEEP=30 days"}, "such as 30d"},
		{[]string{"KEEP=0"}, "is not a length of time"},
		{[]string{"KEEP=-1d"}, "is not a length of time"},
		{[]string{"KEEP=999999999d"}, "is not a length of time"},

		{[]string{"KEEP=0h30m"}, "KEEP: is under a day"},
		{[]string{"TABLE=logs", catalog, hourly}, "TABLE_KEYS: is unset"},
		{[]string{catalog}, "CATALOG: has no effect"},
		{[]string{"TABLE_INTERVAL=1s"}, "TABLE_INTERVAL: has no effect"},
		{[]string{"DONE_LATENESS=5m"}, "DONE_LATENESS: has no effect"},
		{[]string{"DONE_LATENESS=5m", "MERGE=true"}, "keep 0d"},
	} {
		t.Run(c.want, func(t *testing.T) {
			for _, setting := range append([]string{"TYPE=file", "TOPICS=1.Web-logs", "PATH=/a/dt=%Y-%m-%d"}, c.settings...) {
				name, value, _ := strings.Cut(setting, "=")
				t.Setenv("SLUICE_SINK_A_"+name, value)
			}
			if got := describeTables(t); !strings.Contains(got, c.want) {
				t.Errorf("%q: got %q", c.settings, got)
			}
		})
	}
}

func describeTables(t *testing.T) string {
	reader := config.NewReader()
	all := Read(reader, Resources{Registry: metrics.NewRegistry(zerolog.Nop()), Stdout: io.Discard, Memory: 1 << 20})
	defer all[0].Close()
	if warnings, err := reader.Finish(); err != nil {
		return err.Error()
	} else if len(warnings) > 0 {
		return warnings[0].String()
	}
	sink := all[0].FileSinks()[0].Tables
	files, err := sink.Describe(t.Context(), sink.OnlyTopic)
	if err != nil {
		t.Fatal(err)
	}
	keys := append(files.Keys, strings.Fields(strings.Join(files.Levels, " "))...)
	return fmt.Sprintf("%s at %s by %v, keep %s", sink.TableOf(sink.OnlyTopic), files.Location, keys, sink.Keep)
}
