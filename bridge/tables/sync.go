package tables

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"sluice/internal/rows"
)

// Synced is what `sluice tables sync` did, or would do, to one table.
type Synced struct {
	Sink        string   `json:"sink"`
	Table       string   `json:"table"`
	Created     bool     `json:"created"`
	Columns     []string `json:"columns_added,omitempty"`
	Directories int      `json:"directories"`
	Added       int      `json:"partitions_added"`

	// Files is set for an Iceberg table, in place of the directories and partitions.
	Files *int64 `json:"files_added,omitempty"`
}

// Sync registers every directory that the sink's path can make, whoever wrote it. A table that fails stops no other.
func (s Sink) Sync(ctx context.Context, dryRun bool, done func(Synced)) error {
	withheld, err := s.withheld(ctx)
	if err != nil {
		return err
	}
	names := s.Layout.Names()
	var dirs []string
	found := func(dir string) bool {
		if topic, ok := names.Directory(dir); ok && (topic == "" || s.Reads(topic)) && !withheld(dir) {
			dirs = append(dirs, dir)
		}
		return true
	}
	found(".")
	if err := s.Root.WalkDirectories(ctx, ".", names.Depth(), found); err != nil {
		return err
	}
	byTable := s.byTable(dirs)
	if t := s.tableOf(s.OnlyTopic); len(byTable) == 0 && (s.OnlyTopic != "" || !s.PerTopic()) {
		byTable[t] = nil
	}
	return s.syncTables(ctx, byTable, dryRun, done)
}

func (s Sink) syncTables(ctx context.Context, byTable map[table][]string, dryRun bool, done func(Synced)) (failures error) {
	for _, t := range sortedTables(byTable) {
		result, err := s.syncTable(ctx, t, t.partitions(byTable[t]), dryRun)
		if errors.Is(err, rows.ErrNoSchema) {
			err = errors.New("its columns are known only once the sink has stored a record; run the sink first, or give it a SCHEMA")
		}
		if err != nil {
			failures = errors.Join(failures, fmt.Errorf("table %s: %w", t.name, err))
		}
		if err == nil || result.Added > 0 {
			done(result)
		}
	}
	return failures
}

func (s Sink) syncTable(ctx context.Context, t table, partitions []string, dryRun bool) (Synced, error) {
	result := Synced{Sink: s.Name, Table: t.name, Directories: len(partitions)}
	want, err := s.define(ctx, t)
	if err != nil {
		return result, err
	}
	before, err := s.Catalog.Inspect(ctx, want)
	if result.Created, result.Columns = !before.Exists, before.MissingColumns; err != nil {
		return result, err
	}
	if dryRun {
		missing, err := s.Catalog.Unregistered(ctx, want, partitions)
		result.Added = len(missing)
		return result, err
	}
	_, refusal := s.ensure(ctx, t, want)
	if refusal != nil && !isPartial(refusal) {
		return result, refusal
	} else if refusal != nil {
		result.Columns = nil
	}
	result.Added, err = s.Catalog.AddPartitions(ctx, want, partitions)
	return result, errors.Join(refusal, err)
}

func sortedTables(tables map[table][]string) []table {
	return slices.SortedFunc(maps.Keys(tables), func(a, b table) int { return cmp.Or(cmp.Compare(a.name, b.name), cmp.Compare(a.topic, b.topic)) })
}
