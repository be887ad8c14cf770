package conflict

import (
	"context"
	"path"
	"regexp"
	"slices"

	"sluice/sinks/ledger"
	"sluice/sinks/rootdir"
	"sluice/sinks/storage"
)

// A root may hold millions of files, so a sample is bounded.
const (
	sampledFiles    = 24
	sampleListings  = 300
	sampledLedgers  = 3  // whose files are sampled
	searchedLedgers = 32 // that are read to find so many that name files
)

// sampleReceipts returns some of the files that a group's receipts name in the sink's directories, from the newest to the oldest.
func (f Finder) sampleReceipts(ctx context.Context, group string) (files []string, err error) {
	ids, err := f.Ledgers.List(ctx, group)
	if err != nil {
		return nil, err
	}
	changes, err := ledger.ReadChanges(ctx, f.Root, group)
	if err != nil {
		return nil, err
	}
	found := 0
	for _, id := range spreadFirst(ids, sampledLedgers)[:min(len(ids), searchedLedgers)] {
		l, err := f.Ledgers.Read(ctx, id)
		if err != nil {
			return nil, err
		}
		var named []string
		for _, r := range l.Receipts {
			for _, file := range l.Files(r) {
				if file, exists := changes.Holder(file); exists && !file.Dead && f.Files.MatchString(file.Path) {
					named = append(named, file.Path)
				}
			}
		}
		named = slices.Compact(named) // many files may be merged into one
		share := min(len(named), sampledFiles/sampledLedgers)
		files = append(files, spreadFirst(named, share)[:share]...)
		if found += min(share, 1); found == sampledLedgers {
			break
		}
	}
	return files, nil
}

// sampleFiles returns some of the files in the sink's directories, spread evenly by name
// at each level. So it has the newest and the oldest of dated directories, and some between.
func (f Finder) sampleFiles(ctx context.Context) ([]string, error) {
	return (&sampler{root: f.Root, ours: f.Files}).below(ctx, "", sampledFiles)
}

type sampler struct {
	root     *rootdir.Dir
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

// list returns the files in one of the sink's data directories. Of any other directory it returns the subdirectories.
func (s *sampler) list(ctx context.Context, dir string) ([]storage.Entry, error) {
	if s.listings++; s.listings > sampleListings {
		return nil, nil
	}
	entries, err := s.root.Visible(ctx, dir)
	if isOutOfReach(err) {
		return nil, nil
	}
	holdsData := s.ours.MatchString(path.Join(dir, "file"))
	return slices.DeleteFunc(entries, func(e storage.Entry) bool { return e.Dir == holdsData }), err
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
