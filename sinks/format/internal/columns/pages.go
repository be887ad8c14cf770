package columns

import (
	"cmp"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"math/bits"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// maxPageHeader is far more than one without statistics takes.
const maxPageHeader = 128

var (
	errPage     = errors.New("a page is not laid out as Parquet demands")
	errChecksum = errors.New("a page does not match its checksum")
)

// Decompress returns the content of a page, whose size its header claims, in a new slice or in the page itself.
type Decompress func(page []byte, size int) ([]byte, error)

// pageSource reads the pages of one file.
type pageSource struct {
	file       *io.SectionReader
	decompress Decompress

	start   [maxPageHeader]byte
	thrift  thrift.BytesReader
	decoder *thrift.Decoder
	header  format.PageHeader // of the page that was read last
}

// read returns the content of the page at an offset, and where the next begins.
func (s *pageSource) read(at, end int64) (content []byte, next int64, err error) {
	if at < 0 || at >= end || end > s.file.Size() {
		return nil, 0, errPage
	}
	start := s.start[:min(maxPageHeader, end-at)]
	if err := readAt(s.file, start, at); err != nil {
		return nil, 0, err
	}
	s.thrift.ResetBytes(start)
	s.header = format.PageHeader{}
	if err := s.decoder.Decode(&s.header); err != nil {
		return nil, 0, err
	}
	at += int64(s.thrift.BytesRead())
	size := int64(s.header.CompressedPageSize)
	if size < 0 || size > end-at {
		return nil, 0, errPage
	}
	page := make([]byte, size)
	if err := readAt(s.file, page, at); err != nil {
		return nil, 0, err
	} else if crc32.ChecksumIEEE(page) != uint32(s.header.CRC) {
		return nil, 0, errChecksum
	}
	if content, err = s.decompress(page, int(s.header.UncompressedPageSize)); err == nil && len(content) != int(s.header.UncompressedPageSize) {
		err = errPage
	}
	return content, at + size, err
}

// column reads the values of one column in one row group. It holds one page, and the dictionary.
type column struct {
	leaf
	at, end int64 // of the pages to come

	dictionary []byte
	entries    []uint32 // where each of its values begins

	left                     int // values in the open page, nulls included
	repetition, definition   int // the levels of the first of them
	repetitions, definitions runs
	indexes                  runs
	isIndexed                bool   // the page has indexes, and not plain values
	plain                    []byte // the values to come
	booleans                 int    // those taken from plain, which has eight in a byte
	held                     int    // the size of the open page
}

// leaf is what the schema says of a column.
type leaf struct {
	physical                     format.Type
	size                         int // of a value; 0 where it varies, and for booleans
	maxRepetition, maxDefinition int
}

func (c *column) open(chunk chunk) {
	at := cmp.Or(chunk.DictionaryAt, chunk.DataAt)
	*c = column{leaf: c.leaf, at: at, end: at + chunk.Size}
}

// fill opens the next page of values.
func (c *column) fill(source *pageSource) error {
	for c.left == 0 {
		content, next, err := source.read(c.at, c.end)
		if err != nil {
			return err
		}
		c.at = next
		switch header := &source.header; {
		case header.Type == format.DictionaryPage && c.dictionary == nil && c.physical != format.Boolean:
			err = c.openDictionary(content)
		case header.Type == format.DataPage && header.DataPageHeader.V.NumValues > 0:
			err = c.openPage(content, &header.DataPageHeader.V)
		default:
			err = errPage
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *column) openDictionary(content []byte) error {
	c.dictionary = content
	var ok bool
	for rest := content; len(rest) > 0; {
		c.entries = append(c.entries, uint32(len(content)-len(rest)))
		if _, rest, ok = cutValue(rest, c.size); !ok {
			return errPage
		}
	}
	return nil
}

func (c *column) openPage(content []byte, header *format.DataPageHeader) error {
	c.held = len(content)
	levels := func(most int) runs {
		var data []byte
		if most > 0 {
			data, content, _ = cutValue(content, 0) // if they are not there, readLevels fails
		}
		return runs{data: data, width: bits.Len(uint(most))}
	}
	c.repetitions, c.definitions = levels(c.maxRepetition), levels(c.maxDefinition)
	c.left, c.plain, c.booleans, c.indexes = int(header.NumValues), content, 0, runs{}
	c.isIndexed = header.Encoding == format.RLEDictionary
	if c.isIndexed && len(content) > 0 {
		c.indexes = runs{data: content[1:], width: int(content[0])}
	}
	if !c.isIndexed && header.Encoding != format.Plain || c.indexes.width > 32 || !c.readLevels() {
		return errPage
	}
	return nil
}

func (c *column) readLevels() bool {
	repetition, definition, ok := uint32(0), uint32(0), true
	if c.maxRepetition > 0 {
		repetition, ok = c.repetitions.next()
	}
	if c.maxDefinition > 0 && ok {
		definition, ok = c.definitions.next()
	}
	c.repetition, c.definition = int(repetition), int(definition)
	return ok
}

// advance goes past a value or a null. A page is let go with its last value, since it may be large.
func (c *column) advance() bool {
	if c.left--; c.left > 0 {
		return c.readLevels()
	}
	c.repetitions, c.definitions, c.indexes, c.plain, c.held = runs{}, runs{}, runs{}, nil, 0
	c.repetition = 0 // a page begins with a row
	return true
}

var booleanValues = [2][]byte{{0}, {1}}

// value takes the next value that is not null. A number is little-endian.
func (c *column) value() (value []byte, ok bool) {
	switch {
	case c.isIndexed:
		index, ok := c.indexes.next()
		if !ok || int(index) >= len(c.entries) {
			return nil, false
		}
		value, _, ok = cutValue(c.dictionary[c.entries[index]:], c.size)
		return value, ok
	case c.physical != format.Boolean:
		value, c.plain, ok = cutValue(c.plain, c.size)
	case c.booleans/8 < len(c.plain):
		value, ok = booleanValues[c.plain[c.booleans/8]>>(c.booleans%8)&1], true
		c.booleans++
	}
	return value, ok
}

// cutValue takes a value of some size from the front of plain values. With a size of 0, its length comes before it.
func cutValue(plain []byte, size int) (value, rest []byte, ok bool) {
	if size == 0 {
		if len(plain) < 4 {
			return nil, nil, false
		}
		size, plain = int(binary.LittleEndian.Uint32(plain)), plain[4:]
	}
	if size < 0 || size > len(plain) {
		return nil, nil, false
	}
	return plain[:size], plain[size:], true
}
