package binding_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/big"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/internal/iceberg/binding/bindingtest"
	"sluice/internal/iceberg/catalog"
	"sluice/internal/registry"
	"sluice/internal/registry/registrytest"
	"sluice/sinks"
	"sluice/sinks/format"
	"sluice/sinks/sinktest"
	"sluice/sinks/store"
)

func TestAWorkerFollowsChanges(t *testing.T) {
	s := newScene(t)
	s.create(column(1, "a", "int"), column(2, "gone", "int"))
	w := s.worker(settings{refresh: time.Nanosecond})
	want(t, "the columns", w.write(`{"a":1}`)[0].columns(), "a#1 gone#2")

	s.alter(column(1, "b", "long"), column(3, "new", "int"))
	s.partition(iceberg.PartitionField{SourceIDs: []int{1}, FieldID: 1000, Name: "b", Transform: iceberg.IdentityTransform{}})
	eventually(t, "files have the new spec", func() bool { return w.write(`{"a":1}`)[0].stamp.Spec == 1 })
	files := w.write(`{"a":5000000000,"new":2}`)
	want(t, "the columns", files[0].columns(), "b#1 new#3")
	want(t, "the directory", strings.HasPrefix(files[0].name, "logs/data/b=5000000000/p-logs-3-"), true)

	s.edit(`"identity"`, `"zorder"`)
	eventually(t, "the worker waits", func() bool {
		dead, _, err := w.try(`{"a":1}`)
		if want(t, "dead letters", dead, 0); err != nil {
			wantUnfit(t, err, "the transform zorder")
		}
		return err != nil
	})
	s.edit(`"zorder"`, `"void"`)
	w.newFiles()
	want(t, "void gives null", w.write(`{"a":1}`)[0].stamp.Partition[0] == nil, true)
}

func TestOnlyANewColumnNeedsTheCatalog(t *testing.T) {
	s := newScene(t)
	w := s.worker(settings{evolve: true, refresh: time.Nanosecond})
	w.write(`{"a":1}`)
	s.catalog.away.Store(true)
	for loads := s.catalog.loads.Load(); s.catalog.loads.Load() < loads+3; {
		wantRows(t, w.write(`{"a":2}`), `{"a":2}`) // each after a claim
	}
	s.Must(w.mapper.Prepare(t.Context(), s.records(`{"a":3}`, `{"b":4}`))) // the first need not wait for the second
	if _, _, err := w.try(`{"a":3}`, `{"b":4}`); !errors.Is(err, errAway) {
		t.Errorf("a new column gave %v", err)
	}
	wantRows(t, w.newFiles(), `{"a":3}`)
	s.catalog.away.Store(false)
	wantRows(t, w.write(`{"b":4}`), `{"b":4}`)
}

func TestWritersOfARegistry(t *testing.T) {
	s, server := newScene(t), registrytest.Start(t)
	client, err := registry.New(registry.Options{URLs: []string{server.URL}})
	s.Must(err)
	defer client.Close()
	const fields = `{"name":"at","type":{"type":"long","logicalType":"timestamp-nanos"}},
		{"name":"d","type":{"type":"bytes","logicalType":"decimal","precision":4,"scale":2}},{"name":"n","type":"%s"}`
	body := func(kind string, nanos int64) string {
		writer := server.RegisterAvro(kind, record(fmt.Sprintf(fields, kind)))
		return string(writer.Frame(map[string]any{"at": time.Unix(0, nanos), "d": big.NewRat(-3, 2), "n": int32(1)}))
	}
	w := s.worker(settings{evolve: true, registry: client})
	wantRows(t, w.write(body("long", 1000), body("long", 1001)), `{"at":"1970-01-01T00:00:00.000001Z","d":"-1.5","n":1}`,
		`{"d":"-1.5","n":1,"sluice_rescued":"{\"at\":\"1970-01-01T00:00:00.000001001Z\"}"}`)

	s.catalog.away.Store(true) // and a new writer has no new column
	wantRows(t, w.write(body("int", 0)), `{"at":"1970-01-01T00:00:00Z","d":"-1.5","n":1}`)
}

func TestATableIsLoadedOnceInARefresh(t *testing.T) {
	s := newScene(t)
	w := s.worker(settings{evolve: true})
	for range 5 {
		w.write(`{"a":1}`)
	}
	want(t, "loads", s.catalog.loads.Load(), 1)
}

func TestRacingWorkersAddEachColumnOnce(t *testing.T) {
	s := newScene(t)
	var racers sync.WaitGroup
	for i := range 4 {
		w := s.worker(settings{evolve: true})
		racers.Go(func() {
			if err := w.mapper.Prepare(t.Context(), []*kgo.Record{{Value: fmt.Appendf(nil, `{"all":1,"own-%d":1}`, i)}}); err != nil {
				t.Error(err)
			}
		})
	}
	racers.Wait()
	want(t, "columns", s.table().CurrentSchema().NumFields(), 6)
}

