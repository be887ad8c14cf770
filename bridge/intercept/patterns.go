package intercept

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/bridge/config"
	"sluice/bridge/metrics"
	"sluice/bridge/sources"
	"sluice/internal/prefilter"
)

type filterSettings struct {
	Pattern config.Pattern `env:"PATTERN" required:"true" desc:"What to look for, anywhere in the body."`
	Exclude bool           `env:"EXCLUDE" default:"false" desc:"Remove the events that match. Otherwise only they are kept."`
}

func (*filterSettings) Validate(*config.Scope) {}

func (c *filterSettings) Open(name string, m *metrics.Component) sources.Interceptor {
	removed := m.CounterVec("interceptor_removed_total", "Events that a filter removed.", "interceptor")
	return filter{prefilter.New(c.Pattern.Regexp), c.Exclude, removed.WithLabelValues(name)}
}

type filter struct {
	pattern *prefilter.Regexp
	exclude bool
	removed prometheus.Counter
}

func (f filter) Intercept(r *kgo.Record) bool {
	keep := f.pattern.Match(r.Value) != f.exclude
	if !keep {
		f.removed.Inc()
	}
	return keep
}

// misses returns the counter of events in which an interceptor did not find what it reads.
// It publishes the interceptor's type too, as a miss is normal for an extractor and a fault for a time.
func misses(name, typ string, m *metrics.Component) prometheus.Counter {
	m.GaugeVec("interceptor_info", "Always 1. It gives the type of each interceptor that counts misses.", "interceptor", "type").WithLabelValues(name, typ).Set(1)
	return m.CounterVec("interceptor_misses_total",
		"Events that passed unchanged because an interceptor found no match or no time in them.", "interceptor").WithLabelValues(name)
}

type extractorSettings struct {
	Pattern    config.Pattern `env:"PATTERN" required:"true" desc:"What to look for in the body, or in FROM_HEADER. The groups of the first match become headers."`
	Headers    config.List    `env:"HEADERS" desc:"The headers for the first group, the second and so on. Without it, each named group, (?<name>...), sets the header of its name."`
	FromHeader string         `env:"FROM_HEADER" desc:"Read this header in place of the body. An event without it passes unchanged."`
}

func (c *extractorSettings) Validate(s *config.Scope) {
	re := c.Pattern.Regexp
	switch {
	case re == nil:
	case len(c.Headers) > re.NumSubexp():
		s.Problem("HEADERS", fmt.Sprintf("names %d headers, but the pattern has %d groups in parentheses", len(c.Headers), re.NumSubexp()))
	case len(c.Headers) == 0:
		c.Headers = re.SubexpNames()[1:]
		if strings.Join(c.Headers, "") == "" {
			s.Problem("HEADERS", "is required unless the pattern has named groups, such as (?<level>[A-Z]+)")
		}
	}
}

func (c *extractorSettings) Open(name string, m *metrics.Component) sources.Interceptor {
	pattern, missed := prefilter.New(c.Pattern.Regexp), misses(name, "regex_extractor", m)
	return edit(func(r *kgo.Record) {
		text, found := r.Value, true
		if c.FromHeader != "" {
			text, found = valueOf(r, c.FromHeader)
		}
		at := pattern.FindSubmatchIndex(text)
		if !found || at == nil {
			missed.Inc()
			return
		}
		for i, header := range c.Headers {
			if start, end := at[2*i+2], at[2*i+3]; header != "" && start >= 0 {
				set(r, header, text[start:end:end])
			}
		}
	})
}

type replaceSettings struct {
	Pattern     config.Pattern `env:"PATTERN" required:"true" desc:"What to replace, wherever it is in the body."`
	Replacement string         `env:"REPLACEMENT" verbatim:"true" desc:"What to put in its place; nothing if unset. ${1} or ${name} is a group, and $$ a dollar sign."`
}

var groupReference = regexp.MustCompile(`\$(?:\$|\{([\pL\p{Nd}_]+)\}|([\pL\p{Nd}_]+))`)

// Validate refuses a reference to no group, which would be replaced by nothing.
// The usual one is $1x: the group named "1x", not group 1 and an x.
func (c *replaceSettings) Validate(s *config.Scope) {
	re := c.Pattern.Regexp
	if re == nil {
		return
	}
	groups := slices.Clone(re.SubexpNames())
	for i := range re.NumSubexp() + 1 {
		groups = append(groups, strconv.Itoa(i))
	}
	for _, ref := range groupReference.FindAllStringSubmatch(c.Replacement, -1) {
		if ref[0] != "$$" && !slices.Contains(groups, ref[1]+ref[2]) {
			s.Problem("REPLACEMENT", ref[0]+" names no group of the pattern; write ${1} for group 1 before a letter, digit or '_', and $$ for a dollar sign")
		}
	}
}

func (c *replaceSettings) Open(string, *metrics.Component) sources.Interceptor {
	re, replacement := c.Pattern.Regexp, []byte(c.Replacement)
	pattern := prefilter.New(re)
	return edit(func(r *kgo.Record) {
		if pattern.Match(r.Value) { // ReplaceAll would copy a body without a match too
			r.Value = re.ReplaceAll(r.Value, replacement)
			if r.Value == nil {
				r.Value = []byte{} // to Kafka, nil is a tombstone
			}
		}
	})
}
