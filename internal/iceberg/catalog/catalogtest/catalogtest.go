// Package catalogtest is the conformance suite of a catalog.Catalog.
package catalogtest

import (
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"sluice/internal/iceberg/catalog"
	"sluice/internal/iceberg/fileio"
	"sluice/sinks/rootdir"
)

// Subject is a catalog under test.
type Subject struct {
	Root *rootdir.Dir
	Open func(root *rootdir.Dir) catalog.Catalog // a new client, as another process would have
	Drop func(t *testing.T, ref catalog.Ref)     // forgets a table
}

// Run tests a catalog that has the database "default".
func Run(t *testing.T, s Subject) {
	t.Run("create", s.create)
	t.Run("snapshot", s.snapshot)
	t.Run("conflict", s.conflict)
	t.Run("race", s.race)
	t.Run("recreated", s.recreated)
	t.Run("old files", s.oldFiles)
	t.Run("gzip", s.gzip)
}

// NewRef names a table that does not exist.
func NewRef() catalog.Ref {
	name := "t_" + strings.ToLower(rand.Text()[:10])
	return catalog.Ref{Name: "default." + name, Dir: name}
}

// Definition is a partitioned table with nested columns and the given properties.
func Definition(properties iceberg.Properties) catalog.Definition {
	return catalog.Definition{
		Schema: iceberg.NewSchema(0,
			iceberg.NestedField{ID: 11, Name: "id", Type: iceberg.PrimitiveTypes.Int64, Required: true, Doc: "the key"},
			iceberg.NestedField{ID: 12, Name: "at", Type: iceberg.PrimitiveTypes.TimestampTz},
			iceberg.NestedField{ID: 13, Name: "Tags", Type: &iceberg.MapType{KeyID: 14, KeyType: iceberg.PrimitiveTypes.String, ValueID: 15,
				ValueType: &iceberg.ListType{ElementID: 16, Element: &iceberg.StructType{FieldList: []iceberg.NestedField{
					{ID: 17, Name: "price", Type: iceberg.DecimalTypeOf(9, 2)},
				}}}}},
		),
		Spec:       iceberg.NewPartitionSpec(iceberg.PartitionField{SourceIDs: []int{12}, FieldID: 1000, Name: "at_day", Transform: iceberg.DayTransform{}}),
		Properties: properties,
	}
}

// Set is the update of one property.
func Set(key, value string) []table.Update {
	return []table.Update{table.NewSetPropertiesUpdate(iceberg.Properties{key: value})}
}

// Append is a commit of a snapshot on main, which requires that main is still base's. Its manifest list does not exist.
func Append(base *catalog.Table) ([]table.Requirement, []table.Update) {
	s := &table.Snapshot{
		SnapshotID: time.Now().UnixNano(), SequenceNumber: base.LastSequenceNumber() + 1, TimestampMs: time.Now().UnixMilli(),
		ManifestList: base.Location() + "/metadata/snap-" + rand.Text() + ".avro", SchemaID: new(base.CurrentSchema().ID),
		Summary: &table.Summary{Operation: table.OpAppend, Properties: iceberg.Properties{"total-records": "7", "total-data-files": "1", "total-files-size": "900"}},
	}
	if parent := base.CurrentSnapshot(); parent != nil {
		s.ParentSnapshotID = &parent.SnapshotID
	}
	return []table.Requirement{table.AssertRefSnapshotID(table.MainBranch, s.ParentSnapshotID)},
		[]table.Update{table.NewAddSnapshotUpdate(s), table.NewSetSnapshotRefUpdate(table.MainBranch, s.SnapshotID, table.BranchRef, 0, 0, 0)}
}

// Must returns a function that takes a catalog's answer, and ends the test if it is an error.
func Must(t *testing.T) func(*catalog.Table, error) *catalog.Table {
	return func(got *catalog.Table, err error) *catalog.Table {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return got
	}
}

