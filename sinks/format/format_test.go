package format

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/twmb/avro/ocf"
	"github.com/twmb/franz-go/pkg/kgo"
	"pgregory.net/rapid"
)

type failer interface{ Fatal(...any) }

func must(t failer, err error) {
	if err != nil {
		t.Fatal(err)
	}
}

func mustNew(t failer, o Options) Format {
	f, err := New(o)
	must(t, err)
	return f
}

func record(body string, headers ...string) *kgo.Record {
	r := &kgo.Record{Topic: "logs", Partition: 3, Offset: 42, Timestamp: time.UnixMilli(1709622489123), Value: []byte(body)}
	for i := 0; i < len(headers); i += 2 {
		r.Headers = append(r.Headers, kgo.RecordHeader{Key: headers[i], Value: []byte(headers[i+1])})
	}
	return r
}

const requestSchema = `{"type":"record","name":"Request","fields":[{"name":"at","type":{"type":"long","logicalType":"timestamp-millis"}},
	{"name":"client","type":"string"},{"name":"path","type":"string"},{"name":"status","type":"int"},{"name":"bytes","type":"long"},
	{"name":"agent","type":["null","string"]},{"name":"tags","type":{"type":"map","values":"string"}}]}`

// requests is a seeded log whose bodies fit requestSchema.
func requests(n int) []*kgo.Record {
	random := rand.New(rand.NewPCG(1, 2))
	records := make([]*kgo.Record, n)
	for i := range records {
		at := time.UnixMilli(1709622489123 + int64(i)*7).UTC()
		records[i] = record(fmt.Sprintf(`{"at":%q,"client":"10.0.%d.%d","path":"/shop/item/%d?session=%x","status":%d,"bytes":%d,"agent":"Mozilla/5.0 (\"X11\"; Linux) Firefox/%d.0","tags":{"zone":"eu-%d"}}`,
			at.Format(time.RFC3339Nano), random.IntN(8), random.IntN(256), random.IntN(5000), random.Uint32(), 200+random.IntN(11)/10*204, random.IntN(90000), 100+random.IntN(30), random.IntN(3)),
			"timestamp", strconv.FormatInt(at.UnixMilli(), 10), "host", "web-1")
		records[i].Offset = int64(i)
	}
	return records
}

// pack does what a transaction does before its commit.
func pack(t failer, f Format, records []*kgo.Record, blockSize int) (file File, blocks []byte, stored int) {
	return packWith(t, File.Pack, f, records, blockSize)
}

func packWith(t failer, pack func(File, *[]byte, []byte, int) ([]byte, int, error), f Format, records []*kgo.Record, blockSize int) (file File, blocks []byte, stored int) {
	file = f.NewFile()
	var rows, buf []byte
	count := 0
	for i, r := range records {
		var err error
		rows, err = f.Append(rows, r)
		must(t, err)
		if count++; len(rows) >= blockSize || i == len(records)-1 {
			block, size, err := pack(file, &buf, rows, count)
			must(t, err)
			blocks, stored, rows, count = append(blocks, block...), stored+size, rows[:0], 0
		}
	}
	return file, blocks, stored
}

func store(t failer, f Format, records []*kgo.Record, blockSize int) []byte {
	file, blocks, _ := pack(t, f, records, blockSize)
	var out bytes.Buffer
	must(t, file.Assemble(&out, bytes.NewReader(blocks)))
	return out.Bytes()
}

func everyKind() map[string]Options {
	kinds := map[string]Options{}
	for _, name := range []string{"text", "json", "sequence", "avro", "avro+schema", "parquet", "parquet+schema"} {
		for _, codec := range []string{"none", "gzip", "deflate", "zstd", "snappy", "lz4"} {
			o := Options{Name: strings.TrimSuffix(name, "+schema"), Codec: codec, Memory: 64 << 20}
			if o.Name != name {
				o.Schema = requestSchema
			}
			if o.Name != "avro" || codec != "lz4" {
				kinds[name+"/"+codec] = o
			}
		}
	}
	return kinds
}

