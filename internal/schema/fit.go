package schema

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
)

var (
	errNotDeclared = errors.New("is required in the table, and the rows lack it; add it to SCHEMA, or make the column optional")
	errUnfilled    = errors.New("has a type in the table that sluice cannot fill; take it out of SCHEMA, or rename the column")
)

// Fit returns the type that reads bodies as a declared record does, and writes rows for the table's columns t.
// It has the declared fields, with the table's names, ids and types. One that the table lacks has no ID.
func (t *Type) Fit(declared *Type) (*Type, error) {
	fitted := &Type{Kind: Record, name: declared.name, index: maps.Clone(declared.index), Fields: slices.Clone(declared.Fields)}
	columnOf := t.match(declared)
	for i, column := range t.Fields {
		if column.Type.Required && !slices.Contains(columnOf, i) {
			return nil, within(column.Name, errNotDeclared)
		}
	}
	for i, f := range declared.Fields {
		field := &fitted.Fields[i]
		switch {
		case columnOf[i] >= 0:
			column := t.Fields[columnOf[i]]
			typ, err := column.Type.fitColumn(f.Type)
			if err != nil {
				return nil, within(column.Name, err)
			}
			field.Name, field.ID, field.Type, field.absent = column.Name, column.ID, typ, convertDefault(f.absent, f.Type, typ)
		case t.isUnfilled(f.Name):
			return nil, within(f.Name, errUnfilled)
		default:
			field.Name = FreeName(f.Name, slices.Concat(t.Fields, fitted.Fields[:i]), t.otherNames())
		}
		fitted.Columns += field.Type.Columns
	}
	for name, column := range t.index {
		if i := slices.Index(columnOf, column); i >= 0 && !fitted.HasField(name) {
			fitted.index[name] = i
		}
	}
	return fitted, nil
}

// match returns the table's column for each declared field, or -1. Better matches are made first, and no column is given twice.
func (t *Type) match(declared *Type) []int {
	columnOf := slices.Repeat([]int{-1}, len(declared.Fields))
	taken := make([]bool, len(t.Fields))
	pair := func(field, column int, found bool) {
		if found && columnOf[field] < 0 && !taken[column] {
			columnOf[field], taken[column] = column, true
		}
	}
	byName := func(same func(a, b string) bool) {
		for i, f := range declared.Fields {
			column := slices.IndexFunc(t.Fields, func(c Field) bool { return same(c.Name, f.Name) })
			pair(i, column, column >= 0)
		}
	}
	byIndex := func(field int, name string) {
		column, found := t.index[name]
		pair(field, column, found)
	}
	byName(func(a, b string) bool { return a == b })
	for i, f := range declared.Fields {
		byIndex(i, f.Source)
		byIndex(i, f.Name)
	}
	for _, alias := range slices.Sorted(maps.Keys(declared.index)) {
		byIndex(declared.index[alias], alias)
	}
	byName(strings.EqualFold) // Hive and Spark would take two such columns for one
	return columnOf
}

// fitColumn is Fit for a type from TableColumn. What is not declared nullable stays so, which an optional column allows.
func (t *Type) fitColumn(declared *Type) (*Type, error) {
	fitted, err := t.Element.fitPresent(declared.present())
	if err != nil || declared.Kind != Nullable {
		return fitted, err
	}
	return TableColumn(fitted, t.Required), nil
}

func (t *Type) fitPresent(declared *Type) (_ *Type, err error) {
	fitted := *t
	switch {
	case !t.takes(declared):
		return nil, fmt.Errorf("has the type %s in the table, and %s in the rows; change one of them, or rename the column", t.word(), declared.word())
	case t.Kind == Record:
		return t.Fit(declared)
	case t.Element != nil:
		if fitted.Element, err = t.Element.fitColumn(declared.Element); err != nil {
			return nil, err
		}
		fitted.Columns += fitted.Element.Columns - t.Element.Columns
	case t.Kind == String:
		return declared, nil
	default:
		fitted.declared, fitted.fromMillis = declared, strings.HasSuffix(declared.Logical, "millis")
	}
	return &fitted, nil
}

