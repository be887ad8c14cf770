package batches

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/apache/iceberg-go"

	"sluice/internal/iceberg/snapshots"
	"sluice/sinks/receipt"
)

const (
	// crowded is how many small files make a partition worth a merge before it is complete.
	crowded = 64

	// A file is not written again for others that together have under a leastGrowth-th of its size, but once when its partition is complete.
	leastGrowth = 4
)

// smallFile is one that a merge may take: it is small, and a kept batch has its checksum.
type smallFile struct {
	receipt.File
	entry iceberg.DataFile // without statistics; a partition does not keep it
	after int64            // a sequence number below its own
}

// partition is one that has small files.
type partition struct {
	start, end time.Time // zero if it has no period

	files    []smallFile // oldest first
	tried    int         // how many the last merge left
	finished bool        // it was merged when it was complete
}

// smallFiles is a table's, by snapshots.PartitionKey. Others may have removed some since, so each merge looks again.
type smallFiles struct{ partitions map[string]*partition }

func (w *Writer) isSmall(f receipt.File) bool { return f.Size < w.cfg.TargetSize/4 }

func (w *Writer) noteIfSmall(p *publication, f receipt.File, entry iceberg.DataFile) {
	if w.small != nil && w.isSmall(f) {
		p.small = append(p.small, smallFile{f, iceberg.DataFileWithoutColumnStats(entry), w.table.LastSequenceNumber()})
	}
}

func (s *smallFiles) add(t snapshots.Table, files []smallFile) {
	fields := t.TimeFields()
	for _, f := range files {
		key := snapshots.PartitionKey(f.entry)
		if s.partitions[key] == nil {
			s.partitions[key] = &partition{}
			if field, timed := fields[f.entry.SpecID()]; timed {
				s.partitions[key].start, s.partitions[key].end = field.Period(f.entry)
			}
		}
		f.entry = nil
		s.partitions[key].files = append(s.partitions[key].files, f)
	}
}

// findSmall returns the files of some batches that are small and in the table.
func findSmall(ctx context.Context, t snapshots.Table, batches []receipt.Receipt, isSmall func(receipt.File) bool) (*smallFiles, error) {
	var files []smallFile
	for _, r := range batches {
		for _, f := range slices.Concat(r.Batch.Added, r.Files) {
			if isSmall(f) && r.Batch.Table == t.TableUUID().String() {
				files = append(files, smallFile{File: f, after: r.Batch.Sequence})
			}
		}
	}
	files, err := mergeable(ctx, t, files)
	s := &smallFiles{map[string]*partition{}}
	s.add(t, files)
	return s, err
}

// mergeable returns, in order and with their entries, those of some files that the table holds and that no row-level delete touches.
// A file that is given twice is returned once, so a merge that would repeat its rows is void.
func mergeable(ctx context.Context, t snapshots.Table, files []smallFile) ([]smallFile, error) {
	if len(files) == 0 {
		return nil, nil
	}
	deletes, err := t.Deletes(ctx)
	if err != nil {
		return nil, err
	}
	files, byPath := slices.Clone(files), map[string]*smallFile{}
	for i := range files {
		files[i].entry, byPath[files[i].Path] = nil, &files[i]
	}
	err = t.Live(ctx, mayHold(files), func(e iceberg.ManifestEntry) {
		if file, ours := t.Below(e.DataFile().FilePath()); ours && byPath[file] != nil && !deletes.Touch(e) {
			byPath[file].entry = iceberg.DataFileWithoutColumnStats(e.DataFile())
		}
	})
	return slices.DeleteFunc(files, func(f smallFile) bool { return f.entry == nil }), err
}

// mayHold returns a test for the manifests that are new enough to list any of some files.
func mayHold(files []smallFile) func(iceberg.ManifestFile) bool {
	after := int64(math.MaxInt64)
	for _, f := range files {
		after = min(after, f.after)
	}
	return func(m iceberg.ManifestFile) bool { return snapshots.HoldsData(m) && m.SequenceNum() > after }
}

// Rule says which of a partition's small files to merge, if any, and whether the partition is then finished.
type Rule struct {
	choose func(*partition) (files []smallFile, finishes bool)
}

// WhenComplete merges a partition once it is complete, or crowded.
func WhenComplete(complete time.Time) Rule {
	return Rule{func(p *partition) ([]smallFile, bool) {
		isComplete := !p.end.IsZero() && !p.end.After(complete)
		switch {
		case isComplete && !p.finished:
			return p.files, true
		case isComplete && len(p.files) > p.tried, len(p.files) >= p.tried+crowded:
			return withoutLargest(p.files), isComplete
		}
		return nil, false
	}}
}

// Once merges each partition that is chosen by its period. One that has none has zero times.
func Once(chosen func(start, end time.Time) bool) Rule {
	return Rule{func(p *partition) ([]smallFile, bool) {
		if p.finished || !chosen(p.start, p.end) {
			return nil, false
		}
		return p.files, true
	}}
}

func withoutLargest(files []smallFile) []smallFile {
	var total int64
	for _, f := range files {
		total += f.Size
	}
	left := map[string]bool{}
	for _, f := range slices.SortedFunc(slices.Values(files), func(a, b smallFile) int { return cmp.Compare(b.Size, a.Size) }) {
		if total -= f.Size; f.Size <= leastGrowth*total {
			break
		}
		left[f.Path] = true
	}
	return slices.DeleteFunc(slices.Clone(files), func(f smallFile) bool { return left[f.Path] })
}

// oldestFirst returns the partitions by their ends.
func (s *smallFiles) oldestFirst() (all []*partition) {
	for _, key := range slices.Sorted(maps.Keys(s.partitions)) {
		all = append(all, s.partitions[key])
	}
	slices.SortStableFunc(all, func(p, q *partition) int { return p.end.Compare(q.end) })
	return all
}
