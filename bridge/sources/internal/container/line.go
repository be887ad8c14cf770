// Package container reads the logs that container runtimes write: it parses their lines, joins those of one stream
// into events, and tells from a path whose log a file is.
package container

import (
	"bytes"
	"time"
)

// The streams of a container.
const (
	Stdout = iota
	Stderr
)

// StreamNames has the name of each stream.
var StreamNames = [2]string{Stdout: "stdout", Stderr: "stderr"}

// Line is one line of a log file: a line that the container wrote, or a part of one.
type Line struct {
	Text    []byte // without the line feed
	Time    int64  // in milliseconds since 1970
	Stream  int
	Partial bool // the stream's next Line goes on where this one ends
	Decoded bool // Text is not in the file as it is here, and is valid only until the next Parse
}

// Parser parses lines. It is not safe for concurrent use.
type Parser struct {
	decoded []byte

	// The last time that was parsed, without its fraction.
	second, zone []byte
	millis       int64
}

// Parse parses a line of either format, given without its line feed. It returns false for any other line.
func (p *Parser) Parse(raw []byte, line *Line) bool {
	if len(raw) > 0 && raw[0] == '{' {
		return p.parseDocker(raw, line) || p.parseAnyJSON(raw, line)
	}
	return p.parseCRI(raw, line)
}

// longestTags bounds a line's tags. Runtimes write just P or F; the format allows more, after colons.
const longestTags = 64

// parseCRI parses "2026-01-31T12:00:00.123456789Z stdout F text".
func (p *Parser) parseCRI(raw []byte, line *Line) bool {
	const stream = len(" stdout ")
	millis, rest, ok := p.cutTime(raw)
	if !ok || len(rest) <= stream {
		return false
	}
	*line = Line{Time: millis}
	switch string(rest[:stream]) {
	case " stdout ":
	case " stderr ":
		line.Stream = Stderr
	default:
		return false
	}
	tag, rest := rest[stream], rest[stream+1:]
	line.Partial = tag == 'P'
	if len(rest) > 0 && rest[0] == ':' {
		space := bytes.IndexByte(rest[:min(len(rest), longestTags)], ' ')
		rest = rest[max(space, 0):]
	}
	if len(rest) > 0 && rest[0] == ' ' {
		line.Text = rest[1:]
	} else if len(rest) > 0 && string(rest) != "\r" { // an editor may have trimmed an empty line's space
		return false
	}
	return tag == 'P' || tag == 'F'
}

// cutTime parses the RFC 3339 time at the start of text. The calendar is consulted only when the second changes.
func (p *Parser) cutTime(text []byte) (millis int64, rest []byte, ok bool) {
	const wholeSecond, offset = len("2006-01-02T15:04:05"), len("+07:00")
	if len(text) <= wholeSecond {
		return 0, nil, false
	}
	second, rest := text[:wholeSecond], text[wholeSecond:]
	if rest[0] == '.' {
		end := 1
		for end < len(rest) && rest[end]-'0' <= 9 {
			end++
		}
		if end == 1 || end > len(".999999999") {
			return 0, nil, false
		}
		for i := 1; i <= 3; i++ {
			if millis *= 10; i < end {
				millis += int64(rest[i] - '0')
			}
		}
		rest = rest[end:]
	}
	zone := rest[:min(len(rest), offset)]
	if len(rest) > 0 && rest[0] == 'Z' {
		zone = rest[:1]
	}
	if !bytes.Equal(second, p.second) || !bytes.Equal(zone, p.zone) {
		var t time.Time
		if t.UnmarshalText(text[:len(text)-len(rest)+len(zone)]) != nil {
			return 0, nil, false
		}
		if len(zone) == 0 || zone[0] != 'Z' && zone[0] != '+' && zone[0] != '-' { // time takes a comma for the point
			return 0, nil, false
		}
		p.second, p.zone, p.millis = append(p.second[:0], second...), append(p.zone[:0], zone...), t.Unix()*1000
	}
	return p.millis + millis, rest[len(zone):], true
}
