package http

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"sluice/bridge/sources/listen"
	"sluice/bridge/sources/stream"
)

// bodyReader reads one request's body. A short one needs no memory beyond the connection's own.
type bodyReader struct {
	conn     *connection
	limit    int
	declared int64  // the Content-Length, or -1
	release  func() // nil until the listener has granted memory
}

// read returns the body as UTF-8.
func (c *connection) read(r *http.Request, charset string) (body []byte, release func(), refused *refusal) {
	s := c.source
	charsetOf := encoding.Nop
	if charset != "" && !strings.EqualFold(charset, "utf-8") { // decoding UTF-8 would replace bad bytes
		var err error
		if charsetOf, err = htmlindex.Get(charset); err != nil {
			return nil, nil, refuse(http.StatusUnsupportedMediaType, "the charset %.40q is unknown; use utf-8", charset)
		}
	}
	b := &bodyReader{conn: c, limit: s.maxBody, declared: r.ContentLength}
	var in io.Reader = http.MaxBytesReader(nil, r.Body, int64(b.limit))
	var err error
	most := b.limit
	switch coding := strings.ToLower(strings.Join(r.Header.Values("Content-Encoding"), ", ")); {
	case coding == "" || coding == "identity":
		if b.declared >= 0 && charsetOf == encoding.Nop {
			most = min(most, int(b.declared+b.declared/2)) // UTF-16, which only its first bytes show, can grow by half
		}
	case coding == "gzip" || coding == "x-gzip":
		in, err = gzip.NewReader(in)
	case unpackers[coding] != nil:
		in, err = b.unpack(in, unpackers[coding])
	default:
		return nil, nil, refuse(http.StatusUnsupportedMediaType, "the Content-Encoding %.40q is not supported; use %s or none", coding, codings)
	}
	if err == nil {
		body, err = b.readAll(transform.NewReader(in, unicode.BOMOverride(charsetOf.NewDecoder())), most, most)
	}

	_, overLimit := errors.AsType[*http.MaxBytesError](err)
	switch {
	case overLimit || errors.Is(err, errUnpacksTooLarge) || len(body) > b.limit:
		refused = s.tooLarge()
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, listen.ErrStopping):
		refused = refuse(http.StatusServiceUnavailable, "nothing was stored, because the agent is too busy or is stopping")
	case errors.Is(err, os.ErrDeadlineExceeded), errors.Is(err, listen.ErrSlow):
		refused = refuse(http.StatusRequestTimeout, "the request came too slowly: %w", err)
	case err != nil:
		refused = refuse(http.StatusBadRequest, "the body cannot be read: %w", err)
	}
	return body, b.release, refused
}

// unpack reads a compressed body whole, and returns a reader of what it holds.
func (b *bodyReader) unpack(in io.Reader, unpack unpacker) (io.Reader, error) {
	both := b.limit + max(b.limit, zstdWindow) // the input and the output, and then the output and its text
	body, err := b.readAll(in, b.limit, both)
	if err == nil {
		err = b.hold(both)
	}
	if err == nil {
		body, err = unpack(body, b.limit)
		b.declared = int64(len(body))
	}
	return bytes.NewReader(body), err
}

// hold waits for the listener to grant memory, unless it has done so.
func (b *bodyReader) hold(bytes int) (err error) {
	if b.release == nil {
		ctx, cancel := context.WithTimeout(context.Background(), b.conn.source.AckTimeout)
		defer cancel()
		b.release, err = b.conn.Hold(ctx, bytes)
	}
	return err
}

// readAll reads up to most bytes, and asks for a grant of memory once they are more than a few.
func (b *bodyReader) readAll(in io.Reader, most, grant int) ([]byte, error) {
	body, err := io.ReadAll(io.LimitReader(in, int64(min(stream.BufferSize, b.limit)+1)))
	if err != nil || len(body) <= stream.BufferSize {
		return body, err
	}
	for err = b.hold(grant); err == nil && len(body) <= most; {
		if len(body) == cap(body) {
			body = append(make([]byte, 0, min(max(4*len(body), int(b.declared)+1), most+1)), body...)
		}
		var n int
		n, err = in.Read(body[len(body):cap(body)])
		body = body[:len(body)+n]
	}
	if errors.Is(err, io.EOF) {
		return body, nil
	}
	if err == nil {
		err = &http.MaxBytesError{Limit: int64(most)}
	}
	return body, err
}
