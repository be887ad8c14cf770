// Package rows turns a sink's records into what its files hold. It parses a body once, and takes
// from that one pass the record's time, the fields of its path and its columns.
//
// A Reader does this without waiting. Where it lacks a registry's schema or a column, it returns
// ErrUnprepared, and the caller runs Mapper.Prepare, which may wait for the registry and the file system.
package rows

import (
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/internal/registry"
	"sluice/internal/schema"
	"sluice/internal/value"
	"sluice/sinks/format"
	"sluice/sinks/rootdir"
)

// RescuedColumn holds, as JSON, the values of a row that fit no column of a growing schema.
const RescuedColumn = "sluice_rescued"

// Content is what a sink stores of a record.
type Content int

// The kinds of content.
const (
	WholeRecords   Content = iota // as without parsing: the body serves only the time and the path
	FixedColumns                  // those of Config.Declared; a body that does not fit is a dead letter
	GrowingColumns                // those of Config.Declared and of every body so far, and RescuedColumn
	JSONLines                     // the parsed body, as one line of JSON
)

// Config describes a sink's rows.
type Config struct {
	// Parse adds a body to an empty tree, and its error reads on from "the body". It is nil with a Registry.
	Parse func(tree *value.Tree, body []byte) error
	// ParseRecord stands in for Parse where the fields come from headers too. It adds an Object.
	ParseRecord func(tree *value.Tree, r *kgo.Record) error

	Registry *registry.Client
	FromJSON bool // bodies are JSON, so bytes come in base64

	Time       TimeField
	PathFields []string

	Content       Content
	Declared      schema.Schema // with GrowingColumns it may have no Root
	IgnoreUnknown bool          // FixedColumns leaves out the fields that it lacks
	RecordColumns RecordColumns

	Format    format.Format  // of WholeRecords
	NewFormat format.ForRows // of the other kinds

	// Table has the Iceberg tables that the rows go to, or is nil. It then records the schemas in place of Root, and
	// says whether they are PerTopic. With it, FixedColumns without a Declared.Root are the table's own.
	Table Tables

	// The rest is for GrowingColumns.
	Root     *rootdir.Dir // where the schemas are recorded
	PerTopic bool         // each topic has a schema of its own
	TimeType string       // the logical type of a new column for the Time
	Reserved []string     // names that no new column may have, such as the keys of the path's partitions
}

// Mapper is what the readers of one sink share. It is safe for concurrent use.
type Mapper struct {
	cfg    Config
	added  schema.Schema // the columns that follow the body's
	fixed  *shape        // with GrowingColumns, the shape before any body
	tables tables

	preview *previewLogs // nil except in a mapper from ForPreview
}

// shape is one schema of a sink's rows, and the format that stores them.
type shape struct {
	body   schema.Schema // has no Root if there are no such columns
	whole  schema.Schema // with the added columns
	format format.Format
	bound  *Binding // nil except for an Iceberg table
}

// New returns a mapper, without touching the network. Its error reads on from the name of the declared schema.
func New(cfg Config) (m *Mapper, err error) {
	m = &Mapper{cfg: cfg, tables: tables{byTopic: map[string]*table{}}}
	if cfg.Table != nil {
		if err := checkForTable(cfg); err != nil {
			return nil, err
		}
		m.cfg.PerTopic = cfg.Table.PerTopic()
	}
	added := cfg.RecordColumns.fields()
	body := cfg.Declared
	switch cfg.Content {
	case WholeRecords:
		m.fixed = &shape{format: cfg.Format}
		return m, nil
	case GrowingColumns:
		added = append(added, schema.Field{Name: RescuedColumn, Type: optional(schema.String)})
		m.cfg.Reserved = slices.Concat(cfg.Reserved, recordColumnNames(), namesOf(added))
		m.cfg.Declared.Root = withoutFields(cfg.Declared.Root, added) // as a schema from `sluice schema` has them
		if body, err = schemaOf(m.newGrowth(nil).Root()); err != nil {
			return nil, err
		}
	}
	if m.added, err = schemaOf(&schema.Type{Kind: schema.Record, Fields: added}); err != nil {
		return nil, err
	}
	if m.fixed, err = m.newShape(body); err != nil {
		return nil, err
	}
	return m, nil
}

