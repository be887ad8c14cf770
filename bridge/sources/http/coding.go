package http

import (
	"bytes"
	"compress/flate"
	"compress/zlib"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
)

const (
	// codings is the values of Content-Encoding that a refusal offers.
	codings = "gzip, zstd, deflate, snappy"
	// zstdWindow is the window that HTTP's senders may count on (RFC 9659).
	zstdWindow = 8 << 20
)

var errUnpacksTooLarge = errors.New("the body is over the limit once it is decompressed")

// unpacker decompresses a whole body. It stops at limit, or at zstdWindow, whatever the body claims to hold.
type unpacker func(packed []byte, limit int) ([]byte, error)

// unpackers has every coding but gzip, which is undone as it arrives.
var unpackers = map[string]unpacker{
	"zstd": unzstd, "deflate": inflate, "zlib": inflate, "snappy": unsnappy, "x-snappy-framed": unsnappy,
}

// unzstd does not stream, which would allocate the sender's window even for a few bytes.
// The decoder has one limit for both, so the limit on the body is checked afterwards.
func unzstd(packed []byte, limit int) ([]byte, error) {
	most := max(limit, zstdWindow)
	decoder, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(uint64(most)))
	if err != nil {
		return nil, err
	}
	defer decoder.Close()
	body, err := decoder.DecodeAll(packed, nil)
	switch {
	case errors.Is(err, zstd.ErrDecoderSizeExceeded) || len(body) > limit:
		return nil, errUnpacksTooLarge
	case errors.Is(err, zstd.ErrWindowSizeExceeded):
		return nil, fmt.Errorf("its zstd window is over %d bytes; compress at a level up to 19, and without --long", most)
	}
	return body, err
}

// inflate takes zlib's format, and the bare deflate stream that some clients send in its place (RFC 9110, 8.4.1.2).
func inflate(packed []byte, limit int) ([]byte, error) {
	in := bytes.NewReader(packed)
	out, err := zlib.NewReader(in)
	if errors.Is(err, zlib.ErrHeader) {
		in.Reset(packed)
		out = flate.NewReader(in)
	} else if err != nil {
		return nil, err
	}
	body, err := readUpTo(out, limit)
	if err == nil && in.Len() > 0 {
		err = errors.New("more follows the end of the deflate stream; send one stream in a request")
	}
	return body, err
}

// unsnappy takes a single block and the framed format, since senders call both snappy.
func unsnappy(packed []byte, limit int) ([]byte, error) {
	if bytes.HasPrefix(packed, []byte("\xff\x06\x00\x00sNaPpY")) {
		return readUpTo(snappy.NewReader(bytes.NewReader(packed)), limit)
	}
	if size, err := snappy.DecodedLen(packed); err == nil && size > limit {
		return nil, errUnpacksTooLarge
	}
	return snappy.Decode(nil, packed)
}

func readUpTo(in io.Reader, limit int) ([]byte, error) {
	body, err := io.ReadAll(io.LimitReader(in, int64(limit)+1))
	if len(body) > limit {
		return nil, errUnpacksTooLarge
	}
	return body, err
}
