package format

import (
	"crypto/rand"
	"encoding/binary"
	"io"
	"math/bits"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/sinks/eventtime"
)

const sequenceKeySize = 8

// sequence is Hadoop's SequenceFile, version 6, as Flume writes it: the key is
// the event's time, and the value its body. A row is an uncompressed record:
// its length, its key's length, the key and the value.
type sequence struct {
	textValues bool
	codec      hadoopCodec
	header     []byte
	sections   sync.Pool // of *[4][]byte: the four of a block
}

func newSequence(textValues bool, codec hadoopCodec) *sequence {
	const classes = "org.apache.hadoop.io."
	name := func(b []byte, class string) []byte {
		return append(appendVInt(b, len(classes+class)), classes+class...)
	}
	header := name([]byte("SEQ\x06"), "LongWritable")
	if textValues {
		header = name(header, "Text")
	} else {
		header = name(header, "BytesWritable")
	}
	if codec.codec == nil {
		header = append(header, 0, 0)
	} else {
		header = name(append(header, 1, 1), "compress."+codec.class) // compressed, and by blocks
	}
	return &sequence{textValues: textValues, codec: codec, header: append(header, 0, 0, 0, 0)} // no metadata
}

func (s *sequence) Extension() string { return s.codec.extension + ".seq" }

func (s *sequence) Append(rows []byte, r *kgo.Record) ([]byte, error) {
	ms, err := eventtime.Of(r)
	if err != nil {
		return rows, err
	}
	start := len(rows)
	rows = binary.BigEndian.AppendUint64(append(rows, 0, 0, 0, 0, 0, 0, 0, sequenceKeySize), uint64(ms))
	if s.textValues {
		rows = appendVInt(rows, len(r.Value))
	} else {
		rows = binary.BigEndian.AppendUint32(rows, uint32(len(r.Value)))
	}
	rows = append(rows, r.Value...)
	binary.BigEndian.PutUint32(rows[start:], uint32(len(rows)-start-8))
	return rows, nil
}

func (s *sequence) NewFile() File { return &sequenceFile{s, newSyncMarker()} }

type sequenceFile struct {
	*sequence
	marker syncMarker
}

func (f *sequenceFile) Pack(buf *[]byte, rows []byte, count int) (block []byte, stored int, err error) {
	if count == 0 {
		return nil, 0, nil
	}
	buf = bufferFor(buf, rows)
	block = append(append((*buf)[:0], 0xff, 0xff, 0xff, 0xff), f.marker[:]...)
	if f.codec.codec == nil {
		block = append(block, rows...)
	} else {
		block, err = f.appendCompressed(appendVInt(block, count), rows)
	}
	*buf = block
	return block, len(block), err
}

// appendCompressed adds a block's four sections: key lengths, keys, value lengths and values.
func (s *sequence) appendCompressed(block, rows []byte) (_ []byte, err error) {
	kept, _ := s.sections.Get().(*[4][]byte)
	if kept == nil {
		kept = new([4][]byte)
	}
	if len(rows) <= largeBlock {
		defer s.sections.Put(kept)
	}
	keyLengths, keys, valueLengths, values := kept[0][:0], kept[1][:0], kept[2][:0], slices.Grow(kept[3][:0], len(rows))
	for len(rows) > 0 {
		end := 8 + int(binary.BigEndian.Uint32(rows))
		key, value := rows[8:8+sequenceKeySize], rows[8+sequenceKeySize:end]
		keyLengths, keys = append(keyLengths, sequenceKeySize), append(keys, key...)
		valueLengths, values = appendVInt(valueLengths, len(value)), append(values, value...)
		rows = rows[end:]
	}
	*kept = [4][]byte{keyLengths, keys, valueLengths, values}
	for _, section := range kept {
		start := len(block)
		if block, err = s.codec.compress(block, section); err != nil {
			return block, err
		}
		var length [9]byte
		block = slices.Insert(block, start, appendVInt(length[:0], len(block)-start)...)
	}
	return block, nil
}

func (f *sequenceFile) Assemble(w io.Writer, blocks io.Reader) error {
	return f.marker.assemble(w, f.header, blocks)
}

// appendVInt adds a length as Hadoop's WritableUtils.writeVInt does.
func appendVInt(b []byte, n int) []byte {
	if n <= 127 {
		return append(b, byte(n))
	}
	size := (bits.Len(uint(n)) + 7) / 8
	b = append(b, byte(-112-size))
	for i := size - 1; i >= 0; i-- {
		b = append(b, byte(n>>(8*i)))
	}
	return b
}

// syncMarker lies between the blocks of a SequenceFile or an Avro file, so that
// a job can start reading in the middle. Each file has its own: a body that
// holds another file must not be mistaken for a block's start.
type syncMarker [16]byte

func newSyncMarker() (m syncMarker) {
	rand.Read(m[:])
	return m
}

// assemble writes a file whose header ends in the marker.
func (m *syncMarker) assemble(w io.Writer, header []byte, blocks io.Reader) error {
	if _, err := w.Write(slices.Concat(header, m[:])); err != nil {
		return err
	}
	_, err := io.Copy(w, blocks)
	return err
}
