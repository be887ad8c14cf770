package binding_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/internal/iceberg/binding"
	"sluice/internal/iceberg/catalog"
	"sluice/internal/iceberg/fileio"
	"sluice/internal/iceberg/stamp"
	"sluice/internal/registry"
	"sluice/internal/rows"
	"sluice/internal/schema"
	"sluice/internal/value"
	"sluice/sinks"
	"sluice/sinks/format"
	"sluice/sinks/layout"
	"sluice/sinks/rootdir"
	"sluice/sinks/sinktest"
	"sluice/sinks/storage/localfs"
	"sluice/sinks/store"
)

var (
	ref     = catalog.Ref{Name: "db.logs", Dir: "logs"}
	errAway = errors.New("the catalog is away")
)

// scene is a folder with a catalog.
type scene struct {
	sinktest.Scene
	catalog *watched
	next    int64 // offset
	seen    map[string]bool
}

// watched is a catalog that counts its loads, and can be away or lose an answer.
type watched struct {
	catalog.Catalog
	away, losesAnswer atomic.Bool
	loads             atomic.Int64
}

func (w *watched) Load(ctx context.Context, ref catalog.Ref) (*catalog.Table, error) {
	if w.loads.Add(1); w.away.Load() {
		return nil, errAway
	}
	return w.Catalog.Load(ctx, ref)
}

func (w *watched) Commit(ctx context.Context, base *catalog.Table, r []table.Requirement, u []table.Update) (*catalog.Table, error) {
	changed, err := w.Catalog.Commit(ctx, base, r, u)
	if w.losesAnswer.Swap(false) {
		return nil, errAway
	}
	return changed, err
}

func newScene(t *testing.T) *scene {
	s := &scene{Scene: sinktest.Scene{T: t, FS: localfs.New(localfs.Options{}), Root: t.TempDir()}, seen: map[string]bool{}}
	s.catalog = &watched{Catalog: catalog.NewLocal(rootdir.New(s.FS, "file://", s.Root))}
	return s
}

// settings are a sink's, by their variables.
type settings struct {
	schema, partitionBy, recordColumns string
	evolve                             bool
	refresh                            time.Duration // an hour if zero
	registry                           *registry.Client
	mayCreate                          func(context.Context, catalog.Ref) error
}

type worker struct {
	*scene
	mapper *rows.Mapper
	store  *store.Store
}

func (s *scene) mapperOf(o settings) (*rows.Mapper, error) {
	by, err := binding.ParsePartitionBy(o.partitionBy)
	s.Must(err)
	if o.refresh == 0 {
		o.refresh = time.Hour
	}
	cfg := rows.Config{Parse: (*value.Tree).ParseJSON, FromJSON: true, Content: rows.FixedColumns, Table: binding.New(binding.Config{
		Catalog: s.catalog, TableOf: func(string) catalog.Ref { return ref }, PartitionBy: by, Refresh: o.refresh, MayCreate: o.mayCreate,
	})}
	if o.registry != nil {
		cfg.Parse, cfg.FromJSON, cfg.Registry = nil, false, o.registry
	}
	if o.evolve {
		cfg.Content = rows.GrowingColumns
	}
	if o.schema != "" {
		cfg.Declared, err = schema.Read(o.schema)
		s.Must(err)
	}
	cfg.RecordColumns, err = rows.ParseRecordColumns(strings.Fields(o.recordColumns))
	s.Must(err)
	cfg.NewFormat, err = format.NewForRows(format.Options{Name: "parquet", Codec: "snappy"})
	s.Must(err)
	return rows.New(cfg)
}

func (s *scene) worker(o settings) worker {
	mapper, err := s.mapperOf(o)
	s.Must(err)
	l, err := layout.New(layout.Options{Path: s.Root + "/%[topic]", Prefix: "p-"})
	s.Must(err)
	return worker{s, mapper, s.Store(s.FS, func(c *store.Config) { c.Rows, c.Format, c.Layout = mapper, mapper.Format(), l })}
}

