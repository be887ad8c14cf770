package columns

import (
	"encoding/binary"
	"hash/maphash"
	"math/bits"
)

const (
	// A dictionary past either limit takes no further page. The first is what other writers have.
	maxDictionary = 1 << 20
	maxEntries    = 1 << 17

	firstSlots = 64
	indexBits  = 24 // more than maxEntries and the values of one batch need
)

// dictionary numbers the distinct values of one column in one row group.
type dictionary struct {
	width  int      // of a value, or 0 if each follows its length
	plain  []byte   // the values, as the dictionary's page has them
	starts []uint32 // of each value in plain
	slots  []slot   // a hash table with linear probing, at most half full

	// The seed is random, so that no producer can choose values that collide. It has no effect on the file.
	seed   maphash.Seed
	factor uint64 // odd

	inPage []uint64 // a bit for each value, for boundsOf
}

// slot holds enough to confirm a value with one further read of memory.
type slot struct {
	start uint32 // in plain
	entry uint32 // the index plus one, below a part of the hash; 0 if the slot is free
}

func newDictionary(width int) *dictionary {
	seed := maphash.MakeSeed()
	return &dictionary{width: width, slots: make([]slot, firstSlots), seed: seed, factor: maphash.String(seed, "") | 1}
}

func (d *dictionary) isFull() bool {
	return len(d.plain) >= maxDictionary || len(d.starts) >= maxEntries
}

// held returns about the bytes of its memory.
func (d *dictionary) held() int { return len(d.plain) + 4*len(d.starts) + 8*len(d.slots) }

func (d *dictionary) valueAt(start uint32) []byte {
	if d.width > 0 {
		return d.plain[start:][:d.width]
	}
	return d.plain[start+lengthSize:][:binary.LittleEndian.Uint32(d.plain[start:])]
}

// hasNumbers reports whether values go through indexOfNumber, and not indexOf.
func (d *dictionary) hasNumbers() bool { return d.width == 4 || d.width == 8 }

func (d *dictionary) numberAt(start uint32) uint64 {
	if d.width == 4 {
		return uint64(binary.LittleEndian.Uint32(d.plain[start:]))
	}
	return binary.LittleEndian.Uint64(d.plain[start:])
}

func (d *dictionary) hashOfNumber(n uint64) uint64 {
	high, low := bits.Mul64(n^d.factor, 0x9e3779b97f4a7c15)
	high, low = bits.Mul64(high^low, d.factor)
	return high ^ low
}

func tagOf(hash uint64) uint32 { return uint32(hash>>32) >> indexBits << indexBits }

func (s slot) index() int32 { return int32(s.entry&(1<<indexBits-1)) - 1 }

// indexOf adds the value if it is new.
func (d *dictionary) indexOf(value []byte) int32 {
	hash := maphash.Bytes(d.seed, value)
	for at, tag := hash, tagOf(hash); ; at++ {
		s := &d.slots[at&uint64(len(d.slots)-1)]
		if s.entry == 0 {
			start := len(d.plain)
			d.plain = appendPlain(d.plain, value, d.width)
			return d.added(s, tag, start)
		} else if (s.entry^tag)>>indexBits == 0 && string(d.valueAt(s.start)) == string(value) {
			return s.index()
		}
	}
}

// indexOfNumber is indexOf for a value's bytes as a little-endian number.
func (d *dictionary) indexOfNumber(n uint64) int32 {
	hash := d.hashOfNumber(n)
	for at, tag := hash, tagOf(hash); ; at++ {
		s := &d.slots[at&uint64(len(d.slots)-1)]
		if s.entry == 0 {
			start := len(d.plain)
			d.plain = binary.LittleEndian.AppendUint64(d.plain, n)[:start+d.width]
			return d.added(s, tag, start)
		} else if (s.entry^tag)>>indexBits == 0 && d.numberAt(s.start) == n {
			return s.index()
		}
	}
}

// added enters the value that ends plain into a free slot.
func (d *dictionary) added(free *slot, tag uint32, start int) int32 {
	d.starts = append(d.starts, uint32(start))
	*free = slot{uint32(start), tag | uint32(len(d.starts))}
	if 2*len(d.starts) > len(d.slots) {
		d.grow()
	}
	return int32(len(d.starts) - 1)
}

func (d *dictionary) grow() {
	d.slots = make([]slot, 2*len(d.slots))
	for i, start := range d.starts {
		var hash uint64
		if d.hasNumbers() {
			hash = d.hashOfNumber(d.numberAt(start))
		} else {
			hash = maphash.Bytes(d.seed, d.valueAt(start))
		}
		at, mask := hash, uint64(len(d.slots)-1)
		for d.slots[at&mask].entry != 0 {
			at++
		}
		d.slots[at&mask] = slot{start, tagOf(hash) | uint32(i+1)}
	}
}

// plainSize returns the bytes that values would take without the dictionary.
func (d *dictionary) plainSize(indexes []int32) (size int) {
	if d.width > 0 {
		return d.width * len(indexes)
	}
	for _, i := range indexes {
		size += lengthSize + len(d.valueAt(d.starts[i]))
	}
	return size
}

// appendValues adds values as they would be without the dictionary.
func (d *dictionary) appendValues(plain []byte, indexes []int32) []byte {
	for _, i := range indexes {
		plain = appendPlain(plain, d.valueAt(d.starts[i]), d.width)
	}
	return plain
}

// boundsOf looks at each distinct value once. It may use the memory of buf.
func (d *dictionary) boundsOf(o order, indexes []int32, buf *[]byte) bounds {
	d.inPage = append(d.inPage[:0], make([]uint64, len(d.starts)/64+1)...)
	for _, i := range indexes {
		d.inPage[uint32(i)/64] |= 1 << (uint32(i) % 64)
	}
	distinct := (*buf)[:0]
	for word, marks := range d.inPage {
		for ; marks != 0; marks &= marks - 1 {
			distinct = appendPlain(distinct, d.valueAt(d.starts[64*word+bits.TrailingZeros64(marks)]), d.width)
		}
	}
	*buf = distinct
	return boundsOfPlain(o, d.width, distinct)
}
