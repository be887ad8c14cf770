package catalogs_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	hms "github.com/beltran/gohive/hive_metastore"

	"sluice/deployments/local"
	"sluice/e2e/harness"
	"sluice/internal/iceberg/catalog"
	"sluice/internal/iceberg/catalog/catalogtest"
	"sluice/internal/metastore"
	"sluice/sinks/rootdir"
)

func TestHive3(t *testing.T) { startHive(t, local.MetastoreOptions{Version: local.Hive3}).runSuite(t) }

// hiveServer is a metastore that tests share, and the version of its Hive.
type hiveServer struct {
	*harness.Metastore
	version string
}

func startHive(t *testing.T, o local.MetastoreOptions) hiveServer {
	return hiveServer{harness.StartMetastore(t, o), o.Version}
}

type hiveScene struct {
	scene
	server hiveServer
}

func openHive(root *rootdir.Dir, addr string, callTimeout, lockTimeout time.Duration) catalog.Catalog {
	client, err := metastore.New(metastore.Options{Addresses: []string{addr}, Timeout: callTimeout})
	if err != nil {
		panic(err)
	}
	return catalog.NewHive(root, client, lockTimeout)
}

func (m hiveServer) open(root *rootdir.Dir) catalog.Catalog {
	return openHive(root, m.Addr, harness.Patience, time.Hour)
}

func (m hiveServer) scene(t *testing.T) hiveScene { return hiveScene{newScene(t, m.open), m} }

func (m hiveServer) conforms(t *testing.T) {
	catalogtest.Run(t, catalogtest.Subject{Root: rootAt(t.TempDir()), Open: m.open, Drop: func(t *testing.T, ref catalog.Ref) {
		m.Do(t, func(c *hms.ThriftHiveMetastoreClient) error {
			return c.DropTable(t.Context(), "default", nameOf(ref), false)
		})
	}})
}

func nameOf(ref catalog.Ref) string { return strings.TrimPrefix(ref.Name, "default.") }

func (m hiveServer) runSuite(t *testing.T) {
	t.Run("conforms", m.conforms)
	for _, test := range []struct {
		name string
		run  func(hiveScene)
	}{
		{"entry", entryIsJavas},
		{"columns", columnsFollow},
		{"unfit", othersAreRefused},
		{"unlocked", commitsWithoutLock},
		{"foreign lock", foreignLockStays},
		{"cancelled", cancelledWaiterUnlocks},
		{"lost answers", lostAnswersLeaveNoLock},
		{"late request", lateRequestKeepsItsLock},
		{"dead writers", deadWritersLocksAreBroken},
		{"dead after commit", finishedLockIsBrokenAtOnce},
		{"frozen holder", frozenHolderDoesNotCommit},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(m.scene(t)) })
	}
}

func entryIsJavas(s hiveScene) {
	requirements, updates := catalogtest.Append(s.base)
	long := iceberg.Properties{"short": "kept", "long": strings.Repeat("x", 40_000), strings.Repeat("k", 300): "v", "gone": "soon", "gc.enabled": "true"}
	first := s.must(s.catalog.Commit(s.Context(), s.base, requirements, append(updates, table.NewSetPropertiesUpdate(long))))
	last := s.must(s.catalog.Commit(s.Context(), first, nil, []table.Update{table.NewRemovePropertiesUpdate([]string{"gone"})}))

	entry := s.server.Table(s, s.base.Name)
	for key, want := range map[string]string{
		"EXTERNAL": "TRUE", "table_type": "ICEBERG", "metadata_location": last.MetadataFile, "previous_metadata_location": first.MetadataFile,
		"uuid": last.TableUUID().String(), "current-snapshot-id": fmt.Sprint(last.CurrentSnapshot().SnapshotID), "snapshot-count": "1",
		"numRows": "7", "numFiles": "1", "totalSize": "900", "short": "kept", "long": "", "gone": "", "external.table.purge": "",
	} {
		if got := entry.Parameters[key]; got != want {
			s.Errorf("%s is %.100q, want %q", key, got, want)
		}
	}
	if entry.TableType != "EXTERNAL_TABLE" || !strings.Contains(entry.Parameters["default-partition-spec"], `"at_day"`) ||
		!strings.Contains(last.MetadataFile, "/metadata/00002-") || len(last.Properties()["long"]) != 40_000 {
		s.Errorf("%s has the entry %v", last.MetadataFile, entry)
	}
	s.requireLocks(0)
}

func columnsFollow(s hiveScene) {
	requireColumns := func(want ...string) {
		s.Helper()
		if got := s.server.Columns(s, s.base.Name); !slices.Equal(got, want) {
			s.Fatalf("the columns are %q, want %q", got, want)
		}
	}
	change := func(fields ...iceberg.NestedField) {
		now := s.load()
		schema := iceberg.NewSchema(now.CurrentSchema().ID+1, fields...)
		s.must(s.catalog.Commit(s.Context(), now, nil, []table.Update{table.NewAddSchemaUpdate(schema), table.NewSetCurrentSchemaUpdate(-1)}))
		if got := s.load().CurrentSchema(); !got.Equals(schema) {
			s.Fatalf("the schema is %v, want %v", got, schema)
		}
	}
	const tags = "tags map<string,array<struct<price:decimal(9,2)>>>"
	requireColumns("id bigint", "at timestamp", tags)

	fields := append(s.base.CurrentSchema().Fields(), iceberg.NestedField{ID: 20, Name: "ok", Type: iceberg.PrimitiveTypes.Bool, Doc: strings.Repeat("long ", 100)})
	change(fields...)
	requireColumns("id bigint", "at timestamp", tags, "ok boolean")

	change(fields[0], fields[1], fields[3]) // to the metastore, a map becomes a boolean
	requireColumns("id bigint", "at timestamp", tags, "ok boolean")
}

func othersAreRefused(s hiveScene) {
	s.refusesMisplaced(s.server.open)
	for words, change := range map[string]func(*hms.Table){
		"a Hive table": func(t *hms.Table) { delete(t.Parameters, "table_type") },
		"a view":       func(t *hms.Table) { t.TableType, t.Parameters, t.Sd.Location = "VIRTUAL_VIEW", nil, "" },
		"encrypted":    func(t *hms.Table) { t.Parameters["encryption.key-id"] = "key" },
		"not on the file system": func(t *hms.Table) {
			t.Parameters["metadata_location"] = "other:///00000-a.metadata.json"
		},
	} {
		other, ref := s.server.Table(s, s.base.Name), catalog.Ref{Name: catalogtest.NewRef().Name, Dir: s.base.Dir}
		other.TableName, other.ID = nameOf(ref), nil
		change(other)
		s.server.Do(s, func(c *hms.ThriftHiveMetastoreClient) error { return c.CreateTable(s.Context(), other) })
		_, err := s.catalog.Create(s.Context(), ref, catalogtest.Definition(nil))
		requireUnfit(s, err, words)
	}
	s.requireTable("", 1)
}
