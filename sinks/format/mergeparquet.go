package format

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/parquet-go/parquet-go/compress"

	"sluice/internal/schema"
	"sluice/sinks/format/internal/columns"
)

const (
	// smallPiece is the size up to which a file is read with one call, and not with two for each page.
	smallPiece = 1 << 20
	// readingMemory is about what reading takes: a page of each column, and a block of rows.
	readingMemory = 8 << 20
	// maxMergedPages keeps the page index within about 16 MiB. Only hundreds of columns reach it.
	maxMergedPages = 125_000
)

// parquetJoiner merges Parquet files, of which one has a schema that contains all the others. It turns
// them back into rows and stores those as a sink does, so the file is the one that a sink would have written.
type parquetJoiner struct {
	codec    string
	assembly *assembly
	widest   *schema.Type
	rows     int64
}

func (j *parquetJoiner) open(p Piece) (*columns.Reader, error) {
	return columns.NewReader(p.Content, newParquetSink(Options{Codec: j.codec}).codec.CompressionCodec())
}

func (j *parquetJoiner) admit(p Piece) error {
	file, err := j.open(p)
	if err == nil {
		err = p.checkCount(file.Rows)
	}
	if err != nil {
		return err
	}
	widest, rows := file.Root, j.rows+file.Rows
	if j.widest != nil {
		if j.widest.Contains(widest) {
			widest = j.widest
		}
		if !widest.Contains(j.widest) || columns.LeastPages(widest, rows) > maxMergedPages {
			return ErrCannotJoin
		}
	}
	j.widest, j.rows = widest, rows
	return nil
}

// join reads the pieces twice. A writer must know from the start which columns have long values, and how much memory to wait for.
func (j *parquetJoiner) join(ctx context.Context, w io.Writer, pieces []Piece) error {
	sink := newParquetSink(Options{Codec: j.codec})
	sink.assembly = j.assembly
	for _, codec := range []compress.Codec{sink.codec.Codec, sink.codec.Huffman} {
		if pooled, ok := codec.(pageCodec); ok {
			pooled.pool.keepOne()
		}
	}
	format := sink.newFormat(j.widest, nil)
	scan := parquetScan{parquetJoiner: j, ctx: ctx, onRow: format.table.Observe, onBlock: func([]byte) error { return nil }}
	if err := scan.run(pieces, readingMemory); err != nil {
		return err
	}

	rowGroup, needed := format.needs(scan.raw, scan.largest)
	file, err := format.table.NewWriter(w, rowGroup)
	if err != nil {
		return err
	}
	scan.onRow = func([]byte) {}
	scan.onBlock = func(rows []byte) error {
		if len(rows) == 0 {
			return file.Close()
		}
		return format.write(file, rows)
	}
	return scan.run(pieces, needed+scan.held)
}

// parquetScan reads the rows of all pieces, in the widest schema.
type parquetScan struct {
	*parquetJoiner
	ctx     context.Context
	onRow   func(row []byte)
	onBlock func(rows []byte) error // gets none at the end

	raw     int64 // bytes of rows
	largest int   // of the blocks
	held    int64 // the most that was seen of pages and dictionaries

	rows, row, loaded []byte
}

// run waits for its memory, and reads the pieces once.
func (s *parquetScan) run(pieces []Piece, memory int64) error {
	memory = min(memory, s.assembly.capacity)
	if err := s.assembly.memory.Acquire(s.ctx, memory); err != nil {
		return err
	}
	defer s.assembly.memory.Release(memory)
	if err := readEach(s.ctx, pieces, s.readPiece); err != nil {
		return err
	}
	if len(s.rows) > 0 {
		if err := s.endBlock(); err != nil {
			return err
		}
	}
	return s.onBlock(nil)
}

func (s *parquetScan) endBlock() error {
	s.raw, s.largest = s.raw+int64(len(s.rows)), max(s.largest, len(s.rows))
	s.row = emptied(s.row)
	err := s.onBlock(s.rows)
	s.rows = emptied(s.rows)
	return cmp.Or(err, s.ctx.Err())
}

func (s *parquetScan) readPiece(p Piece) error {
	if size := p.Content.Size(); size <= smallPiece {
		s.loaded = slices.Grow(s.loaded[:0], int(size))[:size]
		if _, err := io.ReadFull(p.Content, s.loaded); err != nil {
			return err
		}
		p.Content = io.NewSectionReader(bytes.NewReader(s.loaded), 0, size)
	}
	file, err := s.open(p)
	if err != nil {
		return err
	} else if !s.widest.Contains(file.Root) {
		return errChanged
	}
	isNarrow := !file.Root.Contains(s.widest)
	for records := int64(0); ; records++ {
		if more, err := file.More(); err != nil {
			return err
		} else if !more {
			return p.checkCount(records)
		} else if records == p.Records {
			return fmt.Errorf("it has more than the %d records that its receipt says", p.Records)
		}
		if err := s.readRow(file, isNarrow); err != nil {
			return err
		}
		if len(s.rows) >= BlockSize {
			s.held = max(s.held, file.Held())
			if err := s.endBlock(); err != nil {
				return err
			}
		}
	}
}

func (s *parquetScan) readRow(file *columns.Reader, isNarrow bool) (err error) {
	start := len(s.rows)
	if !isNarrow {
		s.rows, err = file.AppendRow(s.rows)
	} else if s.row, err = file.AppendRow(s.row[:0]); err == nil {
		s.rows, _, err = s.widest.Widen(s.rows, s.row, file.Root)
	}
	if err == nil {
		s.onRow(s.rows[start:])
	}
	return err
}
