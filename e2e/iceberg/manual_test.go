//go:build iceberg

package iceberg_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"sluice/e2e/harness"
	"sluice/e2e/harness/readers"
)

func TestTheSettingsAndQueriesOfTheManual(t *testing.T) {
	t.Parallel()
	f := newFlow(t, "hive")
	page := harness.ReadPage(t, "docs/iceberg.md", "localhost:9092", f.kafka.Seeds(), "hdfs://localhost:8020", f.location,
		"thrift://localhost:9083", f.catalog.url, "TOPICS=access", "TOPICS="+f.name)
	if len(page.Configurations) != 1 || len(page.Queries) != 3 {
		t.Fatalf("this test knows one configuration and three statements, and the page has %+v", page)
	}
	settings := page.Configurations[0].With(harness.Env{"SLUICE_KAFKA_POSITIONS_TOPIC": f.name + "-positions"})
	for _, status := range []int{200, 404, 200} {
		f.send(fmt.Sprintf(`203.0.113.9 - - [05/Mar/2024:10:00:00 +0000] "GET / HTTP/1.1" %d 5 "-" "curl/8"`, status))
	}
	began := time.Now()
	harness.Says(t, settings, "check", 0, "default.requests will be created")
	harness.Says(t, settings, "run --once", 0)

	spark, _ := startEngines(t)
	spark.AddCatalog(t, "lake", f.catalog.direct)
	requireCounts := func(want ...string) {
		t.Helper()
		if got := slices.Sorted(slices.Values(spark.SQL(t, "%s", page.Queries[0]))); !slices.Equal(got, want) {
			t.Errorf("the counts are %s, want %s", got, want)
		}
	}
	counts := []string{`{"status":200,"requests":2}`, `{"status":404,"requests":1}`}
	requireCounts(counts...)
	complete := readers.Decode[struct{ Complete time.Time }](t, spark.SQL(t, "%s", page.Queries[1]))[0].Complete
	if lateness := time.Since(complete); lateness < time.Minute || lateness > time.Since(began)+time.Minute+time.Second {
		t.Errorf("the table is complete through %s, want a minute before the run", complete)
	}

	before := time.Now()
	harness.Says(t, settings.With(harness.Env{"SLUICE_SINK_LAKE_KEEP": "30d"}), "expire", 0)
	requireCounts()
	undo := harness.ReadPage(t, "docs/iceberg.md", "'2026-03-05 09:00:00'", timestamp(before), "2026-02-03", "2024-03-05").Queries[2]
	spark.SQL(t, "%s", undo)
	requireCounts(counts...)
}
