package schema

import (
	"bytes"
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"sluice/internal/value"
)

// maxGrownDepth is the level from which a grown schema holds objects and arrays as JSON.
const maxGrownDepth = 24

// Growth adds columns to a schema. It never changes or removes one, and all that it adds are nullable.
// It leaves the schema that it began with as it is.
type Growth struct {
	// TimeType is the logical type of a new column for the field that holds the row's time.
	TimeType string
	// Reserved are names that no new column at the top may have.
	Reserved []string

	root  *Type
	room  int            // how many more columns there may be
	fresh map[*Type]bool // the longs that it has added, which become doubles when a fraction is seen in them
}

// NewGrowth begins with a schema that has grown before, or with none.
func NewGrowth(root *Type) *Growth {
	root = cmp.Or(root, &Type{Kind: Record})
	return &Growth{root: root, room: maxColumns - root.Columns}
}

// Root returns the schema. It is the one that was begun with, if no column has been added.
// Otherwise it is good for Text and for Declare, and rows need what Parse makes of that text.
func (g *Growth) Root() *Type { return g.root }

// Declare adds the columns of another schema, which may have any names and need not be nullable.
func (g *Growth) Declare(declared *Type) { g.root = g.declare(g.root, declared, 0) }

// declare, like infer, takes the type that a column has, or nil, and returns the one that it should have.
func (g *Growth) declare(have, declared *Type, depth int) *Type {
	if declared.Kind == Nullable {
		declared = declared.Element
	}
	isContainer := declared.Kind == Record || declared.Element != nil
	switch {
	case have == nil && isContainer && depth >= maxGrownDepth:
		return g.newColumn(Type{Kind: String, JSON: true})
	case have == nil && !isContainer:
		kind := cmp.Or(map[Kind]Kind{Enum: String, Fixed: Bytes}[declared.Kind], declared.Kind)
		return g.newColumn(Type{Kind: kind, Logical: declared.Logical, JSON: declared.JSON, Precision: declared.Precision, Scale: declared.Scale})
	case !isContainer || have != nil && have.Kind != declared.Kind:
		return have
	case declared.Kind != Record:
		return g.growElement(have, declared.Kind, func(element *Type) *Type { return g.declare(element, declared.Element, depth+1) })
	}
	record := recordGrowth{Growth: g, have: have, grown: have, isTop: depth == 0}
	for _, f := range declared.Fields {
		record.growField(cmp.Or(f.Source, f.Name), func(column *Type) *Type { return g.declare(column, f.Type, depth+1) })
	}
	return record.grown
}

// Infer adds columns for a body's fields. The time is in the node timeNode, or that is 0.
func (g *Growth) Infer(body *value.Tree, timeNode int) {
	g.root = inference{g, body, timeNode}.infer(g.root, 0, 0)
}

type inference struct {
	*Growth
	body     *value.Tree
	timeNode int
}

func (g inference) infer(have *Type, at, depth int) *Type {
	switch n := &g.body.Nodes[at]; {
	case n.Kind != value.Object && n.Kind != value.Array:
		return g.inferScalar(have, at)
	case have == nil && depth >= maxGrownDepth:
		return g.newColumn(Type{Kind: String, JSON: true})
	case n.Kind == value.Object && (have == nil || have.Kind == Record):
		record := recordGrowth{Growth: g.Growth, have: have, grown: have, isTop: depth == 0}
		for child := at + 1; child < g.body.Next(at); child = g.body.Next(child) {
			if member := &g.body.Nodes[child]; member.Kind != value.Null {
				record.growField(member.Name, func(column *Type) *Type { return g.infer(column, child, depth+1) })
			}
		}
		return record.grown
	case n.Kind == value.Object && have.Kind == Map, n.Kind == value.Array && (have == nil || have.Kind == Array):
		return g.growElement(have, Array, func(element *Type) *Type {
			for item := at + 1; item < g.body.Next(at); item = g.body.Next(item) {
				element = g.infer(element, item, depth+1)
			}
			return element
		})
	}
	return have
}

