package schema

import (
	"encoding/hex"
	"errors"
	"math"
	"slices"
	"strings"
)

// The columns of an Iceberg table are described as a grown schema is: each field, item and value is of the
// kind Nullable, also where it is Required. A RowEncoder takes that type, or what Fit makes of it. A file takes Stored.

// uuidText is the length of a UUID with its dashes.
const uuidText = 36

// TableColumn returns the type of a field, of items or of values in a table.
func TableColumn(t *Type, required bool) *Type {
	column := nullable(t)
	column.Required = required
	return column
}

// TableRecord returns a record of columns from TableColumn. The index says which of them each field of a body fills.
func TableRecord(fields []Field, index map[string]int) *Type {
	record := &Type{Kind: Record, Fields: fields, index: index}
	for i, f := range fields {
		if record.Columns += f.Type.Columns; !f.Type.Required {
			fields[i].absent = AppendLong(nil, f.Type.NullBranch)
		}
	}
	return record
}

// TableDecimal returns a decimal in the physical type that Iceberg's specification gives it in Parquet.
func TableDecimal(precision, scale int) *Type {
	t := &Type{Kind: Int, Logical: "decimal", Precision: precision, Scale: scale, Columns: 1}
	if precision > 18 {
		t.Kind, t.Size = Fixed, int(math.Ceil((float64(precision)*math.Log2(10)+1)/8))
	} else if precision > 9 {
		t.Kind = Long
	}
	return t
}

// HasIDs reports whether a record is that of an Iceberg table's files.
func (t *Type) HasIDs() bool { return len(t.Fields) > 0 && t.Fields[0].ID != 0 }

func (t *Type) isUnfilled(name string) bool {
	return t != nil && slices.ContainsFunc(t.Unfilled, func(other string) bool { return strings.EqualFold(name, other) })
}

// otherNames returns the names, beside those of a record's fields, that a new field may not have.
func (t *Type) otherNames() []string {
	if t == nil {
		return nil
	}
	return slices.Concat(t.Unfilled, t.Taken)
}

// CanBeInTable fails if a schema has a type that no table of format version 2 has.
func (t *Type) CanBeInTable() error {
	if strings.HasSuffix(t.Logical, "nanos") {
		return errors.New("is a " + t.Logical + ", and an Iceberg table holds microseconds; make it a " + inMicros(t.Logical))
	} else if t.Element != nil {
		return t.Element.CanBeInTable()
	}
	for _, f := range t.Fields {
		if err := f.Type.CanBeInTable(); err != nil {
			return within(f.Name, err)
		}
	}
	return nil
}

// inMicros returns the logical type that counts the same in microseconds. Any other comes back as it is.
func inMicros(logical string) string {
	return strings.NewReplacer("millis", "micros", "nanos", "micros").Replace(logical)
}

// Stored returns the type of the rows that a RowEncoder makes with a table's type. Its names are
// legal in Avro, as those in the files of Iceberg's own writers are; readers go by the ids.
func (t *Type) Stored() *Type {
	if t.Required {
		return t.Element.Stored()
	}
	stored := *t
	if t.Element != nil {
		stored.Element = t.Element.Stored()
	}
	stored.Fields = slices.Clone(t.Fields)
	for i, f := range t.Fields {
		if stored.Fields[i].Type = f.Type.Stored(); ColumnName(f.Name) != f.Name {
			stored.Fields[i].Name = FreeName(f.Name, stored.Fields, nil)
		}
	}
	return &stored
}

// InAvro returns the Avro schema that comes nearest to a type from Stored.
func (t *Type) InAvro() (s Schema, err error) {
	s.Text = t.nearestInAvro().Text()
	s.Root, err = ParseStored(s.Text)
	return s, err
}

func (t *Type) nearestInAvro() *Type {
	near := *t
	switch {
	case t.Logical == "decimal":
		near.Kind = Bytes
	case t.Logical == "uuid" || t.Kind == Enum:
		return &Type{Kind: String}
	case t.Element != nil:
		near.Element = t.Element.nearestInAvro()
	}
	near.Fields = slices.Clone(t.Fields)
	for i, f := range t.Fields {
		near.Fields[i].Type = f.Type.nearestInAvro()
	}
	return &near
}

// appendUUID adds the 16 bytes that a UUID's text stands for.
func appendUUID(b []byte, text string) (_ []byte, ok bool) {
	if len(text) != uuidText || text[8] != '-' || text[13] != '-' || text[18] != '-' || text[23] != '-' {
		return b, false
	}
	digits := make([]byte, 0, uuidText)
	for _, group := range [...]string{text[:8], text[9:13], text[14:18], text[19:23], text[24:]} {
		digits = append(digits, group...)
	}
	b, err := hex.AppendDecode(b, digits)
	return b, err == nil
}
