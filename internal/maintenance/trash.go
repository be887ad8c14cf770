package maintenance

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"sluice/sinks/receipt"
	"sluice/sinks/rootdir"
)

// The trash has a folder for each hour of the file system's clock, and in that one for each
// expiry: its files under numbers, and an index that says where they were.
const (
	// TrashTime is the least for which expired files can be restored.
	TrashTime = 24 * time.Hour

	trashHour    = "2006-01-02T15"
	indexName    = "_index"
	indexVersion = 1
)

type trashIndex struct {
	Version   int            `json:"version"`
	Directory string         `json:"directory"` // below the root
	Totals    Expired        `json:"totals"`
	Moves     []receipt.Move `json:"moves"`
}

func (m *Maintainer) trashFolder() string { return rootdir.KeeperFolder(m.cfg.Group) + "/_expired" }

// moveToTrash expires some files of a directory, and adds what it has committed to done.
func (m *Maintainer) moveToTrash(ctx context.Context, dir string, files []ownFile, now clocks, done *Expired) error {
	for part := range slices.Chunk(files, mostMoves) {
		id, change := receipt.NewID(), &receipt.Change{}
		folder := fmt.Sprintf("%s/_%s/_%s", m.trashFolder(), now.stored.UTC().Format(trashHour), id)
		for i, f := range part {
			change.Moves = append(change.Moves, receipt.Move{From: f.Path, To: fmt.Sprintf("%s/_%d", folder, i)})
			change.Expired.Add(receipt.DigestOf(f.Path))
		}
		index := trashIndex{indexVersion, dir, Expired{Directory: done.Directory, End: done.End}, change.Moves}
		index.Totals.add(part)
		_, err := m.commit(ctx, receipt.Receipt{
			ID: id, Change: change, Files: []receipt.File{{Path: folder + "/" + indexName}},
			Records: index.Totals.Records, Dead: index.Totals.Dead, Uncounted: index.Totals.Uncounted,
		}, func(w io.Writer) error { return json.NewEncoder(w).Encode(index) })
		if err != nil {
			return err
		}
		done.add(part)
	}
	return nil
}

// emptyTrash deletes the hours that ended TrashTime ago. Each is a transaction, so that it cannot cross a Restore.
func (m *Maintainer) emptyTrash(ctx context.Context, now time.Time) error {
	hours, err := m.cfg.Root.List(ctx, m.trashFolder())
	if err != nil {
		return err
	}
	for _, e := range hours {
		if hour, err := time.Parse(trashHour, strings.TrimPrefix(e.Name, "_")); err != nil || now.Before(hour.Add(time.Hour+TrashTime)) {
			continue
		}
		folder := m.trashFolder() + "/" + e.Name
		err := m.claimed(ctx, func() error {
			_, err := m.commit(ctx, receipt.Receipt{ID: receipt.NewID(), Change: &receipt.Change{Discard: folder}}, nil)
			return err
		})
		if err != nil {
			return fmt.Errorf("deleting %s: %w", m.cfg.Root.URL(folder), err)
		}
	}
	return nil
}
