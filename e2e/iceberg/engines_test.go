//go:build iceberg

package iceberg_test

import (
	"sync"
	"testing"

	"sluice/e2e/harness"
	"sluice/e2e/harness/readers"
)

// engines are started by the first test that needs them, and shared.
var engines struct {
	once  sync.Once
	spark *readers.Spark
	py    *readers.PyIceberg
	err   error
}

func startEngines(t testing.TB) (*readers.Spark, *readers.PyIceberg) {
	t.Helper()
	harness.Need(t, "python3")
	engines.once.Do(func() {
		// The property lets remove_orphan_files take files that are younger than a day.
		engines.spark, engines.err = readers.NewSpark(readers.SparkOptions{Iceberg: true, Flags: []string{"-Dspark.testing=true"}})
		if engines.err == nil {
			engines.py, engines.err = readers.NewPyIceberg()
		}
	})
	harness.Must(t, engines.err)
	return engines.spark, engines.py
}

func closeEngines() {
	if engines.spark != nil {
		engines.spark.Close()
	}
	if engines.py != nil {
		engines.py.Close()
	}
}

// spark returns Spark, and the name that the table has there.
func (f *flow) spark() (*readers.Spark, string) {
	f.t.Helper()
	spark, _ := startEngines(f.t)
	spark.AddCatalog(f.t, f.catalog.kind, f.catalog.direct)
	return spark, f.catalog.kind + "." + f.table
}

// pyiceberg reads the table.
func (f *flow) pyiceberg(filter string, columns ...string) readers.Scanned {
	f.t.Helper()
	_, py := startEngines(f.t)
	return py.Read(f.t, readers.Scan{Catalog: f.catalog.direct, Table: f.table, Filter: filter, Columns: columns})
}

// inBoth returns what each engine reads of the rows that pass a filter, which both must understand.
func (f *flow) inBoth(filter string, columns string) map[string]readers.Rows {
	f.t.Helper()
	spark, table := f.spark()
	return map[string]readers.Rows{
		"Spark":     spark.SQL(f.t, "SELECT %s FROM %s WHERE %s", columns, table, filter),
		"pyiceberg": f.pyiceberg(filter, columns).Rows,
	}
}

func (f *flow) requireRowsInEngines() {
	f.t.Helper()
	f.requireFound("true", f.want)
}

// requireFound requires that a filter finds the wanted rows in both engines.
func (f *flow) requireFound(filter string, want map[int]int) {
	f.t.Helper()
	for engine, rows := range f.inBoth(filter, "n") {
		if err := differences(numbersOf(f.t, rows), want); err != nil {
			f.t.Errorf("in %s, where %s: %v", engine, filter, err)
		}
	}
}

func numbersOf(t testing.TB, rows readers.Rows) (numbers []int) {
	t.Helper()
	for _, row := range readers.Decode[struct{ N int }](t, rows) {
		numbers = append(numbers, row.N)
	}
	return numbers
}

func onceEach(numbers ...int) map[int]int {
	want := map[int]int{}
	for _, n := range numbers {
		want[n] = 1
	}
	return want
}
