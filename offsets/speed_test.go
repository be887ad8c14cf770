package offsets

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// BenchmarkDecode reads an answer of JSON events, in batches of about a megabyte.
func BenchmarkDecode(b *testing.B) {
	const batches, each = 4, 4000
	for name, codec := range map[string]kgo.CompressionCodec{"none": kgo.NoCompression(), "snappy": kgo.SnappyCompression()} {
		random := rand.New(rand.NewPCG(1, 2))
		var fetched kmsg.FetchResponseTopicPartition
		for n := range int64(batches) {
			batch := kmsg.RecordBatch{FirstOffset: n * each, NumRecords: each, LastOffsetDelta: each - 1, FirstTimestamp: 1e12}
			for i := range int32(each) {
				value := fmt.Appendf(nil, `{"time":%d,"host":"web-%d","level":"INFO","user":%d,"method":"GET","path":"/api/v1/items/%d",`+
					`"status":200,"took":%.3f,"trace":"%016x","message":"the request was served from the cache"}`,
					1e12+int64(i), random.IntN(50), random.IntN(1e6), random.IntN(1e4), random.Float64(), random.Uint64())
				batch.Records = appendRecord(batch.Records, kmsg.Record{OffsetDelta: i, TimestampDelta64: int64(i / 500), Value: value})
			}
			if compressor, _ := kgo.DefaultCompressor(codec); compressor != nil {
				packed, kind := compressor.Compress(new(bytes.Buffer), batch.Records)
				batch.Records, batch.Attributes = packed, int16(kind)
			}
			fetched.RecordBatches = append(fetched.RecordBatches, encode(batch)...)
		}
		b.Run(name, func(b *testing.B) {
			d := newDecoder(NewBudget(0))
			b.ReportAllocs()
			for b.Loop() {
				var next FetchPosition
				if err := d.decode(b.Context(), logs, &fetched, &next, func([]*kgo.Record, FetchPosition) error { return nil }); err != nil || next.Offset != batches*each {
					b.Fatal(next, err)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*batches*each), "ns/record")
		})
	}
}
