//go:build metastores

package catalogs_test

import (
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"sluice/deployments/local"
	"sluice/e2e/harness"
	"sluice/internal/iceberg/catalog/catalogtest"
)

func TestHive2(t *testing.T) { startHive(t, local.MetastoreOptions{Version: local.Hive2}).runSuite(t) }

// On Derby, Hive 4.0.1 deadlocks when calls on locks overlap. So here it gets one call at a time, and commits still interleave.
func TestHive4(t *testing.T) {
	m := startHive(t, local.MetastoreOptions{Version: local.Hive4})
	var turn sync.Mutex
	m.Addr = harness.NewRelay(t, local.FreeAddr(), m.Addr, func(client, server net.Conn) {
		var hasTurn atomic.Bool
		take := func([]byte) bool {
			if !hasTurn.Load() {
				turn.Lock()
				hasTurn.Store(true)
			}
			return true
		}
		yield := func([]byte) bool {
			if hasTurn.Swap(false) {
				turn.Unlock()
			}
			return true
		}
		defer yield(nil)
		harness.Both(client, server, carry(server, client, take), carry(client, server, yield))
	}).Addr
	m.runSuite(t)
}

func TestHive4WithCLOBsNeedsTheLock(t *testing.T) {
	s := startHive(t, local.MetastoreOptions{Version: local.Hive4, CLOBs: true}).scene(t)
	harness.Must(t, s.commit(s.catalog, "us"))
	s.must(s.catalog.Commit(t.Context(), s.load(), nil, catalogtest.Set("engine.hive.lock-enabled", "false")))
	requireUnfit(t, s.commit(s.catalog, "unlocked"), "cannot compare and swap")
	s.requireTable("us", 3)
}

func TestHive2WithoutLockTables(t *testing.T) {
	// A database that the metastore fills by itself has only the tables of its mapping.
	s := startHive(t, local.MetastoreOptions{Version: local.Hive2, Properties: map[string]string{
		"javax.jdo.option.ConnectionURL": "jdbc:derby:memory:bare;create=true", "datanucleus.schema.autoCreateAll": "true",
	}}).scene(t)
	requireError(t, s.commit(s.catalog, "us"), "gives no lock", "schematool")
	s.requireTable("", 1)
}