func TestRetriedUploadGetsTheSameBytes(t *testing.T) {
	records := requests(3000)
	for name, o := range everyKind() {
		file, blocks, _ := pack(t, mustNew(t, o), records, BlockSize)
		var first, second bytes.Buffer
		must(t, file.Assemble(&first, bytes.NewReader(blocks)))
		_, broken := io.Pipe()
		broken.Close()
		if err := file.Assemble(broken, bytes.NewReader(blocks)); !errors.Is(err, io.ErrClosedPipe) {
			t.Errorf("%s: a failed write gave %v", name, err)
		}
		must(t, file.Assemble(&second, bytes.NewReader(blocks)))
		if !bytes.Equal(first.Bytes(), second.Bytes()) {
			t.Errorf("%s: the second file differs", name)
		}
	}
}

func TestAppendDoesNotAllocate(t *testing.T) {
	r, rows := requests(1)[0], make([]byte, 0, 1024)
	for name, o := range everyKind() {
		f := mustNew(t, o)
		least := 1.0
		for range 20 { // under the race detector, pools drop things at random
			least = min(least, testing.AllocsPerRun(1, func() { _, _ = f.Append(rows, r) }))
		}
		if least != 0 {
			t.Errorf("%s allocates", name)
		}
	}
}

func TestJSONLines(t *testing.T) {
	odd := record("\xff\x00", "a", "1", "trace", "\x80", "a", "2\n", "timestamp", "5")
	odd.Key = []byte("k")
	null := record("")
	null.Value = nil
	got := store(t, mustNew(t, Options{Name: "json"}), []*kgo.Record{record("say \"é\"\x01"), odd, null}, BlockSize)
	const want = `{"topic":"logs","partition":3,"offset":42,"time":1709622489123,"key":null,"headers":{},"body":"say \"é\"\u0001"}
{"topic":"logs","partition":3,"offset":42,"time":5,"key":"k","headers":{"a#1":"1","trace#base64":"gA==","a":"2\n","timestamp":"5"},"body_base64":"/wA="}
{"topic":"logs","partition":3,"offset":42,"time":1709622489123,"key":null,"headers":{},"body":null}
`
	if string(got) != want {
		t.Errorf("got\n%s", got)
	}
}

func FuzzJSONKeepsEveryByte(f *testing.F) {
	f.Add([]byte("0123456\"89abcde\\\x1f é\u2028"))
	f.Add([]byte("\xff"))
	format := mustNew(f, Options{Name: "json"})
	f.Fuzz(func(t *testing.T, body []byte) {
		row, err := format.Append(nil, record(string(body), "h", string(body)))
		must(t, err)
		var got struct {
			Body    string
			Binary  []byte `json:"body_base64"`
			Headers map[string]string
		}
		must(t, json.Unmarshal(row, &got))
		header, _ := base64.StdEncoding.DecodeString(got.Headers["h#base64"])
		if got.Body+string(got.Binary) != string(body) || got.Headers["h"]+string(header) != string(body) || bytes.Count(row, []byte("\n")) != 1 {
			t.Fatalf("%q became %s", body, row)
		}
	})
}

