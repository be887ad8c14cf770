package icebergtest

import (
	"bytes"
	"maps"
	"slices"

	"github.com/apache/iceberg-go"
	"github.com/parquet-go/parquet-go"

	"sluice/internal/iceberg/batches"
	"sluice/internal/iceberg/fileio"
	"sluice/internal/iceberg/snapshots"
)

// State returns the table beside its batches.
func (l *Lake) State() batches.State {
	l.T.Helper()
	state, catalogErr, err := l.Direct().ReadState(l.T.Context(), l.Direct().TableOf(Topic))
	l.Must(catalogErr)
	l.Must(err)
	return state
}

// Files returns the data files that the table holds.
func (l *Lake) Files() (files []iceberg.DataFile) {
	l.T.Helper()
	l.Must(l.State().Table.Live(l.T.Context(), snapshots.HoldsData, func(e iceberg.ManifestEntry) { files = append(files, e.DataFile()) }))
	return files
}

// Numbers returns the column n of those files, sorted. It applies no row-level deletes.
func (l *Lake) Numbers() (numbers []int64) {
	l.T.Helper()
	type row struct {
		N int64 `parquet:"n"`
	}
	for _, f := range l.Files() {
		content, err := fileio.Read(l.T.Context(), l.FS, f.FilePath())
		l.Must(err)
		rows, err := parquet.Read[row](bytes.NewReader(content), int64(len(content)))
		l.Must(err)
		for _, r := range rows {
			numbers = append(numbers, r.N)
		}
	}
	slices.Sort(numbers)
	return numbers
}

// WantRows requires that every wanted row is in the table once, for each reader, and that the snapshot's totals and the batches agree.
func (l *Lake) WantRows() {
	l.T.Helper()
	want := slices.Sorted(maps.Keys(l.Want))
	if got := l.Numbers(); !slices.Equal(got, want) {
		l.T.Fatalf("the table holds %v, want %v", got, want)
	}
	for name, read := range l.Servers.Readers {
		if got := slices.Sorted(slices.Values(read(l.T, l.Tables.Table))); !slices.Equal(got, want) {
			l.T.Fatalf("%s reads %v, want %v", name, got, want)
		}
	}
	state := l.State()
	if total, _ := snapshots.Count(state.Table.CurrentSnapshot(), snapshots.TotalRecords); total != int64(len(want)) {
		l.T.Errorf("the snapshot counts %d records, want %d", total, len(want))
	}
	account, err := state.Account(l.T.Context())
	l.Must(err)
	for _, r := range state.Batches {
		for _, f := range slices.Concat(r.Batch.Added, account.Outputs) {
			if fate := account.Fate(f.Path); fate != batches.InTable && fate != batches.Replaced {
				l.T.Errorf("%s has the fate %d", f.Path, fate)
			}
		}
	}
}