func (m *Mapper) newShape(body schema.Schema) (*shape, error) {
	whole, err := schema.Join(body, m.added)
	if err != nil {
		return nil, err
	}
	if whole.Root == nil && m.cfg.Table != nil { // all columns are the table's, and this format gives only the extension
		whole = LeastSchema()
	}
	return &shape{body: body, whole: whole, format: m.cfg.NewFormat(whole)}, nil
}

// Content returns what the sink stores of a record.
func (m *Mapper) Content() Content { return m.cfg.Content }

// Registry returns the schema registry that bodies name their schemas in, or nil.
func (m *Mapper) Registry() *registry.Client { return m.cfg.Registry }

// PerTopic reports whether each topic has a schema of its own.
func (m *Mapper) PerTopic() bool { return m.hasTables() && m.cfg.PerTopic }

// hasTables reports whether the schema is recorded somewhere, and may change.
func (m *Mapper) hasTables() bool { return m.cfg.Content == GrowingColumns || m.cfg.Table != nil }

// Format returns the format of the sink's files. With GrowingColumns, it has only those that are known before any body.
func (m *Mapper) Format() format.Format { return m.fixed.format }

// Added returns the columns that follow the body's in every schema. It has no Root if there are none.
func (m *Mapper) Added() schema.Schema { return m.added }

// ErrNoSchema means that a sink's files have no columns from the body, or have none yet.
var ErrNoSchema = errors.New("there is no schema")

// Schema returns the schema that a topic's new files get. It changes nothing.
func (m *Mapper) Schema(ctx context.Context, topic string) (schema.Schema, error) {
	if m.cfg.Table != nil {
		return m.schemaInTable(ctx, topic)
	}
	switch m.cfg.Content {
	case FixedColumns:
		return m.fixed.whole, nil
	case GrowingColumns:
		latest, err := m.logOf(topic).Latest(ctx)
		if err != nil {
			return schema.Schema{}, err
		}
		return m.withAdded(m.newGrowth(latest.Root).Root())
	}
	return schema.Schema{}, ErrNoSchema
}

// withAdded completes a schema that has grown.
func (m *Mapper) withAdded(grown *schema.Type) (schema.Schema, error) {
	body, err := schemaOf(grown)
	if err != nil {
		return schema.Schema{}, err
	} else if body.Root == nil {
		return schema.Schema{}, ErrNoSchema
	}
	return schema.Join(body, m.added)
}

// schemaOf makes a record that was built or grown fit for encoding rows. One without fields gives the zero Schema.
func schemaOf(record *schema.Type) (s schema.Schema, err error) {
	if len(record.Fields) > 0 {
		s.Text = record.Text()
		s.Root, err = schema.Parse(s.Text)
	}
	return s, err
}

// TextColumns returns a schema with a nullable string for each name, and a timestamp for that of the time.
func TextColumns(names []string, timeField, timeType string) (schema.Schema, error) {
	declared := &schema.Type{Kind: schema.Record}
	for _, name := range names {
		column := &schema.Type{Kind: schema.String}
		if name == timeField {
			column = &schema.Type{Kind: schema.Long, Logical: timeType}
		}
		declared.Fields = append(declared.Fields, schema.Field{Name: name, Type: column})
	}
	growth := schema.NewGrowth(nil)
	growth.Declare(declared)
	return schemaOf(growth.Root())
}

func optional(kind schema.Kind) *schema.Type { return optionalOf(schema.Type{Kind: kind}) }

func optionalOf(t schema.Type) *schema.Type { return &schema.Type{Kind: schema.Nullable, Element: &t} }

func namesOf(fields []schema.Field) (names []string) {
	for _, f := range fields {
		names = append(names, f.Name)
	}
	return names
}

// withoutFields returns a record that is good for Growth.Declare alone.
func withoutFields(record *schema.Type, unwanted []schema.Field) *schema.Type {
	if record == nil {
		return nil
	}
	names := namesOf(unwanted)
	kept := slices.DeleteFunc(slices.Clone(record.Fields), func(f schema.Field) bool { return slices.Contains(names, f.Name) })
	return &schema.Type{Kind: schema.Record, Fields: kept}
}
