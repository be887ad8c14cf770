package mask

import "bytes"

var nameChars = classOf(alnumChars + "_")

func nextIPv4(text []byte, from int) span {
	for dot := index(text, from, '.'); dot >= 0; dot = index(text, dot+1, '.') {
		if !digits[at(text, dot+1)] {
			continue
		}
		start := digits.startWithin(text, dot, 4)
		if end := ipv4End(text, start); end > 0 && start >= from && !isVersion(text, start, end) {
			return span{start, end}
		}
	}
	return span{}
}

// ipv4End returns the end of the four numbers that begin at start, or 0 if there are fewer or more.
func ipv4End(text []byte, start int) int {
	end := start - 1
	for part := range 4 {
		if part > 0 && at(text, end) != '.' {
			return 0
		}
		first := end + 1
		if end = digits.endWithin(text, first, 4); end == first || end-first > 3 || decimal(text[first:end]) > 255 {
			return 0
		}
	}
	if at(text, end) == '.' && digits[at(text, end+1)] {
		return 0
	}
	return end
}

// isVersion knows 1.2.3.4.5, v1.2.3.4, 1.2.3.4b and a user agent's Chrome/120.0.0.0.
func isVersion(text []byte, start, end int) bool {
	const longestProduct = 32
	switch before := at(text, start-1); {
	case letters[at(text, end)], isFraction(text, start):
		return true
	case before == 'v' || before == 'V':
		return !letters[at(text, start-2)]
	case before == '/' && at(text, end) != ':': // with a port, it is Java's host/address:port
		product := letters.startWithin(text, start-1, longestProduct)
		return upper[text[product]] && lower[at(text, start-2)] && (at(text, product-1) == ' ' || at(text, product-1) == '"')
	}
	return false
}

func nextIPv6(text []byte, from int) span {
	for colon := index(text, from, ':'); colon >= 0; colon = index(text, colon+1, ':') {
		start := hexDigits.startWithin(text, colon, 4)
		if start < from || nameChars[at(text, start-1)] || start == colon && at(text, colon+1) != ':' {
			continue
		}
		if end := ipv6End(text, start); end > 0 {
			return span{start, end}
		}
	}
	return span{}
}

// ipv6End returns the end of the address that begins at start, or 0. It stops before a port.
func ipv6End(text []byte, start int) int {
	end, groups, allPairs, compressed := start, 0, true, false
	for groups < 8 {
		next := end
		if !compressed && at(text, end) == ':' && at(text, end+1) == ':' {
			compressed, next, end = true, end+2, end+2
			groups++
		} else if end > start {
			if at(text, end) != ':' {
				break
			}
			next++
		}
		groupEnd := hexDigits.endWithin(text, next, 4)
		if at(text, groupEnd) == '.' {
			if tail := ipv4End(text, next); tail > 0 {
				end, groups, allPairs = tail, groups+2, false
				break
			}
		}
		if groupEnd == next || alnum[at(text, groupEnd)] {
			break
		}
		end, groups, allPairs = groupEnd, groups+1, allPairs && groupEnd-next == 2
	}
	if compressed && !nameChars[at(text, end)] && isLikelyAddress(text[start:end], groups-1) ||
		!compressed && groups >= 8 && !allPairs { // pairs are hardware addresses and fingerprints
		return end
	}
	return 0
}

// isLikelyAddress tells an address with :: from program text that has the same form, such as Face::add and a[1::2].
func isLikelyAddress(address []byte, groups int) bool {
	return string(address) == "::1" || bytes.ContainsAny(address, digitChars) && (groups >= 3 || bytes.IndexByte(address, ':') == 4)
}
