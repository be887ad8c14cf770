package mask

import "slices"

const (
	shortestCard = 13
	longestCard  = 19
	// shortestHexID is the length of MongoDB's ids. Those of traces, commits and containers are longer.
	shortestHexID = 24
)

var (
	cardSeparators = classOf(" -+") // a form writes a space as +
	cardChars      = classOf(digitChars + " -+")
)

// issuers has the ranges of a number's first four digits, and the lengths that are issued in them.
// One number in ten passes Luhn's check. This keeps out most others, and every time since 1970 in any unit.
var issuers = []struct {
	first, last int
	lengths     []int
}{
	{2200, 2204, []int{16, 17, 18, 19}}, // Mir
	{2221, 2720, []int{16}},             // Mastercard
	{3000, 3059, []int{14, 16}},         // Diners Club
	{3400, 3499, []int{15}},             // American Express
	{3528, 3589, []int{16, 17, 18, 19}}, // JCB
	{3600, 3699, []int{14, 16}},         // Diners Club
	{3700, 3799, []int{15}},             // American Express
	{3800, 3999, []int{14, 16}},         // Diners Club
	{4000, 4999, []int{13, 16, 19}},     // Visa
	{5000, 5099, []int{16, 17, 18, 19}}, // Maestro
	{5100, 5599, []int{16}},             // Mastercard
	{5600, 6999, []int{16, 17, 18, 19}}, // Maestro, Discover, UnionPay, RuPay
	{8100, 8299, []int{16}},             // UnionPay, RuPay
	{9792, 9792, []int{16}},             // Troy
}

func nextCard(text []byte, from int) span {
	for i := from; i+shortestCard <= len(text); {
		// Looking back from where the shortest card would end skips most bytes.
		if start := cardChars.startWithin(text, i+shortestCard, shortestCard); start > i {
			i = start
			continue
		}
		if end := cardEnd(text, i); end > 0 {
			// Among other groups of four digits, it may be a later stretch that is the card.
			for later := i + 1; later < end; later++ {
				end = max(end, cardEnd(text, later))
			}
			return span{i, end}
		}
		i = digits.end(text, i) + 1
	}
	return span{}
}

// cardEnd returns the end of the card number that begins at start, or 0.
func cardEnd(text []byte, start int) int {
	if digits[at(text, start-1)] {
		return 0
	}
	switch end := digits.endWithin(text, start, longestCard+1); {
	case end-start == 4:
		return groupedCardEnd(text, start)
	case isCard(text[start:end]) && !isFraction(text, start) && !isInHexID(text, start, end):
		return end
	}
	return 0
}

// groupedCardEnd reads groups as they are printed: fours with a shorter last one, or 4-6-5 and 4-6-4.
func groupedCardEnd(text []byte, start int) (cardEnd int) {
	var buffer [longestCard]byte
	number := append(buffer[:0], text[start:start+4]...)
	for end := start + 4; cardSeparators[at(text, end)]; {
		group := text[end+1 : digits.endWithin(text, end+1, 7)]
		fits := len(group) <= 4 || len(number) == 4 && len(group) == 6 || len(number) == 10 && len(group) == 5
		if len(group) == 0 || !fits || len(number)+len(group) > longestCard {
			break
		}
		number, end = append(number, group...), end+1+len(group)
		if isCard(number) {
			cardEnd = end
		}
		if len(group) < 4 || len(number) > 12 && len(number) != 16 {
			break
		}
	}
	return cardEnd
}

func isFraction(text []byte, start int) bool {
	return at(text, start-1) == '.' && digits[at(text, start-2)]
}

func isInHexID(text []byte, start, end int) bool {
	return hexDigits.endWithin(text, end, shortestHexID)-hexDigits.startWithin(text, start, shortestHexID) >= shortestHexID
}

func isCard(number []byte) bool {
	if len(number) < shortestCard {
		return false
	}
	prefix := decimal(number[:4])
	for _, issuer := range issuers {
		if prefix <= issuer.last {
			return prefix >= issuer.first && slices.Contains(issuer.lengths, len(number)) && passesLuhn(number)
		}
	}
	return false
}

func passesLuhn(number []byte) bool {
	sum := 0
	for i, digit := range number {
		value := int(digit - '0')
		if (len(number)-i)%2 == 0 {
			value = value*2%10 + value/5
		}
		sum += value
	}
	return sum%10 == 0
}

func decimal(number []byte) (value int) {
	for _, digit := range number {
		value = value*10 + int(digit-'0')
	}
	return value
}
