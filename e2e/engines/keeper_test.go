//go:build engines

package engines_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/e2e/harness"
)

// kept is the servers of tables that sluice keeps. Spark is given no statement but the queries.
type kept struct {
	kafka     *harness.Kafka
	hdfs      *harness.HDFS
	metastore *harness.Metastore
}

// quickly is in place of the minutes that the defaults take.
var quickly = harness.Env{"SLUICE_SINK_LAKE_ROLL_INTERVAL": "200ms", "SLUICE_SINK_LAKE_TABLE_INTERVAL": "200ms"}

// page reads one with the test's servers, and with a name of its own for the access log's topic, directory and table.
func (k kept) page(t *testing.T, path, name, log string) harness.Page {
	return harness.ReadPage(t, path, "localhost:9092", k.kafka.Seeds(), "hdfs://localhost:8020", k.hdfs.URL, "thrift://localhost:9083", k.metastore.URL,
		"/var/log/nginx/access.log", log, "access", name)
}

func (k kept) ask(t *testing.T, all ...query) {
	queries{spark: all}.check(t, "-Dspark.hadoop.hive.metastore.uris="+k.metastore.URL)
}

// await waits until a sink has stored all that its topics hold, and its tables and merges lack nothing.
func (k kept) await(t *testing.T, env harness.Env, group string, topics ...string) {
	for _, topic := range topics {
		k.kafka.AwaitNoLag(t, group, topic)
	}
	harness.Within(t, 4*harness.Patience, func() error {
		status := harness.MustRun(t, env, "status").Stdout
		if strings.Count(status, "up to date") != len(topics) || strings.Contains(status, "WAITS FOR") {
			time.Sleep(time.Second)
			return fmt.Errorf("the status is:\n%s", status)
		}
		return nil
	})
}

func TestTablesThatKeepThemselves(t *testing.T) {
	var k kept
	k.kafka, k.hdfs = harness.Shared(t)
	k.metastore = harness.SharedMetastore(t)
	t.Run("from the README's access log", k.fromTheReadme)
	t.Run("from the guide's access log", k.fromTheGuideForLogs)
	t.Run("from topics, with a new hour and a new column", k.fromTopics)
	t.Run("a quiet day on 24 partitions", k.quietDay)
	t.Run("from the guide's pods", k.fromPods)
}

func (k kept) fromTheReadme(t *testing.T) {
	log := accessLog(t)
	text, err := os.ReadFile(log)
	harness.Must(t, err)
	byHour, directories := map[string]int{}, map[time.Time]bool{}
	for line := range strings.Lines(string(text)) {
		at, err := time.Parse(accessTime, accessLine.FindStringSubmatch(line)[2])
		harness.Must(t, err)
		byHour[at.UTC().Format("15")]++
		directories[at.UTC().Truncate(time.Hour)] = true
	}
	var want []row
	for hour, n := range byHour {
		want = append(want, row{"hour": hour, "requests": n})
	}
	page := k.page(t, pagesWithQueries[0], "readme", log)
	harness.MustRun(t, page.Configurations[0].With(harness.Env{"SLUICE_AGENT_ID": "readme", "SLUICE_SINK_LAKE_GROUP_ID": "readme"}), "run", "--once")
	k.ask(t, query{name: "by hour", statements: page.Queries, want: want})
	if files := k.hdfs.ReadTree(t, "/lake/readme"); len(files) != len(directories) {
		t.Errorf("%d hours have %d files", len(directories), len(files))
	}
}

func (k kept) fromTheGuideForLogs(t *testing.T) {
	log, at := filepath.Join(t.TempDir(), "web.log"), time.Now().UTC().Add(-24*time.Hour)
	page := k.page(t, pagesWithQueries[1], "guide", log)
	agent, worker := page.Configurations[0], page.Configurations[1].With(quickly, harness.Env{"SLUICE_SINK_LAKE_GROUP_ID": "guide"})
	agent["SLUICE_AGENT_ID"] = "guide"
	var lines string
	ship := func(at time.Time, statuses ...int) {
		for _, status := range statuses {
			lines += fmt.Sprintf("203.0.113.9 - - [%s] \"GET / HTTP/1.1\" %d 5 \"-\" \"curl/8\"\n", at.Format(accessTime), status)
		}
		harness.Must(t, os.WriteFile(log, []byte(lines), 0o644))
		harness.MustRun(t, agent, "run", "--once")
	}
	ship(at, 200, 200, 404)
	harness.StartSluice(t, worker)
	k.await(t, worker, "guide", "guide")
	ship(at.Add(time.Hour), 200)
	ship(at.AddDate(0, 0, -91), 500) // past KEEP
	k.await(t, worker, "guide", "guide")
	k.ask(t, query{name: "by hour and status", statements: page.Queries, want: []row{
		{"hour": at.Format("15"), "status": 200, "requests": 2}, {"hour": at.Format("15"), "status": 404, "requests": 1},
		{"hour": at.Add(time.Hour).Format("15"), "status": 200, "requests": 1},
	}})
}

