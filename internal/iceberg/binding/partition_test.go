package binding_test

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"path"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/iceberg-go"
	"github.com/google/uuid"
	"pgregory.net/rapid"

	"sluice/internal/iceberg/binding"
	"sluice/internal/iceberg/binding/bindingtest"
	"sluice/internal/iceberg/catalog"
	"sluice/internal/iceberg/stamp"
	"sluice/internal/rows"
)

func directories(files []stored) string {
	var all []string
	for _, f := range files {
		all = append(all, strings.TrimPrefix(path.Dir(f.name), "logs/data/"))
	}
	return strings.Join(all, "\n")
}

func TestPartitionDirectories(t *testing.T) {
	s := newScene(t)
	by := "hours(at), Place.Country, level, day(born), truncate(2,name), price, month(kafka_timestamp)"
	files := s.worker(settings{schema: bindingtest.Schema, recordColumns: "timestamp", partitionBy: by}).write(bindingtest.Bodies()...)
	want(t, "the directories", directories(files), ""+
		"at_hour=2024-03-05-07/place_country=NL/level=warn/born_day=2024-02-29/name_trunc=Zo/price=12.34/kafka_timestamp_month=1970-01\n"+
		"at_hour=1969-12-31-23/place_country=a%2Fb%3A+c/level=info/born_day=1969-12-31/name_trunc=/price=-0.01/kafka_timestamp_month=1970-01\n"+
		"at_hour=null/place_country=null/level=info/born_day=null/name_trunc=null/price=null/kafka_timestamp_month=1970-01")
	want(t, "the values", fmt.Sprintf("%x", files[1].stamp.Partition), "[ffffffff 612f623a2063 696e666f ffffffff  ff 00000000]")
	want(t, "empty text is null", files[1].stamp.Partition[4] == nil, false)
}

func TestPartitionsWithOneDirectoryHaveTheirOwnFiles(t *testing.T) {
	s := newScene(t)
	w := s.worker(settings{schema: record(`{"name":"_k","type":["null","string"]}`), partitionBy: "_k"})
	long := strings.Repeat("é", 500)
	files := w.write(`{}`, `{"_k":"null"}`, `{"_k":"`+long+`a"}`, `{"_k":"`+long+`b"}`, `{"_k":null}`, `{"_k":"null"}`)
	cut := "%5Fk=" + strings.Repeat("%C3%A9", 20)
	want(t, "the directories", directories(files), "%5Fk=null\n%5Fk=null\n"+cut+"\n"+cut)
	wantRows(t, files[:2], `{}`, `{}`, `{"_k":"null"}`, `{"_k":"null"}`)
	want(t, "the long value", string(files[3].stamp.Partition[0]), long+"b")
	w.wantDead(`{"_k":"`+strings.Repeat("x", 20_000)+`"}`, "the limit is 16384")
}

func TestPartitionColumnsThatNoBodyHasHad(t *testing.T) {
	s := newScene(t)
	w := s.worker(settings{evolve: true, partitionBy: "day(at),year(o.later),country,n"})
	files := w.write(`{"at":"2024-03-05T07:08:09Z","n":1}`)
	files = append(files, w.write(`{"o":{"later":"2025-01-01T00:00:00Z"},"country":"NL"}`)...)
	want(t, "the directories", directories(files), "at_day=2024-03-05/o_later_year=null/country=null/n=1\nat_day=null/o_later_year=2025/country=NL/n=null")

	_, _, err := newScene(t).worker(settings{evolve: true, partitionBy: "day(at)"}).try(`{"at":1709622489}`)
	wantUnfit(t, err, "SCHEMA or TIME_FIELD") // the number's unit is unknown
}

// sample is one value, as a body has it and as the library does.
type sample struct {
	json    any
	literal iceberg.Literal
}

func decimals(precision int) func(*rapid.T) sample {
	return func(t *rapid.T) sample {
		text := rapid.StringMatching(fmt.Sprintf(`-?[0-9]{1,%d}`, precision-1)).Draw(t, "unscaled")
		n, _ := new(big.Int).SetString(text, 10)
		return sample{text + "e-2", iceberg.DecimalLiteral{Val: decimal128.FromBigInt(n), Scale: 2}}
	}
}

