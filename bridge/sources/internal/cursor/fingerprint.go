package cursor

import (
	"bytes"
	"errors"

	"github.com/cespare/xxhash/v2"

	"sluice/offsets/positions"
)

// ErrChanged says that a file no longer holds the bytes that a position was taken from.
var ErrChanged = errors.New("the file was truncated or rewritten")

// Head returns the first bytes, as many as a position's hash covers.
func (c *Content) Head() ([]byte, error) {
	if c.gzip && c.start > 0 { // leave the stream where it is
		return (&Content{file: c.file, gzip: true}).Head()
	}
	head := make([]byte, positions.Window)
	n, err := c.Read(head, 0)
	return head[:n], err
}

// Before returns the bytes just before an offset, or nil if the content ends earlier.
func (c *Content) Before(offset int64) ([]byte, error) {
	tail := make([]byte, min(offset, positions.Window))
	if n, err := c.Read(tail, offset-int64(len(tail))); n < len(tail) {
		return nil, err
	}
	return tail, nil
}

// Start returns the position at the start of a file that begins with head.
func Start(head []byte) positions.File {
	return positions.File{Head: xxhash.Sum64(head), HeadSize: len(head), Tail: xxhash.Sum64(nil)}
}

// Begins reports whether head begins as the file of pos did.
func Begins(pos *positions.File, head []byte) bool {
	return len(head) >= pos.HeadSize && xxhash.Sum64(head[:pos.HeadSize]) == pos.Head
}

// Holds reports whether the content, which begins with head, is that of pos.
func (c *Content) Holds(pos *positions.File, head []byte, stat Stat) (bool, error) {
	if !Begins(pos, head) {
		return false, nil
	}
	if c.IsCompressedCopy(pos, stat) {
		return true, nil
	}
	tail, err := c.Before(pos.Offset)
	return tail != nil && xxhash.Sum64(tail) == pos.Tail, err
}

// IsCompressedCopy reports whether a gzip file whose first bytes match pos holds exactly what was sent. It goes by
// the length in the trailer and the modification time, which compressors keep, so that no rotated log needs
// unpacking.
func (c *Content) IsCompressedCopy(pos *positions.File, stat Stat) bool {
	return c.gzip && stat.Modified == pos.Modified && pos.Offset == pos.Size && c.endsAt(pos.Offset, stat)
}

// EndsAt reports whether the content has nothing from an offset on. Just after Holds, that unpacks nothing again.
func (c *Content) EndsAt(offset int64) bool {
	n, err := c.Read(make([]byte, 1), offset)
	return n == 0 && err == nil
}

// Copies reports whether the content, of this size, is the start of the original's.
func (c *Content) Copies(original *Content, size int64) (bool, error) {
	for _, offset := range []int64{min(size, positions.Window), size} {
		mine, err := c.Before(offset)
		if mine == nil {
			return false, err
		}
		if theirs, err := original.Before(offset); !bytes.Equal(mine, theirs) {
			return false, err
		}
	}
	return true, nil
}

// Seek moves pos to an offset without sending what lies between.
func (c *Content) Seek(pos *positions.File, offset int64) error {
	tail, err := c.Before(offset)
	if tail == nil && err == nil {
		err = ErrChanged
	}
	if err == nil {
		pos.Offset, pos.Tail, pos.Split = offset, xxhash.Sum64(tail), false
		pos.SplitStream, pos.SplitTime = "", 0
	}
	return err
}

// Extend makes the hash of pos cover all of head, which must begin as pos does.
func Extend(pos *positions.File, head []byte) {
	if len(head) > pos.HeadSize {
		pos.Head, pos.HeadSize = xxhash.Sum64(head), len(head)
	}
}
