package schema

import (
	"errors"
	"strings"

	"sluice/internal/value"
)

var errWrappedBytes = errors.New("is a string in a union's wrapper, where Avro's JSON encoding has one character for each byte; " +
	"send bytes in base64 and a decimal as a number, without the wrapper")

// union takes null, a value, or either in the wrapper of Avro's JSON encoding, such as {"string": "x"}.
func (e *RowEncoder) union(t *Type, at int) error {
	n, element := &e.tree.Nodes[at], t.Element
	if element.isNull(n) {
		return e.null(t)
	}
	if n.Kind == value.Object && n.Inside > 0 && e.tree.Next(at+1) == e.tree.Next(at) && !element.JSON {
		switch sole := &e.tree.Nodes[at+1]; {
		case sole.Name == "null" && sole.Kind == value.Null && element.member(sole.Name) == nil:
			return e.null(t)
		case element.isCalled(sole.Name) && e.isWrapper(element, sole):
			if sole.Kind == value.String && (element.Kind == Bytes || element.Kind == Fixed) {
				return errWrappedBytes
			}
			at++
		}
	}
	if !t.Required {
		e.out = AppendLong(e.out, 1-t.NullBranch)
	}
	return e.value(element, at)
}

func (e *RowEncoder) null(t *Type) error {
	if t.Required {
		return errRequired
	}
	e.out = AppendLong(e.out, t.NullBranch)
	return e.count(t.Columns)
}

// isNull reports whether a value is null to a column of the type. A log line writes a missing number as a dash, or not at all.
func (t *Type) isNull(n *value.Node) bool {
	return n.Kind == value.Null || n.Kind == value.Untyped && t.Kind != String && (n.Text == "" || n.Text == "-")
}

// isWrapper decides about an object whose only member has the name of its type.
// A map may have such a key, and a record such a field. Where both readings may
// fit, the body is first read without wrappers there, and then with them.
func (e *RowEncoder) isWrapper(t *Type, sole *value.Node) bool {
	if !t.isObject() {
		return true
	}
	if sole.Kind != value.Object {
		return false
	}
	if member := t.member(sole.Name); member == nil || !member.isObject() {
		return true
	}
	e.sawAmbiguous = true
	return e.unwrapAmbiguous
}

// isCalled reports whether a wrapper with this name stands for the type.
func (t *Type) isCalled(name string) bool {
	if t.declared != nil {
		t = t.declared
	}
	if t.name != "" {
		return name[strings.LastIndexByte(name, '.')+1:] == t.name
	}
	kind, logical, qualified := strings.Cut(name, ".") // some libraries write long.timestamp-millis
	return kind == string(t.Kind) && (!qualified || logical == t.Logical)
}

// isObject reports whether the type's values, apart from null, are JSON objects.
func (t *Type) isObject() bool {
	return t.Kind == Record || t.Kind == Map || t.Kind == Nullable && t.Element.isObject()
}

// member returns the type of a map's values or of a record's field, or else nil.
func (t *Type) member(name string) *Type {
	if t.Kind == Map {
		return t.Element
	}
	if i, known := t.index[name]; known && t.Kind == Record {
		return t.Fields[i].Type
	}
	return nil
}
