package format

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"pgregory.net/rapid"

	"sluice/internal/schema"
)

const lastVersion = 2

// shape is a type whose records gain fields from version to version.
type shape struct {
	kind   string // record, array, map, nullable, nullable-last, or the text of a plain type
	name   string
	values []string // of a plain type, in JSON
	inner  []*shape // the fields, or the one type inside
	since  int      // of a field: the version that added it
}

var plainShapes = []shape{
	{kind: `"boolean"`, values: []string{"true", "false"}},
	{kind: `"int"`, values: []string{"0", "-2147483648", "2147483647"}},
	{kind: `"long"`, values: []string{"1", "-9223372036854775808", "9007199254740993"}},
	{kind: `"float"`, values: []string{"-0.0", "1.5", "3.4e38"}},
	{kind: `"double"`, values: []string{"-0.0", "0.1", "5e-324"}},
	{kind: `"string"`, values: []string{`""`, `"Zoë"`, `"a\nb"`}},
	{kind: `"bytes"`, values: []string{`""`, `"/wA="`}},
	{kind: `{"type":"enum","name":"NAME","symbols":["A","B"]}`, values: []string{`"A"`, `"B"`}},
	{kind: `{"type":"fixed","name":"NAME","size":12}`, values: []string{`"AAECAwQFBgcICQoL"`}},
	{kind: `{"type":"fixed","name":"NAME","size":4,"logicalType":"decimal","precision":9,"scale":2}`, values: []string{"-0.01", "9999999.99"}},
	{kind: `{"type":"fixed","name":"NAME","size":9,"logicalType":"decimal","precision":9,"scale":2}`, values: []string{"-0.01", "128"}},
	{kind: `{"type":"bytes","logicalType":"decimal","precision":18,"scale":2}`, values: []string{"0", "-1.28", "9999999999999999.99"}},
	{kind: `{"type":"bytes","logicalType":"decimal","precision":38,"scale":0}`, values: []string{"-1", "99999999999999999999999999999999999999"}},
	{kind: `{"type":"int","logicalType":"date"}`, values: []string{"-1", `"2024-03-05"`}},
	{kind: `{"type":"int","logicalType":"time-millis"}`, values: []string{"0", "86399999"}},
	{kind: `{"type":"long","logicalType":"time-micros"}`, values: []string{"0", "86399999999"}},
	{kind: `{"type":"long","logicalType":"timestamp-millis"}`, values: []string{"-1", `"9999-12-31T23:59:59.999Z"`}},
	{kind: `{"type":"long","logicalType":"timestamp-micros"}`, values: []string{"-1", `"0001-01-01T00:00:00.000001Z"`}},
	{kind: `{"type":"long","logicalType":"timestamp-nanos"}`, values: []string{"-1", "1709622489123456789"}},
	{kind: `{"type":"long","logicalType":"local-timestamp-millis"}`, values: []string{"-1", "1709622489123"}},
	{kind: `{"type":"long","logicalType":"local-timestamp-nanos"}`, values: []string{"-1", "1709622489123456789"}},
}

func drawShape(t *rapid.T, name string, depth int, isNullable bool) *shape {
	if isNullable {
		return &shape{kind: rapid.SampledFrom([]string{"nullable", "nullable-last"}).Draw(t, "union"), name: name, inner: []*shape{drawShape(t, name, depth, false)}}
	}
	s := &shape{kind: "record", name: name}
	if depth > 0 {
		s.kind = rapid.SampledFrom([]string{"plain", "plain", "record", "array", "map"}).Draw(t, "kind")
	}
	switch {
	case s.kind == "plain" || depth == 4:
		*s = rapid.SampledFrom(plainShapes).Draw(t, "type")
		s.name = name
	case s.kind == "record":
		count := rapid.IntRange(1, 4).Draw(t, "fields")
		first := rapid.IntRange(0, count-1).Draw(t, "a field that was always there")
		for i := range count {
			since := 0
			if i != first {
				since = rapid.IntRange(0, lastVersion).Draw(t, "since")
			}
			field := drawShape(t, fmt.Sprint(name, "_", i), depth+1, since > 0 || rapid.Bool().Draw(t, "nullable"))
			field.since, s.inner = since, append(s.inner, field)
		}
	default:
		s.inner = []*shape{drawShape(t, name+"_item", depth+1, rapid.Bool().Draw(t, "nullable"))}
	}
	return s
}

// each joins what it makes of the types inside that a version has.
func (s *shape) each(version int, text func(*shape) string) string {
	var all []string
	for _, inner := range s.inner {
		if inner.since <= version {
			all = append(all, text(inner))
		}
	}
	return strings.Join(all, ",")
}

