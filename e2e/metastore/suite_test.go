package metastore_test

import (
	"testing"

	"sluice/deployments/local"
	"sluice/e2e/harness"
)

func TestHive3(t *testing.T) { runSuite(t, local.Hive3) }

// runSuite runs every test on one version of the metastore.
func runSuite(t *testing.T, version string) {
	t.Run("tables", func(t *testing.T) {
		// Its pattern stands for a database that cannot store some character.
		properties := map[string]string{"hive.metastore.partition.name.whitelist.pattern": "(?s)[^!]*"}
		m := server{harness.StartMetastore(t, local.MetastoreOptions{Version: version, Properties: properties}), version}
		for _, test := range []struct {
			name string
			run  func(*scene)
		}{
			{"each format", createsEachFormat},
			{"missing database", needsItsDatabase},
			{"columns grow", columnsGrow},
			{"structs grow", structsGrow},
			{"partitions heal", partitionsHeal},
			{"too long", longSchemasAreReported},
			{"no keys", tableWithoutKeys},
			{"misfits", misfitsAreLeftAlone},
			{"partitions", partitionsComeAndGo},
			{"odd values", oddValuesAreKept},
			{"refused directories", refusedDirectoriesStopNoOthers},
			{"many partitions", manyPartitions},
			{"two callers", twoCallersAtOnce},
			{"overtaken", anOvertakenCallerUndoesNothing},
			{"failover", failsOver},
			{"hang", hangsEnd},
			{"wrong settings", plainServerWithWrongSettings},
			{"restart", survivesARestart},
		} {
			t.Run(test.name, func(t *testing.T) { test.run(m.scene(t)) })
		}
	})
	t.Run("properties in a CLOB", func(t *testing.T) { // which the database cannot compare, as a conditional change needs
		columnsGrow(server{harness.StartMetastore(t, local.MetastoreOptions{Version: version, CLOBs: true}), version}.scene(t))
	})
	t.Run("TLS", func(t *testing.T) { speaksTLS(t, version) })
	t.Run("Kerberos", func(t *testing.T) { speaksKerberos(t, version) })
}
