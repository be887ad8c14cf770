package store

import (
	"context"
	"path"
	"regexp"
	"slices"
	"strings"

	"sluice/sinks/storage"
)

// A root may hold millions of files, so a sample is bounded.
const (
	sampledFiles   = 24
	sampleListings = 300
	sampledTrails  = 3  // that name files
	sampleLedgers  = 32 // that are read in search of those
)

// sampleReceipts returns some of the files that a group's receipts name in the store's directories, from the newest to the oldest.
func (s *Store) sampleReceipts(ctx context.Context, group string) (files []string, err error) {
	trails, err := s.Trails(ctx, group)
	if err != nil {
		return nil, err
	}
	ours, found := s.FilePattern(), 0
	for _, t := range spreadFirst(trails, sampledTrails)[:min(len(trails), sampleLedgers)] {
		l, err := s.Ledger(ctx, t)
		if err != nil {
			return nil, err
		}
		var named []string
		for _, r := range l.Receipts {
			for _, f := range r.Files {
				if !f.Dead && ours.MatchString(f.Path) {
					named = append(named, f.Path)
				}
			}
		}
		share := min(len(named), sampledFiles/sampledTrails)
		files = append(files, spreadFirst(named, share)[:share]...)
		if found += min(share, 1); found == sampledTrails {
			break
		}
	}
	return files, nil
}

// sampleFiles returns some of the files in the store's directories, spread evenly by name
// at each level. So it has the newest and the oldest of dated directories, and some between.
func (s *Store) sampleFiles(ctx context.Context) ([]string, error) {
	return (&sampler{store: s, ours: s.FilePattern()}).below(ctx, "", sampledFiles)
}

type sampler struct {
	store    *Store
	ours     *regexp.Regexp
	listings int
}

// below returns up to n files.
func (s *sampler) below(ctx context.Context, dir string, n int) (files []string, err error) {
	entries, err := s.list(ctx, dir)
	if err != nil {
		return nil, err
	}
	spread := min(n, len(entries))
	for i, e := range spreadFirst(entries, spread) {
		wanted := n - len(files)
		if wanted == 0 {
			break
		}
		found := []string{path.Join(dir, e.Name)}
		if e.Dir {
			if found, err = s.below(ctx, found[0], wanted/max(spread-i, 1)); err != nil {
				return nil, err
			}
		}
		files = append(files, found...)
	}
	return files, nil
}

// list returns the files of a directory that the layout can make, and the directories in any other.
func (s *sampler) list(ctx context.Context, dir string) ([]storage.Entry, error) {
	if s.listings++; s.listings > sampleListings {
		return nil, nil
	}
	entries, err := s.store.fs.List(ctx, path.Join(s.store.root, dir))
	isAnotherRoot := dir != "" && slices.ContainsFunc(entries, func(e storage.Entry) bool { return e.Name == stateFolder })
	if isOutOfReach(err) || isAnotherRoot {
		return nil, nil
	}
	holdsData := s.ours.MatchString(path.Join(dir, "file"))
	return slices.DeleteFunc(entries, func(e storage.Entry) bool {
		return strings.HasPrefix(e.Name, "_") || strings.HasPrefix(e.Name, ".") || e.Dir == holdsData
	}), err
}

// spreadFirst orders entries from the last to the first: n at even distances, and then the
// others, which stand in for those that hold too few files.
func spreadFirst[E any](entries []E, n int) []E {
	var chosen, others []E
	for i, e := range slices.Backward(entries) {
		if last := len(entries) - 1; i == last-len(chosen)*last/max(n-1, 1) && len(chosen) < n {
			chosen = append(chosen, e)
		} else {
			others = append(others, e)
		}
	}
	return append(chosen, others...)
}
