package ledger

import (
	"context"
	"slices"

	"sluice/internal/commitlog"
	"sluice/sinks/receipt"
	"sluice/sinks/rootdir"
)

// Changes is what a consumer group's keeper has done to the files that its workers published.
type Changes struct {
	// Outputs are the files that merges have written, in order, also those that are gone since.
	Outputs []Output

	// ExpiredRecords and ExpiredDead leave out what was restored, and the records of the UncountedFiles.
	ExpiredRecords, ExpiredDead, UncountedFiles int64

	// Unpublished is a transaction that was committed and still staged, or nil. Its files may be at either of their places.
	Unpublished *receipt.Receipt

	mergedInto map[receipt.Digest]int32 // an index of Outputs, or -1 where the merge's receipt has aged
	expired    map[receipt.Digest]bool
	finished   map[string]bool
}

// Output is the file of one merge.
type Output struct {
	rootdir.File
	Transaction int64 // the merge's number in the keeper's log
}

// ReadChanges returns at least all that was committed before the call.
func ReadChanges(ctx context.Context, root *rootdir.Dir, group string) (*Changes, error) {
	folder := commitlog.OfChanges(group)
	receipts, unpublished, err := commitlog.New(root, folder).Committed(ctx)
	if err != nil {
		return nil, err
	}
	c := &Changes{mergedInto: map[receipt.Digest]int32{}, expired: map[receipt.Digest]bool{}, finished: map[string]bool{}}
	for _, r := range receipts {
		var staged string
		if unpublished != "" && r.ID == unpublished {
			c.Unpublished, staged = &r, folder.StagedFile(r.ID, 0)
		}
		c.add(r, staged)
	}
	return c, nil
}

// Add takes in the receipt of the keeper's next transaction, which is published.
func (c *Changes) Add(r receipt.Receipt) { c.add(r, "") }

func (c *Changes) add(r receipt.Receipt, staged string) {
	c.ExpiredRecords, c.ExpiredDead, c.UncountedFiles = c.ExpiredRecords+r.Records, c.ExpiredDead+r.Dead, c.UncountedFiles+r.Uncounted
	if r.Change == nil {
		return
	}
	output := int32(-1)
	if len(r.Change.Merged) > 0 && len(r.Files) == 1 {
		output, c.Outputs = int32(len(c.Outputs)), append(c.Outputs, Output{rootdir.Locate(r.Files[0], staged), r.From})
	}
	for d := range r.Change.Merged.All() {
		c.mergedInto[d] = output
	}
	for d := range r.Change.Expired.All() {
		c.expired[d] = true
	}
	for d := range r.Change.Restored.All() {
		delete(c.expired, d)
	}
	for _, dir := range r.Change.Finished {
		c.finished[dir] = true
	}
}

// Merged reports whether a file was the input of a merge.
func (c *Changes) Merged(path string) bool {
	_, merged := c.mergedInto[receipt.DigestOf(path)]
	return merged
}

// Expired reports whether a file has expired.
func (c *Changes) Expired(f rootdir.File) bool {
	return slices.ContainsFunc(f.Places(), func(place string) bool { return c.expired[receipt.DigestOf(place)] })
}

// Removed reports whether a data file was merged or has expired.
func (c *Changes) Removed(path string) bool {
	return c.Merged(path) || c.expired[receipt.DigestOf(path)]
}

// Holder returns the file that holds a file's records now: itself, or the output of the last of
// the merges that they went through. It reports false if they have expired, or no receipt names that file any more.
func (c *Changes) Holder(f rootdir.File) (rootdir.File, bool) {
	for last := int32(-1); ; {
		output, merged := c.mergedInto[receipt.DigestOf(f.Path)]
		if !merged {
			return f, !c.Expired(f)
		} else if output <= last {
			return f, false
		}
		f, last = c.Outputs[output].File, output
	}
}

// Finished reports whether the keeper has finished merging a time directory.
func (c *Changes) Finished(dir string) bool { return c.finished[dir] }
