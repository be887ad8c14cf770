package tables_test

import (
	"context"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"sluice/bridge/tables"
	"sluice/bridge/tables/tablestest"
	"sluice/sinks/sinktest"
)

var (
	oldHour = tablestest.OldHour
	oldDir  = tablestest.DirOf(oldHour)
)

func newLake(t *testing.T) *tablestest.Lake {
	t.Parallel()
	servers := localServers()
	servers.StartBroker(t)
	return servers.NewLake(t)
}

func wantFiles(l *tablestest.Lake, dir string, n int, marked bool) []string {
	l.T.Helper()
	files := l.DataFiles(dir)
	if len(files) != n || slices.Contains(l.Names(dir), tablestest.Marker) != marked {
		l.T.Fatalf("%s holds %q, want %d data files, and a marker: %t", dir, l.Names(dir), n, marked)
	}
	return files
}

func wantError(t testing.TB, err error, words ...string) {
	t.Helper()
	if err == nil || slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(err.Error(), word) }) {
		t.Fatalf("got %v, want an error with %q", err, words)
	}
}

// mergeNow is `sluice merge`, and returns the files that it took and made.
func mergeNow(l *tablestest.Lake, opts tables.MergeOptions) (inputs, outputs int) {
	l.T.Helper()
	opts.Directories = new(atomic.Int64)
	l.Must(l.Sink(nil).MergeNow(l.T.Context(), opts, func(err error) { l.T.Error(err) }, func(m tables.Merged) {
		inputs, outputs = inputs+m.Inputs, outputs+m.Outputs
	}))
	return inputs, outputs
}

func TestLateFilesStayUntilTheVerbMergesThem(t *testing.T) {
	for name, marker := range map[string]string{"with markers": tablestest.Marker, "without": ""} {
		t.Run(name, func(t *testing.T) {
			l := newLake(t)
			l.Marker = marker
			l.Deliver(0, oldHour, 3)
			l.Deliver(0, time.Now().Add(time.Minute), 2)
			first := l.Keeper(nil)
			l.Must(first.Round())
			merged := wantFiles(l, oldDir, 1, marker != "")[0]
			l.Deliver(0, oldHour, 2)
			l.Must(first.Round())
			l.Keep()
			wantFiles(l, oldDir, 3, marker != "")

			if in, out := mergeNow(l, tables.MergeOptions{DryRun: true}); in != 3 || out != 1 {
				t.Errorf("a dry run makes %d files of %d", out, in)
			}
			if in, _ := mergeNow(l, tables.MergeOptions{Since: oldHour.Add(30 * time.Minute)}); in != 0 {
				t.Errorf("%d files were merged from before --since", in)
			}
			if in, _ := mergeNow(l, tables.MergeOptions{Until: oldHour.Add(-30 * time.Minute)}); in != 0 {
				t.Errorf("%d files were merged from after --until", in)
			}
			wantFiles(l, oldDir, 3, marker != "")
			if in, out := mergeNow(l, tables.MergeOptions{Since: oldHour, Until: oldHour.Add(time.Second)}); in != 3 || out != 1 {
				t.Errorf("the verb made %d files of %d", out, in)
			}
			again := wantFiles(l, oldDir, 1, marker != "")[0]
			if got := strings.Fields(l.Read(again)); !slices.Equal(got, strings.Fields("0 1 2 3 4 5 10 11 12 13")) || again >= merged {
				t.Errorf("%s holds %q, and must sort before %s", again, got, merged)
			}
			wantFiles(l, tablestest.DirOf(time.Now().Add(time.Minute)), 2, false)
		})
	}
}

func TestMergedFilesKeepWithinTheTargetAndLargeOnesStay(t *testing.T) {
	l := newLake(t)
	l.TargetSize = 100
	l.Deliver(0, oldHour, 40)
	l.Deliver(1, oldHour, 1, strings.Repeat("x", 25))
	before := l.DataFiles(oldDir)
	large := before[len(before)-1]
	l.Keep()
	records := 0
	for _, file := range wantFiles(l, oldDir, 4, true) {
		content := l.Read(file)
		if records += strings.Count(content, "\n"); len(content) > 100 || file != large && !strings.Contains(file, "--merged-") {
			t.Errorf("%s has %d bytes", file, len(content))
		}
	}
	if records != 83 || !slices.Contains(l.DataFiles(oldDir), large) {
		t.Errorf("%q hold %d records", l.DataFiles(oldDir), records)
	}
}

