package schema

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"strconv"

	"sluice/internal/value"
)

// int128 is in two's complement, and holds any decimal of 38 digits.
type int128 struct{ high, low uint64 }

func (n int128) withDigit(digit byte) int128 {
	carry, low := bits.Mul64(n.low, 10)
	low, more := bits.Add64(low, uint64(digit), 0)
	return int128{n.high*10 + carry + more, low}
}

// parseScaled returns a number times ten to the power of scale, if that is
// whole and has at most precision digits. It never goes through a float.
func parseScaled(text []byte, precision, scale int) (n int128, ok bool) {
	text, negative := bytes.CutPrefix(text, []byte("-"))
	digits, zeros, point := 0, 0, false // zeros are held back until another digit follows
	for i, c := range text {
		if (c == 'e' || c == 'E') && ok {
			exponent, err := strconv.ParseInt(value.Borrow(text[i+1:]), 10, 16)
			scale, ok = scale+int(exponent), err == nil
			break
		}
		if c == '.' && ok && !point {
			point, ok = true, false
			continue
		}
		if ok = c >= '0' && c <= '9'; !ok {
			break
		}
		if point {
			scale--
		}
		if c == '0' {
			zeros += min(digits, 1)
			continue
		}
		if digits += zeros + 1; digits > precision {
			return n, false
		}
		for ; zeros > 0; zeros-- {
			n = n.withDigit(0)
		}
		n = n.withDigit(c - '0')
	}
	if !ok || digits == 0 {
		return n, ok
	}
	if zeros += scale; zeros < 0 || digits+zeros > precision {
		return n, false
	}
	for range zeros {
		n = n.withDigit(0)
	}
	if negative {
		low, borrowed := bits.Sub64(0, n.low, 0)
		n = int128{-n.high - borrowed, low}
	}
	return n, true
}

func parseInteger(text []byte) (int64, bool) {
	n, ok := parseScaled(text, 19, 0)
	return int64(n.low), ok && int64(n.high) == int64(n.low)>>63
}

// unscaledOf reads a decimal that is stored as an int or a long.
func unscaledOf(t *Type, n *value.Node) (int64, bool) {
	var digits [20]byte
	text := value.BytesOf(n.Text)
	if n.Kind == value.Int {
		text = strconv.AppendInt(digits[:0], n.Int, 10)
	} else if n.Kind != value.String && n.Kind != value.Untyped && n.Kind != value.Number {
		return 0, false
	}
	unscaled, ok := parseScaled(text, t.Precision, t.Scale)
	return int64(unscaled.low), ok
}

// appendDecimal adds the unscaled value, big-endian: in a fixed's size, or else as short as it can be.
func appendDecimal(b []byte, t *Type, text []byte) ([]byte, bool) {
	n, ok := parseScaled(text, t.Precision, t.Scale)
	var all [16]byte
	binary.BigEndian.PutUint64(all[:], n.high)
	binary.BigEndian.PutUint64(all[8:], n.low)
	unscaled, sign := all[:], byte(int64(n.high)>>63)
	for len(unscaled) > 1 && unscaled[0] == sign && unscaled[1]>>7 == sign>>7 {
		unscaled = unscaled[1:]
	}
	if t.Kind == Fixed {
		ok = ok && len(unscaled) <= t.Size
		for range t.Size - len(unscaled) {
			b = append(b, sign)
		}
	}
	return append(b, unscaled...), ok
}
