package schema

import (
	"bytes"
	"math"
	"testing"
	"time"

	"pgregory.net/rapid"

	"sluice/internal/value"
)

func anyNode(t *rapid.T) value.Node {
	n := value.Node{Kind: value.Kind(rapid.IntRange(int(value.Null), int(value.Array)).Draw(t, "kind"))}
	switch n.Kind {
	case value.Bool:
		n.Int = rapid.Int64Range(0, 1).Draw(t, "truth")
	case value.Number:
		n.Text = rapid.StringMatching(`-?(0|[1-9][0-9]{0,19})(\.[0-9]{1,17})?(e-?[0-9])?`).Draw(t, "number")
	case value.String, value.Untyped:
		n.Text = rapid.StringMatching(`|-|7|true|2024-03-05T07:08:09Z|é{0,70}`).Draw(t, "text")
	case value.Null, value.Object, value.Array:
	default:
		n.Int = rapid.OneOf(rapid.Int64(), rapid.SampledFrom([]int64{math.MaxInt32, math.MaxInt32 + 1, math.MinInt32 - 1})).Draw(t, "int")
		n.Unit = value.Unit(rapid.IntRange(0, 2).Draw(t, "unit"))
	}
	return n
}

func TestUsualFieldsAreWrittenAsAllOthers(t *testing.T) {
	millis := &Type{Kind: Long, Logical: "timestamp-millis"}
	types := []Type{
		{Kind: Boolean}, {Kind: Int}, {Kind: Long}, {Kind: Float}, {Kind: Double}, {Kind: String}, {Kind: String, JSON: true}, {Kind: Bytes},
		*millis, {Kind: Long, Logical: "timestamp-micros"}, {Kind: Long, Logical: "timestamp-micros", declared: millis, fromMillis: true},
		{Kind: Long, Logical: "local-timestamp-millis"}, {Kind: Int, Logical: "time-millis"}, {Kind: Long, Logical: "decimal", Precision: 9, Scale: 2},
	}
	usual := 0
	rapid.Check(t, func(t *rapid.T) {
		tree := &value.Tree{Nodes: []value.Node{{Kind: value.Object, Inside: 1}, anyNode(t)}}
		blank := RowEncoder{Mode: Mode(rapid.IntRange(0, 2).Draw(t, "mode")), tree: tree}
		if kind := tree.Nodes[1].Kind; kind != value.Null && kind < value.Object && tree.Nodes[1].Text != "-" && rapid.Bool().Draw(t, "is the time") {
			blank.Time = TimeField{1, time.Unix(1709622489, 123456789)}
		}
		for _, plain := range types {
			plain.Columns = 1
			for _, typ := range []*Type{
				&plain, {Kind: Nullable, Element: &plain, Columns: 1}, {Kind: Nullable, Element: &plain, Columns: 1, NullBranch: 1}, TableColumn(&plain, true),
			} {
				quick, general := blank, blank
				if blank.Time.Node != 0 && plain.isNull(&tree.Nodes[1]) || quick.usualFields([]Field{{Type: typ}}, []int32{1}) == 0 {
					continue
				}
				usual++
				if err := general.value(typ, 1); err != nil || general.HasRescued() || !bytes.Equal(quick.out, general.out) || quick.values != general.values {
					t.Fatalf("%+v as %+v is %x, and should be %x, %v", tree.Nodes[1], plain, quick.out, general.out, err)
				}
			}
		}
	})
	if usual == 0 {
		t.Error("no value was a usual one")
	}
}
