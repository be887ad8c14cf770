package iceberg_test

import (
	"maps"
	"strings"
	"testing"
	"time"

	"sluice/e2e/harness"
)

func TestCommandsDoTheKeepersWorkWhileTheWorkersAreStopped(t *testing.T) {
	inEachCatalog(t, func(t *testing.T, f *flow) {
		f.set("ROLL_COUNT=5", "ROLL_INTERVAL=1h")
		f.produce(20, midnight)
		old := maps.Clone(f.want)
		f.produce(20, time.Now().Add(-2*time.Hour))
		f.send(strings.Replace(event(100, midnight), "{", `{"agent":"curl",`, 1)) // a field that the schema lacks
		f.runOnce()
		f.says("schema", 0, `"name":"country"`)
		f.says("schema --as spark", 2, "creates its Iceberg table itself")

		f.set("UNKNOWN_FIELDS=ignore")
		f.says("replay", 0)
		f.says("status", 0, "ICEBERG TABLE", "waits for the keeper, or for `sluice tables sync`")
		f.says("tables sync --dry-run", 0, f.table+" 1", "Nothing was changed")
		f.finish()
		f.says("tables sync", 0, f.table+" 1")
		f.says("tables sync", 0, f.table+" 0")
		f.want[100], old[100] = 1, 1
		f.finish()

		small := len(f.dataFiles())
		f.says("merge --dry-run", 0, "at_hour=2024-03-05-00")
		if files := f.dataFiles(); len(files) != small {
			t.Errorf("a dry run has left %d of %d files", len(files), small)
		}
		f.says("merge", 0, "at_hour=2024-03-05-00")
		if files := f.dataFiles(); len(files) != 2 {
			t.Errorf("the files are %q, want one for each hour", files)
		}

		f.set("KEEP=7d")
		f.says("expire --dry-run", 0, "at_hour=2024-03-05-00")
		f.finish()
		f.says("expire", 0, "at_hour=2024-03-05-00", "earlier snapshots")
		maps.DeleteFunc(f.want, func(n, _ int) bool { return old[n] > 0 })
		f.finish()
	})
}

func TestMetricsFollowTheTable(t *testing.T) {
	t.Parallel()
	f := newFlow(t, "rest")
	f.set("DONE_LATENESS=1s")
	began, worker := time.Now(), f.start()
	metric := func(name string) float64 { return worker.Metrics(t).Sum("sluice_sink_iceberg_" + name) }
	harness.Until(t, "the table is complete through the worker's start", func() bool {
		f.produce(2, midnight)
		f.awaitRows()
		return metric("complete_timestamp_seconds") > float64(began.Unix())
	})
	harness.Until(t, "all records and snapshots are counted", func() bool {
		return int(metric("records_total")) == f.next && int(metric("snapshots_total")) == len(f.load().Metadata().Snapshots())
	})

	f.catalog.stop()
	f.produce(1, midnight)
	harness.Until(t, "a file waits, and the table is behind", func() bool {
		return metric("waiting_files") == 1 && worker.Metrics(t).Sum("sluice_sink_table_behind_seconds") > 0
	})
	f.catalog.start()
	harness.Until(t, "no file waits", func() bool { return metric("waiting_files") == 0 })
	f.finish(worker)
}
