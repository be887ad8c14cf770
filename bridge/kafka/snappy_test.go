package kafka

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/snappy"
	"pgregory.net/rapid"
)

// requireRoundTrip gives the encoder the least room that it may get, and decodes without S2's extensions.
func requireRoundTrip(t interface{ Fatalf(string, ...any) }, src []byte) {
	block := encodeQuickly(make([]byte, len(src)+snappySlack), src)
	if got, err := snappy.DecodeStrict(nil, block); err != nil || !bytes.Equal(got, src) {
		t.Fatalf("%d bytes came back as %d others: %v", len(src), len(got), err)
	}
}

func TestAnyBlockDecodesAsSnappy(t *testing.T) {
	sizes := rapid.OneOf(rapid.IntRange(1, 80), rapid.IntRange(1, 300), rapid.IntRange(1<<16-8, 1<<16+8))
	rapid.Check(t, func(t *rapid.T) {
		random := rand.NewChaCha8([32]byte{rapid.Byte().Draw(t, "seed")})
		var src []byte
		for range rapid.IntRange(0, 30).Draw(t, "stretches") {
			length, back := sizes.Draw(t, "length"), sizes.Draw(t, "back")
			if rapid.Bool().Draw(t, "repeat") && back <= len(src) {
				for range length {
					src = append(src, src[len(src)-back])
				}
			} else {
				src = append(src, make([]byte, length)...)
				_, _ = random.Read(src[len(src)-length:]) // it never fails
			}
		}
		requireRoundTrip(t, src)
	})
}

func TestLiteralsOfEverySizeOfHeader(t *testing.T) {
	src := make([]byte, 1<<24+1)
	_, _ = rand.NewChaCha8([32]byte{}).Read(src) // it never fails
	for _, length := range []int{0, 1, 60, 61, 1 << 8, 1<<8 + 1, 1 << 16, 1<<16 + 1, 1<<24 + 1} {
		requireRoundTrip(t, src[:length])
	}
}

func logLines(size int) (text []byte) {
	for random := rand.New(rand.NewPCG(1, 1)); len(text) < size; {
		text = fmt.Appendf(text, `10.0.%d.%d - - [05/Mar/2026:07:08:09 +0000] "GET /shop/item/%d?id=%08x HTTP/1.1" 200 %d "https://example.com/" "okhttp/4.%d.0"`,
			random.IntN(9), random.IntN(256), random.IntN(999), random.Uint32(), random.IntN(60_000), random.IntN(12))
	}
	return text
}

func TestBatchesStayNearTheLibrarysSize(t *testing.T) {
	for size, percent := range map[int]int{busyBatch / 2: 100, 1 << 20: 130} {
		src := logLines(size)
		block, _ := snappyCompressor{}.Compress(&bytes.Buffer{}, src)
		if got, err := snappy.DecodeStrict(nil, block); err != nil || !bytes.Equal(got, src) {
			t.Fatalf("%d bytes came back as %d others: %v", len(src), len(got), err)
		}
		if library := len(s2.EncodeSnappy(nil, src)); len(block) > library*percent/100 {
			t.Errorf("%d bytes became %d, and %d with the library", len(src), len(block), library)
		}
	}
}

func FuzzSnappy(f *testing.F) {
	f.Add(logLines(1000))
	f.Add(make([]byte, 300))
	f.Fuzz(func(t *testing.T, src []byte) {
		requireRoundTrip(t, src)
		requireRoundTrip(t, bytes.Repeat(src, 3))
	})
}

func BenchmarkSnappy(b *testing.B) {
	src := logLines(1 << 20)
	dst := make([]byte, s2.MaxEncodedLen(len(src))+snappySlack)
	for name, encode := range map[string]func(dst, src []byte) []byte{"library": s2.EncodeSnappy, "quickly": encodeQuickly} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(src)))
			var size int
			for b.Loop() {
				size = len(encode(dst, src))
			}
			b.ReportMetric(100*float64(size)/float64(len(src)), "%size")
		})
	}
}
