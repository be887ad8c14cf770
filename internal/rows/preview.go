package rows

import (
	"context"

	"sluice/internal/schema"
	"sluice/internal/schemalog"
)

// ForPreview returns a mapper like this one whose schemas and tables grow in memory only. With fromStored
// each begins as it is stored, and otherwise as in a new destination, which is then never asked.
// The mapper and its readers are for one goroutine.
func (m *Mapper) ForPreview(fromStored bool) *Mapper {
	cfg := m.cfg
	if cfg.Table != nil {
		cfg.Table = cfg.Table.ForPreview(fromStored)
	}
	return &Mapper{
		cfg: cfg, added: m.added, fixed: m.fixed, tables: tables{byTopic: map[string]*table{}},
		preview: &previewLogs{fromStored, map[schemalog.Log]*previewLog{}},
	}
}

// NeedsTable reports whether only an Iceberg table that exists can say which columns the rows have.
func (m *Mapper) NeedsTable() bool {
	return m.cfg.Content == FixedColumns && m.cfg.Declared.Root == nil
}

// Columns returns the type of the row that Read has just returned, or nil if that is not in Avro's binary encoding.
func (r *Reader) Columns() *schema.Type {
	if r.mapper.cfg.Content == JSONLines {
		return nil
	}
	return r.shape.whole.Root
}

// previewLogs stand in for a sink's stored logs.
type previewLogs struct {
	fromStored bool
	byStored   map[schemalog.Log]*previewLog
}

func (p *previewLogs) logFor(stored schemalog.Log) *previewLog {
	if p.byStored[stored] == nil {
		p.byStored[stored] = &previewLog{stored: stored, mustRead: p.fromStored}
	}
	return p.byStored[stored]
}

// previewLog is a versionLog that adds its versions in memory.
type previewLog struct {
	stored   schemalog.Log
	mustRead bool // latest is yet to be read from stored
	latest   schemalog.Version
}

func (l *previewLog) Latest(ctx context.Context) (_ schemalog.Version, err error) {
	if l.mustRead {
		l.latest, err = l.stored.Latest(ctx)
		l.mustRead = err != nil
	}
	return l.latest, err
}

func (l *previewLog) Add(_ context.Context, v schemalog.Version) error {
	l.latest = v
	return nil
}

func (l *previewLog) String() string { return l.stored.String() }
