package columns

import (
	"math/bits"
	"slices"

	"github.com/parquet-go/parquet-go/format"
)

// lengthSize is the bytes before a string in the PLAIN encoding, and before a page's levels.
const lengthSize = 4

// column gathers one column's values into pages, and those into its chunk of the open row group.
type column struct {
	// The open page. While there is a dictionary, values move from plain to indexes
	// many at a time, so that the dictionary stays in the processor's cache.
	plain                    []byte // a boolean takes a byte here
	indexes                  []int32
	dictionary               *dictionary
	definitions, repetitions []byte // empty if the column has no such level
	count, nulls             int    // values with the nulls, and those alone
	rows                     int64

	width int // of a value, or 0 if each follows its length
	order order
	leaf  *leaf

	repeats bool // each row group begins with a dictionary
	choice  codecChoice
	chunk   chunk
}

// addBytes adds a value after its length.
func (c *column) addBytes(value []byte) {
	if len(value) > maxPage { // so that what else the page gets makes no second copy
		c.plain = slices.Grow(c.plain, len(value)+maxPage)
	}
	c.plain = append(c.plain, byte(len(value)), byte(len(value)>>8), byte(len(value)>>16), byte(len(value)>>24))
	c.plain = append(c.plain, value...)
}

func (c *column) add32(n uint32) {
	c.plain = append(c.plain, byte(n), byte(n>>8), byte(n>>16), byte(n>>24))
}

func (c *column) add64(n uint64) {
	c.plain = append(c.plain, byte(n), byte(n>>8), byte(n>>16), byte(n>>24), byte(n>>32), byte(n>>40), byte(n>>48), byte(n>>56))
}

// addedRows follows each batch of whole rows, and ends the page if it has reached a size.
func (c *column) addedRows(e *pageEncoder, rows, pageSize int) error {
	c.rows += int64(rows)
	c.count = max(int(c.rows), len(c.repetitions))
	if len(c.plain) >= pageSize {
		c.index()
	}
	if len(c.plain) >= pageSize || c.count*leastValueSize >= pageSize || c.dictionary != nil && c.dictionary.isFull() {
		return c.endPage(e)
	}
	return nil
}

// held returns about the bytes of the column's part of the open row group.
func (c *column) held() int64 {
	size := len(c.plain) + 4*len(c.indexes) + len(c.definitions) + len(c.repetitions)
	if c.chunk.dictionary != nil {
		size += c.chunk.dictionary.held()
	}
	return c.chunk.meta.TotalCompressedSize + int64(size)
}

func (c *column) beginChunk() {
	c.chunk, c.dictionary = chunk{}, nil
	if c.repeats {
		c.dictionary = newDictionary(c.width)
		c.chunk.dictionary = c.dictionary
	}
}

// index turns the plain values into indexes, if there is a dictionary. If that saves less than
// a quarter of a chunk's first values, which the codec would save too, the chunk has none.
func (c *column) index() {
	d := c.dictionary
	if d == nil || len(c.plain) == 0 {
		return
	}
	isFirst := len(d.starts) == 0
	c.indexes = d.appendIndexes(c.indexes, c.plain)
	if isFirst && 4*(len(d.plain)+len(c.indexes)*bits.Len(uint(len(d.starts)))/8) > 3*len(c.plain) {
		c.dictionary, c.chunk.dictionary, c.indexes = nil, nil, nil
	} else {
		c.plain = c.plain[:0]
	}
}

// endPage moves the open page into the chunk. A page holds whole rows, as the page index needs.
func (c *column) endPage(e *pageEncoder) error {
	if c.rows == 0 {
		return nil
	}
	c.index()
	p := page{encoding: format.Plain, rows: c.rows, values: c.count, nulls: c.nulls, codec: e.codec}
	var err error
	switch {
	case len(c.indexes) > 0:
		c.noteBounds(&p, c.dictionary.boundsOf(c.order, c.indexes, &e.values))
		p.encoding = format.RLEDictionary
		p.content, err = e.encodeIndexes(c.indexes, len(c.dictionary.starts))
	case c.leaf.typ == format.Boolean:
		c.noteBounds(&p, boundsOfPlain(c.order, c.width, c.plain))
		p.content = e.packBooleans(c.plain)
	default:
		c.noteBounds(&p, boundsOfPlain(c.order, c.width, c.plain))
		p.content = c.plain
		p.codec, err = c.choice.codecFor(e, c.plain)
	}
	if err == nil {
		p.content, err = e.prependLevels(p.content, c)
	}
	if err == nil {
		err = c.chunk.addPage(e, p)
	}
	c.plain, c.indexes, c.definitions, c.repetitions = emptied(c.plain), emptied(c.indexes), emptied(c.definitions), emptied(c.repetitions)
	c.rows, c.count, c.nulls = 0, 0, 0
	if c.dictionary != nil && c.dictionary.isFull() {
		c.dictionary.slots = nil
		c.dictionary, c.indexes = nil, nil
	}
	return err
}

// emptied keeps a buffer's memory, unless a large row has grown it.
func emptied[T byte | int32](buffer []T) []T {
	if cap(buffer) > 2*maxPage {
		return nil
	}
	return buffer[:0]
}

func (c *column) noteBounds(p *page, found bounds) {
	if c.order == unordered || p.nulls == p.values {
		return
	}
	p.bounds = found.stored(c.order, c.width, maxPageBound)
	found = found.stored(c.order, c.width, maxBound)
	c.chunk.bounds.widen(c.order, found.least)
	c.chunk.bounds.widen(c.order, found.greatest)
}
