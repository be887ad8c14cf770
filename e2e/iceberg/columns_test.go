//go:build iceberg

package iceberg_test

import (
	"encoding/json"
	"fmt"
	"math/big"
	"reflect"
	"strings"

	"sluice/e2e/harness"
)

// column has a type, and two values from the ends of its range.
type column struct {
	name, avro, spark string
	values            [2]columnValue
}

// columnValue is one value as a body has it, as the engines print it, and as a literal of both engines' filters, if they have one.
type columnValue struct{ sent, read, literal string }

func plain(low, high string) [2]columnValue {
	return [2]columnValue{{low, low, strings.ReplaceAll(low, `"`, "'")}, {high, high, strings.ReplaceAll(high, `"`, "'")}}
}

func unfiltered(low, high string) [2]columnValue {
	return [2]columnValue{{low, low, ""}, {high, high, ""}}
}

func logical(kind, name string) string {
	return fmt.Sprintf(`{"type":%q,"logicalType":%q}`, kind, name)
}

func decimal(precision, scale int) string {
	return fmt.Sprintf(`{"type":"bytes","logicalType":"decimal","precision":%d,"scale":%d}`, precision, scale)
}

// instants are the last microsecond before 1970, and one after 2262, where nanoseconds end.
func instants(zone string) (values [2]columnValue) {
	for i, text := range []string{"1969-12-31T23:59:59.999999", "2300-03-05T07:08:09.123456"} {
		values[i] = columnValue{`"` + text + zone + `"`, `"` + strings.Replace(text, "T", " ", 1) + `000"`, "'" + text + zone + "'"}
	}
	return values
}

var everyType = []column{
	{"flag", `"boolean"`, "BOOLEAN", plain("false", "true")},
	{"small", `"int"`, "INT", plain("-2147483001", "2147483647")},
	{"big", `"long"`, "BIGINT", plain("-9007199254740993", "9223372036854775807")},
	{"single", `"float"`, "FLOAT", plain("-1.5", "1024.25")},
	{"wide", `"double"`, "DOUBLE", plain("-0.1", "12345678.12345679")},
	{"cents", decimal(9, 2), "DECIMAL(9,2)", plain("-1234567.89", "1.28")},
	{"rate", decimal(18, 4), "DECIMAL(18,4)", plain("-0.0001", "99999999999999.9999")},
	{"huge", decimal(38, 10), "DECIMAL(38,10)", plain("-1234567890123456789012345678.0123456789", "0.0000000128")},
	{"words", `"string"`, "STRING", plain(`""`, `"Zoë/ß=🙂 a%20b and more than sixteen characters"`)},
	{"state", `{"type":"enum","name":"State","symbols":["NEW","PAID"]}`, "STRING", plain(`"NEW"`, `"PAID"`)},
	{"raw", `"bytes"`, "BINARY", unfiltered(`"AAE="`, `"/////////////////////////w=="`)},
	{"digest", `{"type":"fixed","name":"Digest","size":3}`, "BINARY", unfiltered(`"AAEC"`, `"//79"`)},
	{"born", logical("int", "date"), "DATE", plain(`"1969-12-31"`, `"2024-02-29"`)},
	{"seen", logical("long", "timestamp-micros"), "TIMESTAMP", instants("+00:00")},
	{"wall", logical("long", "local-timestamp-micros"), "TIMESTAMP_NTZ", instants("")},
	{"coarse", logical("long", "timestamp-millis"), "TIMESTAMP", [2]columnValue{
		{`"1970-01-01T01:00:00+01:00"`, `"1970-01-01 00:00:00.000000000"`, "'1970-01-01T00:00:00+00:00'"},
		{`"2024-03-05T07:08:09.123Z"`, `"2024-03-05 07:08:09.123000000"`, "'2024-03-05T07:08:09.123+00:00'"}}},
	{"buyer", `{"type":"record","name":"Buyer","fields":[{"name":"id","type":"long"},{"name":"name","type":["null","string"]}]}`,
		"STRUCT<id: BIGINT, name: STRING>", unfiltered(`{"id":1,"name":null}`, `{"id":2,"name":"Zoë"}`)},
	{"tags", `{"type":"array","items":["null","string"]}`, "ARRAY<STRING>", unfiltered(`[]`, `["a",null,"b"]`)},
	{"carts", `{"type":"map","values":{"type":"array","items":{"type":"record","name":"Item","fields":[{"name":"price","type":"double"}]}}}`,
		"MAP<STRING, ARRAY<STRUCT<price: DOUBLE>>>", unfiltered(`{}`, `{"a":[{"price":1.5},{"price":2.5}],"b":[]}`)},
}

