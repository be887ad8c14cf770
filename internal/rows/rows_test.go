package rows

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/internal/logline"
	"sluice/internal/registry"
	"sluice/internal/registry/registrytest"
	"sluice/internal/schema"
	"sluice/internal/value"
	"sluice/sinks/eventtime"
	"sluice/sinks/format"
	"sluice/sinks/rootdir"
	"sluice/sinks/storage/localfs"
)

var kafkaTime = time.Date(2026, 3, 6, 0, 0, 0, 0, time.UTC)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newRoot(t testing.TB) *rootdir.Dir {
	return rootdir.New(localfs.New(localfs.Options{}), "", t.TempDir())
}

// newMapper makes one that evolves JSON into Parquet, unless it is changed.
func newMapper(t testing.TB, root *rootdir.Dir, changes ...func(*Config)) *Mapper {
	t.Helper()
	formats, err := format.NewForRows(format.Options{Name: "parquet"})
	must(t, err)
	cfg := Config{
		Parse: (*value.Tree).ParseJSON, FromJSON: true, Time: TimeField{Zone: time.UTC},
		Content: GrowingColumns, NewFormat: formats, Root: root, TimeType: "timestamp-micros",
	}
	for _, change := range changes {
		change(&cfg)
	}
	m, err := New(cfg)
	must(t, err)
	return m
}

func declaring(t testing.TB, content Content, text string) func(*Config) {
	root, err := schema.Parse(text)
	must(t, err)
	return func(c *Config) { c.Content, c.Declared = content, schema.Schema{Text: text, Root: root} }
}

func withRegistry(t testing.TB, server *registrytest.Server) func(*Config) {
	client, err := registry.New(registry.Options{URLs: []string{server.URL}})
	must(t, err)
	t.Cleanup(client.Close)
	return func(c *Config) { c.Parse, c.FromJSON, c.Registry = nil, false, client }
}

func record(body string) *kgo.Record {
	return &kgo.Record{Topic: "t", Timestamp: kafkaTime, Value: []byte(body)}
}

// read does what a transaction does, and fails if one preparation is not enough.
func read(t testing.TB, r *Reader, record *kgo.Record) (*Row, error) {
	t.Helper()
	row, err := r.Read(record)
	if errors.Is(err, ErrNewSchema) {
		r.Reset()
		row, err = r.Read(record)
	}
	if errors.Is(err, ErrUnprepared) {
		must(t, r.mapper.Prepare(t.Context(), []*kgo.Record{record}))
		r.Reset()
		row, err = r.Read(record)
	}
	if errors.Is(err, ErrUnprepared) || errors.Is(err, ErrNewSchema) {
		t.Fatalf("%q would wait for ever: %v", record.Value, err)
	}
	return row, err
}

// decoded returns a record's row as the Avro library reads it.
func decoded(t testing.TB, r *Reader, record *kgo.Record) (columns map[string]any) {
	t.Helper()
	row, err := read(t, r, record)
	must(t, err)
	whole, err := avro.Parse(r.shape.whole.Text)
	must(t, err)
	rest, err := whole.Decode(row.Record.Value, &columns)
	if err != nil || len(rest) > 0 || row.Rescued != (columns[RescuedColumn] != nil) {
		t.Fatalf("%q: %v, with %d bytes left, and Rescued is %v", record.Value, err, len(rest), row.Rescued)
	}
	return columns
}

// stored returns that row as JSON, without the null columns at its top.
func stored(t testing.TB, r *Reader, record *kgo.Record) string {
	t.Helper()
	columns := decoded(t, r, record)
	for name, v := range columns {
		if v == nil {
			delete(columns, name)
		}
	}
	text, err := json.Marshal(columns)
	must(t, err)
	return string(text)
}

