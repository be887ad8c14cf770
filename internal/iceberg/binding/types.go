package binding

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"

	"sluice/internal/schema"
)

// As in a declared schema.
const (
	maxDepth = 32
	maxFixed = 1024
)

// plainTypes pairs the types without parameters.
var plainTypes = []struct {
	inTable iceberg.Type
	kind    schema.Kind
	logical string
}{
	{iceberg.BooleanType{}, schema.Boolean, ""},
	{iceberg.Int32Type{}, schema.Int, ""},
	{iceberg.Int64Type{}, schema.Long, ""},
	{iceberg.Float32Type{}, schema.Float, ""},
	{iceberg.Float64Type{}, schema.Double, ""},
	{iceberg.StringType{}, schema.String, ""},
	{iceberg.BinaryType{}, schema.Bytes, ""},
	{iceberg.DateType{}, schema.Int, "date"},
	{iceberg.TimeType{}, schema.Long, "time-micros"},
	{iceberg.TimestampTzType{}, schema.Long, "timestamp-micros"},
	{iceberg.TimestampType{}, schema.Long, "local-timestamp-micros"},
}

// recordOf returns the columns of a struct that sluice can fill. It fails if one of the others is required.
func (n names) recordOf(columns []iceberg.NestedField, depth int) (*schema.Type, error) {
	var filled []iceberg.NestedField
	var fields []schema.Field
	var unfilled []string
	for _, c := range columns {
		switch t := n.typeOf(c.Type, n.of(c.ID).isJSON, depth); {
		case t != nil:
			filled, fields = append(filled, c), append(fields, schema.Field{Name: c.Name, ID: c.ID, Type: schema.TableColumn(t, c.Required)})
		case c.Required:
			return nil, fmt.Errorf("its column %s is required, and sluice cannot fill the type %.200s; make the column optional", c.Name, c.Type)
		default:
			unfilled = append(unfilled, c.Name)
		}
	}
	record := schema.TableRecord(fields, n.index(filled, fields, unfilled))
	record.Unfilled = unfilled
	return record, nil
}

// typeOf returns nil for a type that sluice cannot fill.
func (n names) typeOf(inTable iceberg.Type, isJSON bool, depth int) *schema.Type {
	if depth > maxDepth {
		return nil
	}
	switch t := inTable.(type) {
	case *iceberg.StructType:
		if record, err := n.recordOf(t.FieldList, depth+1); err == nil && len(record.Fields) > 0 {
			return record
		}
	case *iceberg.ListType:
		if item := n.typeOf(t.Element, isJSON, depth+1); item != nil {
			return &schema.Type{Kind: schema.Array, Element: schema.TableColumn(item, t.ElementRequired), ElementID: t.ElementID, Columns: item.Columns}
		}
	case *iceberg.MapType:
		if value := n.typeOf(t.ValueType, isJSON, depth+1); value != nil && t.KeyType.Equals(iceberg.StringType{}) {
			return &schema.Type{Kind: schema.Map, Element: schema.TableColumn(value, t.ValueRequired), KeyID: t.KeyID, ElementID: t.ValueID, Columns: 1 + value.Columns}
		}
	case iceberg.DecimalType:
		return schema.TableDecimal(t.Precision(), t.Scale())
	case iceberg.UUIDType:
		return &schema.Type{Kind: schema.Fixed, Logical: "uuid", Size: 16, Columns: 1}
	case iceberg.FixedType:
		if t.Len() >= 1 && t.Len() <= maxFixed {
			return &schema.Type{Kind: schema.Fixed, Size: t.Len(), Columns: 1}
		}
	default:
		for _, plain := range plainTypes {
			if plain.inTable.Equals(t) {
				return &schema.Type{Kind: plain.kind, Logical: plain.logical, JSON: isJSON && plain.kind == schema.String, Columns: 1}
			}
		}
	}
	return nil
}

// extension is a table's schema with the columns that rows have and it lacks.
type extension struct {
	schema *iceberg.Schema
	added  []string // their paths
	lastID int

	isNewTable bool // so that a column may be required
}

// extend adds the fields of a record that have no ID, at any depth.
func (s state) extend(wanted *schema.Type) *extension {
	e, id := &extension{lastID: s.lastID}, 0
	for _, version := range s.schemas {
		id = max(id, version.ID+1)
	}
	e.schema = iceberg.NewSchemaWithIdentifiers(id, s.schema.IdentifierFieldIDs, e.extendFields(s.schema.Fields(), wanted, "")...)
	return e
}

func (e *extension) extendFields(columns []iceberg.NestedField, wanted *schema.Type, path string) []iceberg.NestedField {
	columns = slices.Clone(columns)
	for _, f := range wanted.Fields {
		if f.ID == 0 {
			columns, e.added = append(columns, e.newField(f)), append(e.added, schema.FieldPath(path, f.Name))
			continue
		}
		c := &columns[slices.IndexFunc(columns, func(c iceberg.NestedField) bool { return c.ID == f.ID })]
		c.Type = e.extendType(c.Type, present(f.Type), schema.FieldPath(path, f.Name))
	}
	return columns
}

func (e *extension) extendType(inTable iceberg.Type, wanted *schema.Type, path string) iceberg.Type {
	switch t := inTable.(type) {
	case *iceberg.StructType:
		return &iceberg.StructType{FieldList: e.extendFields(t.FieldList, wanted, path)}
	case *iceberg.ListType:
		extended := *t
		extended.Element = e.extendType(t.Element, present(wanted.Element), schema.ItemPath(path))
		return &extended
	case *iceberg.MapType:
		extended := *t
		extended.ValueType = e.extendType(t.ValueType, present(wanted.Element), schema.ItemPath(path))
		return &extended
	}
	return inTable
}

func (e *extension) newID() int {
	e.lastID++
	return e.lastID
}

func (e *extension) isRequired(t *schema.Type) bool { return e.isNewTable && t.Kind != schema.Nullable }

func (e *extension) newField(f schema.Field) iceberg.NestedField {
	return iceberg.NestedField{ID: e.newID(), Name: f.Name, Type: e.newType(present(f.Type)), Required: e.isRequired(f.Type), Doc: docOf(f)}
}

func (e *extension) newType(t *schema.Type) iceberg.Type {
	switch {
	case t.Kind == schema.Record:
		record := &iceberg.StructType{}
		for _, f := range t.Fields {
			record.FieldList = append(record.FieldList, e.newField(f))
		}
		return record
	case t.Kind == schema.Array:
		return &iceberg.ListType{ElementID: e.newID(), Element: e.newType(present(t.Element)), ElementRequired: e.isRequired(t.Element)}
	case t.Kind == schema.Map:
		return &iceberg.MapType{
			KeyID: e.newID(), KeyType: iceberg.StringType{},
			ValueID: e.newID(), ValueType: e.newType(present(t.Element)), ValueRequired: e.isRequired(t.Element),
		}
	case t.Logical == "decimal":
		return iceberg.DecimalTypeOf(t.Precision, t.Scale)
	case t.Kind == schema.Fixed:
		return iceberg.FixedTypeOf(t.Size)
	}
	logical := strings.NewReplacer("millis", "micros", "nanos", "micros").Replace(t.Logical)
	for _, plain := range plainTypes {
		if plain.logical == logical && (plain.kind == t.Kind || logical != "") {
			return plain.inTable
		}
	}
	return iceberg.StringType{} // an enum
}

// present returns the type of the values that are not null.
func present(t *schema.Type) *schema.Type {
	if t.Kind == schema.Nullable {
		return t.Element
	}
	return t
}
