package receipt

import (
	"encoding/binary"
	"iter"
	"slices"

	"github.com/cespare/xxhash/v2"
)

// Change is what a transaction of a keeper does to files that are published already.
type Change struct {
	// Moves are made in order, before the transaction's own files are published.
	// They serve only publishing, so a bundle of receipts leaves them out.
	Moves []Move `json:"moves,omitempty"`

	// Discard is a folder that is deleted after that.
	Discard string `json:"discard,omitempty"`

	Merged   Digests `json:"merged,omitempty"` // the files whose records are now in the transaction's file
	Expired  Digests `json:"expired,omitempty"`
	Restored Digests `json:"restored,omitempty"` // expired files that are back

	// Finished are the time directories that the keeper will not merge again.
	Finished []string `json:"finished,omitempty"`
}

// Move renames a file. Both paths are below the sink's root.
type Move struct {
	From string `json:"from"`
	To   string `json:"to"`
}

// Digest stands for a file's path in a tenth of the space: it is the path's XXH64.
type Digest uint64

const digestLength = 8

// DigestOf takes a path below the sink's root.
func DigestOf(path string) Digest { return Digest(xxhash.Sum64String(path)) }

// Digests are big-endian and end to end. JSON has them in base64.
type Digests []byte

// Add appends a digest.
func (ds *Digests) Add(d Digest) { *ds = binary.BigEndian.AppendUint64(*ds, uint64(d)) }

// All returns each digest.
func (ds Digests) All() iter.Seq[Digest] {
	return func(yield func(Digest) bool) {
		for one := range slices.Chunk(ds, digestLength) {
			if len(one) < digestLength || !yield(Digest(binary.BigEndian.Uint64(one))) {
				return
			}
		}
	}
}
