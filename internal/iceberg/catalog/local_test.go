package catalog_test

import (
	"os"
	"testing"

	"sluice/internal/iceberg/catalog"
	"sluice/internal/iceberg/catalog/catalogtest"
	"sluice/sinks/rootdir"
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
