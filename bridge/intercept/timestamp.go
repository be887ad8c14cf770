package intercept

import (
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidwall/gjson"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/bridge/config"
	"sluice/bridge/metrics"
	"sluice/bridge/sources"
	"sluice/internal/prefilter"
	"sluice/internal/timelayout"
)

// maxTimeText is more than any layout needs, and bounds what is remembered and logged.
const maxTimeText = 128

var errNoTime = errors.New("the pattern, field or header was not found")

type timestampSettings struct {
	Header           string            `env:"HEADER" default:"timestamp" desc:"The header to set, in milliseconds since 1970. Paths use the one called timestamp."`
	PreserveExisting bool              `env:"PRESERVE_EXISTING" default:"false" desc:"Leave an event alone that has the header already."`
	Pattern          config.Pattern    `env:"PATTERN" desc:"Read the time from the body: the first group of the first match, or all of the match. With no PATTERN, JSON_FIELD or FROM_HEADER, the time is that of reading."`
	JSONField        string            `env:"JSON_FIELD" desc:"Read the time from this field of a JSON body. A dot leads into an object; a backslash before it makes it part of the name."`
	FromHeader       string            `env:"FROM_HEADER" desc:"Read the time from this header."`
	Layout           timelayout.Layout `env:"LAYOUT" default:"iso8601" desc:"How the time is written: iso8601, clf, unix, unix_ms, unix_us, unix_ns, or strftime escapes such as %d.%m.%Y %H:%M:%S."`
	TimeZone         config.Zone       `env:"TIME_ZONE" default:"UTC" desc:"The zone of a time that is written without one. It also says what an abbreviation such as CST or IST means."`
}

func (c *timestampSettings) Validate(s *config.Scope) {
	var from []string
	for _, name := range []string{"PATTERN", "JSON_FIELD", "FROM_HEADER"} {
		if s.IsSet(name) {
			from = append(from, name)
		}
	}
	if len(from) > 1 {
		s.Problem(from[1], "is set together with "+s.Key(from[0])+"; keep one of the two")
	}
	for _, name := range []string{"LAYOUT", "TIME_ZONE"} {
		if len(from) == 0 && s.IsSet(name) {
			s.Problem(name, "has no effect until "+s.Key("PATTERN")+", JSON_FIELD or FROM_HEADER says where the time is")
		}
	}
}

// stamp is a header's value and what it was made from. Neighbouring events
// mostly have the same time, so the last one is kept.
type stamp struct {
	text   string
	millis int64
	value  []byte
}

func newStamp(text string, millis int64) *stamp {
	return &stamp{text, millis, strconv.AppendInt(nil, millis, 10)}
}

func readAt(r *kgo.Record) time.Time {
	if r.Timestamp.IsZero() {
		return time.Now()
	}
	return r.Timestamp
}

func (c *timestampSettings) Open(name string, m *metrics.Component) sources.Interceptor {
	if c.Pattern.Regexp != nil || c.JSONField != "" || c.FromHeader != "" {
		return setter(c.Header, c.PreserveExisting, c.parser(name, m))
	}
	var last atomic.Pointer[stamp]
	return setter(c.Header, c.PreserveExisting, func(r *kgo.Record) []byte {
		s, millis := last.Load(), readAt(r).UnixMilli()
		if s == nil || s.millis != millis {
			s = newStamp("", millis)
			last.Store(s)
		}
		return s.value
	})
}

// parser returns the header's value for an event, or nil where it has no readable time.
func (c *timestampSettings) parser(name string, m *metrics.Component) func(*kgo.Record) []byte {
	var last atomic.Pointer[stamp]
	var warn sync.Once
	pattern, missed := prefilter.New(c.Pattern.Regexp), misses(name, "timestamp", m)
	miss := func(err error) {
		missed.Inc()
		warn.Do(func() {
			m.Log.Warn().Str("interceptor", name).Msgf("an event passes without a time of its own: %v; "+
				"sluice_source_interceptor_misses_total counts further ones", err)
		})
	}
	return func(r *kgo.Record) []byte {
		text := c.locate(r, pattern)
		if len(text) == 0 {
			miss(errNoTime)
			return nil
		}
		text = text[:min(len(text), maxTimeText)]
		if s := last.Load(); s != nil && s.text == string(text) {
			return s.value
		}
		t, ok := c.Layout.Parse(string(text), c.TimeZone.Location, readAt(r))
		if !ok {
			miss(fmt.Errorf("%q does not fit the LAYOUT %s", text, &c.Layout))
			return nil
		}
		s := newStamp(string(text), t.UnixMilli())
		last.Store(s)
		return s.value
	}
}

// locate returns the text of an event's time.
func (c *timestampSettings) locate(r *kgo.Record, pattern *prefilter.Regexp) []byte {
	switch {
	case c.JSONField != "":
		return []byte(gjson.GetBytes(r.Value, c.JSONField).String())
	case c.FromHeader != "":
		text, _ := valueOf(r, c.FromHeader)
		return text
	default:
		at := pattern.FindSubmatchIndex(r.Value)
		if len(at) > 2 {
			at = at[2:] // the first group
		}
		if at != nil && at[0] >= 0 {
			return r.Value[at[0]:at[1]]
		}
	}
	return nil
}
