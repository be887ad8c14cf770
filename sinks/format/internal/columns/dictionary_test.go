package columns

import (
	"fmt"
	"math/big"
	"slices"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
	"pgregory.net/rapid"
)

// A reader skips a row group whose dictionary lacks the wanted value, unless the footer says that some pages do without it.
func TestTheFooterSaysWhichPagesUseTheDictionary(t *testing.T) {
	const rows = 250_000
	valuesOf := func(i int) (few, unique, late, lateText int) { return i % 7, i, max(0, i-60_000), max(0, i-150_000) }
	bodies := make([]string, rows)
	for i := range bodies {
		few, unique, late, lateText := valuesOf(i)
		bodies[i] = fmt.Sprintf(`{"few":%d,"unique":%d,"late":%d,"text":"%020d"}`, few, unique, late, lateText)
	}
	file := write(t, `{"type":"record","name":"R","fields":[{"name":"few","type":"int"},{"name":"unique","type":"long"},
		{"name":"late","type":["null","long"]},{"name":"text","type":"string"}]}`, bodies, 1<<30)
	both := []format.Encoding{format.RLEDictionary, format.Plain}
	for i, want := range [][]format.Encoding{both[:1], both[1:], both, both} {
		meta := file.Metadata().RowGroups[0].Columns[i].MetaData
		var got []format.Encoding
		for _, pages := range meta.EncodingStats {
			if pages.PageType == format.DataPage {
				got = append(got, pages.Encoding)
			}
		}
		if !slices.Equal(got, want) || (meta.DictionaryPageOffset > 0) != (want[0] == format.RLEDictionary) {
			t.Errorf("%s has pages in %v and a dictionary at %d; want %v", meta.PathInSchema, got, meta.DictionaryPageOffset, want)
		}
	}

	// Seeking goes by the page index.
	reader, row := parquet.NewReader(file), make([]parquet.Row, 1)
	for i := 0; i < rows; i += 9_973 {
		must(t, reader.SeekToRow(int64(i)))
		if n, err := reader.ReadRows(row); n != 1 {
			t.Fatal(err)
		}
		few, unique, late, lateText := valuesOf(i)
		if got, want := fmt.Sprint(row[0][0], row[0][1], row[0][2], row[0][3]), fmt.Sprintf("%d %d %d %020d", few, unique, late, lateText); got != want {
			t.Errorf("row %d is %s, want %s", i, got, want)
		}
	}
}

func TestDecimalsOfAnyLengthsCompareByValue(t *testing.T) {
	number := func(b []byte) *big.Int {
		n := new(big.Int).SetBytes(b)
		return n.Sub(n, new(big.Int).Lsh(big.NewInt(int64(b[0]>>7)), uint(8*len(b))))
	}
	decimal := rapid.SliceOfN(rapid.SampledFrom([]byte{0, 1, 0x7f, 0x80, 0xff}), 1, 3)
	rapid.Check(t, func(t *rapid.T) {
		if a, b := decimal.Draw(t, "a"), decimal.Draw(t, "b"); compareDecimals(a, b) != number(a).Cmp(number(b)) {
			t.Fatalf("%x against %x is %d", a, b, compareDecimals(a, b))
		}
	})
}