func (s *shape) schema(version int) string {
	switch s.kind {
	case "record":
		return fmt.Sprintf(`{"type":"record","name":%q,"fields":[%s]}`, s.name,
			s.each(version, func(f *shape) string { return fmt.Sprintf(`{"name":%q,"type":%s}`, f.name, f.schema(version)) }))
	case "array":
		return `{"type":"array","items":` + s.inner[0].schema(version) + `}`
	case "map":
		return `{"type":"map","values":` + s.inner[0].schema(version) + `}`
	case "nullable":
		return `["null",` + s.inner[0].schema(version) + `]`
	case "nullable-last":
		return `[` + s.inner[0].schema(version) + `,"null"]`
	}
	return strings.Replace(s.kind, "NAME", s.name, 1)
}

func (s *shape) drawBody(t *rapid.T, version int) string {
	switch s.kind {
	case "record":
		return "{" + s.each(version, func(f *shape) string { return fmt.Sprintf("%q:%s", f.name, f.drawBody(t, version)) }) + "}"
	case "array", "map":
		items := make([]string, rapid.IntRange(0, 3).Draw(t, "items"))
		for i := range items {
			if items[i] = s.inner[0].drawBody(t, version); s.kind == "map" {
				items[i] = fmt.Sprintf(`"k%d":%s`, i, items[i])
			}
		}
		if s.kind == "map" {
			return "{" + strings.Join(items, ",") + "}"
		}
		return "[" + strings.Join(items, ",") + "]"
	case "nullable", "nullable-last":
		if rapid.IntRange(0, 3).Draw(t, "null") == 3 {
			return "null"
		}
		return s.inner[0].drawBody(t, version)
	}
	return rapid.SampledFrom(s.values).Draw(t, "value")
}

func TestVersionsMergeIntoTheFileOfTheWidestSchema(t *testing.T) {
	for _, name := range []string{"avro", "parquet"} {
		t.Run(name, rapid.MakeCheck(func(t *rapid.T) {
			root, o := drawShape(t, "r", 0, false), drawOptions(t, name)
			versions := rapid.SliceOfN(rapid.IntRange(0, lastVersion), 1, 4).Draw(t, "versions")
			m, all := newMerge(t), []*kgo.Record{}
			for _, version := range versions {
				records := make([]*kgo.Record, rapid.IntRange(1, 12).Draw(t, "records"))
				for i := range records {
					records[i] = record(root.drawBody(t, version))
				}
				o.Schema, all = root.schema(version), append(all, records...)
				must(t, m.Add(storePieces(t, mustNew(t, o), records, len(records))[0]))
			}
			o.Schema = root.schema(slices.Max(versions))
			sameAsAtOnce(t, mustNew(t, o), all, m)
		}))
	}
}

func TestPiecesThatCannotJoin(t *testing.T) {
	const optional = `["null","long"]`
	pairs := [][2]Options{
		{{}, {Codec: "gzip"}},
		{{}, {Name: "json"}},
		{{Name: "sequence"}, {Name: "sequence", TextValues: true}},
		{{Name: "parquet"}, {Name: "parquet", Int96: true}},
		{typed("avro", "a", optional), typed("avro", "a", optional, "b", `["long","null"],"default":7`)},
		{typed("avro", "a", `["null",{"type":"enum","name":"E","symbols":["X","Y"]}]`), typed("avro", "a", `["null",{"type":"enum","name":"E","symbols":["Y","X"]}]`)},
	}
	for _, name := range []string{"avro", "parquet"} {
		retyped := func(was, is string) [2]Options {
			return [2]Options{typed(name, "a", `["null",`+was+`]`), typed(name, "a", `["null",`+is+`]`)}
		}
		pairs = append(pairs,
			[2]Options{{Name: name}, typed(name, "a", optional)},
			[2]Options{typed(name, "a", optional, "b", optional), typed(name, "a", optional, "c", optional)},
			[2]Options{typed(name, "a", optional, "b", optional), typed(name, "b", optional, "a", optional)},
			[2]Options{typed(name, "a", optional), typed(name, "A", optional)},
			[2]Options{typed(name, "a", optional), typed(name, "a", optional, "b", `"long","default":7`)},
			retyped(`"int"`, `"long"`),
			retyped(`"string"`, `"bytes"`),
			retyped(`{"type":"array","items":"float"}`, `{"type":"array","items":"double"}`),
			retyped(`{"type":"long","logicalType":"timestamp-millis"}`, `{"type":"long","logicalType":"timestamp-micros"}`),
			retyped(`{"type":"bytes","logicalType":"decimal","precision":9,"scale":2}`, `{"type":"bytes","logicalType":"decimal","precision":9,"scale":3}`),
		)
	}
	one := func(o Options) Piece { return storePieces(t, mustNew(t, o), []*kgo.Record{record("{}")}, 1)[0] }
	for _, pair := range pairs {
		for first := range pair {
			m := newMerge(t, one(pair[first]))
			before := written(t, m)
			if err := m.Add(one(pair[1-first])); !errors.Is(err, ErrCannotJoin) {
				t.Errorf("%+v after %+v: got %v", pair[1-first], pair[first], err)
			} else if !bytes.Equal(written(t, m), before) {
				t.Errorf("%+v has changed the merge", pair[1-first])
			}
		}
	}
}

