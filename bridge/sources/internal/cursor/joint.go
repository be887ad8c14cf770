package cursor

import (
	"bytes"
	"cmp"

	"github.com/cespare/xxhash/v2"

	"sluice/bridge/sources/internal/commit"
	"sluice/bridge/sources/internal/lines"
	"sluice/offsets/positions"
)

// Joint is the end of one file and the starts of the files after it, where a
// rotation may have fallen inside a multi-line event.
type Joint struct {
	reader  *Reader
	charset lines.Charset
	banner  []byte // the first line of the first file
	text    []byte
	parts   []part
}

// part is one file's share of a Joint.
type part struct {
	pos  *positions.File
	data []byte // from the offset base on
	base int64
	at   int // where its share begins in data
}

// NewJoint returns an empty Joint.
func (r *Reader) NewJoint() *Joint { return &Joint{reader: r} }

// Add appends a file's bytes from pos on, unless they begin an event of their
// own. It returns whether it did, and whether it took all that the file has.
func (j *Joint) Add(c *Content, pos *positions.File) (added, whole bool, err error) {
	r := j.reader
	behind := int(min(pos.Offset, positions.Window))
	p := part{pos: pos, base: pos.Offset - int64(behind), at: behind}
	p.data = make([]byte, c.within(p.base, r.Space(), behind))
	n, err := c.Read(p.data, p.base)
	p.data, whole = p.data[:n], n < r.Space()
	head, headErr := c.Head()
	if err != nil || headErr != nil || n < behind || xxhash.Sum64(p.data[:behind]) != pos.Tail || !Begins(pos, head) {
		return false, false, cmp.Or(err, headErr, ErrChanged)
	}
	charset, mark := r.settings.Charset.ForFile(head)
	if pos.Offset == 0 {
		p.at = min(mark, n)
	}
	if len(j.parts) == 0 {
		j.charset, j.banner = charset, charset.FirstLine(head[mark:])
	} else if r.splitter.Use(charset); charset != j.charset || r.splitter.Begins(p.data[p.at:]) || j.hasBanner(p.data[p.at:]) {
		return false, false, nil
	}
	if bytes.Contains(p.data, hole) {
		return false, false, nil
	}
	j.parts, j.text = append(j.parts, p), append(j.text, p.data[p.at:]...)
	return true, whole, nil
}

// hasBanner reports whether a later file begins with the line that the first does, as
// under a writer that gives each file a header. An indented line is no header.
func (j *Joint) hasBanner(data []byte) bool {
	return len(j.banner) > 0 && bytes.HasPrefix(data, j.banner) && len(bytes.TrimLeft(j.banner, " \t")) == len(j.banner)
}

// Cut adds the first event to b, which must not be full, and moves each position
// past its share of it. It returns false if the event is incomplete.
func (j *Joint) Cut(b *commit.Batch, lane uint32, end lines.End) bool {
	r, first := j.reader, j.parts[0]
	r.splitter.Use(j.charset)
	body, n, more := r.splitter.Next(j.text, end, &b.Arena)
	if n == 0 {
		return false
	}
	b.Add(body, r.laneOfTurn(lane), r.eventHeaders(b, r.nameHeaders(b, first.pos), first.base+int64(first.at), first.pos.Split, more))
	r.turns++
	for _, p := range j.parts {
		taken := min(p.at+n, len(p.data))
		n -= taken - p.at
		advance(p.pos, p.data, p.base, taken)
		if p.pos.Split = more && n == 0; n == 0 {
			break
		}
	}
	return true
}