// record returns an Avro schema of some fields.
func record(fields string) string { return `{"type":"record","name":"R","fields":[` + fields + `]}` }

func (s *scene) records(bodies ...string) []*kgo.Record {
	records := sinktest.Records(s.next, s.next+int64(len(bodies)))
	for i, r := range records {
		r.Value = []byte(bodies[i])
	}
	return records
}

// take offers records until the transaction has them all, or is due.
func take(d *sinks.Delivery, records []*kgo.Record) (taken int, err error) {
	for why := sinks.Roll(""); why == "" && taken < len(records) && err == nil; time.Sleep(time.Millisecond) {
		var n int
		if n, err = d.Take(records[taken:]); err == nil {
			taken += n
			why, _, err = d.Due(time.Now())
		}
	}
	return taken, err
}

// try claims the partition and delivers bodies. It returns the reasons of dead letters that were logged.
func (w worker) try(bodies ...string) (dead int64, reasons string, err error) {
	lease, err := sinktest.Claim(w.T.Context(), w.store)
	for records := w.records(bodies...); len(records) > 0 && err == nil; {
		d := lease.Begin()
		var n int
		if n, err = take(d, records); err == nil {
			var result sinks.Result
			result, err = d.Deliver(w.T.Context(), sinks.Span{From: w.next, To: w.next + int64(n)})
			w.next, records, dead = w.next+int64(n), records[n:], dead+result.Dead
			reasons += fmt.Sprint(result.Warnings)
		}
		d.Close()
	}
	return dead, reasons, err
}

// write requires that all bodies are stored, and returns the new files.
func (w worker) write(bodies ...string) []stored {
	w.T.Helper()
	dead, reasons, err := w.try(bodies...)
	if w.Must(err); dead > 0 {
		w.T.Fatalf("%d dead letters: %s", dead, reasons)
	}
	return w.newFiles()
}

func (w worker) wantDead(body, reason string) {
	w.T.Helper()
	if dead, reasons, err := w.try(body); dead != 1 || err != nil || !strings.Contains(reasons, reason) {
		w.T.Errorf("%s gave %d dead letters, %s and %v; want one with %q", body, dead, reasons, err, reason)
	}
}

// stored is a data file as Arrow reads it.
type stored struct {
	name  string // below the root
	file  *file.Reader
	stamp stamp.Stamp
	rows  []string // as JSON, without nulls at the top
}

// newFiles returns the files that it has not returned before, in the order of their first offsets.
func (s *scene) newFiles() (files []stored) {
	for _, name := range s.Visible() {
		if strings.HasSuffix(name, ".parquet") && !s.seen[name] {
			s.seen[name] = true
			f := read(s.T, []byte(s.Read(name)))
			var err error
			f.name = strings.TrimPrefix(name, s.Root+"/")
			f.stamp, err = stamp.Parse(*f.file.MetaData().KeyValueMetadata().FindValue(stamp.Key))
			s.Must(err)
			files = append(files, f)
		}
	}
	slices.SortFunc(files, func(a, b stored) int { return strings.Compare(path.Base(a.name), path.Base(b.name)) })
	return files
}

func read(t testing.TB, content []byte) (f stored) {
	must := sinktest.Scene{T: t}.Must
	var err error
	f.file, err = file.NewParquetReader(bytes.NewReader(content))
	must(err)
	reader, err := pqarrow.NewFileReader(f.file, pqarrow.ArrowReadProperties{BatchSize: 1 << 20}, memory.DefaultAllocator)
	must(err)
	batches, err := reader.GetRecordReader(t.Context(), nil, nil)
	must(err)
	for batches.Next() {
		var lines bytes.Buffer
		must(array.RecordToJSON(batches.RecordBatch(), &lines))
		f.rows = append(f.rows, strings.Split(strings.TrimSpace(lines.String()), "\n")...)
	}
	return f
}

