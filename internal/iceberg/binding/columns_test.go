package binding_test

import (
	"errors"
	"fmt"
	"path"
	"strings"
	"testing"

	parquetschema "github.com/apache/arrow-go/v18/parquet/schema"
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"sluice/internal/iceberg/binding/bindingtest"
	"sluice/internal/rows"
)

// wantIDs requires that each field of a Parquet group has the id of the table's field in that place.
func wantIDs(t testing.TB, group parquetschema.Node, fields []iceberg.NestedField) {
	for i, f := range fields {
		node := group.(*parquetschema.GroupNode).Field(i)
		want(t, "the id of "+node.Path(), fmt.Sprint(node.Name(), node.FieldID()), fmt.Sprint(f.Name, f.ID))
		if nested, ok := f.Type.(iceberg.NestedType); ok {
			if _, isStruct := nested.(*iceberg.StructType); !isStruct {
				node = node.(*parquetschema.GroupNode).Field(0)
			}
			wantIDs(t, node, nested.Fields())
		}
	}
}

func TestEveryType(t *testing.T) {
	s := newScene(t)
	declared := strings.TrimSuffix(bindingtest.Schema, "]}") + "," + bindingtest.TimeField + "]}"
	files := s.worker(settings{schema: declared, recordColumns: "offset timestamp"}).write(append(bindingtest.Bodies(), `{"id":3,"opens":1500}`)...)
	want(t, "the directory", path.Dir(files[0].name), "logs/data")
	want(t, "the stamp", fmt.Sprint(files[0].stamp), fmt.Sprintf("{%s 0 []}", s.table().TableUUID()))
	inTable, inFile := s.table().CurrentSchema(), files[0].file.MetaData().Schema
	wantIDs(t, inFile.Root(), inTable.Fields())
	const micros = "timeUnit=microseconds"
	for name, types := range map[string][3]string{
		"flag": {"boolean", "BOOLEAN"}, "small": {"int", "INT32"}, "single": {"float", "FLOAT"}, "level": {"string", "BYTE_ARRAY", "String"},
		"blob": {"binary", "BYTE_ARRAY", "None"}, "digest": {"fixed[3]", "FIXED_LEN_BYTE_ARRAY"}, "born": {"date", "INT32", "Date"},
		"price": {"decimal(9, 2)", "INT32", "precision=9"}, "total": {"decimal(18, 4)", "INT64", "precision=18"},
		"huge": {"decimal(30, 5)", "FIXED_LEN_BYTE_ARRAY", "precision=30"}, "opens": {"time", "INT64", "UTC=false, " + micros},
		"at": {"timestamptz", "INT64", "UTC=true, " + micros}, "wall": {"timestamp", "INT64", "UTC=false, " + micros},
	} {
		f, _ := inTable.FindFieldByName(name)
		c := inFile.Column(inFile.ColumnIndexByName(name))
		if f.Type.String() != types[0] || c.PhysicalType().String() != types[1] || !strings.Contains(c.LogicalType().String(), types[2]) {
			t.Errorf("%s is %s, stored as %s %s; want %q", name, f.Type, c.PhysicalType(), c.LogicalType(), types)
		}
		want(t, name+" is required", f.Required, name == "level")
	}
	want(t, "the bytes of 30 digits", inFile.Column(inFile.ColumnIndexByName("huge")).TypeLength(), 13)
	wantRows(t, files,
		`{"id":0,"flag":true,"small":7,"single":1.5,"ratio":0.1,"name":"Zoë","user_agent":"curl","level":"warn","blob":"AAEC","digest":"/wAB",
		"price":"12.34","total":"12345678901234.5678","huge":"1234567890123456789012345.67891","born":"2024-02-29",
		"at":"2024-03-05T07:08:09.123Z","seen":"2024-03-05T07:08:09.123456Z","wall":"2024-03-05T07:08:09.123","tags":["a","b"],
		"counts":[{"key":"x","value":1},{"key":"y","value":null}],"place":{"country":"NL","stops":[{"n":1},{"n":2}]},
		"kafka_offset":0,"kafka_timestamp":"1970-01-01T00:00:00Z"}`,
		`{"id":1,"flag":false,"small":-7,"single":-1.5,"ratio":-1e+300,"name":"","level":"info","blob":"","digest":"AAAA",
		"price":"-0.01","total":"-1","huge":"-1234567890123456789012345.67891","born":"1969-12-31",
		"at":"1969-12-31T23:59:59.999Z","seen":"1969-12-31T23:59:59.999999Z","wall":"1970-01-01T00:00:00","tags":[],"counts":[],
		"place":{"country":"a/b: c","stops":[]},"kafka_offset":1,"kafka_timestamp":"1970-01-01T01:00:00Z"}`,
		`{"id":2,"level":"info","kafka_offset":2,"kafka_timestamp":"1970-01-01T00:00:00Z"}`,
		`{"id":3,"level":"info","opens":"00:00:01.5","kafka_offset":3,"kafka_timestamp":"1970-01-01T01:00:00Z"}`)

	// What `sluice schema` prints fits the same table.
	printed, err := s.worker(settings{schema: declared}).mapper.Schema(t.Context(), "logs")
	s.Must(err)
	state, err := s.worker(settings{schema: printed.Text}).mapper.CheckTable(t.Context(), "logs")
	want(t, "with the printed schema", fmt.Sprint(state, err), "{true []} <nil>")
}

