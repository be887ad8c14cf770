package config

import (
	"fmt"
	"io/fs"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/xhit/go-str2duration/v2"
)

// Size is a number of bytes, written as 4096, 128MiB or 1.5GB.
type Size int64

// Decode implements envconfig.Decoder.
func (s *Size) Decode(text string) error {
	n, err := humanize.ParseBytes(text)
	// The parser drops commas, which would read a decimal comma's 1,5GB as 15GB.
	if err != nil || n > math.MaxInt64 || strings.Contains(text, ",") {
		return fmt.Errorf("%q is not a size such as 4096, 128MiB or 1.5GB", text)
	}
	*s = Size(n)
	return nil
}

func (s Size) String() string { return humanize.IBytes(uint64(s)) }

// Age is a duration that may have days and weeks, such as 30d, 2w or 36h.
type Age time.Duration

var onlyMinutes = regexp.MustCompile(`^[\d.]+m$`)

// Decode implements envconfig.Decoder.
func (a *Age) Decode(text string) error {
	tidy := strings.ToLower(strings.Join(strings.Fields(text), ""))
	d, err := str2duration.ParseDuration(tidy)
	switch {
	case onlyMinutes.MatchString(tidy):
		return fmt.Errorf("%q could be minutes or months; write months in days, as in 180d, and minutes after hours, as in 0h30m", text)
	case err != nil || d <= 0:
		return fmt.Errorf("%q is not a length of time such as 30d, 2w or 36h", text)
	}
	*a = Age(d)
	return nil
}

func (a Age) String() string {
	if d, day := time.Duration(a), 24*time.Hour; d%day == 0 {
		return fmt.Sprintf("%dd", d/day)
	}
	return time.Duration(a).String()
}

// List is words between commas. Spaces around them, empty ones and repeats are dropped.
type List []string

// Decode implements envconfig.Decoder.
func (l *List) Decode(text string) error {
	*l = nil
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item != "" && !slices.Contains(*l, item) {
			*l = append(*l, item)
		}
	}
	if len(*l) == 0 {
		return fmt.Errorf("%q holds nothing but commas", text)
	}
	return nil
}

// Secret is text that is never printed. Convert it to a string to use it.
type Secret string

func (Secret) String() string { return "[secret]" }

// GoString hides the secret from %#v.
func (s Secret) GoString() string { return s.String() }

// MarshalText hides the secret from JSON.
func (s Secret) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// Pattern is a regular expression in Go's syntax.
type Pattern struct {
	Regexp *regexp.Regexp `ignored:"true"` // nil where the variable is unset
}

// Decode implements envconfig.Decoder.
func (p *Pattern) Decode(text string) (err error) {
	if p.Regexp, err = regexp.Compile(text); err != nil {
		return fmt.Errorf("%w (the syntax is RE2: no look-around and no back-references)", err)
	}
	return nil
}

// Zone is a time zone, such as UTC, Europe/Paris or Local.
type Zone struct {
	Location *time.Location `ignored:"true"` // nil where the variable is unset
}

// Decode implements envconfig.Decoder.
func (z *Zone) Decode(text string) (err error) {
	if strings.EqualFold(text, "UTC") {
		text = "UTC"
	}
	if z.Location, err = time.LoadLocation(text); err != nil {
		return fmt.Errorf("%q is not a time zone; use UTC, Local, or an IANA name in its own letter case, such as Europe/Paris", text)
	}
	return nil
}

// Mode is permission bits in octal, such as 0644.
type Mode fs.FileMode

// Decode implements envconfig.Decoder.
func (m *Mode) Decode(text string) error {
	n, err := strconv.ParseUint(text, 8, 9)
	if err != nil {
		return fmt.Errorf("%q is not permission bits in octal, such as 0644", text)
	}
	*m = Mode(n)
	return nil
}

var topicName = regexp.MustCompile(`^[a-zA-Z0-9._-]{1,249}$`)

// CheckTopics reports the first of a variable's topics that Kafka would refuse.
func (s *Scope) CheckTopics(name string, topics ...string) {
	for _, topic := range topics {
		if !topicName.MatchString(topic) || topic == "." || topic == ".." {
			s.Problem(name, fmt.Sprintf("%q is not a topic name; Kafka allows up to 249 letters, digits, '.', '_' and '-'", topic))
		}
	}
}
