package datafile

import (
	"bytes"
	"io"
	"strings"

	"sluice/internal/rows"
	"sluice/sinks/format"
	"sluice/sinks/scratch"
)

// place is what the records of one file have in common.
type place struct {
	key       string          // the directory and the prefix, as the layout gives them
	partition *rows.Partition // nil except in an Iceberg table
}

// start returns the file's path below the root, up to its stem.
func (p place) start() string {
	if p.partition == nil {
		return p.key
	}
	prefix := strings.LastIndexByte(p.key, '/') + 1
	return p.key[:prefix] + p.partition.Dir + p.key[prefix:]
}

// output is one data file in the making: blocks on the scratch disk, then rows in memory.
type output struct {
	place
	file format.File

	extents  []scratch.Extent
	tail     []byte // blocks that follow the extents, but never went to disk
	rows     []byte
	capacity int // of rows, as last added to the transaction's memory
	pending  int // records in rows
	packAt   int // the length of rows that makes a block

	records     int64
	first, last int64 // offsets
	raw, stored int64 // bytes of the blocks, as rows and in the file
}

func (o *output) count(offset int64) {
	if o.records == 0 {
		o.first = offset
	}
	o.last = offset
	o.records++
	o.pending++
}

// pack empties rows into a block, which is valid until rows or buf are written again.
func (o *output) pack(buf *[]byte, area *scratch.Area) ([]byte, error) {
	pack := format.File.Pack
	if area.HasPlenty() {
		pack = format.PackQuickly
	}
	block, stored, err := pack(o.file, buf, o.rows, o.pending)
	o.raw += int64(len(o.rows))
	o.stored += int64(stored)
	o.rows, o.pending = o.rows[:0], 0
	return block, err
}

func (o *output) add(e scratch.Extent) {
	if last := len(o.extents) - 1; last >= 0 && o.extents[last].Offset+o.extents[last].Length == e.Offset {
		o.extents[last].Length += e.Length
		return
	}
	o.extents = append(o.extents, e)
}

// planNextBlock sizes the next block so that the file ends just under rollSize, and reports
// whether the file has reached that size. Just over it would cost a second HDFS block.
func (o *output) planNextBlock(rollSize int64) (full bool) {
	o.packAt = format.BlockSize
	if rollSize == 0 {
		return false
	}
	slack := rollSize / 128
	left := float64(rollSize - slack/2 - o.stored)
	if o.stored > 0 {
		left *= float64(o.raw) / float64(o.stored)
	}
	o.packAt = int(min(left, format.BlockSize))
	return o.stored >= rollSize-slack
}

// blocks reads the output's blocks end to end.
type blocks struct {
	area    *scratch.Area
	extents []scratch.Extent
	tail    []byte
	current io.Reader
	buf     []byte
}

func (b *blocks) Read(p []byte) (int, error) {
	for {
		if b.current != nil {
			n, err := b.current.Read(p)
			if err != io.EOF {
				return n, err
			}
			if b.current = nil; n > 0 {
				return n, nil
			}
		}
		switch {
		case len(b.extents) > 0:
			b.current, b.extents = b.area.Reader(b.extents[0]), b.extents[1:]
		case len(b.tail) > 0:
			b.current, b.tail = bytes.NewReader(b.tail), nil
		default:
			return 0, io.EOF
		}
	}
}

// WriteTo lets io.Copy work in large pieces, with no buffer of its own.
func (b *blocks) WriteTo(w io.Writer) (int64, error) {
	return io.CopyBuffer(w, struct{ io.Reader }{b}, b.buf)
}

// plainFile stores rows as they are. Dead letters use it.
type plainFile struct{}

func (plainFile) Pack(_ *[]byte, rows []byte, _ int) ([]byte, int, error) {
	return rows, len(rows), nil
}

func (plainFile) Assemble(w io.Writer, blocks io.Reader) error {
	_, err := io.Copy(w, blocks)
	return err
}