// columns lists the file's plain columns as path#id.
func (f stored) columns() string {
	var all []string
	for i := range f.file.MetaData().Schema.NumColumns() {
		c := f.file.MetaData().Schema.Column(i)
		all = append(all, fmt.Sprintf("%s#%d", c.Path(), c.SchemaNode().FieldID()))
	}
	return strings.Join(all, " ")
}

// wantRows compares the files' rows with JSON objects, which may leave out the columns that are null.
func wantRows(t testing.TB, files []stored, want ...string) {
	t.Helper()
	var got []string
	for _, f := range files {
		got = append(got, f.rows...)
	}
	parse := func(text string) (row map[string]any) {
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.UseNumber()
		sinktest.Scene{T: t}.Must(decoder.Decode(&row))
		for name, v := range row {
			if v == nil {
				delete(row, name)
			}
		}
		return row
	}
	if !slices.EqualFunc(got, want, func(a, b string) bool { return reflect.DeepEqual(parse(a), parse(b)) }) {
		t.Errorf("the rows are\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func (s *scene) table() *catalog.Table {
	loaded, err := s.catalog.Catalog.Load(s.T.Context(), ref)
	s.Must(err)
	return loaded
}

func (s *scene) schemaOf(fields string) *iceberg.Schema {
	parsed, err := iceberg.NewSchemaFromJsonFields(0, "["+fields+"]")
	s.Must(err)
	return parsed
}

// column is a field of an Iceberg schema. Its name ends in ! if it is required.
func column(id int, name, typ string) string {
	if typ[0] != '{' {
		typ = `"` + typ + `"`
	}
	name, required := strings.CutSuffix(name, "!")
	return fmt.Sprintf(`{"id":%d,"name":%q,"required":%t,"type":%s}`, id, name, required, typ)
}

func structOf(columns ...string) string {
	return `{"type":"struct","fields":[` + strings.Join(columns, ",") + `]}`
}

// create makes the table as someone else would.
func (s *scene) create(columns ...string) {
	_, err := s.catalog.Create(s.T.Context(), ref, catalog.Definition{Schema: s.schemaOf(strings.Join(columns, ",")), Spec: iceberg.NewPartitionSpec()})
	s.Must(err)
}

func (s *scene) update(updates ...table.Update) {
	_, err := s.catalog.Catalog.Commit(s.T.Context(), s.table(), nil, updates)
	s.Must(err)
}

func (s *scene) alter(columns ...string) {
	s.update(table.NewAddSchemaUpdate(s.schemaOf(strings.Join(columns, ","))), table.NewSetCurrentSchemaUpdate(-1))
}

func (s *scene) partition(fields ...iceberg.PartitionField) {
	s.update(table.NewAddPartitionSpecUpdate(new(iceberg.NewPartitionSpec(fields...)), false), table.NewSetDefaultSpecUpdate(-1))
}

func (s *scene) drop() { s.Must(os.RemoveAll(path.Join(s.Root, ref.Dir))) }

// eventually repeats something until it reports success, as when a refresh has ended.
func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !done(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("it never happened that " + what)
		}
	}
}

func wantUnfit(t testing.TB, err error, words string) {
	t.Helper()
	if _, ok := errors.AsType[*catalog.UnfitError](err); !ok || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v, want an unfit table with %q", err, words)
	}
}

func want[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got %v\nwant %v", what, got, want)
	}
}

// edit writes the table's next metadata by hand, as a writer would that knows more than the library does.
func (s *scene) edit(old, replacement string) {
	current := fileio.Path(s.table().MetadataFile)
	content, err := os.ReadFile(current)
	s.Must(err)
	var version int
	_, err = fmt.Sscanf(path.Base(current), "v%d.", &version)
	s.Must(err)
	draft := path.Join(s.Root, "_draft")
	s.Must(os.WriteFile(draft, bytes.ReplaceAll(content, []byte(old), []byte(replacement)), 0o600))
	s.Must(os.Rename(draft, fmt.Sprintf("%s/v%d.metadata.json", path.Dir(current), version+1)))
}
