package offsets

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy/xerial"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	firstBuffer = 256 << 10
	wholeBytes  = 4 << 20 // a batch that holds more is read piece by piece
	pieceBytes  = 1 << 20
)

// TooLargeError means that a partition cannot be read past an offset within the budget.
type TooLargeError struct {
	Offset int64
	Limit  int // bytes
}

func (e *TooLargeError) Error() string {
	return fmt.Sprintf("the record at offset %d, or its batch, needs more than %d MiB of memory at once", e.Offset, e.Limit>>20)
}

var errOverLimit = errors.New("the batch does not fit the buffer")

// decompressor reuses its memory from one batch to the next. The client's own
// cannot be given a limit from outside a client, and cannot stream.
type decompressor struct {
	buffer []byte // at most wholeBytes
	gzip   gzip.Reader
	lz4    *lz4.Reader
	zstd   *zstd.Decoder
}

// whole decompresses all of a batch's records, which are valid until the next call. It returns
// errOverLimit if they take more than most bytes.
func (d *decompressor) whole(src []byte, codec kgo.CompressionCodecType, most int) ([]byte, error) {
	if codec == kgo.CodecNone {
		return src, nil
	}
	if d.buffer == nil {
		d.buffer = make([]byte, 0, firstBuffer)
	}
	for buffer := d.buffer; ; {
		out, err := d.into(buffer, src, codec)
		if !errors.Is(err, errOverLimit) || cap(buffer) >= most {
			return out, err
		}
		if buffer = make([]byte, 0, min(2*cap(buffer), most)); cap(buffer) <= wholeBytes {
			d.buffer = buffer
		}
	}
}

// into decompresses into the capacity of dst.
func (d *decompressor) into(dst, src []byte, codec kgo.CompressionCodecType) (out []byte, err error) {
	switch codec {
	case kgo.CodecSnappy:
		if out, err = xerial.DecodeCapped(dst, src); errors.Is(err, xerial.ErrDstTooSmall) {
			err = errOverLimit
		}
		return out, err
	case kgo.CodecZstd:
		if d.zstd == nil {
			d.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true), zstd.WithDecodeAllCapLimit(true))
			if err != nil {
				return nil, err
			}
		}
		if out, err = d.zstd.DecodeAll(src, dst); err != nil {
			return nil, errOverLimit // a full buffer has more than one error; damage is found again by the stream
		}
		return out, nil
	}
	stream, err := d.stream(src, codec, cap(dst))
	for out = dst; err == nil; {
		if len(out) == cap(out) {
			return nil, errOverLimit
		}
		var n int
		n, err = stream.Read(out[len(out):cap(out)])
		out = out[:len(out)+n]
	}
	if !errors.Is(err, io.EOF) {
		return nil, err
	}
	return out, nil
}

// stream returns a reader of a batch's records, which holds no more than about most bytes.
func (d *decompressor) stream(src []byte, codec kgo.CompressionCodecType, most int) (io.Reader, error) {
	switch codec {
	case kgo.CodecGzip:
		return &d.gzip, d.gzip.Reset(bytes.NewReader(src))
	case kgo.CodecLz4:
		if d.lz4 == nil {
			d.lz4 = lz4.NewReader(nil)
		}
		d.lz4.Reset(bytes.NewReader(src))
		return d.lz4, nil
	case kgo.CodecZstd: // a new one, so that its window is not kept; it starts no goroutine
		return zstd.NewReader(bytes.NewReader(src), zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true), zstd.WithDecoderMaxWindow(uint64(most)))
	case kgo.CodecSnappy: // a snappy block cannot be read in pieces
		out, err := d.whole(src, codec, most)
		return bytes.NewReader(out), err
	}
	return nil, fmt.Errorf("its compression, number %d, is unknown", codec)
}

// isOverLimit reports whether an error of decompression comes from a limit, and not from damage.
func isOverLimit(err error) bool {
	return errors.Is(err, errOverLimit) || errors.Is(err, zstd.ErrWindowSizeExceeded) || errors.Is(err, zstd.ErrDecoderSizeExceeded)
}

// readPiece reads whole records into piece, until it has pieceBytes or has passed all that are left.
// Those whose offsets in the batch are below first take no memory, whatever their size. It returns
// what it has read even with an error, which is errOverLimit for a record of more than most bytes.
func readPiece(from *bufio.Reader, piece []byte, left *int32, first int64, most int) (_ []byte, count int32, _ error) {
	for piece = piece[:0]; *left > 0 && len(piece) < pieceBytes; *left-- {
		size, err := binary.ReadVarint(from)
		if err != nil || size <= 0 {
			return piece, count, cmp.Or(err, errRecord)
		}
		head, _ := from.Peek(int(min(size, 1+2*binary.MaxVarintLen64))) // an error comes again with the rest
		_, at := varint(head, 1)                                        // the time, after the attributes
		if offset, at := varint(head, at); at <= len(head) && offset < first {
			if _, err := from.Discard(int(size)); err != nil {
				return piece, count, err
			}
			continue
		}
		if size > int64(most) {
			return piece, count, errOverLimit
		}
		start := binary.AppendVarint(piece, size)
		whole := slices.Grow(start, int(size))[:len(start)+int(size)]
		if _, err := io.ReadFull(from, whole[len(start):]); err != nil {
			return piece, count, err
		}
		piece, count = whole, count+1
	}
	return piece, count, nil
}
