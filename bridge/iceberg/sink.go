package iceberg

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"sluice/bridge/markers"
	"sluice/bridge/tables"
	"sluice/internal/iceberg/batches"
	"sluice/internal/iceberg/catalog"
	"sluice/internal/iceberg/snapshots"
	"sluice/internal/maintenance"
	"sluice/internal/rows"
	"sluice/sinks/layout"
	"sluice/sinks/ledger"
	"sluice/sinks/receipt"
	"sluice/sinks/rootdir"
)

// Sink is what the package needs to know of one sink.
type Sink struct {
	Settings
	Tables  tables.Settings
	Name    string
	Root    *rootdir.Dir
	Layout  *layout.Layout
	GroupID string
	Catalog catalog.Catalog
	Rows    *rows.Mapper
	Markers markers.Sink // for the rule by which a table is complete

	// Maintenance has the Horizon, the Merger, the Scratch, the TargetSize and the clock.
	Maintenance maintenance.Config
}

// TableOf returns the table that holds a topic.
func (s *Sink) TableOf(topic string) catalog.Ref {
	if !s.Tables.PerTopic() {
		topic = ""
	}
	return catalog.Ref{Name: s.Tables.TableOf(topic), Dir: tables.Locate(s.Layout, topic).Dir}
}

// TablesOf returns, once each and in order, the tables of some topics and of those that the sink has receipts for.
func (s *Sink) TablesOf(ctx context.Context, topics []string) (all []catalog.Ref, err error) {
	if !s.Tables.PerTopic() {
		return []catalog.Ref{s.TableOf("")}, nil
	}
	ids, err := ledger.NewReader(s.Root).List(ctx, s.GroupID)
	for _, topic := range topics {
		all = append(all, s.TableOf(topic))
	}
	for _, id := range ids {
		if id.Replay == "" {
			all = append(all, s.TableOf(id.Topic))
		}
	}
	slices.SortFunc(all, func(a, b catalog.Ref) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Dir, b.Dir)) })
	return slices.Compact(all), err
}

// FileSorter returns a function that finds the table which a receipt's file was written for.
// Dead letters belong to none, and nor does what the sink wrote before it had an Iceberg table.
func (s *Sink) FileSorter() func(receipt.File) (catalog.Ref, bool) {
	names := s.Layout.Names()
	return func(f receipt.File) (catalog.Ref, bool) {
		levels := strings.Split(f.Path, "/")
		if f.Dead || len(levels) <= names.Depth() {
			return catalog.Ref{}, false
		}
		topic, ok := names.Directory(path.Clean(strings.Join(levels[:names.Depth()], "/")))
		ref := s.TableOf(topic)
		return ref, ok && snapshots.IsData(ref.Dir, f.Path)
	}
}

// MayCreate fails for a table that the sink has filled before. Its rows would be left behind in silence if another took its place.
func (s *Sink) MayCreate(ctx context.Context, ref catalog.Ref) error {
	filled, err := batches.Exist(ctx, s.Root, s.GroupID, ref.Dir)
	if filled {
		return s.vanished(ref)
	}
	return err
}

func (s *Sink) vanished(ref catalog.Ref) error {
	return fmt.Errorf("the table %s, which this sink has filled, is not in %s any more; register its last file in %s again, "+
		"or give the sink its new name, or a new PATH for a new table", ref.Name, s.Catalog, s.Root.URL(path.Join(ref.Dir, "metadata")))
}

// ReadState returns a table beside its keeper's batches.
func (s *Sink) ReadState(ctx context.Context, ref catalog.Ref) (state batches.State, catalogErr, err error) {
	return batches.ReadState(ctx, s.Root, s.GroupID, s.Catalog, ref)
}

func (s *Sink) newWriter(ref catalog.Ref, done func(batches.Outcome), warn func(error)) *batches.Writer {
	m := s.Maintenance
	return batches.NewWriter(batches.Config{
		Root: s.Root, Group: s.GroupID, Catalog: s.Catalog, Table: ref, Horizon: m.Horizon, History: s.TableHistory,
		Merger: m.Merger, Scratch: m.Scratch, TargetSize: m.TargetSize,
		Done: done, Warn: func(err error) { warn(fmt.Errorf("table %s: %w", ref.Name, err)) },
	})
}

// newMaintainer returns one for the dead letters, and for the clocks.
func (s *Sink) newMaintainer(warn func(error)) *maintenance.Maintainer {
	cfg := s.Maintenance
	cfg.Root, cfg.Layout, cfg.Group, cfg.Keep, cfg.Warn = s.Root, s.Layout, s.GroupID, time.Duration(s.Tables.Keep), warn
	return maintenance.New(cfg)
}

// leftOutError explains the files of a batch that could not be added.
func (s *Sink) leftOutError(ref catalog.Ref, files []receipt.LeftOut) error {
	var records int64
	for _, f := range files {
		records += f.Records
	}
	return fmt.Errorf("table %s lacks %d records in %d files, such as %s: %s; `sluice verify` lists their offsets, and `sluice offsets reset` stores them again",
		ref.Name, records, len(files), s.Root.URL(files[0].Path), files[0].Reason)
}