func TestTheTimeOfABody(t *testing.T) {
	paris, err := time.LoadLocation("Europe/Paris")
	must(t, err)
	for _, c := range []struct{ layout, json, want string }{
		{"", `1772694489`, "2026-03-05T07:08:09Z"},
		{"", `"1772694489"`, "2026-03-05T07:08:09Z"},
		{"", `1772694489.25`, "2026-03-05T07:08:09.25Z"},
		{"", `1772694489123`, "2026-03-05T07:08:09.123Z"},
		{"", `1772694489123456`, "2026-03-05T07:08:09.123Z"},
		{"", `1772694489123456789`, "2026-03-05T07:08:09.123Z"},
		{"", `" 2026-03-05T07:08:09.123+01:00"`, "2026-03-05T06:08:09.123Z"},
		{"", `"2026-03-05 07:08:09"`, "2026-03-05T06:08:09Z"},
		{"", `"2026-03-05"`, "2026-03-04T23:00:00Z"},
		{"unix", `86400`, "1970-01-02T00:00:00Z"},
		{"%b %e %T", `"Dec 31 23:30:00"`, "2025-12-31T22:30:00Z"},
		{"", `20260305`, `"a.ts" is "20260305", and not ISO 8601 or a count`},
		{"", `""`, "set TIME_LAYOUT"},
		{"", `-772694489`, "set TIME_LAYOUT"},
		{"", `{"x":1}`, "set TIME_LAYOUT"},
		{"", `null`, "which TIME_FIELD names, is missing or null"},
		{"", `"0001-01-01T00:00:00Z"`, "not in the years 1970 to 9999"},
		{"unix", `1772694489123`, "does not fit the TIME_LAYOUT unix"},
	} {
		reader := newMapper(t, nil, func(cfg *Config) {
			if cfg.Time = (TimeField{Name: "a.ts", Zone: paris}); c.layout != "" {
				cfg.Time.Layout = mustLayout(c.layout)
			}
		}).NewReader()
		for range 2 { // the second is remembered
			row, err := reader.Locate(record(`{"a":{"ts":` + c.json + `}}`))
			if err != nil {
				if !strings.Contains(err.Error(), c.want) {
					t.Errorf("%s: got %v, want %s", c.json, err, c.want)
				}
			} else if ms, _ := eventtime.Of(row.Record); time.UnixMilli(ms).UTC().Format(time.RFC3339Nano) != c.want {
				t.Errorf("%s: got %v, want %s", c.json, time.UnixMilli(ms).UTC(), c.want)
			}
		}
	}
}

func TestTheFieldsOfAPath(t *testing.T) {
	reader := newMapper(t, nil, func(c *Config) { c.Content, c.PathFields = WholeRecords, []string{"a", "b.c"} }).NewReader()
	for body, want := range map[string]string{
		`{"a":"x\/y","b":{"c":1.50}}`: "x/y|1.50",
		`{"a":true,"b.c":false}`:      "true|false",
		`{"a":null}`:                  "|",
		`{"a":[1]}`:                   `the field "a" is an object or an array`,
		`{"a":"\ud800"}`:              `the field "a", which is in the path, holds half`,
		`[1]`:                         "the body is not a JSON object",
		"\x00\x00\x00\x00\x01\x02":    "set PARSE=registry",
	} {
		row, err := reader.Read(record(body))
		if err != nil && !strings.Contains(err.Error(), want) || err == nil && (strings.Join(row.PathValues, "|") != want || string(row.Record.Value) != body) {
			t.Errorf("%s: got %q, %v", body, row.PathValues, err)
		}
	}
}

func withRecordColumns(t testing.TB, parts ...string) func(*Config) {
	columns, err := ParseRecordColumns(parts)
	must(t, err)
	return func(c *Config) { c.RecordColumns = columns }
}

func TestRecordColumns(t *testing.T) {
	all := withRecordColumns(t, "Topic", "partition", "offset", "timestamp", "key", "headers", "header: x-host")
	r := record(`{"kafka_offset":"mine"}`)
	r.Partition, r.Offset, r.Key = 3, 42, []byte("k")
	r.Headers = []kgo.RecordHeader{{Key: "x-host", Value: []byte("a")}, {Key: "x-host", Value: []byte("b")}, {Key: "raw", Value: []byte{0xff}}}
	reader := newMapper(t, newRoot(t), all).NewReader()
	want := `{"header_x_host":"b","kafka_headers":{"raw#base64":"/w==","x-host":"b","x-host#1":"a"},"kafka_key":"k","kafka_offset":42,` +
		`"kafka_offset_2":"mine","kafka_partition":3,"kafka_timestamp":"2026-03-06T00:00:00Z","kafka_topic":"t"}`
	if got := stored(t, reader, r); got != want {
		t.Errorf("got %s", got)
	}
	r.Key, r.Headers = []byte{0xff}, nil
	if got := decoded(t, reader, r); got["kafka_key"] != nil || got["kafka_key_base64"] != "/w==" || got["header_x_host"] != nil {
		t.Errorf("got %v", got)
	}
	r.Headers = []kgo.RecordHeader{{Key: "x-host", Value: []byte{0xff}}}
	if _, err := read(t, reader, r); err == nil || !strings.Contains(err.Error(), `"x-host" is not UTF-8`) {
		t.Errorf("got %v", err)
	}
	for _, parts := range [][]string{{"offsets"}, {"header:"}, {"key", "KEY"}, {"header:a.b", "header:A-b"}} {
		if _, err := ParseRecordColumns(parts); err == nil {
			t.Errorf("%q is taken", parts)
		}
	}
}

