package batches

import (
	"context"
	"errors"
	"slices"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"sluice/internal/iceberg/snapshots"
	"sluice/sinks/receipt"
)

// draftMerge puts a batch's outputs in place of their inputs. If another writer has removed
// an input since the batch was planned, or deleted a row of one, the batch is void for good.
func (w *Writer) draftMerge(ctx context.Context, p *publication, r receipt.Receipt) error {
	var inputs []smallFile
	for _, file := range slices.Concat(r.Batch.Merges...) {
		inputs = append(inputs, smallFile{File: receipt.File{Path: file}, after: r.Batch.InputsAfter})
	}
	live, err := mergeable(ctx, w.table, inputs)
	if p.void = len(live) < len(inputs); err != nil || p.void {
		return err
	}
	entries := map[string]iceberg.DataFile{}
	for _, f := range live {
		entries[f.Path] = f.entry
	}
	outputs := make([]iceberg.DataFile, len(r.Files))
	for i, f := range r.Files {
		outputs[i], err = w.table.DescribeMerged(ctx, f, entries[r.Batch.Merges[i][0]])
		if p.void = errors.As(err, new(*snapshots.UnusableError)); p.void {
			return nil
		} else if err != nil {
			return err
		}
	}
	for i, output := range outputs {
		if err := p.Add(ctx, output); err != nil {
			return err
		}
		w.noteIfSmall(p, r.Files[i], output)
	}
	p.operation, p.outcome.MergeInputs, p.outcome.MergeOutputs = table.OpReplace, int64(len(inputs)), int64(len(outputs))
	return p.Remove(ctx, mayHold(inputs), func(f iceberg.DataFile) bool {
		file, ours := w.table.Below(f.FilePath())
		return ours && entries[file] != nil
	})
}

// deleteVoidOutputs follows a batch that the table has. It goes by the batch's snapshot, so it knows the outcome of a commit whose answer was lost.
func (w *Writer) deleteVoidOutputs(ctx context.Context, r receipt.Receipt) error {
	if len(r.Files) == 0 || w.voided == r.ID || !slices.ContainsFunc(w.table.Snapshots(), func(s table.Snapshot) bool {
		return numberOf(&s, w.cfg.Group) == r.To && snapshots.Note(&s, voidKey) != ""
	}) {
		return nil
	}
	w.small = nil
	outputs, err := w.unreferenced(ctx, r.Files) // a batch that is published a second time is void, since its outputs are in the table
	if err != nil {
		return err
	}
	var urls []string
	for _, f := range outputs {
		urls = append(urls, w.table.URL(f.Path))
	}
	if err = w.table.Delete(ctx, urls); err == nil {
		w.voided = r.ID
	}
	return err
}
