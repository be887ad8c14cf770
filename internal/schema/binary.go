package schema

import (
	"encoding/binary"
	"slices"
)

// AppendLong adds an int, a long, a length or a union's branch in Avro's encoding.
func AppendLong(b []byte, n int64) []byte { return binary.AppendVarint(b, n) }

// AppendBytes adds bytes or a string in Avro's encoding.
func AppendBytes[T string | []byte](b []byte, value T) []byte {
	return append(AppendLong(b, int64(len(value))), value...)
}

// InsertLong puts a count or a length in front of what it describes, at start.
func InsertLong(b []byte, start int, n int) []byte {
	var digits [binary.MaxVarintLen64]byte
	return slices.Insert(b, start, AppendLong(digits[:0], int64(n))...)
}

// CutLong takes what AppendLong has added from the front of a row that is known to be whole.
func CutLong(row []byte) (n int64, rest []byte) {
	n, size := binary.Varint(row)
	return n, row[size:]
}

// Skip returns what follows a value of the type in a row that is known to be whole.
func (t *Type) Skip(row []byte) []byte {
	switch t.Kind {
	case Boolean:
		return row[1:]
	case Float:
		return row[4:]
	case Double:
		return row[8:]
	case Fixed:
		return row[t.Size:]
	case Record:
		for i := range t.Fields {
			row = t.Fields[i].Type.Skip(row)
		}
		return row
	}
	n, row := CutLong(row)
	switch t.Kind {
	case String, Bytes:
		return row[n:]
	case Nullable:
		if n != t.NullBranch {
			return t.Element.Skip(row)
		}
	case Array, Map:
		for ; n > 0; n, row = CutLong(row) {
			for range n {
				if t.Kind == Map {
					length, key := CutLong(row)
					row = key[length:]
				}
				row = t.Element.Skip(row)
			}
		}
	}
	return row
}

// EndItems finishes an array or a map whose count items were added from start on.
func EndItems(b []byte, start, count int) []byte {
	if count > 0 {
		b = InsertLong(b, start, count)
	}
	return append(b, 0)
}
