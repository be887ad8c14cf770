package columns

import (
	"fmt"
	"strings"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"sluice/internal/schema"
)

// cutElement takes an element, with those below it, from the front of a schema that the library has checked.
func cutElement(list []format.SchemaElement) (e element, rest []format.SchemaElement) {
	e.SchemaElement, rest = list[0], list[1:]
	if !e.Type.Valid {
		e.children = make([]element, max(e.NumChildren.V, 0))
	}
	for i := range e.children {
		e.children[i], rest = cutElement(rest)
	}
	return e, rest
}

// storedType undoes nodeOf: it returns the type for which a Table stores what the element describes.
// Such a Table needs no int96, since a column of INT96 has a type of its own here.
func (e element) storedType() (*schema.Type, error) {
	t, err := e.presentType()
	switch {
	case err != nil:
		return nil, err
	case e.RepetitionType.V != format.Required && e.RepetitionType.V != format.Optional:
		return nil, e.unknown()
	case e.RepetitionType.V == format.Optional:
		return &schema.Type{Kind: schema.Nullable, Element: t, Columns: t.Columns}, nil
	}
	return t, nil
}

func (e element) unknown() error {
	return fmt.Errorf("its column %q has a type that sluice does not write", e.Name)
}

func (e element) presentType() (*schema.Type, error) {
	switch {
	case e.Type.Valid && len(e.children) == 0:
		if t := e.leafType(); t != nil {
			return t, nil
		}
	case e.Type.Valid || len(e.children) == 0:
	case !e.ConvertedType.Valid:
		return e.recordType()
	case len(e.children) == 1 && e.children[0].RepetitionType.V == format.Repeated:
		return e.itemsType()
	}
	return nil, e.unknown()
}

func (e element) recordType() (*schema.Type, error) {
	record, taken := &schema.Type{Kind: schema.Record}, map[string]bool{}
	for _, child := range e.children {
		t, err := child.storedType()
		if err != nil {
			return nil, err
		} else if taken[child.Name] {
			return nil, fmt.Errorf("it has two columns named %q", child.Name)
		}
		taken[child.Name] = true
		record.Fields, record.Columns = append(record.Fields, schema.Field{Name: child.Name, Type: t, ID: int(child.FieldID)}), record.Columns+t.Columns
	}
	return record, nil
}

// itemsType reads a list or a map, whose repeated group holds the item, or the key and the value.
func (e element) itemsType() (*schema.Type, error) {
	entry, err := e.children[0].recordType()
	if err != nil {
		return nil, err
	}
	switch fields := entry.Fields; {
	case e.ConvertedType.V == deprecated.List && len(fields) == 1:
		return &schema.Type{Kind: schema.Array, Element: fields[0].Type, ElementID: fields[0].ID, Columns: entry.Columns}, nil
	case e.ConvertedType.V == deprecated.Map && len(fields) == 2 && fields[0].Type.Kind == schema.String:
		return &schema.Type{Kind: schema.Map, Element: fields[1].Type, KeyID: fields[0].ID, ElementID: fields[1].ID, Columns: entry.Columns}, nil
	}
	return nil, e.unknown()
}

var physicalKinds = map[format.Type]schema.Kind{
	format.Boolean: schema.Boolean, format.Int32: schema.Int, format.Int64: schema.Long, format.Int96: schema.Fixed,
	format.Float: schema.Float, format.Double: schema.Double, format.ByteArray: schema.Bytes, format.FixedLenByteArray: schema.Fixed,
}

// leafType returns nil for a type that sluice does not write.
func (e element) leafType() *schema.Type {
	t := &schema.Type{Kind: physicalKinds[e.Type.V], Columns: 1}
	known := t.Kind != ""
	switch e.Type.V {
	case format.Int96:
		t.Logical, t.Size = storedInt96, int96Size
	case format.FixedLenByteArray:
		t.Size = int(e.TypeLength.V)
		known = t.Size >= 1 && t.Size <= 1024
	}
	if !known || !e.annotate(t) {
		return nil
	}
	return t
}

// annotate gives a physical type the element's logical one, and reports whether they go together.
func (e element) annotate(t *schema.Type) bool {
	switch logical := e.LogicalType.Value.(type) {
	case nil:
		return !e.ConvertedType.Valid
	case *format.IntType: // the library marks every plain number so
		return logical.IsSigned && (t.Kind == schema.Int && logical.BitWidth == 32 || t.Kind == schema.Long && logical.BitWidth == 64)
	case *format.StringType:
		t.Kind = schema.String
		return e.Type.V == format.ByteArray
	case *format.UUIDType:
		t.Logical = "uuid"
		return e.FieldID != 0 && t.Kind == schema.Fixed && t.Size == 16
	case *format.DateType:
		t.Logical = "date"
		return t.Kind == schema.Int
	case *format.TimeType:
		t.Logical = "time-" + unitName(logical.Unit)
		return !logical.IsAdjustedToUTC && (t.Logical == "time-millis" && t.Kind == schema.Int || t.Logical == "time-micros" && t.Kind == schema.Long)
	case *format.TimestampType:
		if t.Logical = "timestamp-" + unitName(logical.Unit); !logical.IsAdjustedToUTC {
			t.Logical = "local-" + t.Logical
		}
		return t.Kind == schema.Long && logical.Unit.Value != nil
	case *format.DecimalType:
		t.Logical, t.Precision, t.Scale = "decimal", int(logical.Precision), int(logical.Scale)
		if t.Precision < 1 || t.Precision > 38 || t.Scale < 0 || t.Scale > t.Precision {
			return false
		}
		if e.FieldID != 0 { // of an Iceberg table
			wanted := schema.TableDecimal(t.Precision, t.Scale)
			return t.Kind == wanted.Kind && t.Size == wanted.Size
		}
		// Earlier releases gave a short decimal a varying length. Both ways are read as the one type, and padded anew.
		if t.Kind == schema.Fixed && t.Precision < len(decimalSizes) && t.Size == decimalSizes[t.Precision] {
			t.Kind, t.Size = schema.Bytes, 0
		}
		return e.Type.V == format.ByteArray || e.Type.V == format.FixedLenByteArray
	}
	return false
}

func unitName(unit format.TimeUnit) string {
	if unit.Value == nil {
		return ""
	}
	return strings.ToLower(unit.String())
}
