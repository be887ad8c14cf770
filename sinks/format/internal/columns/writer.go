package columns

import (
	"bufio"
	"encoding/binary"
	"io"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

const (
	magic = "PAR1"

	// Pages and row groups end only between batches of rows.
	batchValues = 16 << 10
	batchBytes  = maxPage / 4
)

// Writer writes one file. After an error it is of no use.
type Writer struct {
	table    *Table
	rowGroup int64
	shredder shredder
	encoder  pageEncoder
	rows     int64 // in the open row group

	out    *bufio.Writer // keeps the first error
	offset int64

	footer                 format.FileMetaData
	pageBounds, pagePlaces [][]byte // the two halves of the page index, for each chunk so far
}

// NewWriter starts a file whose row groups take about rowGroup bytes of memory: a little more than they are stored in.
func (t *Table) NewWriter(out io.Writer, rowGroup int64) (*Writer, error) {
	layout, err := t.layout()
	if err != nil {
		return nil, err
	}
	w := &Writer{
		table: t, rowGroup: rowGroup, shredder: t.newShredder(layout), encoder: pageEncoder{codec: t.codec},
		out: bufio.NewWriterSize(out, 32<<10), footer: layout.footer,
	}
	return w, w.write([]byte(magic))
}

func (w *Writer) write(parts ...[]byte) (err error) {
	for _, part := range parts {
		_, err = w.out.Write(part)
		w.offset += int64(len(part))
	}
	return err
}

// Write adds whole rows, and keeps nothing of them.
func (w *Writer) Write(rows []byte) error { return w.add(rows, w.FlushIfFull) }

// Encode is Write without output: the rows stay in the open row group, however large it gets.
func (w *Writer) Encode(rows []byte) error { return w.add(rows, func() error { return nil }) }

func (w *Writer) add(rows []byte, afterBatch func() error) error {
	root, size := w.table.root, pageSize(w.table.root)
	for len(rows) > 0 {
		var count int
		rows, count = w.shredder.shredBatch(rows, max(batchValues/root.Columns, 1), batchBytes)
		w.rows += int64(count)
		for i := range w.shredder.columns {
			if err := w.shredder.columns[i].addedRows(&w.encoder, count, size); err != nil {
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
	var held int64
	for i := range w.shredder.columns {
		held += w.shredder.columns[i].held()
	}
	if held < w.rowGroup {
		return nil
	}
	return w.writeRowGroup()
}

func (w *Writer) writeRowGroup() error {
	if w.rows == 0 {
		return nil
	}
	group := format.RowGroup{NumRows: w.rows, FileOffset: w.offset, Ordinal: int16(len(w.footer.RowGroups))}
	group.Columns = make([]format.ColumnChunk, len(w.shredder.columns))
	for i := range w.shredder.columns {
		meta, err := w.writeChunk(&w.shredder.columns[i])
		if err != nil {
			return err
		}
		group.Columns[i].MetaData = meta
		group.TotalByteSize += meta.TotalUncompressedSize
		group.TotalCompressedSize += meta.TotalCompressedSize
	}
	w.footer.RowGroups, w.footer.NumRows, w.rows = append(w.footer.RowGroups, group), w.footer.NumRows+w.rows, 0
	return nil
}

func (w *Writer) writeChunk(c *column) (meta format.ColumnMetaData, err error) {
	defer c.beginChunk()
	if err = c.endPage(&w.encoder); err == nil {
		err = c.chunk.finish(&w.encoder, w.offset)
	}
	if err == nil {
		err = w.keepPageIndex(c)
	}
	if err != nil {
		return meta, err
	}
	for _, p := range c.chunk.pages {
		err = w.write(p.header, p.body)
	}
	meta = c.chunk.meta
	meta.Type, meta.PathInSchema, meta.Codec = c.leaf.typ, c.leaf.path, w.table.codec.CompressionCodec()
	meta.Encoding = append(meta.Encoding, format.RLE) // of the levels
	return meta, err
}

func (w *Writer) keepPageIndex(c *column) error {
	places, err := thrift.Marshal(new(thrift.CompactProtocol), &format.OffsetIndex{PageLocations: c.chunk.locations})
	var bounds []byte
	if err == nil && c.order != unordered {
		bounds, err = thrift.Marshal(new(thrift.CompactProtocol), &c.chunk.index)
	}
	w.pageBounds, w.pagePlaces = append(w.pageBounds, bounds), append(w.pagePlaces, places)
	return err
}

// SetMetadata adds a key to the footer.
func (w *Writer) SetMetadata(key, value string) {
	w.footer.KeyValueMetadata = append(w.footer.KeyValueMetadata, format.KeyValue{Key: key, Value: value})
}

// Close writes the last row group, the page index and the footer.
func (w *Writer) Close() error {
	if err := w.writeRowGroup(); err != nil {
		return err
	}
	chunk := func(i int) *format.ColumnChunk {
		return &w.footer.RowGroups[i/len(w.shredder.columns)].Columns[i%len(w.shredder.columns)]
	}
	for i, bounds := range w.pageBounds {
		if bounds != nil {
			chunk(i).ColumnIndexOffset, chunk(i).ColumnIndexLength = w.offset, int32(len(bounds))
			_ = w.write(bounds) // Flush returns the first error
		}
	}
	for i, places := range w.pagePlaces {
		chunk(i).OffsetIndexOffset, chunk(i).OffsetIndexLength = w.offset, int32(len(places))
		_ = w.write(places)
	}
	footer, err := thrift.Marshal(new(thrift.CompactProtocol), &w.footer)
	if err != nil {
		return err
	}
	_ = w.write(footer, binary.LittleEndian.AppendUint32(nil, uint32(len(footer))), []byte(magic))
	return w.out.Flush()
}
