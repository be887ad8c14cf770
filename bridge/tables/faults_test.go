package tables_test

import (
	"testing"

	"sluice/bridge/tables/tablestest"
	"sluice/sinks/sinktest"
	"sluice/sinks/storage/localfs"
)

func localServers() *tablestest.Servers {
	return &tablestest.Servers{FS: localfs.New(localfs.Options{}), Address: "file://", NewRoot: (*testing.T).TempDir, Catalog: tablestest.NewMemoryCatalog()}
}

func TestFaultsAtEachChange(t *testing.T) {
	tablestest.RunFaults(t, localServers(), sinktest.ChangingCalls)
}
