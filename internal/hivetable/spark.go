package hivetable

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"sluice/internal/schema"
)

// sparkNames are the types that Spark's JSON spells otherwise than Hive.
var sparkNames = map[string]string{"int": "integer", "bigint": "long"}

// sparkObject is a nested type or a field in Spark's JSON. The members that sluice does not know are kept.
type sparkObject map[string]json.RawMessage

// SparkSchema writes columns as the JSON that Spark keeps in a table's properties.
func SparkSchema(columns []Column) string { return sparkType(Type{Name: "struct", Fields: columns}) }

func sparkType(t Type) string {
	switch t.Name {
	case "array":
		return `{"type":"array","elementType":` + sparkType(*t.Element) + `,"containsNull":true}`
	case "map":
		return `{"type":"map","keyType":"string","valueType":` + sparkType(*t.Element) + `,"valueContainsNull":true}`
	case "struct":
		var fields []string
		for _, f := range t.Fields {
			fields = append(fields, sparkField(f))
		}
		return `{"type":"struct","fields":[` + strings.Join(fields, ",") + `]}`
	}
	return `"` + cmp.Or(sparkNames[t.Name], t.Name) + `"`
}

func sparkField(c Column) string {
	return `{"name":"` + c.Name + `","type":` + sparkType(c.Type) + `,"nullable":true,"metadata":{}}`
}

// GrowSparkSchema is Grow for such JSON. Comments and all else in it stay.
func GrowSparkSchema(have string, want []Column) (grown string, g Growth, err error) {
	var root sparkObject
	if err := json.Unmarshal([]byte(have), &root); err != nil {
		return "", g, fmt.Errorf("it is not a JSON object: %w", err)
	} else if root.text("type") != "struct" {
		return "", g, errors.New("it is not a struct")
	}
	text, err := g.growSpark(json.RawMessage(have), Type{Name: "struct", Fields: want}, "")
	if len(g.Added) == 0 {
		return have, g, err
	}
	return string(text), g, err
}

func (g *Growth) growSpark(have json.RawMessage, want Type, path string) (_ json.RawMessage, err error) {
	var name string
	var nested sparkObject
	if json.Unmarshal(have, &name) != nil {
		if err := json.Unmarshal(have, &nested); err != nil {
			return nil, fmt.Errorf("the type of %s: %w", path, err)
		}
		name = nested.text("type")
	}
	switch {
	case name != cmp.Or(sparkNames[want.Name], want.Name), hasParts(name) != (nested != nil), name == "map" && nested.text("keyType") != "string":
		g.conflict(path, name, want)
		return have, nil
	case name == "array":
		nested["elementType"], err = g.growSpark(nested["elementType"], *want.Element, schema.ItemPath(path))
	case name == "map":
		nested["valueType"], err = g.growSpark(nested["valueType"], *want.Element, schema.ItemPath(path))
	case name == "struct":
		nested["fields"], err = g.growSparkFields(nested["fields"], want.Fields, path)
	default:
		return have, nil
	}
	if err != nil {
		return nil, err
	}
	return json.Marshal(nested)
}

func (g *Growth) growSparkFields(have json.RawMessage, want []Column, path string) (_ json.RawMessage, err error) {
	var fields []sparkObject
	if err := json.Unmarshal(have, &fields); err != nil {
		return nil, fmt.Errorf("a struct's fields: %w", err)
	}
	byName := map[string]sparkObject{}
	for _, f := range fields {
		byName[strings.ToLower(f.text("name"))] = f
	}
	for _, c := range want {
		place, field := schema.FieldPath(path, c.Name), byName[strings.ToLower(c.Name)]
		if field != nil {
			field["type"], err = g.growSpark(field["type"], c.Type, place)
		} else {
			err = json.Unmarshal([]byte(sparkField(c)), &field)
			fields, g.Added = append(fields, field), append(g.Added, place)
		}
		if err != nil {
			return nil, err
		}
	}
	return json.Marshal(fields)
}

// text returns a member that is a string, or else "".
func (o sparkObject) text(member string) (text string) {
	_ = json.Unmarshal(o[member], &text)
	return text
}
