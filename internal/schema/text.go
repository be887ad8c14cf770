package schema

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/fnv"
	"slices"
	"strings"

	"sluice/internal/value"
)

// Text writes a record as an Avro schema. Each nullable field has the default null, and no other has one.
func (t *Type) Text() string { return string(t.appendText(nil, "")) }

func (t *Type) appendText(b []byte, path string) []byte {
	switch {
	case t.Kind == Nullable:
		return append(t.Element.appendText(append(b, `["null",`...), path), ']')
	case t.Kind == Array:
		return append(t.Element.appendText(append(b, `{"type":"array","items":`...), ItemPath(path)), '}')
	case t.Kind == Map:
		return append(t.Element.appendText(append(b, `{"type":"map","values":`...), ItemPath(path)), '}')
	case t.Kind == Record:
		return t.appendRecord(b, path)
	case t.JSON:
		return fmt.Appendf(b, `{"type":"string",%q:true}`, jsonProperty)
	case t.Logical == "decimal":
		return fmt.Appendf(b, `{"type":%q,"logicalType":"decimal","precision":%d,"scale":%d}`, t.Kind, t.Precision, t.Scale)
	case t.Kind == Fixed:
		return fmt.Appendf(b, `{"type":"fixed","name":"Fixed_%016x","size":%d}`, hashOf(path), t.Size)
	case t.Logical != "":
		return fmt.Appendf(b, `{"type":%q,"logicalType":%q}`, t.Kind, t.Logical)
	}
	return value.AppendQuoted(b, string(t.Kind))
}

func hashOf(path string) uint64 {
	sum := fnv.New64a()
	sum.Write([]byte(path))
	return sum.Sum64()
}

// appendRecord names a record after its place, since Avro matches the records of two versions by name.
func (t *Type) appendRecord(b []byte, path string) []byte {
	name := "Row"
	if path != "" {
		name = fmt.Sprintf("Record_%016x", hashOf(path))
	}
	b = fmt.Appendf(b, `{"type":"record","name":%q,"fields":[`, name)
	for i, f := range t.Fields {
		if i > 0 {
			b = append(b, ',')
		}
		b = f.Type.appendText(fmt.Appendf(b, `{"name":%q,"type":`, f.Name), FieldPath(path, f.Name))
		if f.Type.Kind == Nullable {
			b = append(b, `,"default":null`...)
		}
		if f.Source != f.Name && f.Source != "" {
			b = value.AppendQuoted(fmt.Appendf(b, `,%q:`, sourceProperty), f.Source)
		}
		b = append(b, '}')
	}
	return append(b, "]}"...)
}

// Schema is a record, and the Avro schema that it was read from.
type Schema struct {
	Text string
	Root *Type
}

// Join returns a schema with the fields of one record and then those of another, so its row is their two rows
// end to end. The first has no Root if it has no fields. The second's columns do not count towards the limit.
func Join(first, second Schema) (Schema, error) {
	if first.Root == nil {
		return second, nil
	} else if second.Root == nil {
		return first, nil
	}
	for _, f := range second.Root.Fields {
		if slices.ContainsFunc(first.Root.Fields, func(other Field) bool { return strings.EqualFold(other.Name, f.Name) }) {
			return Schema{}, fmt.Errorf("has a column %s already", f.Name)
		}
	}
	text, err := EditFields(first.Text, func(fields []json.RawMessage) []json.RawMessage {
		var more struct{ Fields []json.RawMessage }
		_ = json.Unmarshal([]byte(second.Text), &more) // Parse has read it
		return append(fields, more.Fields...)
	})
	if err != nil {
		return Schema{}, err
	}
	root, err := parser{maxColumns + second.Root.Columns}.parse(text)
	return Schema{text, root}, err
}

// EditFields changes the list of fields in a record's schema, and leaves the rest as it is.
func EditFields(text string, edit func([]json.RawMessage) []json.RawMessage) (string, error) {
	var record map[string]json.RawMessage
	var fields []json.RawMessage
	if json.Unmarshal([]byte(text), &record) != nil || json.Unmarshal(record["fields"], &fields) != nil {
		return "", errors.New("does not list its fields at its top")
	}
	var err error
	if record["fields"], err = json.Marshal(edit(fields)); err != nil {
		return "", err
	}
	edited, err := json.Marshal(record)
	return string(edited), err
}

// Read parses a schema, and keeps its text.
func Read(text string) (Schema, error) {
	root, err := Parse(text)
	if err != nil {
		return Schema{}, fmt.Errorf("the schema %w", err)
	}
	return Schema{Text: text, Root: root}, nil
}