func TestADamagedInputStopsItsMergeAlone(t *testing.T) {
	for name, content := range map[string]string{"changed": "2\n9\n", "cut": "2\n", "grown": "2\n3\n4\n"} {
		t.Run(name, func(t *testing.T) {
			l := newLake(t)
			nextHour := oldHour.Add(time.Hour)
			l.Deliver(0, oldHour, 3)
			l.Deliver(0, nextHour, 2)
			damaged := l.DataFiles(oldDir)[1]
			l.Put(damaged, content)
			k := l.Keeper(nil)
			for range 2 {
				wantError(t, k.Round(), damaged, "is damaged", "restore it")
				wantFiles(l, oldDir, 3, false)
				wantFiles(l, tablestest.DirOf(nextHour), 1, true)
			}
			if l.Read(damaged) != content {
				t.Fatal("the damaged file has changed")
			}
			l.Put(damaged, "2\n3\n")
			l.Must(k.Round())
			if got := l.Read(wantFiles(l, oldDir, 1, true)[0]); got != "0\n1\n2\n3\n4\n5\n" {
				t.Errorf("the merged file holds %q", got)
			}
		})
	}
}

func TestAnInputThatWasMovedAwayIsReportedAndLeftOut(t *testing.T) {
	l := newLake(t)
	l.Deliver(0, oldHour, 3)
	moved := l.DataFiles(oldDir)[1]
	l.Must(l.FS.Remove(t.Context(), path.Join(l.Root, moved)))
	k := l.Keeper(nil)
	l.Must(k.Round())
	if got := l.Read(wantFiles(l, oldDir, 1, true)[0]); got != "0\n1\n4\n5\n" {
		t.Errorf("the merged file holds %q", got)
	}
	if said := k.Metrics.Components()[0].Status().LastError; !strings.Contains(said, moved) {
		t.Errorf("the keeper said %q", said)
	}
}

// cutShort kills a keeper when it has committed a merge, and hidden one input.
func cutShort(l *tablestest.Lake) {
	l.T.Helper()
	var dead atomic.Bool
	wantError(l.T, l.Keeper(func(c sinktest.Call) error {
		if dead.Load() {
			return sinktest.ErrInjected
		}
		err := c.Do()
		dead.Store(err == nil && c.Method == "Rename" && strings.HasSuffix(c.Path, ".txt"))
		return err
	}).Round(), "injected")
	wantFiles(l, oldDir, 2, false)
}

func TestACommittedMergeIsFinishedWhenMergingIsOff(t *testing.T) {
	t.Run("before a marker", func(t *testing.T) {
		l := newLake(t)
		l.Deliver(0, oldHour, 3)
		cutShort(l)
		l.Settings = tables.Settings{TableInterval: time.Hour}
		l.Keep()
		wantFiles(l, oldDir, 1, true)
	})
	t.Run("with no keeper at all", func(t *testing.T) {
		l := newLake(t)
		l.Deliver(0, oldHour, 3)
		cutShort(l)
		m := l.Keeper(nil).Metrics.Components()[0]
		l.Settings, l.Marker = tables.Settings{}, ""
		l.Sink(nil).FinishCommitted(t.Context(), m)
		wantFiles(l, oldDir, 1, false)
		l.WantOnce(l.Stored)
	})
}

func TestAMergeThatLosesItsOutputDeletesNoInput(t *testing.T) {
	l := newLake(t)
	l.Deliver(0, oldHour, 3)
	cutShort(l)
	for _, name := range l.Walk() {
		if strings.Contains(name, "/_changes/_staged/") && strings.HasSuffix(name, "/_0") {
			l.Must(l.FS.Remove(t.Context(), path.Join(l.Root, name)))
		}
	}
	k := l.Keeper(nil)
	l.Must(k.Round())
	var content string
	for _, name := range l.Walk() {
		if strings.HasSuffix(name, ".txt") {
			content += l.Read(name)
		}
	}
	if said := k.Metrics.Components()[0].Status().LastError; content != "0\n1\n2\n3\n4\n5\n" || !strings.Contains(said, oldDir+"/_sluice-merging-") {
		t.Errorf("the files hold %q, and the keeper said %q", content, said)
	}
}

func TestAStopWaitsForACommittedMerge(t *testing.T) {
	l := newLake(t)
	l.Deliver(0, oldHour, 3)
	ctx, stop := context.WithCancel(t.Context())
	err := l.Sink(func(c sinktest.Call) error {
		if c.Method == "Rename" && strings.HasSuffix(c.Path, ".txt") {
			stop()
		}
		return c.Do()
	}).MergeNow(ctx, tables.MergeOptions{Directories: new(atomic.Int64)}, func(error) {}, func(tables.Merged) {})
	wantError(t, err, "canceled")
	wantFiles(l, oldDir, 1, false)
	if l.WantOnce(l.Stored); l.Changes().Unpublished != nil {
		t.Error("the merge is left unpublished")
	}
}
