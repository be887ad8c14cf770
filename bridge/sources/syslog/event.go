package syslog

import (
	"bytes"
	"net/netip"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/bridge/sources/stream"
)

// The headers have Flume's names, so that paths and routes carry over.
const statusHeader = "flume.syslog.status"

// What an event has besides its message, for reserving memory.
const (
	eventHeaders = 7
	eventBytes   = 96
)

// builder turns one connection's or one UDP socket's messages into events.
type builder struct {
	source  *source
	parser  parser
	lane    stream.Lane
	from    netip.Addr
	client  []byte // from, as text
	headers []kgo.RecordHeader
	scratch []byte
}

func (s *source) newBuilder() *builder {
	return &builder{source: s, parser: parser{zone: s.TimeZone.Location, now: time.Now}}
}

// setSender says whose messages follow.
func (e *builder) setSender(ip netip.Addr) {
	if ip != e.from {
		e.from, e.client = ip, ip.AppendTo(e.client[:0])
		e.lane = stream.LaneOf(string(e.client))
	}
}

func (e *builder) add(b *stream.Batch, f stream.Frame) {
	if body, ok := e.build(f); ok {
		b.Add(e.lane, body, e.headers...)
	}
}

// build sets e.headers and returns the body, unless the frame holds nothing.
func (e *builder) build(f stream.Frame) (body []byte, ok bool) {
	if body = f.Body; !f.After {
		body = bytes.TrimRight(body, "\x00\r\n") // some senders end a message with NUL, or with both
	}
	if len(body) == 0 && !f.Split() {
		return nil, false
	}
	if f.Before { // a later part has the headers of the first
		e.headers = f.Flag(e.headers[:len(e.headers)-1])
		return body, true
	}
	m := e.parser.parse(body)
	e.headers, e.scratch = e.headers[:0], e.scratch[:0]
	if m.priority != nil {
		e.set("priority", m.priority)
		e.set("Facility", e.decimal(m.level/8))
		e.set("Severity", e.decimal(m.level%8))
	}
	e.set("version", m.version)
	e.set("timestamp", m.millis)
	if string(m.host) != "-" {
		e.set("host", m.host)
	}
	if name := e.source.ClientIPHeader; name != "" {
		e.set(name, e.client)
	}
	if !m.valid {
		e.source.invalid.Inc()
		e.set(statusHeader, []byte("Invalid"))
	} else if f.Cut {
		e.set(statusHeader, []byte("Incomplete"))
	}
	if f.Cut {
		e.source.incomplete.Inc()
	}
	if f.After {
		for i := range e.headers {
			e.headers[i].Value = bytes.Clone(e.headers[i].Value) // they must outlast the frame
		}
		e.headers = f.Flag(e.headers)
	}
	if m.valid && !e.source.keep.all {
		body = e.source.keep.strip(body, m)
	}
	return body, true
}

func (e *builder) set(name string, value []byte) {
	if value != nil {
		e.headers = append(e.headers, kgo.RecordHeader{Key: name, Value: value})
	}
}

func (e *builder) decimal(n int) []byte {
	start := len(e.scratch)
	e.scratch = strconv.AppendInt(e.scratch, int64(n), 10)
	return e.scratch[start:]
}

// kept is the fields that stay in the body.
type kept struct{ all, priority, version, timestamp, hostname bool }

// strip returns the body with only the kept fields, and all that became no header.
func (k kept) strip(body []byte, m message) []byte {
	if k == (kept{}) && len(m.others[0])+len(m.others[1]) == 0 {
		return m.rest
	}
	out := make([]byte, 0, len(body))
	if k.priority {
		out = append(out, body[:len(m.priority)+len("<>")]...)
	}
	field := func(keep bool, text []byte) {
		if keep && text != nil {
			out = append(append(out, text...), ' ')
		}
	}
	field(k.version, m.version)
	field(k.timestamp, m.stamp)
	field(k.hostname, m.host)
	return append(append(append(out, m.others[0]...), m.others[1]...), m.rest...)
}
