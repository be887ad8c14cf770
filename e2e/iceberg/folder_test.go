//go:build iceberg

package iceberg_test

import (
	"testing"

	"sluice/e2e/harness"
	"sluice/e2e/harness/readers"
)

// Spark's catalog of the type hadoop takes turns with the sink, and each goes on from the other's metadata.
func TestAFileSinkNeedsNoCatalog(t *testing.T) {
	t.Parallel()
	f, warehouse := newFlow(t, "rest"), t.TempDir()
	folder := warehouse + "/default/events"
	f.set("TYPE=file", "CATALOG=", "TABLE=default.events", "PATH="+folder)
	spark, py := startEngines(t)
	spark.AddCatalog(t, "folder", warehouse)

	f.produce(10, midnight)
	f.runOnce()
	spark.SQL(t, "DELETE FROM folder.default.events WHERE n = 7")
	delete(f.want, 7)
	f.produce(10, midnight)
	f.runOnce()
	harness.Must(t, differences(numbersOf(t, spark.SQL(t, "SELECT n FROM folder.default.events")), f.want))
	harness.Must(t, differences(numbersOf(t, py.Read(t, readers.Scan{Table: folder}).Rows), f.want))
	f.says("verify --deep", 0)
}
