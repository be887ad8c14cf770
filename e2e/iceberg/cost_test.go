//go:build iceberg && fullsize

package iceberg_test

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"sluice/bridge/config"
	"sluice/bridge/iceberg/icebergtest"
)

// BenchmarkCommitsOfAnOldTable plays 2,000 minutes of a table with MERGE and KEEP=12h, which gets a file from each of two partitions a minute
// and keeps 120 snapshots, as with the defaults. A commit is a whole round of the keeper, so the means include merges and expiries.
func BenchmarkCommitsOfAnOldTable(b *testing.B) {
	const commits, window = 2000, 120
	for _, kind := range catalogKinds {
		b.Run(kind, func(b *testing.B) {
			servers := serversWithEngines(b, kind)
			servers.StartBroker(b)
			play(servers.NewLake(b), 200) // or the servers' compilers would make the early commits slow
			for b.Loop() {
				l := servers.NewLake(b)
				rounds, files := play(l, commits)
				early, late := rounds[10:30], rounds[commits-window:]
				b.ReportMetric(median(early), "ms-median-20th")
				b.ReportMetric(median(late), "ms-median-2000th")
				b.ReportMetric(mean(early), "ms-mean-20th")
				b.ReportMetric(mean(late), "ms-mean-2000th")
				b.ReportMetric(float64(files[commits/2]), "files-at-1000")
				b.ReportMetric(float64(files[commits]), "files-at-2000")
				b.ReportMetric(float64(len(l.State().Table.Snapshots())), "snapshots")
				if files[commits] > files[commits/2]*5/4 {
					b.Errorf("%d files after %d commits, and %d after half of them", files[commits], commits, files[commits/2])
				}
				const rowsAnHour = 60 * 4
				maps.DeleteFunc(l.Want, func(n int64, _ bool) bool { return n/rowsAnHour < (commits-1)/60-12 })
				l.WantRows()
			}
		})
	}
}

// play returns the time of each round, and for every 1,000th the count of all files below the root but the workers' receipts.
func play(l *icebergtest.Lake, commits int) (rounds []time.Duration, files map[int]int) {
	now := icebergtest.OldHour
	l.Now, l.History = func() time.Time { return now }, 5*time.Second
	l.Tables.Merge, l.Tables.Keep = true, config.Age(12*time.Hour)
	keeper, files := l.Keeper(nil), map[int]int{}
	for n := 1; n <= commits; n++ {
		now = icebergtest.OldHour.Add(time.Duration(n-1) * time.Minute)
		l.Deliver(0, now, 1)
		if l.Deliver(1, now, 1); n == 1 {
			_, err := l.Direct().Catalog.Commit(l.T.Context(), l.State().Table.Table, nil,
				[]table.Update{table.NewSetPropertiesUpdate(iceberg.Properties{table.MinSnapshotsToKeepKey: "120"})})
			l.Must(err)
		}
		began := time.Now()
		l.Must(keeper.Round())
		if rounds = append(rounds, time.Since(began)); n%1000 == 0 {
			files[n] = len(slices.DeleteFunc(l.Walk(), func(path string) bool {
				return strings.HasSuffix(path, "/") || strings.Contains(path, "/_"+icebergtest.Topic+"-")
			}))
		}
	}
	return rounds, files
}

func median(all []time.Duration) float64 {
	return slices.Sorted(slices.Values(all))[len(all)/2].Seconds() * 1000
}

func mean(all []time.Duration) (ms float64) {
	for _, d := range all {
		ms += d.Seconds() * 1000 / float64(len(all))
	}
	return ms
}
