package ledger

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"

	"sluice/sinks"
	"sluice/sinks/receipt"
	"sluice/sinks/rootdir"
)

const progressVersion = 1

// Progress says which receipts a keeper is done with. Workers age no others, and a new keeper goes on from there.
// An older Progress is never wrong, so of two keepers either may write last.
type Progress struct {
	Version int `json:"version"`

	// Work describes what the keeper does with receipts. Progress in other work does not count.
	Work string `json:"work"`

	// Through is, by a ledger's folder, the position up to which all is done.
	Through map[string]sinks.Position `json:"through"`
}

// NewProgress returns that of a keeper which has done nothing yet.
func NewProgress(work string) Progress {
	return Progress{progressVersion, work, map[string]sinks.Position{}}
}

// ProgressFile returns where a consumer group's Progress lies, as JSON.
func ProgressFile(group string) string { return rootdir.KeeperFolder(group) + "/_progress" }

// ReadProgress returns how far a consumer group's keeper has come in some work. A damaged file counts as none: the work is done again.
func ReadProgress(ctx context.Context, root *rootdir.Dir, group, work string) (Progress, error) {
	content, err := root.ReadSmall(ctx, ProgressFile(group))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return NewProgress(work), err
	}
	var p Progress
	switch err := json.Unmarshal(content, &p); {
	case p.Version > progressVersion:
		return NewProgress(work), fmt.Errorf("%s has version %d of its format, which a later sluice wrote; upgrade this one", root.URL(ProgressFile(group)), p.Version)
	case err != nil || p.Work != work || p.Through == nil:
		return NewProgress(work), nil
	}
	return p, nil
}

// WriteProgress replaces a consumer group's.
func WriteProgress(ctx context.Context, root *rootdir.Dir, group string, p Progress) error {
	content, err := json.Marshal(p)
	if err == nil {
		err = root.WriteState(ctx, group, ProgressFile(group), content)
	}
	if err != nil {
		return fmt.Errorf("saving the keeper's progress: %w", err)
	}
	return nil
}

// Covers reports whether the keeper is done with a receipt.
func (p Progress) Covers(id ID, r receipt.Receipt) bool {
	return r.End().Compare(p.Through[string(id.folder())]) <= 0
}

// Set says that the keeper is done with a ledger up to a position.
func (p Progress) Set(id ID, through sinks.Position) { p.Through[string(id.folder())] = through }
