package tables

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"sluice/internal/hivetable"
	"sluice/internal/metastore"
	"sluice/internal/rows"
)

// recheckInterval is how often a table is checked although sluice has changed nothing: someone else may have.
const recheckInterval = 10 * time.Minute

// ensure creates a table or adds its new columns, and returns how it was before.
func (s Sink) ensure(ctx context.Context, t table, want *hivetable.Table) (metastore.State, error) {
	// Or else the metastore would make the directory, perhaps as a user of its own.
	if err := s.Root.FS().MkdirAll(ctx, s.Root.Path(t.dir)); err != nil {
		return metastore.State{}, err
	}
	return s.Catalog.Ensure(ctx, want)
}

// unregister drops the partitions of some data directories.
func (s Sink) unregister(ctx context.Context, dirs []string) error {
	if s.Catalog == nil {
		return nil
	}
	for t, dirs := range s.byTable(dirs) {
		want, err := s.define(ctx, t)
		if err == nil {
			_, err = s.Catalog.DropPartitions(ctx, want, t.partitions(dirs))
		}
		if err != nil && !errors.Is(err, rows.ErrNoSchema) {
			return fmt.Errorf("dropping its partitions from table %s, which comes first: %w", t.name, err)
		}
	}
	return nil
}

// registerAll brings every table up to date, for as long as the round has time.
func (k *Keeper) registerAll(ctx context.Context) {
	for _, topic := range k.round.Subscribed.Topics {
		k.backlog.registration(k.sink.tableOf(topic))
	}
	goOn := k.budget()
	for t, r := range k.backlog.tables { // in no fixed order, so that a table which times out starves no other
		if k.register(ctx, t, r) && t.topic != "" && !slices.Contains(k.round.Subscribed.Topics, t.topic) {
			delete(k.backlog.tables, t)
			k.meters.forget(t.name)
		}
		if ctx.Err() != nil || !goOn() {
			return
		}
	}
}

// register reports its error, and whether the table is up to date.
func (k *Keeper) register(ctx context.Context, t table, r *registration) bool {
	wasBehind := !r.failedAt.IsZero() || !r.refusedAt.IsZero()
	err := k.updateTable(ctx, t, r)
	if r.failedAt = (time.Time{}); err != nil && !isPartial(err) {
		r.failedAt = time.Now()
	}
	if err != nil {
		k.round.Report(stageRegister, fmt.Errorf("table %s is behind, and is caught up once this is mended: %w", t.name, err))
	} else if wasBehind {
		k.metrics.Log.Info().Str("table", t.name).Msg("the table is up to date again")
	}
	return err == nil
}

// isPartial reports whether the catalog has refused only some columns or some directories, and has done the rest.
func isPartial(err error) bool {
	return errors.As(err, new(*metastore.GrowthError)) || errors.As(err, new(*metastore.PartitionError))
}

func (k *Keeper) updateTable(ctx context.Context, t table, r *registration) error {
	recheck := time.Since(r.checkedAt) >= recheckInterval || !r.failedAt.IsZero() || !r.refusedAt.IsZero()
	if !recheck && len(r.pending) == 0 && r.newFilesAt.IsZero() {
		return nil
	}
	// A schema is recorded before any file has its columns, so this one covers all the receipts so far.
	want, err := k.sink.define(ctx, t)
	if errors.Is(err, rows.ErrNoSchema) && r.newFilesAt.IsZero() && len(r.pending) == 0 {
		r.checkedAt = time.Now() // its first file brings the next try
		return nil
	} else if err != nil {
		return err
	}
	if r.schema == want.Schema.Text {
		r.newFilesAt = time.Time{}
	}
	var refusal error
	if recheck || r.schema != want.Schema.Text {
		before, err := k.sink.ensure(ctx, t, want)
		switch {
		case err == nil:
			r.refusedAt = time.Time{}
			k.logEnsured(t, before)
		case isPartial(err):
			refusal, r.refusedAt = err, earliest(r.refusedAt, time.Now())
		default:
			return err
		}
		r.schema, r.checkedAt, r.newFilesAt, r.registered = want.Schema.Text, time.Now(), time.Time{}, map[string]bool{}
	}
	return cmp.Or(k.addPartitions(ctx, t, r, want), refusal)
}

func (k *Keeper) logEnsured(t table, before metastore.State) {
	if !before.Exists {
		k.metrics.Log.Info().Str("table", t.name).Msg("created the table; `sluice tables sync` adds the directories that are older than the receipts")
	} else if len(before.MissingColumns) > 0 {
		k.metrics.Log.Info().Str("table", t.name).Strs("columns", before.MissingColumns).Msg("added columns to the table")
	}
}

func (k *Keeper) addPartitions(ctx context.Context, t table, r *registration, want *hivetable.Table) error {
	for dir := range r.pending {
		period, timed := k.backlog.periodOf(dir)
		if timed && k.backlog.hasExpired(period.End) {
			delete(r.pending, dir)
		} else if exists, err := k.sink.Root.Exists(ctx, dir); err != nil {
			return err
		} else if !exists { // the metastore would make it again
			delete(r.pending, dir)
		}
	}
	dirs := slices.Sorted(maps.Keys(r.pending))
	var err error
	if partitions := t.partitions(dirs); len(partitions) > 0 {
		var added int
		added, err = k.sink.Catalog.AddPartitions(ctx, want, partitions)
		k.meters.partitions.Add(float64(added))
	}
	refusal, partly := errors.AsType[*metastore.PartitionError](err)
	if err != nil && !partly {
		return err
	}
	for _, dir := range dirs {
		if !partly || !slices.ContainsFunc(refusal.Dirs, func(below string) bool { return t.directory(below) == dir }) {
			delete(r.pending, dir)
			r.registered[dir] = true
		}
	}
	return err
}

// registerBelow registers what is due in a time directory, and reports whether nothing is left.
func (k *Keeper) registerBelow(ctx context.Context, timeDir string) bool {
	lacks := func(r *registration) bool {
		for dir := range r.pending {
			if period, _ := k.backlog.periodOf(dir); period.Dir == timeDir {
				return true
			}
		}
		return false
	}
	for t, r := range k.backlog.tables {
		if !t.holds(timeDir) || !lacks(r) && r.newFilesAt.IsZero() {
			continue
		}
		if k.round.Last || time.Since(r.failedAt) >= k.sink.TableInterval {
			k.register(ctx, t, r)
		}
		if lacks(r) || !r.newFilesAt.IsZero() {
			return false
		}
	}
	return true
}
