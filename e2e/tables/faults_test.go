package tables

import (
	"testing"

	"sluice/bridge/tables/tablestest"
	"sluice/e2e/harness"
	"sluice/internal/metastore"
	"sluice/sinks/sinktest"
	"sluice/sinks/storage"
	"sluice/sinks/storage/hdfsfs"
)

func openHDFS(t *testing.T, hdfs *harness.HDFS) storage.FS {
	fs, err := hdfsfs.New(hdfsfs.Options{ConfDir: hdfs.ConfDir})
	harness.Must(t, err)
	t.Cleanup(func() { fs.Close() })
	return fs
}

func TestACrashAndAFreezeAtEachCall(t *testing.T) {
	hdfs := harness.SharedHDFS(t)
	servers := &tablestest.Servers{FS: openHDFS(t, hdfs), Address: hdfs.URL, NewRoot: func(t *testing.T) string { return "/" + harness.Name(t) }, Catalog: tablestest.NewMemoryCatalog()}
	if faultsAt == sinktest.EveryCall {
		catalog, err := metastore.New(metastore.Options{Addresses: []string{harness.SharedMetastore(t).URL}})
		harness.Must(t, err)
		t.Cleanup(catalog.Close)
		servers.Catalog = catalog
	}
	tablestest.RunFaults(t, servers, faultsAt)
}
