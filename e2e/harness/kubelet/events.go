package kubelet

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// cards are numbers that the card networks publish for tests.
var cards = []string{"4111111111111111", "5555 5555 5555 4444", "3782-822463-10005", "6011 1111 1111 1117"}

// maskedCard is what the mask interceptor leaves of one.
const maskedCard = "MASKED_CARD"

// message returns what a program logs as one event, and the card number in it, if there is one. The id makes it unique.
func message(random *rand.Rand, program, id int) (text, card string) {
	card = cards[random.IntN(len(cards))]
	switch kind := random.IntN(20); {
	case program%4 == 0 || kind < 8: // every fourth program is a web server, whose lines begin no trace
		return fmt.Sprintf(`10.0.0.%d - - [05/Mar/2024:10:00:00 +0000] "GET /item/%d HTTP/1.1" 200 5 "-" "curl/8"`, id%250, id), ""
	case kind < 13:
		return fmt.Sprintf("order %d was paid with %s, in \"café\"", id, card), card
	case kind < 14:
		return fmt.Sprintf("dump %d %s %s end", id, strings.Repeat("x", bufferSize-20), card), card
	case program%4 == 1:
		return fmt.Sprintf("ERROR order %d has failed\njava.lang.IllegalStateException: %s\n\tat shop.Till.pay(Till.java:41)\n\tat shop.Main.main(Main.java:7)\n"+
			"Caused by: java.io.IOException: no answer\n\tat shop.Bank.call(Bank.java:12)\n\t... 2 more", id, card), card
	case program%4 == 2:
		return fmt.Sprintf("ERROR:root:order %d\nTraceback (most recent call last):\n  File \"/app/till.py\", line 41, in pay\n    bank.call(card)\nValueError: %s was declined", id, card), card
	}
	return fmt.Sprintf("panic: order %d with %s\n\ngoroutine 1 [running]:\nmain.pay(...)\n\t/app/till.go:41\nmain.main()\n\t/app/main.go:7 +0x25", id, card), card
}

// bufferSize is where containerd and Docker cut a line.
const bufferSize = 16 << 10

// piece is one line of a log file.
type piece struct {
	text    string
	partial bool
	event   *Row // in an event's first piece
}

// cut divides an event as a runtime would, and also in the middle of its card number.
func cut(text, card string) (pieces []piece) {
	for line := range strings.SplitSeq(text, "\n") {
		for {
			end := min(len(line), bufferSize)
			if at := strings.Index(line, card); card != "" && at >= 0 {
				end = min(end, at+len(card)/2)
			}
			pieces = append(pieces, piece{text: line[:end], partial: end < len(line)})
			if line = line[end:]; line == "" {
				break
			}
		}
	}
	return pieces
}
