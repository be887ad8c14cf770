// Package cursor reads events from a position in a file, and tells by content
// whether a file is still the one that a position was taken from.
package cursor

import (
	"bytes"
	"cmp"
	"path/filepath"
	"strconv"

	"github.com/cespare/xxhash/v2"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/bridge/sources"
	"sluice/bridge/sources/internal/commit"
	"sluice/bridge/sources/internal/lines"
	"sluice/internal/prefilter"
	"sluice/offsets/positions"
)

// turnBytes is how much of one file is read before the next has its turn.
const turnBytes = 256 << 10

// Outcome is why a turn ended.
type Outcome int

// The outcomes of a turn.
const (
	More      Outcome = iota // the file has more
	BatchFull                // the batch is full
	AtEnd                    // all that is left, if anything, is an incomplete event
)

// Reader cuts one source's files into batches. It is not safe for concurrent use.
type Reader struct {
	// Holes, if set, makes the reader skip the NUL bytes at a file's start and long runs of them elsewhere, and is told how many.
	Holes func(bytes int)

	settings *Settings
	agent    string
	splitter lines.Splitter
	headers  [4]kgo.RecordHeader
	head     [positions.Window]byte
	block    []byte // for measuring
	turns    uint32
	longest  int     // how many bytes always suffice to cut an event
	joiner   *Joiner // during its turn
}

// NewReader returns the reader of a source.
func NewReader(rt sources.Runtime, common *sources.Common, s *Settings) *Reader {
	r := &Reader{settings: s, agent: rt.AgentID, splitter: lines.Splitter{
		MaxSize: int(common.MaxEventSize), Start: prefilter.New(s.MultilineStart.Regexp), Presets: s.MultilinePresets, MaxLines: s.MultilineMaxLines,
	}}
	r.longest = r.splitter.Need()
	return r
}

// Space is the bytes that an empty batch must offer.
func (r *Reader) Space() int { return positions.Window + len("\xef\xbb\xbf") + r.longest }

// Lane returns the lane of the files that share a name.
func (r *Reader) Lane(name string) uint32 { return uint32(xxhash.Sum64String(r.agent + "\x00" + name)) }

// Turn adds the next events of a file to b, and moves pos past them. The bytes
// before pos come in the same read as the events, so that no truncation can slip
// in between the check and the reading: that gives ErrChanged. With any error,
// events may have been added all the same.
func (r *Reader) Turn(b *commit.Batch, c *Content, pos *positions.File, lane uint32, end lines.End) (Outcome, error) {
	for size := turnBytes; ; size = r.Space() {
		space := b.Space()
		if b.Full() || len(space) < min(size, turnBytes/4) || size == r.Space() && len(space) < size {
			return BatchFull, nil
		}
		space = space[:min(size, len(space))]
		behind := int(min(pos.Offset, positions.Window))
		from := pos.Offset - int64(behind)
		n, err := c.Read(space[:c.within(from, len(space), behind)], from)
		data, atEnd := space[:n], n < len(space)
		if n < behind || xxhash.Sum64(data[:behind]) != pos.Tail {
			return AtEnd, cmp.Or(err, ErrChanged)
		}
		head, headErr := r.headOf(c, data, from, pos.HeadSize)
		if headErr != nil || !Begins(pos, head) {
			return AtEnd, cmp.Or(headErr, err, ErrChanged)
		}
		Extend(pos, head)
		ending := lines.Open
		if atEnd && err == nil {
			ending = end
		}
		taken := r.addEventsAroundHoles(b, pos, head, data, behind, lane, ending)
		if taken > behind {
			r.turns++ // only those with events, or a steady rhythm of empty ones would skip partitions
			b.Keep(taken)
			advance(pos, data, from, taken)
		}
		pos.Size = max(pos.Size, from+int64(n))
		switch {
		case b.Full() && (taken < n || !atEnd):
			return BatchFull, nil
		case atEnd:
			return AtEnd, err
		case taken > behind:
			return More, nil
		}
	}
}

// advance moves pos to data[taken], where data begins at the offset base.
func advance(pos *positions.File, data []byte, base int64, taken int) {
	pos.Offset, pos.Tail = base+int64(taken), xxhash.Sum64(data[max(taken-positions.Window, 0):taken])
	pos.Size = max(pos.Size, pos.Offset)
}

