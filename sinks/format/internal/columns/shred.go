package columns

import (
	"encoding/binary"
	"math"
	"unsafe"

	"github.com/parquet-go/parquet-go"

	"sluice/internal/schema"
)

// shredder cuts rows in Avro's encoding into columns. The rows are the format's
// own, under a checksum, so it trusts them; the values point into them.
type shredder struct {
	rows    []byte
	columns [][]parquet.Value
	pending int  // values in columns
	int96   bool // timestamps become INT96

	decimals []byte // the padded values in columns
}

// levels are Parquet's account of where in a nested row a value stands.
type levels struct {
	repetition int // the list that the next value continues, or 0 for a new row
	definition int // the nullables, lists and maps around it that are present
	lists      int // the lists and maps around it
}

func (s *shredder) long() int64 {
	n, size := binary.Varint(s.rows)
	s.rows = s.rows[size:]
	return n
}

func (s *shredder) take(n int) []byte {
	taken := s.rows[:n]
	s.rows = s.rows[n:]
	return taken
}

func (s *shredder) add(column int, v parquet.Value, at levels) {
	s.columns[column] = append(s.columns[column], v.Level(at.repetition, at.definition, column))
	s.pending++
}

// absent marks a null, or an empty list, in each column below it.
func (s *shredder) absent(t *schema.Type, column int, at levels) {
	for i := range t.Columns {
		s.add(column+i, parquet.NullValue(), at)
	}
}

// shred reads one value of a type whose first column is given.
func (s *shredder) shred(t *schema.Type, column int, at levels) {
	switch t.Kind {
	case schema.Record:
		for i := range t.Fields {
			s.shred(t.Fields[i].Type, column, at)
			column += t.Fields[i].Type.Columns
		}
	case schema.Nullable:
		if s.long() == t.NullBranch {
			s.absent(t, column, at)
			return
		}
		at.definition++
		s.shred(t.Element, column, at)
	case schema.Array, schema.Map:
		s.items(t, column, at)
	default:
		s.add(column, s.scalar(t), at)
	}
}

func (s *shredder) items(t *schema.Type, column int, at levels) {
	count := s.long()
	if count == 0 {
		s.absent(t, column, at)
	}
	at.definition++
	at.lists++
	for ; count > 0; count = s.long() {
		for range count {
			if t.Kind == schema.Map {
				s.add(column, parquet.ByteArrayValue(s.take(int(s.long()))), at)
				s.shred(t.Element, column+1, at)
			} else {
				s.shred(t.Element, column, at)
			}
			at.repetition = at.lists
		}
	}
}

func (s *shredder) scalar(t *schema.Type) parquet.Value {
	switch t.Kind {
	case schema.Boolean:
		return parquet.BooleanValue(s.take(1)[0] != 0)
	case schema.Int:
		return parquet.Int32Value(int32(s.long()))
	case schema.Long:
		if s.int96 && isTimestamp(t) {
			return parquet.Int96Value(toInt96(s.long(), t.Logical))
		}
		return parquet.Int64Value(s.long())
	case schema.Float:
		return parquet.FloatValue(math.Float32frombits(binary.LittleEndian.Uint32(s.take(4))))
	case schema.Double:
		return parquet.DoubleValue(math.Float64frombits(binary.LittleEndian.Uint64(s.take(8))))
	case schema.Enum:
		symbol := t.Symbols[s.long()]
		return parquet.ByteArrayValue(unsafe.Slice(unsafe.StringData(symbol), len(symbol))) // only read
	case schema.Fixed:
		if t.Logical == storedInt96 {
			return parquet.Int96Value(int96Of(s.take(t.Size)))
		}
		return parquet.FixedLenByteArrayValue(s.take(t.Size))
	}
	if size := paddedSize(t); size > 0 {
		return s.padded(s.take(int(s.long())), size)
	}
	return parquet.ByteArrayValue(s.take(int(s.long())))
}

// fill replaces the columns' values with those of the next rows, up to about
// the given numbers of values and bytes, and reports whether there were any.
func (s *shredder) fill(root *schema.Type, values, bytes int) bool {
	for i := range s.columns {
		s.columns[i] = s.columns[i][:0]
	}
	s.pending, s.decimals = 0, s.decimals[:0]
	for until := max(0, len(s.rows)-bytes); len(s.rows) > until && s.pending < values; {
		s.shred(root, 0, levels{})
	}
	return s.pending > 0
}
