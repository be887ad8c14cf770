package maintenance

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"unique"

	"sluice/sinks"
	"sluice/sinks/layout"
	"sluice/sinks/ledger"
	"sluice/sinks/receipt"
)

// File is a data file that a worker's receipt names.
type File struct {
	receipt.File
	ledger unique.Handle[string]
	end    sinks.Position // of its transaction
}

// Directory is a time directory with the files that workers have published in it, and below it.
type Directory struct {
	layout.Period
	Files []File
}

// current returns the directory's files that are neither merged nor expired. They are in the order that keeps
// each partition's records in theirs: the outputs of earlier merges, and then each ledger's files.
func (d *Directory) current(changes *ledger.Changes) (files []receipt.File) {
	for _, output := range changes.Outputs {
		if below, ok := strings.CutPrefix(output.Path, d.Dir); ok && strings.HasPrefix(below, "/") {
			files = append(files, output.File.File)
		}
	}
	slices.SortStableFunc(d.Files, func(f, g File) int {
		return cmp.Or(cmp.Compare(f.ledger.Value(), g.ledger.Value()), f.end.Compare(g.end))
	})
	for _, f := range d.Files {
		files = append(files, f.File)
	}
	return slices.DeleteFunc(files, func(f receipt.File) bool { return changes.Removed(f.Path) })
}

// Index is what the workers' receipts say of a sink's files.
type Index struct {
	periods     *layout.Periods
	directories map[string]*Directory

	// unnamed is, by topic, the offsets of receipts that no longer name their files. Every topic has a key.
	unnamed map[string][]offsetRange
}

type offsetRange struct {
	partition int32
	from, to  int64
}

// NewIndex returns an empty one.
func NewIndex(periods *layout.Periods) *Index {
	return &Index{periods: periods, directories: map[string]*Directory{}, unnamed: map[string][]offsetRange{}}
}

// ReadIndex reads all the receipts of the sink's consumer group. It leaves out the files that are merged or expired.
func (m *Maintainer) ReadIndex(ctx context.Context) (*Index, error) {
	periods, err := m.cfg.Layout.Periods()
	if err != nil {
		return nil, err
	}
	changes, err := m.Changes(ctx)
	if err != nil {
		return nil, err
	}
	index := NewIndex(periods)
	for _, output := range changes.Outputs {
		if period, ok := periods.PeriodOf(output.Path); ok && !changes.Removed(output.Path) {
			index.directory(period)
		}
	}
	return index, ledger.NewFeed(m.cfg.Root, m.cfg.Group).Next(ctx, func(id ledger.ID, r receipt.Receipt) {
		index.Add(id, r, func(f receipt.File) bool { return !changes.Removed(f.Path) })
	})
}

// Add takes in a receipt, and those of its data files that are wanted.
func (x *Index) Add(id ledger.ID, r receipt.Receipt, wanted func(receipt.File) bool) {
	if id.Replay == "" {
		ranges := x.unnamed[id.Topic]
		if from, to := r.Extent(); r.ID == "" {
			ranges = append(ranges, offsetRange{id.Number, from, to})
		}
		x.unnamed[id.Topic] = ranges
	}
	for _, f := range r.Files {
		if f.Dead || !wanted(f) {
			continue
		}
		if period, ok := x.periods.PeriodOf(f.Path); ok {
			d := x.directory(period)
			d.Files = append(d.Files, File{f, unique.Make(id.Name()), r.End()})
		}
	}
}

func (x *Index) directory(period layout.Period) *Directory {
	if x.directories[period.Dir] == nil {
		x.directories[period.Dir] = &Directory{Period: period}
	}
	return x.directories[period.Dir]
}

// Open adds a time directory, if the index lacks it.
func (x *Index) Open(period layout.Period) { x.directory(period) }

// Directory returns a time directory, which has no files if the index knows of none.
func (x *Index) Directory(period layout.Period) *Directory {
	return cmp.Or(x.directories[period.Dir], &Directory{Period: period})
}

// Has reports whether the index has a time directory.
func (x *Index) Has(dir string) bool { return x.directories[dir] != nil }

// Directories returns them all, oldest first.
func (x *Index) Directories() []*Directory {
	return slices.SortedFunc(maps.Values(x.directories), func(d, e *Directory) int { return comparePeriods(d.Period, e.Period) })
}

// Forget drops a time directory's files.
func (x *Index) Forget(dir string) { delete(x.directories, dir) }

func comparePeriods(p, q layout.Period) int {
	return cmp.Or(p.End.Compare(q.End), cmp.Compare(p.Dir, q.Dir))
}