// MetadataFiles lists the metadata files in a table's folder.
func MetadataFiles(t *testing.T, root *rootdir.Dir, ref catalog.Ref) (names []string) {
	t.Helper()
	entries, err := root.List(t.Context(), ref.Dir+"/metadata")
	if err != nil {
		t.Fatal(err)
	}
	for _, e := range entries {
		if strings.HasSuffix(e.Name, ".json") {
			names = append(names, e.Name)
		}
	}
	return names
}

func (s Subject) open(t *testing.T) catalog.Catalog {
	c := s.Open(s.Root)
	t.Cleanup(c.Close)
	return c
}

func (s Subject) create(t *testing.T) {
	c, ref, must := s.open(t), NewRef(), Must(t)
	ref.Dir += "/a b"
	if _, err := c.Load(t.Context(), ref); !errors.Is(err, catalog.ErrNoTable) {
		t.Fatalf("loading a missing table: %v", err)
	}
	var (
		creators sync.WaitGroup
		made     [3]*catalog.Table
		errs     [3]error
	)
	for i := range made {
		creators.Go(func() {
			made[i], errs[i] = s.open(t).Create(t.Context(), ref, Definition(iceberg.Properties{"a": "b"}))
		})
	}
	creators.Wait()
	got := must(c.Load(t.Context(), ref))
	for i := range made {
		if must(made[i], errs[i]).TableUUID() != got.TableUUID() {
			t.Errorf("creator %d has another table", i)
		}
	}
	spec := got.PartitionSpec()
	if got.Version() != 2 || got.Location() != s.Root.URL(ref.Dir) || got.Properties()["a"] != "b" || got.Ref != ref ||
		got.CurrentSchema().Field(0).ID != 1 || spec.Field(0).SourceID() != 2 {
		t.Errorf("version %d at %s with %v, %v and %v", got.Version(), got.Location(), got.Properties(), got.CurrentSchema(), spec)
	}
	if _, err := fileio.Read(t.Context(), s.Root.FS(), got.MetadataFile); err != nil {
		t.Error(err)
	}
	if again := must(c.Create(t.Context(), ref, Definition(nil))); again.Metadata != got.Metadata {
		t.Error("a table that has not changed was made or parsed again")
	}
}

func (s Subject) snapshot(t *testing.T) {
	c, must := s.open(t), Must(t)
	base := must(c.Create(t.Context(), NewRef(), Definition(nil)))
	requirements, updates := Append(base)
	next := must(c.Commit(t.Context(), base, requirements, append(updates, Set("batch", "1")...)))
	got := must(s.open(t).Load(t.Context(), base.Ref))
	if got.MetadataFile != next.MetadataFile || got.Properties()["batch"] != "1" || !got.CurrentSnapshot().Equals(*next.CurrentSnapshot()) {
		t.Errorf("committed %s, and loaded %s with %v", next.MetadataFile, got.MetadataFile, got.Properties())
	}
	if base.CurrentSnapshot() != nil || base.Properties()["batch"] != "" {
		t.Error("the commit changed its base")
	}
	if same := must(c.Commit(t.Context(), next, nil, nil)); same.MetadataFile != next.MetadataFile {
		t.Errorf("a commit of nothing made %s", same.MetadataFile)
	}
}

func (s Subject) conflict(t *testing.T) {
	c, must := s.open(t), Must(t)
	base := must(c.Create(t.Context(), NewRef(), Definition(nil)))
	requirements, updates := Append(base)
	first := must(s.open(t).Commit(t.Context(), base, requirements, updates))
	for name, on := range map[string]*catalog.Table{"an old base": base, "a requirement that the base fails": first} {
		if _, err := c.Commit(t.Context(), on, requirements, Set("lost", "yes")); !errors.Is(err, catalog.ErrConflict) {
			t.Errorf("%s: %v", name, err)
		}
	}
	if got := must(c.Load(t.Context(), base.Ref)); got.MetadataFile != first.MetadataFile {
		t.Errorf("a refused commit made %s", got.MetadataFile)
	}
	if files := MetadataFiles(t, s.Root, base.Ref); len(files) != 2 {
		t.Errorf("two states have the files %v", files)
	}
}

