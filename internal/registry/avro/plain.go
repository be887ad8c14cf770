package avro

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"time"
	"unicode/utf8"

	"sluice/internal/registry/decode"
	"sluice/internal/value"
)

// usualFields is a quicker way through fields with a short string, a long, an int, a double or a
// boolean, or a null in place of one. It returns how many came before any other, or before a mistake.
func (p *parser) usualFields(fields []field) (count int) {
	body, at := p.body, p.at
	for ; count < len(fields) && at < len(body); count, p.at = count+1, at {
		n := fields[count].node
		if branch := int(body[at]); n.op == opOptional && branch%2 == 0 && branch/2 < min(len(n.fields), 64) {
			n, at = n.fields[branch/2].node, at+1
		}
		var number int64
		var text string
		switch rest := body[at:]; {
		case n.op == opNull:
		case len(rest) == 0:
			return count
		case n.op == opString && rest[0]&0x81 == 0 && int(rest[0]/2) < len(rest):
			text = value.Borrow(rest[1 : 1+rest[0]/2])
			if at += 1 + len(text); !utf8.ValidString(text) {
				return count
			}
		case n.op == opLong || n.op == opInt:
			zigzag, size := binary.Uvarint(rest)
			if size <= 0 || n.op == opInt && zigzag > math.MaxUint32 || n.kind == value.TimeOfDay {
				return count
			}
			number, at = int64(zigzag>>1)^-int64(zigzag&1), at+size
		case n.op == opDouble && len(rest) >= 8:
			number, at = int64(binary.LittleEndian.Uint64(rest)), at+8
		case n.op == opBoolean && rest[0] <= 1:
			number, at = int64(rest[0]), at+1
		default:
			return count
		}
		p.tree.Put(fields[count].name, n.kind, text, number, n.unit)
	}
	return count
}

// plain adds a value that holds no other.
func (p *parser) plain(n *node, name string) (err error) {
	var number int64
	var text string
	var b []byte
	switch n.op {
	case opBoolean:
		if b, err = p.take(1); err == nil {
			if number = int64(b[0]); number > 1 {
				err = fmt.Errorf("has %d for a boolean, at offset %d", number, p.at-1)
			}
		}
	case opInt, opLong:
		number, err = p.integer(n)
	case opFloat:
		if b, err = p.take(4); err == nil {
			number = value.FloatBits(float64(math.Float32frombits(binary.LittleEndian.Uint32(b))))
		}
	case opDouble:
		if b, err = p.take(8); err == nil {
			number = int64(binary.LittleEndian.Uint64(b))
		}
	case opString:
		text, err = p.text()
	case opEnum:
		var i int
		if i, err = p.index(len(n.symbols), "symbol"); err == nil {
			text = n.symbols[i]
		}
	case opBytes:
		if b, err = p.bytes(); err == nil {
			return p.addBytes(n, name, b)
		}
	case opFixed:
		if b, err = p.take(int64(n.size)); err == nil {
			return p.addBytes(n, name, b)
		}
	}
	p.tree.Put(name, n.kind, text, number, n.unit)
	return err
}

func (p *parser) addBytes(n *node, name string, b []byte) (err error) {
	t, text := p.tree, value.Borrow(b)
	switch n.logical {
	case "decimal":
		text, err = decode.DecimalText(t, b, n.scale)
	case "uuid":
		start := len(t.Buffer)
		for _, group := range [...][]byte{b[:4], b[4:6], b[6:8], b[8:10]} {
			t.Buffer = append(hex.AppendEncode(t.Buffer, group), '-')
		}
		t.Buffer = hex.AppendEncode(t.Buffer, b[10:])
		text = t.Since(start)
	}
	t.Add(value.Node{Name: name, Text: text, Kind: n.kind})
	return err
}

func (p *parser) integer(n *node) (int64, error) {
	start := p.at
	v, err := p.long()
	switch {
	case err != nil:
	case n.op == opInt && v != int64(int32(v)):
		err = fmt.Errorf("has %d for an int, at offset %d", v, start)
	case n.kind == value.TimeOfDay && (v < 0 || v >= int64(24*time.Hour/n.unit.Duration())):
		err = fmt.Errorf("has %d for a time of day, at offset %d", v, start)
	}
	return v, err
}

func (p *parser) long() (int64, error) {
	v, size := binary.Varint(p.body[p.at:])
	switch {
	case size == 0:
		return 0, p.endsTooSoon()
	case size < 0:
		return 0, fmt.Errorf("has a number of over 64 bits, at offset %d", p.at)
	}
	p.at += size
	return v, nil
}

// index reads the position of a union's branch or an enum's symbol.
func (p *parser) index(count int, of string) (int, error) {
	start := p.at
	i, err := p.long()
	if err == nil && uint64(i) >= uint64(count) {
		err = fmt.Errorf("names %s %d where its type has %d, at offset %d", of, i, count, start)
	}
	return int(i), err
}

func (p *parser) bytes() ([]byte, error) {
	start := p.at
	size, err := p.long()
	if err != nil {
		return nil, err
	}
	if size < 0 {
		return nil, fmt.Errorf("has a length of %d, at offset %d", size, start)
	}
	return p.take(size)
}

func (p *parser) text() (string, error) {
	b, err := p.bytes()
	if !utf8.Valid(b) {
		return "", decode.NotUTF8(p.at - len(b))
	}
	return value.Borrow(b), err
}

func (p *parser) take(size int64) ([]byte, error) {
	if size > int64(len(p.body)-p.at) {
		return nil, p.endsTooSoon()
	}
	p.at += int(size)
	return p.body[p.at-int(size) : p.at], nil
}

func (p *parser) endsTooSoon() error { return fmt.Errorf("ends too soon, at offset %d", len(p.body)) }
