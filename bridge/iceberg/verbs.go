package iceberg

import (
	"context"
	"errors"
	"fmt"
	"time"

	"sluice/bridge/tables"
	"sluice/internal/iceberg/batches"
	"sluice/internal/iceberg/catalog"
	"sluice/internal/iceberg/snapshots"
	"sluice/internal/maintenance"
	"sluice/sinks/ledger"
)

// eachTable does some work on each table that the sink has receipts for. One that fails stops no other, and one that has had no record yet is left out.
func (s *Sink) eachTable(ctx context.Context, work func(catalog.Ref) error) error {
	refs, failures := s.TablesOf(ctx, nil)
	for _, ref := range refs {
		err := work(ref)
		if errors.Is(err, catalog.ErrNoTable) {
			err = s.MayCreate(ctx, ref)
		}
		if err != nil {
			failures = errors.Join(failures, fmt.Errorf("table %s: %w", ref.Name, err))
		}
		if ctx.Err() != nil {
			break
		}
	}
	return failures
}

// commandWriter returns a writer that warns of the files which it leaves out.
func (s *Sink) commandWriter(ref catalog.Ref, warn func(error), done func(batches.Outcome)) *batches.Writer {
	return s.newWriter(ref, func(o batches.Outcome) {
		if done(o); len(o.LeftOut) > 0 {
			warn(s.leftOutError(ref, o.LeftOut))
		}
	}, warn)
}

// Sync gives the tables the files that they lack, as the keeper does.
func (s *Sink) Sync(ctx context.Context, dryRun bool, warn func(error), done func(tables.Synced)) error {
	if dryRun {
		all, err := s.Status(ctx, nil)
		for _, t := range all {
			if done(tables.Synced{Sink: s.Name, Table: t.Table, Files: &t.Iceberg.WaitingFiles}); t.Error != "" {
				err = errors.Join(err, fmt.Errorf("table %s: %s", t.Table, t.Error))
			}
		}
		return err
	}
	b, err := s.newBacklog(ctx)
	if err == nil {
		err = ledger.NewFeed(s.Root, s.GroupID).Next(ctx, b.add)
	}
	if err != nil {
		return err
	}
	return s.eachTable(ctx, func(ref catalog.Ref) error {
		var files int64
		err := b.append(ctx, ref, s.commandWriter(ref, warn, func(o batches.Outcome) { files += o.Files }), time.Time{})
		if err == nil {
			done(tables.Synced{Sink: s.Name, Table: ref.Name, Files: &files})
		} else if errors.Is(err, catalog.ErrNoTable) && len(b.byTable[ref]) > 0 {
			return s.vanished(ref)
		}
		return err
	})
}

// MergeNow merges the partitions that have ended, and without a time range those that have no time too.
func (s *Sink) MergeNow(ctx context.Context, opts tables.MergeOptions, warn func(error), done func(tables.Merged)) error {
	rule := batches.Once(func(start, end time.Time) bool {
		if end.IsZero() {
			return opts.Since.IsZero() && opts.Until.IsZero()
		}
		return opts.Takes(start, end)
	})
	report := func(dir string, m maintenance.Merged) {
		opts.Directories.Add(1)
		done(tables.Merged{Sink: s.Name, Directory: s.Root.URL(dir), Merged: m})
	}
	return s.eachTable(ctx, func(ref catalog.Ref) error {
		w := s.commandWriter(ref, warn, func(batches.Outcome) {})
		if opts.DryRun {
			return w.EstimateMerge(ctx, rule, report)
		}
		return w.Merge(ctx, rule, func() bool { return true }, report)
	})
}

// ExpireNow expires what is past KEEP, as the keeper does, and calls done for each directory.
func (s *Sink) ExpireNow(ctx context.Context, dryRun bool, warn func(error), done func(tables.Expired)) error {
	m := s.newMaintainer(warn)
	err := s.eachTable(ctx, func(ref catalog.Ref) (err error) {
		var due batches.Due
		if table := (snapshots.Table{Root: s.Root}); !dryRun {
			due, err = s.expirePartitions(ctx, s.commandWriter(ref, warn, func(batches.Outcome) {}), m)
		} else if table.Table, err = s.Catalog.Load(ctx, ref); err == nil {
			due, err = s.findDue(ctx, table)
		}
		if err == nil {
			for _, e := range due.ByDirectory {
				done(tables.Expired{Sink: s.Name, Expired: e, OfIceberg: true})
			}
		}
		return err
	})
	report := func(_ string, e maintenance.Expired) { done(tables.Expired{Sink: s.Name, Expired: e}) }
	return errors.Join(err, m.ExpireDeadLetters(ctx, maintenance.ExpireOptions{DryRun: dryRun, Done: report}))
}

// UndoExpiry brings back the dead letters that are in the trash and within KEEP.
func (s *Sink) UndoExpiry(ctx context.Context, dryRun bool, warn func(error), done func(tables.Expired)) error {
	warn(fmt.Errorf("only dead letters come back in sink %s; to get expired rows of an Iceberg table back, insert them from an earlier snapshot while it has one", s.Name))
	return s.newMaintainer(warn).Restore(ctx, maintenance.RestoreOptions{DryRun: dryRun, Done: func(e maintenance.Expired, restored bool) {
		done(tables.Expired{Sink: s.Name, Expired: e, StillExpired: !restored})
	}})
}
