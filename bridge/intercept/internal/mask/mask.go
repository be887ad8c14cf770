// Package mask finds card numbers, e-mail addresses, IP addresses and bearer tokens in text, and replaces them.
package mask

import (
	"slices"
	"sync"

	"sluice/internal/prefilter"
)

// Kind is a kind of value to mask.
type Kind int

// The kinds, in the order of Names.
const (
	Card Kind = iota
	Email
	IP
	Bearer
	kindCount
)

// Names has each kind's name in settings and metrics.
var Names = [kindCount]string{"card", "email", "ip", "bearer"}

// placeholders are plain words, which need no quoting in any format. Brackets would be taken for an access log's time.
var placeholders = [kindCount]string{"MASKED_CARD", "MASKED_EMAIL", "MASKED_IP", "MASKED_TOKEN"}

// Counts is how many values of each kind were replaced.
type Counts [kindCount]int

// span is the bytes of one value. The zero span means that there is none.
type span struct{ start, end int }

func (s span) found() bool { return s.end > 0 }

// scanner finds one form of value.
type scanner struct {
	kind Kind
	// next returns the first value that begins at or after from. Going through a text with it takes linear time.
	next func(text []byte, from int) span
	// sign is a pattern that every text with such a value matches. It is empty if next is as quick as looking for one.
	sign string
}

var scanners = [...]scanner{
	{Bearer, nextBearerToken, `(?i)bear`},
	{Bearer, nextAccessToken, ""},
	{Bearer, nextJWT, ""},
	{Email, nextEmail, ""},
	{IP, nextIPv6, `::|[[:xdigit:]]:[[:xdigit:]][[:xdigit:]:]{9}`},
	{IP, nextIPv4, `\.\d{1,3}\.`},
	{Card, nextCard, `[2-9]\d{3}[-+ \d]\d{4}[-+ \d]{4}`},
}

// Masker replaces the values of some kinds. It is safe for concurrent use.
type Masker struct {
	scanners []scanner
	signs    *prefilter.Set // of the scanners that have one, in their order
}

// New returns a masker of these kinds.
func New(kinds ...Kind) *Masker {
	m := &Masker{}
	var signs []string
	for _, s := range scanners {
		if slices.Contains(kinds, s.kind) {
			m.scanners = append(m.scanners, s)
			if s.sign != "" {
				signs = append(signs, s.sign)
			}
		}
	}
	m.signs = prefilter.NewSet(signs...)
	return m
}

var decodeBuffers = sync.Pool{New: func() any { return new([]byte) }}

// Mask returns a copy of body with its values replaced, or body itself if it has none.
func (m *Masker) Mask(body []byte) ([]byte, Counts) {
	if !mayHaveEscapes(body) {
		return m.replace(body, body)
	}
	text := decodeBuffers.Get().(*[]byte)
	defer decodeBuffers.Put(text)
	*text = appendDecoded((*text)[:0], body)
	return m.replace(body, *text)
}

// replace looks for values in text, which is body with its escapes decoded.
func (m *Masker) replace(body, text []byte) (masked []byte, counts Counts) {
	values := search{text: text, scanners: m.scanners}
	if !values.begin(m.signs.Find(text)) {
		return body, counts
	}
	masked = make([]byte, 0, len(body)+len(placeholders[Email]))
	offsets, numbers, copied := offsetMap{body: body}, jsonNumbers{body: body}, 0
	for value, kind := values.next(); value.found(); value, kind = values.next() {
		if len(text) < len(body) {
			value = span{offsets.inBody(value.start), offsets.inBody(value.end)}
		}
		masked = append(masked, body[copied:value.start]...)
		if numbers.holds(value) {
			masked = append(masked, '0')
		} else {
			masked = append(masked, placeholders[kind]...)
		}
		copied = value.end
		counts[kind]++
	}
	return append(masked, body[copied:]...), counts
}

// search merges what the scanners find, in the order of the text.
type search struct {
	text     []byte
	scanners []scanner
	ahead    [len(scanners)]span // each scanner's next value
}

// begin reports whether there is any value. It takes a bit for each sign, and leaves out the scanners whose sign is missing.
func (s *search) begin(signs uint) (found bool) {
	for i := range s.scanners {
		scanner, seen := &s.scanners[i], true
		if scanner.sign != "" {
			seen, signs = signs&1 != 0, signs>>1
		}
		if seen {
			s.ahead[i] = scanner.next(s.text, 0)
			found = found || s.ahead[i].found()
		}
	}
	return found
}

// next joins values that overlap, so that no part of either is left. They count as the kind of the first.
func (s *search) next() (value span, kind Kind) {
	for {
		first := -1
		for i, ahead := range s.ahead[:len(s.scanners)] {
			if ahead.found() && (first < 0 || ahead.start < s.ahead[first].start) {
				first = i
			}
		}
		if first < 0 || value.found() && s.ahead[first].start >= value.end {
			return value, kind
		}
		taken := s.ahead[first]
		if !value.found() {
			value, kind = taken, s.scanners[first].kind
		}
		value.end = max(value.end, taken.end)
		s.ahead[first] = s.scanners[first].next(s.text, taken.end)
	}
}
