package offsets

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"pgregory.net/rapid"
)

func appendRecord(dst []byte, r kmsg.Record) []byte {
	body := r.AppendTo(nil)[1:] // without its length, which is 0
	return append(binary.AppendVarint(dst, int64(len(body))), body...)
}

func encode(batch kmsg.RecordBatch) []byte {
	batch.Magic, batch.Length = 2, int32(49+len(batch.Records))
	raw := batch.AppendTo(nil)
	binary.BigEndian.PutUint32(raw[magicAt+1:], crc32.Checksum(raw[checkedFrom:], crc32.MakeTable(crc32.Castagnoli)))
	return raw
}

// describe tells a null from an empty value.
func describe(r *kgo.Record) string {
	text := fmt.Sprintf("%s-%d@%d %d %#v %#v", r.Topic, r.Partition, r.Offset, r.Timestamp.UnixMilli(), r.Key, r.Value)
	for _, h := range r.Headers {
		text += fmt.Sprintf(" %q=%#v", h.Key, h.Value)
	}
	return text
}

var logs = Key{Topic: "logs"}

func byDecoder(d *decoder, fetched kmsg.FetchResponseTopicPartition, from int64) (got []string, next FetchPosition, err error) {
	next.Offset = from
	fetched.AbortedTransactions = slices.Clone(fetched.AbortedTransactions)
	err = d.decode(context.Background(), logs, &fetched, &next, func(records []*kgo.Record, _ FetchPosition) error {
		for _, r := range records {
			got = append(got, describe(r))
		}
		return nil
	})
	return got, next, err
}

func byLibrary(fetched kmsg.FetchResponseTopicPartition, from int64) (want []string) {
	all, _ := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{
		IsolationLevel: kgo.ReadCommitted(), Topic: logs.Topic, Partition: logs.Number, Offset: from,
	}, &fetched, kgo.DefaultDecompressor(), nil)
	for _, r := range all.Records {
		want = append(want, describe(r))
	}
	return want
}

// drawData returns a batch with the gaps that compaction leaves.
func drawData(t *rapid.T, first int64) kmsg.RecordBatch {
	value := rapid.SampledFrom([][]byte{nil, {}, []byte("x"), bytes.Repeat([]byte("long"), 50)})
	header := rapid.Custom(func(t *rapid.T) kmsg.Header {
		return kmsg.Header{Key: rapid.SampledFrom([]string{"", "a", "timestamp"}).Draw(t, "name"), Value: value.Draw(t, "header")}
	})
	shapes := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) kmsg.Record {
		return kmsg.Record{
			TimestampDelta64: rapid.Int64Range(-1e6, 1e11).Draw(t, "time"), OffsetDelta: rapid.Int32Range(1, 2).Draw(t, "step"),
			Key: value.Draw(t, "key"), Value: value.Draw(t, "value"), Headers: rapid.SliceOfN(header, 0, 3).Draw(t, "headers"),
		}
	}), 1, 3).Draw(t, "records")
	batch := kmsg.RecordBatch{
		FirstOffset: first, FirstTimestamp: 1e12, MaxTimestamp: 2e12, PartitionLeaderEpoch: 7,
		NumRecords: rapid.SampledFrom([]int32{0, 1, 5, groupSize, groupSize + 1, 600}).Draw(t, "count"),
		Attributes: rapid.SampledFrom([]int16{0, appendTimeBit}).Draw(t, "kind of time"),
	}
	for i := range int(batch.NumRecords) {
		r := shapes[i%len(shapes)]
		r.OffsetDelta, batch.LastOffsetDelta = batch.LastOffsetDelta, batch.LastOffsetDelta+r.OffsetDelta
		batch.Records = appendRecord(batch.Records, r)
	}
	codec := rapid.SampledFrom([]kgo.CompressionCodec{
		kgo.NoCompression(), kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression(),
	}).Draw(t, "codec")
	if compressor, _ := kgo.DefaultCompressor(codec); compressor != nil && batch.NumRecords > 0 {
		packed, kind := compressor.Compress(new(bytes.Buffer), batch.Records)
		batch.Records, batch.Attributes = packed, batch.Attributes|int16(kind)
	}
	return batch
}

