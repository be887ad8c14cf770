package mask

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"math/bits"
	"unicode/utf8"
)

// The scanners read a body with its escapes decoded: those of JSON, of access logs and of URLs, and
// a terminal's colours. So they see \n as a line break and %40 as an @, and never cut an escape in two.

const esc = 0x1b

var (
	escapeStarts = classOf("\\%\x1b")
	backslashes  = classOf(`\`)
	colourCodes  = classOf(digitChars + ";")
)

func mayHaveEscapes(body []byte) bool {
	return bytes.IndexByte(body, '\\') >= 0 || bytes.IndexByte(body, '%') >= 0 || bytes.IndexByte(body, esc) >= 0
}

// escape is a stretch of a body, and the fewer bytes that it stands for.
type escape struct {
	span
	bytes [utf8.UTFMax]byte
	size  int
}

func byteEscape(start, end int, b byte) escape {
	return escape{span{start, end}, [utf8.UTFMax]byte{b}, 1}
}

func appendDecoded(text, body []byte) []byte {
	copied := 0
	for e := nextEscape(body, 0); e.found(); e = nextEscape(body, copied) {
		text = append(append(text, body[copied:e.start]...), e.bytes[:e.size]...)
		copied = e.end
	}
	return append(text, body[copied:]...)
}

func nextEscape(body []byte, from int) escape {
	for i := escapeStart(body, from); i < len(body); i = escapeStart(body, i+1) {
		var e escape
		switch body[i] {
		case '\\':
			// Each time that JSON is put into a string, its backslashes double.
			letter := backslashes.end(body, i)
			e, i = backslashEscape(body, i, letter), letter-1
		case '%':
			e = percentEscape(body, i)
		default:
			e = byteEscape(i, i+1, esc)
		}
		if e.bytes[0] == esc {
			e = colour(body, e.span)
		}
		if e.found() {
			return e
		}
	}
	return escape{}
}

// escapeStart returns the place of the first of escapeStarts from i on, or the body's end. It tests eight bytes at a time.
func escapeStart(body []byte, i int) int {
	const ones, highBits = 0x0101010101010101, 0x8080808080808080
	for ; i+8 <= len(body); i += 8 {
		word := binary.LittleEndian.Uint64(body[i:])
		// Taking 1 from each byte sets the high bit of one that was 0. Before the first such, it sets that of no other ASCII byte.
		if found := (((word ^ ones*'\\') - ones) | ((word ^ ones*'%') - ones) | ((word ^ ones*esc) - ones)) &^ word & highBits; found != 0 {
			return i + bits.TrailingZeros64(found)/8
		}
	}
	for i < len(body) && !escapeStarts[body[i]] {
		i++
	}
	return i
}

func backslashEscape(body []byte, start, letter int) escape {
	switch b := at(body, letter); b {
	case 'n', 'r', 'b', 'f':
		return byteEscape(start, letter+1, '\n')
	case 't':
		return byteEscape(start, letter+1, '\t')
	case '"', '/':
		return byteEscape(start, letter+1, b)
	case 'x':
		if value, ok := hexByte(body, letter+1); ok {
			return byteEscape(start, letter+3, value)
		}
	case 'u':
		high, highOK := hexByte(body, letter+1)
		if low, lowOK := hexByte(body, letter+3); highOK && lowOK {
			e := escape{span: span{start, letter + 5}}
			e.size = utf8.EncodeRune(e.bytes[:], rune(high)<<8|rune(low))
			return e
		}
	}
	return escape{}
}

// percentEscape decodes only what encoders write, since a percent sign also stands before values, as in SQL's LIKE.
func percentEscape(body []byte, start int) escape {
	b, ok := hexByte(body, start+1)
	if !ok || cardEnd(body, start+1) > 0 || body[start+1] == 'B' && cardEnd(body, start+2) > 0 { // %B begins a magnetic stripe
		return escape{}
	}
	end := start + 3
	if again, ok := hexByte(body, end); ok && b == '%' && isPercentEncoded(again) { // a URL inside a URL
		b, end = again, end+2
	}
	if !isPercentEncoded(b) {
		return escape{}
	}
	return byteEscape(start, end, b)
}

func isPercentEncoded(b byte) bool {
	return b >= ' ' && !alnum[b] || b == '\t' || b == '\n' || b == '\r'
}

// colour reads the rest of a sequence such as ESC[1;32m, which stands for a space.
func colour(body []byte, escapeChar span) escape {
	const longest = 32
	if at(body, escapeChar.end) == '[' {
		if end := colourCodes.endWithin(body, escapeChar.end+1, longest); at(body, end) == 'm' {
			return byteEscape(escapeChar.start, end+1, ' ')
		}
	}
	if escapeChar.end-escapeChar.start > 1 {
		return byteEscape(escapeChar.start, escapeChar.end, esc)
	}
	return escape{}
}

func hexByte(body []byte, i int) (b byte, ok bool) {
	if !hexDigits[at(body, i)] || !hexDigits[at(body, i+1)] {
		return 0, false
	}
	var value [1]byte
	_, err := hex.Decode(value[:], body[i:i+2])
	return value[0], err == nil
}

// offsetMap takes offsets in the decoded text, in rising order, to those in the body.
type offsetMap struct {
	body    []byte
	begun   bool
	ahead   escape // the first one that is not passed yet
	surplus int    // how much longer the passed escapes are than what they stand for
}

func (m *offsetMap) inBody(offset int) int {
	if !m.begun {
		m.begun, m.ahead = true, nextEscape(m.body, 0)
	}
	for m.ahead.found() && m.ahead.start < offset+m.surplus {
		m.surplus += m.ahead.end - m.ahead.start - m.ahead.size
		m.ahead = nextEscape(m.body, m.ahead.end)
	}
	return offset + m.surplus
}
