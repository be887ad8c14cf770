package format

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"io"
	"runtime"
	"slices"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// compressor appends src to dst as one piece that can be decompressed alone.
// It keeps tables between calls, so only one goroutine may use it at a time.
type compressor func(dst, src []byte) ([]byte, error)

// codec shares a few compressors among all the files of a format.
type codec struct {
	create func() (compressor, error)
	idle   chan compressor // nil stands for one that is not made yet
}

// maxCompressors bounds a codec's memory: a compressor holds 1 to 4 MiB.
const maxCompressors = 8

func newCodec(create func() (compressor, error)) *codec {
	c := &codec{create, make(chan compressor, min(runtime.GOMAXPROCS(0), maxCompressors))}
	for range cap(c.idle) {
		c.idle <- nil
	}
	return c
}

// keepOne is for a new codec that one goroutine will use. It may be nil.
func (c *codec) keepOne() {
	for c != nil && len(c.idle) > 1 {
		<-c.idle
	}
}

func (c *codec) compress(dst, src []byte) (_ []byte, err error) {
	compress := <-c.idle
	defer func() { c.idle <- compress }()
	if compress == nil {
		if compress, err = c.create(); err != nil {
			return dst, err
		}
	}
	return compress(dst, src)
}

// hadoopCodec is one of the classes in org.apache.hadoop.io.compress.
type hadoopCodec struct {
	*codec
	class, extension string
}

// newHadoopCodec returns the zero value for none.
func newHadoopCodec(name string) hadoopCodec {
	switch name {
	case "gzip":
		return hadoopCodec{newCodec(newGzip), "GzipCodec", ".gz"}
	case "deflate":
		return hadoopCodec{newCodec(newZlib), "DefaultCodec", ".deflate"}
	case "zstd":
		return hadoopCodec{newCodec(newZstd), "ZStandardCodec", ".zst"}
	case "snappy":
		return hadoopCodec{newCodec(hadoopFramed(newSnappy)), "SnappyCodec", ".snappy"}
	case "lz4":
		return hadoopCodec{newCodec(hadoopFramed(newLZ4)), "Lz4Codec", ".lz4"}
	}
	return hadoopCodec{}
}

// deflateLevel is the level of gzip, zlib and bare deflate.
const deflateLevel = 6

func newGzip() (compressor, error)    { return streamed(gzip.NewWriterLevel(nil, deflateLevel)) }
func newZlib() (compressor, error)    { return streamed(zlib.NewWriterLevel(nil, deflateLevel)) }
func newDeflate() (compressor, error) { return streamed(flate.NewWriter(nil, deflateLevel)) }

type streamWriter interface {
	io.WriteCloser
	Reset(io.Writer)
}

func streamed(w streamWriter, err error) (compressor, error) {
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	return func(dst, src []byte) ([]byte, error) {
		out = *bytes.NewBuffer(dst)
		defer func() { out = bytes.Buffer{} }()
		w.Reset(&out)
		if _, err := w.Write(src); err != nil {
			return dst, err
		}
		err := w.Close()
		return out.Bytes(), err
	}, nil
}

func newZstd() (compressor, error) { return zstdWith() }

// newPageZstd is for Parquet's pages, which have checksums of their own. The values of one column gain
// little from the default level's longer search, and more from coding the bytes that match nothing.
func newPageZstd() (compressor, error) {
	return zstdWith(zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithAllLitEntropyCompression(true), zstd.WithEncoderCRC(false))
}

func zstdWith(options ...zstd.EOption) (compressor, error) {
	e, err := zstd.NewWriter(nil, append(options, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(2*BlockSize),
		zstd.WithLowerEncoderMem(true), zstd.WithZeroFrames(true))...)
	if err != nil {
		return nil, err
	}
	return func(dst, src []byte) ([]byte, error) { return e.EncodeAll(src, dst), nil }, nil
}

// newSnappy makes bare snappy blocks.
func newSnappy() (compressor, error) {
	return func(dst, src []byte) ([]byte, error) {
		dst = slices.Grow(dst, s2.MaxEncodedLen(len(src)))
		return dst[:len(dst)+len(s2.EncodeSnappy(dst[len(dst):cap(dst)], src))], nil
	}, nil
}

// newAvroSnappy follows each block with the checksum of its content, as Avro wants.
func newAvroSnappy() (compressor, error) {
	compress, err := newSnappy()
	return func(dst, src []byte) ([]byte, error) {
		dst, err := compress(dst, src)
		return binary.BigEndian.AppendUint32(dst, crc32.ChecksumIEEE(src)), err
	}, err
}

// newLZ4 makes bare LZ4 blocks.
func newLZ4() (compressor, error) {
	c := new(lz4.Compressor)
	return func(dst, src []byte) ([]byte, error) {
		dst = slices.Grow(dst, lz4.CompressBlockBound(len(src)))
		n, err := c.CompressBlock(src, dst[len(dst):cap(dst)])
		return dst[:len(dst)+n], err
	}, nil
}

// hadoopChunk fits Hadoop's buffers of 256 KiB even where compression makes it grow.
const hadoopChunk = 192 << 10

// hadoopFramed wraps bare blocks as Hadoop's BlockCompressorStream does: each
// follows its raw and its compressed length.
func hadoopFramed(create func() (compressor, error)) func() (compressor, error) {
	return func() (compressor, error) {
		compress, err := create()
		return func(dst, src []byte) (_ []byte, err error) {
			for chunk := range slices.Chunk(src, hadoopChunk) {
				dst = append(binary.BigEndian.AppendUint32(dst, uint32(len(chunk))), 0, 0, 0, 0)
				start := len(dst)
				if dst, err = compress(dst, chunk); err != nil {
					return dst, err
				}
				binary.BigEndian.PutUint32(dst[start-4:], uint32(len(dst)-start))
			}
			return dst, nil
		}, err
	}
}
