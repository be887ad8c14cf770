package receipt

import (
	"time"

	"sluice/sinks"
)

// BatchVersion is that of the format of a Batch.
const BatchVersion = 1

// Batch is what a transaction of a keeper does to an Iceberg table, in one snapshot.
// It adds files, or merges some, or expires some. Its number is the transaction's end.
type Batch struct {
	Version int    `json:"version"`
	Table   string `json:"table"` // its UUID

	// Base and Sequence are the table's current snapshot, or 0, and its last sequence number when the batch was planned.
	Base     int64 `json:"base,omitempty"`
	Sequence int64 `json:"sequence,omitempty"`

	// Foreign says that another writer may have removed files since the batch before.
	Foreign bool `json:"foreign,omitempty"`

	// Added are the files of the workers' receipts up to Through, which has positions by a ledger's folder.
	Added   []File                    `json:"added,omitempty"`
	Through map[string]sinks.Position `json:"through,omitempty"`

	// MayRepeat says that the table may have some of those already, since earlier batches are lost.
	MayRepeat bool `json:"may_repeat,omitempty"`

	// Complete is a time before which the table has all rows, once it has the batch. It may be zero.
	Complete time.Time `json:"complete,omitzero"`

	// LeftOut are the files of earlier batches that could not be added.
	LeftOut []LeftOut `json:"left_out,omitempty"`

	// Merges has the paths of the inputs of each of the transaction's own files. Their sequence numbers are above InputsAfter.
	Merges      [][]string `json:"merges,omitempty"`
	InputsAfter int64      `json:"inputs_after,omitempty"`

	// The partitions that end by Cutoff expire. Expired are their data files when the batch was planned.
	Cutoff  time.Time `json:"cutoff,omitzero"`
	Expired Digests   `json:"expired,omitempty"`

	// Summary marks a receipt that stands for batches which have aged, or were lost, and has only their Through.
	// LostAt is when some were last found to be lost.
	Summary bool      `json:"summary,omitempty"`
	LostAt  time.Time `json:"lost_at,omitzero"`
}

// LeftOut is a file whose records a table lacks.
type LeftOut struct {
	File
	Reason string `json:"reason"`
}
