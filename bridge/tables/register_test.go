package tables_test

import (
	"cmp"
	"context"
	"path"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"sluice/bridge/tables"
	"sluice/bridge/tables/tablestest"
	"sluice/internal/hivetable"
	"sluice/internal/metastore"
	"sluice/sinks/sinktest"
)

func catalogOf(l *tablestest.Lake) *tablestest.MemoryCatalog {
	return l.Servers.Catalog.(*tablestest.MemoryCatalog)
}

func gauge(l *tablestest.Lake, k tablestest.Keeper, name string) (sum float64) {
	families, err := k.Metrics.Prometheus.Gather()
	l.Must(err)
	for _, family := range families {
		if family.GetName() == name {
			for _, m := range family.GetMetric() {
				sum += m.GetGauge().GetValue()
			}
			return sum
		}
	}
	l.T.Fatalf("there is no %s", name)
	return 0
}

func statusOf(l *tablestest.Lake) tables.Status {
	l.T.Helper()
	all, err := l.Sink(nil).Status(l.T.Context(), []string{tablestest.Topic})
	if l.Must(err); len(all) != 1 {
		l.T.Fatalf("the status is %+v", all)
	}
	return all[0]
}

func TestACatalogThatIsAwayHoldsTheMarkerAndIsCaughtUp(t *testing.T) {
	l := newLake(t)
	k := l.Keeper(nil)
	l.Deliver(0, oldHour.Add(-time.Hour), 1)
	l.Must(k.Round())
	catalogOf(l).SetAway(true)
	l.Deliver(0, oldHour, 2)
	wantError(t, k.Round(), l.Settings.Table, tablestest.ErrAway.Error())
	wantFiles(l, oldDir, 1, false)
	if s := statusOf(l); s.Unregistered != 1 || s.BehindSeconds <= 0 || s.Error == "" {
		t.Errorf("the status is %+v", s)
	}
	if gauge(l, k, "sluice_sink_table_unregistered_directories") != 1 || gauge(l, k, "sluice_sink_table_behind_seconds") <= 0 {
		t.Error("the metrics do not show the table as behind")
	}

	catalogOf(l).SetAway(false)
	if s := statusOf(l); s.Unregistered != 1 || s.Error != "" {
		t.Errorf("the status is %+v", s)
	}
	for _, keeper := range []tablestest.Keeper{l.Keeper(nil), k} { // a new one learns it from the receipts
		l.Must(keeper.Round())
		wantFiles(l, oldDir, 1, true)
		if s := statusOf(l); !l.Registered(oldDir) || s.Unregistered != 0 || s.BehindSeconds != 0 || gauge(l, keeper, "sluice_sink_table_behind_seconds") != 0 {
			t.Errorf("the status is %+v", s)
		}
	}
}

func TestRegistrationCanWaitUntilADirectoryIsDone(t *testing.T) {
	for name, marker := range map[string]string{"with markers": tablestest.Marker, "without": ""} {
		t.Run(name, func(t *testing.T) {
			l := newLake(t)
			l.Settings.TableRegister, l.Marker = "when_done", marker
			soon := time.Now().Add(time.Minute)
			l.Deliver(0, oldHour, 2)
			l.Deliver(0, soon, 1)
			l.Must(l.Keeper(func(c sinktest.Call) error {
				if c.Method == "AddPartitions" {
					wantFiles(l, oldDir, 1, false)
				}
				return c.Do()
			}).Round())
			l.Must(l.Sink(nil).Sync(t.Context(), false, func(tables.Synced) {}))
			if wantFiles(l, oldDir, 1, marker != ""); !l.Registered(oldDir) || l.Registered(tablestest.DirOf(soon)) || statusOf(l).Unregistered != 0 {
				t.Errorf("the status is %+v", statusOf(l))
			}
			if waiting, err := l.Sink(nil).Incomplete(t.Context()); err != nil || len(waiting) != 1 || waiting[0].Path != tablestest.DirOf(soon) {
				t.Errorf("these wait: %v, %v", waiting, err)
			}
		})
	}
}

