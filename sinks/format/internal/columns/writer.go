// Package columns writes rows in Avro's binary encoding as a Parquet file, and reads them back.
package columns

import (
	"io"
	"math"
	"sync/atomic"

	"github.com/cespare/xxhash/v2"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"

	"sluice/internal/schema"
)

const (
	batchValues = 16 << 10 // shredded at a time
	maxPage     = 256 << 10
	minPage     = 4 << 10
	// columnCost is what a column holds beside its pages: the last chunk of its
	// page store, and its dictionary's first tables.
	columnCost = 48 << 10
)

// Table describes the files of one schema.
type Table struct {
	root  *schema.Type
	codec compress.Codec
	int96 bool
	long  []atomic.Bool // by column: it has had a long value
}

// NewTable returns a table. With int96, timestamps are stored as INT96 and times of day as plain numbers,
// except in the files of an Iceberg table.
func NewTable(root *schema.Type, codec compress.Codec, int96 bool) *Table {
	return &Table{root: root, codec: codec, int96: int96 && !root.HasIDs(), long: make([]atomic.Bool, root.Columns)}
}

// Codec returns what compresses the table's pages.
func (t *Table) Codec() compress.Codec { return t.codec }

// pageSize shrinks as columns grow in number, since each has a page open.
func pageSize(root *schema.Type) int { return min(max((4<<20)/root.Columns, minPage), maxPage) }

// Overhead is about the memory that a Writer holds beside its row group.
func (t *Table) Overhead() int64 { return int64(2<<20 + t.root.Columns*(columnCost+pageSize(t.root))) }

// LeastRowGroup is the size below which row groups cost more memory than they save. A Writer keeps over
// a kilobyte for each column of each row group until the file ends, and the open pages count towards the size.
func (t *Table) LeastRowGroup() int64 { return int64(t.root.Columns) * (20 << 10) }

// LeastPages is about the pages that rows take even if all is null. A Writer keeps an entry of the page index for each.
func LeastPages(root *schema.Type, rows int64) int64 {
	const nullSize = 5 // in an open page
	return int64(root.Columns) * (rows / int64(pageSize(root)/nullSize))
}

// Writer writes one file.
type Writer struct {
	table    *Table
	shredder shredder
	file     *parquet.GenericWriter[parquet.Row]
	rowGroup int64
	flushed  int64 // the file's size at the start of the open row group
}

// NewWriter starts a file whose row groups take about rowGroup stored bytes.
// The sample, some of its rows, decides which columns get a dictionary.
func (t *Table) NewWriter(w io.Writer, sample []byte, rowGroup int64) *Writer {
	s := shredder{rows: sample, columns: make([][]parquet.Value, t.root.Columns), int96: t.int96}
	s.fill(t.root, batchValues, math.MaxInt)
	dictionary := repetitive(s.columns)
	for i := range dictionary {
		dictionary[i] = dictionary[i] && !t.long[i].Load()
	}
	file := parquet.NewGenericWriter[parquet.Row](w,
		parquet.NewSchema("record", t.nodeOf(t.root, &dictionary)),
		parquet.Compression(t.codec),
		parquet.DataPageVersion(1),        // which every reader knows
		parquet.DataPageStatistics(false), // the page index has them, cut short
		parquet.PageBufferSize(pageSize(t.root)),
		parquet.DictionaryMaxBytes(1<<20),
	)
	return &Writer{table: t, shredder: s, file: file, rowGroup: rowGroup}
}

// repetitive marks the columns in which values come four times or more, on average.
func repetitive(columns [][]parquet.Value) []bool {
	marks, seen := make([]bool, len(columns)), map[uint64]struct{}{}
	var buf []byte
	for i, values := range columns {
		clear(seen)
		present := 0
		for _, v := range values {
			if !v.IsNull() && len(seen) <= len(values)/4 {
				buf = v.AppendBytes(buf[:0])
				seen[xxhash.Sum64(buf)] = struct{}{}
				present++
			}
		}
		marks[i] = present > 0 && len(seen) <= present/4
	}
	return marks
}

// Write adds whole rows, and keeps nothing of them.
func (w *Writer) Write(rows []byte) error { return w.add(rows, w.FlushIfFull) }

// Encode is Write without output: the rows stay in the open row group, however large it gets.
func (w *Writer) Encode(rows []byte) error { return w.add(rows, func() error { return nil }) }

func (w *Writer) add(rows []byte, afterBatch func() error) error {
	w.shredder.rows = rows
	for w.shredder.fill(w.table.root, batchValues, maxPage/4) {
		for i, column := range w.file.ColumnWriters() {
			if err := writeColumn(column, w.shredder.columns[i]); err != nil {
				return err
			}
		}
		if err := afterBatch(); err != nil {
			return err
		}
	}
	return nil
}

// FlushIfFull writes the open row group if it has reached its size.
func (w *Writer) FlushIfFull() error {
	if w.file.Size()-w.flushed < w.rowGroup {
		return nil
	}
	err := w.file.Flush()
	w.flushed = w.file.Size()
	return err
}

// writeColumn gives a value that fills a page one of its own. Such a value ends a batch.
func writeColumn(column *parquet.ColumnWriter, values []parquet.Value) error {
	if last := len(values) - 1; fillsPage(values[last]) && values[last].RepetitionLevel() == 0 {
		if _, err := column.WriteRowValues(values[:last]); err != nil {
			return err
		}
		if err := column.Flush(); err != nil {
			return err
		}
		values = values[last:]
	}
	_, err := column.WriteRowValues(values)
	return err
}

// SetMetadata adds a key to the footer.
func (w *Writer) SetMetadata(key, value string) { w.file.SetKeyValueMetadata(key, value) }

// Close writes the last row group and the footer.
func (w *Writer) Close() error { return w.file.Close() }

// Measure returns the bytes that rows take in pages, as a file of their own.
func (t *Table) Measure(rows []byte) (int64, error) {
	w := t.NewWriter(io.Discard, rows, math.MaxInt64)
	if err := w.Write(rows); err != nil {
		return 0, err
	}
	err := w.file.Flush()
	return w.file.Size(), err
}
