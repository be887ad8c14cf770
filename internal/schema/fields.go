package schema

import (
	"encoding/binary"
	"math"

	"sluice/internal/value"
)

// fields writes a record's fields, given where their nodes are in members. It writes the usual
// values itself, as value would and at a fraction of the cost, and leaves all others to value.
func (e *RowEncoder) fields(t *Type, base int) error {
	for i := 0; i < len(t.Fields); i++ {
		if e.values+len(t.Fields) <= maxValues {
			if i += e.usualFields(t.Fields[i:], e.members[base+i:]); i == len(t.Fields) {
				break
			}
		}
		f, err := &t.Fields[i], errMissing
		if member := e.members[base+i]; member != 0 {
			err = e.value(f.Type, int(member))
		} else if f.absent != nil {
			e.out = append(e.out, f.absent...)
			err = e.count(f.Type.Columns * len(f.absent)) // no fewer than the default's values
		} else if f.Type.Required {
			err = errRequired
		}
		if err != nil {
			return within(f.Name, err)
		}
	}
	return nil
}

// usualFields writes fields for as long as each is null, or a plain value that is of its column's own kind. It returns how many.
func (e *RowEncoder) usualFields(fields []Field, members []int32) (count int) {
	out, nodes, done := e.out, e.tree.Nodes, len(e.out)
	for ; count < len(fields); count, done = count+1, len(out) {
		t, at := fields[count].Type, int(members[count])
		if at == 0 {
			if absent := fields[count].absent; len(absent) == 1 && t.Columns == 1 {
				out = append(out, absent[0])
				continue
			}
			break
		}
		n := &nodes[at]
		if t.Kind == Nullable {
			if n.Kind == value.Null && !t.Required && t.Columns == 1 {
				out = append(out, byte(2*t.NullBranch))
				continue
			} else if !t.Required {
				out = append(out, byte(2-2*t.NullBranch))
			}
			t = t.Element
		}
		if t.Kind == String && (n.Kind == value.String || n.Kind == value.Untyped) && !t.JSON {
			out = append(AppendLong(out, int64(len(n.Text))), n.Text...)
			continue
		} else if t.Kind == Long || t.Kind == Int {
			if whole, isUsual := e.usualWhole(t, at); isUsual {
				out = AppendLong(out, whole)
				continue
			}
		} else if t.Kind == Double {
			if f, isUsual := usualDouble(n); isUsual {
				out = binary.LittleEndian.AppendUint64(out, math.Float64bits(f))
				continue
			}
		} else if t.Kind == Boolean && n.Kind == value.Bool {
			out = append(out, byte(min(uint64(n.Int), 1)))
			continue
		}
		break
	}
	e.out, e.values = out[:done], e.values+count
	return count
}

func (e *RowEncoder) usualWhole(t *Type, at int) (whole int64, isUsual bool) {
	switch n := &e.tree.Nodes[at]; {
	case t.Logical != "":
		return e.usualTime(t, at)
	case n.Kind == value.Int:
		whole, isUsual = n.Int, true
	case n.Kind == value.Number:
		var scale int
		whole, scale, isUsual = parseShort(n.Text)
		isUsual = isUsual && scale == 0
	}
	return whole, isUsual && (t.Kind == Long || whole == int64(int32(whole)))
}

// usualTime takes a timestamp in the unit that it comes in, and the row's own time.
func (e *RowEncoder) usualTime(t *Type, at int) (count int64, isUsual bool) {
	unit, factor := value.Millis, int64(1)
	switch {
	case t.Logical == "timestamp-millis":
	case t.Logical != "timestamp-micros":
		return 0, false
	case t.fromMillis:
		factor = 1000
	default:
		unit = value.Micros
	}
	switch n := &e.tree.Nodes[at]; {
	case n.Kind == value.Timestamp:
		count, isUsual = n.Int, n.Unit == unit
	case at != e.Time.Node:
	case unit == value.Millis:
		count, isUsual = e.Time.Time.UnixMilli(), true
	default:
		count, isUsual = e.Time.Time.UnixMicro(), true
	}
	return count * factor, isUsual && count < maxExact && count > -maxExact
}

// powersOfTen are all exact in a double.
var powersOfTen = [...]float64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16}

func usualDouble(n *value.Node) (f float64, isUsual bool) {
	if n.Kind != value.Number {
		return n.Float(), n.Kind == value.Double
	}
	// The quotient of two exact numbers is rounded as strconv rounds their text.
	digits, scale, isUsual := parseShort(n.Text)
	if f = float64(digits) / powersOfTen[scale]; isUsual && digits == 0 && n.Text[0] == '-' {
		f = math.Copysign(0, -1)
	}
	return f, isUsual && digits < maxExact && digits > -maxExact
}

// parseShort reads a JSON number of up to 18 characters without an exponent. It is digits over ten to the power of scale.
func parseShort(number string) (digits int64, scale int, ok bool) {
	if len(number) == 0 || len(number) > 18 {
		return 0, 0, false
	}
	for i := range len(number) {
		switch c := number[i]; {
		case c-'0' <= 9:
			digits = 10*digits + int64(c-'0')
		case c == '.' && i > 0:
			scale = len(number) - i - 1
		case c != '-' || i > 0:
			return 0, 0, false
		}
	}
	if number[0] == '-' {
		digits = -digits
	}
	return digits, scale, true
}
