//go:build bench

package bench

import (
	"fmt"
	"testing"

	"sluice/deployments/local"
	"sluice/e2e/harness"
)

// tenfold compares n units of something with ten times as many, each of the same size.
// So the table's ratios are those of one unit's cost.
func tenfold(b *testing.B, title, units string, n int, entryOf func(name string, n int) entry) {
	compare(b, title, bothSizes(units, n, entryOf)...)
}

func bothSizes[T any](units string, n int, of func(name string, n int) T) []T {
	return []T{of(fmt.Sprintf("sluice, %d %s", n, units), n), of(fmt.Sprintf("sluice, %d %s", 10*n, units), 10*n)}
}

// lessStarts takes the CPU of so many starts of the binary off each run. Left in, it would make the small size look dear.
// They are measured beside the run, since the machine's speed drifts.
func lessStarts(b *testing.B, starts int, e entry) entry {
	run := e.run
	e.run = func() figures {
		cost := run()
		seconds := make([]float64, max(starts, 5))
		for i := range seconds {
			seconds[i] = start(b, nil, *binary, "version").untilExit(b).cpu
		}
		cost.cpu -= float64(starts) * quantile(seconds, 0.5)
		return cost
	}
	return e
}

// verb measures a verb other than run, and returns what it printed.
func (r *rig) verb(b *testing.B, env harness.Env, args ...string) (figures, string) {
	common := harness.Env{"SLUICE_ADMIN_ADDR": local.FreeAddr(), "SLUICE_SCRATCH_DIR": b.TempDir()}
	m := start(b, common.With(r.kafka.Env(), env), *binary, args...)
	cost := m.untilExit(b)
	return cost, m.Log()
}

// inARow is an entry that adds up some runs of a command which is too short to be measured once.
func inARow(b *testing.B, name string, gigabytes float64, run func() figures) entry {
	const runs = 10
	return lessStarts(b, runs, entry{name: name, gigabytes: runs * gigabytes, run: func() (sum figures) {
		for range runs {
			cost := run()
			sum = figures{wall: sum.wall + cost.wall, cpu: sum.cpu + cost.cpu, peak: max(sum.peak, cost.peak)}
		}
		return sum
	}})
}