func TestDecoderReadsWhatTheLibraryReads(t *testing.T) {
	d := newDecoder(NewBudget(0))
	rapid.Check(t, func(t *rapid.T) {
		var fetched kmsg.FetchResponseTopicPartition
		var end, firstEnd int64
		for range rapid.IntRange(1, 4).Draw(t, "batches") {
			batch := drawData(t, end)
			end += int64(batch.LastOffsetDelta) + 1
			if firstEnd == 0 {
				firstEnd = end
			}
			outcome := rapid.SampledFrom([]string{"none", "abort", "commit"}).Draw(t, "transaction")
			if outcome == "none" {
				fetched.RecordBatches = append(fetched.RecordBatches, encode(batch)...)
				continue
			}
			batch.ProducerID, batch.Attributes = rapid.Int64Range(1, 2).Draw(t, "producer"), batch.Attributes|transactionalBit
			kind := []byte{0, 0, 0, 1}
			if outcome == "abort" {
				kind[3] = 0
				fetched.AbortedTransactions = append(fetched.AbortedTransactions,
					kmsg.FetchResponseTopicPartitionAbortedTransaction{ProducerID: batch.ProducerID, FirstOffset: batch.FirstOffset})
			}
			fetched.RecordBatches = slices.Concat(fetched.RecordBatches, encode(batch), encode(kmsg.RecordBatch{
				FirstOffset: end, PartitionLeaderEpoch: 7, ProducerID: batch.ProducerID, Attributes: transactionalBit | controlBit,
				NumRecords: 1, Records: appendRecord(nil, kmsg.Record{Key: kind}),
			}))
			end++
		}
		from := rapid.Int64Range(0, firstEnd-1).Draw(t, "from") // a broker begins with the batch that holds it
		got, next, err := byDecoder(d, fetched, from)
		if want := byLibrary(fetched, from); err != nil || !slices.Equal(got, want) || next != (FetchPosition{end, 7}) {
			t.Fatalf("%d records up to %v (%v), want %d up to %d", len(got), next, err, len(want), end)
		}
	})
}

func TestChangedByteIsFound(t *testing.T) {
	raw := encode(kmsg.RecordBatch{NumRecords: 1, Records: appendRecord(nil, kmsg.Record{Value: []byte("value")})})
	raw[len(raw)-2] ^= 1
	if got, next, err := byDecoder(newDecoder(NewBudget(0)), kmsg.FetchResponseTopicPartition{RecordBatches: raw}, 0); err == nil || got != nil || next.Offset != 0 {
		t.Errorf("read %q up to %v: %v", got, next, err)
	}
}

// The checksum is made to fit, so that the bytes reach the reader of records.
// The time is the broker's, since the library's overflows past the year 2262.
func FuzzRecords(f *testing.F) {
	f.Add(appendRecord(nil, kmsg.Record{Key: []byte("k"), Value: []byte("v"), Headers: []kmsg.Header{{Key: "h"}}}))
	d := newDecoder(NewBudget(0))
	f.Fuzz(func(t *testing.T, record []byte) {
		fetched := kmsg.FetchResponseTopicPartition{RecordBatches: encode(kmsg.RecordBatch{NumRecords: 1, Records: record, Attributes: appendTimeBit})}
		got, next, err := byDecoder(d, fetched, 0)
		if (err == nil) != (next.Offset == 1) {
			t.Fatalf("at %v after the error %v", next, err)
		}
		if want := byLibrary(fetched, 0); err == nil && want != nil && !slices.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

func TestVarintsAreThoseOfTheStandardLibrary(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.Int64().Draw(t, "number")
		number := binary.AppendVarint([]byte{0xff}, want)
		data := slices.Concat(number, rapid.SliceOfN(rapid.Byte(), 0, 2).Draw(t, "what follows"))
		if got, at := varint(data, 1); got != want || at != len(number) {
			t.Fatalf("read %d up to %d from %x", got, at, data)
		}
		if _, at := varint(number[:len(number)-1], 1); at < len(number) {
			t.Fatalf("%x was read without its last byte", number)
		}
	})
}
