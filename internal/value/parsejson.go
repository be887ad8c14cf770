package value

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"
)

// Why a node is Unreadable, as its Int.
const (
	halfSurrogate = iota + 1
	tooManyValues
)

var (
	errSurrogate = errors.New(`holds half of a \u surrogate pair, which is no character`)
	errTooMany   = fmt.Errorf("holds over %d values; split the record", MaxNodes)
	errTooDeep   = fmt.Errorf("is nested over %d levels deep", MaxDepth)
	errSyntax    = errors.New("is not valid JSON")
)

// Problem says why a node is Unreadable. It reads on from the node's name.
func (n *Node) Problem() error {
	if n.Int == halfSurrogate {
		return errSurrogate
	}
	return errTooMany
}

// ParseJSON adds the one value that a body holds. A BOM before it is skipped. An error reads on from "the body".
//
// A value that is valid JSON and cannot be stored becomes Unreadable, so it does no harm to a caller that ignores it.
func (t *Tree) ParseJSON(body []byte) error {
	p := jsonParser{tree: t, text: Borrow(body)}
	if bytes.HasPrefix(body, []byte("\ufeff")) {
		p.at = len("\ufeff")
	}
	if p.skipSpace(); p.at == len(body) {
		return errors.New("is empty, and should be a JSON object")
	}
	err := p.value("", 0)
	if err == nil {
		if p.skipSpace(); p.at == len(body) {
			return nil
		}
	}
	switch {
	case len(body) >= 5 && body[0] == 0:
		return errors.New("begins with a zero byte and an id, as a schema registry's records do; set PARSE=registry and REGISTRY_URL")
	case errors.Is(err, errTooDeep):
		return err
	case !utf8.Valid(body):
		return errors.New("is not UTF-8, so it is not JSON")
	case p.at >= len(body):
		return fmt.Errorf("%w: it ends too soon, after %d bytes", errSyntax, len(body))
	}
	return fmt.Errorf("%w at byte %d, where it has %.20q", errSyntax, p.at+1, body[p.at:])
}

// jsonParser checks the syntax as it builds the tree. After an error, at is its place.
type jsonParser struct {
	tree *Tree
	text string
	at   int
}

// peek returns the next byte, or 0 at the end.
func (p *jsonParser) peek() byte {
	if p.at < len(p.text) {
		return p.text[p.at]
	}
	return 0
}

func (p *jsonParser) skipSpace() {
	for c := p.peek(); c <= ' ' && (c == ' ' || c == '\n' || c == '\r' || c == '\t'); c = p.peek() {
		p.at++
	}
}

// skip moves past one byte and the space after it, if that byte comes next.
func (p *jsonParser) skip(c byte) bool {
	if p.peek() != c {
		return false
	}
	p.at++
	p.skipSpace()
	return true
}

func (p *jsonParser) value(name string, depth int) error {
	start := p.at
	switch p.peek() {
	case '"':
		text, err := p.string()
		if errors.Is(err, errSurrogate) {
			p.tree.Add(Node{Name: name, Kind: Unreadable, Int: halfSurrogate, Text: p.text[start:p.at]})
			return nil
		}
		p.tree.Add(Node{Name: name, Kind: String, Text: text})
		return err
	case '{':
		return p.container(name, Object, '}', depth+1)
	case '[':
		return p.container(name, Array, ']', depth+1)
	case 't':
		return p.word("true", Node{Name: name, Kind: Bool, Int: 1})
	case 'f':
		return p.word("false", Node{Name: name, Kind: Bool})
	case 'n':
		return p.word("null", Node{Name: name, Kind: Null})
	}
	length := NumberLength(p.text[start:])
	if length == 0 {
		return errSyntax
	}
	p.at += length
	p.tree.Add(Node{Name: name, Kind: Number, Text: p.text[start:p.at]})
	return nil
}

func (p *jsonParser) word(word string, n Node) error {
	if !strings.HasPrefix(p.text[p.at:], word) {
		return errSyntax
	}
	p.at += len(word)
	p.tree.Add(n)
	return nil
}

func (p *jsonParser) container(name string, kind Kind, closer byte, depth int) error {
	if depth > MaxDepth {
		return errTooDeep
	}
	t, start, problem := p.tree, p.at, int64(0)
	opened := t.Open(name, kind)
	p.at++
	p.skipSpace()
	for more := p.peek() != closer; more; more = p.skip(',') {
		var member string
		if kind == Object {
			if p.usualMembers() {
				break
			}
			p.skipSpace()
			var err error
			if member, err = p.string(); errors.Is(err, errSurrogate) {
				problem = halfSurrogate
			} else if err != nil {
				return err
			}
			if p.skipSpace(); !p.skip(':') {
				return errSyntax
			}
		}
		if err := p.value(member, depth); err != nil {
			return err
		}
		if len(t.Nodes) > MaxNodes {
			t.Nodes, problem = t.Nodes[:opened+1], tooManyValues
		}
		p.skipSpace()
	}
	if p.peek() != closer {
		return errSyntax
	}
	p.at++
	if problem != 0 {
		t.Nodes = append(t.Nodes[:opened], Node{Name: name, Kind: Unreadable, Int: problem, Text: p.text[start:p.at]})
	}
	t.Close(opened)
	return nil
}

// NumberLength measures the JSON number that a text begins with. It is 0 if there is none.
func NumberLength(text string) int {
	start := 0
	if len(text) > 0 && text[0] == '-' {
		start++
	}
	at := digitsEnd(text, start)
	if at == start {
		return 0
	} else if text[start] == '0' {
		at = start + 1
	}
	if at < len(text) && text[at] == '.' {
		if start, at = at+1, digitsEnd(text, at+1); at == start {
			return 0
		}
	}
	if at < len(text) && text[at]|0x20 == 'e' {
		if start = at + 1; start < len(text) && (text[start] == '+' || text[start] == '-') {
			start++
		}
		if at = digitsEnd(text, start); at == start {
			return 0
		}
	}
	return at
}

func digitsEnd(text string, at int) int {
	for at < len(text) && text[at]-'0' <= 9 {
		at++
	}
	return at
}
