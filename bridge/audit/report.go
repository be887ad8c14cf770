package audit

import (
	"fmt"
	"sync/atomic"
	"time"
)

// Report is what Verify found.
type Report struct {
	Version int          `json:"version"`
	OK      bool         `json:"ok"`
	Sinks   []SinkReport `json:"sinks"`
	Faults  []Fault      `json:"faults"`
}

// reportVersion is the format of what the verbs print as JSON. Adding a field does not change it.
const reportVersion = 1

// SinkReport is about one sink or group.
type SinkReport struct {
	Sink       string    `json:"sink"`
	Partitions []Account `json:"partitions"`
	Replayed   int64     `json:"replayed"`        // dead letters that a replay has stored since
	Files      int       `json:"files_checked"`   // that receipts name
	Unchecked  int       `json:"files_unchecked"` // older than the receipts, or another program's
	Balances   []Balance `json:"balances"`

	// Of all that the partitions and replays have stored, these are past KEEP and gone. A time range leaves them out.
	Expired          int64 `json:"expired"`
	ExpiredDead      int64 `json:"expired_dead"`
	ExpiredUncounted int64 `json:"expired_uncounted_files"` // further files, which no receipt counted any more

	Discrepancies []SinkDiscrepancy `json:"discrepancies"` // that the receipts record, whether or not they are faults

	// Deleted is what a sink with a pattern has stored of topics that no longer exist.
	Deleted []Account `json:"deleted_partitions,omitempty"`

	Tables []TableReport `json:"iceberg_tables,omitempty"`
}

// Account says what became of a partition's offsets. Stored and Dead count records, and the rest offsets.
type Account struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Stored    int64  `json:"stored"`
	Dead      int64  `json:"dead"`
	Empty     int64  `json:"empty"`   // passed with no record: transaction markers, aborted or compacted records
	Lost      int64  `json:"lost"`    // to retention, or with a deleted topic
	Skipped   int64  `json:"skipped"` // by a reset
	Earlier   int64  `json:"earlier"` // before the sink began
	Logged    int64  `json:"logged"`  // have no receipt, in a group with a logger
	Pending   int64  `json:"pending"`
	Missing   int64  `json:"missing"`  // in gaps
	Rewound   int64  `json:"rewound"`  // to be stored again, by a reset
	Repeated  int64  `json:"repeated"` // stored by two members of a group
}

// FaultKind says what is wrong.
type FaultKind string

// The kinds of fault.
const (
	Gap        FaultKind = "gap"
	Overlap    FaultKind = "overlap"
	Retention  FaultKind = "retention"
	Truncation FaultKind = "truncation"
	Deleted    FaultKind = "deleted" // with their topic, unread
	Missing    FaultKind = "missing"
	Length     FaultKind = "length"
	Checksum   FaultKind = "checksum"
	Count      FaultKind = "count"
	Duplicate  FaultKind = "duplicate"
	Unlisted   FaultKind = "unlisted"
	Stranded   FaultKind = "stranded" // the inputs of a merge that cannot be finished
	Absent     FaultKind = "absent"   // from its Iceberg table
	Unbalanced FaultKind = "balance"
	Unreadable FaultKind = "unreadable" // the check could not be made
)

// Fault is one thing that is wrong.
type Fault struct {
	Kind    FaultKind `json:"kind"`
	Sink    string    `json:"sink"`
	Range   *Range    `json:"range,omitempty"`
	File    string    `json:"file,omitempty"`
	Message string    `json:"message"`
}

// Range is the offsets First to Last of a partition, both included.
type Range struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	First     int64  `json:"first"`
	Last      int64  `json:"last"`
}

func (r Range) String() string {
	return fmt.Sprintf("%s-%d offsets %d to %d", r.Topic, r.Partition, r.First, r.Last)
}

// Window is the times of commit From and up to, not including, Until. A zero time leaves that side open.
type Window struct{ From, Until time.Time }

// touches reports whether any of the time from first to last is in the window.
func (w Window) touches(first, last time.Time) bool {
	return !last.Before(w.From) && (w.Until.IsZero() || first.Before(w.Until))
}

func (w Window) whole() bool { return w.From.IsZero() && w.Until.IsZero() }

// Progress counts the work done, and may be read while Verify runs.
type Progress struct{ Partitions, Files, AllFiles, Bytes, Pending atomic.Int64 }
