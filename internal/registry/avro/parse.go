package avro

import (
	"fmt"

	"sluice/internal/registry/decode"
	"sluice/internal/value"
)

// Parse reads a framed body into an empty tree. An error reads on from "the body".
func (s *Schema) Parse(t *value.Tree, body []byte) error {
	p := parser{tree: t, body: body, at: decode.HeaderSize}
	var err error
	if s.root.isRecord() {
		if err = p.value(s.root, "", 0); err == nil {
			t.Nodes[0].Kind = value.Object // a null record is a row of nulls
		}
	} else {
		top := t.Open("", value.Object)
		if s.root.op == opBytes { // Confluent's serializers write these without their length
			err, p.at = p.addBytes(s.root, decode.Wrapper, body[p.at:]), len(body)
		} else {
			err = p.value(s.root, decode.Wrapper, 1)
		}
		if t.Close(top); err != nil {
			err = decode.InField(decode.Wrapper, err)
		}
	}
	if err == nil && p.at < len(body) {
		return fmt.Errorf("goes on for %d bytes after its record ends, at offset %d", len(body)-p.at, p.at)
	}
	return err
}

type parser struct {
	tree *value.Tree
	body []byte
	at   int
}

// value adds one value, which lies inside depth objects and arrays.
func (p *parser) value(n *node, name string, depth int) error {
	if len(p.tree.Nodes) >= value.MaxNodes {
		return decode.ErrTooMany
	}
	var branch field
	if n.op >= opOptional {
		i, err := p.index(len(n.fields), "branch")
		if err != nil {
			return err
		}
		if branch = n.fields[i]; n.op == opOptional || branch.node.op == opNull {
			n = branch.node
		}
	}
	if n.op < opRecord {
		return p.plain(n, name)
	}
	if depth >= value.MaxDepth {
		return decode.ErrTooDeep
	}
	kind := value.Object
	if n.op == opArray {
		kind = value.Array
	}
	at := p.tree.Open(name, kind)
	var err error
	switch n.op {
	case opRecord:
		err = p.fields(n.fields, depth+1)
	case opUnion:
		err = p.fields([]field{branch}, depth+1)
	default:
		err = p.blocks(n, depth+1)
	}
	p.tree.Close(at)
	return err
}

func (p *parser) fields(fields []field, depth int) error {
	for i := 0; i < len(fields); i++ {
		if len(p.tree.Nodes)+len(fields) < value.MaxNodes {
			if i += p.usualFields(fields[i:]); i == len(fields) {
				break
			}
		}
		if err := p.value(fields[i].node, fields[i].name, depth); err != nil {
			return decode.InField(fields[i].name, err)
		}
	}
	return nil
}

// blocks adds the items of an array or a map.
func (p *parser) blocks(n *node, depth int) error {
	for index := 0; ; {
		count, err := p.long()
		if err == nil && count < 0 { // the block's size follows
			count = -count
			_, err = p.long()
		}
		if err != nil || count == 0 {
			return err
		}
		// Items may take no bytes, so the body's length is no bound.
		if uint64(count) > uint64(value.MaxNodes-len(p.tree.Nodes)) {
			return decode.ErrTooMany
		}
		for range count {
			if err := p.item(n, index, depth); err != nil {
				return err
			}
			index++
		}
	}
}

func (p *parser) item(n *node, index, depth int) error {
	if n.op == opArray {
		if err := p.value(n.element, "", depth); err != nil {
			return decode.InItem(index, err)
		}
		return nil
	}
	key, err := p.text()
	if err != nil {
		return fmt.Errorf("has a key that %w", err)
	}
	if err := p.value(n.element, key, depth); err != nil {
		return decode.InField(key, err)
	}
	return nil
}
