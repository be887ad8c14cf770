package format

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"io"
)

// syncEscape stands in place of a record's length, before a sync marker.
const syncEscape = -1

// sequenceJoiner merges sequence files whose values have one class.
type sequenceJoiner struct {
	codec  string
	marker syncMarker
	format *sequence // of the first piece
}

func (j *sequenceJoiner) admit(p Piece) error {
	var err error
	for _, textValues := range []bool{false, true} {
		format, header := newSequence(textValues, newHadoopCodec(j.codec)), p.fromStart()
		header.expect(string(format.header))
		if err = header.err; err != nil {
			continue
		}
		if j.format != nil && j.format.textValues != textValues {
			return ErrCannotJoin
		}
		j.format = format
		break
	}
	return err
}

func (j *sequenceJoiner) join(ctx context.Context, w io.Writer, pieces []Piece) (err error) {
	c := sequenceCopier{sequence: newSequence(j.format.textValues, newHadoopCodec(j.codec))}
	c.codec.keepOne()
	if c.blocks, err = newBlockWriter(w, &sequenceFile{c.sequence, j.marker}); err != nil {
		return err
	}
	if err := readEach(ctx, pieces, c.copyPiece); err != nil {
		return err
	}
	return c.blocks.flush()
}

type sequenceCopier struct {
	*sequence
	blocks  *blockWriter
	streams decompressor
	records int64 // of the piece
}

func (c *sequenceCopier) copyPiece(p Piece) error {
	f, most := p.fromStart(), p.Content.Size()
	f.expect(string(c.header))
	marker := string(f.bytes(int64(len(syncMarker{}))))
	for c.records = 0; f.more(); {
		var err error
		switch length, isCompressed := f.int32(), c.codec.codec != nil; {
		case length != syncEscape && isCompressed:
			err = errMalformed
		case length != syncEscape:
			err = c.copyRecord(f, f.within(length, most))
		case isCompressed:
			f.expect(marker)
			err = c.copyBlock(f, most)
		default:
			f.expect(marker)
		}
		if err != nil {
			return err
		}
	}
	if f.err != nil {
		return f.err
	}
	return p.checkCount(c.records)
}

// copyRecord copies one that is not compressed, and whose length has been read.
func (c *sequenceCopier) copyRecord(f *framing, length int64) error {
	start := len(c.blocks.rows)
	c.blocks.rows = f.append(binary.BigEndian.AppendUint32(c.blocks.rows, uint32(length)), 4+length)
	if f.err != nil {
		return f.err
	}
	return c.endRow(c.blocks.rows[start:])
}

// copyBlock undoes appendCompressed.
func (c *sequenceCopier) copyBlock(f *framing, most int64) (err error) {
	count := f.vint()
	var sections [4][]byte
	for i := range sections {
		packed := f.bytes(f.within(f.vint(), most))
		if f.err != nil {
			return f.err
		} else if sections[i], err = c.streams.block(packed, c.codec.extension); err != nil {
			return err
		}
	}
	keyLengths, keys, values := sections[0], sections[1], sections[3]
	valueLengths := framing{r: bufio.NewReaderSize(bytes.NewReader(sections[2]), 256)}
	if count != int64(len(keyLengths)) || count*sequenceKeySize != int64(len(keys)) {
		return errMalformed
	}
	for _, keyLength := range keyLengths {
		length := valueLengths.within(valueLengths.vint(), int64(len(values)))
		if valueLengths.err != nil {
			return valueLengths.err
		}
		rows := c.blocks.rows
		start := len(rows)
		rows = append(binary.BigEndian.AppendUint32(rows, uint32(sequenceKeySize+length)), 0, 0, 0, keyLength)
		c.blocks.rows = append(append(rows, keys[:sequenceKeySize]...), values[:length]...)
		keys, values = keys[sequenceKeySize:], values[length:]
		if err := c.endRow(c.blocks.rows[start:]); err != nil {
			return err
		}
	}
	if len(values) > 0 || valueLengths.more() {
		return errMalformed
	}
	return nil
}

// endRow checks the lengths in the row that has been added: the key's, and the one that begins the value.
func (c *sequenceCopier) endRow(row []byte) error {
	const valueStart = 8 + sequenceKeySize
	if len(row) <= valueStart || binary.BigEndian.Uint32(row[4:]) != sequenceKeySize || !c.isValue(row[valueStart:]) {
		return errMalformed
	}
	c.records++
	return c.blocks.endRow()
}

func (c *sequenceCopier) isValue(value []byte) bool {
	if !c.textValues {
		return len(value) >= 4 && int(binary.BigEndian.Uint32(value)) == len(value)-4
	}
	var length [9]byte
	size := 1 + max(0, -112-int(int8(value[0]))) // of the length
	return size <= len(value) && bytes.Equal(value[:size], appendVInt(length[:0], len(value)-size))
}
