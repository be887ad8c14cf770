package columns

import (
	"cmp"

	"sluice/internal/schema"
)

// decimalSizes has the bytes that hold a decimal of so many digits, up to those of a long.
var decimalSizes = [...]int{0, 1, 1, 2, 2, 3, 3, 4, 4, 4, 5, 5, 6, 6, 6, 7, 7, 8, 8}

// paddedSize returns the fixed length in which a decimal on bytes is stored, or 0 for any other type and a longer decimal.
// Spark fails on a short decimal of varying length, and Hive before version 4 on one in an integer.
func paddedSize(t *schema.Type) int {
	if t.Kind == schema.Bytes && t.Logical == "decimal" && t.Precision < len(decimalSizes) {
		return decimalSizes[t.Precision]
	}
	return 0
}

// signOf returns the byte that extends a big-endian number in two's complement.
func signOf(number []byte) byte {
	if len(number) > 0 && number[0] >= 0x80 {
		return 0xff
	}
	return 0
}

// appendPadded gives such a number a length that holds it.
func appendPadded(b, number []byte, size int) []byte {
	for range size - len(number) {
		b = append(b, signOf(number))
	}
	return append(b, number[max(0, len(number)-size):]...)
}

// compareDecimals compares two such numbers of any lengths.
func compareDecimals(a, b []byte) int {
	fromEnd := func(number []byte, place int) byte {
		if place > len(number) {
			return signOf(number)
		}
		return number[len(number)-place]
	}
	order := cmp.Compare(signOf(b), signOf(a))
	for place := max(len(a), len(b)); order == 0 && place > 0; place-- {
		order = cmp.Compare(fromEnd(a, place), fromEnd(b, place))
	}
	return order
}
