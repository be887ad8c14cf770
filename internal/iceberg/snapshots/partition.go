package snapshots

import (
	"encoding/binary"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/apache/iceberg-go"

	"sluice/internal/schema"
)

// Spec is a partition spec, with a schema that has its source columns.
type Spec struct {
	iceberg.PartitionSpec
	Schema *iceberg.Schema
}

// CheckListable fails for a spec whose manifests the library cannot write, since it gives Avro's types of a fixed size the same name.
func (s Spec) CheckListable() error {
	var names []string
	for _, f := range s.PartitionType(s.Schema).FieldList {
		switch f.Type.(type) {
		case iceberg.DecimalType, iceberg.FixedType:
			names = append(names, f.Name)
		}
	}
	if len(names) > 1 {
		return fmt.Errorf("its partition fields %s hold decimals or bytes of a fixed length, and sluice can write only one such field; replace the others by buckets", strings.Join(names, ", "))
	}
	return nil
}

// withAvroNames renames the fields that Avro would refuse, such as place.country. Engines find a field by its id.
func (s Spec) withAvroNames() iceberg.PartitionSpec {
	var fields []iceberg.PartitionField
	for _, f := range s.Fields() {
		if legal := schema.ColumnName(f.Name); legal != f.Name {
			f.Name = fmt.Sprint(legal, "_", f.FieldID)
		}
		fields = append(fields, f)
	}
	return iceberg.NewPartitionSpecID(s.ID(), fields...)
}

// Spec returns one of the table's specs. The columns of an old one may have been dropped, so its schema is the newest that has them.
func (t Table) Spec(id int) (Spec, error) {
	spec := t.PartitionSpecByID(id)
	if spec == nil {
		return Spec{}, fmt.Errorf("the table has no partition spec %d any more", id)
	}
	hasSources := func(s *iceberg.Schema) bool {
		for _, field := range spec.Fields() {
			if _, found := s.FindFieldByID(field.SourceID()); !found {
				return false
			}
		}
		return true
	}
	if current := t.CurrentSchema(); hasSources(current) {
		return Spec{*spec, current}, nil
	}
	for _, s := range slices.Backward(t.Schemas()) {
		if hasSources(s) {
			return Spec{*spec, s}, nil
		}
	}
	return Spec{}, fmt.Errorf("no schema of the table has the columns of its partition spec %d", id)
}

// PartitionKey is the same for two files of a table if they are in one partition of one spec, whichever program listed them.
func PartitionKey(f iceberg.DataFile) string {
	var fields []string
	for id, value := range f.Partition() {
		switch v := reflect.ValueOf(value); {
		case value == nil:
		case v.CanInt():
			fields = append(fields, fmt.Sprint(id, "=", v.Int()))
		case v.CanFloat():
			fields = append(fields, fmt.Sprint(id, "=", v.Float()))
		default:
			if decimal, ok := value.(iceberg.DecimalLiteral); ok {
				value = decimal.Value()
			}
			fields = append(fields, fmt.Sprintf("%d=%q", id, value))
		}
	}
	slices.Sort(fields)
	return fmt.Sprint(f.SpecID(), ":", strings.Join(fields, ","))
}

// TimeField is the field of a spec that gives each partition a period of time.
type TimeField struct {
	Column    string
	index, id int
	end       func(n int) time.Time // of the n-th period since 1970
}

// TimeField returns the finest field that takes the year, month, day or hour of a column, or else a date as it is.
// It reports false unless exactly one column is used so, since sluice cannot know which of two is a row's own time.
func (s Spec) TimeField() (TimeField, bool) {
	var transformed, dates []TimeField
	for i, field := range s.Fields() {
		f := TimeField{index: i, id: field.FieldID, end: periodEnd(field.Transform)}
		f.Column, _ = s.Schema.FindColumnName(field.SourceID())
		source, _ := s.Schema.FindTypeByID(field.SourceID())
		if f.end != nil {
			transformed = append(transformed, f)
		} else if field.Transform.Equals(iceberg.IdentityTransform{}) && source.Equals(iceberg.DateType{}) {
			f.end = periodEnd(iceberg.DayTransform{})
			dates = append(dates, f)
		}
	}
	if len(transformed) == 0 {
		transformed = dates
	}
	if len(transformed) == 0 || slices.ContainsFunc(transformed, func(f TimeField) bool { return f.Column != transformed[0].Column }) {
		return TimeField{}, false
	}
	return slices.MinFunc(transformed, func(f, g TimeField) int { return f.end(0).Compare(g.end(0)) }), true
}

// periodEnd returns nil for a transform that is not one of time.
func periodEnd(transform iceberg.Transform) func(n int) time.Time {
	at := func(years, months, days, hours int) time.Time {
		return time.Date(1970+years, time.Month(1+months), 1+days, hours, 0, 0, 0, time.UTC)
	}
	switch transform.(type) {
	case iceberg.YearTransform:
		return func(n int) time.Time { return at(n+1, 0, 0, 0) }
	case iceberg.MonthTransform:
		return func(n int) time.Time { return at(0, n+1, 0, 0) }
	case iceberg.DayTransform:
		return func(n int) time.Time { return at(0, 0, n+1, 0) }
	case iceberg.HourTransform:
		return func(n int) time.Time { return at(0, 0, 0, n+1) }
	}
	return nil
}

// Period returns when a file's partition begins and ends. The partition of null has zero times.
func (f TimeField) Period(file iceberg.DataFile) (start, end time.Time) {
	if v := reflect.ValueOf(file.Partition()[f.id]); v.CanInt() {
		return f.end(int(v.Int()) - 1), f.end(int(v.Int()))
	}
	return start, end
}

// FirstEnd returns a time before which no partition in a manifest ends. It reports false if none has an end.
func (f TimeField) FirstEnd(m iceberg.ManifestFile) (time.Time, bool) {
	summaries := m.Partitions()
	switch {
	case f.index >= len(summaries): // they are optional
		return time.Time{}, true
	case summaries[f.index].LowerBound == nil:
		return time.Time{}, false
	case len(*summaries[f.index].LowerBound) != 4:
		return time.Time{}, true
	}
	return f.end(int(int32(binary.LittleEndian.Uint32(*summaries[f.index].LowerBound)))), true
}

// TimeFields returns the TimeField of each of the table's specs that has one, by the spec's id.
// An old spec counts only if it goes by the same column as the present one.
func (t Table) TimeFields() map[int32]TimeField {
	fields := map[int32]TimeField{}
	for _, listed := range t.PartitionSpecs() {
		if spec, err := t.Spec(listed.ID()); err == nil && spec.CheckListable() == nil {
			if field, ok := spec.TimeField(); ok {
				fields[int32(spec.ID())] = field
			}
		}
	}
	present := fields[int32(t.DefaultPartitionSpec())]
	for id, field := range fields {
		if field.Column != present.Column {
			delete(fields, id)
		}
	}
	return fields
}
