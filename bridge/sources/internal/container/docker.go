package container

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"math/bits"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// parseDocker parses a line just as Docker writes it, without allocating:
//
//	{"log":"text\n","stream":"stdout","time":"2026-01-31T12:00:00.123456789Z"}
func (p *Parser) parseDocker(raw []byte, line *Line) bool {
	const stream = len(`,"stream":"stdout","time":"`)
	rest, ok := bytes.CutPrefix(raw, []byte(`{"log":"`))
	if !ok {
		return false
	}
	*line = Line{}
	if rest, ok = p.cutLog(rest, line); !ok || len(rest) < stream {
		return false
	}
	switch string(rest[:stream]) {
	case `,"stream":"stdout","time":"`:
	case `,"stream":"stderr","time":"`:
		line.Stream = Stderr
	default:
		return false
	}
	line.Time, rest, ok = p.cutTime(rest[stream:])
	return ok && string(rest) == `"}`
}

// cutLog reads the JSON string whose content begins text, and returns what follows its closing quote.
func (p *Parser) cutLog(text []byte, line *Line) (rest []byte, ok bool) {
	quote := bytes.IndexByte(text, '"')
	if quote >= 2 && bytes.IndexByte(text[:quote], '\\') == quote-2 && text[quote-1] == 'n' {
		line.Text = text[:quote-2]
		return text[quote+1:], true
	}
	// Eight bytes are copied at a time, and what follows overwrites those from a quote or an escape on. The line's
	// other fields come after the string, so it never reaches the last of text.
	p.decoded = slices.Grow(p.decoded[:0], len(text))
	decoded, size := p.decoded[:len(text)], 0
	for at := 0; at+8 < len(text); {
		word := binary.LittleEndian.Uint64(text[at:])
		binary.LittleEndian.PutUint64(decoded[size:], word)
		marks := quotesAndBackslashes(word)
		if marks == 0 {
			at, size = at+8, size+8
			continue
		}
		plain := bits.TrailingZeros64(marks) / 8
		switch at, size = at+plain, size+plain; {
		case text[at] == '"':
			line.setDecoded(decoded[:size])
			return text[at+1:], true
		case text[at+1] == '"': // by far the most common
			decoded[size] = '"'
			at, size = at+2, size+1
		default:
			char, length := unescape(text[at:])
			if length == 0 {
				return nil, false
			}
			at, size = at+length, size+utf8.EncodeRune(decoded[size:], char)
		}
	}
	return nil, false
}

// quotesAndBackslashes sets the high bit of the lowest such byte of a word, and none below it.
func quotesAndBackslashes(word uint64) uint64 {
	const ones, highBits = 0x0101010101010101, 0x8080808080808080
	return (((word ^ ones*'"') - ones) | ((word ^ ones*'\\') - ones)) &^ word & highBits
}

// unescape decodes the JSON escape at the start of text, other than a quote's. Its length is 0 for one that Docker does not write.
func unescape(text []byte) (char rune, length int) {
	if i := strings.IndexByte(`\nrtbf`, text[1]); i >= 0 {
		return rune("\\\n\r\t\b\f"[i]), 2
	}
	var code [2]byte
	if length = len(`\u0000`); text[1] != 'u' || len(text) < length {
		return 0, 0
	}
	_, err := hex.Decode(code[:], text[2:length])
	if char = rune(code[0])<<8 | rune(code[1]); err != nil || utf16.IsSurrogate(char) {
		return 0, 0
	}
	return char, length
}

func (l *Line) setDecoded(log []byte) {
	text, whole := bytes.CutSuffix(log, []byte("\n"))
	l.Text, l.Partial, l.Decoded = text, !whole, true
}

// parseAnyJSON parses Docker's fields in any order and spelling. An object with other fields is an application's.
func (p *Parser) parseAnyJSON(raw []byte, line *Line) bool {
	var fields struct {
		Log          *string
		Stream, Time string
		Attrs        json.RawMessage
	}
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.DisallowUnknownFields()
	if decoder.Decode(&fields) != nil || fields.Log == nil || len(bytes.TrimSpace(raw[decoder.InputOffset():])) > 0 {
		return false
	}
	millis, rest, ok := p.cutTime([]byte(fields.Time))
	*line = Line{Time: millis, Stream: slices.Index(StreamNames[:], fields.Stream)}
	line.setDecoded([]byte(*fields.Log))
	return ok && len(rest) == 0 && line.Stream >= 0
}
