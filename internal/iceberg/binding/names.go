package binding

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/iceberg-go"

	"sluice/internal/schema"
)

// What sluice writes into a column's doc. It is a stored format: tables keep these words.
const (
	sourceDoc = "sluice fills it from the field " // and its name, quoted
	jsonDoc   = "sluice stores any value in it as JSON."
)

// Where two columns of a struct have answered to one name, that of the higher rank gets it.
const (
	madeUpRank  = iota + 1 // sluice made the name from another
	mappedRank             // it is in the name mapping
	formerRank             // and one more for each later schema
	sourceRank  = math.MaxInt - 1
	presentRank = math.MaxInt
)

// docOf returns the doc of a new column, which says what its name and its type do not.
func docOf(f schema.Field) string {
	var sentences []string
	if f.Source != "" && f.Source != f.Name {
		sentences = append(sentences, sourceDoc+strconv.Quote(f.Source)+".")
	}
	innermost := f.Type
	for innermost.Element != nil {
		innermost = innermost.Element
	}
	if innermost.JSON {
		sentences = append(sentences, jsonDoc)
	}
	return strings.Join(sentences, " ")
}

// readDoc undoes docOf. Someone may have added words of their own.
func readDoc(doc string) (source string, isJSON bool) {
	if before, rest, found := strings.Cut(doc, sourceDoc); found {
		quoted, _ := strconv.QuotedPrefix(rest)
		source, _ = strconv.Unquote(quoted)
		doc = before + rest[len(quoted):]
	}
	return source, strings.Contains(doc, jsonDoc)
}

// history is what a table's schemas and its name mapping say of one field id.
type history struct {
	ranks  map[string]int // of the names that it has had
	source string         // the body's field, where sluice gave the column another name
	madeUp string         // that name
	isJSON bool
}

// names knows which fields of a body each column answers to.
type names struct {
	byID map[int]*history
	// growing keeps a column from answering to a name that sluice made up. A field of that name gets a column of its own.
	growing bool
}

func (s state) names(growing bool) names {
	n := names{map[int]*history{}, growing}
	n.addMapping(s.mapping)
	for i, version := range s.schemas {
		n.addFields(version.Fields(), formerRank+i)
	}
	return n
}

func (n names) of(id int) *history {
	if n.byID[id] == nil {
		n.byID[id] = &history{ranks: map[string]int{}}
	}
	return n.byID[id]
}

func (n names) addMapping(fields []iceberg.MappedField) {
	for _, f := range fields {
		if f.FieldID != nil {
			for _, name := range f.Names {
				n.of(*f.FieldID).ranks[name] = mappedRank
			}
		}
		n.addMapping(f.Fields)
	}
}

func (n names) addFields(fields []iceberg.NestedField, rank int) {
	for _, f := range fields {
		h := n.of(f.ID)
		source, isJSON := readDoc(f.Doc)
		if h.ranks[f.Name], h.isJSON = rank, h.isJSON || isJSON; source != "" && h.source == "" {
			h.source, h.madeUp = source, f.Name
		}
		if nested, ok := f.Type.(iceberg.NestedType); ok {
			n.addFields(nested.Fields(), rank)
		}
	}
}

// ranksOf returns the names in a body that a column answers to.
func (n names) ranksOf(f iceberg.NestedField) map[string]int {
	h := n.of(f.ID)
	ranks := maps.Clone(h.ranks)
	if ranks[f.Name] = presentRank; h.source != "" {
		if ranks[h.madeUp] = madeUpRank; n.growing {
			delete(ranks, h.madeUp)
		}
		ranks[h.source] = max(ranks[h.source], sourceRank)
	}
	return ranks
}

// index returns the column for each name, and gives each field the name that bodies most likely have: its first.
// Fields are the columns as rows have them, and unfilled are the names of the struct's other columns.
func (n names) index(columns []iceberg.NestedField, fields []schema.Field, unfilled []string) map[string]int {
	index, best := map[string]int{}, map[string]int{}
	for i, column := range columns {
		for name, rank := range n.ranksOf(column) {
			if rank > best[name] && !slices.Contains(unfilled, name) {
				index[name], best[name] = i, rank
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(index)) {
		if f := &fields[index[name]]; f.Source == "" || sourceOrder(best[name]) < sourceOrder(best[f.Source]) {
			f.Source = name
		}
	}
	for i := range fields {
		if fields[i].Source == "" { // other columns have taken all its names
			fields[i].Source = "\x00" + fields[i].Name
		}
	}
	return index
}

func sourceOrder(rank int) int {
	switch rank {
	case sourceRank:
		return 0
	case madeUpRank, mappedRank:
		return presentRank
	}
	return min(rank, presentRank-1)
}

// columnCalled finds the column that has a name, or else the last that has had it. It returns -1 for none.
func (n names) columnCalled(name string, columns []iceberg.NestedField) int {
	found, best := -1, 0
	for i, column := range columns {
		if strings.EqualFold(column.Name, name) {
			return i
		} else if rank := n.of(column.ID).ranks[name]; rank > best {
			found, best = i, rank
		}
	}
	return found
}
