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

// A spilled block is rows that wait on the scratch disk, lightly compressed,
// after their compressed length and checksum. It never outlives the process.
const spillHeader = 8

var errSpillDamaged = errors.New("a block came back damaged from the scratch disk; check that disk")

func spill(buf, rows []byte) []byte {
	buf = slices.Grow(buf[:0], spillHeader+s2.MaxEncodedLen(len(rows)))[:spillHeader]
	packed := s2.Encode(buf[spillHeader:cap(buf)], rows)
	binary.BigEndian.PutUint32(buf, uint32(len(packed)))
	binary.BigEndian.PutUint32(buf[4:], crc32.ChecksumIEEE(packed))
	return buf[:spillHeader+len(packed)]
}

// bareBlock describes rows that are spilled as they are, to save time or a copy of large ones.
type bareBlock struct {
	offset   int64 // among the file's blocks
	size     int
	checksum uint32
}

// spillReader reads spilled blocks back.
type spillReader struct {
	blocks       io.Reader
	offset       int64       // of the next block
	bare         []bareBlock // those still to come
	largest      int         // of the blocks that were spilled
	packed, rows []byte
}

// next returns the rows of the next blocks, half a BlockSize or more where there
// are so many, and none at the end. They are valid until the next call.
func (s *spillReader) next() ([]byte, error) {
	for s.rows = s.rows[:0]; len(s.rows) < BlockSize/2; {
		read := s.readBlock
		if len(s.bare) > 0 && s.bare[0].offset == s.offset {
			read = s.readBare
		}
		if err := read(); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, fmt.Errorf("read spilled rows: %w", err)
		}
	}
	return s.rows, nil
}

func (s *spillReader) readBare() error {
	block, start := s.bare[0], len(s.rows)
	s.bare, s.offset = s.bare[1:], s.offset+int64(block.size)
	if start+block.size > cap(s.rows) { // once for a file
		s.rows = append(make([]byte, 0, BlockSize/2+s.largest), s.rows...)
	}
	s.rows = s.rows[:start+block.size]
	if err := s.readPromised(s.rows[start:]); err != nil {
		return err
	}
	if crc32.ChecksumIEEE(s.rows[start:]) != block.checksum {
		return errSpillDamaged
	}
	return nil
}

// readPromised reads bytes that must be there.
func (s *spillReader) readPromised(b []byte) error {
	_, err := io.ReadFull(s.blocks, b)
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

func (s *spillReader) readBlock() error {
	s.packed = slices.Grow(s.packed[:0], spillHeader)[:spillHeader]
	if _, err := io.ReadFull(s.blocks, s.packed); err != nil {
		return err
	}
	size, sum := int(binary.BigEndian.Uint32(s.packed)), binary.BigEndian.Uint32(s.packed[4:])
	if size > s.largest {
		return errSpillDamaged
	}
	s.packed, s.offset = slices.Grow(s.packed[:0], size)[:size], s.offset+int64(spillHeader+size)
	if err := s.readPromised(s.packed); err != nil {
		return err
	}
	size, err := s2.DecodedLen(s.packed)
	if err != nil || crc32.ChecksumIEEE(s.packed) != sum {
		return errSpillDamaged
	}
	start := len(s.rows)
	s.rows = slices.Grow(s.rows, size)[:start+size]
	_, err = s2.Decode(s.rows[start:], s.packed)
	return err
}
