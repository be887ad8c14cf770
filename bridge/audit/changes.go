package audit

import (
	"context"
	"fmt"
	"slices"

	"sluice/bridge/outputs"
	"sluice/internal/maintenance"
	"sluice/sinks/ledger"
	"sluice/sinks/receipt"
	"sluice/sinks/rootdir"
)

// The keeper merges and expires the files that the workers' receipts name. This file follows those changes.

// readChanges returns a sink's, or nil after a fault. It comes after the workers' receipts, so it covers all that is done to their files so far.
func (v *verification) readChanges(ctx context.Context, sink outputs.FileSink) *ledger.Changes {
	changes, err := ledger.ReadChanges(ctx, sink.Root, v.output.GroupID)
	if err != nil {
		v.addFault(Fault{Kind: Unreadable, File: sink.Root.URL(rootdir.KeeperFolder(v.output.GroupID)), Message: "reading the receipts of merges and expiries: " + err.Error()})
		return nil
	}
	return changes
}

func (v *verification) countExpired(changes *ledger.Changes) {
	if v.opts.Window.whole() {
		v.report.Expired += changes.ExpiredRecords
		v.report.ExpiredDead += changes.ExpiredDead
		v.report.ExpiredUncounted += changes.UncountedFiles
	}
}

// holders returns, once each, the files that hold the records of some files now.
func holders(files []namedFile, changes *ledger.Changes) (current []namedFile) {
	seen := map[string]bool{}
	for _, f := range files {
		holder, exists := changes.Holder(f.File)
		if exists && !seen[holder.Path] && !isBeingRestored(holder, changes) {
			seen[holder.Path], current = true, append(current, namedFile{holder, f.ledger, f.end})
		}
	}
	return current
}

func isBeingRestored(f rootdir.File, changes *ledger.Changes) bool {
	return slices.ContainsFunc(unpublishedMoves(changes), func(m receipt.Move) bool { return slices.Contains(f.Places(), m.To) })
}

func unpublishedMoves(changes *ledger.Changes) []receipt.Move {
	if r := changes.Unpublished; r != nil && r.Change != nil {
		return r.Change.Moves
	}
	return nil
}

// checkReturned makes a fault of each listed file that was merged before the listing.
func (v *verification) checkReturned(root *rootdir.Dir, changes *ledger.Changes, found map[string]int64) {
	for file := range found {
		if !changes.Merged(file) {
			continue
		}
		if delete(found, file); !slices.ContainsFunc(unpublishedMoves(changes), func(m receipt.Move) bool { return m.From == file }) {
			f := namedFile{File: rootdir.FileAt(file)}
			v.addFault(Fault{Kind: Duplicate, Range: f.offsets(), File: root.URL(file),
				Message: "the file was merged, and is here again; if the merged file is here too, jobs count its records twice"})
		}
	}
}

// checkStranded makes a fault of each folder of a merge's inputs that no transaction is at work on.
func (v *verification) checkStranded(ctx context.Context, root *rootdir.Dir, folders []string) error {
	if len(folders) == 0 {
		return nil
	}
	groups, err := root.Groups(ctx)
	if err != nil {
		return err
	}
	for _, group := range groups {
		changes, err := ledger.ReadChanges(ctx, root, group)
		if err != nil {
			return fmt.Errorf("reading the merges of consumer group %s: %w", group, err)
		} else if r := changes.Unpublished; r != nil && r.Change != nil {
			folders = slices.DeleteFunc(folders, func(folder string) bool { return folder == r.Change.Discard })
		}
	}
	for _, folder := range folders {
		if inputs, err := root.List(ctx, folder); err != nil {
			return err
		} else if len(inputs) > 0 {
			v.addFault(Fault{Kind: Stranded, File: root.URL(folder), Message: maintenance.LostOutput(root, folder).Error()})
		}
	}
	return nil
}