func (k kept) fromTopics(t *testing.T) {
	page := k.page(t, pagesWithQueries[2], "", "")
	worker := page.Configurations[0].With(quickly, harness.Env{"SLUICE_SINK_LAKE_GROUP_ID": "shop", "SLUICE_KAFKA_POSITIONS_TOPIC": "unused"})
	produce := func(topic string, partition int32, bodies ...string) {
		for _, body := range bodies {
			k.kafka.Produce(t, topic, &kgo.Record{Partition: partition, Value: []byte(body)})
		}
	}
	k.kafka.CreateTopic(t, "shop.orders", 2, nil)
	produce("shop.orders", 0, `{"at":"2026-03-05T10:00:00Z","total":5}`, `{"at":"2026-03-05T10:30:00Z","total":7}`)
	produce("shop.orders", 1, `{"at":"2026-03-05T10:59:59Z","total":1}`)
	harness.MustRun(t, worker, "check")
	harness.StartSluice(t, worker)
	k.await(t, worker, "shop", "shop.orders")
	k.ask(t, query{name: "at first", statements: page.Queries, want: []row{{"hour": "10", "orders": 3, "total": 13}}})

	k.kafka.CreateTopic(t, "shop.Page-Views", 1, nil)
	produce("shop.Page-Views", 0, `{"at":"2026-03-05T10:00:00Z","url":"/"}`)
	produce("shop.orders", 0, `{"at":"2026-03-05T11:00:00Z","total":20,"coupon":{"code":"X"}}`)
	produce("shop.orders", 1, `{"at":"2026-03-05T10:15:00Z","total":100,"coupon":{"code":"late"}}`)
	k.await(t, worker, "shop", "shop.orders", "shop.Page-Views")
	if merged := harness.MustRun(t, worker, "merge").Stdout; !strings.Contains(merged, "2 files became 1") { // of two schemas
		t.Errorf("sluice merge says:\n%s", merged)
	}
	harness.MustRun(t, worker, "verify", "--deep")
	k.ask(t,
		query{name: "a new hour", statements: page.Queries, want: []row{{"hour": "10", "orders": 4, "total": 113}, {"hour": "11", "orders": 1, "total": 20}}},
		query{name: "a new column", statements: []string{"SELECT total, coupon.code FROM default.shop_orders"}, want: []row{
			{"total": 5, "code": nil}, {"total": 7, "code": nil}, {"total": 1, "code": nil}, {"total": 20, "code": "X"}, {"total": 100, "code": "late"},
		}},
		query{name: "a new topic", statements: []string{"SELECT url, dt FROM default.shop_page_views"}, want: []row{{"url": "/", "dt": "2026-03-05"}}})
}

// quietDay has the files of the default ROLL_INTERVAL, twelve an hour on each partition, with ten lines in each.
func (k kept) quietDay(t *testing.T) {
	const partitions, perHour = 24, 120
	topic := k.kafka.Topic(t, partitions)
	var want []row
	var logBytes, n int
	for hour := range 24 {
		var records []*kgo.Record
		for i := range partitions * perHour {
			at := time.Date(2026, 3, 5, hour, 0, i*3600/(partitions*perHour), 0, time.UTC)
			line := fmt.Sprintf(`203.0.113.%d - - [%s] "GET /item/%d HTTP/1.1" 200 %d "-" "curl/8"`, n%251, at.Format(accessTime), n, n)
			records, logBytes, n = append(records, &kgo.Record{Partition: int32(i % partitions), Value: []byte(line)}), logBytes+len(line)+1, n+1
		}
		k.kafka.Produce(t, topic, records...)
		want = append(want, row{"hour": fmt.Sprintf("%02d", hour), "files": 1, "records": len(records), "once": len(records), "least": n - len(records), "most": n - 1})
	}
	worker := k.kafka.Env().With(harness.Env{"SLUICE_KAFKA_POSITIONS_TOPIC": "unused"}, hdfsSink("lake", k.hdfs.URL+"/quiet"+byHour,
		"FORMAT=parquet CODEC=zstd PARSE=combined ROLL_COUNT=10 TOPICS="+topic+" GROUP_ID=quiet TABLE=quiet CATALOG="+k.metastore.URL))
	run := func(env harness.Env) (files, size int) {
		s := harness.StartSluice(t, env, "run", "--once")
		select {
		case <-s.Done():
		case <-time.After(8 * harness.Patience):
		}
		if s.ExitCode(t) != 0 {
			t.Fatal("the worker failed")
		}
		for _, file := range k.hdfs.ReadTree(t, "/quiet") {
			files, size = files+1, size+len(file.Data)
		}
		return files, size
	}
	small, smallSize := run(worker)
	began := time.Now()
	merged, mergedSize := run(worker.With(harness.Env{"SLUICE_SINK_LAKE_MERGE": "true"}))
	t.Logf("%d lines of %d bytes were %d files of %d bytes, and after %s are %d files of %d bytes", n, logBytes, small, smallSize, time.Since(began).Round(time.Second), merged, mergedSize)
	if small < partitions*24*12 || len(k.metastore.Partitions(t, "quiet")) != 24 {
		t.Errorf("there were %d files, and the partitions are %v", small, k.metastore.Partitions(t, "quiet"))
	}
	harness.MustRun(t, worker, "verify", "--deep")
	k.ask(t, query{name: "one file an hour, and every record once", want: want, statements: []string{
		"SELECT hour, count(DISTINCT file) files, count(*) records, count(DISTINCT bytes) once, min(bytes) least, max(bytes) most " +
			"FROM (SELECT *, input_file_name() file FROM default.quiet) GROUP BY hour",
	}})
}
