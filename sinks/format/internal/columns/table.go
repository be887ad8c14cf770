// Package columns writes rows in Avro's binary encoding as a Parquet file, and reads them back.
//
// parquet-go gives the schema, the Thrift structures, the run-length encoding and the reader. The pages are
// filled here, since the library's writer takes each value as a parquet.Value, at several times the cost.
package columns

import (
	"io"
	"math"
	"sync"
	"sync/atomic"

	"github.com/parquet-go/parquet-go/compress"

	"sluice/internal/schema"
)

const (
	maxPage = 256 << 10
	minPage = 4 << 10
	// leastValueSize is what a value, or a null, counts for in a page.
	leastValueSize = 5
	// columnCost is what a column holds beside its pages: the spare capacity of its buffers, and its dictionary's first table.
	columnCost = 48 << 10
)

// Codec compresses pages.
type Codec struct {
	compress.Codec
	// Huffman, if there is one, writes the same format without looking for repeats.
	// That is several times quicker, and as good for values such as random ids.
	Huffman compress.Codec
}

// Table describes the files of one schema.
type Table struct {
	root   *schema.Type
	codec  Codec
	int96  bool
	long   []atomic.Bool // by column: it has had a long value
	layout func() (*layout, error)
}

// NewTable returns a table. With int96, timestamps are stored as INT96 and times of day as plain numbers,
// except in the files of an Iceberg table.
func NewTable(root *schema.Type, codec Codec, int96 bool) *Table {
	t := &Table{root: root, codec: codec, int96: int96 && !root.HasIDs(), long: make([]atomic.Bool, root.Columns)}
	t.layout = sync.OnceValues(t.newLayout)
	return t
}

// Codec returns what compresses the table's pages.
func (t *Table) Codec() compress.Codec { return t.codec }

// pageSize shrinks as columns grow in number, since each has a page open.
func pageSize(root *schema.Type) int { return min(max((4<<20)/root.Columns, minPage), maxPage) }

// Overhead is about the memory that a Writer holds beside its row group.
func (t *Table) Overhead() int64 { return int64(2<<20 + t.root.Columns*(columnCost+pageSize(t.root))) }

// LeastRowGroup is the size below which row groups cost more memory than they save. A Writer keeps about
// a kilobyte for each column of each row group until the file ends, and the open pages count towards the size.
func (t *Table) LeastRowGroup() int64 { return int64(t.root.Columns) * (20 << 10) }

// LeastPages is about the pages that rows take even if all is null. A Writer keeps an entry of the page index for each.
func LeastPages(root *schema.Type, rows int64) int64 {
	return int64(root.Columns) * (rows / int64(pageSize(root)/leastValueSize))
}

// Measure returns the bytes that rows take in pages, as a file of their own.
func (t *Table) Measure(rows []byte) (int64, error) {
	w, err := t.NewWriter(io.Discard, math.MaxInt64)
	if err == nil {
		err = w.Write(rows)
	}
	if err != nil {
		return 0, err
	}
	err = w.writeRowGroup()
	return w.offset, err
}
