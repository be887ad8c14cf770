package lines

import (
	"bytes"
	"fmt"
	"slices"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
)

// Charset is the encoding of a file. The zero value passes bytes untouched.
type Charset struct {
	encoding encoding.Encoding
	wide     bool // UTF-16
	high     int  // in UTF-16, the index of a unit's high byte
}

func utf16(order unicode.Endianness) Charset {
	c := Charset{encoding: unicode.UTF16(order, unicode.IgnoreBOM), wide: true}
	if order == unicode.LittleEndian {
		c.high = 1
	}
	return c
}

// Decode implements envconfig.Decoder.
func (c *Charset) Decode(name string) error {
	if name == "" {
		return nil
	}
	e, err := htmlindex.Get(name)
	if err != nil || e == encoding.Replacement {
		return fmt.Errorf("%q is not a charset; use a name of the WHATWG Encoding Standard, such as gbk, shift_jis, windows-1252 or utf-16le", name)
	}
	switch canonical, _ := htmlindex.Name(e); canonical {
	case "utf-8":
		*c = Charset{}
	case "utf-16le":
		*c = utf16(unicode.LittleEndian)
	case "utf-16be":
		*c = utf16(unicode.BigEndian)
	default:
		*c = Charset{encoding: e}
	}
	return nil
}

// ForFile returns the charset of a file that begins with head, and the length
// of its byte order mark. A mark overrides c.
func (c Charset) ForFile(head []byte) (Charset, int) {
	switch {
	case bytes.HasPrefix(head, []byte("\xef\xbb\xbf")):
		return Charset{}, 3
	case bytes.HasPrefix(head, []byte("\xff\xfe")):
		return utf16(unicode.LittleEndian), 2
	case bytes.HasPrefix(head, []byte("\xfe\xff")):
		return utf16(unicode.BigEndian), 2
	}
	return c, 0
}

// Unit is the bytes in the charset's smallest character.
func (c Charset) Unit() int {
	if c.wide {
		return 2
	}
	return 1
}

// lineEnd returns the length of data's first line with its line feed, or 0 if it has none.
func (c Charset) lineEnd(data []byte) int {
	if !c.wide {
		return bytes.IndexByte(data, '\n') + 1
	}
	for i := 2; i <= len(data); i += 2 {
		if c.endsWith(data[:i], '\n') {
			return i
		}
	}
	return 0
}

// FirstLine returns data's first line with its line feed, or nothing if it has none.
func (c Charset) FirstLine(data []byte) []byte { return data[:c.lineEnd(data)] }

// LastLineEnd returns the length of data up to and including its last line feed.
func (c Charset) LastLineEnd(data []byte) int {
	n := len(data) - len(data)%c.Unit()
	for n > 0 && !c.endsWith(data[:n], '\n') {
		n -= c.Unit()
	}
	return n
}

func (c Charset) endsWith(data []byte, char byte) bool {
	n := len(data)
	if !c.wide {
		return n > 0 && data[n-1] == char
	}
	return n >= 2 && n%2 == 0 && data[n-2+c.high] == 0 && data[n-1-c.high] == char
}

func (c Charset) trim(data []byte, char byte) []byte {
	if c.endsWith(data, char) {
		return data[:len(data)-c.Unit()]
	}
	return data
}

// chomp removes a line's end: LF, CRLF, or the CR of a CRLF that was cut short.
func (c Charset) chomp(line []byte) []byte { return c.trim(c.trim(line, '\n'), '\r') }

// wholeRunes shortens data so that it does not end inside a UTF-8 character.
func wholeRunes(data []byte) []byte {
	for i := len(data) - 1; i > 0 && i > len(data)-utf8.UTFMax; i-- {
		if utf8.RuneStart(data[i]) {
			if !utf8.FullRune(data[i:]) {
				return data[:i]
			}
			break
		}
	}
	return data
}

// appendDecoded appends raw as UTF-8, and returns how much of raw that took.
// Unless raw is whole, a character that is cut off at its end is left.
func appendDecoded(dst []byte, d *encoding.Decoder, raw []byte, whole bool) ([]byte, int) {
	dst = slices.Grow(dst, 3*len(raw)+utf8.UTFMax) // no byte gives more than three
	d.Reset()
	written, read, _ := d.Transform(dst[len(dst):cap(dst)], raw, whole) // bad bytes become U+FFFD
	return dst[:len(dst)+written], read
}
