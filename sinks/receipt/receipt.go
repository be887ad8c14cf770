// Package receipt is the record of what was stored. A transaction's manifest is
// a file of one receipt, and older receipts are merged into files of many.
package receipt

import (
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"time"

	"sluice/sinks"
)

const version = 1

// Receipt accounts for one transaction or, without an id, for a run of old ones.
type Receipt struct {
	ID string `json:"id,omitempty"`
	sinks.Span
	Time    time.Time `json:"time"` // of the commit, or of the last one in a run
	Records int64     `json:"records"`
	Dead    int64     `json:"dead,omitempty"`
	Files   []File    `json:"files,omitempty"`

	// DeadIn is Dead by the time directory, below the sink's root, that lacks the records. It may be absent.
	DeadIn  map[string]int64 `json:"dead_in,omitempty"`
	Replays []string         `json:"replays,omitempty"` // the retired replays whose totals these are

	// These two are in a keeper's receipts alone. There, Records and Dead count what
	// has expired, and are negative where that is undone.
	Change    *Change `json:"change,omitempty"`
	Uncounted int64   `json:"uncounted,omitempty"` // expired files whose records no receipt counted any more

	// Batch is in the receipts of an Iceberg table's keeper alone. There too, Records counts what has expired.
	Batch *Batch `json:"batch,omitempty"`
}

// IDLength is the number of hex digits in a transaction's id.
const IDLength = 16

// NewID returns a random id for a transaction.
func NewID() string {
	var id [IDLength / 2]byte
	rand.Read(id[:])
	return hex.EncodeToString(id[:])
}

// DeadFile returns the transaction's file of dead letters, if it has one.
func (r Receipt) DeadFile() (File, bool) {
	if i := slices.IndexFunc(r.Files, func(f File) bool { return f.Dead }); i >= 0 {
		return r.Files[i], true
	}
	return File{}, false
}

// File is one published file.
type File struct {
	Path    string `json:"path"` // below the sink's root
	Size    int64  `json:"size"`
	Records int64  `json:"records"`
	CRC32C  uint32 `json:"crc32c"`
	Dead    bool   `json:"dead,omitempty"` // it holds dead letters
}

type document struct {
	Version  int       `json:"version"`
	Receipts []Receipt `json:"receipts"`
}

// Write writes a file of receipts.
func Write(w io.Writer, receipts ...Receipt) error {
	return json.NewEncoder(w).Encode(document{version, receipts})
}

// Read reads a file of receipts.
func Read(r io.Reader) ([]Receipt, error) {
	var doc document
	if err := json.NewDecoder(r).Decode(&doc); err != nil {
		return nil, err
	}
	if doc.Version != version {
		return nil, fmt.Errorf("it has format %d and this sluice reads format %d; upgrade sluice", doc.Version, version)
	}
	return doc.Receipts, nil
}
