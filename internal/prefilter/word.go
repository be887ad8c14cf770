package prefilter

const (
	wordBits = 64
	// stride is how many bytes a scan takes in one step.
	stride = 4
	// padding is the bits after each sequence, which keep a find until the step's end.
	padding = stride - 1
	// longestSequence fills a word.
	longestSequence = wordBits - padding
)

// word looks for several sequences at once, by the Shift-Or algorithm of Baeza-Yates and Gonnet. Each place of each
// sequence has a bit in the state, which is 0 while the last bytes of the text match the sequence up to that place.
// The time depends on neither the sequences nor the bytes.
type word struct {
	// misses[0][b] has the bits of the places that b does not match. misses[n] is that shifted by n.
	misses [stride][256]uint64
	starts uint64 // the first place of each sequence
	ends   uint64 // its last place, and its padding
	used   int
}

// add takes sequences that are not empty and have room, and returns their bits in what scan returns.
func (w *word) add(c choice) (ends uint64) {
	for _, s := range c {
		w.starts |= 1 << w.used
		for _, set := range s {
			for b := range 256 {
				if !set.has(byte(b)) {
					for shift := range stride {
						w.misses[shift][b] |= 1 << (w.used + shift)
					}
				}
			}
			w.used++
		}
		ends |= (1<<stride - 1) << (w.used - 1)
		w.used += padding
	}
	w.ends |= ends
	return ends
}

// scan returns some of the end bits of each sequence that is in text, or of at least one if first is set.
func (w *word) scan(text []byte, first bool) (hits uint64) {
	// What is shifted out of one sequence must not enter the next.
	keep, ends, state := ^(w.starts * (1<<stride - 1)), w.ends, ^uint64(0)
	i := 0
	for ; i < len(text)-(2*stride-1); i += 2 * stride {
		b := text[i : i+2*stride : i+2*stride]
		half := state<<stride&keep | (w.misses[3][b[0]] | w.misses[2][b[1]] | w.misses[1][b[2]] | w.misses[0][b[3]])
		state = half<<stride&keep | (w.misses[3][b[4]] | w.misses[2][b[5]] | w.misses[1][b[6]] | w.misses[0][b[7]])
		if half&state&ends != ends {
			if hits |= ends &^ (half & state); first {
				return hits
			}
		}
	}
	for _, b := range text[i:] {
		state = state<<1&^w.starts | w.misses[0][b]
		hits |= ends &^ state
	}
	return hits
}

// bits is the room that the sequences take in words.
func (c choice) bits() (n int) {
	for _, s := range c {
		n += len(s) + padding
	}
	return n
}

// byWord splits the sequences into parts that each fit a word.
func (c choice) byWord() (parts []choice) {
	for len(c) > 0 {
		n := 1
		for n < len(c) && c[:n+1].bits() <= wordBits {
			n++
		}
		parts, c = append(parts, c[:n]), c[n:]
	}
	return parts
}

// fit shortens the sequences to their rarest parts, no more than it takes to fit so many words.
func (c choice) fit(words int) (choice, bool) {
	longest := 1
	for _, s := range c {
		longest = max(longest, len(s))
	}
	for length := longest; length > 0; length-- {
		var parts choice
		for _, s := range c {
			parts = parts.with(s.rarestPart(length))
		}
		if len(parts.byWord()) <= words {
			return parts, true
		}
	}
	return nil, false
}