// schemaOf returns an Avro schema that has the columns, nullable, after n and at.
func schemaOf(columns []column) string {
	fields := `{"name":"n","type":"long"},{"name":"at","type":` + logical("long", "timestamp-micros") + "}"
	for _, c := range columns {
		fields += fmt.Sprintf(`,{"name":%q,"type":["null",%s],"default":null}`, c.name, c.avro)
	}
	return `{"type":"record","name":"Row","fields":[` + fields + "]}"
}

// sendValues sends three rows: 0 has each column's low value, 1 the high one, and 2 has none.
func (f *flow) sendValues(columns []column) {
	f.t.Helper()
	var bodies []string
	for n := range 3 {
		body := fmt.Sprintf(`{"n":%d,"at":"2024-03-05T07:08:09Z"`, n)
		for _, c := range columns {
			if n < len(c.values) {
				body += fmt.Sprintf(",%q:%s", c.name, c.values[n].sent)
			}
		}
		bodies, f.want[n] = append(bodies, body+"}"), 1
	}
	f.send(bodies...)
}

// requireValues holds what an engine has read against what sendValues sent.
func (f *flow) requireValues(engine string, rows []string, columns []column) {
	f.t.Helper()
	if err := differences(numbersOf(f.t, rows), f.want); err != nil {
		f.t.Fatalf("in %s: %v", engine, err)
	}
	for i, n := range numbersOf(f.t, rows) {
		var row map[string]json.RawMessage
		harness.Must(f.t, json.Unmarshal([]byte(rows[i]), &row))
		for _, c := range columns {
			want := "null"
			if n < len(c.values) {
				want = c.values[n].read
			}
			if got := string(row[c.name]); !sameJSON(got, want) {
				f.t.Errorf("%s reads %s as %s in row %d, want %s", engine, c.name, got, n, want)
			}
		}
	}
}

// sameJSON compares a number by its exact value, however it is written.
func sameJSON(a, b string) bool {
	if x, isNumber := new(big.Rat).SetString(a); isNumber {
		y, isNumber := new(big.Rat).SetString(b)
		return isNumber && x.Cmp(y) == 0
	}
	var x, y any
	return json.Unmarshal([]byte(a), &x) == nil && json.Unmarshal([]byte(b), &y) == nil && reflect.DeepEqual(x, y)
}

// requireFilters requires that each value of the columns, and null, finds its row alone in both engines.
// Where each row has a file of its own, pyiceberg must skip the others.
func (f *flow) requireFilters(columns []column, fileEach bool) {
	f.t.Helper()
	spark, table := f.spark()
	var queries []string
	want := map[int]int{}
	for _, c := range columns {
		if c.values[0].literal == "" {
			continue
		}
		for n, test := range []string{"= " + c.values[0].literal, "= " + c.values[1].literal, "IS NULL"} {
			filter := c.name + " " + test
			found := f.pyiceberg(filter, "n")
			most := 1
			if c.values[0].literal == "''" && n == 1 { // it reads the file whose only text is empty too
				most = 2
			}
			if err := differences(numbersOf(f.t, found.Rows), onceEach(n)); err != nil || fileEach && found.Files > most {
				f.t.Errorf("pyiceberg reads %d files where %s; error: %v", found.Files, filter, err)
			}
			want[10*len(queries)+n] = 1
			queries = append(queries, fmt.Sprintf("SELECT n + %d n FROM %s WHERE %s", 10*len(queries), table, filter))
		}
	}
	if err := differences(numbersOf(f.t, spark.SQL(f.t, "%s", strings.Join(queries, " UNION ALL "))), want); err != nil {
		f.t.Errorf("in Spark, with ten times the query's index added to n: %v\n%s", err, strings.Join(queries, "\n"))
	}
}
