package mask

import "bytes"

var (
	// RFC 6750 allows only tokenStarts, but some issuers use more.
	tokenStarts = classOf(alnumChars + "-._~+/")
	tokenChars  = classOf(alnumChars + "-._~+/=|:!*$%@#")
	base64URL   = classOf(alnumChars + "-_")
	headerMarks = classOf(" \t\"':=[>,")
	punctuation = classOf(".:!")
)

const scheme = "bearer"

var schemeLetters = classOf("bearBEAR")

// nextBearerToken finds the token after the word Bearer.
func nextBearerToken(text []byte, from int) span {
	for word := indexScheme(text, from); word >= 0; word = indexScheme(text, word+len(scheme)) {
		if before := at(text, word-1); alnum[before] || before == '/' {
			continue
		}
		end := word + len(scheme)
		start := max(valueStart(text, end), spaces.end(text, end))
		if at(text, end) == '+' { // a form's space
			start++
		}
		if start > end && (followsAuthorization(text, word) || !isWord(text, start)) {
			if token := tokenAt(text, start); token.found() {
				return token
			}
		}
	}
	return span{}
}

// indexScheme finds the word in any letter case. It looks closer only where a byte at a stride of the word's length could be in it.
func indexScheme(text []byte, from int) int {
	for i := from + len(scheme) - 1; i < len(text); i += len(scheme) {
		if !schemeLetters[text[i]] {
			continue
		}
		for start := schemeLetters.startWithin(text, i, len(scheme)-1); start <= i; start++ {
			if text[start]|0x20 == scheme[0] && hasWord(text, start, scheme) {
				return start
			}
		}
	}
	return -1
}

func followsAuthorization(text []byte, i int) bool {
	const header, mostMarks = "authorization", 8
	return hasWord(text, headerMarks.startWithin(text, i, mostMarks)-len(header), header)
}

// isWord tells "Bearer token is missing" and a challenge's Bearer realm="api" from a token.
func isWord(text []byte, start int) bool {
	const longest = 16
	if !letters[at(text, start)] {
		return false
	}
	end := lower.endWithin(text, start+1, longest)
	next := at(text, end)
	return !tokenChars[next] || punctuation[next] && !tokenChars[at(text, end+1)] || next == '=' && at(text, end+1) == '"'
}

// nextAccessToken finds the value of access_token, under which OAuth2 sends a token in a URL, a form or JSON.
func nextAccessToken(text []byte, from int) span {
	for mark := index(text, from, '_'); mark >= 0; mark = index(text, mark+1, '_') {
		if at(text, mark-1)|0x20 != 's' || !hasWord(text, mark-len("access"), "access_token") {
			continue
		}
		end := mark + len("_token")
		if start := valueStart(text, end); start > end {
			if token := tokenAt(text, start); token.found() {
				return token
			}
		}
	}
	return span{}
}

// valueStart skips what stands between a key and its value, such as = or ": ". Without a : or =, it returns keyEnd.
func valueStart(text []byte, keyEnd int) int {
	sign := spaces.end(text, quotes.endWithin(text, keyEnd, 1))
	switch b := at(text, sign); {
	case b == '=' && sign == keyEnd: // a space after it ends an empty value
		return quotes.endWithin(text, sign+1, 1)
	case b == '=' || b == ':':
		return quotes.endWithin(text, spaces.end(text, sign+1), 1)
	}
	return keyEnd
}

func tokenAt(text []byte, start int) span {
	if !tokenStarts[at(text, start)] || hasWord(text, start, "HTTP/") { // the end of a request line
		return span{}
	}
	end := tokenChars.end(text, start)
	switch string(text[start:end]) {
	case "null", "true", "false", "-":
		return span{}
	}
	return span{start, end}
}

// nextJWT finds a JSON Web Token wherever it stands: three or more parts between dots, the first of which encodes {".
func nextJWT(text []byte, from int) span {
	const opening, shortestHeader = "eyJ", 16
	for last := index(text, from, 'J'); last >= 0; last = index(text, last+1, 'J') {
		start := last + 1 - len(opening)
		if start < from || !bytes.HasPrefix(text[start:], []byte(opening)) {
			continue
		}
		end, parts := base64URL.end(text, start), 1
		if end-start >= shortestHeader {
			for ; at(text, end) == '.' && (parts < 3 || base64URL[at(text, end+1)]); parts++ { // an unsigned one ends in its dot
				end = base64URL.end(text, end+1)
			}
		}
		if parts >= 3 {
			return span{start, end}
		}
		last = end - 1
	}
	return span{}
}