// takes reports whether a table's type holds every value of a declared one, leaving aside what is inside them.
func (t *Type) takes(declared *Type) bool {
	switch {
	case t.Logical == "uuid":
		return declared.Logical == "" && (declared.Kind == String && !declared.JSON || declared.Kind == Fixed && declared.Size == t.Size)
	case t.Logical != inMicros(declared.Logical):
		return false
	case t.Logical != "":
		return t.Logical != "decimal" || t.Scale == declared.Scale && t.Precision >= declared.Precision
	case t.Kind == declared.Kind:
		return t.Kind != Fixed || t.Size == declared.Size
	}
	return t.Kind == map[Kind]Kind{Int: Long, Float: Double, Enum: String, Fixed: Bytes}[declared.Kind]
}

func (t *Type) word() string {
	if t.Logical == "decimal" {
		return DecimalName(t.Precision, t.Scale)
	} else if t.Kind == Fixed && t.Logical == "" {
		return fmt.Sprintf("fixed(%d)", t.Size)
	}
	return cmp.Or(t.Logical, string(t.Kind))
}

// CountAsIn changes a table's type, so that a number in a body is milliseconds wherever a declared schema says so.
func (t *Type) CountAsIn(declared *Type) {
	t, declared = t.present(), declared.present()
	switch {
	case !t.takes(declared):
	case t.Element != nil:
		t.Element.CountAsIn(declared.Element)
	case strings.HasSuffix(declared.Logical, "millis"):
		t.declared, t.fromMillis = declared, true
	default:
		for _, f := range declared.Fields {
			if column := t.member(cmp.Or(f.Source, f.Name)); column != nil {
				column.CountAsIn(f.Type)
			}
		}
	}
}

// convertDefault encodes a declared field's default for the type that Fit has made. It is nil if the table refuses that value.
func convertDefault(encoded []byte, declared, fitted *Type) []byte {
	if encoded == nil {
		return nil
	}
	w := widener{src: encoded}
	if w.convert(declared, fitted); w.err != nil {
		return nil
	}
	return w.dst
}

func (w *widener) convert(from, to *Type) {
	switch from.Kind {
	case Nullable:
		switch isNull := w.long() == from.NullBranch; {
		case isNull && to.Required:
			w.fail(errRequired)
		case isNull:
			w.null(to, 0)
		case to.Required:
			w.convert(from.Element, to.Element)
		default:
			w.dst = AppendLong(w.dst, 1-to.NullBranch)
			w.convert(from.Element, to.Element)
		}
	case Record:
		for i, f := range from.Fields {
			w.convert(f.Type, to.Fields[i].Type)
		}
	case Array, Map:
		for count := w.copyLong(); count > 0; count = w.copyLong() {
			for range count {
				if from.Kind == Map {
					w.copyBytes(w.copyLong())
				}
				w.convert(from.Element, to.Element)
			}
		}
	default:
		if w.err == nil {
			rest := from.Skip(w.src)
			w.convertScalar(w.src[:len(w.src)-len(rest)], from, to)
			w.src = rest
		}
	}
}

func (w *widener) convertScalar(encoded []byte, from, to *Type) {
	content, ok := encoded, true
	if from.Kind == String || from.Kind == Bytes {
		_, content = CutLong(encoded)
	}
	switch {
	case to.fromMillis:
		millis, _ := CutLong(encoded)
		w.dst, ok = AppendLong(w.dst, millis*1000), millis*1000/1000 == millis
	case to.Logical == "decimal":
		sign := byte(0)
		if len(content) > 0 && content[0] >= 0x80 {
			sign = 0xff
		}
		wide := append(slices.Repeat([]byte{sign}, 16), content...)
		if to.Kind == Fixed {
			w.dst = append(w.dst, wide[len(wide)-to.Size:]...)
		} else {
			w.dst = AppendLong(w.dst, int64(binary.BigEndian.Uint64(wide[len(wide)-8:])))
		}
	case from.Kind == Float && to.Kind == Double:
		f := math.Float32frombits(binary.LittleEndian.Uint32(encoded))
		w.dst = binary.LittleEndian.AppendUint64(w.dst, math.Float64bits(float64(f)))
	case from.Kind == String && to.Logical == "uuid":
		w.dst, ok = appendUUID(w.dst, string(content))
	case from.Kind == Fixed && to.Kind == Bytes:
		w.dst = AppendBytes(w.dst, content)
	default:
		w.dst = append(w.dst, encoded...)
	}
	if !ok {
		w.fail(errMisfit)
	}
}
