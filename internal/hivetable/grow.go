package hivetable

import (
	"fmt"
	"slices"
	"strings"

	"sluice/internal/schema"
)

// Growth says how a table's columns compare with the wanted ones. Names are compared without their case.
type Growth struct {
	Added     []string // the paths of the wanted columns and fields that it lacks
	Conflicts []string // a sentence for each that it has with another type
}

// Grow returns the columns with the wanted ones that they lack at their end, and likewise in each struct.
// All others stay as they are, those in conflict too.
func Grow(have, want []Column) ([]Column, Growth) {
	var g Growth
	grown := g.columns(have, want, "")
	return grown, g
}

func (g *Growth) columns(have, want []Column, path string) []Column {
	grown := slices.Clone(have)
	index := map[string]int{}
	for i, c := range have {
		index[strings.ToLower(strings.Trim(c.Name, "`"))] = i
	}
	for _, c := range want {
		place := schema.FieldPath(path, c.Name)
		if i, found := index[strings.ToLower(strings.Trim(c.Name, "`"))]; found {
			grown[i].Type = g.grow(have[i].Type, c.Type, place)
		} else {
			grown, g.Added = append(grown, c), append(g.Added, place)
		}
	}
	return grown
}

func (g *Growth) grow(have, want Type, path string) Type {
	switch {
	case have.Name != want.Name:
		g.conflict(path, have.String(), want)
	case want.Element != nil:
		element := g.grow(*have.Element, *want.Element, schema.ItemPath(path))
		have.Element = &element
	case want.Name == "struct":
		have.Fields = g.columns(have.Fields, want.Fields, path)
	}
	return have
}

func (g *Growth) conflict(path, have string, want Type) {
	g.Conflicts = append(g.Conflicts, fmt.Sprintf("its column %s is %.100s, and the files have %.100s", path, have, want))
}
