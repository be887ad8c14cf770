package markers

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"sluice/sinks/receipt"
)

// A directory's dead letters are those of its records that lie in the dead folder. They are counted by
// file, and a file counts until a replay has moved it away. What that replay still cannot store is in a new file.

// Dead returns how many of the directory's records are dead letters.
func (d *Directory) Dead() (dead int64) {
	for _, letters := range d.deadFiles {
		dead += letters
	}
	return dead
}

// deadFileOf returns the path of a receipt's file of dead letters, if it has one.
func deadFileOf(r receipt.Receipt) (string, bool) {
	if i := slices.IndexFunc(r.Files, func(f receipt.File) bool { return f.Dead }); i >= 0 {
		return r.Files[i].Path, true
	}
	return "", false
}

func (b *board) addDead(file string, byDirectory map[string]int64) {
	for below, letters := range byDirectory {
		if dir, end, ok := b.periods.Of(below + "/"); ok {
			b.directory(dir, end).deadFiles[file] = letters
		}
	}
}

// readUnplaced counts the files whose receipts do not say where their letters belong.
func (b *board) readUnplaced(ctx context.Context) error {
	for ; len(b.unplaced) > 0; b.unplaced = b.unplaced[1:] {
		file := b.unplaced[0]
		byDirectory, err := b.store.DeadIn(ctx, b.group, file)
		if err != nil {
			return fmt.Errorf("counting the dead letters in %s: %w", b.store.URL(file), err)
		}
		b.addDead(file, byDirectory)
	}
	return nil
}

// recountDead drops the directory's files of dead letters that are gone, once the board has what their replays stored.
func (b *board) recountDead(ctx context.Context, d *Directory) error {
	for {
		maps.DeleteFunc(d.deadFiles, func(file string, _ int64) bool { return b.feed.Replayed(file) })
		gone, err := b.store.GoneDeadFiles(ctx, slices.Collect(maps.Keys(d.deadFiles)))
		if err != nil || len(gone) == 0 {
			return err
		}
		if err := b.follow(ctx); err != nil {
			return err
		}
		for _, file := range gone {
			delete(d.deadFiles, file)
		}
	}
}

// HeldByDead reports whether too few of a directory's records are stored for it to be marked.
func (c Settings) HeldByDead(d *Directory) bool {
	stored := d.Records()
	return 100*stored < int64(c.MinStoredPercent)*(stored+d.Dead())
}
