package hivetable

import (
	"slices"
	"strings"

	"github.com/twmb/avro"
)

// GrowAvroSchema returns a table's avro.schema.literal with all that the wanted one has beyond it:
// fields, an enum's symbols, and null as a value. It returns the same text if there is nothing to add.
func GrowAvroSchema(have, want string) (string, error) {
	if have == want {
		return have, nil
	}
	var roots []*avro.SchemaNode
	for _, text := range []string{have, want} {
		parsed, err := avro.Parse(text)
		if err != nil {
			return "", err
		}
		roots = append(roots, parsed.Root().ExpandReferences())
	}
	if !growAvro(roots[0], roots[1]) {
		return have, nil
	}
	defineOnce(roots[0])
	grown, err := roots[0].Schema()
	if err != nil {
		return "", err
	}
	return grown.String(), nil
}

func growAvro(have, want *avro.SchemaNode) (grew bool) {
	switch have, want = withoutNull(have), withoutNull(want); {
	case have.Type != want.Type: // the columns' types say whether that is a conflict
	case have.Items != nil && want.Items != nil:
		return growAvro(have.Items, want.Items)
	case have.Values != nil && want.Values != nil:
		return growAvro(have.Values, want.Values)
	case have.Type == "enum":
		for _, symbol := range want.Symbols {
			if !slices.Contains(have.Symbols, symbol) {
				have.Symbols, grew = append(slices.Clip(have.Symbols), symbol), true
			}
		}
	case have.Type == "record":
		for _, f := range want.Fields {
			i := slices.IndexFunc(have.Fields, func(other avro.SchemaField) bool { return strings.EqualFold(other.Name, f.Name) })
			if i < 0 {
				have.Fields, grew = append(slices.Clip(have.Fields), f), true
			} else if growAvroField(&have.Fields[i], f) {
				grew = true
			}
		}
	}
	return grew
}

func growAvroField(have *avro.SchemaField, want avro.SchemaField) bool {
	grew := growAvro(&have.Type, &want.Type)
	if len(have.Type.Branches) > 0 || withoutNull(&want.Type) == &want.Type {
		return grew
	}
	branches := []avro.SchemaNode{have.Type, {Type: "null"}}
	if !have.HasDefault { // a default has the type of the first branch
		slices.Reverse(branches)
		have.HasDefault = true
	}
	have.Type = avro.SchemaNode{Type: "union", Branches: branches}
	return true
}

// defineOnce gives each named type one definition, with all that any of its copies has.
func defineOnce(root *avro.SchemaNode) {
	merged, defined := map[string]*avro.SchemaNode{}, map[string]bool{}
	eachNamedType(root, func(name string, n *avro.SchemaNode) {
		if first := merged[name]; first != nil {
			growAvro(first, n)
		} else {
			merged[name] = new(*n)
		}
	})
	eachNamedType(root, func(name string, n *avro.SchemaNode) {
		if *n = *merged[name]; defined[name] {
			*n = avro.SchemaNode{Type: name}
		}
		defined[name] = true
	})
}

// eachNamedType visits a type before those in it.
func eachNamedType(n *avro.SchemaNode, visit func(fullName string, n *avro.SchemaNode)) {
	if n.Type == "record" || n.Type == "enum" {
		name := n.Name
		if n.Namespace != "" && !strings.Contains(name, ".") {
			name = n.Namespace + "." + name
		}
		visit(name, n)
	}
	for i := range n.Fields {
		eachNamedType(&n.Fields[i].Type, visit)
	}
	for i := range n.Branches {
		eachNamedType(&n.Branches[i], visit)
	}
	for _, element := range []*avro.SchemaNode{n.Items, n.Values} {
		if element != nil {
			eachNamedType(element, visit)
		}
	}
}

// withoutNull returns the other branch of a union with null, or else the type itself.
func withoutNull(n *avro.SchemaNode) *avro.SchemaNode {
	if len(n.Branches) == 2 {
		for i := range n.Branches {
			if n.Branches[i].Type == "null" {
				return &n.Branches[1-i]
			}
		}
	}
	return n
}
