//go:build iceberg

package iceberg_test

import (
	"slices"
	"sync"
	"testing"
	"time"

	"sluice/e2e/harness"
)

// BenchmarkUntilARowIsQueryable sends each partition a row every 150 ms while pyiceberg queries the table over and over. A row's
// delay lasts from before it is sent until the end of the first query that has it. The promise is both intervals and 5 s.
func BenchmarkUntilARowIsQueryable(b *testing.B) {
	const roll, interval = 2 * time.Second, 2 * time.Second
	for _, kind := range catalogKinds {
		b.Run(kind, func(b *testing.B) {
			f := newFlow(b, kind)
			f.set("MERGE=true", "ROLL_INTERVAL="+roll.String(), "TABLE_INTERVAL="+interval.String())
			worker := f.start()
			f.produce(partitions, time.Now())
			f.awaitRows()
			f.pyiceberg("", "n")

			sent, seen := map[int]time.Time{}, map[int]time.Time{}
			query := func() {
				numbers := numbersOf(b, f.pyiceberg("", "n").Rows)
				for _, n := range numbers {
					if seen[n].IsZero() {
						seen[n] = time.Now()
					}
				}
			}
			var querying sync.WaitGroup
			allSent := make(chan struct{})
			querying.Go(func() {
				for {
					select {
					case <-allSent:
						return
					case <-time.After(100 * time.Millisecond):
						query()
					}
				}
			})
			for b.Loop() {
				now := time.Now()
				for i := range partitions {
					sent[f.next+i] = now
				}
				f.produce(partitions, now)
				time.Sleep(150 * time.Millisecond)
			}
			close(allSent)
			querying.Wait()
			harness.Until(b, "every row has been seen", func() bool { query(); return len(seen) == len(f.want) })
			worker.Terminate(b)

			var delays []time.Duration
			for n, at := range sent {
				delays = append(delays, seen[n].Sub(at))
			}
			slices.Sort(delays)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(delays[len(delays)/2].Seconds(), "median-s")
			b.ReportMetric(slices.Max(delays).Seconds(), "longest-s")
			b.ReportMetric((roll + interval + 5*time.Second).Seconds(), "promised-s")
		})
	}
}
