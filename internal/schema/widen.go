package schema

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
)

// MaxStoredColumns is the most that a stored file has: a schema's own, and those from the Kafka record.
const MaxStoredColumns = maxColumns + 200

// maxAddedNulls bounds what Widen adds to a row, since each item of a list gets the columns that it lacks.
// A null counts once for each column below it.
const maxAddedNulls = 1_000_000

// The errors of a row that is read back.
var (
	ErrMalformedRow = errors.New("a row does not fit its schema")
	ErrRowTooWide   = fmt.Errorf("a row would get over %d nulls for the columns that it lacks", maxAddedNulls)
)

// ParseStored reads the schema in a file's header, which may have come from Join.
func ParseStored(text string) (*Type, error) { return parser{MaxStoredColumns}.parse(text) }

// Contains reports whether every value of the type narrow is one of t, once nulls are added. Then t has
// the same fields in the same order, perhaps made nullable, and any others are null where they are left out.
func (t *Type) Contains(narrow *Type) bool {
	if t.Kind == Nullable {
		return t.Element.Contains(narrow.present())
	}
	if t.Kind != narrow.Kind || t.Logical != narrow.Logical || t.JSON != narrow.JSON || t.name != narrow.name ||
		t.ElementID != narrow.ElementID || t.KeyID != narrow.KeyID ||
		t.Size != narrow.Size || t.Precision != narrow.Precision || t.Scale != narrow.Scale || !slices.Equal(t.Symbols, narrow.Symbols) {
		return false
	}
	if t.Element != nil {
		return t.Element.Contains(narrow.Element)
	}
	rest := narrow.Fields
	for _, f := range t.Fields {
		if len(rest) > 0 && rest[0].Name == f.Name {
			if rest[0].Source != f.Source || rest[0].ID != f.ID || !f.Type.Contains(rest[0].Type) {
				return false
			}
			rest = rest[1:]
		} else if !f.isNullIfAbsent() {
			return false
		}
	}
	return len(rest) == 0
}

// present returns the type of the values that are not null.
func (t *Type) present() *Type {
	if t.Kind == Nullable {
		return t.Element
	}
	return t
}

// isNullIfAbsent is false for a field with another default, which Avro's readers give to the rows of files without it.
func (f *Field) isNullIfAbsent() bool {
	return f.Type.Kind == Nullable && (f.absent == nil || bytes.Equal(f.absent, AppendLong(nil, f.Type.NullBranch)))
}

// Widen takes one row of the type narrow from the front of rows, and adds it to dst as a row of t,
// which must contain that type. The rows may be damaged.
func (t *Type) Widen(dst, rows []byte, narrow *Type) (_, rest []byte, err error) {
	w := widener{dst: dst, src: rows}
	w.value(t, narrow)
	return w.dst, w.src, w.err
}

// widener copies values from src to dst. After an error src is empty, and what it adds means nothing.
type widener struct {
	dst, src []byte
	added    int // nulls
	err      error
}

func (w *widener) fail(err error) {
	if w.src = nil; w.err == nil {
		w.err = err
	}
}

func (w *widener) long() int64 {
	n, size := binary.Varint(w.src)
	if size <= 0 {
		w.fail(ErrMalformedRow)
		return 0
	}
	w.src = w.src[size:]
	return n
}

func (w *widener) copyLong() int64 {
	n := w.long()
	w.dst = AppendLong(w.dst, n)
	return n
}

func (w *widener) copyBytes(n int64) {
	if n < 0 || n > int64(len(w.src)) {
		w.fail(ErrMalformedRow)
		return
	}
	w.dst, w.src = append(w.dst, w.src[:n]...), w.src[n:]
}

func (w *widener) addNulls(columns int) {
	if w.added += columns; w.added > maxAddedNulls {
		w.fail(ErrRowTooWide)
	}
}

func (w *widener) null(t *Type, addedColumns int) {
	w.dst = AppendLong(w.dst, t.NullBranch)
	w.addNulls(addedColumns)
}

func (w *widener) value(wide, narrow *Type) {
	switch wide.Kind {
	case Nullable:
		if narrow.Kind == Nullable {
			if branch := w.long(); branch == narrow.NullBranch {
				w.null(wide, wide.Columns-narrow.Columns)
				return
			} else if branch != 1-narrow.NullBranch {
				w.fail(ErrMalformedRow)
			}
		}
		w.dst = AppendLong(w.dst, 1-wide.NullBranch)
		w.value(wide.Element, narrow.present())
	case Record:
		rest := narrow.Fields
		for i := range wide.Fields {
			if f := &wide.Fields[i]; len(rest) > 0 && rest[0].Name == f.Name {
				w.value(f.Type, rest[0].Type)
				rest = rest[1:]
			} else {
				w.null(f.Type, f.Type.Columns)
			}
		}
	case Array, Map:
		w.items(wide, narrow)
	default:
		w.scalar(wide)
	}
}

func (w *widener) items(wide, narrow *Type) {
	count := w.copyLong()
	if count == 0 {
		w.addNulls(wide.Columns - narrow.Columns)
	}
	for ; count != 0; count = w.copyLong() {
		if count < 0 { // Avro allows it, before a size in bytes, but sluice writes no such rows
			w.fail(ErrMalformedRow)
		}
		for ; count > 0 && w.err == nil; count-- {
			if wide.Kind == Map {
				w.copyBytes(w.copyLong())
			}
			w.value(wide.Element, narrow.Element)
		}
	}
}

func (w *widener) scalar(t *Type) {
	switch t.Kind {
	case Boolean:
		w.copyBytes(1)
	case Int, Long:
		w.copyLong()
	case Float:
		w.copyBytes(4)
	case Double:
		w.copyBytes(8)
	case Fixed:
		w.copyBytes(int64(t.Size))
	case Enum:
		if symbol := w.copyLong(); symbol < 0 || symbol >= int64(len(t.Symbols)) {
			w.fail(ErrMalformedRow)
		}
	default:
		w.copyBytes(w.copyLong())
	}
}
