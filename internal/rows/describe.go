package rows

import (
	"context"
	"fmt"

	"sluice/internal/schema"
	"sluice/internal/schemalog"
)

// Describe says in words what a sink makes of its bodies.
func (m *Mapper) Describe() string {
	var text string
	switch {
	case m.cfg.Content == WholeRecords:
		text = "parses each body, and stores it untouched"
	case m.cfg.Content == JSONLines:
		text = "stores each body as a line of JSON"
	case m.cfg.Content == FixedColumns && m.cfg.Declared.Root == nil:
		text = "stores each body as a row of the columns that its table has"
	case m.cfg.Content == GrowingColumns && m.cfg.Table != nil:
		text = "stores each body as a row, and adds columns to its table as fields appear"
	case m.cfg.Content == FixedColumns:
		text = fmt.Sprintf("stores each body as a row of %d columns", len(m.fixed.whole.Root.Fields))
	case m.cfg.PerTopic:
		text = "stores each body as a row, and adds columns as fields appear, to a schema for each topic"
	default:
		text = "stores each body as a row, and adds columns as fields appear, to one schema for all its topics"
	}
	if name := m.cfg.Time.Name; name != "" {
		text += fmt.Sprintf("; a record's time is its field %q", name)
	}
	return text
}

// WillGuessTypes reports whether all columns will get their types from bodies that are yet to come.
// Those may differ from the types in files that are stored already. In an Iceberg table they never do.
func (m *Mapper) WillGuessTypes(ctx context.Context) (bool, error) {
	if m.cfg.Content != GrowingColumns || m.cfg.Registry != nil || m.cfg.Declared.Root != nil || m.cfg.Table != nil {
		return false, nil
	}
	recorded, err := schemalog.Any(ctx, m.cfg.Root)
	return !recorded && err == nil, err
}

// LeastSchema has the one column that every growing schema has. It stands for one that has had no record yet.
func LeastSchema() schema.Schema {
	least, _ := schemaOf(&schema.Type{Kind: schema.Record, Fields: []schema.Field{{Name: RescuedColumn, Type: optional(schema.String)}}}) // it is valid
	return least
}
