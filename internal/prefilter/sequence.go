package prefilter

import (
	"slices"
	"strings"
)

// byteSet is the bytes that may stand at one place.
type byteSet struct {
	members [4]uint64
	chance  float64 // that a byte of a log is a member, roughly; it steers speed and never a result
}

func (s *byteSet) has(b byte) bool { return s.members[b/64]>>(b%64)&1 != 0 }

func (s *byteSet) add(b byte) {
	if !s.has(b) {
		s.members[b/64] |= 1 << (b % 64)
		s.chance = min(s.chance+frequency(b), 1)
	}
}

// frequency is a guess. The sum is over 1, since digits and letters come in runs.
func frequency(b byte) float64 {
	const unit = 1.0 / 1024 // sums of it are exact in any order, so equal sets compare as equal
	switch {
	case b == ' ':
		return 96 * unit
	case '0' <= b && b <= '9':
		return 48 * unit
	case strings.IndexByte(`etaoinsr./:-"`, b) >= 0:
		return 36 * unit
	case 'a' <= b && b <= 'z', strings.IndexByte("=,_", b) >= 0:
		return 16 * unit
	case ' ' < b && b <= '~':
		return 3 * unit
	}
	return unit
}

// sequence matches as many bytes in a row as it has sets. The empty one is in every text.
type sequence []byteSet

func (s sequence) chance() float64 {
	product := 1.0
	for i := range s {
		product *= s[i].chance
	}
	return product
}

func (s sequence) rarestPart(length int) sequence {
	best := s[:min(length, len(s))]
	for at, least := 1, best.chance(); at+length <= len(s); at++ {
		if chance := s[at : at+length].chance(); chance < least {
			best, least = s[at:at+length], chance
		}
	}
	return best
}

func (s sequence) contains(part sequence) bool {
	for at := 0; at+len(part) <= len(s); at++ {
		if slices.Equal(s[at:at+len(part)], part) {
			return true
		}
	}
	return false
}

// choice matches what any of its sequences matches, so the empty one matches nothing.
type choice []sequence

// anywhere is in every text.
var anywhere = choice{nil}

func (c choice) chance() (sum float64) {
	for _, s := range c {
		sum += s.chance()
	}
	return sum
}

func (c choice) equal(other choice) bool { return slices.EqualFunc(c, other, slices.Equal) }

// with appends the sequences that c lacks.
func (c choice) with(more ...sequence) choice {
	for _, s := range more {
		if !slices.ContainsFunc(c, func(known sequence) bool { return slices.Equal(known, s) }) {
			c = append(c, s)
		}
	}
	return c
}

// minimal leaves out each sequence that contains a shorter one, since a text with the first has the second too.
func (c choice) minimal() choice {
	return slices.DeleteFunc(slices.Clone(c), func(s sequence) bool {
		return slices.ContainsFunc(c, func(part sequence) bool { return len(part) < len(s) && s.contains(part) })
	})
}

// followedBy returns each sequence of c joined with each of next, unless those are too many or too long.
func (c choice) followedBy(next choice) (joined choice, ok bool) {
	if len(c)*len(next) > mostSequences {
		return nil, false
	}
	for _, a := range c {
		for _, b := range next {
			if len(a)+len(b) > longestSequence {
				return nil, false
			}
			joined = append(joined, slices.Concat(a, b))
		}
	}
	return joined, true
}