func TestDeclaredColumnsTakeTheTablesTypes(t *testing.T) {
	s := newScene(t)
	s.create(column(1, "N", "long"), column(2, "f", "double"), column(3, "d", "decimal(20,2)"), column(4, "u", "uuid"),
		column(5, "must!", "string"), column(6, "at", "timestamptz"), column(7, "other", "int"))
	w := s.worker(settings{schema: record(`{"name":"n","type":["int","null"],"default":4},{"name":"f","type":"float","default":0.5},
		{"name":"d","type":{"type":"bytes","logicalType":"decimal","precision":4,"scale":2},"default":"\u00ff"},
		{"name":"u","type":"string","default":"00000000-0000-0000-0000-000000000001"},{"name":"must","type":["null","string"],"default":null},
		{"name":"at","type":{"type":"long","logicalType":"timestamp-millis"},"default":1000},{"name":"more","type":"int","default":1}`)})
	state, err := w.mapper.CheckTable(t.Context(), "logs")
	want(t, "the check", fmt.Sprint(state, err, len(s.table().Schemas())), "{true [more]} <nil> 1")

	files := w.write(`{"must":"x"}`, `{"n":{"int":5000000000},"f":0.1,"d":12345.67,"u":"F79C3E09-677c-4bbd-a479-3f349cb785e7","must":{"string":"y"},"at":2}`)
	want(t, "the columns", files[0].columns(), "N#1 f#2 d#3 u#4 must#5 at#6 more#8")
	wantRows(t, files,
		`{"N":4,"f":0.5,"d":"-0.01","u":"00000000-0000-0000-0000-000000000001","must":"x","at":"1970-01-01T00:00:01Z","more":1}`,
		`{"N":5000000000,"f":0.1,"d":"12345.67","u":"f79c3e09-677c-4bbd-a479-3f349cb785e7","must":"y","at":"1970-01-01T00:00:00.002Z","more":1}`)
	more, _ := s.table().CurrentSchema().FindFieldByName("more")
	want(t, "an added column is required", more.Required, false)
	w.wantDead(`{}`, "the field must is missing or null, and the table's column is required")
	w.wantDead(`{"must":null}`, "is required")
	w.wantDead(`{"must":"x","u":"f79c3e09"}`, "a UUID")
	w.wantDead(`{"must":"x","at":9300000000000000}`, "timestamp-millis")
}

