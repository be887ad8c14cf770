// Package schema reads an Avro schema, turns parsed bodies into rows of it in
// Avro's binary encoding, and adds columns to it as fields appear.
package schema

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/twmb/avro"
)

const (
	maxDepth     = 32   // of records, arrays and maps in a schema
	maxColumns   = 1000 // each costs a Parquet writer its own buffers
	maxPrecision = 38   // of a decimal, as in Hive and Spark
)

// MaxColumns is the most that a schema may have.
const MaxColumns = maxColumns

// Properties that sluice reads in a schema.
const (
	sourceProperty = "sluice.source" // of a field: its name in bodies, where Avro does not allow that name
	jsonProperty   = "sluice.json"   // of a string: Type.JSON
)

// Kind is an Avro type, by its name in a schema.
type Kind string

// The kinds. Nullable is a union of null and one other type.
const (
	Boolean  Kind = "boolean"
	Int      Kind = "int"
	Long     Kind = "long"
	Float    Kind = "float"
	Double   Kind = "double"
	String   Kind = "string"
	Bytes    Kind = "bytes"
	Enum     Kind = "enum"
	Fixed    Kind = "fixed"
	Record   Kind = "record"
	Array    Kind = "array"
	Map      Kind = "map"
	Nullable Kind = "union"
)

// Type is one node of a schema. It never changes after Parse.
type Type struct {
	Kind    Kind
	Logical string // such as timestamp-millis
	Columns int    // the plain values in and below it, a map's keys included
	JSON    bool   // of a string: it takes any value, and holds it as JSON

	Fields           []Field  // of a record
	Element          *Type    // of an array, a map or a nullable
	NullBranch       int64    // of a nullable: 0 or 1
	Symbols          []string // of an enum
	Size             int      // of a fixed
	Precision, Scale int      // of a decimal

	// Only the columns of an Iceberg table have the following. See table.go.
	ElementID, KeyID int      // of an array or a map
	Required         bool     // of a nullable: it refuses null, and a row has no branch for it
	Unfilled         []string // of a record: the table's columns in it that no body can fill
	Taken            []string // of a record: further names that no new field may have
	declared         *Type    // of a plain value: the type that bodies have it in, where a schema says so
	fromMillis       bool     // bodies count in the declared type's milliseconds, and rows in microseconds

	name  string         // of a record, an enum or a fixed, without its namespace
	index map[string]int // of fields by their sources and aliases, or of symbols
}

// Field is one field of a record.
type Field struct {
	Name   string
	Source string // its name in bodies
	Type   *Type
	ID     int    // in an Iceberg table, or 0
	absent []byte // the encoded value of a field that a body leaves out; nil if it is required
}

// HasField reports whether a record takes a body's field of some name.
func (t *Type) HasField(source string) bool {
	_, known := t.index[source]
	return known
}

// Parse reads a schema whose top level is a record.
func Parse(text string) (*Type, error) { return parser{maxColumns}.parse(text) }

// parser converts the library's types.
type parser struct{ maxColumns int }

func (p parser) parse(text string) (*Type, error) {
	parsed, err := avro.Parse(text)
	if err != nil {
		return nil, fmt.Errorf("is not an Avro schema: %w", err)
	}
	root := parsed.Root().ExpandReferences()
	if Kind(root.Type) != Record {
		return nil, fmt.Errorf("has the type %s at its top; make it a record, whose fields become the columns", root.Type)
	}
	return p.convert(root, 0)
}

