package value

import (
	"encoding/binary"
	"math/bits"
)

// usualMembers is a quicker way through what most of an object is: members with a number, a word or a string of
// ASCII without escapes, and at most a space after each colon and comma. It stops at the object's closing brace,
// and then reports true, or else before the first member that is anything more, a mistake included.
func (p *jsonParser) usualMembers() (atEnd bool) {
	text, body, start := p.text, BytesOf(p.text), p.at
	nodes := p.tree.Nodes
	for !atEnd && start < len(body) && body[start] == '"' && len(nodes) < min(cap(nodes), MaxNodes) {
		nameEnd := asciiEnd(body, start+1)
		at := nameEnd + len(`":`)
		if at+1 >= len(body) || body[nameEnd] != '"' || body[nameEnd+1] != ':' {
			break
		}
		if body[at] == ' ' {
			at++
		}
		n := &nodes[:len(nodes)+1][len(nodes)]
		n.Name, n.Text, n.Int, n.Inside, n.Unit = text[start+1:nameEnd], "", 0, 0, 0
		end := len(body) // unless the value is a usual one
		switch rest := text[at:]; {
		case rest[0] == '"':
			if closing := asciiEnd(body, at+1); closing < len(body) && body[closing] == '"' {
				n.Kind, n.Text, end = String, text[at+1:closing], closing+1
			}
		case rest[0] <= '9':
			if length := NumberLength(rest); length > 0 {
				n.Kind, n.Text, end = Number, rest[:length], at+length
			}
		case len(rest) < len("false"):
		case rest[:4] == "true":
			n.Kind, n.Int, end = Bool, 1, at+4
		case rest[:5] == "false":
			n.Kind, end = Bool, at+5
		case rest[:4] == "null":
			n.Kind, end = Null, at+4
		}
		if end >= len(body) || body[end] != ',' && body[end] != '}' {
			n.Name, n.Text = "", "" // Forget does not look past the last node
			break
		}
		nodes = nodes[:len(nodes)+1]
		if start, atEnd = end, body[end] == '}'; !atEnd {
			if start++; start < len(body) && body[start] == ' ' {
				start++
			}
		}
	}
	p.at, p.tree.Nodes = start, p.tree.Nodes[:len(nodes)]
	return atEnd
}

// asciiEnd returns the place of the next byte that JSON escapes or that is not ASCII.
// In the last few bytes of a body it finds none, and returns the body's length.
func asciiEnd(body []byte, at int) int {
	const ones, tops = 0x0101010101010101, 0x8080808080808080
	for ; at+8 <= len(body); at += 8 {
		word := binary.LittleEndian.Uint64(body[at : at+8])
		if found := ((word - ones*' ') | ((word ^ ones*'"') - ones) | ((word ^ ones*'\\') - ones) | word) & tops; found != 0 {
			return at + bits.TrailingZeros64(found)>>3
		}
	}
	return len(body)
}
