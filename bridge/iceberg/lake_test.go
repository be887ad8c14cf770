package iceberg_test

import (
	"context"
	"flag"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/iceberg-go"
	iceio "github.com/apache/iceberg-go/io"
	"github.com/apache/iceberg-go/table"

	"sluice/bridge/iceberg/icebergtest"
	"sluice/internal/iceberg/batches"
	"sluice/internal/iceberg/catalog"
	"sluice/internal/iceberg/fileio"
	"sluice/sinks/rootdir"
	"sluice/sinks/sinktest"
	"sluice/sinks/storage/localfs"
)

var oldHour, recentHour = icebergtest.OldHour, icebergtest.RecentHour

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.checks", "20") // each case writes a table; the command line may ask for more
	m.Run()
}

func localServers() *icebergtest.Servers {
	fs := localfs.New(localfs.Options{})
	return &icebergtest.Servers{
		FS: fs, Address: "file://", NewRoot: testing.TB.TempDir,
		NewCatalog: func(_ testing.TB, root *rootdir.Dir, around icebergtest.Around) catalog.Catalog {
			local := catalog.NewLocal(rootdir.New(fs, "file://", root.Path(".")))
			if around == nil {
				return local
			}
			return faultyCatalog{local, around}
		},
	}
}

// faultyCatalog makes each load and each commit one call.
type faultyCatalog struct {
	catalog.Catalog
	around icebergtest.Around
}

func (c faultyCatalog) call(method string, do func() (*catalog.Table, error)) (t *catalog.Table, err error) {
	if err := c.around(sinktest.Call{Method: method, Do: func() error { t, err = do(); return err }}); err != nil {
		return nil, err
	}
	return t, nil
}

func (c faultyCatalog) Load(ctx context.Context, ref catalog.Ref) (*catalog.Table, error) {
	return c.call("Load", func() (*catalog.Table, error) { return c.Catalog.Load(ctx, ref) })
}

func (c faultyCatalog) Commit(ctx context.Context, base *catalog.Table, r []table.Requirement, u []table.Update) (*catalog.Table, error) {
	return c.call("Commit", func() (*catalog.Table, error) { return c.Catalog.Commit(ctx, base, r, u) })
}

// lake is a local one, with iceberg-go's own transactions and scans as another engine.
type lake struct{ *icebergtest.Lake }

func newLake(t *testing.T) lake {
	t.Parallel()
	servers := localServers()
	servers.StartBroker(t)
	return lake{servers.NewLake(t)}
}

// localFiles takes a URL as it is written, as Java and Python do. The library's own unescapes it.
type localFiles struct{ iceio.LocalFS }

func (f localFiles) Open(url string) (iceio.File, error) { return os.Open(fileio.Path(url)) }

func (l lake) LoadTable(context.Context, table.Identifier) (*table.Table, error) {
	t := l.State().Table
	return table.New(strings.Split(t.Name, "."), t.Metadata, t.MetadataFile, func(context.Context) (iceio.IO, error) { return localFiles{}, nil }, l), nil
}

func (l lake) CommitTable(ctx context.Context, _ table.Identifier, r []table.Requirement, u []table.Update) (table.Metadata, string, error) {
	t, err := l.Direct().Catalog.Commit(ctx, l.State().Table.Table, r, u)
	if err != nil {
		return nil, "", err
	}
	return t.Metadata, t.MetadataFile, nil
}

func (l lake) open() *table.Table {
	t, _ := l.LoadTable(l.T.Context(), nil)
	return t
}

// change commits a transaction of the other engine.
func (l lake) change(do func(*table.Transaction) error) {
	l.T.Helper()
	tx := l.open().NewTransaction()
	l.Must(do(tx))
	_, err := tx.Commit(l.T.Context())
	l.Must(err)
}

func (l lake) setProperty(key, value string) {
	l.change(func(tx *table.Transaction) error { return tx.SetProperties(iceberg.Properties{key: value}) })
}

// deleteRow deletes with a file of position deletes, or by writing the row's file again.
func (l lake) deleteRow(n int64, mode string) {
	l.T.Helper()
	l.setProperty(table.WriteDeleteModeKey, mode)
	l.change(func(tx *table.Transaction) error {
		return tx.Delete(l.T.Context(), iceberg.EqualTo(iceberg.Reference("n"), n), nil)
	})
	delete(l.Want, n)
}

// scan applies row-level deletes.
func (l lake) scan(options ...table.ScanOption) (numbers []int64) {
	l.T.Helper()
	_, records, err := l.open().Scan(append(options, table.WithSelectedFields("n"))...).ToArrowRecords(l.T.Context())
	l.Must(err)
	for record, err := range records {
		l.Must(err)
		numbers = append(numbers, record.Column(0).(*array.Int64).Int64Values()...)
	}
	slices.Sort(numbers)
	return numbers
}

func (l lake) wantScanned() {
	l.T.Helper()
	if got, want := l.scan(), slices.Sorted(maps.Keys(l.Want)); !slices.Equal(got, want) {
		l.T.Fatalf("a scan finds %v, want %v", got, want)
	}
}

func (l lake) wantFiles(n int) {
	l.T.Helper()
	if files := l.Files(); len(files) != n {
		l.T.Fatalf("the table has %d files, want %d", len(files), n)
	}
}

// stored returns the files below the root whose paths begin and end so.
func (l lake) stored(prefix, suffix string) []string {
	return slices.DeleteFunc(l.Walk(), func(file string) bool {
		return !strings.HasPrefix(file, prefix) || !strings.HasSuffix(file, suffix) || strings.HasSuffix(file, "/")
	})
}

// fates counts those of the files that batches have added.
func (l lake) fates() map[batches.Fate]int {
	l.T.Helper()
	state := l.State()
	account, err := state.Account(l.T.Context())
	l.Must(err)
	fates := map[batches.Fate]int{}
	for _, r := range state.Batches {
		for _, f := range r.Batch.Added {
			fates[account.Fate(f.Path)]++
		}
	}
	return fates
}

func (l lake) wantFates(want map[batches.Fate]int) {
	l.T.Helper()
	if got := l.fates(); !maps.Equal(got, want) {
		l.T.Errorf("the files' fates are %v, want %v", got, want)
	}
}

// wantNoFault wants no fate that `verify` calls a fault, neither of an added file nor of a merge's output.
func (l lake) wantNoFault() {
	l.T.Helper()
	fates := l.fates()
	account, err := l.State().Account(l.T.Context())
	l.Must(err)
	for _, output := range account.Outputs {
		fates[account.Fate(output.Path)]++
	}
	if fates[batches.Absent]+fates[batches.Twice]+fates[batches.LeftOut] > 0 {
		l.T.Fatalf("the files' fates are %v", fates)
	}
}

func wantText(t testing.TB, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Errorf("got %q, want %q in it", got, want)
	}
}

// before returns an Around that does something once, before the first call of a method.
func before(method string, do func()) icebergtest.Around {
	return func(c sinktest.Call) error {
		if c.Method == method && do != nil {
			once := do
			do = nil
			once()
		}
		return c.Do()
	}
}
