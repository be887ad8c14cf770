// Package timelayout reads times as logs and events write them.
package timelayout

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"sluice/internal/timezone"
)

// zoneMark stands in a form, and in a text, where the zone has been cut out.
const zoneMark = "\x00"

// Layout is a way of writing a time. The zero value reads none.
type Layout struct {
	name     string
	unit     time.Duration // of a count since 1970; 0 for a date
	forms    []string      // in package time's notation; the first that fits counts
	marked   []string      // with zoneMark, for the zones that package time cannot read
	yearless bool
}

// Decode implements envconfig.Decoder.
func (l *Layout) Decode(text string) error {
	*l = Layout{name: text}
	switch strings.ToLower(text) {
	case "unix":
		l.unit = time.Second
	case "unix_ms":
		l.unit = time.Millisecond
	case "unix_us":
		l.unit = time.Microsecond
	case "unix_ns":
		l.unit = time.Nanosecond
	case "iso8601", "rfc3339":
		for _, zone := range []string{"Z07:00", "", "Z0700", "Z07", " Z07:00", " Z0700", " Z07"} {
			l.forms = append(l.forms, "2006-01-02T15:04:05"+zone, "2006-01-02 15:04:05"+zone)
		}
		for _, between := range []string{"T", " ", "t"} {
			l.marked = append(l.marked, "2006-01-02"+between+"15:04:05"+zoneMark)
		}
	case "clf":
		l.forms = []string{"02/Jan/2006:15:04:05 -0700"}
		l.marked = []string{"02/Jan/2006:15:04:05" + zoneMark}
	default:
		return l.translate(text)
	}
	return nil
}

var (
	// Package time reads a fraction after the seconds unasked.
	shorthands = strings.NewReplacer("%%", "%%", "%F", "%Y-%m-%d", "%T.%f", "%H:%M:%S", "%T,%f", "%H:%M:%S",
		"%T", "%H:%M:%S", "%S.%f", "%S", "%S,%f", "%S",
		"%z %Z", "%z", "%z (%Z)", "%z", "%Z%z", "%z", "%:z", "%z", "%Z", "%z")
	zoneField  = regexp.MustCompile(` *Z0700`)
	layoutPart = regexp.MustCompile(`%-?.?|[^%]+`)
	// Package time has no quoting, and would read these as fields.
	fieldLike = regexp.MustCompile(`\d|Jan|Mon|MST|PM|pm`)
	escapes   = map[string]string{
		"%Y": "2006", "%y": "06", "%m": "01", "%-m": "1", "%b": "Jan", "%B": "January", "%d": "_2", "%-d": "_2", "%e": "_2",
		"%j": "002", "%a": "Mon", "%A": "Monday", "%H": "15", "%I": "03", "%-I": "3", "%p": "PM", "%M": "04", "%S": "05",
		"%z": "Z0700", "%%": "%",
	}
)

// translate turns strftime escapes into package time's notation.
func (l *Layout) translate(text string) error {
	var form strings.Builder
	seen := map[string]bool{}
	for _, part := range layoutPart.FindAllString(shorthands.Replace(text), -1) {
		field, known := escapes[part]
		switch {
		case known:
			seen[part[len(part)-1:]] = true
			form.WriteString(field)
		case part[0] == '%':
			return fmt.Errorf("%s cannot be read; the escapes are %%Y %%y %%m %%-m %%b %%B %%d %%e %%j %%a %%A %%H %%I %%-I %%p %%M %%S %%S.%%f %%z %%Z %%F %%T and %%%%", part)
		case fieldLike.MatchString(part):
			return fmt.Errorf("%q cannot stand in a layout; use escapes such as %%Y-%%m-%%d %%H:%%M:%%S, and keep fixed numbers and names outside the pattern's group", part)
		default:
			form.WriteString(part)
		}
	}
	month, day := seen["m"] || seen["b"] || seen["B"], seen["d"] || seen["e"]
	if !seen["j"] && (!month || !day) {
		return fmt.Errorf("%q has no month and day; use iso8601, clf, unix, unix_ms, unix_us, unix_ns, or escapes such as %%Y-%%m-%%d %%H:%%M:%%S", text)
	}
	if seen["I"] && !seen["p"] {
		return errors.New("%I needs %p to tell morning from afternoon; %H is the hour from 0 to 23")
	}
	l.yearless = !seen["Y"] && !seen["y"]
	l.forms = []string{form.String()}
	if seen["p"] {
		l.forms = append(l.forms, strings.Replace(form.String(), "PM", "pm", 1))
	}
	if seen["z"] {
		for _, f := range l.forms {
			l.forms = append(l.forms, strings.Replace(f, "Z0700", "Z07:00", 1))
			l.marked = append(l.marked, zoneField.ReplaceAllString(f, zoneMark))
		}
	}
	return nil
}

// String returns the layout as the user wrote it.
func (l *Layout) String() string { return l.name }

// Parse reads a time. One without a zone is in zone, and one without a year is near now.
func (l *Layout) Parse(text string, zone *time.Location, now time.Time) (time.Time, bool) {
	text = strings.TrimSpace(text)
	if l.unit != 0 {
		return sinceEpoch(text, l.unit)
	}
	if t, ok := l.parseAs(l.forms, text, zone, now); ok || l.marked == nil {
		return t, ok
	}
	for _, at := range slices.Backward(timezone.Candidates(text)) {
		if named, ok := timezone.Parse(text[at[0]:at[1]], zone, now); ok {
			if t, ok := l.parseAs(l.marked, strings.TrimRight(text[:at[0]], " ")+zoneMark+text[at[1]:], named, now); ok {
				return t, true
			}
		}
	}
	return time.Time{}, false
}

func (l *Layout) parseAs(forms []string, text string, zone *time.Location, now time.Time) (time.Time, bool) {
	for _, form := range forms {
		if l.yearless {
			if t, ok := ParseYearless(form, text, zone, now); ok {
				return t, true
			}
		} else if t, err := time.ParseInLocation(form, text, zone); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}

// ParseYearless reads a time whose layout, in package time's notation, has no
// year. As in Flume, it falls between 11 months before now and a month after.
func ParseYearless(form, text string, zone *time.Location, now time.Time) (time.Time, bool) {
	latest := now.AddDate(0, 1, 0)
	// Each year is tried as text, since leap days and offsets depend on it.
	for year := latest.In(zone).Year(); year >= latest.In(zone).Year()-1; year-- {
		t, err := time.ParseInLocation("2006 "+form, strconv.Itoa(year)+" "+text, zone)
		if err == nil && !t.After(latest) {
			return t, true
		}
	}
	return time.Time{}, false
}

// sinceEpoch reads a count of units, which may have a fraction. It refuses
// years past 9999, which come from a count in a smaller unit.
func sinceEpoch(text string, unit time.Duration) (time.Time, bool) {
	const lastSecond = 253402300799
	whole, fraction, _ := strings.Cut(text, ".")
	count, err := strconv.ParseUint(whole, 10, 63)
	var billionths uint64
	if err == nil && fraction != "" {
		billionths, err = strconv.ParseUint((fraction + "000000000")[:9], 10, 63)
	}
	perSecond := uint64(time.Second / unit)
	if err != nil || count/perSecond > lastSecond || strings.ContainsAny(fraction, "eE") {
		return time.Time{}, false
	}
	return time.Unix(int64(count/perSecond), int64(count%perSecond*uint64(unit)+billionths/perSecond)), true
}
