// Package conflict finds stored files that cannot be read as one table with the files that a sink writes now.
package conflict

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"regexp"
	"slices"

	"sluice/internal/rows"
	"sluice/sinks/format"
	"sluice/sinks/layout"
	"sluice/sinks/ledger"
	"sluice/sinks/rootdir"
)

// Conflict is a reason why a sink's new files and a stored one cannot be read as one table.
type Conflict struct {
	format.Conflict
	URL string // of one such file
}

// Finder compares a sink's format with a sample of stored files. It returns each conflict once, and changes nothing.
type Finder struct {
	Root    *rootdir.Dir
	Ledgers ledger.Receipts
	Files   *regexp.Regexp // matches the files in the sink's own directories
	Format  format.Format
	Rows    *rows.Mapper // may be nil
}

// InDirectories takes its sample from the sink's directories, whoever wrote the files.
func (f Finder) InDirectories(ctx context.Context) ([]Conflict, error) {
	files, err := f.sampleFiles(ctx)
	if err != nil {
		return nil, err
	}
	return f.conflictsWith(ctx, files)
}

// InReceipts takes its sample from a consumer group's receipts, so it takes no
// longer as files pile up. It lists directories only if the receipts name no file.
func (f Finder) InReceipts(ctx context.Context, group string) ([]Conflict, error) {
	files, err := f.sampleReceipts(ctx, group)
	if err != nil {
		return nil, err
	} else if len(files) == 0 {
		return f.InDirectories(ctx)
	}
	return f.conflictsWith(ctx, files)
}

func (f Finder) conflictsWith(ctx context.Context, files []string) (conflicts []Conflict, err error) {
	if len(files) == 0 {
		return nil, nil
	}
	ours, err := format.Describe(f.Format)
	guessed := false
	if err == nil && f.Rows != nil {
		guessed, err = f.Rows.WillGuessTypes(ctx)
	}
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		stored, err := f.describe(ctx, file)
		if errors.Is(err, format.ErrUnknownFile) || isOutOfReach(err) {
			continue
		} else if err != nil {
			return conflicts, err
		}
		_, _, bySluice := layout.SplitName(file)
		found := ours.Conflicts(stored)
		if len(found) == 0 && guessed && stored.IsTyped() {
			found = []format.Conflict{{Cause: format.UnknownTypes, Stored: "typed columns", New: "inferred types, which may be others"}}
		}
		for _, c := range found {
			// Spark writes int96 when it compacts files, and reads that beside any other.
			harmless := c.Cause == format.OtherTimestamps && !bySluice
			if !harmless && !slices.ContainsFunc(conflicts, func(known Conflict) bool { return known.Conflict == c }) {
				conflicts = append(conflicts, Conflict{c, f.Root.URL(file)})
			}
		}
	}
	return conflicts, nil
}

// isOutOfReach reports whether a published file has been moved, or made unreadable for the sink. Its owner may do either.
func isOutOfReach(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission)
}

func (f Finder) describe(ctx context.Context, file string) (format.Description, error) {
	r, err := f.Root.Open(ctx, rootdir.FileAt(file))
	if err != nil {
		return format.Description{}, err
	}
	defer r.Close()
	seeker, ok := r.(io.ReadSeeker)
	if !ok {
		return format.Description{}, fmt.Errorf("%s: its file system cannot seek", f.Root.URL(file))
	}
	return format.DescribeFile(file, seeker)
}
