package binding

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"

	"sluice/internal/rows"
	"sluice/internal/schema"
)

// newState returns the table that would be created for a sink's rows. An error is the reason why there can be none.
func newState(d rows.Demand, by PartitionBy) (s state, err error) {
	body := d.Declared
	if d.Grow != nil {
		body = withPartitionColumns(d.Grow(&schema.Type{Kind: schema.Record, Taken: metadataColumns}), d, by)
	} else if body == nil {
		return s, errors.New("it does not exist, and the sink has no columns to create it with; set SCHEMA or EVOLVE=true, or create the table")
	}
	whole, e := joined(body, d.Added), &extension{isNewTable: true}
	s.schema = iceberg.NewSchema(0, e.extendFields(nil, whole, "")...)
	s.schemas, s.lastID = []*iceberg.Schema{s.schema}, e.lastID

	var fields []iceberg.PartitionOption
	for _, term := range by {
		path, _ := find(whole, term.column)
		source, found := s.schema.FindFieldByName(strings.Join(path, "."))
		if !found {
			return s, fmt.Errorf("PARTITION_BY has %s, and the rows have no such column outside lists and maps; name one of SCHEMA or RECORD_COLUMNS", term.text)
		} else if !term.transform.CanTransform(source.Type) {
			return s, fmt.Errorf("PARTITION_BY has %s, which does not take that column's type, %.100s; choose another transform, or give the column its type with SCHEMA or TIME_FIELD", term.text, source.Type)
		}
		name := strings.Join(path, "_") + term.suffix
		if len(path) > 1 || term.suffix != "" { // else it is the column itself
			name = schema.FreeName(name, whole.Fields, s.partitionNames)
		}
		s.partitionNames = append(s.partitionNames, name)
		fields = append(fields, iceberg.AddPartitionFieldBySourceID(source.ID, name, term.transform, s.schema, nil))
	}
	if s.spec, err = iceberg.NewPartitionSpecOpts(fields...); err != nil {
		return s, fmt.Errorf("PARTITION_BY gives no valid partitioning; change it: %w", err)
	}
	return s, nil
}

// withPartitionColumns completes columns that have just been grown. One that no body has had yet is a timestamp
// for a time transform, and else a string. So is text that a time transform needs, unless it was declared as text.
func withPartitionColumns(body *schema.Type, d rows.Demand, by PartitionBy) *schema.Type {
	timestamp := schema.Type{Kind: schema.Long, Logical: "timestamp-micros", Columns: 1}
	for _, term := range by {
		_, column := find(joined(body, d.Added), term.column)
		if column == nil && !containsFold(d.Reserved, term.column[0]) {
			wanted := &schema.Type{Kind: schema.String}
			for _, name := range slices.Backward(term.column) {
				wanted = &schema.Type{Kind: schema.Record, Fields: []schema.Field{{Name: name, Type: wanted}}}
			}
			growth := schema.NewGrowth(body)
			growth.Reserved = d.Reserved
			growth.Declare(wanted)
			body = growth.Root()
		}
		_, column = find(body, term.column)
		if _, declared := find(d.Declared, term.column); term.isTime() && column != nil && column.Kind == schema.String && declared == nil {
			*column = timestamp
		}
	}
	return body
}

// find follows names through records. Each is that of a column or of a body's field, in any letter case if none has this one.
// It returns the columns' own names and the last one's type, or nothing.
func find(t *schema.Type, names []string) (path []string, _ *schema.Type) {
	if t == nil {
		return nil, nil
	}
	for _, name := range names {
		i := slices.IndexFunc(t.Fields, func(f schema.Field) bool { return f.Name == name })
		if i < 0 {
			i = slices.IndexFunc(t.Fields, func(f schema.Field) bool { return strings.EqualFold(f.Name, name) || strings.EqualFold(f.Source, name) })
		}
		if i < 0 {
			return nil, nil
		}
		path, t = append(path, t.Fields[i].Name), present(t.Fields[i].Type)
	}
	return path, t
}
