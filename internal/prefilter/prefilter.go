// Package prefilter spares a regular expression the texts that cannot match it.
//
// Go's engine takes tens of nanoseconds for each byte, unless a pattern begins with a literal. This package derives
// from a pattern some sequences of byte sets that every match contains, and looks for them in a fraction of a
// nanosecond for each byte. Only a text that has them goes to the engine, which alone decides on a match.
package prefilter

import (
	"cmp"
	"encoding/binary"
	"regexp"
	"regexp/syntax"
	"slices"
)

const (
	// mostTests bounds what a text pays that passes them all.
	mostTests = 3
	// mostWords bounds the passes over a text in one test.
	mostWords = 16
	// commonChance is the chance at each place of a text from which a test is not worth its time.
	commonChance = 0.05
)

// Regexp gives the same results as the regexp.Regexp that it was made from. It is safe for concurrent use.
type Regexp struct {
	engine *regexp.Regexp
	// In a text of ASCII alone each character is one byte, so its sequences can be longer.
	ascii, general []test
}

// New returns nil for nil. The expression must come from regexp.Compile, not from CompilePOSIX.
func New(re *regexp.Regexp) *Regexp {
	if re == nil {
		return nil
	}
	tree := parse(re.String())
	return &Regexp{re, testsOf(analysis{ascii: true}.of(tree)), testsOf(analysis{}.of(tree))}
}

func parse(valid string) *syntax.Regexp {
	tree, err := syntax.Parse(valid, syntax.Perl)
	if err != nil {
		panic(err)
	}
	return tree.Simplify()
}

// Match is regexp.Regexp.Match.
func (r *Regexp) Match(text []byte) bool { return r.mayMatch(text) && r.engine.Match(text) }

// FindSubmatchIndex is regexp.Regexp.FindSubmatchIndex.
func (r *Regexp) FindSubmatchIndex(text []byte) []int {
	if !r.mayMatch(text) {
		return nil
	}
	return r.engine.FindSubmatchIndex(text)
}

func (r *Regexp) mayMatch(text []byte) bool {
	tests := r.general
	if len(r.ascii) > 0 && isASCII(text) {
		tests = r.ascii
	}
	for _, t := range tests {
		if !t.passes(text) {
			return false
		}
	}
	return true
}

func isASCII(text []byte) bool {
	var all uint64
	for le := binary.LittleEndian; len(text) >= 32; text = text[32:] {
		all |= le.Uint64(text) | le.Uint64(text[8:]) | le.Uint64(text[16:]) | le.Uint64(text[24:])
	}
	for ; len(text) >= 8; text = text[8:] {
		all |= binary.LittleEndian.Uint64(text)
	}
	for _, b := range text {
		all |= uint64(b)
	}
	return all&0x8080808080808080 == 0
}

// test is passed by a text that has any sequence of any of its words.
type test []*word

func (t test) passes(text []byte) bool {
	for _, w := range t {
		if w.scan(text, true) != 0 {
			return true
		}
	}
	return false
}

// testsOf returns the quickest tests first, and of those the one that the fewest texts pass.
func testsOf(f facts) (tests []test) {
	var candidates []choice
	for _, c := range f.required() {
		c = c.minimal()
		// Many sequences get a test of one pass over their rarest parts, and a slower one for the texts that pass it.
		for _, words := range []int{1, mostWords} {
			fitted, ok := c.fit(words)
			if ok && fitted.chance() < commonChance && !slices.ContainsFunc(candidates, fitted.equal) {
				candidates = append(candidates, fitted)
			}
		}
	}
	slices.SortStableFunc(candidates, func(a, b choice) int {
		return cmp.Or(len(a.byWord())-len(b.byWord()), cmp.Compare(a.chance(), b.chance()))
	})
	for _, c := range candidates[:min(len(candidates), mostTests)] {
		var t test
		for _, part := range c.byWord() {
			w := &word{}
			w.add(part)
			t = append(t, w)
		}
		tests = append(tests, t)
	}
	return tests
}

// Set looks for several short patterns in one pass.
type Set struct {
	word word
	ends []uint64 // for each pattern
}

// NewSet is for patterns in the program's own text. It panics unless each matches only a few sequences of ASCII
// classes, such as `\.\d{1,3}\.`, and all of those fit one machine word: 64 bytes, less 3 for each.
func NewSet(patterns ...string) *Set {
	s := &Set{}
	for _, pattern := range patterns {
		f := analysis{}.of(parse(pattern))
		if !f.exact || f.prefixes.chance() >= 1 || s.word.used+f.prefixes.bits() > wordBits {
			panic("prefilter: the set cannot hold " + pattern)
		}
		s.ends = append(s.ends, s.word.add(f.prefixes))
	}
	return s
}

// Find returns a number whose bit i is set if text matches pattern i.
func (s *Set) Find(text []byte) (found uint) {
	if len(s.ends) == 0 {
		return 0
	}
	if hits := s.word.scan(text, false); hits != 0 {
		for i, ends := range s.ends {
			if hits&ends != 0 {
				found |= 1 << i
			}
		}
	}
	return found
}
