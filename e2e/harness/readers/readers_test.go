//go:build iceberg

package readers_test

import (
	"slices"
	"testing"

	"sluice/e2e/harness"
	"sluice/e2e/harness/readers"
)

func TestMain(m *testing.M) { harness.Main(m) }

// What Spark has written, with no sluice in between, reads the same in both.
func TestTheReadersAgree(t *testing.T) {
	spark, py := readers.StartSpark(t, readers.SparkOptions{Iceberg: true}), readers.StartPyIceberg(t)
	hdfs, folder := harness.SharedHDFS(t), t.TempDir()
	for name, url := range map[string]string{
		"hive": harness.SharedMetastore(t).URL, "rest": harness.SharedRESTCatalog(t, harness.RESTCatalogOptions{}).URL, "folder": folder,
	} {
		t.Run(name, func(t *testing.T) {
			scan, location := readers.Scan{Catalog: url, Table: "default.t", Filter: "n = 2"}, "LOCATION '"+hdfs.URL+"/"+name+"'"
			if url == folder {
				scan.Catalog, scan.Table, location = "", folder+"/default/t", ""
			}
			spark.AddCatalog(t, name, url)
			spark.SQL(t, `CREATE TABLE %s.default.t USING iceberg PARTITIONED BY (n) %s AS SELECT id n, timestamp'2024-03-05 07:08:09.000001' at,
				1.50 price, x'00ff' raw, map('k', array(named_struct('day', date'2024-03-05'))) nested, double('NaN') nan FROM range(3)`, name, location)
			want := readers.Rows{`{"n":2,"at":"2024-03-05 07:08:09.000001000","price":1.50,"raw":"AP8=","nested":{"k":[{"day":"2024-03-05"}]},"nan":"NaN"}`}
			if got := spark.SQL(t, "SELECT * FROM %s.default.t WHERE n = 2", name); !slices.Equal(got, want) {
				t.Errorf("Spark reads %s, want %s", got, want)
			}
			if got := py.Read(t, scan); !slices.Equal(got.Rows, want) || got.Files != 1 {
				t.Errorf("pyiceberg reads %s from %d files, want %s from 1", got.Rows, got.Files, want)
			}
			if _, err := spark.Try(t, "SELECT * FROM "+name+".default.missing"); err == nil {
				t.Error("a missing table is no error")
			}
		})
	}
}
