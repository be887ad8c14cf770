package format

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"
)

// typed gives options whose schema has fields, as pairs of a name and a type.
func typed(name string, fields ...string) Options {
	var list []string
	for field := range slices.Chunk(fields, 2) {
		list = append(list, `{"name":"`+field[0]+`","type":`+field[1]+`}`)
	}
	return Options{Name: name, Schema: `{"type":"record","name":"R","fields":[` + strings.Join(list, ",") + `]}`}
}

func withInt96(o Options) Options {
	o.Int96 = true
	return o
}

func describe(t *testing.T, o Options) Description {
	d, err := Describe(mustNew(t, o))
	must(t, err)
	return d
}

func TestFilesThatCannotBeOneTable(t *testing.T) {
	logical := func(name string) string { return `{"type":"long","logicalType":"` + name + `"}` }
	price := func(scale string) string {
		return `{"type":"bytes","logicalType":"decimal","precision":9,"scale":` + scale + `}`
	}
	items := func(typ string) string {
		return `["null",{"type":"map","values":{"type":"array","items":{"type":"record","name":"I","fields":[{"name":"sku","type":` + typ + `}]}}}]`
	}
	type change struct {
		stored, now Options
		want        []Conflict
	}
	changes := []change{
		{Options{}, Options{Codec: "zstd"}, nil},
		{Options{Codec: "gzip"}, Options{Name: "json"}, []Conflict{{OtherFormat, "the format text", "json"}}},
		{Options{Name: "avro"}, Options{Name: "parquet"}, []Conflict{{OtherFormat, "the format avro", "parquet"}}},
		{Options{Name: "sequence", Codec: "lz4"}, Options{Name: "sequence", TextValues: true}, []Conflict{{OtherValueClass, "values of the class BytesWritable", "Text"}}},
		{Options{Name: "parquet"}, withInt96(Options{Name: "parquet"}), []Conflict{{OtherTimestamps, `the column "time" as timestamp`, "int96 timestamp"}}},
		{typed("parquet", "v", logical("timestamp-millis")), typed("parquet", "v", logical("timestamp-micros")), nil},
		{typed("parquet", "v", logical("timestamp-millis")), typed("parquet", "v", logical("timestamp-nanos")), []Conflict{{OtherType, `the column "v" as timestamp`, "timestamp-nanos"}}},
		{typed("parquet", "v", `"string"`), typed("parquet", "v", `{"type":"enum","name":"E","symbols":["A"]}`), nil},
	}
	for _, name := range []string{"avro", "parquet"} {
		retyped := func(stored, now, column, was, is string) change {
			return change{typed(name, "v", stored), typed(name, "V", now), []Conflict{{OtherType, `the column "` + column + `" as ` + was, is}}}
		}
		changes = append(changes,
			change{typed(name, "a", `"int"`, "b", `"string"`, "gone", `"long"`), typed(name, "b", `["null","string"]`, "new", `"double"`, "a", `"int"`), nil},
			change{Options{Name: name}, typed(name, "body", `"string"`), []Conflict{{OtherContent, "whole records", "typed columns"}}},
			change{typed(name, "body", `"string"`), Options{Name: name}, []Conflict{{OtherContent, "typed columns", "whole records"}}},
			retyped(`"int"`, `"string"`, "V", "int", "string"),
			retyped(`"int"`, `"long"`, "V", "int", "long"),
			retyped(`"bytes"`, `"string"`, "V", "bytes", "string"),
			retyped(`"int"`, `{"type":"int","logicalType":"date"}`, "V", "int", "date"),
			retyped(price("2"), price("3"), "V", "decimal(9,2)", "decimal(9,3)"),
			retyped(`"string"`, `{"type":"array","items":"string"}`, "V", "string", "array"),
			retyped(items(`"float"`), items(`"double"`), "V[][].sku", "float", "double"),
		)
	}
	for _, c := range changes {
		if got := describe(t, c.now).Conflicts(describe(t, c.stored)); !slices.Equal(got, c.want) {
			t.Errorf("from %+v\nto %+v:\n got %v\nwant %v", c.stored, c.now, got, c.want)
		}
	}
}

func TestAFormatHasNoConflictWithItsOwnFiles(t *testing.T) {
	for name, o := range everyKind() {
		f := mustNew(t, o)
		stored, err := DescribeFile("logs.v2"+f.Extension(), bytes.NewReader(store(t, f, requests(10), BlockSize)))
		must(t, err)
		if got := describe(t, o).Conflicts(stored); got != nil {
			t.Errorf("%s: %v", name, got)
		}
	}
}

func FuzzDescribeFile(f *testing.F) {
	for _, name := range []string{"sequence", "avro", "parquet"} {
		format := mustNew(f, Options{Name: name})
		data := store(f, format, requests(1), BlockSize)
		f.Add(format.Extension(), data)
		f.Add(format.Extension(), data[:3])
	}
	f.Fuzz(func(t *testing.T, extension string, data []byte) {
		d, err := DescribeFile(extension, bytes.NewReader(data))
		if err != nil && !errors.Is(err, ErrUnknownFile) {
			t.Fatalf("damage looks like an error of the file system: %v", err)
		}
		if conflicts := d.Conflicts(Description{name: "other"}); len(conflicts) != 1 {
			t.Fatalf("got %v", conflicts)
		}
	})
}
