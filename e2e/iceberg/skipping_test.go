//go:build iceberg

package iceberg_test

import (
	"testing"
	"time"

	"sluice/e2e/harness"
	"sluice/e2e/harness/readers"
)

// The files that an engine should skip are taken away, so it fails if it opens one.
func TestEnginesSkipFiles(t *testing.T) {
	inEachCatalog(t, func(t *testing.T, f *flow) {
		f.set("PARTITION_BY=hour(at),bucket(4,country)", "ROLL_INTERVAL=1h")
		for hour := range 3 {
			f.produce(30, midnight.Add(time.Duration(hour)*time.Hour))
		}
		f.runOnce()
		spark, table := f.spark()
		all := f.dataFiles()
		for filter, passes := range map[string]func(n int) bool{
			"at >= '2024-03-05T02:00:00+00:00'":                   func(n int) bool { return n >= 60 },
			"at < '2024-03-05T01:00:00+00:00' AND country = 'fr'": func(n int) bool { return n < 30 && n%3 == 1 },
			"n >= 30 AND n < 60":                                  func(n int) bool { return n >= 30 && n < 60 },
			"note > 'note 90'":                                    func(int) bool { return false },
		} {
			want, needed := map[int]int{}, map[string]bool{}
			for _, row := range readers.Decode[struct {
				N    int
				File string `json:"_file"`
			}](t, spark.SQL(t, "SELECT n, _file FROM %s", table)) {
				if passes(row.N) {
					want[row.N], needed[f.pathOf(row.File)] = 1, true
				}
			}
			move := func(from, to string) {
				for _, file := range all {
					if !needed[file] {
						harness.Must(t, f.files.Rename(file+from, file+to))
					}
				}
			}
			move("", ".away")
			f.requireFound(filter, want)
			if _, err := spark.Try(t, "SELECT n FROM "+table); err == nil {
				t.Errorf("where %s no file is left to skip: %d are needed of %d", filter, len(needed), len(all))
			}
			move(".away", "")
		}
	})
}
