package columns

import "sluice/internal/schema"

// longValue is the length past which a value keeps its column from having a dictionary, which would be one more copy of it.
const longValue = 4 << 10

// Observe must be shown each row before a Writer for its file is made. It is safe for concurrent use.
func (t *Table) Observe(row []byte) {
	if len(row) > longValue {
		t.markLong(row, t.root, 0)
	}
}

// markLong reads one value of a type whose first column is given, and returns the rest of the row.
func (t *Table) markLong(row []byte, typ *schema.Type, column int) []byte {
	var n int64
	switch typ.Kind {
	case schema.Record:
		for i := range typ.Fields {
			row = t.markLong(row, typ.Fields[i].Type, column)
			column += typ.Fields[i].Type.Columns
		}
	case schema.Nullable:
		if n, row = schema.CutLong(row); n != typ.NullBranch {
			row = t.markLong(row, typ.Element, column)
		}
	case schema.Array, schema.Map:
		for n, row = schema.CutLong(row); n > 0; n, row = schema.CutLong(row) {
			for range n {
				if typ.Kind == schema.Map {
					row = t.markLong(row, mapKey, column)
				}
				row = t.markLong(row, typ.Element, column+typ.Columns-typ.Element.Columns)
			}
		}
	default:
		rest := typ.Skip(row)
		if len(row)-len(rest) > longValue {
			t.long[column].Store(true)
		}
		row = rest
	}
	return row
}
