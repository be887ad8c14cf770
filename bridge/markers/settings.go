// Package markers writes a file such as _SUCCESS into each time directory of a
// sink, once every source has passed the directory's end and all that they sent is stored.
package markers

import (
	"strings"
	"time"
	"unicode"

	"sluice/bridge/config"
	"sluice/offsets/positions"
)

// leastTimeout keeps a source that lives from looking silent between two of its records.
const leastTimeout = positions.Refresh * 3 / 2

// Settings are a sink's variables for done markers.
type Settings struct {
	Marker   string        `env:"DONE_MARKER" desc:"The name of the file that marks a time directory as complete, such as _SUCCESS. Unset, there are no markers."`
	Lateness time.Duration `env:"DONE_LATENESS" default:"1m" min:"0s" desc:"How far past a directory's end every source's watermark must be. It covers events that are logged late, and clocks that differ."`
	Timeout  time.Duration `env:"DONE_TIMEOUT" default:"0s" min:"0s" desc:"How long a silent source holds markers back, 15s or more. 0 is until it returns or is retired."`
	Interval time.Duration `env:"DONE_INTERVAL" default:"10s" min:"100ms" desc:"How often directories are examined for markers."`

	MinStoredPercent int `env:"DONE_MIN_STORED_PERCENT" default:"0" min:"0" desc:"The share of a directory's records that must be stored, and not dead letters, for it to be marked. With 100 the marker waits until each is replayed or deleted."`
}

// Check reports what is wrong with the settings themselves.
func (c Settings) Check(s *config.Scope) { c.CheckWith(s, false) }

// CheckWith is Check for a sink that may wait for complete directories without marking them.
func (c Settings) CheckWith(s *config.Scope, waits bool) {
	switch name := c.Marker; {
	case name == "":
		for _, variable := range []string{"DONE_LATENESS", "DONE_TIMEOUT", "DONE_INTERVAL", "DONE_MIN_STORED_PERCENT"} {
			if s.IsSet(variable) && !waits {
				s.Warn(variable, "has no effect without "+s.Key("DONE_MARKER"))
			}
		}
	case name[0] != '_' && name[0] != '.':
		s.Problem("DONE_MARKER", "is a file's name that must begin with _ or a dot, as _SUCCESS does, or jobs would read the marker as data")
	case strings.ContainsAny(name, "/:%") || strings.ContainsFunc(name, unicode.IsControl) || len(name) > 255,
		name == "." || name == ".." || name == "_sluice" || name == ".snapshot":
		s.Problem("DONE_MARKER", "must be a plain file name that is not reserved, such as _SUCCESS: no slash, colon or escape, and at most 255 bytes")
	}
	if c.MinStoredPercent > 100 {
		s.Problem("DONE_MIN_STORED_PERCENT", "is a percentage, from 0 to 100")
	}
	if c.Timeout > 0 && c.Timeout < leastTimeout {
		s.Problem("DONE_TIMEOUT", "must be 0, or "+leastTimeout.String()+" or more: an idle source shows life only every "+positions.Refresh.String())
	}
}

// Holder is a source that a directory waits for.
type Holder struct {
	Source    string    `json:"source"` // agent/source
	Watermark time.Time `json:"watermark,omitzero"`
	Seen      time.Time `json:"seen"`
}

// Holders returns the sources whose watermarks keep a directory that ends at
// some time open, and those that would but are retired or have timed out.
func (c Settings) Holders(sources []positions.Known, end, now time.Time) (holders []Holder, notWaitedFor []string) {
	for _, s := range sources {
		switch {
		case !s.Watermark.Before(end.Add(c.Lateness)):
		case s.Retired, c.Timeout > 0 && now.Sub(s.Seen) > c.Timeout:
			notWaitedFor = append(notWaitedFor, s.Label())
		default:
			holders = append(holders, Holder{s.Label(), s.Watermark, s.Seen})
		}
	}
	return holders, notWaitedFor
}
