package columns

import (
	"encoding/binary"
	"hash/crc32"
	"math/bits"
	"slices"

	"github.com/parquet-go/parquet-go/compress"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// page is a data page of version 1, which every reader knows, before it is compressed.
type page struct {
	content       []byte // the levels, then the values
	encoding      format.Encoding
	rows          int64
	values, nulls int // the first includes the second
	bounds        bounds
	codec         compress.Codec
}

// storedPage is a page as the file has it.
type storedPage struct{ header, body []byte }

func (p storedPage) size() int64 { return int64(len(p.header) + len(p.body)) }

// pageEncoder holds the buffers that a file's columns share. What a method returns is valid until the next page.
type pageEncoder struct {
	codec                            Codec
	values, levels, runs, compressed []byte
}

// encodeIndexes takes indexes into a dictionary of so many entries. They follow the bits that each has.
func (e *pageEncoder) encodeIndexes(indexes []int32, entries int) (_ []byte, err error) {
	encoding := rle.Encoding{BitWidth: bits.Len(uint(entries - 1))}
	e.runs, err = encoding.EncodeInt32(e.runs, indexes)
	e.values = append(append(e.values[:0], byte(encoding.BitWidth)), e.runs...)
	return e.values, err
}

func (e *pageEncoder) packBooleans(values []byte) []byte {
	e.values = append(e.values[:0], make([]byte, (len(values)+7)/8)...)
	for i, value := range values {
		e.values[i/8] |= value << (i % 8)
	}
	return e.values
}

// prependLevels moves values within their buffer where it can.
func (e *pageEncoder) prependLevels(values []byte, c *column) (_ []byte, err error) {
	e.levels = e.levels[:0]
	for _, kind := range []struct {
		levels []byte
		most   int
	}{{c.repetitions, c.leaf.maxRepetition}, {c.definitions, c.leaf.maxDefinition}} {
		if kind.most == 0 {
			continue
		}
		encoding := rle.Encoding{BitWidth: bits.Len(uint(kind.most))}
		if e.runs, err = encoding.EncodeLevels(e.runs, kind.levels); err != nil {
			return nil, err
		}
		e.levels = append(binary.LittleEndian.AppendUint32(e.levels, uint32(len(e.runs))), e.runs...)
	}
	return slices.Insert(values, 0, e.levels...), nil
}

// codecChoice is how one column's large pages of plain values are compressed, by a trial on one in every few.
type codecChoice struct {
	isHuffman bool
	pagesLeft int
}

func (c *codecChoice) codecFor(e *pageEncoder, content []byte) (_ compress.Codec, err error) {
	const trialEvery = 32
	if e.codec.Huffman == nil || len(content) < maxPage/4 || len(content) > 2*maxPage {
		return e.codec, nil
	}
	switch c.pagesLeft--; {
	case c.pagesLeft == -1: // so that a file of one page has no trial
	case c.pagesLeft <= 0:
		if e.compressed, err = e.codec.Encode(e.compressed[:0], content); err != nil {
			return nil, err
		}
		searched := len(e.compressed)
		e.compressed, err = e.codec.Huffman.Encode(e.compressed[:0], content)
		c.isHuffman, c.pagesLeft = len(e.compressed) <= searched+searched/20, trialEvery
	}
	if c.isHuffman {
		return e.codec.Huffman, err
	}
	return e.codec, err
}

// store compresses a page, and completes its header. The result has memory of its own.
func (e *pageEncoder) store(header *format.PageHeader, content []byte, codec compress.Codec) (p storedPage, err error) {
	if len(content) > 2*maxPage {
		p.body, err = codec.Encode(nil, content)
		if cap(p.body) > 2*len(p.body) {
			p.body = slices.Clone(p.body)
		}
	} else {
		e.compressed, err = codec.Encode(e.compressed[:0], content)
		p.body = slices.Clone(e.compressed)
	}
	if err != nil {
		return p, err
	}
	header.UncompressedPageSize, header.CompressedPageSize, header.CRC = int32(len(content)), int32(len(p.body)), int32(crc32.ChecksumIEEE(p.body))
	p.header, err = thrift.Marshal(new(thrift.CompactProtocol), header)
	return p, err
}