func numbers[T ~int32 | ~int64](limit int64, literal func(T) iceberg.Literal) func(*rapid.T) sample {
	return func(t *rapid.T) sample {
		n := rapid.Int64Range(-limit, limit).Draw(t, "n")
		return sample{n, literal(T(n))}
	}
}

func TestTransformsAgreeWithTheLibrary(t *testing.T) {
	bytesOf := func(t *rapid.T, least, most int) []byte {
		return rapid.SliceOfN(rapid.Byte(), least, most).Draw(t, "bytes")
	}
	timestamps := numbers(4e18, iceberg.NewLiteral[iceberg.Timestamp])
	for typ, draw := range map[string]func(*rapid.T) sample{
		"int": numbers(2e9, iceberg.NewLiteral[int32]), "long": numbers(9e18, iceberg.NewLiteral[int64]),
		"date": numbers(1e8, iceberg.NewLiteral[iceberg.Date]), "timestamp": timestamps, "timestamptz": timestamps,
		"decimal(9,2)": decimals(9), "decimal(18,2)": decimals(18), "decimal(19,2)": decimals(19), "decimal(38,2)": decimals(38),
		"time": func(t *rapid.T) sample {
			n := rapid.Int64Range(0, 86400e6-1).Draw(t, "n")
			return sample{n, iceberg.TimeLiteral(n)}
		},
		"boolean": func(t *rapid.T) sample { b := rapid.Bool().Draw(t, "b"); return sample{b, iceberg.BoolLiteral(b)} },
		"float": func(t *rapid.T) sample {
			f := rapid.Float32().Draw(t, "f")
			return sample{f, iceberg.Float32Literal(f)}
		},
		"double": func(t *rapid.T) sample {
			f := rapid.Float64().Draw(t, "f")
			return sample{f, iceberg.Float64Literal(f)}
		},
		"string": func(t *rapid.T) sample { s := rapid.String().Draw(t, "s"); return sample{s, iceberg.StringLiteral(s)} },
		"binary": func(t *rapid.T) sample {
			b := bytesOf(t, 0, 9)
			return sample{base64.StdEncoding.EncodeToString(b), iceberg.BinaryLiteral(b)}
		},
		"fixed[5]": func(t *rapid.T) sample { b := bytesOf(t, 5, 5); return sample{b, iceberg.FixedLiteral(b)} },
		"uuid":     func(t *rapid.T) sample { u := uuid.UUID(bytesOf(t, 16, 16)); return sample{u, iceberg.UUIDLiteral(u)} },
	} {
		for _, transform := range []iceberg.Transform{
			iceberg.IdentityTransform{}, iceberg.BucketTransform{NumBuckets: 1000}, iceberg.TruncateTransform{Width: 3},
			iceberg.YearTransform{}, iceberg.MonthTransform{}, iceberg.DayTransform{}, iceberg.HourTransform{},
		} {
			s := newScene(t)
			if !transform.CanTransform(s.schemaOf(column(1, "v", typ)).Field(0).Type) {
				continue
			}
			s.create(column(1, "before", `{"type":"map","key-id":2,"key":"string","value-id":3,"value":"double","value-required":false}`), column(4, "v", typ))
			source, _ := s.table().CurrentSchema().FindFieldByName("v")
			s.partition(iceberg.PartitionField{SourceIDs: []int{source.ID}, FieldID: 1000, Name: "p", Transform: transform})
			if typ == "uuid" && transform.Equals(iceberg.IdentityTransform{}) {
				_, _, err := s.worker(settings{}).try(`{}`)
				wantUnfit(t, err, "replace that field by a bucket")
				continue
			}
			reader := s.reader(settings{}, `{}`)
			rapid.Check(t, func(t *rapid.T) {
				v := draw(t)
				body, _ := json.Marshal(map[string]any{"before": map[string]any{"a": 1, "b": nil}, "v": v.json})
				row, err := reader.Read(s.records(string(body))[0])
				if err != nil {
					t.Fatal(typ, transform, err)
				}
				got, _ := stamp.Parse(row.Partition.Footer.Value)
				wanted, err := transform.Apply(iceberg.Optional[iceberg.Literal]{Valid: true, Val: v.literal}).Val.MarshalBinary()
				if err != nil || string(got.Partition[0]) != string(wanted) || got.Partition[0] == nil {
					t.Fatalf("%s of the %s %v is %x, want %x (%v)", transform, typ, v.json, got.Partition[0], wanted, err)
				}
			})
		}
	}
}

