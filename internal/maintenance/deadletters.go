package maintenance

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/internal/commitlog"
	"sluice/sinks/receipt"
	"sluice/sinks/rootdir"
)

// expireDeadLetters goes by the time of their commit. The letters of files that a replay has finished are not counted again.
func (m *Maintainer) expireDeadLetters(ctx context.Context, cutoff time.Time, now clocks, opts ExpireOptions) error {
	waiting, err := m.cfg.Root.DeadFiles(ctx)
	if err != nil {
		return err
	}
	replayed, err := m.cfg.Root.ReplayedFiles(ctx)
	if err != nil {
		return err
	}
	byFolder, ends := map[string][]ownFile{}, map[string]time.Time{}
	var unread error // one damaged file must not keep the others
	for i, file := range slices.Concat(waiting, replayed) {
		f, end, err := m.dueDeadFile(ctx, file, i >= len(waiting), cutoff)
		if errors.Is(err, rootdir.ErrOtherGroup) || errors.Is(err, fs.ErrNotExist) || err == nil && f.Path == "" {
			continue
		} else if err != nil {
			unread = fmt.Errorf("reading the dead letters in %s, which stay until it is mended or deleted: %w", m.cfg.Root.URL(string(file)), err)
			continue
		}
		folder := path.Dir(f.Path)
		if byFolder[folder] = append(byFolder[folder], f); end.After(ends[folder]) {
			ends[folder] = end
		}
	}
	for _, folder := range slices.Sorted(maps.Keys(byFolder)) {
		done := Expired{Directory: m.cfg.Root.URL(folder), End: ends[folder]}
		if opts.DryRun {
			done.add(byFolder[folder])
		} else if err := m.claimed(ctx, func() error { return m.expireDeadFolder(ctx, folder, byFolder[folder], now, &done) }); err != nil {
			return fmt.Errorf("expiring the dead letters in %s: %w", done.Directory, err)
		}
		opts.Done(folder, done)
	}
	return unread
}

func (m *Maintainer) expireDeadFolder(ctx context.Context, folder string, files []ownFile, now clocks, done *Expired) error {
	paths := make([]string, len(files))
	for i, f := range files {
		paths[i] = f.Path
	}
	gone, err := m.cfg.Root.Missing(ctx, paths) // another keeper may have expired them before our claim
	if err == nil {
		err = m.moveToTrash(ctx, folder, slices.DeleteFunc(slices.Clone(files), func(f ownFile) bool { return slices.Contains(gone, f.Path) }), now, done)
	}
	if err == nil {
		m.cfg.Root.RemoveEmpty(ctx, folder, rootdir.DeadFolder)
	}
	return err
}

// dueDeadFile returns a file that is past the cutoff, with its time, and else one without a path.
func (m *Maintainer) dueDeadFile(ctx context.Context, file rootdir.DeadFile, replayed bool, cutoff time.Time) (f ownFile, end time.Time, err error) {
	root := m.cfg.Root
	end, dated := file.HourEnd()
	if !dated {
		end, err = root.ModTime(ctx, string(file))
	}
	if err != nil || end.After(cutoff) {
		return f, end, err
	}
	if !replayed { // a replay that has begun counts its file as finished once that has moved
		if begun, err := commitlog.New(root, commitlog.OfReplay(m.cfg.Group, file.ID())).Head(ctx); begun != nil || err != nil {
			return f, end, err
		}
	}
	f.File = receipt.File{Path: string(file), Dead: true}
	err = root.ReadDead(ctx, m.cfg.Group, file, 0, func(*kgo.Record) error {
		if !replayed {
			f.Records++
		}
		return nil
	})
	if err == nil {
		f.Size, err = root.Size(ctx, rootdir.FileAt(f.Path))
	}
	return f, end, err
}