func (r *Reader) headOf(c *Content, data []byte, from int64, least int) (head []byte, err error) {
	switch {
	case from == 0 && len(data) >= least:
		return data[:min(len(data), positions.Window)], nil
	case c.gzip:
		if c.head == nil {
			c.head, err = c.Head()
		}
		return c.head, err
	}
	n, err := c.Read(r.head[:c.within(0, len(r.head), least)], 0)
	return r.head[:n], err
}

// addEventsAroundHoles adds the events of data[at:], which is at pos, and returns where they end.
func (r *Reader) addEventsAroundHoles(b *commit.Batch, pos *positions.File, head, data []byte, at int, lane uint32, end lines.End) int {
	base := pos.Offset - int64(at)
	charset, mark := r.settings.Charset.ForFile(head)
	r.splitter.Use(charset)
	if pos.Offset == 0 {
		at = min(mark, len(data))
	}
	if r.Holes == nil {
		return r.addEvents(b, pos, data, base, at, lane, end)
	}
	if len(bytes.TrimLeft(data[:at], "\x00")) == 0 && !pos.Split {
		at = r.skipHole(data, at, charset.Unit())
	}
	for {
		text := beforeHole(data, at, charset.Unit())
		if len(text) == len(data) {
			return r.addEvents(b, pos, data, base, at, lane, end)
		}
		if at = r.addEvents(b, pos, text, base, at, lane, lines.Final); at < len(text) {
			return at
		}
		at = r.skipHole(data, at, charset.Unit())
	}
}

func (r *Reader) addEvents(b *commit.Batch, pos *positions.File, data []byte, base int64, at int, lane uint32, end lines.End) int {
	if r.joiner != nil {
		return r.joiner.addEvents(b, pos, data, base, at, end)
	}
	lane = r.laneOfTurn(lane)
	named := r.nameHeaders(b, pos)
	for !b.Full() {
		body, n, more := r.splitter.Next(data[at:], end, &b.Arena)
		if n == 0 {
			break
		}
		headers := named
		if more || pos.Split || r.settings.OffsetHeader != "" {
			headers = r.eventHeaders(b, named, base+int64(at), pos.Split, more)
		}
		b.Add(body, lane, headers)
		at, pos.Split = at+n, more
	}
	return at
}

func (r *Reader) laneOfTurn(lane uint32) uint32 {
	if r.settings.Spread {
		return lane + r.turns<<1
	}
	return lane
}

// eventHeaders appends the headers that tell where an event begins, and whether it is a part of a larger one.
func (r *Reader) eventHeaders(b *commit.Batch, headers []kgo.RecordHeader, offset int64, begun, more bool) []kgo.RecordHeader {
	if key := r.settings.OffsetHeader; key != "" {
		from := len(b.Arena)
		b.Arena = strconv.AppendInt(b.Arena, offset, 10)
		headers = append(headers, kgo.RecordHeader{Key: key, Value: b.Arena[from:len(b.Arena):len(b.Arena)]})
	}
	if more || begun {
		headers = append(headers, sources.SplitFlag(begun, more))
		b.CountSplit()
	}
	return headers
}

// nameHeaders returns the headers that name a file, with room for two more.
func (r *Reader) nameHeaders(b *commit.Batch, pos *positions.File) []kgo.RecordHeader {
	path := cmp.Or(pos.Origin, pos.Path)
	headers := r.headers[:0]
	for _, h := range [...][2]string{{r.settings.FileHeader, path}, {r.settings.BasenameHeader, filepath.Base(path)}} {
		if h[0] != "" {
			from := len(b.Arena)
			b.Arena = append(b.Arena, h[1]...)
			headers = append(headers, kgo.RecordHeader{Key: h[0], Value: b.Arena[from:len(b.Arena):len(b.Arena)]})
		}
	}
	return headers
}

// SkipTo moves pos past the whole lines among a file's first size bytes.
func (r *Reader) SkipTo(c *Content, pos *positions.File, head []byte, size int64) error {
	if c.gzip {
		length, err := c.Length()
		if err != nil {
			return err
		}
		pos.Size, pos.Done = length, true
		return c.Seek(pos, length)
	}
	charset, _ := r.settings.Charset.ForFile(head)
	for offset := size - size%int64(charset.Unit()); offset > 0; offset -= positions.Window {
		tail, err := c.Before(offset)
		if tail == nil {
			return err // a file that has shrunk is read from its start
		}
		if n := charset.LastLineEnd(tail); n > 0 {
			return c.Seek(pos, offset-int64(len(tail)-n))
		}
	}
	return nil
}
