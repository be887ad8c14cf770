package iceberg

import (
	"context"
	"fmt"
	"time"

	"sluice/bridge/internal/keeper"
	"sluice/internal/iceberg/batches"
	"sluice/internal/iceberg/snapshots"
	"sluice/internal/maintenance"
)

const (
	// Snapshots are expired so many times within a table's history, so that it keeps a tenth more at most.
	expiriesPerHistory = 10

	// deadLetterInterval is how often dead letters are expired. They go by the hour.
	deadLetterInterval = time.Hour
)

// maintainAll works on the tables that are up to date: on one of them at least, and on more while goOn allows.
func (s *step) maintainAll(ctx context.Context, round keeper.Round, goOn func() bool) {
	complete := s.completion.Through(ctx, round)
	for _, t := range s.tables {
		if !t.upToDate {
			continue
		}
		report := func(stage, doing string, err error) {
			if err != nil {
				round.Report(stage, fmt.Errorf("%s of table %s: %w", doing, t.ref.Name, err))
			}
		}
		report(stageCommit, "noting the time of completeness", t.NoteComplete(ctx, complete))
		if s.sink.Tables.Keep > 0 {
			_, err := s.sink.expirePartitions(ctx, t.Writer, s.maintainer)
			report(stageExpire, "expiring old partitions", err)
		}
		report(stageExpire, "expiring old snapshots", s.expireSnapshots(ctx, t))
		if s.sink.Tables.Merge {
			err := t.Merge(ctx, batches.WhenComplete(complete), goOn, func(string, maintenance.Merged) {})
			t.mergeFails = err != nil
			report(stageMerge, "merging the small files", err)
		}
		if ctx.Err() != nil || !goOn() {
			break
		}
	}
	if err := s.expireDeadLetters(ctx); err != nil {
		round.Report(stageExpire, err)
	}
}

func (s *step) expireSnapshots(ctx context.Context, t *keptTable) error {
	table, err := t.Current(ctx)
	if err != nil {
		return err
	}
	if history, _ := table.History(s.sink.TableHistory); time.Since(t.historyAt) < min(history/expiriesPerHistory, time.Hour) {
		return nil
	}
	more, err := t.ExpireSnapshots(ctx)
	if err == nil && !more {
		t.historyAt = time.Now()
	}
	return err
}

// expirePartitions asks the file system for its time only if this host's clock says that something is due, and goes by the earlier.
func (s *Sink) expirePartitions(ctx context.Context, w *batches.Writer, clocks *maintenance.Maintainer) (batches.Due, error) {
	table, err := w.Current(ctx)
	if err != nil {
		return batches.Due{}, err
	}
	due, err := s.findDue(ctx, table)
	if err != nil || len(due.ByDirectory) == 0 {
		return batches.Due{}, err
	}
	cutoff, err := clocks.Cutoff(ctx)
	if err != nil {
		return batches.Due{}, err
	}
	return w.Expire(ctx, cutoff)
}

// findDue goes by this host's clock alone.
func (s *Sink) findDue(ctx context.Context, table snapshots.Table) (batches.Due, error) {
	if _, err := timeColumn(table); err != nil {
		return batches.Due{}, err
	}
	return batches.FindDue(ctx, table, s.Maintenance.Now().Add(-time.Duration(s.Tables.Keep)))
}

// timeColumn returns the column that gives a table's partitions their time.
func timeColumn(table snapshots.Table) (string, error) {
	field, ok := table.TimeFields()[int32(table.DefaultPartitionSpec())]
	if !ok {
		return "", fmt.Errorf("KEEP needs partitions by the year, month, day or hour of one column, and table %s has none, or has them of two; "+
			"change its partitioning, or unset KEEP", table.Name)
	}
	return field.Column, nil
}

func (s *step) expireDeadLetters(ctx context.Context) error {
	if s.sink.Tables.Keep == 0 || time.Since(s.deadExpiredAt) < deadLetterInterval {
		return nil
	}
	err := s.maintainer.ExpireDeadLetters(ctx, maintenance.ExpireOptions{Done: func(_ string, e maintenance.Expired) {
		s.meters.ExpiredFiles.Add(float64(e.Files))
		s.meters.ExpiredRecords.Add(float64(e.Dead))
		s.metrics.Log.Info().Str("directory", e.Directory).Int64("records", e.Dead).Msg("dead letters expired; for a day `sluice expire --undo` brings them back")
	}})
	if err == nil {
		s.deadExpiredAt = time.Now()
	}
	return err
}
