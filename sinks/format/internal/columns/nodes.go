package columns

import (
	"reflect"
	"strings"

	"github.com/parquet-go/parquet-go"

	"sluice/internal/schema"
)

// nodeOf maps a type to Parquet's. It takes one flag per column from the front
// of dictionary, which says whether that column gets one.
func (table *Table) nodeOf(t *schema.Type, dictionary *[]bool) parquet.Node {
	switch t.Kind {
	case schema.Nullable:
		return parquet.Optional(table.nodeOf(t.Element, dictionary))
	case schema.Array:
		return parquet.List(withID(table.nodeOf(t.Element, dictionary), t.ElementID))
	case schema.Map:
		key := table.nodeOf(&schema.Type{Kind: schema.String}, dictionary)
		return parquet.Map(withID(key, t.KeyID), withID(table.nodeOf(t.Element, dictionary), t.ElementID))
	case schema.Record:
		g := group{Group: parquet.Group{}}
		for _, f := range t.Fields {
			node := withID(table.nodeOf(f.Type, dictionary), f.ID)
			g.Group[f.Name], g.fields = node, append(g.fields, field{node, f.Name})
		}
		return g
	}
	wanted := (*dictionary)[0]
	*dictionary = (*dictionary)[1:]
	leaf := parquet.Leaf(adapt(table.leafOf(t).Type(), t))
	if table.root.HasIDs() && (t.Kind == schema.Float || t.Kind == schema.Double) {
		leaf, wanted = parquet.Leaf(floatsType{leaf.Type()}), false
	}
	if wanted && t.Kind != schema.Boolean {
		return parquet.Encoded(leaf, &parquet.RLEDictionary)
	}
	return parquet.Encoded(leaf, &parquet.Plain) // older readers lack the library's default, a delta encoding
}

func withID(node parquet.Node, id int) parquet.Node {
	if id == 0 {
		return node
	}
	return parquet.FieldID(node, id)
}

func (table *Table) leafOf(t *schema.Type) parquet.Node {
	unit := parquet.Millisecond
	if strings.HasSuffix(t.Logical, "micros") {
		unit = parquet.Microsecond
	} else if strings.HasSuffix(t.Logical, "nanos") {
		unit = parquet.Nanosecond
	}
	switch {
	case t.Logical == "date":
		return parquet.Date()
	case t.Logical == "uuid":
		return parquet.UUID()
	case paddedSize(t) > 0:
		return parquet.Decimal(t.Scale, t.Precision, parquet.FixedLenByteArrayType(paddedSize(t)))
	case t.Logical == "decimal":
		return parquet.Decimal(t.Scale, t.Precision, physicalOf(t))
	case table.int96 && isTimestamp(t), t.Logical == storedInt96:
		return parquet.Leaf(parquet.Int96Type)
	case table.int96 && t.Logical != "": // a time of day, for which Hive and Spark have no type
		return parquet.Leaf(physicalOf(t))
	case strings.HasPrefix(t.Logical, "time-"):
		return parquet.TimeAdjusted(unit, false)
	case t.Logical != "":
		return parquet.TimestampAdjusted(unit, !strings.HasPrefix(t.Logical, "local-"))
	case t.Kind == schema.String || t.Kind == schema.Enum:
		return parquet.String()
	}
	return parquet.Leaf(physicalOf(t))
}

// adapt mends what the library would write for the Parquet type of a column.
func adapt(stored parquet.Type, t *schema.Type) parquet.Type {
	switch kind := stored.Kind(); {
	case kind == parquet.FixedLenByteArray, t.Kind == schema.Bytes && t.Logical == "decimal":
		return stored
	case kind == parquet.ByteArray:
		return longValuesType{Type: stored, isText: t.Kind != schema.Bytes}
	}
	return withoutLength{stored}
}

// withoutLength keeps type_length out of the footer. The library sets it to a
// number's width in bits, and Hive then does not recognise the column.
type withoutLength struct{ parquet.Type }

func (withoutLength) Length() int { return 0 }

func physicalOf(t *schema.Type) parquet.Type {
	switch t.Kind {
	case schema.Boolean:
		return parquet.BooleanType
	case schema.Int:
		return parquet.Int32Type
	case schema.Long:
		return parquet.Int64Type
	case schema.Float:
		return parquet.FloatType
	case schema.Double:
		return parquet.DoubleType
	case schema.Fixed:
		return parquet.FixedLenByteArrayType(t.Size)
	}
	return parquet.ByteArrayType
}

// group keeps the schema's order of fields, where parquet.Group sorts them by name.
type group struct {
	parquet.Group
	fields []parquet.Field
}

func (g group) Fields() []parquet.Field { return g.fields }

type field struct {
	parquet.Node
	name string
}

func (f field) Name() string { return f.name }

// Value finds the field in a Go map, as parquet.Group's fields do.
func (f field) Value(base reflect.Value) reflect.Value {
	return base.MapIndex(reflect.ValueOf(f.name))
}