// race has writers count in a property, as keepers count their batches.
func (s Subject) race(t *testing.T) {
	const writers, each = 3, 4
	ref := Must(t)(s.open(t).Create(t.Context(), NewRef(), Definition(nil))).Ref
	var group sync.WaitGroup
	for range writers {
		c := s.open(t)
		group.Go(func() {
			for done := 0; done < each; {
				base, err := c.Load(t.Context(), ref)
				if err == nil {
					requirements, updates := Append(base)
					_, err = c.Commit(t.Context(), base, requirements, append(updates, Set("n", strconv.Itoa(base.Properties().GetInt("n", 0)+1))...))
				}
				if err == nil {
					done++
				} else if !errors.Is(err, catalog.ErrConflict) {
					t.Error(err)
					return
				}
			}
		})
	}
	group.Wait()
	got := Must(t)(s.open(t).Load(t.Context(), ref))
	if n := got.Properties().GetInt("n", 0); n != writers*each || len(got.Snapshots()) != n {
		t.Errorf("%d commits left the count %d and %d snapshots", writers*each, n, len(got.Snapshots()))
	}
}

func (s Subject) recreated(t *testing.T) {
	c, must := s.open(t), Must(t)
	old := must(c.Create(t.Context(), NewRef(), Definition(nil)))
	s.Drop(t, old.Ref)
	if _, err := c.Commit(t.Context(), old, nil, Set("a", "b")); !errors.Is(err, catalog.ErrConflict) {
		t.Errorf("a commit to a dropped table: %v", err)
	}
	fresh := must(s.open(t).Create(t.Context(), old.Ref, Definition(nil)))
	if _, err := c.Commit(t.Context(), old, nil, Set("a", "b")); !errors.Is(err, catalog.ErrConflict) {
		t.Errorf("a commit to another table of the same name: %v", err)
	}
	if got := must(c.Load(t.Context(), old.Ref)); got.TableUUID() != fresh.TableUUID() || got.Properties()["a"] != "" {
		t.Errorf("loaded %s with %v, want %s", got.TableUUID(), got.Properties(), fresh.TableUUID())
	}
}

func (s Subject) oldFiles(t *testing.T) {
	c, must := s.open(t), Must(t)
	for enabled, want := range map[string]int{"": 3, "false": 5} {
		properties := iceberg.Properties{table.MetadataPreviousVersionsMaxKey: "2"}
		if enabled != "" {
			properties[table.MetadataDeleteAfterCommitEnabledKey] = enabled
		}
		now := must(c.Create(t.Context(), NewRef(), Definition(properties)))
		for i := range 4 {
			now = must(c.Commit(t.Context(), now, nil, Set("n", fmt.Sprint(i))))
		}
		if files := MetadataFiles(t, s.Root, now.Ref); len(files) != want {
			t.Errorf("with %v there are %v, want %d", properties, files, want)
		}
		for entry := range now.PreviousFiles() {
			if _, err := fileio.Read(t.Context(), s.Root.FS(), entry.MetadataFile); err != nil {
				t.Error(err)
			}
		}
	}
}

func (s Subject) gzip(t *testing.T) {
	c, must := s.open(t), Must(t)
	base := must(c.Create(t.Context(), NewRef(), Definition(iceberg.Properties{table.MetadataCompressionKey: "GZIP"})))
	must(c.Commit(t.Context(), base, nil, Set("a", "b")))
	got := must(s.open(t).Load(t.Context(), base.Ref))
	content, err := fileio.Read(t.Context(), s.Root.FS(), got.MetadataFile)
	if err != nil || !strings.HasSuffix(got.MetadataFile, ".gz.metadata.json") || !strings.HasPrefix(string(content), "\x1f\x8b") || got.Properties()["a"] != "b" {
		t.Errorf("%s begins with %.4q, and has %v: %v", got.MetadataFile, content, got.Properties(), err)
	}
}
