package iceberg

import (
	"context"
	"errors"
	"time"

	"sluice/bridge/tables"
	"sluice/internal/iceberg/batches"
	"sluice/internal/iceberg/catalog"
	"sluice/internal/iceberg/snapshots"
	"sluice/sinks/ledger"
	"sluice/sinks/receipt"
)

// Status holds the tables of some topics against the sink's receipts. It changes nothing.
func (s *Sink) Status(ctx context.Context, topics []string) ([]tables.Status, error) {
	refs, err := s.TablesOf(ctx, topics)
	if err != nil {
		return nil, err
	}
	all, states, lacks := make([]tables.Status, len(refs)), map[catalog.Ref]batches.State{}, map[catalog.Ref]*waiting{}
	asking := *s
	for i, ref := range refs {
		began := time.Now()
		state, catalogErr, err := asking.ReadState(ctx, ref)
		if err != nil {
			return nil, err
		}
		if catalogErr != nil && time.Since(began) >= leastProbeTime { // one time-out is enough
			asking.Catalog = awayCatalog{s.Catalog, catalogErr}
		}
		all[i], states[ref], lacks[ref] = s.describe(ref, state, catalogErr), state, &waiting{}
	}
	tableOf := s.FileSorter()
	err = ledger.NewFeed(s.Root, s.GroupID).Next(ctx, func(id ledger.ID, r receipt.Receipt) {
		for _, f := range r.Files {
			if ref, ok := tableOf(f); ok && lacks[ref] != nil && states[ref].Waits(id.Folder(), r.End()) {
				lacks[ref].add(r.Time, f)
			}
		}
	})
	for i, ref := range refs {
		all[i].BehindSeconds = lacks[ref].age().Round(time.Millisecond).Seconds()
		all[i].Iceberg.WaitingFiles, all[i].Iceberg.WaitingRecords = lacks[ref].files, lacks[ref].records
	}
	return all, err
}

func (s *Sink) describe(ref catalog.Ref, state batches.State, catalogErr error) tables.Status {
	row := tables.Status{Sink: s.Name, Table: ref.Name, Exists: state.Table.Table != nil, Iceberg: &tables.IcebergStatus{Batch: state.InTable.To}}
	if errors.Is(catalogErr, catalog.ErrNoTable) {
		catalogErr = s.vanished(ref)
	}
	if catalogErr != nil {
		row.Error = catalogErr.Error()
	}
	for _, r := range state.Batches {
		row.Iceberg.LeftOutFiles += len(r.Batch.LeftOut)
	}
	if row.Exists {
		row.Iceberg.CompleteThrough = batches.Complete(state.Table, s.GroupID)
		row.Iceberg.Files, _ = snapshots.Count(state.Table.CurrentSnapshot(), snapshots.TotalFiles)
		row.Iceberg.Records, _ = snapshots.Count(state.Table.CurrentSnapshot(), snapshots.TotalRecords)
	}
	return row
}

// awayCatalog is one that has just failed to answer.
type awayCatalog struct {
	catalog.Catalog
	err error
}

func (c awayCatalog) Load(context.Context, catalog.Ref) (*catalog.Table, error) { return nil, c.err }