func TestRowsForADroppedTableAreNotCommitted(t *testing.T) {
	s := newScene(t)
	refusal := error(nil)
	w := s.worker(settings{evolve: true, refresh: time.Nanosecond, mayCreate: func(context.Context, catalog.Ref) error { return refusal }})
	old := w.write(`{"a":1}`)[0].stamp.Table
	lease, err := sinktest.Claim(t.Context(), w.store)
	s.Must(err)
	d := lease.Begin()
	defer d.Close()
	_, err = take(d, s.records(`{"a":2}`))
	s.Must(err)

	s.drop()
	eventually(t, "the worker has noticed", func() bool {
		w.mapper.Recheck("logs")
		_, err := w.mapper.NewReader().Read(s.records(`{}`)[0])
		return err != nil
	})
	if _, err := d.Deliver(t.Context(), sinks.Span{From: 1, To: 2}); err == nil || !strings.Contains(err.Error(), "has been dropped") {
		t.Errorf("the commit gave %v", err)
	}
	refusal = errors.New("not again")
	if _, _, err := w.try(`{"a":2}`); !errors.Is(err, refusal) {
		t.Errorf("a creation that is refused gave %v", err)
	}
	refusal = nil
	if id := w.write(`{"a":2}`)[0].stamp.Table; id == old || id != s.table().TableUUID().String() {
		t.Errorf("the new file is for the table %s, and the dropped one was %s", id, old)
	}
}

func TestReplay(t *testing.T) {
	s := newScene(t)
	s.create(column(1, "id!", "long"))
	s.partition(iceberg.PartitionField{SourceIDs: []int{1}, FieldID: 1000, Name: "id", Transform: iceberg.IdentityTransform{}})
	dead, _, err := s.worker(settings{}).try(`{"id":1,"b":"x"}`, `{"b":"y"}`)
	want(t, "dead letters", fmt.Sprint(dead, err), "2 <nil>")
	replay := func(o settings, dryRun bool) (counts string) {
		s.Must(s.worker(o).store.Replay(t.Context(), sinktest.Partition.Group, dryRun, func(r store.Replayed) { counts += fmt.Sprint(r.Stored, r.Dead) }))
		return counts
	}
	mended := settings{schema: record(`{"name":"id","type":["null","long"]},{"name":"b","type":"string"}`)}
	before := fmt.Sprint(s.Visible())
	want(t, "a dry run as before", replay(settings{}, true), "0 2")
	want(t, "a dry run with SCHEMA", replay(mended, true), "1 1")
	want(t, "a dry run with EVOLVE", replay(settings{evolve: true}, true), "1 1")
	want(t, "the files after dry runs", fmt.Sprint(s.Visible()), before)

	want(t, "the replay", replay(mended, false), "1 1")
	files := s.newFiles()
	wantRows(t, files, `{"id":1,"b":"x"}`)
	want(t, "the directory", strings.HasPrefix(files[0].name, "logs/data/id=1/"), true)
}

// merge returns the first error of adding the files.
func (s *scene) merge(files ...stored) (merged stored, err error) {
	m, total := format.NewMerger(nil, 64<<20).NewMerge(), int64(0)
	for _, f := range files {
		content := s.Read(f.name)
		total += int64(len(f.rows))
		if err := m.Add(format.Piece{Name: f.name, Records: int64(len(f.rows)), Content: io.NewSectionReader(strings.NewReader(content), 0, int64(len(content)))}); err != nil {
			return merged, err
		}
	}
	var out bytes.Buffer
	s.Must(m.Write(s.T.Context(), &out))
	count, _, err := format.Count("a.parquet", int64(out.Len()), bytes.NewReader(out.Bytes()))
	want(s.T, "the count", fmt.Sprint(count, err), fmt.Sprint(total, nil))
	_, err = format.DescribeFile("a.parquet", bytes.NewReader(out.Bytes()))
	s.Must(err)
	return read(s.T, out.Bytes()), nil
}

func TestMergedFilesKeepIDsAndTypes(t *testing.T) {
	s := newScene(t)
	with := func(fields string) worker {
		return s.worker(settings{schema: strings.TrimSuffix(bindingtest.Schema, "]}") + fields + "]}", recordColumns: "headers"})
	}
	narrow := with("").write(bindingtest.Bodies()...)[0]
	wide := with("," + bindingtest.TimeField).write(`{"id":3,"opens":1}`)[0]
	merged, err := s.merge(narrow, wide)
	s.Must(err)
	want(t, "the schema", merged.file.MetaData().Schema.String(), wide.file.MetaData().Schema.String())
	want(t, "the columns", merged.columns(), wide.columns())
	wantRows(t, []stored{merged}, append(narrow.rows, wide.rows...)...)
}

func TestFilesAreJoinedByID(t *testing.T) {
	s := newScene(t)
	s.create(column(1, "u", "uuid"), column(2, "a", "int"))
	write := func() stored {
		return s.worker(settings{}).write(`{"u":"f79c3e09-677c-4bbd-a479-3f349cb785e7","a":1}`)[0]
	}
	first := write()
	merged, err := s.merge(first, write())
	s.Must(err)
	wantRows(t, []stored{merged}, first.rows[0], first.rows[0])
	for _, changed := range []string{column(2, "a", "long"), column(2, "b", "int"), column(3, "a", "int")} {
		s.alter(column(1, "u", "uuid"), changed)
		if _, err := s.merge(first, write()); !errors.Is(err, format.ErrCannotJoin) {
			t.Errorf("with %s the merge gave %v", changed, err)
		}
	}
}
