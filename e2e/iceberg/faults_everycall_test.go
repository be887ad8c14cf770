//go:build iceberg && fullsize

package iceberg_test

import (
	"testing"

	"sluice/bridge/iceberg/icebergtest"
	"sluice/e2e/harness/readers"
	"sluice/sinks/sinktest"
)

// Spark and pyiceberg read the table after each fault.
func TestACrashAndAFreezeAtEveryCall(t *testing.T) {
	for _, kind := range catalogKinds {
		t.Run(kind, func(t *testing.T) { icebergtest.RunFaults(t, serversWithEngines(t, kind), sinktest.EveryCall) })
	}
}

func serversWithEngines(t testing.TB, kind string) *icebergtest.Servers {
	servers, url := realServers(t, kind)
	spark, py := startEngines(t)
	spark.AddCatalog(t, kind, url)
	numbers := func(t testing.TB, rows readers.Rows) (all []int64) {
		for _, n := range numbersOf(t, rows) {
			all = append(all, int64(n))
		}
		return all
	}
	servers.Readers = map[string]func(testing.TB, string) []int64{
		"Spark": func(t testing.TB, table string) []int64 {
			return numbers(t, spark.SQL(t, "SELECT n FROM %s.%s", kind, table))
		},
		"pyiceberg": func(t testing.TB, table string) []int64 {
			return numbers(t, py.Read(t, readers.Scan{Catalog: url, Table: table, Columns: []string{"n"}}).Rows)
		},
	}
	return servers
}
