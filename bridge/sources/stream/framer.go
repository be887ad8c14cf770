package stream

import (
	"bytes"
	"errors"
	"io"

	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/bridge/sources"
)

const (
	// BufferSize is what a Framer holds without asking for more.
	BufferSize = 16 << 10

	maxFrames      = 128
	maxCountDigits = 9
	maxPriority    = len("<191>")
	frameSlack     = 16 // a byte order mark or a count, and a line end

	byteOrderMark = "\xef\xbb\xbf"
)

// Frame is one message, or one part of a message that is over the limit.
type Frame struct {
	Body          []byte
	Before, After bool // other parts of the message come before, and after
	Cut           bool // the input broke off inside the message
}

// Split reports whether the frame is a part of a message.
func (f Frame) Split() bool { return f.Before || f.After }

// Flag appends the header that marks a part, if the frame is one.
func (f Frame) Flag(headers []kgo.RecordHeader) []kgo.RecordHeader {
	if f.Split() {
		return append(headers, sources.SplitFlag(f.Before, f.After))
	}
	return headers
}

// TrimLine removes a line's byte order mark and its LF or CRLF.
func TrimLine(line []byte) []byte {
	return trimEnd(bytes.TrimPrefix(line, []byte(byteOrderMark)))
}

func trimEnd(line []byte) []byte {
	return bytes.TrimSuffix(bytes.TrimSuffix(line, []byte("\n")), []byte("\r"))
}

// Framer cuts input into lines, which end at LF or CRLF and lose a leading byte
// order mark. The frames do not depend on how the input is divided into reads,
// but for one case that endsAtNUL describes.
type Framer struct {
	In    io.Reader
	Limit int // the largest Body

	// Counted also accepts syslog's other framings (RFC 6587): a NUL in place of
	// the LF, and octet counting, which is a length, a space and that many bytes.
	Counted bool
	// Hold, if set, is asked before the framer takes more than BufferSize. An error ends the input.
	Hold func(bytes int) (release func(), err error)

	buf, small []byte
	start, end int // of what is unread in buf
	scanned    int // bytes after start that are known not to end the message
	release    func()
	frames     []Frame
	err        error

	begun     bool // the message's count or byte order mark is behind
	parted    bool // a part of the message is out
	remaining int  // bytes left of a counted message
	counts    bool // the latest message that was not empty had a count
	angled    bool // the message begins with <, as a priority does
}

// Next returns at least one frame, or the error that ended the input. The
// frames are valid until the next call.
func (f *Framer) Next() ([]Frame, error) {
	f.frames = f.frames[:0]
	for {
		for len(f.frames) < maxFrames && f.step() {
		}
		if len(f.frames) > 0 {
			return f.frames, nil
		}
		if f.err != nil {
			return nil, f.err
		}
		f.fill()
	}
}

// Close gives back what Hold granted.
func (f *Framer) Close() {
	if f.release != nil {
		f.release()
		f.release = nil
	}
}

func (f *Framer) fill() {
	if f.small == nil {
		f.small = make([]byte, BufferSize)
	}
	unread := f.buf[f.start:f.end]
	switch {
	case len(unread) < len(f.small):
		clear(f.frames[:cap(f.frames)]) // they would keep a large buffer alive
		f.buf = f.small
		f.Close()
	case len(unread) == len(f.buf):
		if f.release == nil && f.Hold != nil {
			// All at once, since readers that each wait for a little more would wait for ever.
			if f.release, f.err = f.Hold(f.Limit + frameSlack); f.err != nil {
				return
			}
		}
		f.buf = make([]byte, min(4*len(f.buf), f.Limit+frameSlack))
	}
	if len(unread) > 0 && &unread[0] != &f.buf[0] {
		copy(f.buf, unread)
	}
	f.start, f.end = 0, len(unread)
	var n int
	n, f.err = f.In.Read(f.buf[f.end:min(len(f.buf), f.end+BufferSize)])
	f.end += n
}

// step adds the next frame, if the buffer holds all of it.
func (f *Framer) step() bool {
	if !f.begun && !f.begin() {
		return false
	}
	data := f.buf[f.start:f.end]
	if f.remaining > 0 {
		return f.stepCounted(data)
	}
	body, length, ended := f.line(data)
	switch {
	case len(body) > f.Limit:
		f.emit(body[:f.Limit], f.Limit, true, false)
	case ended || f.err != nil:
		f.emit(body, length, false, !ended && !errors.Is(f.err, io.EOF))
	default:
		f.scanned = length
		return false
	}
	return true
}

