package kafka

import (
	"bytes"
	"encoding/binary"
	"math/bits"

	"github.com/klauspost/compress/s2"
	"github.com/twmb/franz-go/pkg/kgo"
)

// busyBatch is the size from which a batch is compressed for speed. Only a source that is busy or behind fills one.
const busyBatch = 128 << 10

// snappyCompressor writes one block of Snappy for each batch, as the client's own compressor does.
type snappyCompressor struct{}

// Compress implements kgo.Compressor.
func (snappyCompressor) Compress(dst *bytes.Buffer, src []byte, _ ...kgo.CompressFlag) ([]byte, kgo.CompressionCodecType) {
	if need := s2.MaxEncodedLen(len(src)) + snappySlack; dst.Available() < need {
		*dst = *bytes.NewBuffer(make([]byte, 0, need+need/8)) // Grow would double it, and the client keeps one for each core
	}
	room := dst.AvailableBuffer()
	if len(src) < busyBatch {
		return s2.EncodeSnappy(room, src), kgo.CodecSnappy
	}
	return encodeQuickly(room[:cap(room)], src), kgo.CodecSnappy
}

const (
	// snappySlack is how far encodeQuickly may read or write ahead. It also covers the block's headers.
	snappySlack = 64

	// The low bits of an element's first byte. The others hold its length less one.
	tagLiteral = 0
	tagCopy    = 2 // with an offset of two bytes

	longestCopy = 64
)

// encodeQuickly writes a block of Snappy into dst, which needs snappySlack bytes more than src has.
//
// The time to compress logs, and to decompress them, goes by the number of copies and not of bytes. So it takes only
// repeats of eight bytes or more, and looks for one only at every fourth byte. That takes two thirds of the library's
// time, for up to a quarter more bytes.
func encodeQuickly(dst, src []byte) []byte {
	const hashBits, hashFactor, stride, longestStride = 14, 0x9e3779b185ebca87, 4, 64
	var lastSeen [1 << hashBits]uint16 // the low bits of a place in src, by the hash of the eight bytes there
	dst, src = dst[:len(dst):len(dst)], src[:len(src):len(src)]
	out := binary.PutUvarint(dst, uint64(len(src)))
	done, limit := 0, len(src)-snappySlack
	for at := stride; at < limit; {
		word := wordAt(src, at)
		slot := &lastSeen[word*hashFactor>>(64-hashBits)]
		offset := int(uint16(at) - *slot)
		*slot = uint16(at)
		if wordAt(src, at-offset) != word || offset == 0 {
			at += min(stride+(at-done)>>6, longestStride) // hurry through what does not compress
			continue
		}

		end := at + 8
		for ; end < limit; end += 8 {
			if differ := wordAt(src, end) ^ wordAt(src, end-offset); differ != 0 {
				end += bits.TrailingZeros64(differ) >> 3
				break
			}
		}
		if at-offset >= 8 { // the repeat may begin in the bytes that were stepped over
			at -= min(bits.LeadingZeros64(wordAt(src, at-8)^wordAt(src, at-offset-8))>>3, at-done)
		}

		if length := at - done; length <= 32 { // moving a fixed size needs no branch; what follows overwrites the excess
			to, from := dst[out:out+33:out+33], src[done:done+32:done+32]
			to[0] = byte(length-1)<<2 | tagLiteral
			*(*[16]byte)(to[1:]) = [16]byte(from)
			*(*[16]byte)(to[17:]) = [16]byte(from[16:])
			out += length + (length+63)>>6 // an empty literal has no first byte either
		} else {
			out += putLiteral(dst[out:], src[done:at])
		}
		for ; end-at > longestCopy; at += longestCopy {
			out += putCopy(dst[out:out+4:out+4], offset, longestCopy)
		}
		out += putCopy(dst[out:out+4:out+4], offset, end-at)
		at, done = end, end
	}
	if done < len(src) {
		out += putLiteral(dst[out:], src[done:])
	}
	return dst[:out]
}

func wordAt(b []byte, i int) uint64 { return binary.LittleEndian.Uint64(b[i : i+8 : i+8]) }

func putCopy(dst []byte, offset, length int) int {
	binary.LittleEndian.PutUint32(dst, uint32(offset<<8|(length-1)<<2|tagCopy))
	return 3
}

func putLiteral(dst, literal []byte) int {
	const mostInTag = 59 // the four values above it say that one to four bytes hold the number
	header, size := uint64(len(literal)-1), 0
	if header > mostInTag {
		size = (bits.Len64(header) + 7) / 8
		header = header<<6 | uint64(mostInTag+size)
	}
	binary.LittleEndian.PutUint64(dst, header<<2|tagLiteral)
	return 1 + size + copy(dst[1+size:], literal)
}
