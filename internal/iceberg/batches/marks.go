package batches

import (
	"strconv"
	"time"

	"github.com/apache/iceberg-go/table"

	"sluice/internal/iceberg/snapshots"
	"sluice/sinks/receipt"
)

// What sluice notes in the summary of its snapshots. The table has the second and the third as properties too, with a dot and the group after them.
const (
	groupKey    = "sluice.group"
	batchKey    = "sluice.batch"
	completeKey = "sluice.complete-through"
	voidKey     = "sluice.void"
	leftOutKey  = "sluice.left-out-files"
)

// Published returns the number of the last batch that a table has of a consumer group.
func Published(t snapshots.Table, group string) int64 {
	if n, err := strconv.ParseInt(t.Properties()[batchKey+"."+group], 10, 64); err == nil {
		return n
	}
	var last int64 // someone may have unset the property
	for _, s := range t.Snapshots() {
		last = max(last, numberOf(&s, group))
	}
	return last
}

// numberOf returns the batch that a snapshot has published, or 0 for another writer's.
func numberOf(s *table.Snapshot, group string) int64 {
	if snapshots.Note(s, groupKey) != group {
		return 0
	}
	n, _ := snapshots.Count(s, batchKey)
	return n
}

// Complete returns the time before which a table has all of a consumer group's rows, or zero.
func Complete(t snapshots.Table, group string) time.Time {
	through, _ := time.Parse(time.RFC3339, t.Properties()[completeKey+"."+group])
	return through
}

// othersMayHaveRemoved reports whether a table may have lost files to another writer since a batch was planned.
// They have not if the branch still has that batch's snapshot, and since then only appends beside the group's own.
func othersMayHaveRemoved(t snapshots.Table, group string, last receipt.Receipt) bool {
	if last.To == 0 {
		return false
	}
	hasLast, id := Published(t, group) < last.To, int64(0)
	if current := t.CurrentSnapshot(); current != nil {
		id = current.SnapshotID
	}
	for id != last.Batch.Base {
		s := t.SnapshotByID(id)
		n := numberOf(s, group)
		if s == nil || s.Summary == nil || n == 0 && s.Summary.Operation != table.OpAppend {
			return true
		}
		if hasLast, id = hasLast || n == last.To, 0; s.ParentSnapshotID != nil {
			id = *s.ParentSnapshotID
		}
	}
	return !hasLast
}
