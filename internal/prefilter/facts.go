package prefilter

import (
	"cmp"
	"regexp/syntax"
	"slices"
	"unicode"
	"unicode/utf8"
)

const (
	// mostSequences bounds a choice.
	mostSequences = 256
	// mostListed is the most characters beyond ASCII whose bytes are worked out for a class.
	mostListed = 512
)

// facts is what holds for every match of a pattern. It may hold for other texts too.
type facts struct {
	prefixes, suffixes choice   // a match begins, and ends, with one of these
	exact              bool     // a match is as a whole one of the prefixes, and the suffixes are the same
	inner              []choice // a match contains a sequence of each
}

var unknown = facts{prefixes: anywhere, suffixes: anywhere}

func exactly(c choice) facts { return facts{prefixes: c, suffixes: c, exact: true} }

// required returns choices of which a match contains a sequence each, the rarest first.
func (f facts) required() []choice { return rarest(f.inner, []choice{f.prefixes, f.suffixes}) }

func rarest(lists ...[]choice) []choice {
	all := slices.Concat(lists...)
	slices.SortStableFunc(all, func(a, b choice) int { return cmp.Compare(a.chance(), b.chance()) })
	all = slices.CompactFunc(all, choice.equal)
	return all[:min(len(all), mostTests)]
}

// analysis derives facts from a simplified syntax tree.
type analysis struct {
	ascii bool // the facts need hold only in a text without other bytes
}

func (a analysis) of(re *syntax.Regexp) facts {
	switch re.Op {
	case syntax.OpEmptyMatch, syntax.OpBeginLine, syntax.OpEndLine, syntax.OpBeginText, syntax.OpEndText,
		syntax.OpWordBoundary, syntax.OpNoWordBoundary:
		return exactly(anywhere)
	case syntax.OpLiteral:
		f := exactly(anywhere)
		for _, r := range re.Rune {
			ranges := []rune{r, r}
			for other := unicode.SimpleFold(r); re.Flags&syntax.FoldCase != 0 && other != r; other = unicode.SimpleFold(other) {
				ranges = append(ranges, other, other)
			}
			f = concatenate(f, a.class(ranges))
		}
		return f
	case syntax.OpCharClass:
		return a.class(re.Rune)
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return a.class([]rune{0, unicode.MaxRune})
	case syntax.OpCapture:
		return a.of(re.Sub[0])
	case syntax.OpQuest:
		return alternate(a.of(re.Sub[0]), exactly(anywhere))
	case syntax.OpPlus:
		f := a.of(re.Sub[0])
		f.exact = false
		return f
	case syntax.OpConcat:
		f := exactly(anywhere)
		for _, sub := range re.Sub {
			f = concatenate(f, a.of(sub))
		}
		return f
	case syntax.OpAlternate:
		f := a.of(re.Sub[0])
		for _, sub := range re.Sub[1:] {
			f = alternate(f, a.of(sub))
		}
		return f
	}
	return unknown
}

// class takes the first and last character of each range.
func (a analysis) class(ranges []rune) facts {
	var single byteSet
	var wide []rune
	listed := true
	for pair := range slices.Chunk(ranges, 2) {
		for r := pair[0]; r <= pair[1]; r++ {
			if r < utf8.RuneSelf {
				single.add(byte(r))
				continue
			}
			// To the engine, each byte that is not UTF-8 is a RuneError.
			if listed = listed && len(wide) < mostListed && r != utf8.RuneError && utf8.ValidRune(r); !listed || a.ascii {
				break
			}
			wide = append(wide, r)
		}
	}
	if !listed && !a.ascii {
		for b := utf8.RuneSelf; b < 256; b++ {
			single.add(byte(b))
		}
		return facts{prefixes: choice{{single}}, suffixes: choice{{single}}}
	}
	var byLength [utf8.UTFMax + 1]sequence
	if single != (byteSet{}) {
		byLength[1] = sequence{single}
	}
	for _, r := range wide {
		encoded := utf8.AppendRune(nil, r)
		if byLength[len(encoded)] == nil {
			byLength[len(encoded)] = make(sequence, len(encoded))
		}
		for i, b := range encoded {
			byLength[len(encoded)][i].add(b)
		}
	}
	return exactly(slices.DeleteFunc(byLength[:], func(s sequence) bool { return s == nil }))
}

func concatenate(a, b facts) facts {
	f := facts{prefixes: a.prefixes, suffixes: b.suffixes}
	seam, ok := a.suffixes.followedBy(b.prefixes)
	switch {
	case !ok:
		f.inner = rarest(a.inner, b.inner, []choice{a.suffixes, b.prefixes})
	case a.exact && b.exact:
		return exactly(seam)
	case a.exact:
		f.prefixes, f.inner = seam, b.inner
	case b.exact:
		f.suffixes, f.inner = seam, a.inner
	default:
		f.inner = rarest(a.inner, b.inner, []choice{seam})
	}
	return f
}

func alternate(a, b facts) facts {
	if a.exact && b.exact && len(a.prefixes)+len(b.prefixes) <= mostSequences {
		return exactly(either(a.prefixes, b.prefixes))
	}
	return facts{
		prefixes: either(a.prefixes, b.prefixes), suffixes: either(a.suffixes, b.suffixes),
		inner: []choice{either(a.required()[0], b.required()[0])},
	}
}

func either(a, b choice) choice {
	if len(a)+len(b) > mostSequences {
		return anywhere
	}
	return slices.Clone(a).with(b...)
}
