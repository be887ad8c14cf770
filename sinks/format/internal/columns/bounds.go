package columns

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"slices"
	"unicode/utf8"
)

// Bounds are held until the file ends, and readers load them whole. So those of strings and bytes are cut short.
const (
	maxBound     = 256 // of a column in a row group
	maxPageBound = 16
)

// order says how Parquet compares a column's values.
type order uint8

const (
	unordered  order = iota // INT96, which has no bounds
	asIntegers              // little-endian
	asFloats                // with -0 below +0, and NaN left out
	asDecimals              // big-endian, in two's complement
	asFixed                 // by unsigned bytes
	asBytes                 // the same, and a bound may be cut short
	asText                  // the same, between two characters
)

// bounds are the least and the greatest of some values, without the lengths that they have in a page.
type bounds struct {
	least, greatest []byte
	found           bool
}

// widen takes in a value, and keeps a reference to it.
func (b *bounds) widen(o order, value []byte) {
	switch {
	case o == asFloats && math.IsNaN(floatOf(value)):
	case !b.found:
		*b = bounds{value, value, true}
	case o.compare(value, b.least) < 0:
		b.least = value
	case o.compare(value, b.greatest) > 0:
		b.greatest = value
	}
}

func (o order) compare(a, b []byte) int {
	switch o {
	case asIntegers:
		return cmp.Compare(integerOf(a), integerOf(b))
	case asFloats:
		return cmp.Or(cmp.Compare(floatOf(a), floatOf(b)), cmp.Compare(integerOf(a), integerOf(b)))
	case asDecimals:
		return compareDecimals(a, b)
	}
	return bytes.Compare(a, b)
}

func integerOf(value []byte) int64 {
	switch len(value) {
	case 8:
		return int64(binary.LittleEndian.Uint64(value))
	case 4:
		return int64(int32(binary.LittleEndian.Uint32(value)))
	}
	return int64(value[0]) // a boolean
}

func floatOf(value []byte) float64 {
	if len(value) == 4 {
		return float64(math.Float32frombits(binary.LittleEndian.Uint32(value)))
	}
	return math.Float64frombits(binary.LittleEndian.Uint64(value))
}

// boundsOfPlain returns those of values in the PLAIN encoding. Their width is 0 if each follows its length.
func boundsOfPlain(o order, width int, plain []byte) (b bounds) {
	switch {
	case o == unordered:
	case o == asIntegers:
		least, greatest := int64(math.MaxInt64), int64(math.MinInt64)
		for ; len(plain) > 0; plain = plain[width:] {
			if n := integerOf(plain[:width]); n < least || n > greatest {
				least, greatest = min(least, n), max(greatest, n)
				b.widen(o, plain[:width])
			}
		}
	case width > 0:
		for ; len(plain) > 0; plain = plain[width:] {
			b.widen(o, plain[:width])
		}
	default:
		// Most values are told from both bounds by their first eight bytes.
		var least, greatest uint64
		for len(plain) > 0 {
			end := lengthSize + int(binary.LittleEndian.Uint32(plain))
			if value := plain[lengthSize:end]; o == asDecimals || prefixOf(value) <= least || prefixOf(value) >= greatest {
				b.widen(o, value)
				least, greatest = prefixOf(b.least), prefixOf(b.greatest)
			}
			plain = plain[end:]
		}
	}
	return b
}

func prefixOf(value []byte) uint64 {
	if len(value) >= 8 {
		return binary.BigEndian.Uint64(value)
	}
	var padded [8]byte
	copy(padded[:], value)
	return binary.BigEndian.Uint64(padded[:])
}

// stored returns a copy that is fit for a file, of values that are not all null.
func (b bounds) stored(o order, width, limit int) bounds {
	switch o {
	case asFloats:
		return bounds{floatBound(b.least, width, -1), floatBound(b.greatest, width, 1), true}
	case asBytes, asText:
		b.least, b.greatest = lowerBound(b.least, limit, o == asText), upperBound(b.greatest, limit, o == asText)
	}
	return bounds{append([]byte{}, b.least...), append([]byte{}, b.greatest...), true}
}

// floatBound gives a zero the sign of the side that it bounds. Where all values were NaN there is none, and it is infinite.
func floatBound(value []byte, width, sign int) []byte {
	f := math.Inf(sign)
	if value != nil {
		if f = floatOf(value); f == 0 {
			f = math.Copysign(0, float64(sign))
		}
	}
	if width == 4 {
		return binary.LittleEndian.AppendUint32(nil, math.Float32bits(float32(f)))
	}
	return binary.LittleEndian.AppendUint64(nil, math.Float64bits(f))
}

// lowerBound returns the start of a value. That of text is still UTF-8, as readers demand.
func lowerBound(value []byte, limit int, isText bool) []byte {
	if len(value) <= limit {
		return value
	}
	for isText && limit > 0 && !utf8.RuneStart(value[limit]) {
		limit--
	}
	return value[:limit]
}

// upperBound returns something short that sorts after a long value: its start,
// with the last byte or character raised by one. Where none can be raised, it is the value.
func upperBound(value []byte, limit int, isText bool) []byte {
	if len(value) <= limit {
		return value
	}
	for start := lowerBound(value, limit, isText); len(start) > 0; {
		if !isText {
			last := start[len(start)-1]
			if start = start[:len(start)-1]; last < math.MaxUint8 {
				return append(slices.Clip(start), last+1)
			}
			continue
		}
		last, size := utf8.DecodeLastRune(start)
		if start = start[:len(start)-size]; utf8.ValidRune(last + 1) {
			return utf8.AppendRune(slices.Clip(start), last+1)
		}
	}
	return value
}