func (p parser) convert(n *avro.SchemaNode, depth int) (t *Type, err error) {
	if depth > maxDepth {
		return nil, fmt.Errorf("is nested over %d levels deep; flatten it", maxDepth)
	}
	t = &Type{Kind: Kind(n.Type), Logical: n.LogicalType, Columns: 1, Size: n.Size, Precision: n.Precision, Scale: n.Scale}
	t.name = n.Name[strings.LastIndexByte(n.Name, '.')+1:]
	if !t.hasKnownLogical() {
		t.Logical = "" // Avro says to use the underlying type
	}
	switch t.Kind {
	case Boolean, Int, Long, Float, Double:
	case String:
		t.JSON = n.Props[jsonProperty] == true
	case Bytes, Fixed:
		if t.Precision > maxPrecision {
			err = fmt.Errorf("has a precision of %d, and the limit is %d; use a string", t.Precision, maxPrecision)
		} else if t.Kind == Fixed && (t.Size < 1 || t.Size > 1024) {
			err = fmt.Errorf("has a size of %d; a fixed holds 1 to 1024 bytes, so use bytes", t.Size)
		}
	case Enum:
		t.Symbols, t.index = n.Symbols, map[string]int{}
		for i, symbol := range n.Symbols {
			t.index[symbol] = i
		}
	case Record:
		err = p.convertFields(t, n.Fields, depth+1)
	case Array:
		err = p.convertElement(t, n.Items, depth+1)
	case Map:
		err = p.convertElement(t, n.Values, depth+1)
		t.Columns++
	case Nullable:
		if len(n.Branches) != 2 || n.Branches[0].Type != "null" && n.Branches[1].Type != "null" {
			return nil, errors.New("is a union of other than null and one type, which no column can hold; use a field for each type")
		}
		if n.Branches[1].Type == "null" {
			t.NullBranch = 1
		}
		err = p.convertElement(t, &n.Branches[1-t.NullBranch], depth)
	case "null":
		err = errors.New(`can hold nothing but null; give it a type, such as ["null", "string"]`)
	default:
		err = fmt.Errorf("names the type %s, which cannot be written out as columns: it holds itself, repeats too often, or is not given by its bare name", n.Type)
	}
	if err == nil && t.Columns > p.maxColumns {
		err = fmt.Errorf("has over %d columns; use a map for the rare ones", maxColumns)
	}
	return t, err
}

func (t *Type) hasKnownLogical() bool {
	switch t.Logical {
	case "date", "time-millis":
		return t.Kind == Int
	case "time-micros", "timestamp-millis", "timestamp-micros", "timestamp-nanos",
		"local-timestamp-millis", "local-timestamp-micros", "local-timestamp-nanos":
		return t.Kind == Long
	case "decimal":
		return t.Precision > 0
	}
	return false
}

func (p parser) convertElement(t *Type, n *avro.SchemaNode, depth int) (err error) {
	if t.Element, err = p.convert(n, depth); err == nil {
		t.Columns = t.Element.Columns
	}
	return err
}

func (p parser) convertFields(t *Type, fields []avro.SchemaField, depth int) error {
	if len(fields) == 0 {
		return errors.New("is a record without fields; give it one")
	}
	t.Columns, t.index = 0, map[string]int{}
	for i, f := range fields {
		field, err := p.convertField(f, depth)
		if err != nil {
			return within(f.Name, err)
		}
		t.Fields, t.Columns = append(t.Fields, field), t.Columns+field.Type.Columns
		for _, alias := range f.Aliases {
			if _, taken := t.index[alias]; !taken {
				t.index[alias] = i
			}
		}
		t.index[field.Source] = i
	}
	return nil
}

func (p parser) convertField(f avro.SchemaField, depth int) (field Field, err error) {
	source, _ := f.Props[sourceProperty].(string)
	field.Name, field.Source = f.Name, cmp.Or(source, f.Name)
	if field.Type, err = p.convert(&f.Type, depth); err != nil {
		return field, err
	}
	if f.HasDefault {
		alone, err := f.Type.Schema()
		if err == nil {
			field.absent, err = alone.Encode(f.Default)
		}
		if err != nil {
			return field, fmt.Errorf("has a default that cannot be written: %w", err)
		}
	} else if field.Type.Kind == Nullable {
		field.absent = AppendLong(nil, field.Type.NullBranch)
	}
	return field, nil
}

// fieldError says where in a schema or a body something is wrong.
type fieldError struct {
	path string
	err  error
}

func (e *fieldError) Error() string { return "the field " + e.path + " " + e.err.Error() }

func within(name string, err error) error {
	inner, ok := errors.AsType[*fieldError](err)
	if !ok {
		return &fieldError{name, err}
	}
	if inner.path[0] != '[' {
		name += "."
	}
	return &fieldError{name + inner.path, inner.err}
}