func TestSyncRegistersWhatNoReceiptNames(t *testing.T) {
	l := newLake(t)
	l.Put(oldDir+"/part-0.txt", "older\n")
	l.Put("other/place/part-0.txt", "not the sink's\n")
	for _, step := range []struct {
		dryRun bool
		want   tables.Synced
	}{{true, tables.Synced{Created: true, Added: 1}}, {false, tables.Synced{Created: true, Added: 1}}, {false, tables.Synced{}}} {
		var got []tables.Synced
		l.Must(l.Sink(nil).Sync(t.Context(), step.dryRun, func(s tables.Synced) { got = append(got, s) }))
		if len(got) != 1 || got[0].Created != step.want.Created || got[0].Added != step.want.Added || got[0].Directories != 1 || l.Registered(oldDir) == step.dryRun {
			t.Fatalf("got %+v, want %+v", got, step.want)
		}
	}
}

func TestADirectoryThatIsGoneIsNotRegistered(t *testing.T) {
	l := newLake(t)
	l.Deliver(0, oldHour, 2)
	l.Must(l.FS.RemoveAll(t.Context(), path.Join(l.Root, oldDir)))
	l.Keep()
	if l.Registered(oldDir) || statusOf(l).Unregistered != 0 || len(l.Names(oldDir)) > 0 {
		t.Errorf("the status is %+v, and the directory holds %q", statusOf(l), l.Names(oldDir))
	}
}

func TestWhatIsDoneCostsNothingAgain(t *testing.T) {
	l := newLake(t)
	l.Marker = ""
	for hour := range 30 {
		l.Deliver(0, oldHour.Add(time.Duration(hour)*time.Hour), 2)
	}
	l.Keep()
	var calls atomic.Int64
	k := l.Keeper(func(c sinktest.Call) error {
		if path.Base(path.Dir(c.Path)) != "_receipts" {
			calls.Add(1)
		}
		return c.Do()
	})
	l.Must(k.Round())
	atStart, catalogCalls := calls.Swap(0), catalogOf(l).Calls()
	l.Must(k.Round())
	if atStart > 20 || calls.Load() > 6 || catalogOf(l).Calls() != catalogCalls {
		t.Errorf("a new keeper made %d calls; an idle round %d, and %d of the catalog", atStart, calls.Load(), catalogOf(l).Calls()-catalogCalls)
	}
}

// refusing is a catalog that will not add a column, nor one directory.
type refusing struct {
	tables.Catalog
	dir string
}

func (c refusing) Ensure(ctx context.Context, want *hivetable.Table) (metastore.State, error) {
	state, err := c.Catalog.Ensure(ctx, want)
	return state, cmp.Or[error](err, &metastore.GrowthError{Table: want.Name, Columns: []string{"user.age"}})
}

func (c refusing) AddPartitions(ctx context.Context, want *hivetable.Table, dirs []string) (int, error) {
	added, err := c.Catalog.AddPartitions(ctx, want, slices.DeleteFunc(slices.Clone(dirs), func(dir string) bool { return dir == c.dir }))
	if err == nil && slices.Contains(dirs, c.dir) {
		err = &metastore.PartitionError{Table: want.Name, Dirs: []string{c.dir}, Reasons: []string{"it is refused"}}
	}
	return added, err
}

func TestARefusedColumnOrDirectoryHoldsUpNoOther(t *testing.T) {
	l := newLake(t)
	refused := oldHour.Add(-time.Hour)
	l.Servers.Catalog, l.Settings.TableInterval = refusing{l.Servers.Catalog, tablestest.DirOf(refused)}, time.Hour
	k := l.Keeper(nil)
	l.Deliver(0, oldHour, 1)
	for range 2 {
		wantError(t, k.Round(), "user.age")
	}
	if gauge(l, k, "sluice_sink_table_behind_seconds") <= 0 {
		t.Error("the table does not count as behind")
	}
	l.Deliver(0, refused, 1)
	l.Deliver(0, oldHour.Add(time.Hour), 1)
	wantError(t, k.Round(), tablestest.DirOf(refused), "it is refused")
	wantFiles(l, oldDir, 1, true)
	wantFiles(l, tablestest.DirOf(refused), 1, false)
	wantFiles(l, tablestest.DirOf(oldHour.Add(time.Hour)), 1, true)

	l.Put(tablestest.DirOf(oldHour.Add(-day))+"/part-0.txt", "older\n")
	wantError(t, l.Sink(nil).Sync(t.Context(), false, func(tables.Synced) {}), "user.age", "it is refused")
	if !l.Registered(oldDir) || !l.Registered(tablestest.DirOf(oldHour.Add(-day))) || gauge(l, k, "sluice_sink_table_unregistered_directories") != 1 {
		t.Errorf("the status is %+v", statusOf(l))
	}
}
