package tables_test

import (
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"sluice/bridge/config"
	"sluice/bridge/tables"
	"sluice/bridge/tables/tablestest"
	"sluice/sinks/ledger"
	"sluice/sinks/receipt"
)

const (
	day     = 24 * time.Hour
	month   = config.Age(30 * day)
	decade  = 3650 * day
	trash   = "_sluice/_lake/_keeper/_expired"
	toAgeBy = 290 // transactions, after which a partition's receipts have been archived
)

func wantExpired(l *tablestest.Lake, records, dead, uncounted int64) {
	l.T.Helper()
	if c := l.Changes(); c.ExpiredRecords != records || c.ExpiredDead != dead || c.UncountedFiles != uncounted {
		l.T.Fatalf("%d records, %d dead letters and %d uncounted files have expired, want %d, %d and %d", c.ExpiredRecords, c.ExpiredDead, c.UncountedFiles, records, dead, uncounted)
	}
}

func undo(l *tablestest.Lake) (all []tables.Expired) {
	l.T.Helper()
	l.Must(l.Sink(nil).UndoExpiry(l.T.Context(), false, func(err error) { l.T.Error(err) }, func(e tables.Expired) { all = append(all, e) }))
	return all
}

// namedFiles counts those in a directory that the workers' receipts still name.
func namedFiles(l *tablestest.Lake, dir string) (n int) {
	l.Must(ledger.NewFeed(l.Sink(nil).Root, tablestest.Group).Next(l.T.Context(), func(_ ledger.ID, r receipt.Receipt) {
		n += len(slices.DeleteFunc(r.Files, func(f receipt.File) bool { return path.Dir(f.Path) != dir }))
	}))
	return n
}

func TestOneWrongClockExpiresNothing(t *testing.T) {
	l := newLake(t)
	l.Settings.Keep = month
	recent := time.Now().Add(-2 * day)
	l.Deliver(0, recent, 2, tablestest.DeadBody)
	l.Deliver(0, oldHour, 1)
	l.Keep()
	l.Later(decade)
	for _, now := range []func() time.Time{time.Now, nil} { // first the file system's is ahead, and then the worker's
		if l.Now = now; now == nil {
			l.FS, l.Now = l.Servers.FS, func() time.Time { return time.Now().Add(decade) }
		}
		k := l.Keeper(nil)
		l.Must(k.Round())
		wantExpired(l, 2, 0, 0)
		wantFiles(l, tablestest.DirOf(recent), 1, true)
		if said := k.Metrics.Components()[0].Status().LastError; !strings.Contains(said, "clock") || len(l.Names(trash)) != 1 {
			t.Fatalf("the keeper said %q, and the trash holds %q", said, l.Names(trash))
		}
	}
}

func TestDirectoriesAndDeadLettersExpireAndTheTrashLastsADay(t *testing.T) {
	l := newLake(t)
	l.Settings.Keep = month
	recent := time.Now().Add(-2 * day)
	l.Deliver(0, recent, 2, tablestest.DeadBody)
	l.Keep()
	l.Later(29 * day)
	var planned []tables.Expired
	before := l.Walk()
	l.Must(l.Sink(nil).ExpireNow(t.Context(), true, func(err error) { t.Error(err) }, func(e tables.Expired) { planned = append(planned, e) }))
	if len(planned) != 1 || planned[0].Records != 4 || planned[0].Files != 1 || !slices.Equal(before, l.Walk()) {
		t.Fatalf("a dry run gave %+v", planned)
	}
	l.Keep()
	wantExpired(l, 4, 0, 0)
	if got := l.Names("."); !slices.Equal(got, []string{"_dead", "_sluice"}) || l.Registered(tablestest.DirOf(recent)) {
		t.Fatalf("the root holds %q", got)
	}

	l.Later(23 * time.Hour)
	l.Keep()
	if all := undo(l); len(all) != 1 || !all[0].StillExpired {
		t.Fatalf("with the same KEEP, undoing gave %+v", all)
	}
	l.Later(3 * time.Hour)
	l.Keep()
	if wantExpired(l, 4, 2, 0); len(l.Names("_dead")) > 0 {
		t.Fatalf("%q are left", l.Names("_dead"))
	}
	l.Settings.Keep = 0
	undo(l)
	if wantExpired(l, 4, 0, 0); len(l.Names("_dead")) != 1 || len(l.Visible()) > 0 {
		t.Fatalf("after the first day, undoing left %q", l.Walk())
	}
}

