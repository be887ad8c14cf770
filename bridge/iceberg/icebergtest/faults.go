package icebergtest

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"sluice/bridge/config"
	"sluice/sinks/sinktest"
)

// OldHour is long over, and RecentHour is within a day.
var (
	OldHour    = time.Date(2024, 3, 5, 10, 0, 0, 0, time.UTC)
	RecentHour = time.Now().Add(-3 * time.Hour).Truncate(time.Hour)
)

// job is what one round of a keeper has to do.
type job struct {
	name    string
	prepare func(*Lake)
	files   int // that the table has afterwards
}

func jobs() []job {
	twoHours := func(l *Lake) {
		l.Deliver(0, OldHour, 2)
		l.Deliver(1, RecentHour, 1)
	}
	return []job{
		{"the first batch", twoHours, 3},
		{"an append", func(l *Lake) {
			l.Deliver(0, OldHour, 1)
			l.Keep()
			twoHours(l)
		}, 4},
		{"a merge", func(l *Lake) {
			twoHours(l)
			l.Keep()
			l.Tables.Merge = true
		}, 2},
		{"an expiry", func(l *Lake) {
			twoHours(l)
			l.Keep()
			l.Tables.Keep = config.Age(24 * time.Hour)
			maps.DeleteFunc(l.Want, func(n int64, _ bool) bool { return n < 4 })
		}, 1},
		{"the expiry of snapshots", func(l *Lake) {
			twoHours(l)
			l.Tables.Merge = true
			l.Keep()
			l.History = time.Millisecond
		}, 2},
	}
}

// RunFaults runs a first batch, an append, a merge, an expiry and the expiry of snapshots, each with a crash after every single
// call, and each with a keeper that is frozen before every single call and woken when another has done that work and more.
// With any names, it runs only those jobs.
func RunFaults(t *testing.T, servers *Servers, calls sinktest.Calls, names ...string) {
	servers.StartBroker(t)
	for _, job := range jobs() {
		if len(names) > 0 && !slices.Contains(names, job.name) {
			continue
		}
		prepared := func(t *testing.T) *Lake {
			l := servers.NewLake(t)
			job.prepare(l)
			return l
		}
		t.Run(job.name, func(t *testing.T) {
			var total atomic.Int64
			l := prepared(t)
			l.Must(l.Keeper(func(c sinktest.Call) error {
				if calls.Counts(c) {
					total.Add(1)
				}
				return c.Do()
			}).Round())
			l.wantDone(job.files)
			t.Logf("%s: %d calls", job.name, total.Load())
			for n := 1; n <= int(total.Load()); n++ {
				t.Run(fmt.Sprint("crash after call ", n), func(t *testing.T) {
					t.Parallel()
					crash(prepared(t), job, calls, n)
				})
				t.Run(fmt.Sprint("frozen before call ", n), func(t *testing.T) {
					t.Parallel()
					freeze(prepared(t), job, calls, n)
				})
			}
		})
	}
}

func crash(l *Lake, job job, calls sinktest.Calls, n int) {
	_ = l.Keeper(calls.Crash(n)).Round() // an error in a clean-up is no error of the work
	if warning := l.Keep(); warning != "" {
		l.T.Errorf("a false alarm: %s", warning)
	}
	l.wantDone(job.files)
}

func freeze(l *Lake, job job, calls sinktest.Calls, n int) {
	var around Around
	sleeper := l.Keeper(func(c sinktest.Call) error { return around(c) })
	wake := calls.Freeze(n, sinktest.Plainly, func(freezing Around) {
		around = freezing
		_ = sleeper.Round() // it may be fenced, or find its drafts gone
	})
	defer wake()
	// The sleeper must find the table further on than its own batch would take it. The files that its snapshot has are
	// kept meanwhile: without a compare-and-swap in the catalog, a commit that is held on its way can still land.
	history := l.History
	l.History = 0
	l.Keep()
	l.Deliver(1, RecentHour.Add(time.Hour), 1)
	l.Keep()
	wake()
	l.History = history
	for _, warning := range []string{l.Keep(), sleeper.Warning()} {
		if warning != "" && !strings.Contains(warning, "has gone back") {
			l.T.Errorf("a false alarm: %s", warning)
		}
	}
	l.wantDone(job.files + 1)
}

func (l *Lake) wantDone(files int) {
	l.T.Helper()
	if l.WantRows(); len(l.Files()) != files {
		l.T.Errorf("the table has %d files, want %d", len(l.Files()), files)
	}
}
