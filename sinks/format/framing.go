package format

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"slices"
)

// framing reads the lengths and counts around a file's data. After an error it returns zeros.
type framing struct {
	r   *bufio.Reader
	err error
}

func (f *framing) fail(err error) {
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	f.err = err
}

func (f *framing) more() bool {
	if f.err != nil {
		return false
	}
	_, err := f.r.Peek(1)
	if !errors.Is(err, io.EOF) {
		f.err = err
	}
	return err == nil
}

func (f *framing) bytes(n int64) []byte { return f.append(nil, n) }

// append adds the next n bytes to b.
func (f *framing) append(b []byte, n int64) []byte {
	if f.err != nil {
		return b
	}
	start := len(b)
	b = slices.Grow(b, int(n))[:start+int(n)]
	_, err := io.ReadFull(f.r, b[start:])
	f.fail(err)
	return b
}

// within returns a length that the file gave, or fails if it is negative or past a limit.
func (f *framing) within(n, limit int64) int64 {
	if f.err == nil && (n < 0 || n > limit) {
		f.err = errMalformed
	}
	if f.err != nil {
		return 0
	}
	return n
}

// text reads a string whose length the file gave.
func (f *framing) text(n int64) string { return string(f.bytes(f.within(n, maxSchema))) }

// avroSchema reads the header of an Avro file up to its sync marker.
func (f *framing) avroSchema() (schema string) {
	f.expect("Obj\x01")
	for entries := f.long(); entries != 0 && f.err == nil; entries = f.long() {
		if entries < 0 { // their size in bytes follows
			entries = -entries
			f.long()
		}
		for ; entries > 0 && f.err == nil; entries-- {
			if key, value := f.text(f.long()), f.text(f.long()); key == "avro.schema" {
				schema = value
			}
		}
	}
	return schema
}

func (f *framing) expect(text string) {
	if got := f.bytes(int64(len(text))); f.err == nil && string(got) != text {
		f.err = errMalformed
	}
}

func (f *framing) skip(n int64) {
	if f.err == nil {
		_, err := f.r.Discard(int(n))
		f.fail(err)
	}
}

func (f *framing) int32() int64 {
	if b := f.bytes(4); f.err == nil {
		return int64(int32(binary.BigEndian.Uint32(b)))
	}
	return 0
}

// long reads one of Avro's.
func (f *framing) long() int64 {
	if f.err != nil {
		return 0
	}
	n, err := binary.ReadVarint(f.r)
	f.fail(err)
	return n
}

// vint undoes appendVInt.
func (f *framing) vint() (n int64) {
	if f.err != nil {
		return 0
	}
	first, err := f.r.ReadByte()
	f.fail(err)
	if n = int64(int8(first)); n >= -112 {
		return n
	}
	size := -112 - n
	n = 0
	for _, b := range f.bytes(size) {
		n = n<<8 | int64(b)
	}
	return n
}
