package columns

import (
	"encoding/binary"
	"time"

	"sluice/internal/schema"
	"sluice/internal/value"
)

// shredder cuts rows in Avro's encoding into columns. The rows are the format's own, under a checksum, so it trusts them.
type shredder struct {
	fields  []step
	columns []column
}

// op says how a value is read from a row, and stored.
type op uint8

const (
	opBytes op = iota // a string too
	opLong
	opInt
	opDouble
	opBoolean
	opFixed // a float too
	opEnum
	opPadded // a short decimal
	opInt96
	opRecord
	opItems // an array or a map
)

// step reads one value of the schema. It holds all that can be worked out before the first row.
type step struct {
	op       op
	nullable bool
	null     byte // the branch that says so, as a row has it

	// The levels of a value that is present: how many nullables, arrays and maps lie around it, and how many of the latter two.
	definition, lists byte

	columns []column // its own, or all below it
	steps   []step   // of a record's fields, or of an item: a map's is its key and its value
	symbols []string
	unit    time.Duration
}

func (t *Table) newShredder(l *layout) shredder {
	s := shredder{columns: make([]column, t.root.Columns)}
	s.fields = t.stepOf(t.root, s.columns, 0, 0).steps
	for i := range s.columns {
		c := &s.columns[i]
		c.leaf, c.repeats = &l.leaves[i], c.repeats && !t.long[i].Load()
		c.beginChunk()
	}
	return s
}

// stepOf also describes the type's columns, with which the given ones begin.
func (t *Table) stepOf(typ *schema.Type, columns []column, definition, lists byte) step {
	s := step{definition: definition, lists: lists, columns: columns[:typ.Columns]}
	switch typ.Kind {
	case schema.Nullable:
		s = t.stepOf(typ.Element, columns, definition+1, lists)
		s.nullable, s.null = true, schema.AppendLong(nil, typ.NullBranch)[0]
	case schema.Record:
		s.op = opRecord
		for _, f := range typ.Fields {
			s.steps, columns = append(s.steps, t.stepOf(f.Type, columns, definition, lists)), columns[f.Type.Columns:]
		}
	case schema.Array, schema.Map:
		if s.op = opItems; typ.Kind == schema.Map {
			s.steps, columns = append(s.steps, t.stepOf(mapKey, columns, definition+1, lists+1)), columns[1:]
		}
		s.steps = append(s.steps, t.stepOf(typ.Element, columns, definition+1, lists+1))
	default:
		c := &columns[0]
		s.op, c.width, c.order = t.storageOf(typ)
		s.symbols, s.unit, c.repeats = typ.Symbols, unitOf(typ), s.op != opBoolean
	}
	return s
}

// storageOf agrees with leafOf.
func (t *Table) storageOf(typ *schema.Type) (_ op, width int, _ order) {
	switch kind := typ.Kind; {
	case kind == schema.Boolean:
		return opBoolean, 1, asIntegers
	case kind == schema.Int:
		return opInt, 4, asIntegers
	case kind == schema.Long && t.int96 && isTimestamp(typ):
		return opInt96, int96Size, unordered
	case kind == schema.Long:
		return opLong, 8, asIntegers
	case kind == schema.Float:
		return opFixed, 4, asFloats
	case kind == schema.Double:
		return opDouble, 8, asFloats
	case kind == schema.String:
		return opBytes, 0, asText
	case kind == schema.Enum:
		return opEnum, 0, asText
	case kind == schema.Fixed && typ.Logical == storedInt96:
		return opFixed, int96Size, unordered
	case kind == schema.Fixed && typ.Logical == "decimal":
		return opFixed, typ.Size, asDecimals
	case kind == schema.Fixed:
		return opFixed, typ.Size, asFixed
	case paddedSize(typ) > 0:
		return opPadded, paddedSize(typ), asDecimals
	case typ.Logical == "decimal":
		return opBytes, 0, asDecimals
	}
	return opBytes, 0, asBytes
}

// shredBatch takes rows from the front until it has so many, or so many bytes. It returns the rest, and their number.
func (s *shredder) shredBatch(rows []byte, most, bytes int) (rest []byte, count int) {
	at := 0
	for end := min(len(rows), bytes); at < end && count < most; count++ {
		at = s.shred(s.fields, rows, at, 0)
	}
	return rows[at:], count
}

// shred takes a value for each step, and returns where they end. Their repetition level is
// the depth of the array that they continue, or 0 in a new row.
func (s *shredder) shred(steps []step, row []byte, at int, repetition byte) int {
	for i := range steps {
		step := &steps[i]
		if step.nullable {
			if at++; row[at-1] == step.null {
				step.addAbsent(repetition, step.definition-1)
				continue
			}
		}
		if step.op == opRecord {
			at = s.shred(step.steps, row, at, repetition)
			continue
		} else if step.op == opItems {
			at = s.shredItems(step, row, at, repetition)
			continue
		}
		c := &step.columns[0]
		if step.definition > 0 {
			if c.definitions = append(c.definitions, step.definition); step.lists > 0 {
				c.repetitions = append(c.repetitions, repetition)
			}
		}
		var n int64
		switch step.op {
		case opBytes:
			if n = int64(row[at] >> 1); n < 64 {
				at++
			} else {
				n, at = longAt(row, at)
			}
			c.addBytes(row[at : at+int(n)])
			at += int(n)
		case opLong:
			n, at = longAt(row, at)
			c.add64(uint64(n))
		case opInt:
			n, at = longAt(row, at)
			c.add32(uint32(n))
		case opDouble:
			c.add64(binary.LittleEndian.Uint64(row[at:]))
			at += 8
		case opBoolean:
			c.plain = append(c.plain, min(row[at], 1))
			at++
		case opFixed:
			c.plain = append(c.plain, row[at:at+c.width]...)
			at += c.width
		case opEnum:
			n, at = longAt(row, at)
			c.addBytes(value.BytesOf(step.symbols[n]))
		case opInt96:
			n, at = longAt(row, at)
			c.plain = appendInt96(c.plain, n, step.unit)
		default:
			n, at = longAt(row, at)
			c.plain = appendPadded(c.plain, row[at:at+int(n)], c.width)
			at += int(n)
		}
	}
	return at
}

func (s *shredder) shredItems(step *step, row []byte, at int, repetition byte) int {
	count, at := longAt(row, at)
	if count == 0 {
		step.addAbsent(repetition, step.definition)
	}
	for ; count > 0; count, at = longAt(row, at) {
		for range count {
			at, repetition = s.shred(step.steps, row, at, repetition), step.lists+1
		}
	}
	return at
}

// addAbsent marks a null, or an empty array, in each column below it.
func (s *step) addAbsent(repetition, definition byte) {
	for i := range s.columns {
		c := &s.columns[i]
		c.nulls++
		if c.definitions = append(c.definitions, definition); c.leaf.maxRepetition > 0 {
			c.repetitions = append(c.repetitions, repetition)
		}
	}
}

// longAt returns one of Avro's numbers, and where it ends.
func longAt(row []byte, at int) (n int64, end int) {
	var zigzag uint64
	for shift := uint(0); ; shift += 7 {
		b := row[at]
		at++
		if zigzag |= uint64(b&0x7f) << (shift & 63); b < 0x80 {
			return int64(zigzag>>1) ^ -int64(zigzag&1), at
		}
	}
}
