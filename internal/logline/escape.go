package logline

import (
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"sluice/internal/value"
)

// closingQuote returns the index of the first quote that no backslash escapes, or -1.
func closingQuote(text string) int {
	for from := 0; ; {
		i := strings.IndexByte(text[from:], '"')
		if i < 0 {
			return -1
		}
		i += from
		if i == 0 || text[i-1] != '\\' || (i-len(strings.TrimRight(text[:i], `\`)))%2 == 0 {
			return i
		}
		from = i + 1
	}
}

// An escapeReader reads the escape that a text begins with. The length is 0 if the backslash is to stay.
type escapeReader func(text string) (r rune, length int)

// unescape returns a field's text in UTF-8: a part of the line, or else built in the tree's Buffer.
func unescape(tree *value.Tree, text string, read escapeReader) string {
	i := strings.IndexByte(text, '\\')
	if i < 0 {
		return validText(tree, text)
	}
	start, b := len(tree.Buffer), tree.Buffer
	for ; i >= 0; i = strings.IndexByte(text, '\\') {
		r, length := read(text[i:])
		if length == 0 {
			r, length = '\\', 1
		}
		b, text = utf8.AppendRune(appendValid(b, text[:i]), r), text[i+length:]
	}
	tree.Buffer = appendValid(b, text)
	return tree.Since(start)
}

// accessEscape reads what Apache's ap_escape_logitem and nginx's ngx_http_log_escape write. Apache has \" and \\
// where nginx has \x22 and \x5C, and both write each byte above ASCII as \xHH.
// Control characters and bytes that are not UTF-8 stay escaped: anyone can send them to a web server.
func accessEscape(text string) (r rune, length int) {
	if len(text) >= 2 && (text[1] == '"' || text[1] == '\\') {
		return rune(text[1]), 2
	}
	var encoded [utf8.UTFMax]byte
	n := 0
	for ; !utf8.FullRune(encoded[:n]); n++ {
		b, found := hexEscape(text[n*len(`\xHH`):], `\x`, 2)
		if !found {
			return 0, 0
		}
		encoded[n] = byte(b)
	}
	r, size := utf8.DecodeRune(encoded[:n])
	if r == utf8.RuneError && size == 1 || unicode.IsControl(r) {
		return 0, 0
	}
	return r, size * len(`\xHH`)
}

// logfmtEscape reads JSON's escapes, which go-logfmt writes, and those of strconv.Quote, which slog and logrus write.
// One that stands for no character stays.
func logfmtEscape(text string) (r rune, length int) {
	if len(text) < 2 {
		return 0, 0
	}
	if i := strings.IndexByte(`"\/'abfnrtv`, text[1]); i >= 0 {
		return rune("\"\\/'\a\b\f\n\r\t\v"[i]), 2
	}
	if r, found := hexEscape(text, `\x`, 2); found && r < utf8.RuneSelf {
		return r, len(`\xHH`)
	}
	if r, found := hexEscape(text, `\U`, 8); found && utf8.ValidRune(r) {
		return r, len(`\UHHHHHHHH`)
	}
	r, found := hexEscape(text, `\u`, 4)
	if !found {
		return 0, 0
	} else if !utf16.IsSurrogate(r) {
		return r, len(`\uHHHH`)
	}
	second, _ := hexEscape(text[len(`\uHHHH`):], `\u`, 4)
	if r = utf16.DecodeRune(r, second); r == utf8.RuneError {
		return 0, 0
	}
	return r, 2 * len(`\uHHHH`)
}

// hexEscape reads a prefix and so many hexadecimal digits. strconv would allocate an error where there are none.
func hexEscape(text, prefix string, digits int) (r rune, found bool) {
	text, found = strings.CutPrefix(text, prefix)
	if !found || len(text) < digits {
		return 0, false
	}
	for i := range digits {
		switch b := text[i]; {
		case b-'0' <= 9:
			r = r<<4 | rune(b-'0')
		case (b|0x20)-'a' <= 'f'-'a':
			r = r<<4 | rune((b|0x20)-'a'+10)
		default:
			return 0, false
		}
	}
	return r, true
}
