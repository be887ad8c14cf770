package format

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"

	"github.com/klauspost/compress/s2"
)

// A spilled block is rows that wait on the scratch disk, lightly compressed. It
// never outlives the process. It is one frame or, if it is large, several. A
// frame is the length and the checksum of the rest, a byte that says whether
// the block goes on, and a piece of the rows.
const (
	spillHeader = 8
	lastFrame   = 0
	moreFrames  = 1
)

var errSpillDamaged = errors.New("a block came back damaged from the scratch disk; check that disk")

func spill(buf, rows []byte) []byte {
	for buf = buf[:0]; len(rows) > 0; {
		piece, flag := rows, byte(lastFrame)
		if len(piece) > largeBlock {
			piece, flag = piece[:largeBlock], moreFrames
		}
		rows = rows[len(piece):]
		start := len(buf) + spillHeader
		buf = append(slices.Grow(buf, spillHeader+1+s2.MaxEncodedLen(len(piece)))[:start], flag)
		buf = buf[:len(buf)+len(s2.Encode(buf[len(buf):cap(buf)], piece))]
		binary.BigEndian.PutUint32(buf[start-8:], uint32(len(buf)-start))
		binary.BigEndian.PutUint32(buf[start-4:], crc32.ChecksumIEEE(buf[start:]))
	}
	return buf
}

// spillReader reads spilled blocks back.
type spillReader struct {
	blocks       io.Reader
	largest      int // of the blocks that were spilled, in bytes of rows
	packed, rows []byte
}

// next returns the rows of the next blocks, half a BlockSize or more where there
// are so many, and none at the end. They are valid until the next call.
func (s *spillReader) next() ([]byte, error) {
	s.rows = s.rows[:0]
	for more := false; more || len(s.rows) < BlockSize/2; {
		inBlock := more
		var err error
		more, err = s.readFrame()
		switch {
		case errors.Is(err, io.EOF) && !inBlock:
			return s.rows, nil
		case errors.Is(err, io.EOF):
			return nil, fmt.Errorf("read spilled rows: %w", io.ErrUnexpectedEOF)
		case err != nil:
			return nil, fmt.Errorf("read spilled rows: %w", err)
		}
	}
	return s.rows, nil
}

// readFrame adds a frame's piece to rows, and reports whether its block goes on.
func (s *spillReader) readFrame() (more bool, err error) {
	s.packed = slices.Grow(s.packed[:0], spillHeader)[:spillHeader]
	if _, err := io.ReadFull(s.blocks, s.packed); err != nil {
		return false, err
	}
	size, sum := int(binary.BigEndian.Uint32(s.packed)), binary.BigEndian.Uint32(s.packed[4:])
	if size < 1 || size > 1+s2.MaxEncodedLen(largeBlock) {
		return false, errSpillDamaged
	}
	s.packed = slices.Grow(s.packed[:0], size)[:size]
	if _, err := io.ReadFull(s.blocks, s.packed); errors.Is(err, io.EOF) {
		return false, io.ErrUnexpectedEOF
	} else if err != nil {
		return false, err
	}
	more, piece := s.packed[0] == moreFrames, s.packed[1:]
	if size, err = s2.DecodedLen(piece); err != nil || crc32.ChecksumIEEE(s.packed) != sum {
		return false, errSpillDamaged
	}
	if more && cap(s.rows) < s.largest+BlockSize/2 {
		s.rows = append(make([]byte, 0, s.largest+BlockSize/2), s.rows...)
	}
	start := len(s.rows)
	s.rows = slices.Grow(s.rows, size)[:start+size]
	_, err = s2.Decode(s.rows[start:], piece)
	return more, err
}
