package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"

	"sluice/sinks/format"
)

// Conflict is a reason why the store's new files and a stored one cannot be read as one table.
type Conflict struct {
	format.Conflict
	URL string // of one such file
}

// Conflicts holds the format against a sample of the files in the store's directories,
// whoever wrote them. It returns each conflict once, and changes nothing.
func (s *Store) Conflicts(ctx context.Context) ([]Conflict, error) {
	files, err := s.sampleFiles(ctx)
	if err != nil {
		return nil, err
	}
	return s.conflictsWith(ctx, files)
}

// RecentConflicts is Conflicts for the start of a worker, which must not take longer as files pile up.
// It takes the sample from a consumer group's receipts, and lists directories only if those name no file.
func (s *Store) RecentConflicts(ctx context.Context, group string) ([]Conflict, error) {
	files, err := s.sampleReceipts(ctx, group)
	if err != nil {
		return nil, err
	} else if len(files) == 0 {
		return s.Conflicts(ctx)
	}
	return s.conflictsWith(ctx, files)
}

func (s *Store) conflictsWith(ctx context.Context, files []string) (conflicts []Conflict, err error) {
	if len(files) == 0 {
		return nil, nil
	}
	ours, err := format.Describe(s.cfg.Format)
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		stored, err := s.describe(ctx, file)
		if errors.Is(err, format.ErrUnknownFile) || isOutOfReach(err) {
			continue
		} else if err != nil {
			return conflicts, err
		}
		_, bySluice := ParseStem(file)
		for _, c := range ours.Conflicts(stored) {
			// Spark writes int96 when it compacts files, and reads that beside any other.
			harmless := c.Cause == format.OtherTimestamps && !bySluice
			if !harmless && !slices.ContainsFunc(conflicts, func(known Conflict) bool { return known.Conflict == c }) {
				conflicts = append(conflicts, Conflict{c, s.URL(file)})
			}
		}
	}
	return conflicts, nil
}

// isOutOfReach reports whether a published file has been moved or closed to the sink, as its owner may do.
func isOutOfReach(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission)
}

func (s *Store) describe(ctx context.Context, file string) (format.Description, error) {
	r, err := s.fs.Open(ctx, path.Join(s.root, file))
	if err != nil {
		return format.Description{}, err
	}
	defer r.Close()
	seeker, ok := r.(io.ReadSeeker)
	if !ok {
		return format.Description{}, fmt.Errorf("%s: its file system cannot seek", s.URL(file))
	}
	return format.DescribeFile(file, seeker)
}