func TestExpiryWaitsForTheCatalog(t *testing.T) {
	l := newLake(t)
	l.Deliver(0, oldHour, 1)
	l.Keep()
	l.Settings.Keep = month
	catalogOf(l).SetAway(true)
	k := l.Keeper(nil)
	wantError(t, k.Round(), "dropping its partitions", oldDir)
	wantFiles(l, oldDir, 1, true)
	catalogOf(l).SetAway(false)
	l.Must(k.Round())
	wantFiles(l, oldDir, 0, false)
}

func TestReceiptsDoNotAgeUntilTheKeeperIsDoneWithThem(t *testing.T) {
	l := newLake(t)
	l.Horizon, l.Settings.Keep, l.Settings.Merge = 0, month, false
	recent, future := time.Now().Add(-2*day), time.Now().Add(decade)
	dir := tablestest.DirOf(recent)
	l.Deliver(0, future, 1)
	l.Deliver(0, recent, 5)
	catalogOf(l).SetAway(true)
	wantError(t, l.Keeper(nil).Round(), "away")
	l.Deliver(0, recent.Add(day), toAgeBy)
	if n := namedFiles(l, dir); n != 5 {
		t.Fatalf("while the catalog is away, receipts name %d of 5 files", n)
	}
	catalogOf(l).SetAway(false)
	l.Keep()
	l.Deliver(0, recent.Add(day), toAgeBy)
	if n := namedFiles(l, dir); n != 0 || !l.Registered(dir) {
		t.Fatalf("afterwards, receipts still name %d files", n)
	}
	l.Later(28*day + 2*time.Hour)
	l.Keep()
	wantExpired(l, 10, 0, 0) // counted, though no receipt names the files
}

func TestFilesFromBeforeKeepExpireByNameAndNoOthers(t *testing.T) {
	l := newLake(t)
	l.Horizon, l.Settings, l.Marker = 0, tables.Settings{}, ""
	l.Deliver(0, oldHour, 3)
	l.Deliver(0, time.Now(), toAgeBy)
	own := path.Base(l.DataFiles(oldDir)[0])
	foreign := []string{
		"_SUCCESS", own + ".bak", "copy-of-" + own, "web-" + own, strings.Replace(own, ".txt", ".old.txt", 1), strings.Replace(own, "logs-0-", "logs-7-", 1),
		"logs-0-0000000000000900000-0000000000000900001-0123456789abcdef.txt", "web--merged-9999-2-0123456789abcdef.txt", "logs+0+0000000000+0000000009.txt",
	}
	for _, name := range foreign {
		l.Put(oldDir+"/"+name, "0\n1\n")
	}
	l.Settings, l.Marker = tables.Settings{Keep: month}, tablestest.Marker
	l.Keep()
	wantExpired(l, 0, 0, 3)
	if slices.Sort(foreign); !slices.Equal(l.Names(oldDir), foreign) {
		t.Errorf("the directory holds\n%q, want\n%q", l.Names(oldDir), foreign)
	}
}

func TestTheKeepersOwnReceiptsAgeAndStillExplainAnIdlePartition(t *testing.T) {
	l := newLake(t)
	l.Horizon, l.Marker = 0, ""
	l.Deliver(1, oldHour, 2)
	l.Deliver(1, oldHour.Add(-decade), 1)
	idle, expired := l.DataFiles(oldDir), l.DataFiles(tablestest.DirOf(oldHour.Add(-decade)))
	l.Settings.Keep = config.Age(time.Since(oldHour) + day)
	k := l.Keeper(nil)
	for i := range 5 {
		for hour := range 60 {
			l.Deliver(0, oldHour.Add(time.Duration(1+60*i+hour)*time.Hour), 2)
		}
		l.Must(k.Round())
	}
	c := l.Changes()
	if wantExpired(l, 2, 0, 0); !c.Merged(idle[0]) || !c.Merged(idle[1]) || !c.Removed(expired[0]) || len(c.Outputs) > 150 {
		t.Errorf("the log has forgotten the idle partition's files, or still names %d of 301 outputs", len(c.Outputs))
	}
	l.Settings.Keep = month
	l.Keep()
	wantExpired(l, l.Stored, 0, 0) // by the merged files' names
}