func TestAnyBodiesComeBackAtAnyBlockSize(t *testing.T) {
	readers := map[Format]func(failer, []byte) []string{
		mustNew(t, Options{Codec: "gzip"}):                  readGzipLines,
		mustNew(t, Options{Name: "avro"}):                   readAvro,
		mustNew(t, Options{Name: "avro", Codec: "snappy"}):  readAvro,
		mustNew(t, Options{Name: "avro", Codec: "deflate"}): readAvro,
		mustNew(t, Options{Name: "avro", Codec: "zstd"}):    readAvro,
		mustNew(t, Options{Name: "parquet", Codec: "lz4"}):  readParquet,
	}
	rapid.Check(t, func(t *rapid.T) {
		body := rapid.OneOf(rapid.String(), rapid.Map(rapid.SliceOf(rapid.Byte()), func(b []byte) string { return string(b) }))
		bodies := rapid.SliceOfN(body.Filter(func(s string) bool { return !strings.Contains(s, "\n") }), 1, 20).Draw(t, "bodies")
		var records []*kgo.Record
		for _, body := range bodies {
			records = append(records, record(body, "h", body, "h", ""))
		}
		blockSize := rapid.IntRange(1, 300).Draw(t, "block size")
		for f, read := range readers {
			if got := read(t, store(t, f, records, blockSize)); !reflect.DeepEqual(got, bodies) {
				t.Fatalf("%s: got %q", f.Extension(), got)
			}
		}
	})
}

func readGzipLines(t failer, data []byte) []string {
	r, err := gzip.NewReader(bytes.NewReader(data))
	must(t, err)
	text, err := io.ReadAll(r)
	must(t, err)
	return strings.Split(string(text[:len(text)-1]), "\n")
}

func readAvro(t failer, data []byte) (bodies []string) {
	r, err := ocf.NewReader(bytes.NewReader(data))
	must(t, err)
	defer r.Close()
	for {
		var event map[string]any
		if err = r.Decode(&event); errors.Is(err, io.EOF) {
			return bodies
		}
		must(t, err)
		bodies = append(bodies, string(event["body"].([]byte)))
	}
}

func readParquet(t failer, data []byte) (bodies []string) {
	rows, err := parquet.Read[struct {
		Body   string `parquet:"body,optional"`
		Binary string `parquet:"body_base64,optional"`
	}](bytes.NewReader(data), int64(len(data)))
	must(t, err)
	for _, row := range rows {
		binary, _ := base64.StdEncoding.DecodeString(row.Binary)
		bodies = append(bodies, row.Body+string(binary))
	}
	return bodies
}

func TestRefusedRecordLeavesRowsUnchanged(t *testing.T) {
	for _, c := range []struct {
		formats string
		r       *kgo.Record
		want    string
	}{
		{"json sequence parquet", record("x", "timestamp", "noon"), "epoch milliseconds"},
		{"json avro parquet", record("x", "a", "", "\xff", ""), "not UTF-8"},
		{"json avro parquet", record("x", "a", "", "a", "", "a#1", ""), "clash"},
		{"json avro parquet", record("x", make([]string, 2002)...), "1001 headers"},
	} {
		for name := range strings.FieldsSeq(c.formats) {
			rows, err := mustNew(t, Options{Name: name}).Append([]byte("kept"), c.r)
			if err == nil || !strings.Contains(err.Error(), c.want) || string(rows) != "kept" {
				t.Errorf("%s: got %q, %v; want %q", name, rows, err, c.want)
			}
		}
	}
}

func BenchmarkFormat(b *testing.B) {
	records, size := requests(50_000), 0
	for _, r := range records {
		size += len(r.Value)
	}
	for _, name := range slices.Sorted(maps.Keys(everyKind())) {
		b.Run(name, func(b *testing.B) {
			f := mustNew(b, everyKind()[name])
			var rows, buf []byte
			var blocks, out bytes.Buffer
			one := func() {
				file, count := f.NewFile(), 0
				blocks.Reset()
				out.Reset()
				for i, r := range records {
					rows, _ = f.Append(rows, r)
					if count++; len(rows) >= BlockSize || i == len(records)-1 {
						block, _, err := file.Pack(&buf, rows, count)
						must(b, err)
						blocks.Write(block)
						rows, count = rows[:0], 0
					}
				}
				must(b, file.Assemble(&out, &blocks))
			}
			one() // grows the buffers
			b.SetBytes(int64(size))
			b.ReportAllocs()
			for b.Loop() {
				one()
			}
			b.ReportMetric(100*float64(out.Len())/float64(size), "%stored")
		})
	}
}
