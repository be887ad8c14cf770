package format

import (
	"encoding/base64"
	"encoding/binary"
	"slices"
	"strconv"
	"unicode/utf8"
	"unsafe"

	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/sinks/eventtime"
)

// jsonLines is one object a line, with the whole record in it.
type jsonLines struct{ lines }

func (*jsonLines) Append(rows []byte, r *kgo.Record) ([]byte, error) {
	ms, err := eventtime.Of(r)
	if err != nil {
		return rows, err
	}
	b := appendJSONText(append(rows, `{"topic":"`...), bytesOf(r.Topic))
	b = strconv.AppendInt(append(b, `","partition":`...), int64(r.Partition), 10)
	b = strconv.AppendInt(append(b, `,"offset":`...), r.Offset, 10)
	b = strconv.AppendInt(append(b, `,"time":`...), ms, 10)
	b = appendJSONBytes(append(b, `,"key`...), r.Key)
	b = append(b, `,"headers":{`...)
	for i, h := range r.Headers {
		mark, err := markHeader(r.Headers, i)
		if err != nil {
			return rows, err
		}
		if i > 0 {
			b = append(b, ',')
		}
		b = append(mark.appendTo(appendJSONText(append(b, '"'), bytesOf(h.Key))), `":"`...)
		if mark.binary {
			b = base64.StdEncoding.AppendEncode(b, h.Value)
		} else {
			b = appendJSONText(b, h.Value)
		}
		b = append(b, '"')
	}
	b = appendJSONBytes(append(b, `},"body`...), r.Value)
	return append(b, "}\n"...), nil
}

// appendJSONBytes finishes a member whose name is still open. Bytes that are
// not UTF-8 go under the name with _base64 after it.
func appendJSONBytes(b, value []byte) []byte {
	switch {
	case value == nil:
		return append(b, `":null`...)
	case utf8.Valid(value):
		b = appendJSONText(append(b, `":"`...), value)
	default:
		b = base64.StdEncoding.AppendEncode(append(b, `_base64":"`...), value)
	}
	return append(b, '"')
}

// appendJSONText adds UTF-8 to the inside of a JSON string.
func appendJSONText(b, text []byte) []byte {
	const hex = "0123456789abcdef"
	if len(text) > largeBlock { // growing escape by escape would leave several copies behind
		b = slices.Grow(b, escapedLength(text)+len("\"}\n"))
	}
	for {
		n := plainLength(text)
		if b = append(b, text[:n]...); n == len(text) {
			return b
		}
		switch c := text[n]; c {
		case '"', '\\':
			b = append(b, '\\', c)
		case '\n':
			b = append(b, `\n`...)
		case '\r':
			b = append(b, `\r`...)
		case '\t':
			b = append(b, `\t`...)
		default:
			b = append(b, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		}
		text = text[n+1:]
	}
}

// escapedLength is the number of bytes that appendJSONText adds.
func escapedLength(text []byte) int {
	n := len(text)
	for _, c := range text {
		switch {
		case c == '"', c == '\\', c == '\n', c == '\r', c == '\t':
			n++
		case c < ' ':
			n += len(`u0000`)
		}
	}
	return n
}

// plainLength counts the bytes before the first that needs an escape, eight at a time.
func plainLength(text []byte) (n int) {
	const ones = 0x0101010101010101
	for ; n+8 <= len(text); n += 8 {
		word := binary.LittleEndian.Uint64(text[n:])
		// An ASCII byte gets its top bit where one of these subtractions takes it below zero.
		if ((word-ones*' ')|((word^ones*'"')-ones)|((word^ones*'\\')-ones))&^word&(ones*0x80) != 0 {
			break
		}
	}
	for n < len(text) && text[n] >= ' ' && text[n] != '"' && text[n] != '\\' {
		n++
	}
	return n
}

// bytesOf is for reading only.
func bytesOf(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }
