package syslog

import (
	"bytes"
	"strconv"
	"time"
)

const (
	maxPriority = 191
	maxHost     = 255
	// maxLeading is the most words before a time: Cisco's two counters, a host, and a card or a task.
	maxLeading = 4
)

// message is the start of a syslog message. Its fields are pieces of the input,
// and nil where the message does not have them.
type message struct {
	priority, version, stamp, host []byte
	rest                           []byte    // what follows them
	others                         [2][]byte // what stands before the time, on either side of the host
	level                          int       // the priority as a number
	millis                         []byte    // the stamp, in milliseconds since 1970
	valid                          bool
}

// parser reads the fields that RFC 3164 and RFC 5424 share. What follows the
// host name is the sender's own text, and stays as it is.
type parser struct {
	zone *time.Location
	now  func() time.Time

	lastStamp, lastMillis []byte // neighbouring messages mostly have the same time
}

// parse returns a message that is valid until the next call.
func (p *parser) parse(data []byte) (m message) {
	end := bytes.IndexByte(data[:min(len(data), len("<191>"))], '>')
	if end < 0 || data[0] != '<' {
		return m
	}
	level, ok := number(data[1:end])
	if !ok || level > maxPriority {
		return m
	}
	m.priority, m.level = data[1:end], level
	rest := bytes.TrimLeft(data[end+1:], " ")

	if first, after := word(rest); len(first) == 1 && '1' <= first[0] && first[0] <= '9' {
		m.valid = p.versioned(&m, first, after)
	} else {
		m.valid = p.traditional(&m, rest)
	}
	return m
}

// versioned reads what follows RFC 5424's version.
func (p *parser) versioned(m *message, version, data []byte) bool {
	text, rest := word(data)
	if string(text) != "-" {
		s, _, ok := readStamp(text, false)
		if !ok || !p.setTime(m, s) {
			return false
		}
	}
	m.version, m.stamp, m.rest = version, text, rest
	if host, after := word(rest); len(host) > 0 && len(host) <= maxHost {
		m.host, m.rest = host, after
	}
	return true
}

// traditional reads RFC 3164's time and host, and what devices make of them.
func (p *parser) traditional(m *message, data []byte) bool {
	s, rest, ok := readStamp(data, false)
	if !ok || !p.setTime(m, s) {
		return p.cisco(m, data)
	}
	m.stamp = s.text
	m.setHost(rest)
	return true
}

// cisco reads a header in which other fields come before the time, each with a colon:
//
//	4021: sw1: 000123: Dec 26 08:15:31.306 UTC: %SYS-5-CONFIG_I: ...
//	17: r1 RP/0/RSP0/CPU0:Dec 26 08:15:31.306 UTC: ifmgr[2]: ...
//
// Unless they are only numbers, the time must have its colon too. Without it they are more likely a tag and a text.
func (p *parser) cisco(m *message, data []byte) bool {
	var host, afterHost []byte
	beforeHost, rest, numbers := 0, data, true
	for range maxLeading {
		field, after := word(rest)
		if i := bytes.IndexByte(field, ':'); i == 0 || i > 0 && bytes.IndexByte(field[:i], '/') >= 0 { // no space need follow these
			field, after = field[:i+1], bytes.TrimLeft(rest[i+1:], " ")
		}
		name, colon := bytes.CutSuffix(field, []byte(":"))
		if _, counter := number(name); !counter && len(name) > 0 {
			if numbers && isHost(name) && !bytes.ContainsAny(name, "/*") {
				host, beforeHost, afterHost = name, len(data)-len(rest), after
			}
			numbers = false
		}
		rest = after
		s, text, ok := readStamp(rest, true)
		if !colon || !ok || !numbers && !s.closed || !p.setTime(m, s) {
			continue
		}
		m.stamp, m.host, m.rest, m.others[0] = s.text, host, text, data[:len(data)-len(rest)]
		if host != nil {
			m.others = [2][]byte{data[:beforeHost], afterHost[:len(afterHost)-len(rest)]}
		} else if !s.closed {
			m.setHost(text)
		}
		return true
	}
	return false
}

// setHost reads what follows the time. Local senders and many devices give no host.
func (m *message) setHost(data []byte) {
	m.rest = data
	host, after := word(data)
	if relayed, ok := bytes.CutPrefix(data, []byte("Message forwarded from ")); ok { // AIX
		host, after = word(relayed)
		host = bytes.TrimSuffix(host, []byte(":"))
	}
	if isHost(host) {
		m.host, m.rest = host, after
	}
}

// isHost tells a host's name or address from a tag, and from the start of a text such as CEF, JSON or key=value.
func isHost(w []byte) bool {
	return len(w) > 0 && len(w) <= maxHost && w[0] != '%' && w[len(w)-1] != ':' && !bytes.ContainsAny(w, "[|={")
}

func word(data []byte) (first, rest []byte) {
	if i := bytes.IndexByte(data, ' '); i >= 0 {
		return data[:i], data[i+1:]
	}
	return data, data[len(data):]
}

func number(digits []byte) (n int, ok bool) {
	for _, d := range digits {
		if !isDigit(d) {
			return 0, false
		}
		n = n*10 + int(d-'0')
	}
	return n, len(digits) > 0
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

// setTime reports false for a stamp that is no time.
func (p *parser) setTime(m *message, s stamp) bool {
	if !bytes.Equal(s.text, p.lastStamp) {
		t, ok := s.time(p.zone, p.now)
		if !ok {
			return false
		}
		p.lastStamp = append(p.lastStamp[:0], s.text...)
		p.lastMillis = strconv.AppendInt(p.lastMillis[:0], t.UnixMilli(), 10)
	}
	m.millis = p.lastMillis
	return true
}