// inferScalar knows the kinds that JSON and log lines have. The others come with a schema, for Declare.
func (g inference) inferScalar(have *Type, at int) *Type {
	n := &g.body.Nodes[at]
	switch {
	case g.fresh[have] && n.Kind == value.Number && !isWhole(n.Text):
		return &Type{Kind: Double, Columns: 1}
	case have != nil:
		return have
	case at == g.timeNode:
		return g.newColumn(Type{Kind: Long, Logical: g.TimeType})
	case n.Kind == value.Bool:
		return g.newColumn(Type{Kind: Boolean})
	case n.Kind == value.Number && !isWhole(n.Text):
		return g.newColumn(Type{Kind: Double})
	case n.Kind == value.Number, n.Kind == value.Untyped && isLong(n.Text):
		long := g.newColumn(Type{Kind: Long})
		if g.fresh == nil {
			g.fresh = map[*Type]bool{}
		}
		g.fresh[long] = long != nil
		return long
	case n.Kind == value.String, n.Kind == value.Untyped && n.Text != "-":
		return g.newColumn(Type{Kind: String})
	}
	return nil
}

func isLong(text string) bool {
	_, fits := parseInteger(value.BytesOf(text))
	return fits && value.NumberLength(text) == len(text) && isWhole(text)
}

// newColumn returns nil if the schema is full.
func (g *Growth) newColumn(t Type) *Type {
	if g.room <= 0 {
		return nil
	}
	g.room--
	t.Columns = 1
	return &t
}

// growElement grows the items of an array or a map. One that is new gets the kind.
func (g *Growth) growElement(have *Type, kind Kind, grow func(element *Type) *Type) *Type {
	if have != nil {
		if element := grow(have.Element.Element); element != have.Element.Element {
			return &Type{Kind: have.Kind, Element: nullable(element), Columns: have.Columns - have.Element.Columns + element.Columns}
		}
		return have
	}
	keys := 0
	if kind == Map {
		keys = 1
	}
	g.room -= keys
	if element := grow(nil); element != nil {
		return &Type{Kind: kind, Element: nullable(element), Columns: keys + element.Columns}
	}
	g.room += keys
	return nil
}

func nullable(t *Type) *Type { return &Type{Kind: Nullable, Element: t, Columns: t.Columns} }

// recordGrowth copies a record when its first field changes. One that is new stays nil until it has a field.
type recordGrowth struct {
	*Growth
	have, grown *Type
	isTop       bool
}

func (r *recordGrowth) growField(source string, grow func(column *Type) *Type) {
	var fields []Field
	if r.grown != nil {
		fields = r.grown.Fields
		if i, exists := r.grown.index[source]; exists {
			if column := grow(fields[i].Type.Element); column != fields[i].Type.Element {
				r.copyOnce()
				r.grown.Columns += column.Columns - fields[i].Type.Columns
				r.grown.Fields[i].Type = nullable(column)
			}
			return
		}
	}
	if r.room <= 0 || !canBeColumn(source, fields) || r.have.isUnfilled(source) {
		return
	}
	if column := grow(nil); column != nil {
		r.copyOnce()
		reserved := r.have.otherNames()
		if r.isTop {
			reserved = append(reserved, r.Reserved...)
		}
		source = strings.Clone(source) // it points into the body
		r.grown.index[source] = len(fields)
		r.grown.Fields = append(r.grown.Fields, Field{Name: FreeName(source, fields, reserved), Source: source, Type: nullable(column)})
		r.grown.Columns += column.Columns
	}
}

func (r *recordGrowth) copyOnce() {
	if r.grown != r.have {
		return
	}
	r.grown = &Type{Kind: Record, index: map[string]int{}}
	if r.have != nil {
		r.grown.Columns, r.grown.Fields = r.have.Columns, slices.Clone(r.have.Fields)
		r.grown.Unfilled, r.grown.Taken = r.have.Unfilled, r.have.Taken
		maps.Copy(r.grown.index, r.have.index)
	}
}

// CanGrow fails if a schema has something that Declare would lose: a grown schema has no aliases, and no default but null.
func (t *Type) CanGrow() error {
	if t.Element != nil {
		return t.Element.CanGrow()
	}
	for source, i := range t.index {
		if t.Kind == Record && t.Fields[i].Source != source {
			return within(t.Fields[i].Name, errors.New("has an alias, which EVOLVE does not follow; unset EVOLVE, or remove the alias"))
		}
	}
	for _, f := range t.Fields {
		if isNull := f.Type.Kind == Nullable && bytes.Equal(f.absent, AppendLong(nil, f.Type.NullBranch)); f.absent != nil && !isNull {
			return within(f.Name, errors.New("has a default, and with EVOLVE a missing field is null; unset EVOLVE, or remove the default"))
		}
		if err := f.Type.CanGrow(); err != nil {
			return within(f.Name, err)
		}
	}
	return nil
}
