// Package metastore_test runs sluice's client against real Hive metastores.
package metastore_test

import (
	"errors"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	hms "github.com/beltran/gohive/hive_metastore"

	"sluice/e2e/harness"
	"sluice/internal/hivetable"
	"sluice/internal/metastore"
	"sluice/internal/schema"
)

func TestMain(m *testing.M) { harness.Main(m) }

// Versions of one schema, each with more than the one before.
const (
	first  = `{"name":"id","type":"long"},{"name":"User","type":{"type":"record","name":"U","fields":[{"name":"name","type":"string"}]}}`
	second = first + `,{"name":"tags","type":["null",{"type":"array","items":"string"}]}`
	nested = `{"name":"id","type":"long"},{"name":"User","type":{"type":"record","name":"U","fields":[{"name":"name","type":"string"},
		{"name":"age","type":["null","int"]}]}},{"name":"tags","type":["null",{"type":"array","items":"string"}]},{"name":"late","type":["null","double"]}`
)

// server is a metastore that tests share, and the version of its Hive.
type server struct {
	*harness.Metastore
	version string
}

// scene is one test's table, in a local folder, and a client.
type scene struct {
	*testing.T
	server
	catalog        *metastore.Catalog
	name, location string
	format         hivetable.Format
	levels         []string
}

func (m server) scene(t *testing.T) *scene {
	return &scene{T: t, server: m, catalog: open(t, metastore.Options{Addresses: []string{m.URL}}),
		name: m.Database(t) + ".Logs", location: "file://" + t.TempDir(), format: hivetable.Parquet, levels: []string{"dt", "hour"}}
}

func open(t *testing.T, o metastore.Options) *metastore.Catalog {
	t.Helper()
	catalog, err := metastore.New(o)
	harness.Must(t, err)
	t.Cleanup(catalog.Close)
	return catalog
}

func (s *scene) another() *metastore.Catalog {
	return open(s.T, metastore.Options{Addresses: []string{s.URL}})
}

func (s *scene) want(fields string) *hivetable.Table {
	s.Helper()
	return table(s.T, s.name, fields, hivetable.Files{Format: s.format, Location: s.location, Levels: s.levels})
}

func table(t *testing.T, name, fields string, files hivetable.Files) *hivetable.Table {
	t.Helper()
	text := `{"type":"record","name":"R","fields":[` + fields + `]}`
	root, err := schema.Parse(text)
	harness.Must(t, err)
	files.Schema = schema.Schema{Text: text, Root: root}
	want, err := hivetable.New(name, files, hivetable.Hive)
	harness.Must(t, err)
	return want
}

func (s *scene) ensure(fields string) metastore.State {
	s.Helper()
	state, err := s.catalog.Ensure(s.Context(), s.want(fields))
	harness.Must(s, err)
	return state
}

// mkdirs makes directories below the location, each with a file.
func (s *scene) mkdirs(dirs ...string) []string {
	s.Helper()
	for _, dir := range dirs {
		harness.Must(s, os.MkdirAll(s.path(dir), 0o755))
		harness.Must(s, os.WriteFile(s.path(dir)+"/file", []byte("data"), 0o644))
	}
	return dirs
}

func (s *scene) path(dir string) string { return strings.TrimPrefix(s.location, "file://") + "/" + dir }

func (s *scene) add(dirs ...string) int {
	s.Helper()
	added, err := s.catalog.AddPartitions(s.Context(), s.want(first), s.mkdirs(dirs...))
	harness.Must(s, err)
	return added
}

// alter changes the table as another client would.
func (s *scene) alter(change func(*hms.Table)) {
	s.Helper()
	found := s.Table(s, s.name)
	change(found)
	s.Do(s, func(c *hms.ThriftHiveMetastoreClient) error {
		return c.AlterTable(s.Context(), found.DbName, found.TableName, found)
	})
}

// requireColumns checks those of the table, and of each of its partitions.
func (s *scene) requireColumns(want ...string) {
	s.Helper()
	requireEqual(s, "the table's columns", s.Columns(s, s.name), want)
	for name, partition := range s.PartitionDefinitions(s, s.name) {
		requireEqual(s, "the columns of "+name, harness.ColumnsOf(partition.Sd.Cols), want)
	}
}

func (s *scene) partitionNames() []string { return slices.Sorted(maps.Keys(s.Partitions(s, s.name))) }

func requireEqual(t testing.TB, what string, got, want []string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("%s are %.2000q, want %.2000q", what, got, want)
	}
}

// requireError checks that an error has all the words.
func requireError(t testing.TB, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Fatalf("got %v, want an error with %q", err, word)
		}
	}
}

func requireType[E error](t testing.TB, err error) (typed E) {
	t.Helper()
	if !errors.As(err, &typed) {
		t.Fatalf("got %v, want a %T", err, typed)
	}
	return typed
}
