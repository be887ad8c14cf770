package tables

import (
	"context"
	"path"
	"strings"
	"time"

	"sluice/bridge/markers"
	"sluice/internal/hivetable"
	"sluice/internal/maintenance"
	"sluice/internal/metastore"
	"sluice/sinks/layout"
	"sluice/sinks/rootdir"
)

// Catalog is where tables are registered. metastore.Catalog explains the methods.
type Catalog interface {
	Inspect(ctx context.Context, want *hivetable.Table) (metastore.State, error)
	Ensure(ctx context.Context, want *hivetable.Table) (metastore.State, error)
	AddPartitions(ctx context.Context, want *hivetable.Table, dirs []string) (added int, err error)
	Unregistered(ctx context.Context, want *hivetable.Table, dirs []string) ([]string, error)
	DropPartitions(ctx context.Context, want *hivetable.Table, dirs []string) (dropped int, err error)
	Close()
}

// Sink is what the package needs to know of one sink.
type Sink struct {
	Settings
	Name    string
	Root    *rootdir.Dir
	Layout  *layout.Layout
	GroupID string

	Markers markers.Sink

	// OnlyTopic is the sink's topic, if it is configured with just one.
	OnlyTopic string

	// Reads reports whether the sink reads a topic.
	Reads func(topic string) bool

	// Catalog is nil without a Table.
	Catalog Catalog

	// Describe returns the files of a topic's table, or of the one that all topics share. It returns
	// rows.ErrNoSchema until a growing schema has had its first record.
	Describe func(ctx context.Context, topic string) (hivetable.Files, error)

	// Maintenance lacks the fields that the Sink has itself, and Marker and Warn.
	Maintenance maintenance.Config
}

// WaitsForSources reports whether the keeper must learn when a directory is complete: to mark, merge or register it.
func (s Sink) WaitsForSources() bool { return s.Markers.Marker != "" || s.AwaitsCompletion() }

// NeedsKeeper reports whether the sink has any work for a keeper.
func (s Sink) NeedsKeeper() bool { return s.Any() || s.WaitsForSources() }

// Interval is the time between the keeper's rounds.
func (s Sink) Interval() time.Duration {
	switch {
	case !s.Any():
		return s.Markers.Interval
	case !s.WaitsForSources():
		return s.TableInterval
	}
	return min(s.Markers.Interval, s.TableInterval)
}

func (s Sink) newMaintainer(warn func(error)) *maintenance.Maintainer {
	cfg := s.Maintenance
	cfg.Root, cfg.Layout, cfg.Group, cfg.Keep, cfg.Warn = s.Root, s.Layout, s.GroupID, time.Duration(s.Keep), warn
	if s.Markers.Marker != "" {
		cfg.Marker = s.Markers.OwnMarker
	}
	return maintenance.New(cfg)
}

// Location is where a table lies.
type Location struct {
	Dir     string   // below the root: the deepest directory that holds all its files; empty for the root itself
	Levels  []string // as in hivetable.Files
	OfTopic bool     // the directory is one topic's
}

// Locate returns the location of a topic's table or, with no topic, of one over all topics.
func Locate(l *layout.Layout, topic string) (found Location) {
	levels := l.Levels(topic)
	for len(levels) > 0 && levels[0].Text != "" && (!levels[0].IsTopic || topic != "") {
		found.Dir, found.OfTopic, levels = path.Join(found.Dir, levels[0].Text), found.OfTopic || levels[0].IsTopic, levels[1:]
	}
	for _, level := range levels {
		found.Levels = append(found.Levels, level.Key)
	}
	return found
}

// table names one of a sink's tables.
type table struct {
	name, topic string // the topic is empty if several share the table
	dir         string // its Location's
}

// tableOf returns the table that holds a topic.
func (s Sink) tableOf(topic string) table {
	if !s.PerTopic() {
		topic = s.OnlyTopic
	}
	return table{s.TableOf(topic), topic, Locate(s.Layout, topic).Dir}
}

// tableOver returns the table that a data directory belongs to. One that another PATH has made may belong to none.
func (s Sink) tableOver(names *layout.Names, dir string) (table, bool) {
	topic, ok := names.Directory(dir)
	t := s.tableOf(topic)
	return t, ok && (topic != "" || !s.PerTopic()) && t.holds(dir)
}

// define returns a table as it should be now.
func (s Sink) define(ctx context.Context, t table) (*hivetable.Table, error) {
	files, err := s.Describe(ctx, t.topic)
	if err != nil {
		return nil, err
	}
	return hivetable.New(t.name, files, hivetable.Hive)
}

// partitions turns data directories into paths below the table's location. A table without keys has none.
func (t table) partitions(dirs []string) (below []string) {
	for _, dir := range dirs {
		if dir != path.Clean(t.dir) {
			below = append(below, strings.TrimPrefix(dir, t.dir+"/"))
		}
	}
	return below
}

// byTable sorts data directories by their tables, and leaves out those of none.
func (s Sink) byTable(dirs []string) map[table][]string {
	names, sorted := s.Layout.Names(), map[table][]string{}
	for _, dir := range dirs {
		if t, ok := s.tableOver(names, dir); ok {
			sorted[t] = append(sorted[t], dir)
		}
	}
	return sorted
}

// holds reports whether a directory lies in the table's location.
func (t table) holds(dir string) bool {
	return t.dir == "" || strings.HasPrefix(dir+"/", t.dir+"/")
}

// directory undoes partitions for one.
func (t table) directory(partition string) string { return path.Join(t.dir, partition) }
