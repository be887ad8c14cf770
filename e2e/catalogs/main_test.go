// Package catalogs_test runs sluice's Iceberg catalogs against a real Hive metastore and Iceberg's Java REST catalog.
package catalogs_test

import (
	"errors"
	"os"
	"strings"
	"testing"

	"sluice/e2e/harness"
	"sluice/internal/iceberg/catalog"
	"sluice/internal/iceberg/catalog/catalogtest"
	"sluice/sinks/rootdir"
	"sluice/sinks/storage/localfs"
)

func TestMain(m *testing.M) {
	if os.Getenv(writerVariable) != "" {
		runWriter(os.Args[1], os.Args[2], catalog.Ref{Name: os.Args[3], Dir: os.Args[4]})
		return
	}
	harness.Main(m)
}

func rootAt(dir string) *rootdir.Dir {
	return rootdir.New(localfs.New(localfs.Options{}), "file://", dir)
}

// scene is one test's table, as it was created, and a client with a sound link.
type scene struct {
	*testing.T
	root    *rootdir.Dir
	catalog catalog.Catalog
	base    *catalog.Table
}

func newScene(t *testing.T, open func(*rootdir.Dir) catalog.Catalog) scene {
	s := scene{T: t, root: rootAt(t.TempDir())}
	s.catalog = s.closing(open(s.root))
	s.base = s.must(s.catalog.Create(t.Context(), catalogtest.NewRef(), catalogtest.Definition(nil)))
	return s
}

func (s scene) closing(c catalog.Catalog) catalog.Catalog {
	s.Cleanup(c.Close)
	return c
}

func (s scene) must(got *catalog.Table, err error) *catalog.Table {
	s.Helper()
	return catalogtest.Must(s.T)(got, err)
}

func (s scene) load() *catalog.Table {
	s.Helper()
	return s.must(s.catalog.Load(s.Context(), s.base.Ref))
}

// commit sets the property "by" on the table as it is now.
func (s scene) commit(c catalog.Catalog, by string) error {
	_, err := c.Commit(s.Context(), s.load(), nil, catalogtest.Set("by", by))
	return err
}

// requireTable checks who made the last commit, and the number of metadata files.
func (s scene) requireTable(by string, files int) {
	s.Helper()
	if got, names := s.load().Properties()["by"], catalogtest.MetadataFiles(s.T, s.root, s.base.Ref); got != by || len(names) != files {
		s.Fatalf("the table is by %q with the files %v, want %q and %d", got, names, by, files)
	}
}

// requireError checks that an error has all the words, and is neither a conflict nor a missing table.
func requireError(t testing.TB, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) || errors.Is(err, catalog.ErrConflict) || errors.Is(err, catalog.ErrNoTable) {
			t.Fatalf("got %v, want an error with %q", err, word)
		}
	}
}

func requireUnfit(t testing.TB, err error, words ...string) {
	t.Helper()
	if requireError(t, err, words...); !errors.As(err, new(*catalog.UnfitError)) {
		t.Fatalf("got %v, want an UnfitError", err)
	}
}

// refusesMisplaced tests what only a catalog with names can get wrong.
func (s scene) refusesMisplaced(open func(*rootdir.Dir) catalog.Catalog) {
	_, err := s.closing(open(rootAt(s.TempDir()))).Load(s.Context(), s.base.Ref)
	requireUnfit(s, err, "PATH to one whose root is "+s.root.String())

	absent := catalog.Ref{Name: "absent.t", Dir: "absent"}
	_, err = s.catalog.Load(s.Context(), absent)
	requireError(s, err, "absent, and sluice makes none")
	_, err = s.catalog.Create(s.Context(), absent, catalogtest.Definition(nil))
	requireError(s, err, "absent, and sluice makes none")
}
