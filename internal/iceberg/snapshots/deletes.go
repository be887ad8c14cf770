package snapshots

import (
	"context"
	"slices"

	"github.com/apache/iceberg-go"
)

// pathColumn is the id that Iceberg reserves for the data file's path in a file of position deletes.
const pathColumn = 2147483546

// Deletes are the files of row-level deletes that a table holds. Other engines write them.
type Deletes struct {
	ofFile      map[string]bool         // the data files that a delete file is for alone
	inPartition map[string][]deleteFile // by PartitionKey
	everywhere  int64                   // the greatest sequence number of an equality delete without a partition
}

type deleteFile struct {
	through      int64  // the greatest sequence number of the data files that it applies to
	lower, upper string // bounds of their paths; empty if unknown
}

// Deletes reads the table's manifests of deletes.
func (t Table) Deletes(ctx context.Context) (*Deletes, error) {
	d := &Deletes{ofFile: map[string]bool{}, inPartition: map[string][]deleteFile{}}
	return d, t.Live(ctx, func(m iceberg.ManifestFile) bool { return !HoldsData(m) }, func(e iceberg.ManifestEntry) {
		f, file := e.DataFile(), deleteFile{through: e.SequenceNum()}
		if f.ContentType() == iceberg.EntryContentEqDeletes {
			if spec := t.PartitionSpecByID(int(f.SpecID())); spec == nil || spec.IsUnpartitioned() {
				d.everywhere = max(d.everywhere, e.SequenceNum())
				return
			}
			file.through--
		} else if only := f.ReferencedDataFile(); only != nil {
			file.lower, file.upper = *only, *only
		} else {
			file.lower, file.upper = string(f.LowerBoundValues()[pathColumn]), string(f.UpperBoundValues()[pathColumn])
		}
		if file.lower != "" && file.lower == file.upper {
			d.ofFile[file.lower] = true
		} else {
			d.inPartition[PartitionKey(f)] = append(d.inPartition[PartitionKey(f)], file)
		}
	})
}

// Touch reports whether a delete may apply to a row of a data file, by the rules of Iceberg's scan planning.
func (d *Deletes) Touch(e iceberg.ManifestEntry) bool {
	url := e.DataFile().FilePath()
	return d.ofFile[url] || e.SequenceNum() < d.everywhere || slices.ContainsFunc(d.inPartition[PartitionKey(e.DataFile())], func(f deleteFile) bool {
		return e.SequenceNum() <= f.through && f.lower <= url && (f.upper == "" || url <= f.upper)
	})
}
