package format

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"slices"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

const (
	// maxSnappyRatio is more than snappy can compress: three bytes stand for up to 64.
	maxSnappyRatio = 32
	// bareDeflate stands for Avro's deflate, beside the extensions of Hadoop's codecs.
	bareDeflate = "bare deflate"
)

// decompressor undoes the compressors, for one goroutine. It keeps its tables from one
// file to the next, and allocates by what the data holds, not by what a length claims.
type decompressor struct {
	gzip        gzip.Reader
	zlib, flate io.ReadCloser
	zstd        *zstd.Decoder // without goroutines, so it needs no Close

	source           bytes.Reader
	buffered         bufio.Reader
	packed, raw, out []byte
}

// copy decompresses a run of whole streams, of the codec with some extension. Any other extension stands for none.
func (d *decompressor) copy(w io.Writer, r *bufio.Reader, extension string) error {
	for {
		if _, err := r.Peek(1); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		plain, err := d.open(r, extension)
		if err == nil {
			d.out = slices.Grow(d.out[:0], 32<<10)
			_, err = io.CopyBuffer(w, struct{ io.Reader }{plain}, d.out[:cap(d.out)]) // without WriteTo, which allocates
		}
		if err != nil {
			return err
		}
	}
}

// open returns the content of one stream or block at least.
func (d *decompressor) open(r *bufio.Reader, extension string) (_ io.Reader, err error) {
	switch extension {
	case ".gz":
		return &d.gzip, d.gzip.Reset(r)
	case ".deflate":
		if d.zlib != nil {
			return d.zlib, d.zlib.(zlib.Resetter).Reset(r, nil)
		}
		d.zlib, err = zlib.NewReader(r)
		return d.zlib, err
	case bareDeflate:
		if d.flate == nil {
			d.flate = flate.NewReader(r)
		}
		return d.flate, d.flate.(flate.Resetter).Reset(r, nil)
	case ".zst":
		if d.zstd == nil {
			if d.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(8<<20)); err != nil {
				return nil, err
			}
		}
		return d.zstd, d.zstd.Reset(r)
	case ".snappy", ".lz4":
		err = d.readHadoopBlock(r, extension)
		return bytes.NewReader(d.raw), err
	}
	return r, nil
}

// readHadoopBlock undoes hadoopFramed for one block, into raw.
func (d *decompressor) readHadoopBlock(r *bufio.Reader, extension string) (err error) {
	f := framing{r: r}
	rawSize, packedSize := f.int32(), f.int32()
	if f.err == nil && (rawSize < 0 || rawSize > hadoopChunk || packedSize < 0 || packedSize > 2*hadoopChunk) {
		f.err = errMalformed
	}
	if d.packed = f.append(d.packed[:0], packedSize); f.err != nil {
		return f.err
	}
	d.raw = slices.Grow(d.raw[:0], int(rawSize))[:rawSize]
	var size int
	if extension == ".lz4" {
		size, err = lz4.UncompressBlock(d.packed, d.raw)
	} else if size, err = s2.DecodedLen(d.packed); err == nil && size == len(d.raw) {
		_, err = s2.Decode(d.raw, d.packed)
	}
	if err == nil && size != len(d.raw) {
		return errMalformed
	}
	return err
}

// block returns the content of streams that are in memory. Large content is
// decompressed twice, first for its size, so that no copy of it is outgrown.
func (d *decompressor) block(packed []byte, extension string) ([]byte, error) {
	defer d.source.Reset(nil)
	for content := (limitedBuffer{limit: largeBlock}); ; {
		d.source.Reset(packed)
		d.buffered.Reset(&d.source)
		if err := d.copy(&content, &d.buffered, extension); err != nil || content.size == len(content.kept) {
			return content.kept, err
		}
		content = limitedBuffer{kept: make([]byte, 0, content.size), limit: content.size}
	}
}

// limitedBuffer keeps what is written up to a limit, and only counts the rest.
type limitedBuffer struct {
	kept        []byte
	limit, size int
}

func (b *limitedBuffer) Write(p []byte) (int, error) {
	if b.size += len(p); b.size <= b.limit {
		b.kept = append(b.kept, p...)
	}
	return len(p), nil
}

func decompressAvroSnappy(block []byte) ([]byte, error) {
	end := len(block) - crc32.Size
	if end < 0 {
		return nil, errMalformed
	}
	packed := block[:end]
	if size, err := s2.DecodedLen(packed); err != nil || size > maxSnappyRatio*len(packed) {
		return nil, errMalformed
	}
	content, err := s2.Decode(nil, packed)
	if err == nil && crc32.ChecksumIEEE(content) != binary.BigEndian.Uint32(block[end:]) {
		err = errors.New("a block does not match its checksum")
	}
	return content, err
}
