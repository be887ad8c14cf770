package intercept

import (
	"fmt"
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/bridge/config"
	"sluice/bridge/intercept/internal/mask"
	"sluice/bridge/metrics"
	"sluice/bridge/sources"
)

type maskSettings struct {
	Kinds config.List `env:"KINDS" default:"card,email,ip,bearer" desc:"What to replace in the body: card numbers, e-mail addresses, IP addresses, bearer tokens. Headers are left as they are."`

	kinds []mask.Kind
}

func (c *maskSettings) Validate(s *config.Scope) {
	for _, name := range c.Kinds {
		kind := slices.Index(mask.Names[:], strings.ToLower(name))
		if kind < 0 {
			s.Problem("KINDS", fmt.Sprintf("%q is not one of %s; put commas between several", name, strings.Join(mask.Names[:], ", ")))
			continue
		}
		c.kinds = append(c.kinds, mask.Kind(kind))
	}
}

func (c *maskSettings) Open(name string, m *metrics.Component) sources.Interceptor {
	total := m.CounterVec("interceptor_masked_total", "Values that a mask replaced.", "interceptor", "kind")
	var counters [len(mask.Names)]prometheus.Counter
	for _, kind := range c.kinds {
		counters[kind] = total.WithLabelValues(name, mask.Names[kind])
	}
	masker := mask.New(c.kinds...)
	return edit(func(r *kgo.Record) {
		var counts mask.Counts
		r.Value, counts = masker.Mask(r.Value)
		for kind, count := range counts {
			if count > 0 {
				counters[kind].Add(float64(count))
			}
		}
	})
}
