package columns

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"sluice/internal/schema"
)

const (
	maxElements = 100_000 // in a footer's schema
	maxName     = 1 << 20
	// The most Thrift fields and lists in the description of a schema's element, and of a column in a row group.
	stepsPerElement, stepsPerChunk = 20, 100
)

var errFooter = errors.New("its footer is not laid out as Parquet demands")

// metadata reads a footer from front to back, and holds one row group's part of it at a time.
// The library's OpenFile holds all of it, and allocates whatever a damaged length asks for.
type metadata struct {
	schema    element
	rows      int64
	rowGroups int // those still to come

	thrift  *boundedThrift
	decoder *thrift.Decoder
}

// rowGroup has the fields of format.RowGroup that finding its pages takes. The decoder
// skips the others, among them statistics, which the first release did not cut short.
type rowGroup struct {
	Columns []struct {
		Chunk chunk `thrift:"3,required"`
	} `thrift:"1,required"`
	Rows int64 `thrift:"3,required"`
}

type chunk struct {
	Codec        format.CompressionCodec `thrift:"4,required"`
	Size         int64                   `thrift:"7,required"`
	DataAt       int64                   `thrift:"9,required"`
	DictionaryAt int64                   `thrift:"11,optional"`
}

// readMetadata reads up to the first row group. A file ends with the footer, the footer's length and the magic.
func readMetadata(file *io.SectionReader) (*metadata, error) {
	var magic [4]byte
	var trailer [8]byte
	end := file.Size() - int64(len(trailer))
	if end < int64(len(magic)) {
		return nil, io.ErrUnexpectedEOF
	}
	if err := errors.Join(readAt(file, magic[:], 0), readAt(file, trailer[:], end)); err != nil {
		return nil, err
	}
	length := int64(binary.LittleEndian.Uint32(trailer[:]))
	if string(magic[:]) != "PAR1" || string(trailer[4:]) != "PAR1" || length > end {
		return nil, errFooter
	}
	footer := bufio.NewReader(io.NewSectionReader(file, end-length, length))
	m := &metadata{thrift: &boundedThrift{thriftReader: new(thrift.CompactProtocol).NewReader(footer)}}
	m.decoder = thrift.NewDecoder(m.thrift)
	return m, m.readStart()
}

func readAt(file io.ReaderAt, b []byte, offset int64) error {
	if n, err := file.ReadAt(b, offset); n < len(b) {
		return err
	}
	return nil
}

// readStart reads the version, the schema, the count of rows, and that of the row groups.
func (m *metadata) readStart() (err error) {
	r := m.thrift.thriftReader
	next := func(want thrift.Type) bool {
		field, err := r.ReadField()
		return err == nil && field.Delta && field.ID == 1 && field.Type == want
	}
	list := func() (size int, ok bool) {
		if !next(thrift.LIST) {
			return 0, false
		}
		l, err := r.ReadList()
		return int(l.Size), err == nil
	}
	if !next(thrift.I32) {
		return errFooter
	} else if _, err := r.ReadInt32(); err != nil {
		return err
	}
	elements, ok := list()
	if !ok || elements > maxElements {
		return errFooter
	}
	m.thrift.steps = elements * stepsPerElement
	if m.schema, err = readElement(m.decoder, 0); err != nil {
		return err
	} else if !next(thrift.I64) {
		return errFooter
	} else if m.rows, err = r.ReadInt64(); err != nil {
		return err
	} else if m.rowGroups, ok = list(); !ok {
		return errFooter
	}
	return nil
}

func (m *metadata) nextRowGroup(columns int) (group rowGroup, err error) {
	m.rowGroups--
	m.thrift.steps = (columns + 1) * stepsPerChunk
	if err = m.decoder.Decode(&group); err == nil && (len(group.Columns) != columns || group.Rows < 0) {
		err = errFooter
	}
	return group, err
}

type thriftReader = thrift.Reader

// boundedThrift keeps a damaged footer from making the decoder allocate, or recurse, without bound.
type boundedThrift struct {
	thriftReader
	steps int // the fields and lists that may still be read
}

func (b *boundedThrift) step(err error) error {
	if b.steps--; err == nil && b.steps < 0 {
		return errFooter
	}
	return err
}

func (b *boundedThrift) ReadField() (thrift.Field, error) {
	field, err := b.thriftReader.ReadField()
	return field, b.step(err)
}

func (b *boundedThrift) ReadList() (thrift.List, error) {
	list, err := b.thriftReader.ReadList()
	if list.Size > schema.MaxStoredColumns {
		return thrift.List{}, errFooter
	}
	return list, b.step(err)
}

// Parquet's footer has no sets and no maps.
func (*boundedThrift) ReadSet() (thrift.Set, error) { return thrift.Set{}, errFooter }
func (*boundedThrift) ReadMap() (thrift.Map, error) { return thrift.Map{}, errFooter }

func (b *boundedThrift) ReadString() (string, error) {
	length, err := b.ReadLength()
	if err != nil || length > maxName {
		return "", errFooter
	}
	text := make([]byte, length)
	_, err = io.ReadFull(b.Reader(), text)
	return string(text), err
}