func TestARegistrysRecordsAsJSONLines(t *testing.T) {
	server := registrytest.Start(t)
	order := server.RegisterAvro("o", `{"type":"record","name":"O","fields":[{"name":"at","type":{"type":"long","logicalType":"timestamp-millis"}}]}`)
	reader := newMapper(t, nil, withRegistry(t, server), withRecordColumns(t, "offset"), func(c *Config) { c.Content, c.Time.Name = JSONLines, "at" }).NewReader()
	at := time.UnixMilli(1772694489123)
	for _, c := range []struct {
		body []byte
		line string
		time time.Time
	}{
		{order.Frame(map[string]any{"at": at}), `{"at":"2026-03-05T07:08:09.123Z","kafka_offset":7}`, at},
		{nil, `{"kafka_offset":7}`, kafkaTime},
	} {
		row, err := read(t, reader, &kgo.Record{Offset: 7, Timestamp: kafkaTime, Value: c.body})
		must(t, err)
		if ms, _ := eventtime.Of(row.Record); string(row.Record.Value) != c.line || ms != c.time.UnixMilli() {
			t.Errorf("got %s at %d", row.Record.Value, ms)
		}
	}
}

const (
	event = `{"id":9007199254740993,"ts":"2026-03-05T07:08:09.123Z","level":"info","service":"checkout","host":"web-17","status":200,` +
		`"millis":12.75,"ok":true,"user":{"id":4711,"name":"Zoë"},"message":"GET /cart/items?id=17 took \"long\""}`
	accessLine = `203.0.113.9 - ann [05/Mar/2026:07:08:09 +0000] "GET /cart/items?id=17 HTTP/1.1" 200 5316 "https://example.org/" "Mozilla/5.0 (X11; Linux x86_64)"`
)

type hotPath struct {
	reader *Reader
	record *kgo.Record
}

// hotPaths returns readers that are prepared for their records.
func hotPaths(t testing.TB) map[string]hotPath {
	timed := func(name string) func(*Config) {
		return func(c *Config) { c.Time.Name, c.PathFields = name, []string{"status"} }
	}
	server := registrytest.Start(t)
	framed := server.RegisterAvro("e", `{"type":"record","name":"E","fields":[{"name":"ts","type":"long"},{"name":"status","type":"int"},{"name":"message","type":["null","string"]}]}`).
		Frame(map[string]any{"ts": int64(1772694489123), "status": int32(200), "message": "GET /cart"})
	paths := map[string]hotPath{
		"json":     {newMapper(t, newRoot(t), timed("ts"), withRecordColumns(t, "offset", "key")).NewReader(), record(event)},
		"registry": {newMapper(t, newRoot(t), timed("ts"), withRegistry(t, server)).NewReader(), record(string(framed))},
		"combined": {newMapper(t, nil, timed("time"), declaring(t, FixedColumns, logline.CombinedSchema), func(c *Config) { c.Parse = logline.Combined }).NewReader(), record(accessLine)},
		"logfmt":   {newMapper(t, newRoot(t), timed("ts"), func(c *Config) { c.Parse = logline.Logfmt }).NewReader(), record(`ts=2026-03-05T07:08:09Z status=200 msg="GET /cart"`)},
	}
	paths["container"] = hotPath{newMapper(t, nil, declaring(t, FixedColumns, logline.ContainerSchema), func(c *Config) { c.ParseRecord, c.Time.Name = logline.Container, "time" }).NewReader(), record(accessLine)}
	for _, p := range paths {
		_, err := read(t, p.reader, p.record)
		must(t, err)
	}
	return paths
}

func TestReadingARecordAllocatesNothing(t *testing.T) {
	for name, p := range hotPaths(t) {
		if n := testing.AllocsPerRun(100, func() { _, _ = p.reader.Read(p.record) }); n > 0 {
			t.Errorf("%s: %v allocations", name, n)
		}
	}
}

func BenchmarkRead(b *testing.B) {
	for name, p := range hotPaths(b) {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(p.record.Value)))
			b.ReportAllocs()
			for b.Loop() {
				_, _ = p.reader.Read(p.record)
			}
		})
	}
}