func TestAColumnThatWasMadeNullableJoins(t *testing.T) {
	records := []*kgo.Record{record(`{"a":1}`), record(`{}`)}
	for _, name := range []string{"avro", "parquet"} {
		before, after := mustNew(t, typed(name, "a", `"long"`)), mustNew(t, typed(name, "a", `["null","long"]`))
		sameAsAtOnce(t, after, records, newMerge(t, storePieces(t, before, records[:1], 1)[0], storePieces(t, after, records[1:], 1)[0]))
	}
}

// wideSchema has so many nullable columns of longs.
func wideSchema(prefix string, columns int) string {
	var fields []string
	for i := range columns {
		fields = append(fields, fmt.Sprint(prefix, i), `["null","long"]`)
	}
	return typed("", fields...).Schema
}

func parsed(t failer, text string) schema.Schema {
	root, err := schema.Parse(text)
	must(t, err)
	return schema.Schema{Text: text, Root: root}
}

func TestAFullSchemaWithRecordColumnsMerges(t *testing.T) {
	whole, err := schema.Join(parsed(t, wideSchema("c", schema.MaxColumns)), parsed(t, wideSchema("header_", 102)))
	must(t, err)
	nulls := &kgo.Record{Value: make([]byte, whole.Root.Columns)}
	for _, name := range []string{"avro", "parquet"} {
		forRows, err := NewForRows(Options{Name: name})
		must(t, err)
		f, records := forRows(whole), []*kgo.Record{nulls, nulls}
		sameAsAtOnce(t, f, records, newMerge(t, storePieces(t, f, records, 1)...))
		if _, err := Describe(f); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestARowOfOverAMillionValuesMerges(t *testing.T) {
	const items = 1_000_001
	text := typed("", "items", `{"type":"array","items":"boolean"}`).Schema
	wider := typed("", "items", `{"type":"array","items":"boolean"}`, "more", `["null","long"]`).Schema
	row := append(schema.AppendLong(nil, items), make([]byte, items+1)...) // all false, and the end of the list
	for _, name := range []string{"avro", "parquet"} {
		forRows, err := NewForRows(Options{Name: name, Memory: 64 << 20})
		must(t, err)
		before, after := forRows(parsed(t, text)), forRows(parsed(t, wider))
		records := []*kgo.Record{{Value: []byte{0, 0}}, {Value: append(slices.Clone(row), 0)}}
		sameAsAtOnce(t, after, records, newMerge(t, storePieces(t, after, records[:1], 1)[0], storePieces(t, before, []*kgo.Record{{Value: row}}, 1)[0]))
	}
}

func TestARowThatWideningWouldBlowUpIsRefused(t *testing.T) {
	items := func(columns int) Options {
		return typed("parquet", "items", `{"type":"array","items":`+strings.Replace(wideSchema("c", columns), `"R"`, `"Item"`, 1)+`}`)
	}
	long := storePieces(t, mustNew(t, items(1)), []*kgo.Record{record(`{"items":[{}` + strings.Repeat(",{}", 50_000) + `]}`)}, 1)[0]
	wide := storePieces(t, mustNew(t, items(900)), []*kgo.Record{record(`{"items":[]}`)}, 1)[0]
	if err := newMerge(t, long, wide).Write(t.Context(), io.Discard); !errors.Is(err, schema.ErrRowTooWide) {
		t.Errorf("got %v", err)
	}
}

func TestAWideMergeEndsBeforeItsPageIndexOutgrowsMemory(t *testing.T) {
	piece := func(columns, rows int) Piece {
		return storePieces(t, mustNew(t, Options{Name: "parquet", Schema: wideSchema("c", columns)}), sparseRows(rows, 1, 1), rows)[0]
	}
	narrow, wide := piece(1, 60_000), piece(1000, 1)
	if err := newMerge(t, narrow, narrow).Add(wide); !errors.Is(err, ErrCannotJoin) {
		t.Errorf("120,000 rows were given 1,000 columns: %v", err)
	}
	if err := newMerge(t, wide, narrow).Add(narrow); !errors.Is(err, ErrCannotJoin) {
		t.Errorf("1,000 columns were given 120,000 rows: %v", err)
	}
}
