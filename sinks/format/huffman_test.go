package format

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/klauspost/compress/zstd"
)

func TestHuffmanFramesAreZstd(t *testing.T) {
	compress, err := newHuffmanZstd()
	must(t, err)
	decoder, err := zstd.NewReader(nil)
	must(t, err)
	defer decoder.Close()
	random := rand.New(rand.NewPCG(1, 2))
	for _, size := range []int{0, 1, leastHuffmanBlock, huffmanBlock, huffmanBlock + 1, 3*huffmanBlock + leastHuffmanBlock} {
		for _, symbols := range []int{1, 2, 16, 230, 256} {
			content := make([]byte, size)
			for i := range content {
				content[i] = byte(random.IntN(symbols))
			}
			frame, err := compress(nil, content)
			must(t, err)
			if got, err := decoder.DecodeAll(frame, nil); err != nil || !bytes.Equal(got, content) {
				t.Errorf("%d bytes of %d symbols come back as %d, %v", size, symbols, len(got), err)
			}
			if symbols == 16 && size >= huffmanBlock && len(frame) > size*51/100 {
				t.Errorf("%d bytes of four bits each take %d", size, len(frame))
			}
		}
	}
}
