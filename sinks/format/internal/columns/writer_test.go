package columns

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
	"pgregory.net/rapid"

	"sluice/internal/schema"
)

// shape draws a type, and returns it with a generator of its values.
func shape(t *rapid.T, depth int, names *int) (string, *rapid.Generator[any]) {
	switch rapid.IntRange(0, 2+4*min(depth, 1)).Draw(t, "kind") {
	case 0:
		return `"long"`, rapid.Int64().AsAny()
	case 1:
		return `"string"`, rapid.StringN(0, 3, -1).AsAny()
	case 2:
		return `"boolean"`, rapid.Bool().AsAny()
	case 3:
		text, values := nullable(t, depth-1, names)
		return `{"type":"array","items":` + text + `}`, rapid.Map(rapid.SliceOfN(values, 0, 3), func(v []any) any { return append([]any{}, v...) })
	case 4:
		text, values := nullable(t, depth-1, names)
		return `{"type":"map","values":` + text + `}`, rapid.MapOfN(rapid.StringMatching(`[a-c]`), values, 0, 3).AsAny()
	}
	return record(t, depth, names)
}

func nullable(t *rapid.T, depth int, names *int) (string, *rapid.Generator[any]) {
	text, values := shape(t, depth, names)
	if rapid.Bool().Draw(t, "nullable") {
		return `["null",` + text + `]`, rapid.OneOf(values, rapid.Just[any](nil))
	}
	return text, values
}

func record(t *rapid.T, depth int, names *int) (string, *rapid.Generator[any]) {
	z, zValues := nullable(t, depth-1, names)
	a, aValues := nullable(t, depth-1, names)
	*names++
	return fmt.Sprintf(`{"type":"record","name":"R%d","fields":[{"name":"z","type":%s},{"name":"a","type":%s}]}`, *names, z, a),
		rapid.Custom(func(t *rapid.T) any { return map[string]any{"z": zValues.Draw(t, "z"), "a": aValues.Draw(t, "a")} })
}

type failer interface{ Fatal(...any) }

func must(t failer, err error) {
	if err != nil {
		t.Fatal(err)
	}
}

func write(t failer, text string, bodies []string, rowGroup int64) *parquet.File {
	return writeWith(t, false, text, bodies, rowGroup)
}

func writeWith(t failer, int96 bool, text string, bodies []string, rowGroup int64) *parquet.File {
	root, err := schema.Parse(text)
	must(t, err)
	encoder, table := schema.NewEncoder(root, false), NewTable(root, Codec{Codec: &parquet.Snappy}, int96)
	var rows []byte
	for _, body := range bodies {
		start := len(rows)
		rows, err = encoder.Append(rows, []byte(body))
		must(t, err)
		table.Observe(rows[start:])
	}
	var out bytes.Buffer
	w, err := table.NewWriter(&out, rowGroup)
	must(t, err)
	must(t, w.Write(rows))
	must(t, w.Close())
	file, err := parquet.OpenFile(bytes.NewReader(out.Bytes()), int64(out.Len()))
	must(t, err)
	return file
}

// unannotated turns lists and maps into the plain groups that they are made of,
// which the library can read into Go maps at any nesting.
func unannotated(node parquet.Node) parquet.Node {
	if node.Leaf() {
		return node
	}
	g := group{Group: parquet.Group{}}
	for _, f := range node.Fields() {
		g.Group[f.Name()] = unannotated(f)
		g.fields = append(g.fields, parquet.Group{f.Name(): g.Group[f.Name()]}.Fields()[0])
	}
	switch {
	case node.Optional():
		return parquet.Optional(g)
	case node.Repeated():
		return parquet.Repeated(g)
	}
	return g
}

// simplify makes lists and maps of those groups again.
func simplify(value any) any {
	g, ok := value.(map[string]any)
	if !ok {
		return value
	}
	list, entries := []any{}, map[string]any{}
	for name, member := range g {
		items, _ := member.([]any)
		for _, item := range items {
			if item := item.(map[string]any); name == "list" {
				list = append(list, simplify(item["element"]))
			} else {
				entries[item["key"].(string)] = simplify(item["value"])
			}
		}
		switch name {
		case "list":
			return list
		case "z", "a":
			entries[name] = simplify(member)
		}
	}
	return entries
}

func TestAnyNestingComesBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text, values := record(t, 4, new(int))
		var bodies []string
		for _, v := range rapid.SliceOfN(values, 1, 12).Draw(t, "rows") {
			body, _ := json.Marshal(v)
			bodies = append(bodies, string(body))
		}
		file := write(t, text, bodies, 1<<20)
		for i, path := range file.Schema().Columns() { // Java's readers find a chunk by its path, and this one by its place
			if got := file.Metadata().RowGroups[0].Columns[i].MetaData.PathInSchema; !slices.Equal(got, path) {
				t.Fatalf("%s: the column %q has the path %q", text, path, got)
			}
		}
		reader := parquet.NewReader(file)
		plain := parquet.NewSchema("record", unannotated(reader.Schema()))
		for _, want := range bodies {
			rows := make([]parquet.Row, 1)
			if n, err := reader.ReadRows(rows); n != 1 {
				t.Fatal(err)
			}
			row := map[string]any{}
			must(t, plain.Reconstruct(&row, rows[0]))
			if got, _ := json.Marshal(simplify(row)); string(got) != want {
				t.Fatalf("%s:\n got %s\nwant %s", text, got, want)
			}
		}
	})
}

// Readers skip a page by its bounds, so wrong bounds lose rows from a query in silence.
func TestPageBoundsHoldInEveryRowGroup(t *testing.T) {
	const text = `{"type":"record","name":"R","fields":[{"name":"n","type":"long"},{"name":"s","type":["null","string"]},
		{"name":"few","type":"string"},{"name":"rare","type":["null","int"]},{"name":"f","type":"double"},{"name":"b","type":"boolean"},
		{"name":"d","type":["null",{"type":"bytes","logicalType":"decimal","precision":20,"scale":2}]},
		{"name":"fd","type":["null",{"type":"fixed","name":"D","size":9,"logicalType":"decimal","precision":20,"scale":2}]},
		{"name":"sd","type":["null",{"type":"bytes","logicalType":"decimal","precision":9,"scale":2}]},
		{"name":"id","type":["null",{"type":"fixed","name":"I","size":18}]}]}`
	random := rand.New(rand.NewPCG(1, 2))
	var bodies []string
	for i := range 150_000 {
		body := fmt.Sprintf(`{"n":%d,"s":"%d%s","few":"v%d","f":%d.5,"b":%v`, i, i, strings.Repeat("é", i%20), i/999, i, i > 70_000)
		if i/25_000%2 == 1 {
			body += fmt.Sprintf(`,"rare":%d,"d":%d,"fd":%[2]d,"sd":%[2]d,"id":"%024d"`, i, random.IntN(i)-i/2, i)
		}
		bodies = append(bodies, body+"}")
	}
	file := write(t, text, bodies, 3<<19)
	if len(file.RowGroups()) < 3 || file.NumRows() != int64(len(bodies)) {
		t.Fatalf("%d row groups with %d rows", len(file.RowGroups()), file.NumRows())
	}
	for g, group := range file.RowGroups() {
		for c, chunk := range group.ColumnChunks() {
			index, err := chunk.ColumnIndex()
			must(t, err)
			least, most, _ := chunk.(*parquet.FileColumnChunk).Bounds()
			pages, compare := chunk.Pages(), chunk.Type().Compare
			for p := 0; ; p++ {
				page, err := pages.ReadPage()
				if errors.Is(err, io.EOF) {
					break
				}
				must(t, err)
				low, high, filled := page.Bounds()
				if index.NullPage(p) == filled || index.NullCount(p) != page.NumNulls() || filled &&
					(compare(index.MinValue(p), low) > 0 || compare(index.MaxValue(p), high) < 0 || compare(least, low) > 0 || compare(most, high) < 0) {
					t.Errorf("row group %d, column %d, page %d holds %q to %q; its index says %q to %q", g, c, p, low, high, index.MinValue(p), index.MaxValue(p))
				}
			}
			must(t, pages.Close())
		}
	}
}
