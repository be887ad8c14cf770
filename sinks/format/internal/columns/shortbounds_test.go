package columns

import (
	"bytes"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"
)

// Readers skip a page by its bounds, and refuse those of text that are not UTF-8.
func TestShortBoundsEncloseTheirValue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		isText := rapid.Bool().Draw(t, "text")
		pieces := []string{"a", "\x7f", "é", "\ud7ff", "\uffff", string(utf8.MaxRune)}
		if !isText {
			pieces = []string{"\x00", "\xfe", "\xff"}
		}
		piece := rapid.SampledFrom(pieces)
		value := []byte(strings.Repeat(piece.Draw(t, "start"), rapid.IntRange(0, maxBound).Draw(t, "starts")) +
			strings.Repeat(piece.Draw(t, "end"), rapid.IntRange(0, 2*maxBound).Draw(t, "ends")))
		whole := bytes.Clone(value)
		low, high := lowerBound(value, maxBound, isText), upperBound(value, maxBound, isText)
		if !bytes.Equal(value, whole) || len(low) > maxBound || bytes.Compare(low, value) > 0 || bytes.Compare(high, value) < 0 ||
			isText && (!utf8.Valid(low) || !utf8.Valid(high)) {
			t.Fatalf("%q has the bounds %q and %q", whole, low, high)
		}
	})
}
