//go:build bench

package bench

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"text/tabwriter"
)

// entry is one program at one task.
type entry struct {
	name      string
	gigabytes float64
	run       func() figures
	runs      []figures

	single   bool           // it runs in the first round only
	startUp  func() figures // if set, its median CPU and wall time are taken off
	startUps []figures
}

// once is the entry with one run in all, for a program that is too slow for more.
func (e entry) once() entry {
	e.single = true
	return e
}

// lessStartUp is the entry without the cost of the same job on a handful of records.
func (e entry) lessStartUp(empty entry) entry {
	e.startUp = empty.run
	return e
}

// table is a task's entries. Ratios are to the first.
type table struct {
	title   string
	entries []entry
}

// compare runs the entries in turn, round after round, and prints their medians.
func compare(b *testing.B, title string, entries ...entry) table {
	return compareOver(b, *rounds, title, entries...)
}

// compareClosely takes more rounds, for entries that differ by less than the runs of one do: seven in place of three.
func compareClosely(b *testing.B, title string, entries ...entry) table {
	further := *rounds - 1
	return compareOver(b, 1+3*further, title, entries...)
}

func compareOver(b *testing.B, rounds int, title string, entries ...entry) table {
	wanted, err := regexp.Compile(*only)
	if err != nil {
		b.Fatalf("-only: %v", err)
	}
	t := table{title, slices.DeleteFunc(entries, func(e entry) bool { return !wanted.MatchString(e.name) })}
	defer t.print() // after a failure too, for the runs before it
	for round := range rounds {
		for i := range t.entries {
			e := &t.entries[i]
			if e.single && round > 0 {
				continue
			}
			if e.startUp != nil {
				e.startUps = append(e.startUps, e.startUp())
			}
			syscall.Sync() // so that no run pays for the writes of the one before
			e.runs = append(e.runs, e.run())
		}
	}
	return t
}

// median is the entry's cost, without its start-up if that was measured.
func (e entry) median() figures {
	f := medianOf(e.runs)
	if len(e.startUps) > 0 {
		startUp := medianOf(e.startUps)
		f.wall, f.cpu = f.wall-startUp.wall, f.cpu-startUp.cpu
	}
	return f
}

func medianOf(runs []figures) figures {
	of := func(field func(figures) float64) float64 {
		var values []float64
		for _, run := range runs {
			values = append(values, field(run))
		}
		return quantile(values, 0.5)
	}
	return figures{
		wall: of(func(f figures) float64 { return f.wall }), cpu: of(func(f figures) float64 { return f.cpu }),
		peak: of(func(f figures) float64 { return f.peak }), stored: of(func(f figures) float64 { return f.stored }),
	}
}

func quantile(values []float64, q float64) float64 {
	slices.Sort(values)
	return values[min(int(q*float64(len(values))), len(values)-1)]
}

func (t table) print() {
	measured := slices.DeleteFunc(slices.Clone(t.entries), func(e entry) bool { return len(e.runs) == 0 })
	if len(measured) == 0 {
		return
	}
	fmt.Printf("\n%s\n", t.title)
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "\twall s\tCPU s\tCPU s/GB\tpeak MiB\tstored MB\twall ratio\tCPU ratio\tmemory ratio\tstored ratio\tCPU s of each run")
	for _, e := range measured {
		f, base := e.median(), measured[0].median()
		work := e.gigabytes / measured[0].gigabytes
		stored, storedRatio := "-", "-"
		if base.stored > 0 {
			stored, storedRatio = fmt.Sprintf("%.1f", f.stored), fmt.Sprintf("%.3f", f.stored/base.stored/work)
		}
		fmt.Fprintf(w, "%s\t%.2f\t%.2f\t%.2f\t%.0f\t%s\t%.2f\t%.2f\t%.2f\t%s\t%s\n", e.name, f.wall, f.cpu, f.cpu/e.gigabytes, f.peak, stored,
			f.wall/base.wall/work, f.cpu/base.cpu/work, f.peak/base.peak, storedRatio, cpuOfEach(e.runs))
	}
	_ = w.Flush()
	for _, e := range measured {
		if len(e.startUps) > 0 {
			with, startUp := medianOf(e.runs), medianOf(e.startUps)
			fmt.Printf("%s took %.2f wall s and %.2f CPU s with its start-up, of which %.2f and %.2f are taken off; CPU s of each start-up: %s\n",
				e.name, with.wall, with.cpu, startUp.wall, startUp.cpu, cpuOfEach(e.startUps))
		}
	}
}

func cpuOfEach(runs []figures) string {
	var each []string
	for _, run := range runs {
		each = append(each, fmt.Sprintf("%.2f", run.cpu))
	}
	if len(runs) == 1 {
		each = append(each, "(one run)")
	}
	return strings.Join(each, " ")
}