// line finds the end of a message without a count. length includes what ends it.
func (f *Framer) line(data []byte) (body []byte, length int, ended bool) {
	length = len(data)
	if i := bytes.IndexByte(data[f.scanned:], '\n'); i >= 0 {
		length, ended = f.scanned+i+1, true
	}
	for at := f.scanned; f.Counted; at++ {
		i := bytes.IndexByte(data[at:length], 0)
		if i < 0 {
			break
		}
		if at += i; f.endsAtNUL(data[at+1:]) {
			return trimEnd(data[:at]), at + 1, true
		}
	}
	return trimEnd(data[:length]), length, ended
}

// endsAtNUL tells a NUL that ends a message from one in its text, by what has
// come after it. It cannot wait for more, since the sender may have nothing more
// to say. So a NUL in the text ends the message too where a read ends with it.
func (f *Framer) endsAtNUL(after []byte) bool {
	length, undecided := priorityLength(after)
	return !f.angled || length > 0 || undecided
}

// priorityLength measures a syslog priority, such as <14>, at the start of data.
// It is 0 where there is none, and undecided where more data could complete one.
func priorityLength(data []byte) (length int, undecided bool) {
	for i, c := range data[:min(len(data), maxPriority)] {
		switch {
		case i > 1 && c == '>':
			return i + 1, false
		case i == 0 && c != '<', i > 0 && !isDigit(c):
			return 0, false
		}
	}
	return 0, len(data) < maxPriority
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func (f *Framer) stepCounted(data []byte) bool {
	length := min(f.remaining, len(data))
	ended := length == f.remaining
	switch body := trimEnd(data[:length]); {
	case len(body) > f.Limit:
		f.remaining -= f.Limit
		f.emit(body[:f.Limit], f.Limit, true, false)
	case ended || f.err != nil:
		f.remaining = 0
		f.emit(body, length, false, !ended)
	case length >= f.Limit+len("\r\n"): // what looks like a line end is inside the message
		f.remaining -= f.Limit
		f.emit(body[:f.Limit], f.Limit, true, false)
	default:
		return false
	}
	return true
}

func (f *Framer) emit(body []byte, consumed int, more, cut bool) {
	f.frames = append(f.frames, Frame{Body: body, Before: f.parted, After: more, Cut: cut})
	f.start += consumed
	f.scanned, f.parted, f.begun = 0, more, more
}

// begin passes what stands before a message. It reports false while that is undecided.
func (f *Framer) begin() bool {
	data := f.buf[f.start:f.end]
	more := f.err == nil
	mark := 0
	if bytes.HasPrefix(data, []byte(byteOrderMark)) {
		mark, data = len(byteOrderMark), data[len(byteOrderMark):]
	} else if more && bytes.HasPrefix([]byte(byteOrderMark), data) {
		return false
	}
	if len(data) == 0 {
		return false
	}
	if f.Counted {
		count, length, undecided := f.count(data)
		if undecided && more {
			return false
		}
		f.remaining, f.angled = count, data[0] == '<'
		f.start += length
		if c := data[0]; c != '\n' && c != '\r' && c != 0 { // some senders end a counted message as well
			f.counts = count > 0
		}
	}
	f.start += mark
	f.begun = true
	return true
}

// count reads the octet count at the start of data, and its length with the
// space. Both are 0 where there is none. A line may begin with a number too, so
// a whole priority must follow, unless the message before had a count.
func (f *Framer) count(data []byte) (count, length int, undecided bool) {
	digits := 0
	for data[0] != '0' && digits < min(len(data), maxCountDigits) && isDigit(data[digits]) {
		count = count*10 + int(data[digits]-'0')
		digits++
	}
	if digits == 0 || digits == len(data) || data[digits] != ' ' {
		return 0, 0, digits == len(data)
	}
	priority, undecided := priorityLength(data[digits+1:])
	if f.counts || 0 < priority && priority <= count {
		return count, digits + 1, false
	}
	return 0, 0, undecided
}
