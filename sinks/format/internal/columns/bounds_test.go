package columns

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
	"pgregory.net/rapid"

	"sluice/internal/schema"
)

// boundsOf writes values, some often enough to fill a page, as a column of an Iceberg table. It returns the bounds in the footer.
func boundsOf(t *rapid.T, typ *schema.Type, encoded [][]byte) (least, greatest []byte) {
	typ.Columns = 1
	root := &schema.Type{Kind: schema.Record, Columns: 1, Fields: []schema.Field{{Name: "v", ID: 1, Type: schema.TableColumn(typ, false)}}}
	table := NewTable(root, Codec{Codec: &parquet.Uncompressed}, false)
	var rows []byte
	for _, value := range encoded {
		row := append(schema.AppendLong(nil, 1), value...)
		table.Observe(row)
		rows = append(rows, bytes.Repeat(row, rapid.SampledFrom([]int{1, 1, 70, 1 + maxPage/len(value)}).Draw(t, "times"))...)
	}
	var out bytes.Buffer
	w, err := table.NewWriter(&out, math.MaxInt64)
	must(t, err)
	if err := w.Write(rows); err != nil {
		t.Fatal(err)
	} else if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	file, err := parquet.OpenFile(bytes.NewReader(out.Bytes()), int64(out.Len()))
	if err != nil {
		t.Fatal(err)
	}
	statistics := file.Metadata().RowGroups[0].Columns[0].MetaData.Statistics
	return statistics.MinValue, statistics.MaxValue
}

func TestBoundsOfDoubles(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		values := rapid.SliceOfN(rapid.SampledFrom([]float64{math.NaN(), 0, math.Copysign(0, -1), 1, -2, math.Inf(1)}), 1, 3).Draw(t, "values")
		var encoded [][]byte
		for _, f := range values {
			encoded = append(encoded, binary.LittleEndian.AppendUint64(nil, math.Float64bits(f)))
		}
		low, high := boundsOf(t, &schema.Type{Kind: schema.Double}, encoded)
		least, greatest := math.Float64frombits(binary.LittleEndian.Uint64(low)), math.Float64frombits(binary.LittleEndian.Uint64(high))
		for _, f := range values {
			// min and max put -0 below +0, as Iceberg does.
			if math.IsNaN(least) || math.IsNaN(greatest) ||
				!math.IsNaN(f) && (math.Float64bits(min(least, f)) != math.Float64bits(least) || math.Float64bits(max(greatest, f)) != math.Float64bits(greatest)) {
				t.Fatalf("%v is not within %v and %v", f, least, greatest)
			}
		}
	})
}

func TestBoundsOfBytes(t *testing.T) {
	signed := func(a, b []byte) int {
		return bytes.Compare(append([]byte{a[0] ^ 0x80}, a[1:]...), append([]byte{b[0] ^ 0x80}, b[1:]...))
	}
	rapid.Check(t, func(t *rapid.T) {
		typ := rapid.SampledFrom([]*schema.Type{
			{Kind: schema.String}, {Kind: schema.Bytes}, {Kind: schema.Fixed, Size: 3}, {Kind: schema.Fixed, Size: 16},
			{Kind: schema.Fixed, Size: 16, Logical: "uuid"}, schema.TableDecimal(20, 0), schema.TableDecimal(38, 0),
		}).Draw(t, "type")
		var values, encoded [][]byte
		for range rapid.IntRange(1, 4).Draw(t, "count") {
			value := rapid.SliceOfN(rapid.SampledFrom([]byte{0, 1, 0x7f, 0x80, 0xff}), typ.Size, typ.Size).Draw(t, "value")
			if typ.Kind == schema.Fixed {
				encoded = append(encoded, value)
			} else {
				value = []byte(strings.Repeat(rapid.StringN(0, 2, -1).Draw(t, "text"), rapid.SampledFrom([]int{1, 300, 5000}).Draw(t, "length")))
				encoded = append(encoded, schema.AppendBytes(nil, value))
			}
			values = append(values, value)
		}
		compare := bytes.Compare
		if typ.Logical == "decimal" {
			compare = signed
		}
		least, greatest := boundsOf(t, typ, encoded)
		if compare(least, slices.MinFunc(values, compare)) > 0 || compare(greatest, slices.MaxFunc(values, compare)) < 0 {
			t.Fatalf("%.20x are not within %.20x and %.20x", values, least, greatest)
		}
	})
}
