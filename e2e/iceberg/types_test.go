//go:build iceberg

package iceberg_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"sluice/e2e/harness"
)

// roundTrip reads every type from the workers' files, which have a row each, and again from the file that they are merged into.
func (f *flow) roundTrip() {
	f.t.Helper()
	read := func(fileEach bool) {
		for engine, rows := range f.inBoth("true", "*") {
			f.requireValues(engine, rows, everyType)
		}
		f.requireFilters(everyType, fileEach)
	}
	f.set("ROLL_COUNT=1")
	f.sendValues(everyType)
	f.runOnce()
	read(true)

	f.set("MERGE=true")
	worker := f.start()
	harness.Until(f.t, "the files are merged", func() bool { return len(f.dataFiles()) == 1 })
	f.finish(worker)
	read(false)
}

func TestEveryTypeInATableThatSluiceCreates(t *testing.T) {
	inEachCatalog(t, func(t *testing.T, f *flow) {
		f.set("SCHEMA=" + saved(t, schemaOf(everyType)))
		f.roundTrip()
	})
}

// The sink has no schema: the table's says what the bodies are.
func TestEveryTypeInATableThatSparkCreated(t *testing.T) {
	inEachCatalog(t, func(t *testing.T, f *flow) {
		spark, table := f.spark()
		var columns []string
		for _, c := range slices.Backward(everyType) {
			columns = append(columns, c.name+" "+c.spark)
		}
		spark.SQL(t, "CREATE TABLE %s (%s, at TIMESTAMP, n BIGINT NOT NULL) USING iceberg PARTITIONED BY (days(at), truncate(10, n)) LOCATION '%s'",
			table, strings.Join(columns, ", "), f.location)
		before := f.load()
		f.set("SCHEMA=", "PARTITION_BY=")
		f.send(`{"small":1}`) // which lacks the required column
		f.roundTrip()
		if after, spec := f.load(), before.Spec(); !after.Schema().Equals(before.Schema()) || !spec.Equals(after.Spec()) {
			t.Errorf("the table has changed: %s, %s", after.Schema(), after.Spec())
		}
		f.says("replay --dry-run", 0, "the field n is missing")
		if letters := f.stored("/_dead", ".jsonl"); len(letters) != 1 {
			t.Errorf("the dead letters are %q, want one file", letters)
		}
	})
}

// Spark can create neither, and cannot read a time of day.
func TestTimesOfDayAndUUIDs(t *testing.T) {
	inEachCatalog(t, func(t *testing.T, f *flow) {
		columns := []column{
			{name: "clock", values: plain(`"00:00:00.000001"`, `"23:59:59.999999"`)},
			{name: "id", values: unfiltered(`"0b5f2a1e-7c3d-4e8f-9a6b-1c2d3e4f5a6b"`, `"f79c3e09-677c-4bbd-a479-3f349cb785e7"`)},
		}
		f.create(2, eventFields+`,{"id":5,"name":"clock","type":"time","required":false},{"id":6,"name":"id","type":"uuid","required":false}`, "")
		f.set("SCHEMA=", "PARTITION_BY=")
		f.sendValues(columns)
		f.runOnce()
		f.requireValues("pyiceberg", f.pyiceberg("").Rows, columns)
	})
}

// Spark writes the same rows into a twin of the table, and each must be in the same partition there.
func TestPartitionsAreThoseOfSpark(t *testing.T) {
	t.Parallel()
	each := func(format string, columns ...string) (terms []string) {
		for _, name := range columns {
			terms = append(terms, fmt.Sprintf(format, name))
		}
		return terms
	}
	// A table may have only one partition field that holds decimals.
	for name, terms := range map[string][]string{
		"identity": each("%s", "flag", "small", "big", "single", "wide", "huge", "words", "raw", "born", "seen", "wall", "buyer.id"),
		"bucket":   each("bucket(1000,%s)", "small", "big", "cents", "rate", "huge", "words", "raw", "digest", "born", "seen", "wall"),
		"truncate": each("truncate(7,%s)", "small", "big", "cents", "words", "raw"),
		"hours":    {"hour(seen)", "day(wall)", "month(born)", "year(coarse)"},
		"years":    {"year(seen)", "hour(wall)", "day(born)", "month(coarse)"},
	} {
		t.Run(name, func(t *testing.T) {
			inEachCatalog(t, func(t *testing.T, f *flow) {
				by := strings.Join(terms, ",")
				f.set("SCHEMA="+saved(t, schemaOf(everyType)), "PARTITION_BY="+by)
				f.sendValues(everyType)
				f.runOnce()
				spark, table := f.spark()
				spark.SQL(t, "CREATE TABLE %s_twin USING iceberg PARTITIONED BY (%s) LOCATION '%s-twin' AS SELECT * FROM %[1]s", table, by, f.location)
				const query = "SELECT n, CAST(_partition AS STRING) FROM %s ORDER BY n"
				if got, want := spark.SQL(t, query, table), spark.SQL(t, query, table+"_twin"); !slices.Equal(got, want) || len(got) != 3 {
					t.Errorf("the partitions are\n%s\nand Spark's are\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
				}
				for engine, rows := range f.inBoth("true", "*") {
					f.requireValues(engine, rows, everyType)
				}
				// pyiceberg 0.12 does not find these doubles by equality where they are the partition, in a table of Spark's either.
				f.requireFilters(slices.DeleteFunc(slices.Clone(everyType), func(c column) bool { return !strings.Contains(by, c.name) || c.name == "wide" }), true)
				f.says("verify --deep", 0)
			})
		})
	}
}
