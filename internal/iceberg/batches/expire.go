package batches

import (
	"context"
	"maps"
	"path"
	"slices"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"sluice/internal/iceberg/snapshots"
	"sluice/internal/maintenance"
	"sluice/sinks/receipt"
)

// pastCutoff chooses the files of the partitions that end by some time, whoever wrote them.
type pastCutoff struct {
	fields map[int32]snapshots.TimeField
	cutoff time.Time
}

func (p pastCutoff) mayBeIn(m iceberg.ManifestFile) bool {
	field, timed := p.fields[m.PartitionSpecID()]
	if !timed {
		return false
	}
	end, has := field.FirstEnd(m)
	return has && !end.After(p.cutoff)
}

func (p pastCutoff) end(f iceberg.DataFile) time.Time {
	_, end := p.fields[f.SpecID()].Period(f)
	return end
}

func (p pastCutoff) has(f iceberg.DataFile) bool {
	return !p.end(f).IsZero() && !p.end(f).After(p.cutoff)
}

// Due is the data files that a table has in the partitions which end by some time.
type Due struct {
	ByDirectory []maintenance.Expired // in order
	digests     receipt.Digests
	records     int64
}

// FindDue changes nothing. It reads only the manifests that may list such files.
func FindDue(ctx context.Context, t snapshots.Table, cutoff time.Time) (due Due, err error) {
	past, byDirectory := pastCutoff{t.TimeFields(), cutoff}, map[string]maintenance.Expired{}
	err = t.Live(ctx, func(m iceberg.ManifestFile) bool { return snapshots.HoldsData(m) && past.mayBeIn(m) }, func(e iceberg.ManifestEntry) {
		f := e.DataFile()
		if !past.has(f) {
			return
		}
		file, _ := t.Below(f.FilePath())
		due.digests.Add(receipt.DigestOf(file))
		due.records += f.Count()
		dir, _ := path.Split(f.FilePath())
		sum := byDirectory[dir]
		byDirectory[dir] = maintenance.Expired{
			Directory: dir[:max(len(dir)-1, 0)], End: past.end(f), Files: sum.Files + 1, Bytes: sum.Bytes + f.FileSizeBytes(), Records: sum.Records + f.Count(),
		}
	})
	for _, dir := range slices.Sorted(maps.Keys(byDirectory)) {
		due.ByDirectory = append(due.ByDirectory, byDirectory[dir])
	}
	return due, err
}

// Expire takes the partitions that end by some time out of the table, in one batch. Their files go with their last snapshot.
func (w *Writer) Expire(ctx context.Context, cutoff time.Time) (due Due, err error) {
	var committed Due
	err = w.caughtUp(ctx, func() error {
		if due, err = FindDue(ctx, w.table, cutoff); err != nil || len(due.digests) == 0 {
			return err
		}
		committed = due // if it is published at a later attempt, that finds nothing more
		return w.commit(ctx, receipt.Receipt{Records: due.records, Batch: &receipt.Batch{Cutoff: cutoff.UTC(), Expired: due.digests}}, nil)
	})
	return committed, err
}

// draftExpiry removes whole partitions as they are by now, with their row-level deletes. So no delete goes while its rows stay.
func (w *Writer) draftExpiry(ctx context.Context, p *publication, cutoff time.Time) error {
	past := pastCutoff{w.table.TimeFields(), cutoff}
	err := p.Remove(ctx, past.mayBeIn, past.has)
	p.operation = table.OpDelete
	p.outcome.ExpiredFiles, p.outcome.ExpiredRecords = p.Removed()
	return err
}
