package offsets

import (
	"errors"
	"hash/crc32"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// The layout of a batch of version 2.
const (
	magicAt     = batchPrefix + 4
	checkedFrom = magicAt + 5

	codecBits        = 0b111
	appendTimeBit    = 1 << 3
	transactionalBit = 1 << 4
	controlBit       = 1 << 5
)

// groupSize is how many records are handed over at once: few enough to stay in the processor's cache.
const groupSize = 256

var (
	errRecord  = errors.New("a record is cut short")
	errSurplus = errors.New("it holds more records than it declares")
)

// parseDataBatch returns a sound batch of version 2 that holds data. All others are
// left to the library, which allocates for each header and takes three times as long.
func parseDataBatch(raw []byte) (batch kmsg.RecordBatch, ok bool) {
	ok = len(raw) > checkedFrom && raw[magicAt] == 2 && batch.ReadFrom(raw) == nil &&
		batch.Attributes&controlBit == 0 && batch.FirstOffset >= 0 && batch.NumRecords >= 0 &&
		crc32.Checksum(raw[checkedFrom:], crc32.MakeTable(crc32.Castagnoli)) == uint32(batch.CRC)
	return batch, ok
}

// recordReader reads the records of one ordinary batch into memory that it reuses.
type recordReader struct {
	batch *kmsg.RecordBatch
	rest  []byte
	left  int32

	records [groupSize]kgo.Record
	group   [groupSize]*kgo.Record
}

// next returns some more records from an offset on, and maybe none.
func (rr *recordReader) next(key Key, from int64) ([]*kgo.Record, error) {
	batch, data, at, n := rr.batch, rr.rest, 0, 0
	appendTime := batch.Attributes&appendTimeBit != 0
	var timeDelta int64
	timestamp := time.UnixMilli(batch.FirstTimestamp)
	if appendTime {
		timestamp = time.UnixMilli(batch.MaxTimestamp)
	}
	for ; rr.left > 0 && n < groupSize; rr.left-- {
		var body []byte
		size, i := varint(data, at)
		if body, at = field(data, i, size); len(body) == 0 {
			return nil, errRecord
		}
		r := &rr.records[n]
		delta, i := varint(body, 1) // past the attributes, which are unused
		if delta != timeDelta && !appendTime {
			timeDelta, timestamp = delta, time.UnixMilli(batch.FirstTimestamp+delta)
		}
		delta, i = varint(body, i)
		r.Timestamp, r.Offset = timestamp, batch.FirstOffset+delta
		size, i = varint(body, i)
		r.Key, i = field(body, i, size)
		size, i = varint(body, i)
		r.Value, i = field(body, i, size)
		if i == len(body)-1 && body[i] == 0 {
			r.Headers = r.Headers[:0]
		} else if !readHeaders(r, body, i) {
			return nil, errRecord
		}
		if r.Offset >= from {
			r.Topic, r.Partition = key.Topic, key.Number
			rr.group[n] = r
			n++
		}
	}
	rr.rest = data[at:]
	return rr.group[:n], nil
}

// readHeaders reads the end of a record, and reports whether all of the record was there.
func readHeaders(r *kgo.Record, body []byte, at int) bool {
	count, at := varint(body, at)
	if count < 0 || count > int64(len(body)/2) {
		return false
	}
	r.Headers = slices.Grow(r.Headers[:0], int(count))[:count]
	for i := range r.Headers {
		h := &r.Headers[i]
		size, next := varint(body, at)
		name, next := field(body, next, size)
		if h.Key != string(name) { // mostly it is that of the last record in this place
			h.Key = string(name)
		}
		size, next = varint(body, next)
		h.Value, at = field(body, next, size)
	}
	return at <= len(body)
}

// forget drops every reference to a batch's bytes, and headers that take unusually much room.
func (rr *recordReader) forget() {
	const mostKept, longestKept = 16, 256
	rr.batch, rr.rest = nil, nil
	for i := range rr.records {
		r := &rr.records[i]
		if r.Key, r.Value = nil, nil; cap(r.Headers) > mostKept {
			r.Headers = nil
		}
		for j, h := range r.Headers[:cap(r.Headers)] {
			if h.Value = nil; len(h.Key) > longestKept {
				h.Key = ""
			}
			r.Headers[:cap(r.Headers)][j] = h
		}
	}
}

// varint returns the number at a place in data, and the place after it. If the number is
// cut off, that place is past the end of data, as is that of whatever is read from there.
func varint(data []byte, at int) (int64, int) {
	if at >= 0 && at+1 < len(data) { // nearly all take one byte or two
		first, second := int64(data[at]), int64(data[at+1])
		if first < 0x80 {
			return first>>1 ^ -(first & 1), at + 1
		}
		if second < 0x80 {
			return (first&0x7f>>1 | second<<6) ^ -(first & 1), at + 2
		}
	}
	var u uint64
	for shift := uint(0); uint(at) < uint(len(data)) && shift < 64; shift += 7 {
		b := data[at]
		at++
		if u |= uint64(b&0x7f) << shift; b < 0x80 {
			return int64(u>>1) ^ -int64(u&1), at
		}
	}
	return 0, len(data) + 1
}

// field is varint for so many bytes. It returns nil for a negative size.
func field(data []byte, at int, size int64) ([]byte, int) {
	if size < 0 {
		return nil, at
	}
	if size > int64(len(data)-at) {
		return nil, len(data) + 1
	}
	end := at + int(size)
	return data[at:end:end], end
}
