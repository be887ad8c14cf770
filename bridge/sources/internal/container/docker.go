package container

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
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
	p.decoded = p.decoded[:0]
	for quote >= 0 {
		escape := bytes.IndexByte(text[:quote], '\\')
		if escape < 0 {
			p.decoded = append(p.decoded, text[:quote]...)
			line.setDecoded(p.decoded)
			return text[quote+1:], true
		}
		char, length := unescape(text[escape:])
		if length == 0 {
			break
		}
		p.decoded = utf8.AppendRune(append(p.decoded, text[:escape]...), char)
		if text, quote = text[escape+length:], quote-escape-length; quote < 0 {
			quote = bytes.IndexByte(text, '"')
		}
	}
	return nil, false
}

// unescape decodes the JSON escape at the start of text. Its length is 0 for one that Docker does not write.
func unescape(text []byte) (char rune, length int) {
	if i := strings.IndexByte(`"\nrtbf`, text[1]); i >= 0 {
		return rune("\"\\\n\r\t\b\f"[i]), 2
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
