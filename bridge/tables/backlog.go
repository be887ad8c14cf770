package tables

import (
	"context"
	"maps"
	"path"
	"slices"
	"time"

	"sluice/internal/maintenance"
	"sluice/sinks"
	"sluice/sinks/layout"
	"sluice/sinks/ledger"
	"sluice/sinks/receipt"
)

// backlog is the work that a sink's receipts have left for its keeper. It is
// built from what is stored alone, so a new keeper, or `status`, can build it again.
type backlog struct {
	sink    Sink
	names   *layout.Names
	periods *layout.Periods // nil if the path has no time directories

	saved    ledger.Progress // as it was read
	progress ledger.Progress // without the ledgers that are gone since
	changes  *ledger.Changes
	cutoff   time.Time // directories that end by then have expired

	tables  map[table]*registration
	delayed map[string]map[string]bool // by time directory, the data directories that wait for it to be complete
	index   *maintenance.Index         // the files that wait for their merge, or to be listed for their expiry

	unfinished map[ledger.ID][]stretch // in order, what follows the progress
}

// registration is what one table lacks.
type registration struct {
	pending    map[string]time.Time // data directories, with the time since which they have been due
	registered map[string]bool      // since the table was last checked
	newFilesAt time.Time            // the commit of the first file whose columns the table may lack, or zero

	schema    string // that the table was last checked for
	checkedAt time.Time
	failedAt  time.Time // of the last try, if that failed as a whole
	refusedAt time.Time // since when the catalog has refused some columns, which holds up no directory
}

// stretch is receipts of a ledger that name files in the same data directories.
type stretch struct {
	end  sinks.Position
	dirs []string
}

// newBacklog returns one that has had no receipt yet.
func newBacklog(ctx context.Context, s Sink, m *maintenance.Maintainer) (b *backlog, err error) {
	b = &backlog{
		sink: s, names: s.Layout.Names(), progress: ledger.NewProgress(s.Work()),
		tables: map[table]*registration{}, delayed: map[string]map[string]bool{}, unfinished: map[ledger.ID][]stretch{},
	}
	b.periods, _ = s.Layout.Periods() // the settings that need them are refused without
	b.index = maintenance.NewIndex(b.periods)
	if b.saved, err = ledger.ReadProgress(ctx, s.Root, s.GroupID, s.Work()); err != nil {
		return nil, err
	}
	b.changes, err = m.Changes(ctx)
	return b, err
}

func (b *backlog) periodOf(dir string) (layout.Period, bool) {
	if b.periods == nil {
		return layout.Period{}, false
	}
	return b.periods.PeriodOf(dir + "/")
}

// add takes in a receipt, and returns the data directories in which it leaves work.
func (b *backlog) add(id ledger.ID, r receipt.Receipt) (dirs []string) {
	covered := b.saved.Covers(id, r)
	isNew := func(f receipt.File) bool {
		if !covered {
			return true
		}
		period, ok := b.periodOf(path.Dir(f.Path))
		return ok && r.Time.Before(period.Start) // the progress does not wait for directories in the future
	}
	if b.sink.Merge || b.sink.Keep > 0 {
		b.index.Add(id, r, func(f receipt.File) bool { return isNew(f) && !b.changes.Removed(f.Path) })
	}
	for _, f := range r.Files {
		if dir := path.Dir(f.Path); !f.Dead && isNew(f) && !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
			b.addDirectory(dir, r.Time)
		}
	}
	if covered {
		b.progress.Set(id, r.End())
		return dirs
	}
	if queue := b.unfinished[id]; len(queue) > 0 && slices.Equal(queue[len(queue)-1].dirs, dirs) {
		queue[len(queue)-1].end = r.End()
	} else {
		b.unfinished[id] = append(queue, stretch{r.End(), dirs})
	}
	return dirs
}

func (b *backlog) addDirectory(dir string, committed time.Time) {
	period, timed := b.periodOf(dir)
	if timed && b.sink.Merge {
		b.index.Open(period) // its files may all be merged, and its merge still unfinished
	}
	t, ok := b.sink.tableOver(b.names, dir)
	if !ok || b.sink.Table == "" {
		return
	}
	r := b.registration(t)
	r.newFilesAt = earliest(r.newFilesAt, committed)
	switch {
	case r.registered[dir]:
	case timed && b.sink.delaysRegistration():
		if b.delayed[period.Dir] == nil {
			b.delayed[period.Dir] = map[string]bool{}
		}
		b.delayed[period.Dir][dir] = true
	default:
		r.pending[dir] = earliest(r.pending[dir], committed)
	}
}

// earliest takes the zero time for none.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

func (b *backlog) registration(t table) *registration {
	if b.tables[t] == nil {
		b.tables[t] = &registration{pending: map[string]time.Time{}, registered: map[string]bool{}}
	}
	return b.tables[t]
}

// release makes the directories due that waited for a time directory to be complete.
func (b *backlog) release(timeDir string) {
	for t, dirs := range b.sink.byTable(slices.Collect(maps.Keys(b.delayed[timeDir]))) {
		r := b.registration(t)
		for _, dir := range dirs {
			r.pending[dir] = earliest(r.pending[dir], time.Now())
		}
	}
	delete(b.delayed, timeDir)
}

func (b *backlog) hasExpired(end time.Time) bool { return b.sink.Keep > 0 && !end.After(b.cutoff) }

// awaitsCompletion reports whether something is left to do once a time directory is complete.
func (b *backlog) awaitsCompletion(timeDir string) bool {
	return b.delayed[timeDir] != nil || b.sink.Merge && b.index.Has(timeDir) && !b.changes.Finished(timeDir)
}

// exempt is markers.Sink.Exempt.
func (b *backlog) exempt(timeDir string, end time.Time) bool {
	return b.hasExpired(end) || b.sink.Markers.Marker == "" && !b.awaitsCompletion(timeDir)
}

// isFinished reports whether the keeper no longer needs the receipts that have named files in a data directory so far.
func (b *backlog) isFinished(dir string) bool {
	if t, ok := b.sink.tableOver(b.names, dir); ok && b.tables[t] != nil {
		if _, pending := b.tables[t].pending[dir]; pending || !b.tables[t].newFilesAt.IsZero() {
			return false
		}
	}
	// One record with a time in the next century must not keep every receipt until then.
	period, timed := b.periodOf(dir)
	return !timed || time.Now().Before(period.Start) || b.delayed[period.Dir] == nil && !b.index.Has(period.Dir)
}

// advance moves the progress past what is finished, and reports whether it has moved.
func (b *backlog) advance() (moved bool) {
	for id, queue := range b.unfinished {
		for len(queue) > 0 && !slices.ContainsFunc(queue[0].dirs, func(dir string) bool { return !b.isFinished(dir) }) {
			b.progress.Set(id, queue[0].end)
			queue, moved = queue[1:], true
		}
		if b.unfinished[id] = queue; len(queue) == 0 {
			delete(b.unfinished, id)
		}
	}
	return moved
}