func TestUnfitTables(t *testing.T) {
	const intKeys = `{"type":"map","key-id":8,"key":"int","value-id":9,"value":"int","value-required":false}`
	declared := record(`{"name":"a","type":"long"}`)
	for words, c := range map[string]struct {
		settings
		columns []string
	}{
		"set SCHEMA or EVOLVE=true, or create":               {},
		"a has the type int in the table, and long":          {settings{schema: declared}, []string{column(1, "a", "int")}},
		"b is required in the table":                         {settings{schema: declared}, []string{column(1, "a", "long"), column(2, "b!", "int")}},
		"a has a type in the table that sluice cannot fill":  {settings{schema: declared}, []string{column(1, "a", intKeys)}},
		"its column m is required, and sluice cannot fill":   {settings{evolve: true}, []string{column(1, "m!", intKeys)}},
		"kafka_offset has the type string in the table":      {settings{evolve: true, recordColumns: "offset"}, []string{column(1, "kafka_offset", "string")}},
		"PARTITION_BY has b, and the rows have no such":      {settings: settings{schema: declared, partitionBy: "b"}},
		"has kafka_topic, and the rows have no such":         {settings: settings{evolve: true, partitionBy: "kafka_topic"}},
		"has day(a), which does not take that column's type": {settings: settings{schema: declared, partitionBy: "day(a)"}},
	} {
		s := newScene(t)
		if c.columns != nil {
			s.create(c.columns...)
		}
		before := len(s.Visible())
		w := s.worker(c.settings)
		_, err := w.mapper.CheckTable(t.Context(), "logs")
		wantUnfit(t, err, words)
		_, _, err = w.try(`{"a":1}`)
		wantUnfit(t, err, words)
		want(t, words+": files", len(s.Visible()), before)
	}
	_, err := newScene(t).mapperOf(settings{schema: record(`{"name":"at","type":{"type":"long","logicalType":"timestamp-nanos"}}`)})
	want(t, "nanoseconds", fmt.Sprint(err), "the field at is a timestamp-nanos, and an Iceberg table holds microseconds; make it a timestamp-micros")
}

func TestTheTablesOwnSchema(t *testing.T) {
	s := newScene(t)
	s.create(column(1, "kafka_offset", "long"), column(2, "id!", "int"), column(3, "a b.c", "string"), column(4, "a_b_c", "string"),
		column(5, "odd", `{"type":"map","key-id":8,"key":"int","value-id":9,"value":"int","value-required":false}`))
	s.update(table.NewSetPropertiesUpdate(iceberg.Properties{table.DefaultNameMappingKey: `[{"field-id":2,"names":["id","key"]}]`}))
	w := s.worker(settings{recordColumns: "offset"})
	files := w.write(`{"id":5,"a b.c":"x","a_b_c":"y"}`, `{"key":6}`)
	want(t, "the columns", files[0].columns(), "id#2 a_b_c_2#3 a_b_c#4 kafka_offset#1")
	wantRows(t, files, `{"id":5,"a_b_c_2":"x","a_b_c":"y","kafka_offset":0}`, `{"id":6,"kafka_offset":1}`)
	w.wantDead(`{"a_b_c":"y"}`, "id is missing or null")
	w.wantDead(`{"id":1,"new":1}`, "is not in the schema")
	want(t, "schemas", len(s.table().Schemas()), 1)
}

func TestGrowth(t *testing.T) {
	s := newScene(t)
	o := settings{evolve: true, recordColumns: "offset", schema: record(`{"name":"ms","type":{"type":"long","logicalType":"timestamp-millis"}}`)}
	if _, err := s.worker(settings{evolve: true}).mapper.Schema(t.Context(), "logs"); !errors.Is(err, rows.ErrNoSchema) {
		t.Errorf("before any record the schema gives %v", err)
	}
	wantRows(t, s.worker(o).write(`{"ms":1,"a-b":1,"kafka_offset":"mine","o":{"x":1},"l":[{"p":1}]}`),
		`{"ms":"1970-01-01T00:00:00.001Z","a_b":1,"kafka_offset_2":"mine","o":{"x":1},"l":[{"p":1}],"kafka_offset":0}`)

	s.catalog.losesAnswer.Store(true)
	files := s.worker(o).write(`{"a-b":2,"a_b":3,"kafka_offset":"too","o":{"x":"text","y z":true},"l":[{"q":"s"}]}`)
	wantRows(t, files, `{"a_b":2,"a_b_2":3,"kafka_offset_2":"too","o":{"x":null,"y_z":true},"l":[{"p":null,"q":"s"}],"kafka_offset":1,
		"sluice_rescued":"{\"o\":{\"x\":\"text\"}}"}`)
	want(t, "schemas after an answer was lost", len(s.table().Schemas()), 2)
	f, _ := s.table().CurrentSchema().FindFieldByName("o.y_z")
	want(t, "the doc", f.Doc, `sluice fills it from the field "y z".`)

	deep := strings.Repeat(`{"d":`, 26) + "1" + strings.Repeat("}", 26)
	s.worker(o).write(deep)
	if got := s.worker(o).write(deep)[0].rows[0]; !strings.Contains(got, `"{\"d\":{\"d\":1}}"`) || !strings.Contains(got, `"sluice_rescued":null`) {
		t.Errorf("what is too deep is not kept as JSON by a later worker: %s", got)
	}
}

