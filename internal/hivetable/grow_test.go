package hivetable

import (
	"slices"
	"strings"
	"testing"

	"github.com/twmb/avro"
)

func columnsIn(fields string) []Column { return ParseType("struct<" + fields + ">").Fields }

func TestParseType(t *testing.T) {
	for text, want := range map[string]string{
		" BIGINT ":       "bigint",
		"DECIMAL(9, 2)":  "decimal(9,2)",
		"map<int,Float>": "map<int,Float>",
		"struct<a:int":   "struct<a:int",
		"array":          "array<>",
		"STRUCT<userId: ARRAY<Decimal(9,2)>, m:MAP<STRING, uniontype<int,string>>>": "struct<userId:array<decimal(9,2)>,m:map<string,uniontype<int,string>>>",
	} {
		if got := ParseType(text).String(); got != want {
			t.Errorf("%s is %s, want %s", text, got, want)
		}
	}
}

func TestGrow(t *testing.T) {
	have := columnsIn("extra:varchar(3),ID:bigint,items:array<struct<`sku`:string,mine:int>>,n:int,m:map<int,string>")
	want := columnsIn("id:bigint,late:date,items:array<struct<size:int,SKU:string>>,n:bigint,m:map<string,string>")
	before := Type{Name: "struct", Fields: have}.String()
	grown, g := Grow(have, want)
	if got := (Type{Name: "struct", Fields: grown}).String(); got !=
		"struct<extra:varchar(3),ID:bigint,items:array<struct<`sku`:string,mine:int,size:int>>,n:int,m:map<int,string>,late:date>" {
		t.Errorf("grown to %s", got)
	}
	if !slices.Equal(g.Added, []string{"late", "items[].size"}) || len(g.Conflicts) != 2 || g.Conflicts[0] != "its column n is int, and the files have bigint" {
		t.Errorf("got %q", g)
	}
	if after := (Type{Name: "struct", Fields: have}).String(); after != before {
		t.Errorf("the old columns became %s", after)
	}
}

func TestGrowSparkSchema(t *testing.T) {
	const have = `{"type":"struct","fields":[{"name":"Id","type":"long","nullable":true,"metadata":{"comment":"ours"}},` +
		`{"name":"m","type":{"type":"map","keyType":"string","valueType":{"type":"struct","fields":[]},"valueContainsNull":true},"nullable":true,"metadata":{}}]}`
	want := columnsIn("id:bigint,m:map<string,struct<userId:int>>,tags:array<string>")
	grown, g, err := GrowSparkSchema(have, want)
	if err != nil || len(g.Added) != 2 || len(g.Conflicts) > 0 || !strings.Contains(grown, `"comment":"ours"`) || !strings.Contains(grown, `"name":"userId","nullable":true,"type":"integer"`) {
		t.Errorf("got %s, %q, %v", grown, g, err)
	}
	if _, g, err = GrowSparkSchema(have, columnsIn("id:int,m:array<int>")); err != nil || len(g.Conflicts) != 2 {
		t.Errorf("got %q, %v", g, err)
	}
	if again, g, err := GrowSparkSchema(SparkSchema(want), want); err != nil || again != SparkSchema(want) || len(g.Added)+len(g.Conflicts) > 0 {
		t.Errorf("its own schema gives %q, %v", g, err)
	}
}

const (
	olderRecord = `{"type":"record","name":"R","fields":[{"name":"mine","type":"int","doc":"ours"},{"name":"n","type":"long"},
		{"name":"a","type":{"type":"record","name":"I","fields":[{"name":"e","type":{"type":"enum","name":"E","symbols":["X"]}}]}},{"name":"b","type":["null","I"]}]}`
	newerRecord = `{"type":"record","name":"R","fields":[{"name":"n","type":["null","long"],"default":null},
		{"name":"a","type":{"type":"record","name":"I","fields":[{"name":"e","type":{"type":"enum","name":"E","symbols":["Y","X"]}},{"name":"f","type":"int","default":1}]}},
		{"name":"b","type":["null","I"]},{"name":"c","type":["null","E"],"default":null}]}`
)

