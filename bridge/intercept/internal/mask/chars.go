package mask

import "bytes"

// class is a set of bytes.
type class [256]bool

func classOf(members string) *class {
	var c class
	for _, b := range []byte(members) {
		c[b] = true
	}
	return &c
}

const (
	digitChars = "0123456789"
	lowerChars = "abcdefghijklmnopqrstuvwxyz"
	upperChars = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	alnumChars = digitChars + lowerChars + upperChars
)

var (
	digits    = classOf(digitChars)
	hexDigits = classOf(digitChars + "abcdefABCDEF")
	lower     = classOf(lowerChars)
	upper     = classOf(upperChars)
	letters   = classOf(lowerChars + upperChars)
	alnum     = classOf(alnumChars)
	spaces    = classOf(" \t")
	quotes    = classOf(`"'`)
)

// at returns text[i], or 0 outside the text.
func at(text []byte, i int) byte {
	if uint(i) < uint(len(text)) {
		return text[i]
	}
	return 0
}

// end returns where the run of members that begins at i ends.
func (c *class) end(text []byte, i int) int {
	for i < len(text) && c[text[i]] {
		i++
	}
	return i
}

// endWithin is end for a run of which no more than limit bytes matter.
func (c *class) endWithin(text []byte, i, limit int) int {
	return c.end(text[:min(i+limit, len(text))], i)
}

// startWithin returns where the run of members that ends at i begins, at most limit bytes back.
func (c *class) startWithin(text []byte, i, limit int) int {
	for least := max(i-limit, 0); i > least && c[text[i-1]]; {
		i--
	}
	return i
}

// index returns the place of the first b at or after from, or -1.
func index(text []byte, from int, b byte) int {
	if i := bytes.IndexByte(text[from:], b); i >= 0 {
		return from + i
	}
	return -1
}

// hasWord reports whether word is at i, in any letter case.
func hasWord(text []byte, i int, word string) bool {
	return i >= 0 && i+len(word) <= len(text) && bytes.EqualFold(text[i:i+len(word)], []byte(word))
}
