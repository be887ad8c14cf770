package maintenance

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"

	"sluice/sinks/receipt"
)

// RestoreOptions say how expiries are undone.
type RestoreOptions struct {
	DryRun bool

	// Register, if set, puts directories that are back into their table.
	Register func(ctx context.Context, dirs []string) error

	// Done is called for each expiry in the trash. One that is past Keep is not restored, as it would expire again at once.
	Done func(e Expired, restored bool)
}

// Restore moves the files in the trash back.
func (m *Maintainer) Restore(ctx context.Context, opts RestoreOptions) error {
	if !opts.DryRun {
		if err := m.PublishCommitted(ctx); err != nil { // an expiry gets its index last
			return err
		}
	}
	folders, err := m.listTrash(ctx)
	var dirs []string
	for _, folder := range folders {
		index, restored, failure := m.restore(ctx, folder, opts.DryRun)
		if errors.Is(failure, errNoIndex) {
			continue
		} else if failure != nil {
			err = fmt.Errorf("restoring %s: %w", m.cfg.Root.URL(folder), failure)
			break
		}
		if opts.Done(index.Totals, restored); restored {
			for _, move := range index.Moves {
				dirs = append(dirs, path.Dir(move.From))
			}
		}
	}
	if slices.Sort(dirs); opts.Register != nil && !opts.DryRun {
		err = errors.Join(err, opts.Register(ctx, slices.Compact(dirs)))
	}
	return err
}

// listTrash returns the folder of each expiry.
func (m *Maintainer) listTrash(ctx context.Context) (folders []string, err error) {
	hours, err := m.cfg.Root.List(ctx, m.trashFolder())
	for _, hour := range hours {
		expiries, err := m.cfg.Root.List(ctx, path.Join(m.trashFolder(), hour.Name))
		if err != nil {
			return nil, err
		}
		for _, e := range expiries {
			folders = append(folders, path.Join(m.trashFolder(), hour.Name, e.Name))
		}
	}
	return folders, err
}

// restore undoes one expiry, unless it is past Keep. It makes the moves backwards, so the marker comes last.
func (m *Maintainer) restore(ctx context.Context, folder string, dryRun bool) (index trashIndex, restored bool, err error) {
	if index, err = m.readIndex(ctx, folder); err != nil {
		return index, false, err
	}
	totals := index.Totals
	if restored = m.cfg.Keep == 0 || m.cfg.Now().Before(totals.End.Add(m.cfg.Keep)); !restored || dryRun {
		return index, restored, nil
	}
	// The folder is renamed first, so that a process which is still publishing the expiry can move nothing into it again.
	change := &receipt.Change{Discard: folder + "-undone"}
	change.Moves = []receipt.Move{{From: folder, To: change.Discard}}
	for _, move := range slices.Backward(index.Moves) {
		change.Moves = append(change.Moves, receipt.Move{From: path.Join(change.Discard, path.Base(move.To)), To: move.From})
		change.Restored.Add(receipt.DigestOf(move.From))
	}
	return index, true, m.claimed(ctx, func() error {
		// Before our claim, another process may have restored or deleted the folder.
		if _, err := m.readIndex(ctx, folder); err != nil {
			return err
		}
		_, err := m.commit(ctx, receipt.Receipt{ID: receipt.NewID(), Change: change, Records: -totals.Records, Dead: -totals.Dead, Uncounted: -totals.Uncounted}, nil)
		return err
	})
}

// errNoIndex is for the folder of an expiry that never committed, or that is restored or deleted already.
var errNoIndex = errors.New("the folder has no index")

func (m *Maintainer) readIndex(ctx context.Context, folder string) (index trashIndex, err error) {
	content, err := m.cfg.Root.ReadSmall(ctx, folder+"/"+indexName)
	if errors.Is(err, fs.ErrNotExist) {
		return index, errNoIndex
	} else if err != nil {
		return index, err
	}
	if err = json.Unmarshal(content, &index); index.Version > indexVersion {
		err = laterFormat(m.cfg.Root.URL(folder+"/"+indexName), index.Version)
	}
	return index, err
}