func TestGrowthStopsAtTheLimit(t *testing.T) {
	s := newScene(t)
	var fields []string
	for i := range 1001 {
		fields = append(fields, fmt.Sprintf(`"f%d":1`, i))
	}
	files := s.worker(settings{evolve: true}).write("{" + strings.Join(fields, ",") + "}")
	want(t, "columns", s.table().CurrentSchema().NumFields(), 1001)
	want(t, "the last is rescued", strings.Contains(files[0].rows[0], `"sluice_rescued":"{\"f1000\":1}"`), true)
}

func TestGrowthWithRequiredAndUnfilledColumns(t *testing.T) {
	s := newScene(t)
	s.create(column(1, "id!", "long"), column(2, "odd", `{"type":"map","key-id":8,"key":"int","value-id":9,"value":"int","value-required":false}`),
		column(3, "m", `{"type":"map","key-id":10,"key":"string","value-id":11,"value-required":false,
			"value":{"type":"map","key-id":12,"key":"string","value-id":13,"value":"int","value-required":true}}`))
	w := s.worker(settings{evolve: true})
	wantRows(t, w.write(`{"id":1,"odd":{"1":2},"m":{"k":{"k":null},"j":{"k":1}}}`),
		`{"id":1,"m":[{"key":"k","value":null},{"key":"j","value":[{"key":"k","value":1}]}],"sluice_rescued":"{\"odd\":{\"1\":2},\"m\":{\"k\":{\"k\":null}}}"}`)
	w.wantDead(`{"new":1}`, "id is missing or null")
	w.wantDead(`{"id":"x"}`, "the table's required column needs a whole number")
	want(t, "columns", s.table().CurrentSchema().NumFields(), 4)
}

func TestRenamedColumnsKeepTheirFields(t *testing.T) {
	declared := record(`{"name":"a","type":["null","long"]},{"name":"x_y","sluice.source":"x-y","type":["null","long"]},
		{"name":"o","type":["null",{"type":"record","name":"O","fields":[{"name":"i","type":["null","long"]}]}]}`)
	for _, o := range []settings{{evolve: true}, {schema: declared}, {}} {
		s := newScene(t)
		s.worker(settings{evolve: true, recordColumns: "offset"}).write(`{"a":1,"x-y":2,"o":{"i":3}}`)
		id := func(name string) int {
			f, _ := s.table().CurrentSchema().FindFieldByName(name)
			return f.ID
		}
		renamed := []string{
			column(id("a"), "b", "long"), column(id("x_y"), "z", "long"), column(id("o"), "p", structOf(column(id("o.i"), "j", "long"))),
			column(id("kafka_offset"), "position", "long"), column(id("sluice_rescued"), "sluice_rescued", "string"),
		}
		s.alter(renamed...)
		o.recordColumns = "offset"
		wantRows(t, s.worker(o).write(`{"a":1,"x-y":2,"o":{"i":3}}`, `{"b":4,"z":5,"p":{"j":6}}`),
			`{"b":1,"z":2,"p":{"j":3},"position":1}`, `{"b":4,"z":5,"p":{"j":6},"position":2}`)
		want(t, "schemas", len(s.table().Schemas()), 2)

		s.alter(append(renamed, column(7, "a", "long"))...)
		wantRows(t, s.worker(o).write(`{"a":7}`), `{"a":7,"position":3}`)
	}
}
