package schema

import (
	"fmt"
	"slices"
	"strconv"

	"sluice/internal/value"
)

// valueOrRescue writes a value into a nullable column if it fits, and else null.
func (e *RowEncoder) valueOrRescue(t *Type, at int) error {
	if t.Element.isNull(&e.tree.Nodes[at]) {
		return e.null(t)
	}
	if t.Required {
		err := e.value(t.Element, at)
		if err == errMisfit { //nolint:errorlint // one that is wrapped has been given its place already
			err = fmt.Errorf("is %.60q, and the table's required column needs %s", e.tree.AppendJSON(nil, at), t.Element.needs())
		}
		return err
	}
	start, rescued, keys := len(e.out), len(e.rescued), len(e.keys)
	e.out = AppendLong(e.out, 1-t.NullBranch)
	if err := e.value(t.Element, at); err == nil || e.values > maxValues {
		return err
	}
	e.out, e.keys, e.rescued = e.out[:start], e.keys[:keys], append(e.rescued[:rescued], int32(at))
	return e.null(t)
}

// HasRescued reports whether the last row had a value that fits no column.
func (e *RowEncoder) HasRescued() bool { return len(e.rescued) > 0 }

// SawUnknown reports whether one of those was in a field that the schema lacks.
func (e *RowEncoder) SawUnknown() bool { return e.sawUnknown }

// AppendRescued adds those values as one JSON object. It has the body's shape, and nothing else
// of its content. An array on the way to such a value becomes an object with indexes for names.
func (e *RowEncoder) AppendRescued(b []byte) []byte {
	slices.Sort(e.rescued)
	b, _ = e.appendRescuedIn(b, 0, e.rescued)
	return b
}

// appendRescuedIn takes the nodes that lie inside an object or an array from the front of rescued.
func (e *RowEncoder) appendRescuedIn(b []byte, at int, rescued []int32) (_ []byte, rest []int32) {
	t, separator := e.tree, byte('{')
	for child, index := at+1, 0; child < t.Next(at) && len(rescued) > 0; child, index = t.Next(child), index+1 {
		if int(rescued[0]) >= t.Next(child) {
			continue
		}
		if b, separator = append(b, separator), ','; t.Nodes[at].Kind == value.Array {
			b = append(strconv.AppendInt(append(b, '"'), int64(index), 10), `":`...)
		} else {
			b = append(value.AppendQuoted(b, t.Nodes[child].Name), ':')
		}
		if int(rescued[0]) == child {
			b, rescued = t.AppendJSON(b, child), rescued[1:]
		} else {
			b, rescued = e.appendRescuedIn(b, child, rescued)
		}
	}
	return append(b, '}'), rescued
}
