package columns

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"math/bits"
)

const (
	// A dictionary past either limit takes no further page. The first is what other writers have.
	maxDictionary = 1 << 20
	maxEntries    = 100_000

	firstSlots = 64
	indexBits  = 24 // more than maxEntries and the values of one batch need
)

// dictionary numbers the distinct values of one column in one row group.
type dictionary struct {
	width  int      // of a value, or 0 if each follows its length
	plain  []byte   // the values, as the dictionary's page has them
	starts []uint32 // of each value in plain
	slots  []slot   // a hash table with linear probing, at most five eighths full

	// The seed is random, so that no producer can choose values that collide. It has no effect on the file.
	seed   maphash.Seed
	factor uint64 // odd

	inPage []bool // by index, for boundsOf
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
func (d *dictionary) held() int { return len(d.plain) + 5*len(d.starts) + 8*len(d.slots) }

// first returns the value that a run of them in the PLAIN encoding begins with, and its length if it has one.
func (d *dictionary) first(plain []byte) []byte {
	if d.width > 0 {
		return plain[:d.width]
	}
	return plain[:lengthSize+binary.LittleEndian.Uint32(plain)]
}

// hasNumbers reports whether a value fits into a uint64, which is quicker to hash and to compare.
func (d *dictionary) hasNumbers() bool { return d.width == 4 || d.width == 8 }

func (d *dictionary) firstNumber(plain []byte) uint64 {
	if d.width == 4 {
		return uint64(binary.LittleEndian.Uint32(plain))
	}
	return binary.LittleEndian.Uint64(plain)
}

func (d *dictionary) hashOfNumber(n uint64) uint64 {
	high, low := bits.Mul64(n^d.factor, 0x9e3779b97f4a7c15)
	high, low = bits.Mul64(high^low, d.factor)
	return high ^ low
}

func tagOf(hash uint64) uint32 { return uint32(hash>>32) >> indexBits << indexBits }

func (s slot) index() int32 { return int32(s.entry&(1<<indexBits-1)) - 1 }

// appendIndexes takes values in the PLAIN encoding, and adds those that are new to the dictionary.
func (d *dictionary) appendIndexes(indexes []int32, plain []byte) []int32 {
	if d.hasNumbers() {
		return d.appendIndexesOfNumbers(indexes, plain)
	}
	for len(plain) > 0 {
		value := d.first(plain)
		plain = plain[len(value):]
		hash := maphash.Bytes(d.seed, value)
		for at, tag := hash, tagOf(hash); ; at++ {
			s := &d.slots[at&uint64(len(d.slots)-1)]
			if s.entry == 0 {
				indexes = append(indexes, d.add(s, tag, value))
				break
			} else if (s.entry^tag)>>indexBits == 0 && bytes.HasPrefix(d.plain[s.start:], value) {
				indexes = append(indexes, s.index())
				break
			}
		}
	}
	return indexes
}

func (d *dictionary) appendIndexesOfNumbers(indexes []int32, plain []byte) []int32 {
	for ; len(plain) > 0; plain = plain[d.width:] {
		n := d.firstNumber(plain)
		hash := d.hashOfNumber(n)
		for at, tag := hash, tagOf(hash); ; at++ {
			s := &d.slots[at&uint64(len(d.slots)-1)]
			if s.entry == 0 {
				indexes = append(indexes, d.add(s, tag, plain[:d.width]))
				break
			} else if (s.entry^tag)>>indexBits == 0 && d.firstNumber(d.plain[s.start:]) == n {
				indexes = append(indexes, s.index())
				break
			}
		}
	}
	return indexes
}

// add enters a new value into a free slot, and returns its index.
func (d *dictionary) add(free *slot, tag uint32, value []byte) int32 {
	*free = slot{uint32(len(d.plain)), tag | uint32(len(d.starts)+1)}
	d.starts, d.plain = append(d.starts, free.start), append(d.plain, value...)
	if 8*len(d.starts) > 5*len(d.slots) {
		d.grow()
	}
	return int32(len(d.starts) - 1)
}

func (d *dictionary) grow() {
	d.slots = make([]slot, 2*len(d.slots))
	for i, start := range d.starts {
		var hash uint64
		if d.hasNumbers() {
			hash = d.hashOfNumber(d.firstNumber(d.plain[start:]))
		} else {
			hash = maphash.Bytes(d.seed, d.first(d.plain[start:]))
		}
		at, mask := hash, uint64(len(d.slots)-1)
		for d.slots[at&mask].entry != 0 {
			at++
		}
		d.slots[at&mask] = slot{start, tagOf(hash) | uint32(i+1)}
	}
}

// boundsOf looks at each distinct value once. It may use the memory of buf.
func (d *dictionary) boundsOf(o order, indexes []int32, buf *[]byte) bounds {
	d.inPage = append(d.inPage[:0], make([]bool, len(d.starts))...)
	for _, i := range indexes {
		d.inPage[i] = true
	}
	distinct := (*buf)[:0]
	for i, isInPage := range d.inPage {
		if isInPage {
			distinct = append(distinct, d.first(d.plain[d.starts[i]:])...)
		}
	}
	*buf = distinct
	return boundsOfPlain(o, d.width, distinct)
}
