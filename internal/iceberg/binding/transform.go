package binding

import (
	"encoding/binary"
	"math"
	"math/big"
	"time"
	"unicode/utf8"

	"github.com/apache/iceberg-go"
	"github.com/twmb/murmur3"

	"sluice/internal/schema"
)

// The transforms of Iceberg's specification, on a row's own bytes. The library's allocate for each value.

const (
	hourMicros = int64(time.Hour / time.Microsecond)
	dayMicros  = 24 * hourMicros
)

// appendTransformed takes the value at the front of row, and adds its partition value in the single-value serialization.
// It does not fit if the result's type cannot hold it.
func appendTransformed(b []byte, transform iceberg.Transform, t *schema.Type, row []byte) (_ []byte, fits bool) {
	switch transform := transform.(type) {
	case iceberg.IdentityTransform:
		return appendSingle(b, t, row), true
	case iceberg.BucketTransform:
		start := len(b)
		if t.Kind == schema.Int && t.Logical != "decimal" { // hashed as a long, so that widening it changes nothing
			n, _ := schema.CutLong(row)
			b = binary.LittleEndian.AppendUint64(b, uint64(n))
		} else {
			b = appendSingle(b, t, row)
		}
		return binary.LittleEndian.AppendUint32(b[:start], murmur3.Sum32(b[start:])&math.MaxInt32%uint32(transform.NumBuckets)), true
	case iceberg.TruncateTransform:
		return appendTruncated(b, transform.Width, t, row)
	}
	n, _ := schema.CutLong(row)
	n = periodOf(transform, t, n)
	return binary.LittleEndian.AppendUint32(b, uint32(n)), n == int64(int32(n))
}

// periodOf counts the years, months, days or hours from 1970 to a date or a timestamp.
func periodOf(transform iceberg.Transform, t *schema.Type, n int64) int64 {
	if _, ok := transform.(iceberg.HourTransform); ok {
		return floorDiv(n, hourMicros)
	} else if t.Logical != "date" {
		n = floorDiv(n, dayMicros)
	}
	if _, ok := transform.(iceberg.DayTransform); ok {
		return n
	}
	year, month, _ := time.Unix(n*86400, 0).UTC().Date()
	if _, ok := transform.(iceberg.YearTransform); ok {
		return int64(year - 1970)
	}
	return int64(year-1970)*12 + int64(month-1)
}

func floorDiv(n, by int64) int64 {
	if n%by < 0 {
		return n/by - 1
	}
	return n / by
}

// appendSingle adds the value at the front of row in the single-value serialization.
func appendSingle(b []byte, t *schema.Type, row []byte) []byte {
	switch t.Kind {
	case schema.Boolean, schema.Float, schema.Double, schema.Fixed:
		value := row[:len(row)-len(t.Skip(row))]
		if t.Logical == "decimal" {
			value = shortest(value)
		}
		return append(b, value...)
	}
	n, rest := schema.CutLong(row)
	switch t.Kind {
	case schema.Enum:
		return append(b, t.Symbols[n]...)
	case schema.String, schema.Bytes:
		return append(b, rest[:n]...)
	}
	return appendWhole(b, t, n)
}

func appendWhole(b []byte, t *schema.Type, n int64) []byte {
	switch {
	case t.Logical == "decimal":
		var all [8]byte
		binary.BigEndian.PutUint64(all[:], uint64(n))
		return append(b, shortest(all[:])...)
	case t.Kind == schema.Int:
		return binary.LittleEndian.AppendUint32(b, uint32(n))
	}
	return binary.LittleEndian.AppendUint64(b, uint64(n))
}

// shortest drops the leading bytes of a number in two's complement that only repeat its sign.
func shortest(number []byte) []byte {
	for len(number) > 1 && number[0] == byte(int8(number[1])>>7) {
		number = number[1:]
	}
	return number
}

func appendTruncated(b []byte, width int, t *schema.Type, row []byte) (_ []byte, fits bool) {
	switch t.Kind {
	case schema.Fixed:
		return appendTruncatedDecimal(b, width, t, row[:t.Size])
	case schema.Int, schema.Long:
		n, _ := schema.CutLong(row)
		cut := floorDiv(n, int64(width)) * int64(width)
		if t.Logical == "decimal" {
			return appendWhole(b, t, cut), cut > -int64(math.Pow10(t.Precision))
		}
		return appendWhole(b, t, cut), cut <= n && (t.Kind == schema.Long || cut >= math.MinInt32)
	}
	end := len(b)
	for b = appendSingle(b, t, row); width > 0 && end < len(b); width-- {
		size := 1
		if t.Kind != schema.Bytes {
			_, size = utf8.DecodeRune(b[end:])
		}
		end += size
	}
	return b[:end], true
}

// appendTruncatedDecimal takes a decimal of over 18 digits.
func appendTruncatedDecimal(b []byte, width int, t *schema.Type, number []byte) (_ []byte, fits bool) {
	n, wrap := new(big.Int).SetBytes(number), new(big.Int).Lsh(big.NewInt(1), uint(8*len(number)))
	if number[0] >= 0x80 {
		n.Sub(n, wrap)
	}
	n.Sub(n, new(big.Int).Mod(n, big.NewInt(int64(width))))
	fits = n.CmpAbs(new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(t.Precision)), nil)) < 0
	return append(b, shortest(n.Mod(n, wrap).FillBytes(make([]byte, len(number))))...), fits
}
