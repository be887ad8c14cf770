package columns

import (
	"io"
	"reflect"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"sluice/internal/schema"
)

// createdBy has the form that readers parse. The version is that of this way of writing, and not sluice's.
const createdBy = "sluice version 1.0.0"

// mapKey is the type of every map's keys.
var mapKey = &schema.Type{Kind: schema.String, Columns: 1}

// layout is what the footer of each of a table's files says about its columns.
type layout struct {
	footer format.FileMetaData // of a file without rows
	leaves []leaf
}

// leaf is a column's place in the schema.
type leaf struct {
	typ                          format.Type
	path                         []string
	maxDefinition, maxRepetition int
}

// appendLeaves adds the columns below an element, which is itself at some place.
func (e element) appendLeaves(leaves []leaf, at leaf) []leaf {
	if at.typ = e.Type.V; e.Type.Valid {
		return append(leaves, at)
	}
	for _, child := range e.children {
		inner := at
		inner.path = append(slices.Clip(at.path), child.Name)
		if child.RepetitionType.V != format.Required {
			inner.maxDefinition++
		}
		if child.RepetitionType.V == format.Repeated {
			inner.maxRepetition++
		}
		leaves = child.appendLeaves(leaves, inner)
	}
	return leaves
}

// newLayout has the library write an empty file, and keeps its footer.
func (table *Table) newLayout() (*layout, error) {
	described := parquet.NewSchema("record", table.nodeOf(table.root))
	empty := parquet.NewGenericWriter[parquet.Row](io.Discard, described, parquet.WriteBufferSize(0))
	if err := empty.Close(); err != nil {
		return nil, err
	}
	footer := empty.File().Metadata()
	l := &layout{footer: format.FileMetaData{Version: footer.Version, Schema: footer.Schema, ColumnOrders: footer.ColumnOrders, CreatedBy: createdBy}}
	for i := range l.footer.Schema {
		// The library gives a number its width in bits as a length, and Hive then does not recognise the column.
		if e := &l.footer.Schema[i]; e.Type.V != format.FixedLenByteArray {
			e.TypeLength = thrift.Null[int32]{}
		}
	}
	top, _ := cutElement(footer.Schema)
	l.leaves = top.appendLeaves(nil, leaf{})
	return l, nil
}

// nodeOf maps a type to Parquet's.
func (table *Table) nodeOf(t *schema.Type) parquet.Node {
	switch t.Kind {
	case schema.Nullable:
		return parquet.Optional(table.nodeOf(t.Element))
	case schema.Array:
		return parquet.List(withID(table.nodeOf(t.Element), t.ElementID))
	case schema.Map:
		return parquet.Map(withID(table.nodeOf(mapKey), t.KeyID), withID(table.nodeOf(t.Element), t.ElementID))
	case schema.Record:
		g := group{Group: parquet.Group{}}
		for _, f := range t.Fields {
			node := withID(table.nodeOf(f.Type), f.ID)
			g.Group[f.Name], g.fields = node, append(g.fields, field{node, f.Name})
		}
		return g
	}
	return table.leafOf(t)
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
