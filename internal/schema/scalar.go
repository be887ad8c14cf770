package schema

import (
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"math"
	"strconv"
	"strings"

	"sluice/internal/value"
)

// maxExact is the whole number up to which a double holds every one.
const maxExact = 1 << 53

// scalar writes a plain value, and reports whether it fits the type. Under Rescue it converts
// less, since a value that it refuses is still stored, as it came.
func (e *RowEncoder) scalar(t *Type, at int) (fits bool) {
	n := &e.tree.Nodes[at]
	isText := n.Kind == value.String || n.Kind == value.Untyped
	switch t.Kind {
	case Boolean:
		truth := n.Kind == value.Bool && n.Int != 0 || n.Kind == value.Untyped && strings.EqualFold(n.Text, "true")
		if truth {
			e.out = append(e.out, 1)
		} else {
			e.out = append(e.out, 0)
		}
		return truth || n.Kind == value.Bool || n.Kind == value.Untyped && strings.EqualFold(n.Text, "false")
	case Int, Long:
		whole, fits := e.whole(t, at)
		e.out = AppendLong(e.out, whole)
		return fits && t.holds(whole)
	case Float:
		f, fits := e.floating(n, 32)
		e.out = binary.LittleEndian.AppendUint32(e.out, math.Float32bits(float32(f)))
		return fits
	case Double:
		f, fits := e.floating(n, 64)
		e.out = binary.LittleEndian.AppendUint64(e.out, math.Float64bits(f))
		return fits
	case String:
		if e.Mode != Rescue && (n.Kind == value.Int || n.Kind == value.Timestamp) { // an access log's, which were text
			start := len(e.out)
			e.out = n.AppendText(e.out)
			e.out = InsertLong(e.out, start, len(e.out)-start)
			return true
		}
		e.out = AppendBytes(e.out, n.Text)
		return isText
	case Enum:
		symbol, known := t.index[n.Text]
		e.out = AppendLong(e.out, int64(symbol))
		return isText && known
	case Bytes, Fixed:
		return e.bytes(t, n)
	}
	return false
}

// isNumeral reports whether a value's text may be read as a number.
func (e *RowEncoder) isNumeral(n *value.Node) bool {
	switch n.Kind {
	case value.String: // in quotes is how JavaScript and protobuf keep 64 bits exact
		return e.Mode != Rescue
	case value.Untyped: // 007 is more than 7
		return e.Mode != Rescue || value.NumberLength(n.Text) == len(n.Text)
	}
	return n.Kind == value.Number
}

func (e *RowEncoder) whole(t *Type, at int) (int64, bool) {
	n := &e.tree.Nodes[at]
	switch {
	case t.Logical == "":
	case t.fromMillis:
		millis, fits := e.whole(t.declared, at)
		return millis * 1000, fits && millis*1000/1000 == millis
	case t.Logical == "decimal":
		return unscaledOf(t, n)
	default:
		if count, fits := e.time(t.Logical, at); fits {
			return count, true
		}
	}
	if n.Kind == value.Int {
		return n.Int, true
	}
	whole, fits := parseInteger(value.BytesOf(n.Text))
	return whole, fits && e.isNumeral(n)
}

func (e *RowEncoder) floating(n *value.Node, bits int) (float64, bool) {
	switch n.Kind {
	case value.Float, value.Double:
		f := n.Float()
		return f, bits == 64 || float64(float32(f)) == f || math.IsNaN(f)
	case value.Int:
		f := float64(n.Int)
		return f, math.Abs(f) < maxExact && (bits == 64 || float64(float32(f)) == f)
	}
	f, err := strconv.ParseFloat(n.Text, bits)
	if e.Mode == Rescue && math.Abs(f) >= maxExact && isWhole(n.Text) { // such as an id, whose last digits would be lost
		return f, false
	}
	return f, err == nil && e.isNumeral(n) && (n.Kind == value.Number || isDecimal(n.Text))
}

func (e *RowEncoder) bytes(t *Type, n *value.Node) (fits bool) {
	start, isText := len(e.out), n.Kind == value.String || n.Kind == value.Untyped
	switch {
	case t.Logical == "decimal" && n.Kind == value.Int:
		var digits [20]byte
		e.out, fits = appendDecimal(e.out, t, strconv.AppendInt(digits[:0], n.Int, 10))
	case t.Logical == "decimal" && (isText || n.Kind == value.Number):
		e.out, fits = appendDecimal(e.out, t, value.BytesOf(n.Text))
	case t.Logical == "decimal":
	case t.Logical == "uuid" && isText && len(n.Text) == uuidText:
		e.out, fits = appendUUID(e.out, n.Text)
	case isText && e.FromJSON:
		if decoded, err := base64.StdEncoding.AppendDecode(e.out, value.BytesOf(n.Text)); err == nil {
			e.out, fits = decoded, true
		}
	case isText || n.Kind == value.Bytes:
		e.out, fits = append(e.out, n.Text...), true
	}
	if t.Kind == Fixed {
		return fits && len(e.out)-start == t.Size
	}
	e.out = InsertLong(e.out, start, len(e.out)-start)
	return fits
}

// isDecimal leaves out what else strconv reads as a float: NaN, infinities, hexadecimal and underscores.
func isDecimal(text string) bool { return strings.Trim(text, "0123456789+-.eE") == "" }

// isWhole reports whether a number is written without a point and without an exponent.
func isWhole(number string) bool { return !strings.ContainsAny(number, ".eE") }

func (t *Type) holds(n int64) bool {
	switch t.Logical {
	case "time-millis":
		return n >= 0 && n < 86400e3
	case "time-micros":
		return n >= 0 && n < 86400e6
	}
	return t.Kind == Long || n == int64(int32(n))
}

func (t *Type) needs() string {
	switch {
	case t.fromMillis:
		return t.declared.needs()
	case t.Logical == "uuid":
		return "a UUID, such as f79c3e09-677c-4bbd-a479-3f349cb785e7"
	case t.Logical == "decimal":
		return fmt.Sprintf("a decimal of at most %d digits before the point and %d after it", t.Precision-t.Scale, t.Scale)
	case t.Logical == "date":
		return "a date: days since 1970, or text such as 2024-03-05"
	case strings.HasPrefix(t.Logical, "time-"):
		return "a " + t.Logical + ": a whole number from midnight, or text such as 07:08:09.123"
	case strings.HasPrefix(t.Logical, "local-"):
		return "a " + t.Logical + ": a whole number, or text such as 2024-03-05T07:08:09.123"
	case t.Logical != "":
		return "a " + t.Logical + ": a whole number, or text with a zone such as 2024-03-05T07:08:09.123Z"
	}
	return cmp.Or(map[Kind]string{
		Int: "a whole number of 32 bits", Long: "a whole number of 64 bits", Enum: "one of its enum's symbols",
		Bytes: "bytes in base64", Fixed: fmt.Sprintf("%d bytes in base64", t.Size),
		Record: "a JSON object", Map: "a JSON object", Array: "an array",
	}[t.Kind], "a "+string(t.Kind))
}
