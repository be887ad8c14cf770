package catalog_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"sluice/internal/iceberg/catalog"
	"sluice/internal/iceberg/catalog/catalogtest"
	"sluice/internal/iceberg/fileio"
	"sluice/sinks/rootdir"
	"sluice/sinks/storage"
	"sluice/sinks/storage/localfs"
)

func newRoot(t *testing.T) *rootdir.Dir {
	return rootdir.New(localfs.New(localfs.Options{}), "file://", t.TempDir())
}

func TestLocalConforms(t *testing.T) {
	root := newRoot(t)
	catalogtest.Run(t, catalogtest.Subject{Root: root, Open: catalog.NewLocal, Drop: func(t *testing.T, ref catalog.Ref) {
		if err := os.RemoveAll(root.Path(ref.Dir)); err != nil {
			t.Fatal(err)
		}
	}})
}

// interrupted calls a function before and after each call of a commit, and fails the call with its error.
type interrupted struct {
	storage.FS
	at func() error
}

func (f interrupted) around(call func() error) error {
	if err := f.at(); err != nil {
		return err
	}
	return errors.Join(call(), f.at())
}

func (f interrupted) Put(ctx context.Context, path string, write func(io.Writer) error) error {
	return f.around(func() error { return f.FS.Put(ctx, path, write) })
}

func (f interrupted) Open(ctx context.Context, path string) (file io.ReadCloser, err error) {
	err = f.around(func() (err error) { file, err = f.FS.Open(ctx, path); return err })
	return file, err
}

func (f interrupted) List(ctx context.Context, dir string) (entries []storage.Entry, err error) {
	err = f.around(func() (err error) { entries, err = f.FS.List(ctx, dir); return err })
	return entries, err
}

func (f interrupted) Rename(ctx context.Context, from, to string) error {
	return f.around(func() error { return f.FS.Rename(ctx, from, to) })
}

func (f interrupted) Remove(ctx context.Context, path string) error {
	return f.around(func() error { return f.FS.Remove(ctx, path) })
}

// interruptEverywhere commits the property "mine" once for each point of a commit. From that point on,
// interrupt is called at each. It is told whether that is the first, and gets a catalog that is not disturbed.
func interruptEverywhere(t *testing.T, interrupt func(other catalog.Catalog, isFirst bool) error, check func(root *rootdir.Dir, now *catalog.Table, err error)) {
	for point, must := 1, catalogtest.Must(t); ; point++ {
		root, passed := newRoot(t), 0
		other := catalog.NewLocal(root)
		base := must(other.Create(t.Context(), catalog.Ref{Name: "t"}, catalogtest.Definition(iceberg.Properties{table.MetadataPreviousVersionsMaxKey: "1"})))
		fs := interrupted{root.FS(), func() error {
			if passed++; passed < point {
				return nil
			}
			return interrupt(other, passed == point)
		}}
		_, err := catalog.NewLocal(rootdir.New(fs, "file://", root.Path("."))).Commit(t.Context(), base, nil, catalogtest.Set("mine", "yes"))
		if passed < point {
			return
		}
		check(root, must(other.Load(t.Context(), base.Ref)), err)
		if t.Failed() {
			t.Fatalf("at point %d, with the error %v", point, err)
		}
	}
}

func requireHint(t *testing.T, root *rootdir.Dir, now *catalog.Table) {
	t.Helper()
	if hint, err := os.ReadFile(root.Path("metadata/version-hint.text")); !strings.HasSuffix(now.MetadataFile, "/v"+string(hint)+".metadata.json") {
		t.Errorf("the hint is %q at %s: %v", hint, now.MetadataFile, err)
	}
}

func TestLocalWriterThatSleepsUndoesNothing(t *testing.T) {
	must, conflicts := catalogtest.Must(t), 0
	interruptEverywhere(t, func(other catalog.Catalog, isFirst bool) error {
		for i := 1; isFirst && i <= 4; i++ { // which deletes the version that the sleeper is making
			must(other.Commit(t.Context(), must(other.Load(t.Context(), catalog.Ref{Name: "t"})), nil, catalogtest.Set("theirs", fmt.Sprint(i))))
		}
		return nil
	}, func(root *rootdir.Dir, now *catalog.Table, err error) {
		isConflict := errors.Is(err, catalog.ErrConflict)
		if isConflict {
			conflicts++
		}
		if p := now.Properties(); p["theirs"] != "4" || (p["mine"] == "") != isConflict {
			t.Errorf("the table has %v", p)
		}
		if requireHint(t, root, now); len(catalogtest.MetadataFiles(t, root, now.Ref)) != 2 {
			t.Errorf("the files are %v", catalogtest.MetadataFiles(t, root, now.Ref))
		}
	})
	if conflicts == 0 {
		t.Error("the sleeper never lost")
	}
}

func TestLocalWriterThatDiesLeavesASoundTable(t *testing.T) {
	interruptEverywhere(t, func(catalog.Catalog, bool) error { return errors.New("dead") }, func(root *rootdir.Dir, now *catalog.Table, err error) {
		if errors.Is(err, catalog.ErrConflict) || err == nil && now.Properties()["mine"] == "" {
			t.Errorf("the table has %v", now.Properties())
		}
		requireHint(t, root, now)
		requireHint(t, root, catalogtest.Must(t)(catalog.NewLocal(root).Commit(t.Context(), now, nil, catalogtest.Set("next", "yes"))))
		if entries, _ := root.List(t.Context(), "metadata"); len(entries) != 3 {
			t.Errorf("the next commit leaves %v", entries)
		}
	})
}

func TestLocalLeavesAnotherCatalogsTableAlone(t *testing.T) {
	root := newRoot(t)
	if err := fileio.Write(t.Context(), root.FS(), root.URL("metadata/00000-a.metadata.json"), fullTableAt(root)); err != nil {
		t.Fatal(err)
	}
	if _, err := catalog.NewLocal(root).Create(t.Context(), catalog.Ref{Name: "t"}, catalogtest.Definition(nil)); !errors.As(err, new(*catalog.UnfitError)) {
		t.Error(err)
	}
}
