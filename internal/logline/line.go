// Package logline parses one line of a log into a value.Tree whose top node is an Object.
//
// The caller resets the tree first, and does not read it after an error. An error reads on from "the body".
package logline

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"sluice/internal/value"
)

var (
	errEmpty  = errors.New("is empty, and should be a line of a log")
	errFramed = errors.New("begins with a zero byte and an id, as a schema registry's records do; set PARSE=registry and REGISTRY_URL")
)

// cursor is a place in a line.
type cursor struct {
	tree *value.Tree
	text string
	at   int
}

// newCursor leaves out a BOM and the line's ending. Places still count from the body's first byte.
func newCursor(tree *value.Tree, line []byte) cursor {
	for len(line) > 0 && (line[len(line)-1] == '\n' || line[len(line)-1] == '\r') {
		line = line[:len(line)-1]
	}
	c := cursor{tree: tree, text: value.Borrow(line)}
	if strings.HasPrefix(c.text, "\ufeff") {
		c.at = len("\ufeff")
	}
	return c
}

func (c *cursor) rest() string { return c.text[c.at:] }

// peek returns the next byte, or 0 at the end.
func (c *cursor) peek() byte {
	if c.at < len(c.text) {
		return c.text[c.at]
	}
	return 0
}

func isSpace(b byte) bool { return b == ' ' || b == '\t' }

func (c *cursor) skipSpace() {
	for isSpace(c.peek()) {
		c.at++
	}
}

// word moves up to the next space, and returns what it passed.
func (c *cursor) word() string {
	rest, length := c.rest(), 0
	for length < len(rest) && !isSpace(rest[length]) {
		length++
	}
	c.at += length
	return rest[:length]
}

// expected says what should be at the cursor, and what is there instead.
func (c *cursor) expected(what string) error {
	if c.at >= len(c.text) {
		return fmt.Errorf("it ends after %d bytes, without %s", len(c.text), what)
	}
	return fmt.Errorf("at byte %d, it has %.30q in place of %s", c.at+1, c.rest(), what)
}

// refuse returns err, unless the body is of a kind that needs another PARSE, or none.
func refuse(line []byte, err error) error {
	c := newCursor(nil, line)
	switch text := strings.TrimSpace(c.rest()); {
	case text == "":
		return errEmpty
	case len(line) >= 5 && line[0] == 0:
		return errFramed
	case strings.HasPrefix(text, `{"`) && strings.HasSuffix(text, "}"):
		return fmt.Errorf("%w; for JSON, set PARSE=json", err)
	}
	return err
}

// validText returns a text in UTF-8. A byte that is not becomes \xHH, so its value is kept.
func validText(tree *value.Tree, text string) string {
	if utf8.ValidString(text) {
		return text
	}
	start := len(tree.Buffer)
	tree.Buffer = appendValid(tree.Buffer, text)
	return tree.Since(start)
}

func appendValid(b []byte, text string) []byte {
	const hex = "0123456789abcdef"
	if utf8.ValidString(text) {
		return append(b, text...)
	}
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		if r == utf8.RuneError && size == 1 {
			b = append(b, '\\', 'x', hex[text[0]>>4], hex[text[0]&15])
		} else {
			b = append(b, text[:size]...)
		}
		text = text[size:]
	}
	return b
}
