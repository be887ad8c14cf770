package iceberg_test

import (
	"path"
	"strings"
	"testing"
	"time"

	"sluice/e2e/harness"
)

func TestReplayAndResetReachTheTable(t *testing.T) {
	inEachCatalog(t, func(t *testing.T, f *flow) {
		f.produce(10, midnight)
		f.send(strings.Replace(event(100, midnight), "{", `{"agent":"curl",`, 1)) // a field that the schema lacks
		f.runOnce()
		f.finish()

		f.set("SCHEMA=" + saved(t, strings.Replace(eventSchema, "}]}", `},{"name":"agent","type":["null","string"],"default":null}]}`, 1)))
		f.want[100] = 1
		for range 2 {
			f.says("replay", 0)
			f.runOnce()
		}
		f.finish()
		if _, found := f.load().Schema().FindFieldByName("agent"); !found {
			t.Errorf("the table lacks the new column: %s", f.load().Schema())
		}

		f.says("offsets reset --to earliest", 0)
		for n := range f.want {
			f.want[n] = 2
		}
		f.runOnce()
		f.requireRows()

		f.send(event(200, midnight), event(201, midnight))
		f.says("offsets reset --to latest", 0)
		f.produce(10, midnight.Add(time.Hour))
		f.runOnce()
		f.requireRows()
		f.says("verify", 0)
	})
}

func TestStatusAndVerifyHoldTheTableAgainstTheReceipts(t *testing.T) {
	inEachCatalog(t, func(t *testing.T, f *flow) {
		f.says("check", 0, f.table)
		if file := f.catalog.metadataFile(f.table); file != "" {
			t.Errorf("check has created the table: %s", file)
		}
		f.produce(10, midnight)
		f.runOnce()
		if status := f.status(); len(status) != 1 || status[0] != (tableStatus{Table: f.table, Exists: true}) {
			t.Errorf("the status is %+v, want a table that is not behind", status)
		}
		f.says("check", 0, f.table)
		f.finish()

		file := f.dataFiles()[0]
		harness.Must(t, f.files.Remove(file))
		f.says("verify --files", 1, "missing", path.Base(file))
	})
}
