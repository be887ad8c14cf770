package columns

import (
	"math"

	"github.com/parquet-go/parquet-go"
)

// floatsType is a type of floats or doubles whose bounds are fit for an Iceberg manifest: never NaN, and with -0 below +0.
// Its columns have no dictionary, since the library's bounds of one do not leave NaN out.
type floatsType struct{ parquet.Type }

func (t floatsType) NewColumnBuffer(column, values int) parquet.ColumnBuffer {
	return floatsBuffer{t.Type.NewColumnBuffer(column, values)}
}

type floatsBuffer struct{ parquet.ColumnBuffer }

func (b floatsBuffer) Page() parquet.Page { return floatsPage{b.ColumnBuffer.Page()} }

type floatsPage struct{ parquet.Page }

func (p floatsPage) Bounds() (least, greatest parquet.Value, ok bool) {
	if least, greatest, ok = p.Page.Bounds(); ok {
		least, greatest = floatBound(least, -1), floatBound(greatest, 1)
	}
	return least, greatest, ok
}

// floatBound takes the sign of the side that it bounds. The library gives NaN only for a page that has nothing else.
func floatBound(v parquet.Value, sign float64) parquet.Value {
	f := v.Double()
	if v.Kind() == parquet.Float {
		f = float64(v.Float())
	}
	if math.IsNaN(f) {
		f = math.Inf(int(sign))
	} else if f == 0 {
		f = math.Copysign(0, sign)
	}
	if v.Kind() == parquet.Float {
		return parquet.FloatValue(float32(f))
	}
	return parquet.DoubleValue(f)
}