func TestGrowAvroSchema(t *testing.T) {
	grown, err := GrowAvroSchema(olderRecord, newerRecord)
	if err != nil {
		t.Fatal(err)
	}
	const want = `{"name":"R","type":"record","fields":[{"name":"mine","type":"int"},{"name":"n","type":["null","long"]},` +
		`{"name":"a","type":{"name":"I","type":"record","fields":[{"name":"e","type":{"name":"E","type":"enum","symbols":["X","Y"]}},{"name":"f","type":"int"}]}},` +
		`{"name":"b","type":["null","I"]},{"name":"c","type":["null","E"]}]}`
	if got := string(avro.MustParse(grown).Canonical()); got != want || !strings.Contains(grown, `"ours"`) {
		t.Errorf("got %s", grown)
	}
	inSpace := strings.NewReplacer(`"name":"R"`, `"name":"R","namespace":"a.b"`)
	if spaced, err := GrowAvroSchema(inSpace.Replace(olderRecord), inSpace.Replace(newerRecord)); err != nil ||
		strings.ReplaceAll(string(avro.MustParse(spaced).Canonical()), "a.b.", "") != want {
		t.Errorf("in a namespace: %s, %v", spaced, err)
	}
	for _, other := range []string{olderRecord, newerRecord} {
		if again, err := GrowAvroSchema(grown, other); again != grown || err != nil {
			t.Errorf("it changes again, to %s: %v", again, err)
		}
	}
}

func TestGivenKeysNameTheLevelsWithoutOne(t *testing.T) {
	files := filesOf(t, Parquet, `{"name":"n","type":"int"},{"name":"Year","type":"int"}`, "", "app", "")
	files.Keys = []string{"year", "month"}
	if table := mustNew(t, files, Hive); !slices.Equal(table.PartitionKeys, []string{"year", "app", "month"}) || len(table.Columns) != 1 {
		t.Errorf("keys %q, columns %v", table.PartitionKeys, table.Columns)
	}
	for keys, want := range map[string]string{"a": "1 partition keys are given, and 2 levels", "a b-c": `"b-c" is not`, "a A": "key A", "a APP": "key APP"} {
		files.Keys = strings.Fields(keys)
		if _, err := New("t", files, Hive); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", keys, err, want)
		}
	}
}

// FuzzGrow takes any types that a metastore may hold.
func FuzzGrow(f *testing.F) {
	f.Add("struct<a:array<struct<b:decimal(9,2)>>,m:map<int,string>>", "struct<a:array<struct<c:int>>,n:map<string,int>>")
	f.Add("Array", "array<int>")
	f.Fuzz(func(t *testing.T, haveText, wantText string) {
		have, want := []Column{{"c", ParseType(haveText)}}, []Column{{"c", ParseType(wantText)}}
		if text := have[0].Type.String(); ParseType(text).String() != text {
			t.Errorf("%q is written as %q, and then as %q", haveText, text, ParseType(text))
		}
		grown, g := Grow(have, want)
		if len(g.Added) == 0 && grown[0].Type.String() != have[0].Type.String() {
			t.Errorf("%q became %q", haveText, grown[0].Type)
		}
		for _, columns := range [][]Column{have, want} {
			if _, own := Grow(columns, columns); len(own.Added)+len(own.Conflicts) > 0 {
				return // two fields of one name
			}
		}
		if _, lost := Grow(grown, have); len(lost.Added) > 0 {
			t.Errorf("%q has lost %q of %q", grown[0].Type, lost.Added, haveText)
		}
	})
}

func FuzzGrowSparkSchema(f *testing.F) {
	want := columnsIn("id:bigint,m:map<string,struct<userId:int>>,tags:array<string>")
	f.Add(SparkSchema(columnsIn("m:map<string,struct<a:int>>,tags:array<int>")))
	f.Add(`{"type":"struct","fields":[null,{"name":"m","type":"map"},{"name":"tags","type":null}]}`)
	f.Fuzz(func(t *testing.T, have string) {
		if grown, _, err := GrowSparkSchema(have, want); err == nil {
			if again, g, err := GrowSparkSchema(grown, want); again != grown || err != nil {
				t.Errorf("%s grows again by %q: %v", grown, g.Added, err)
			}
		}
	})
}

func FuzzGrowAvroSchema(f *testing.F) {
	f.Add(olderRecord)
	f.Add(`{"type":"record","name":"R","fields":[{"name":"a","type":["null","R"]}]}`)
	f.Fuzz(func(t *testing.T, have string) {
		if grown, err := GrowAvroSchema(have, newerRecord); err == nil {
			if again, err := GrowAvroSchema(grown, newerRecord); again != grown || err != nil {
				t.Errorf("%s grows again to %s: %v", grown, again, err)
			}
		}
	})
}