// reader returns a reader that is prepared for a body.
func (s *scene) reader(o settings, body string) *rows.Reader {
	mapper := s.worker(o).mapper
	s.Must(mapper.Prepare(s.T.Context(), s.records(body)))
	return mapper.NewReader()
}

func TestPartitionValuesPastTheirRange(t *testing.T) {
	for by, body := range map[string]string{
		"truncate(10,small)": `{"id":0,"small":-2147483648}`, "truncate(10,id)": `{"id":-9223372036854775808}`, "truncate(10,price)": `{"id":0,"price":-9999999.99}`,
		"truncate(10,huge)": `{"id":0,"huge":-9999999999999999999999999.99999}`, "hour(seen)": `{"id":0,"seen":9000000000000000000}`,
	} {
		newScene(t).worker(settings{schema: bindingtest.Schema, partitionBy: by}).wantDead(body, "past the range")
	}
}

func TestNoTableIsCreatedWhoseManifestsCouldNotBeWritten(t *testing.T) {
	s := newScene(t)
	_, _, err := s.worker(settings{schema: bindingtest.Schema, partitionBy: "price,bucket(4,id),truncate(10,huge)"}).try(`{"id":0}`)
	wantUnfit(t, err, "its partition fields price, huge_trunc hold decimals")
	_, err = s.catalog.Load(t.Context(), ref)
	want(t, "there is no table", errors.Is(err, catalog.ErrNoTable), true)
}

func TestKnownPartitionsAllocateNothing(t *testing.T) {
	s := newScene(t)
	reader := s.reader(settings{schema: bindingtest.Schema, partitionBy: "month(at),bucket(4,id),truncate(1,place.country)"}, `{}`)
	records := s.records(`{"id":1,"at":1,"place":{"country":"NL"}}`, `{"id":2,"at":9000000000,"place":{"country":"DE"}}`)
	want(t, "allocations", testing.AllocsPerRun(100, func() {
		for _, r := range records {
			_, err := reader.Read(r)
			s.Must(err)
		}
	}), 0)
}

func TestParsePartitionBy(t *testing.T) {
	for text, hasTime := range map[string]bool{
		"": false, " ": false, "a": false, " HOURS ( at ) , Bucket( 16 , id ),truncate(4,name), a . b": true, "day(a),year(b)": false, "day(a),a,bucket(2,a)": true,
	} {
		by, err := binding.ParsePartitionBy(text)
		want(t, text, fmt.Sprint(by.HasTime(), err), fmt.Sprint(hasTime, nil))
	}
	for text, words := range map[string]string{
		"a,": "lacks a column", "a..b": "lacks a column", "day()": "lacks a column", "day(a": "cannot be read", "day(a)b": "cannot be read",
		"week(a)": "not a column", "day(2,a)": "not a column", "bucket(a)": "needs a number", "bucket(0,a)": "needs a number",
		"truncate(a,4)": "needs a number", "bucket(2147483648,a)": "needs a number", "day(a),hour(A)": "has both", "a,a": "has both",
		"a,b,c,d,e,f,g,h,i,j,k,l,m,n,o,p,q": "over 16",
	} {
		if _, err := binding.ParsePartitionBy(text); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("%q gave %v, want %q", text, err, words)
		}
	}
}

func FuzzParsePartitionBy(f *testing.F) {
	f.Add("hour(at), country,bucket(16,id),truncate(4,name),days(a.b)")
	f.Fuzz(func(t *testing.T, text string) {
		by, err := binding.ParsePartitionBy(text)
		if err != nil {
			return
		}
		again, err := binding.ParsePartitionBy(by.String())
		want(t, text, fmt.Sprint(again, len(again), again.HasTime(), err), fmt.Sprint(by, len(by), by.HasTime(), nil))
	})
}
