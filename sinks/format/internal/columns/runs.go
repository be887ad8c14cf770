package columns

import "encoding/binary"

// runs reads Parquet's mix of repeated and bit-packed numbers, which holds levels and indexes into a dictionary.
// It gives one number at a time. The library unpacks them all at once, as many as a damaged run claims.
type runs struct {
	data  []byte
	width int // of a number, in bits; up to 32

	left     uint64 // numbers in the open run
	repeated uint32
	packed   []byte // of the open run, or nil if it repeats one number
	bit      int    // of the next number in packed
}

// next reports false at the end, and where the data is damaged.
func (r *runs) next() (uint32, bool) {
	for r.left == 0 {
		if !r.openRun() {
			return 0, false
		}
	}
	r.left--
	if r.packed == nil {
		return r.repeated, true
	}
	number := littleEndian(r.packed[r.bit/8:(r.bit+r.width+7)/8]) >> (r.bit % 8)
	r.bit += r.width
	return uint32(number & (1<<r.width - 1)), true
}

func (r *runs) openRun() bool {
	header, start := binary.Uvarint(r.data)
	if start <= 0 || header>>1 > 1<<31 {
		return false
	}
	count, size, isPacked := header>>1, uint64(r.width+7)/8, header&1 == 1
	if isPacked { // in groups of eight
		count, size = 8*count, count*uint64(r.width)
	}
	if size > uint64(len(r.data)-start) {
		return false
	}
	run := r.data[start:][:size]
	r.data, r.left, r.packed, r.bit = r.data[start+len(run):], count, run, 0
	if !isPacked {
		r.packed, r.repeated = nil, uint32(littleEndian(run))
	}
	return true
}

func littleEndian(b []byte) (n uint64) {
	for i, digit := range b {
		n |= uint64(digit) << (8 * i)
	}
	return n
}
