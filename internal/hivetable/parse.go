package hivetable

import "strings"

// maxDepth bounds the nesting that ParseType follows.
const maxDepth = 200

// ParseType reads a type as a metastore spells it. One that sluice never makes, such as map<int,string>,
// or that is not well formed, is kept whole as its Name.
func ParseType(text string) Type { return parseType(text, maxDepth) }

func parseType(text string, depth int) Type {
	whole := Type{Name: strings.TrimSpace(text)}
	name, inside, isNested := strings.Cut(whole.Name, "<")
	if !isNested {
		if name = strings.ToLower(strings.Join(strings.Fields(name), "")); strings.HasPrefix(name, "decimal(") || isPlainName(name) && !hasParts(name) {
			return Type{Name: name}
		}
		return unknownType(whole.Name)
	}
	inside, isClosed := strings.CutSuffix(inside, ">")
	parts := splitAtCommas(inside)
	if !isClosed || depth == 0 || parts == nil {
		return whole
	}
	switch name = strings.ToLower(strings.TrimSpace(name)); {
	case name == "array" && len(parts) == 1, name == "map" && len(parts) == 2 && strings.EqualFold(strings.TrimSpace(parts[0]), "string"):
		element := parseType(parts[len(parts)-1], depth-1)
		return Type{Name: name, Element: &element}
	case name == "struct":
		parsed := Type{Name: name}
		for _, part := range parts {
			field, fieldType, found := strings.Cut(part, ":")
			if !found {
				return whole
			}
			parsed.Fields = append(parsed.Fields, Column{strings.TrimSpace(field), parseType(fieldType, depth-1)})
		}
		return parsed
	}
	return whole
}

func hasParts(name string) bool { return name == "array" || name == "map" || name == "struct" }

// unknownType keeps a bare array, map or struct from passing for a whole one.
func unknownType(text string) Type {
	if hasParts(strings.ToLower(text)) {
		text = strings.ToLower(text) + "<>"
	}
	return Type{Name: text}
}

// splitAtCommas splits at those outside any brackets. It returns nil if the brackets do not match.
func splitAtCommas(text string) (parts []string) {
	depth, start := 0, 0
	for i := range len(text) {
		switch text[i] {
		case '<', '(':
			depth++
		case '>', ')':
			if depth--; depth < 0 {
				return nil
			}
		case ',':
			if depth == 0 {
				parts, start = append(parts, text[start:i]), i+1
			}
		}
	}
	if depth != 0 {
		return nil
	}
	return append(parts, text[start:])
}
