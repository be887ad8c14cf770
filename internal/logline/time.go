package logline

import (
	"strings"
	"time"
)

const accessLayout = "02/Jan/2006:15:04:05 -0700"

// accessTime reads an access log's time as milliseconds since 1970. It also takes a fraction of a second,
// and ISO 8601 as nginx's $time_iso8601 has it.
func accessTime(text string) (millis int64, valid bool) {
	if millis, valid = usualTime(text); valid {
		return millis, true
	}
	layout := accessLayout
	if len(text) > 4 && text[4] == '-' {
		layout = time.RFC3339
	}
	t, err := time.ParseInLocation(layout, text, time.UTC)
	return t.UnixMilli(), err == nil
}

// usualTime is a faster time.Parse for accessLayout. It leaves all that is unusual to time.Parse.
func usualTime(text string) (millis int64, valid bool) {
	if len(text) != len(accessLayout) || text[2] != '/' || text[6] != '/' ||
		text[11] != ':' || text[14] != ':' || text[17] != ':' || text[20] != ' ' || text[21] != '+' && text[21] != '-' {
		return 0, false
	}
	month := strings.Index("JanFebMarAprMayJunJulAugSepOctNovDec", text[3:6])
	valid = month%3 == 0
	number := func(from, to int, most int64) int {
		n, isNumber := digits(text[from:to])
		valid = valid && isNumber && n <= most
		return int(n)
	}
	day := number(0, 2, 31)
	t := time.Date(number(7, 11, 9999), time.Month(month/3+1), day, number(12, 14, 23), number(15, 17, 59), number(18, 20, 59), 0, time.UTC)
	offset := time.Duration(number(22, 24, 23)*60+number(24, 26, 59)) * time.Minute
	if text[21] == '-' {
		offset = -offset
	}
	return t.UnixMilli() - offset.Milliseconds(), valid && day > 0 && (day <= 28 || t.Day() == day)
}

// digits reads a number without a sign. More than 18 digits may overflow.
func digits(text string) (n int64, valid bool) {
	for i := range len(text) {
		if text[i]-'0' > 9 {
			return 0, false
		}
		n = n*10 + int64(text[i]-'0')
	}
	return n, text != ""
}
