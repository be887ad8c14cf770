// Package format turns records into the bytes of a data file.
//
// A transaction may hold thousands of files at once, so a file in the making
// keeps almost no state in memory. Records are serialised into rows, a run of
// rows is packed into a self-contained block that goes to the scratch disk, and
// at the commit each file's blocks are assembled on their way to storage.
package format

import (
	"io"

	"github.com/twmb/franz-go/pkg/kgo"
)

// BlockSize is the size of rows at which a caller packs a block. A block is
// smaller under memory pressure, and larger by up to one record.
const BlockSize = 256 << 10

// largeBlock is the size of rows past which a block is known to hold a large
// record. It is far more than the memory limit allows for, so no needless copy
// of it is made, and no buffer of its size is kept for the next block.
const largeBlock = 2 * BlockSize

// bufferFor returns where to build the block for some rows: in buf, unless they are large.
func bufferFor(buf *[]byte, rows []byte) *[]byte {
	if len(rows) <= largeBlock {
		return buf
	}
	own := make([]byte, 0, len(rows)+len(rows)/64) // enough for rows that do not compress
	return &own
}

// Format is one kind of data file with its codec. It is safe for concurrent use.
type Format interface {
	// Extension is the end of a file's name, with its leading dot.
	Extension() string

	// Append adds a record's row to rows, and keeps nothing of the record. An
	// error makes the record a dead letter; rows then come back unchanged.
	Append(rows []byte, r *kgo.Record) ([]byte, error)

	// NewFile starts a file. It is cheap: no buffers and no compressor.
	NewFile() File
}

// File is one data file in the making, used by one goroutine at a time.
type File interface {
	// Pack turns count rows into a block, and says how many bytes they will
	// take in the stored file (an estimate, where Assemble encodes them anew).
	// The block may be built in buf, which Pack may grow, or be rows itself.
	Pack(buf *[]byte, rows []byte, count int) (block []byte, stored int, err error)

	// Assemble writes the whole file, given its blocks end to end. It may be
	// called again with the same blocks, when an upload is retried.
	Assemble(w io.Writer, blocks io.Reader) error
}
