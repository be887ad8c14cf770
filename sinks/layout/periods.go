package layout

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Periods reads a layout's paths backwards: from a file to its time directory, and to when that ends.
// The time directory is the deepest level of the path with a time escape.
type Periods struct {
	pattern *regexp.Regexp // the directory, with a group for each time field
	letters []byte         // of those fields
	clock   clock
	finest  field
}

// field is one of those of a calendar and a clock, coarsest first.
type field int

const (
	yearField field = iota
	monthField
	dayField
	hourField
	minuteField
	secondField
)

// timeEscapes has the text of each time escape as a pattern, and the fields that it tells.
var timeEscapes = map[byte]struct {
	pattern  string
	from, to field
}{
	'Y': {`\d{4}`, yearField, yearField}, 'y': {`\d\d`, yearField, yearField},
	'm': {`\d\d`, monthField, monthField}, 'n': {`\d\d?`, monthField, monthField},
	'b': {`[A-Z][a-z]{2}`, monthField, monthField},
	'B': {`January|February|March|April|May|June|July|August|September|October|November|December`, monthField, monthField},
	'd': {`\d\d`, dayField, dayField}, 'e': {`\d\d?`, dayField, dayField}, 'j': {`\d{3}`, monthField, dayField},
	'D': {`\d\d/\d\d/\d\d`, yearField, dayField},
	'H': {`\d\d`, hourField, hourField}, 'k': {`\d\d?`, hourField, hourField},
	'I': {`\d\d`, hourField, hourField}, 'l': {`\d\d?`, hourField, hourField},
	'M': {`\d\d`, minuteField, minuteField}, 'S': {`\d\d`, secondField, secondField},
	's': {`\d+`, yearField, secondField},
	'c': {`\w{3} \w{3} \d\d? \d\d%3A\d\d%3A\d\d \d{4}`, yearField, secondField},
	// These tell no field, and need the one that they go with.
	'a': {`[A-Z][a-z]{2}`, dayField + 1, dayField}, 'A': {`[A-Z][a-z]{2,5}day`, dayField + 1, dayField},
	'p': {`[AP]M`, hourField + 1, hourField}, 'z': {`[-+]\d{4}`, dayField + 1, dayField},
}

// Periods fails where a directory's name does not tell one span of time.
func (l *Layout) Periods() (*Periods, error) {
	parts := l.timeLevels()
	if len(parts) == 0 {
		return nil, errors.New("the path has no time escape, so no directory is ever complete; add some, such as /%Y/%m/%d/%H")
	}
	if err := checkReadable(parts); err != nil {
		return nil, err
	}
	p := &Periods{clock: l.clock}
	var told [secondField + 1]bool
	var pattern strings.Builder
	for _, part := range parts {
		switch part.kind {
		case literal:
			pattern.WriteString(regexp.QuoteMeta(part.text))
		case timeField:
			e := timeEscapes[part.text[0]]
			pattern.WriteString("(" + e.pattern + ")")
			p.letters, p.finest = append(p.letters, part.text[0]), max(p.finest, e.to)
			for f := e.from; f <= e.to; f++ {
				told[f] = true
			}
		default:
			pattern.WriteString(`[^/]+`)
		}
	}
	if letters := string(p.letters); !strings.ContainsAny(letters, "pHksc") {
		told[hourField] = false // twelve hours come twice a day
	}
	if missing := slices.Index(told[:p.finest+1], false); missing >= 0 {
		what := []string{"year (%Y)", "month (%m)", "day (%d)", "hour (%H)", "minute (%M)"}[missing]
		return nil, fmt.Errorf("the path lacks the %s, so its directories come round again and are never complete; add it", what)
	}
	p.pattern = regexp.MustCompile("^" + pattern.String())
	return p, nil
}

// timeLevels returns the parts up to the slash that ends the time directory.
func (l *Layout) timeLevels() (levels []part) {
	timed := false
	for i, p := range l.parts {
		timed = timed || p.kind == timeField || p.kind == millis
		if before, _, ends := strings.Cut(p.text, "/"); timed && p.kind == literal && ends {
			levels, timed = append(slices.Clone(l.parts[:i]), part{kind: literal, text: before + "/"}), false
		}
	}
	return levels
}

