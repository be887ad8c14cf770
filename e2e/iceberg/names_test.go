//go:build iceberg

package iceberg_test

import (
	"testing"

	"sluice/e2e/harness"
)

// Manifests are Avro files, with a field for each of the partition's. sluice merges its own with Spark's.
func TestPartitionFieldsWithNamesThatAvroRefuses(t *testing.T) {
	inEachCatalog(t, func(t *testing.T, f *flow) {
		spark, table := f.spark()
		spark.SQL(t, "CREATE TABLE %s (n BIGINT, place STRUCT<country: STRING>, `user-agent` STRING) USING iceberg "+
			"PARTITIONED BY (place.country, truncate(2, `user-agent`)) LOCATION '%s'", table, f.location)
		for n := range 8 {
			spark.SQL(t, "INSERT INTO %s VALUES (%d, named_struct('country', 'de'), 'wget')", table, n)
			f.want[n] = 1
		}
		f.set("SCHEMA=", "PARTITION_BY=")
		f.send(`{"n":10,"place":{"country":"nl"},"user-agent":"curl"}`, `{"n":11,"place":{"country":"de"},"user-agent":"curl"}`)
		f.runOnce()
		f.want[10], f.want[11] = 1, 1
		f.finish()
		f.requireFound("place.country = 'nl'", onceEach(10))
		harness.Must(t, differences(numbersOf(t, spark.SQL(t, "SELECT n FROM %s WHERE `user-agent` = 'curl'", table)), onceEach(10, 11)))
		if manifests := spark.SQL(t, "SELECT path FROM %s.manifests", table); len(manifests) != 2 {
			t.Errorf("the manifests are %s, want Spark's as one and the new one", manifests)
		}
		spark.SQL(t, "DELETE FROM %s WHERE place.country = 'de'", table)
		f.want = onceEach(10)
		f.requireRows()
	})
}
