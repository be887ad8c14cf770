package mask

import (
	"slices"
	"unicode"
	"unicode/utf8"
)

var (
	localChars = classOf(alnumChars + "._+-")
	labelChars = classOf(alnumChars + "-")
)

// fileEndings are no top-level domains. They end names such as getty@tty1.service and logo@2x.png.
var fileEndings = []string{"service", "socket", "slice", "timer", "png", "jpg", "jpeg", "gif", "svg", "webp", "js", "css"}

func nextEmail(text []byte, from int) span {
	for sign := index(text, from, '@'); sign >= 0; sign = index(text, sign+1, '@') {
		if start := from + localStart(text[from:sign]); start < sign {
			if end := domainEnd(text, sign+1); end > 0 {
				return span{start, end}
			}
		}
	}
	return span{}
}

// localStart returns where the part before the @ begins, in the text that ends with it.
func localStart(text []byte) int {
	start := len(text)
	for i := start; i > 0; {
		r, size := utf8.DecodeLastRune(text[:i])
		if !localChars[text[i-1]] && !isAlphabetic(r) {
			break
		}
		if i -= size; r != '.' { // dots before it belong to the sentence
			start = i
		}
	}
	return start
}

// domainEnd returns the end of the last label that can be a top-level domain, or 0.
func domainEnd(text []byte, start int) (end int) {
	for label := start; ; {
		labelEnd := wordEnd(text, label, labelChars)
		if labelEnd == label {
			return end
		}
		if nameEnd := wordEnd(text, label, letters); label > start && nameEnd-label >= 2 && !digits[at(text, nameEnd)] {
			if hasWord(text, label, "xn--") {
				end = labelEnd
			} else if !slices.Contains(fileEndings, string(text[label:nameEnd])) {
				end = nameEnd
			}
		}
		if at(text, labelEnd) != '.' {
			return end
		}
		label = labelEnd + 1
	}
}

// wordEnd returns the end of a run of these bytes and of letters beyond ASCII.
func wordEnd(text []byte, i int, ascii *class) int {
	for {
		i = ascii.end(text, i)
		r, size := utf8.DecodeRune(text[i:])
		if !isAlphabetic(r) {
			return i
		}
		i += size
	}
}

// isAlphabetic takes the letters of two bytes, such as é, ж and ש. Scripts that have no spaces
// come after them, and there an address cannot be told from the sentence around it.
func isAlphabetic(r rune) bool { return utf8.RuneLen(r) == 2 && unicode.IsLetter(r) }