// checkReadable refuses names that could be read in two ways.
func checkReadable(parts []part) error {
	loose := func(p part) bool {
		return p.kind != literal && (p.kind != timeField || strings.Contains("neklst", p.text))
	}
	var afterText, timeAfterText, looseInRun bool // within one level; a run is escapes with only digits between them
	for _, p := range parts {
		switch {
		case p.kind == millis:
			return errors.New("the path has a directory for each millisecond (%t); use a coarser escape")
		case p.kind == literal:
			looseInRun = looseInRun && strings.Trim(p.text, "0123456789") == ""
			if strings.Contains(p.text, "/") {
				afterText, timeAfterText = false, false
			}
		case loose(p) && looseInRun && p.kind == timeField, p.kind != timeField && timeAfterText:
			return errors.New("the time cannot be read back from the path's directories; give it a level of its own, with escapes of fixed width such as %m, %d and %H")
		case p.kind == timeField:
			timeAfterText, looseInRun = afterText, looseInRun || loose(p)
		default:
			if looseInRun && !afterText {
				return errors.New("the time cannot be read back from the path's directories; put a dash between it and the header")
			}
			afterText, looseInRun = true, true
		}
	}
	return nil
}

// Of returns the time directory of a file below the root, and the instant from which
// no event belongs in it. A file that another layout placed may have none.
func (p *Periods) Of(file string) (dir string, end time.Time, ok bool) {
	period, ok := p.PeriodOf(file)
	return period.Dir, period.End, ok
}

// Period is a time directory.
type Period struct {
	Dir        string // below the root
	Start, End time.Time
}

// PeriodOf is Of, with the start too: the end of the period before.
func (p *Periods) PeriodOf(file string) (Period, bool) {
	m := p.pattern.FindStringSubmatch(file)
	if m == nil {
		return Period{}, false
	}
	start, err := p.parse(m[1:])
	return Period{strings.TrimSuffix(m[0], "/"), lastReaches(start, p.clock.zone), lastReaches(p.next(start), p.clock.zone)}, err == nil
}

// parse returns the clock's reading at a directory's start, as if its zone were UTC.
func (p *Periods) parse(texts []string) (time.Time, error) {
	reference := time.Date(2006, 1, 2, 15, 4, 5, 0, time.UTC) // its text is the layout that reads an escape
	var layout, value []byte
	for i, letter := range p.letters {
		switch letter {
		case 's':
			seconds, err := strconv.ParseInt(texts[i], 10, 64)
			return reading(time.Unix(seconds, 0), p.clock.zone), err
		case 'z':
		default:
			layout, value = append(appendTime(layout, letter, reference), '|'), append(append(value, texts[i]...), '|')
		}
	}
	colons := strings.NewReplacer("%3A", ":")
	return time.Parse(colons.Replace(string(layout)), colons.Replace(string(value)))
}

// next returns the clock's reading at which the next directory starts.
func (p *Periods) next(start time.Time) time.Time {
	switch p.finest {
	case yearField:
		return start.AddDate(1, 0, 0)
	case monthField:
		return start.AddDate(0, 1, 0)
	}
	unit, round := [...]time.Duration{day, time.Hour, time.Minute, time.Second}[p.finest-dayField], p.clock.round
	if unit > round.unit {
		return start.Add(unit)
	}
	into := start.Sub(start.Truncate(round.cycle))
	return start.Add(min(round.step-into%round.step, round.cycle-into))
}

// reading returns what a zone's clocks show at an instant, as a time in UTC.
func reading(t time.Time, zone *time.Location) time.Time {
	_, offset := t.In(zone).Zone()
	return t.UTC().Add(time.Duration(offset) * time.Second)
}

// lastReaches returns the instant from which a zone's clocks never again show less than a reading.
// So an hour that the clocks repeat ends with its second run.
func lastReaches(shown time.Time, zone *time.Location) (last time.Time) {
	for _, near := range []time.Time{shown.Add(-day), shown.Add(day)} {
		change, _ := near.In(zone).ZoneBounds()
		for _, t := range []time.Time{shown.Add(near.Sub(reading(near, zone))), change} {
			if t.After(last) && reading(t.Add(-time.Second), zone).Before(shown) {
				last = t.UTC()
			}
		}
	}
	return last
}
