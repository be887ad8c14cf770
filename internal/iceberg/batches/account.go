package batches

import (
	"context"
	"errors"
	"slices"

	"github.com/apache/iceberg-go"

	"sluice/internal/iceberg/catalog"
	"sluice/internal/iceberg/snapshots"
	"sluice/sinks"
	"sluice/sinks/receipt"
	"sluice/sinks/rootdir"
)

// State is a table beside its keeper's batches, as `status` and `verify` see them. Reading it changes nothing, and may run beside a keeper.
type State struct {
	Table   snapshots.Table // has no Table if that is missing, or the catalog is away
	Batches []receipt.Receipt

	// InTable sums up the batches that the table has. While the catalog is away, those are all but the last.
	InTable receipt.Receipt

	group string
}

// ReadState returns the batches even with an error of the catalog. It reads the table first, so they cover all that the table has.
func ReadState(ctx context.Context, root *rootdir.Dir, group string, from catalog.Catalog, ref catalog.Ref) (s State, catalogErr, err error) {
	loaded, catalogErr := from.Load(ctx, ref)
	s = State{Table: snapshots.Table{Table: loaded, Root: root}, group: group}
	if s.Batches, err = Read(ctx, root, group, ref.Dir); err != nil {
		return s, catalogErr, err
	}
	if errors.Is(catalogErr, catalog.ErrNoTable) && len(s.Batches) == 0 {
		catalogErr = nil
	}
	n := max(len(s.Batches)-1, 0)
	if loaded != nil {
		published := Published(s.Table, group)
		for n = len(s.Batches); n > 0 && s.Batches[n-1].To > published && s.Batches[n-1].Batch.Table == loaded.TableUUID().String(); {
			n--
		}
	}
	s.InTable = Summarize(s.Batches[:n])
	return s, catalogErr, nil
}

// Waits reports whether the files of a ledger's receipt have yet to be added.
func (s State) Waits(ledger string, end sinks.Position) bool {
	return end.Compare(s.InTable.Batch.Through[ledger]) > 0
}

// HasAged reports whether the batch that had the files of a ledger's receipt is no longer kept.
func (s State) HasAged(ledger string, end sinks.Position) bool {
	return slices.ContainsFunc(s.Batches, func(r receipt.Receipt) bool { return r.Batch.Summary && end.Compare(r.Batch.Through[ledger]) <= 0 })
}

// Fate is what has become of a file that a batch has brought to its table.
type Fate int

// The fates.
const (
	Unknown   Fate = iota // no kept batch names the file
	InTable               // it is there, once
	Replaced              // sluice has merged it, or expired it
	Rewritten             // it is not there, and another writer has removed files since
	Absent                // it is not there, and nothing explains that
	LeftOut               // it could not be added
	Twice                 // the table lists it twice, or lists it although it was merged
)

// Account is the Fate of each file that the kept batches name.
type Account struct {
	Outputs []receipt.File    // of merges
	Reasons map[string]string // why a file was left out

	listed map[string]listing // by path below the root
	fates  map[string]Fate
}

// listing is what a table says of one of its files.
type listing struct {
	times         int
	size, records int64
}

// Account reads the table's manifests.
func (s State) Account(ctx context.Context) (*Account, error) {
	a := &Account{Reasons: map[string]string{}, listed: map[string]listing{}, fates: map[string]Fate{}}
	if s.Table.Table == nil {
		return a, nil
	}
	err := s.Table.Live(ctx, snapshots.HoldsData, func(e iceberg.ManifestEntry) {
		if file, ours := s.Table.Below(e.DataFile().FilePath()); ours {
			a.listed[file] = listing{a.listed[file].times + 1, e.DataFile().FileSizeBytes(), e.DataFile().Count()}
		}
	})
	if err != nil {
		return nil, err
	}
	// From the newest batch back, so that what came after a file is known when it is reached.
	foreign, replaced, expired := false, map[string]bool{}, map[receipt.Digest]bool{}
	wasReplaced := func(file string) bool { return replaced[file] || expired[receipt.DigestOf(file)] }
	wasLeft := func(input string) bool { return a.listed[input].times > 0 || wasReplaced(input) }
	settle := func(file string) {
		switch times := a.listed[file].times; {
		case times > 1, times == 1 && replaced[file]:
			a.fates[file] = Twice
		case times == 1:
			a.fates[file] = InTable
		case a.Reasons[file] != "":
			a.fates[file] = LeftOut
		case wasReplaced(file):
			a.fates[file] = Replaced
		case foreign:
			a.fates[file] = Rewritten
		default:
			a.fates[file] = Absent
		}
	}
	for i := len(s.Batches) - 1; i >= 0; i-- {
		r := s.Batches[i]
		for _, f := range r.Batch.LeftOut {
			a.Reasons[f.Path] = f.Reason
		}
		if r.To > s.InTable.To {
			continue
		} else if r.To == s.InTable.To {
			foreign = othersMayHaveRemoved(s.Table, s.group, r)
		}
		for _, f := range r.Batch.Added {
			settle(f.Path)
		}
		for j, output := range r.Files {
			// A merge that was void, or has been rolled back, leaves its inputs: in the table, or to a later merge or expiry.
			settle(output.Path)
			if fate := a.fates[output.Path]; fate != Rewritten && (fate != Absent || !slices.ContainsFunc(r.Batch.Merges[j], wasLeft)) {
				a.Outputs = append(a.Outputs, output)
				for _, input := range r.Batch.Merges[j] {
					replaced[input] = true
				}
			}
		}
		for digest := range r.Batch.Expired.All() {
			expired[digest] = true
		}
		foreign = foreign || r.Batch.Foreign
	}
	return a, nil
}

// Fate returns that of a file below the root.
func (a *Account) Fate(file string) Fate {
	if fate, named := a.fates[file]; named {
		return fate
	}
	return []Fate{Unknown, InTable, Twice}[min(a.listed[file].times, 2)]
}

// Agrees reports whether the table lists a file with the length and the count that it was written with.
func (a *Account) Agrees(f receipt.File) bool {
	return a.listed[f.Path].size == f.Size && a.listed[f.Path].records == f.Records
}
