package tables

import (
	"context"
	"errors"
	"maps"
	"path"
	"slices"
	"time"

	"sluice/bridge/markers"
	"sluice/internal/rows"
	"sluice/sinks/ledger"
	"sluice/sinks/receipt"
)

// Status is how far one table is behind its sink's files.
type Status struct {
	Sink   string `json:"sink"`
	Table  string `json:"table"`
	Exists bool   `json:"exists"`

	// With an Error, Unregistered and BehindSeconds are the most that they can be, by the keeper's progress.
	Unregistered   int      `json:"unregistered_directories"`
	MissingColumns []string `json:"missing_columns,omitempty"`
	BehindSeconds  float64  `json:"behind_seconds"` // since the first commit in the oldest of those directories
	Error          string   `json:"error,omitempty"`

	// Iceberg is set for such a table. It has files where others have directories, and BehindSeconds goes by those.
	Iceberg *IcebergStatus `json:"iceberg,omitempty"`
}

// IcebergStatus is where an Iceberg table stands.
type IcebergStatus struct {
	Batch           int64     `json:"batch"` // the last that it has of the sink
	CompleteThrough time.Time `json:"complete_through,omitzero"`

	// These are stored, and not yet in the table.
	WaitingFiles   int64 `json:"waiting_files"`
	WaitingRecords int64 `json:"waiting_records"`

	LeftOutFiles int `json:"left_out_files"` // that could not be added

	// Files and Records are by its current snapshot's summary, whoever wrote them. Row-level deletes are not taken off.
	Files   int64 `json:"files"`
	Records int64 `json:"records"`
}

// readBacklog returns the backlog that a keeper would begin with, and changes nothing. It goes by this process's clock alone.
func (s Sink) readBacklog(ctx context.Context, also func(receipt.Receipt)) (*backlog, error) {
	b, err := newBacklog(ctx, s, s.newMaintainer(func(error) {})) // only changes give warnings
	if err != nil {
		return nil, err
	}
	b.cutoff = time.Now().Add(-time.Duration(s.Keep))
	return b, ledger.NewFeed(s.Root, s.GroupID).Next(ctx, func(id ledger.ID, r receipt.Receipt) {
		b.add(id, r)
		also(r)
	})
}

// Incomplete returns the directories that wait for their marker or, without markers, for their merge or their registration. It changes nothing.
func (s Sink) Incomplete(ctx context.Context) ([]*markers.Directory, error) {
	done := s.Markers
	if s.Any() {
		b, err := s.readBacklog(ctx, func(receipt.Receipt) {})
		if err != nil {
			return nil, err
		}
		done.Exempt = b.exempt
	}
	return done.Unmarked(ctx)
}

// withheld returns a test for the data directories that must not be in their table: they have expired, or wait to be complete.
func (s Sink) withheld(ctx context.Context) (func(dir string) bool, error) {
	periods, err := s.Layout.Periods()
	if err != nil {
		return func(string) bool { return false }, nil // no directory has an end
	}
	waiting := map[string]bool{}
	if s.delaysRegistration() {
		incomplete, err := s.Incomplete(ctx)
		if err != nil {
			return nil, err
		}
		for _, d := range incomplete {
			waiting[d.Path] = true
		}
	}
	return func(dir string) bool {
		period, ok := periods.PeriodOf(dir + "/")
		return ok && (waiting[period.Dir] || s.Keep > 0 && time.Since(period.End) >= time.Duration(s.Keep))
	}, nil
}

// Status holds the tables of some topics against the directories in the sink's receipts. It changes nothing.
func (s Sink) Status(ctx context.Context, topics []string) (all []Status, err error) {
	withheld, err := s.withheld(ctx)
	if err != nil {
		return nil, err
	}
	firstCommits := map[string]time.Time{} // by data directory
	left, err := s.readBacklog(ctx, func(r receipt.Receipt) {
		for _, f := range r.Files {
			if dir := path.Dir(f.Path); !f.Dead {
				firstCommits[dir] = earliest(firstCommits[dir], r.Time)
			}
		}
	})
	if err != nil {
		return nil, err
	}
	byTable := s.byTable(slices.DeleteFunc(slices.Collect(maps.Keys(firstCommits)), withheld))
	for _, topic := range topics {
		if t := s.tableOf(topic); byTable[t] == nil {
			byTable[t] = []string{}
		}
	}
	var away error // one time-out is enough
	for _, t := range sortedTables(byTable) {
		row, pending := Status{Sink: s.Name, Table: t.name}, map[string]time.Time{}
		for _, dir := range byTable[t] {
			pending[dir] = firstCommits[dir]
		}
		began, err := time.Now(), away
		if err == nil {
			err = s.compare(ctx, t, pending, &row)
		}
		if err != nil {
			if row.Error = err.Error(); time.Since(began) >= leastBudget {
				away = err
			}
			maps.DeleteFunc(pending, func(dir string, _ time.Time) bool { return left.registration(t).pending[dir].IsZero() })
		}
		row.Unregistered, row.BehindSeconds = len(pending), age((&registration{pending: pending}).behindSince()).Round(time.Millisecond).Seconds()
		all = append(all, row)
	}
	return all, ctx.Err()
}

// compare asks the catalog about a table, and takes the directories that it has, or that are gone, out of pending.
func (s Sink) compare(ctx context.Context, t table, pending map[string]time.Time, row *Status) error {
	want, err := s.define(ctx, t)
	if errors.Is(err, rows.ErrNoSchema) && len(pending) == 0 {
		return nil
	} else if err != nil {
		return err
	}
	state, err := s.Catalog.Inspect(ctx, want)
	if err != nil {
		return err
	}
	row.Exists, row.MissingColumns = state.Exists, state.MissingColumns
	missing, err := s.Catalog.Unregistered(ctx, want, t.partitions(slices.Sorted(maps.Keys(pending))))
	if err != nil {
		return err
	}
	lacking := map[string]bool{}
	for _, below := range missing {
		dir := t.directory(below)
		if lacking[dir], err = s.Root.Exists(ctx, dir); err != nil {
			return err
		}
	}
	maps.DeleteFunc(pending, func(dir string, _ time.Time) bool { return !lacking[dir] })
	return nil
}
