package columns

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
)

// lengthSize is the bytes before a string in the PLAIN encoding, and before a page's levels.
const lengthSize = 4

// column gathers one column's values into pages, and those into its chunk of the open row group.
type column struct {
	// The open page. Its values are indexes while there is a dictionary.
	dictionary               *dictionary
	plain                    []byte // a boolean takes a byte here
	indexes                  []int32
	definitions, repetitions []byte // empty if the column has no such level
	count, nulls             int    // values with the nulls, and those alone
	rows                     int64

	width int // of a value, or 0 if each follows its length
	order order
	leaf  *parquet.LeafColumn

	repeats bool // each row group begins with a dictionary
	chunk   chunk
}

func appendPlain(plain, value []byte, width int) []byte {
	if width == 0 {
		plain = binary.LittleEndian.AppendUint32(plain, uint32(len(value)))
	}
	return append(plain, value...)
}

// addBytes adds a value of a column whose width is not 4 or 8.
func (c *column) addBytes(value []byte) {
	if c.dictionary != nil {
		c.indexes = append(c.indexes, c.dictionary.indexOf(value))
		return
	}
	if len(value) > maxPage { // so that what else the page gets makes no second copy
		c.plain = slices.Grow(c.plain, len(value)+maxPage)
	}
	if c.width == 0 {
		c.plain = binary.LittleEndian.AppendUint32(c.plain, uint32(len(value)))
	}
	c.plain = append(c.plain, value...)
}

func (c *column) add32(n uint32) {
	if c.dictionary != nil {
		c.indexes = append(c.indexes, c.dictionary.indexOfNumber(uint64(n)))
	} else {
		c.plain = append(c.plain, byte(n), byte(n>>8), byte(n>>16), byte(n>>24))
	}
}

func (c *column) add64(n uint64) {
	if c.dictionary != nil {
		c.indexes = append(c.indexes, c.dictionary.indexOfNumber(n))
	} else {
		c.plain = append(c.plain, byte(n), byte(n>>8), byte(n>>16), byte(n>>24), byte(n>>32), byte(n>>40), byte(n>>48), byte(n>>56))
	}
}

// addFixed adds a value of any width but 0.
func (c *column) addFixed(value []byte) {
	switch len(value) {
	case 4:
		c.add32(binary.LittleEndian.Uint32(value))
	case 8:
		c.add64(binary.LittleEndian.Uint64(value))
	default:
		c.addBytes(value)
	}
}

// addedRows follows each batch of whole rows.
func (c *column) addedRows(rows int) {
	c.rows += int64(rows)
	c.count = max(int(c.rows), len(c.repetitions))
}

func (c *column) isPageFull(size int) bool {
	return len(c.plain) >= size || c.count*leastValueSize >= size || c.dictionary != nil && c.dictionary.isFull() ||
		c.dictionary != nil && len(c.chunk.pages) == 0 && len(c.dictionary.plain) >= size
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

// judgeDictionary gives up a dictionary, for the rest of the file, if it saves less than a quarter of its first page.
// The codec would save that much as well.
func (c *column) judgeDictionary() {
	d := c.dictionary
	if len(c.indexes) == 0 || 4*(len(d.plain)+len(c.indexes)*bits.Len(uint(len(d.starts)))/8) <= 3*d.plainSize(c.indexes) {
		return
	}
	c.plain, c.indexes = d.appendValues(c.plain, c.indexes), nil
	c.repeats, c.dictionary, c.chunk.dictionary = false, nil, nil
}

// endPage moves the open page into the chunk. A page holds whole rows, as the page index needs.
func (c *column) endPage(e *pageEncoder) error {
	if c.rows == 0 {
		return nil
	}
	if c.dictionary != nil && len(c.chunk.pages) == 0 {
		c.judgeDictionary()
	}
	p := page{encoding: format.Plain, rows: c.rows, values: c.count, nulls: c.nulls}
	var err error
	switch {
	case len(c.indexes) > 0:
		c.noteBounds(&p, c.dictionary.boundsOf(c.order, c.indexes, &e.values))
		p.encoding = format.RLEDictionary
		p.content, err = e.encodeIndexes(c.indexes)
	case c.leaf.Node.Type().Kind() == parquet.Boolean:
		c.noteBounds(&p, boundsOfPlain(c.order, c.width, c.plain))
		p.content = e.packBooleans(c.plain)
	default:
		c.noteBounds(&p, boundsOfPlain(c.order, c.width, c.plain))
		p.content = c.plain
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
