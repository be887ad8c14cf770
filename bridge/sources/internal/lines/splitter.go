// Package lines cuts a file's bytes into events. It keeps no state between
// events, so reading can begin again at the end of any of them.
package lines

import (
	"bytes"

	"golang.org/x/text/encoding"

	"sluice/internal/prefilter"
)

// StartWindow is how much of a line the start pattern and the presets see.
const StartWindow = 4096

// End says what may follow the bytes at hand.
type End int

// The kinds of End.
const (
	Open   End = iota // more may come at any moment
	Paused            // the writer is quiet: whole lines wait for no continuation
	Final             // nothing follows
)

// Splitter cuts events. It is not safe for concurrent use.
type Splitter struct {
	MaxSize  int               // of an event, in the file's bytes
	Start    *prefilter.Regexp // matches an event's first line
	Presets  Presets           // count without Start; with neither, each line is an event
	MaxLines int               // of an event

	charset Charset
	decoder *encoding.Decoder
	scratch []byte
}

// Use sets the charset of the bytes that follow.
func (s *Splitter) Use(c Charset) {
	if c == s.charset {
		return
	}
	s.charset, s.decoder = c, nil
	if c.encoding != nil {
		s.decoder = c.encoding.NewDecoder()
	}
}

// Unit is the bytes in the smallest character of the charset in use.
func (s *Splitter) Unit() int { return s.charset.Unit() }

func (s *Splitter) multiline() bool { return s.Start != nil || s.Presets != 0 }

// Need is how many bytes always suffice for Next to cut an event.
func (s *Splitter) Need() int { return s.limit() + StartWindow }

// limit is the longest event with its line end, CRLF in UTF-16 at the most.
func (s *Splitter) limit() int { return s.MaxSize + 4 }

// Next cuts the first event from data, and returns its body and how many bytes
// it took: none if the event is incomplete. With more, the body is only a part
// of an event that is too large. The body lies in data, which is never changed,
// or is appended to arena.
func (s *Splitter) Next(data []byte, end End, arena *[]byte) (body []byte, n int, more bool) {
	n = s.lineLength(data, end, s.limit())
	if s.multiline() && n > 0 {
		n = s.continuation(data, n, end)
	}
	if n == 0 {
		return nil, 0, false
	}
	raw := s.charset.chomp(data[:n])
	if more = len(raw) > s.MaxSize; more {
		raw = s.charset.trim(raw[:s.MaxSize-s.MaxSize%s.charset.Unit()], '\r') // keep a CRLF together
		if s.decoder == nil {
			raw = wholeRunes(raw)
		}
		n = len(raw)
	}
	body = raw
	if s.decoder != nil {
		from := len(*arena)
		var read int
		*arena, read = appendDecoded(*arena, s.decoder, raw, !more)
		if body = (*arena)[from:]; more {
			n = read
		}
	}
	if s.multiline() && bytes.Contains(body, crlf) {
		body = AppendWithLF(arena, body)
	}
	return body[:len(body):len(body)], n, more
}

// lineLength returns the length of data's first line with its end, or limit if
// that is less, or 0 if it cannot be told yet.
func (s *Splitter) lineLength(data []byte, end End, limit int) int {
	data = data[:min(len(data), limit)]
	n := s.charset.lineEnd(data)
	if n == 0 && (end == Final || len(data) == limit) {
		return len(data)
	}
	return n
}

// continuation extends an event of n bytes over the lines that start no other.
func (s *Splitter) continuation(data []byte, n int, end End) int {
	var trace Trace
	if s.Start == nil {
		trace = s.Presets.Begin(s.text(data[:min(n, StartWindow)]))
	}
	for count := 1; count < s.MaxLines && n < s.limit(); count++ {
		rest := data[n:]
		length := s.lineLength(rest, end, StartWindow)
		if length > 0 && !s.continues(&trace, rest[:length]) {
			break
		}
		if length == StartWindow || n+length > s.limit() {
			length = s.lineLength(rest, end, s.limit()-n)
		}
		if length == 0 {
			if end == Open {
				return 0
			}
			break
		}
		n += length
	}
	return n
}

// Begins reports whether data's first line, as far as it is there, starts an event whatever came before.
func (s *Splitter) Begins(data []byte) bool {
	return s.Start != nil && s.Start.Match(s.text(data[:s.lineLength(data, Final, StartWindow)]))
}

// continues reports whether a line joins the event before it, and moves trace past it.
func (s *Splitter) continues(trace *Trace, line []byte) (yes bool) {
	if s.Start != nil {
		return !s.Start.Match(s.text(line))
	}
	*trace, yes = s.Presets.Continue(*trace, s.text(line))
	return yes
}

// text returns a line without its end, as UTF-8. It is valid until the next call.
func (s *Splitter) text(line []byte) []byte {
	line = s.charset.chomp(line)
	if s.decoder != nil {
		s.scratch, _ = appendDecoded(s.scratch[:0], s.decoder, line, true)
		line = s.scratch
	}
	return line
}

// Chomp removes the end of a line in UTF-8.
func Chomp(line []byte) []byte { return Charset{}.chomp(line) }

// FirstPart returns up to size bytes of a longer text in UTF-8, and cuts neither a character nor a CRLF.
func FirstPart(text []byte, size int) []byte { return wholeRunes(Charset{}.trim(text[:size], '\r')) }

var crlf = []byte("\r\n")

// AppendWithLF appends body to arena with LF for each CRLF, and returns the copy.
func AppendWithLF(arena *[]byte, body []byte) []byte {
	from := len(*arena)
	for {
		line, rest, found := bytes.Cut(body, crlf)
		if *arena = append(*arena, line...); !found {
			return (*arena)[from:]
		}
		*arena, body = append(*arena, '\n'), rest
	}
}
