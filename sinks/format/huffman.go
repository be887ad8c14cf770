package format

import (
	"encoding/binary"
	"errors"

	"github.com/klauspost/compress/huff0"
)

// From RFC 8878, section 3.1.1.
const (
	zstdMagic = 0xfd2fb528
	// zstdOneSegment is the descriptor of a frame that has its content's size in four bytes, and no window or checksum.
	zstdOneSegment = 2<<6 | 1<<5

	zstdRawBlock, zstdCompressedBlock = 0, 2
	// zstdCodedLiterals begins literals in four Huffman streams, whose two sizes follow in 18 bits each.
	zstdCodedLiterals = 3<<2 | 2

	huffmanBlock      = 64 << 10
	leastHuffmanBlock = 1 << 10
)

// newHuffmanZstd makes zstd frames whose blocks are all literals. The library's encoder has no level without a search for repeats.
func newHuffmanZstd() (compressor, error) {
	coder := &huff0.Scratch{Reuse: huff0.ReusePolicyNone, WantLogLess: 6}
	return func(dst, src []byte) ([]byte, error) {
		dst = append(binary.LittleEndian.AppendUint32(dst, zstdMagic), zstdOneSegment)
		dst = binary.LittleEndian.AppendUint32(dst, uint32(len(src)))
		for isLast := false; !isLast; {
			block := src[:min(len(src), huffmanBlock)]
			src, isLast = src[len(block):], len(src) == len(block)
			coded, err := []byte(nil), huff0.ErrIncompressible
			if len(block) >= leastHuffmanBlock {
				coded, _, err = huff0.Compress4X(block, coder)
			}
			switch {
			case err == nil:
				const headerSize, noSequences = 5, 0
				header := zstdCodedLiterals | uint64(len(block))<<4 | uint64(len(coded))<<22
				dst = appendBlockHeader(dst, zstdCompressedBlock, headerSize+len(coded)+1, isLast)
				dst = append(binary.LittleEndian.AppendUint32(dst, uint32(header)), byte(header>>32))
				dst = append(append(dst, coded...), noSequences)
			case errors.Is(err, huff0.ErrIncompressible), errors.Is(err, huff0.ErrUseRLE):
				dst = append(appendBlockHeader(dst, zstdRawBlock, len(block), isLast), block...)
			default:
				return dst, err
			}
		}
		return dst, nil
	}, nil
}

func appendBlockHeader(dst []byte, kind, size int, isLast bool) []byte {
	header := size<<3 | kind<<1
	if isLast {
		header |= 1
	}
	return append(dst, byte(header), byte(header>>8), byte(header>>16))
}
