package columns

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"sluice/internal/schema"
)

// maxRow bounds the bytes of a row, which can name one long value of a dictionary again and again.
const maxRow = 256 << 20

var (
	errColumns     = errors.New("its columns do not make whole rows")
	errRowTooLarge = fmt.Errorf("it has a row of over %d MiB", maxRow>>20)
)

// Reader turns a file that a Writer made back into rows in Avro's binary encoding. The file may be damaged.
type Reader struct {
	// Root is the type of the rows. A Table of it, without int96, stores the same types as the file.
	Root *schema.Type
	// Rows is their number, by the footer.
	Rows int64

	footer  *metadata
	codec   format.CompressionCodec
	pages   pageSource
	columns []column
	left    int64 // rows in the open row group

	row    []byte
	values int // in the row
	err    error
}

// NewReader reads the start of the footer. The pages must have the codec, which decompress undoes.
func NewReader(file *io.SectionReader, codec format.CompressionCodec, decompress Decompress) (*Reader, error) {
	footer, err := readMetadata(file)
	if err != nil {
		return nil, err
	}
	root, err := footer.schema.storedType()
	if err != nil {
		return nil, err
	} else if root.Kind != schema.Record {
		return nil, errNoSchema
	}
	r := &Reader{Root: root, Rows: footer.rows, footer: footer, codec: codec}
	r.pages = pageSource{file: file, decompress: decompress, thrift: new(thrift.CompactProtocol).NewReaderFromBytes(nil)}
	r.pages.decoder = thrift.NewDecoder(r.pages.thrift)
	return r, nil
}

var valueSizes = map[format.Type]int{format.Int32: 4, format.Int64: 8, format.Int96: int96Size, format.Float: 4, format.Double: 8}

// appendLeaves adds the columns in and below an element, given the levels of the one around it.
func (e element) appendLeaves(columns []column, at leaf) []column {
	if e.RepetitionType.V != format.Required {
		at.maxDefinition++
	}
	if e.RepetitionType.V == format.Repeated {
		at.maxRepetition++
	}
	for _, child := range e.children {
		columns = child.appendLeaves(columns, at)
	}
	if len(e.children) > 0 {
		return columns
	}
	if at.physical, at.size = e.Type.V, valueSizes[e.Type.V]; at.physical == format.FixedLenByteArray {
		at.size = int(e.TypeLength.V)
	}
	return append(columns, column{leaf: at})
}

// More reports whether there is another row, and opens its row group.
func (r *Reader) More() (bool, error) {
	for r.left == 0 {
		for i := range r.columns {
			if c := &r.columns[i]; c.left > 0 || c.at != c.end {
				return false, errColumns
			}
		}
		if r.footer.rowGroups == 0 {
			return false, nil
		}
		if err := r.openRowGroup(); err != nil {
			return false, err
		}
	}
	return true, nil
}

func (r *Reader) openRowGroup() error {
	group, err := r.footer.nextRowGroup(r.Root.Columns)
	if err != nil {
		return err
	}
	if r.columns == nil {
		r.columns = r.footer.schema.appendLeaves(make([]column, 0, r.Root.Columns), leaf{})
	}
	// Each column's pages follow the last one's, so that no byte of the file is held twice.
	for i, described := range group.Columns {
		r.columns[i].open(described.Chunk)
		if described.Chunk.Codec != r.codec {
			return fmt.Errorf("its pages have the codec %s, and its name says %s", described.Chunk.Codec, r.codec)
		} else if i > 0 && r.columns[i].at != r.columns[i-1].end {
			return errFooter
		}
	}
	r.left = group.Rows
	return nil
}

// Held returns the bytes of the pages and dictionaries that are in memory.
func (r *Reader) Held() (size int64) {
	for i := range r.columns {
		c := &r.columns[i]
		size += int64(c.held + len(c.dictionary) + 4*len(c.entries))
	}
	return size
}

// AppendRow adds the row that More has found.
func (r *Reader) AppendRow(rows []byte) ([]byte, error) {
	r.row, r.values = rows, 0
	r.left--
	r.gather(r.Root, 0, levels{})
	rows, r.row = r.row, nil
	return rows, r.err
}

// gather undoes shred for one value of a type whose first column is given.
func (r *Reader) gather(t *schema.Type, first int, at levels) {
	switch t.Kind {
	case schema.Record:
		for i := range t.Fields {
			r.gather(t.Fields[i].Type, first, at)
			first += t.Fields[i].Type.Columns
		}
	case schema.Nullable:
		if r.isAbsent(t, first, at) {
			r.row = schema.AppendLong(r.row, t.NullBranch)
			return
		}
		r.row = schema.AppendLong(r.row, 1-t.NullBranch)
		at.definition++
		r.gather(t.Element, first, at)
	case schema.Array, schema.Map:
		r.gatherItems(t, first, at)
	default:
		r.gatherScalar(t.Kind, first, at)
	}
}

func (r *Reader) gatherItems(t *schema.Type, first int, at levels) {
	start, count := len(r.row), 0
	more := !r.isAbsent(t, first, at)
	at.definition++
	at.lists++
	for ; more; more = r.err == nil && r.columns[first].repetition == at.lists {
		if t.Kind == schema.Map {
			r.gatherScalar(schema.String, first, at)
		}
		r.gather(t.Element, first+t.Columns-t.Element.Columns, at)
		at.repetition = at.lists
		count++
	}
	r.row = schema.EndItems(r.row, start, count)
}

func (r *Reader) gatherScalar(kind schema.Kind, column int, at levels) {
	value := r.take(column, at)
	switch {
	case r.err != nil:
	case kind == schema.Int:
		r.row = schema.AppendLong(r.row, int64(int32(binary.LittleEndian.Uint32(value))))
	case kind == schema.Long:
		r.row = schema.AppendLong(r.row, int64(binary.LittleEndian.Uint64(value)))
	case kind == schema.String, kind == schema.Bytes:
		r.row = schema.AppendBytes(r.row, value)
	default:
		r.row = append(r.row, value...)
	}
}

// isAbsent reports whether a null or an empty list comes next, and takes its mark from each column below it.
func (r *Reader) isAbsent(t *schema.Type, first int, at levels) bool {
	if r.peek(first).definition > at.definition && r.err == nil {
		return false
	}
	for i := range t.Columns {
		r.take(first+i, at)
	}
	return true
}

func (r *Reader) peek(column int) *column {
	c := &r.columns[column]
	if c.left == 0 && r.err == nil {
		r.err = c.fill(&r.pages)
	}
	return c
}

// take returns a column's next value, or nil for a null. Its levels must be those that the other columns imply.
func (r *Reader) take(column int, at levels) (value []byte) {
	c := r.peek(column)
	if r.err != nil {
		return nil
	}
	ok := c.repetition == at.repetition && c.definition == at.definition
	if ok && c.definition == c.maxDefinition {
		value, ok = c.value()
	}
	if r.values++; !ok || !c.advance() {
		r.err = errColumns
	} else if r.values > schema.MaxStoredValues {
		r.err = schema.ErrRowTooWide
	} else if len(r.row)+len(value) > maxRow {
		r.err = errRowTooLarge
	}
	return value
}
