package snapshots

import (
	"maps"
	"strconv"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
)

// The keys that a snapshot's summary has for what it adds and removes, and for what the table then holds.
const (
	AddedFiles     = "added-data-files"
	AddedRecords   = "added-records"
	RemovedFiles   = "deleted-data-files"
	RemovedRecords = "deleted-records"
	TotalFiles     = "total-data-files"
	TotalRecords   = "total-records"
)

// totals has, for each total in a summary, the keys of what is added to it and taken from it.
var totals = map[string][2]string{
	TotalFiles:               {AddedFiles, RemovedFiles},
	TotalRecords:             {AddedRecords, RemovedRecords},
	"total-files-size":       {"added-files-size", "removed-files-size"},
	"total-delete-files":     {"", "removed-delete-files"},
	"total-position-deletes": {"", "removed-position-deletes"},
	"total-equality-deletes": {"", "removed-equality-deletes"},
}

// counts is what a snapshot changes, by the keys of its summary.
type counts map[string]int64

func (c counts) add(f iceberg.DataFile) {
	c[AddedFiles]++
	c[AddedRecords] += f.Count()
	c["added-files-size"] += f.FileSizeBytes()
}

func (c counts) remove(f iceberg.DataFile) {
	files, rows := "removed-delete-files", "removed-equality-deletes"
	if f.ContentType() == iceberg.EntryContentData {
		files, rows = RemovedFiles, RemovedRecords
	} else if f.ContentType() == iceberg.EntryContentPosDeletes {
		rows = "removed-position-deletes"
	}
	c[files]++
	c[rows] += f.Count()
	c["removed-files-size"] += f.FileSizeBytes()
}

// summary leaves out a total that the parent lacks, since engines take one that is there for exact.
func (c counts) summary(parent *table.Snapshot, notes iceberg.Properties) iceberg.Properties {
	summary := maps.Clone(notes)
	for key, n := range c {
		summary[key] = strconv.FormatInt(n, 10)
	}
	for total, keys := range totals {
		if before, known := Count(parent, total); known || parent == nil {
			summary[total] = strconv.FormatInt(before+c[keys[0]]-c[keys[1]], 10)
		}
	}
	return summary
}

// Note returns a value in the summary of a snapshot, which may be nil.
func Note(s *table.Snapshot, key string) string {
	if s == nil || s.Summary == nil {
		return ""
	}
	return s.Summary.Properties[key]
}

// Count is Note for a number, and reports whether there is one.
func Count(s *table.Snapshot, key string) (int64, bool) {
	n, err := strconv.ParseInt(Note(s, key), 10, 64)
	return n, err == nil
}

// Removed counts the data files that a draft removes, and their records.
func (d *Draft) Removed() (files, records int64) {
	return d.counts[RemovedFiles], d.counts[RemovedRecords]
}
