package columns

import (
	"errors"
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"sluice/internal/schema"
)

// readBuffer holds a page's header. Each column has one.
const readBuffer = 512

var errColumns = errors.New("its columns do not make whole rows")

// Reader turns a file that a Writer made back into rows in Avro's binary encoding.
// It must be that file, since the library allocates whatever a changed length asks for.
type Reader struct {
	// Root is the type of the rows. A Table of it, without int96, stores the same types as the file.
	Root *schema.Type
	// Rows is their number, by the footer.
	Rows int64

	groups  []parquet.RowGroup // those to come
	columns []cursor
	left    int64 // rows in the open row group

	row []byte
	err error
}

// levels are Parquet's account of where in a nested row a value stands.
type levels struct {
	repetition int // the list that the next value continues, or 0 for a new row
	definition int // the nullables, lists and maps around it that are present
	lists      int // the lists and maps around it
}

// NewReader reads the footer. The pages must have the codec.
func NewReader(content *io.SectionReader, codec format.CompressionCodec) (*Reader, error) {
	file, err := parquet.OpenFile(content, content.Size(),
		parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true), parquet.ReadBufferSize(readBuffer))
	if err != nil {
		return nil, err
	}
	footer := file.Metadata()
	for _, group := range footer.RowGroups {
		for i := range group.Columns {
			if found := group.Columns[i].MetaData.Codec; found != codec {
				return nil, fmt.Errorf("its pages have the codec %s, and its name says %s", found, codec)
			}
		}
	}
	top, _ := cutElement(footer.Schema)
	root, err := top.storedType()
	if err != nil {
		return nil, err
	} else if root.Kind != schema.Record {
		return nil, errNoSchema
	}
	return &Reader{Root: root, Rows: file.NumRows(), groups: file.RowGroups()}, nil
}

// More reports whether there is another row, and opens its row group.
func (r *Reader) More() (bool, error) {
	for r.left == 0 {
		for i := range r.columns {
			if !r.columns[i].isDone() {
				return false, errColumns
			}
			r.columns[i].close()
		}
		if len(r.groups) == 0 {
			return false, nil
		} else if r.columns == nil {
			r.columns = make([]cursor, r.Root.Columns)
		}
		for i, chunk := range r.groups[0].ColumnChunks() {
			r.columns[i].open(chunk)
		}
		r.left, r.groups = r.groups[0].NumRows(), r.groups[1:]
	}
	return true, nil
}

// Held returns the bytes of the pages and dictionaries that are in memory.
func (r *Reader) Held() (size int64) {
	for i := range r.columns {
		size += r.columns[i].held()
	}
	return size
}

// AppendRow adds the row that More has found.
func (r *Reader) AppendRow(rows []byte) ([]byte, error) {
	r.row = rows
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
	for ; more; more = r.continues(first, at.lists) {
		if t.Kind == schema.Map {
			r.gatherScalar(schema.String, first, at)
		}
		r.gather(t.Element, first+t.Columns-t.Element.Columns, at)
		at.repetition = at.lists
		count++
	}
	r.row = schema.EndItems(r.row, start, count)
}

// continues reports whether a column's next value is another item of the list at some depth.
// It reads no page for that, since each begins with a row.
func (r *Reader) continues(column, depth int) bool {
	return !r.columns[column].endsPage() && r.peek(column).RepetitionLevel() == depth && r.err == nil
}

func (r *Reader) gatherScalar(kind schema.Kind, column int, at levels) {
	switch value := r.take(column, at); kind {
	case schema.Int:
		r.row = schema.AppendLong(r.row, int64(value.Int32()))
	case schema.Long:
		r.row = schema.AppendLong(r.row, value.Int64())
	case schema.String, schema.Bytes:
		r.row = schema.AppendBytes(r.row, value.ByteArray())
	default:
		r.row = value.AppendBytes(r.row)
	}
}

// isAbsent reports whether a null or an empty list comes next, and takes its mark from each column below it.
func (r *Reader) isAbsent(t *schema.Type, first int, at levels) bool {
	if r.peek(first).DefinitionLevel() > at.definition {
		return false
	}
	for i := range t.Columns {
		r.take(first+i, at)
	}
	return true
}

// peek returns a column's next value, or a null after an error.
func (r *Reader) peek(column int) parquet.Value {
	c := &r.columns[column]
	if len(c.next) == 0 && r.err == nil {
		r.err = c.fill()
	}
	if r.err != nil {
		return parquet.Value{}
	}
	return c.next[0]
}

// take goes past a column's next value. Its levels must be those that the other columns imply.
func (r *Reader) take(column int, at levels) parquet.Value {
	value := r.peek(column)
	switch c := &r.columns[column]; {
	case r.err != nil:
	case value.RepetitionLevel() != at.repetition || value.DefinitionLevel() != at.definition:
		r.err = errColumns
	default:
		c.next = c.next[1:]
	}
	return value
}
