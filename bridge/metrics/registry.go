// Package metrics is how components show what they do: counters, rate-limited
// error messages, and whether they are ready.
package metrics

import (
	"slices"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"
)

// Kind is a class of component. It is the second word of its metrics' names,
// and the label that holds the component's name.
type Kind string

// The kinds of component.
const (
	Source Kind = "source"
	Sink   Kind = "sink"
)

// Registry holds one agent's components and their metrics.
type Registry struct {
	Prometheus *prometheus.Registry

	log        zerolog.Logger
	mu         sync.Mutex
	components []*Component
}

// NewRegistry returns an empty registry whose components write to log.
func NewRegistry(log zerolog.Logger) *Registry {
	return &Registry{Prometheus: prometheus.NewRegistry(), log: log}
}

// Add registers a source, or a sink or sink group, with the topics that it writes or reads.
func (r *Registry) Add(kind Kind, name, typ string, topics []string) *Component {
	c := &Component{
		Kind: kind, Name: name, Type: typ, Topics: topics,
		Log:      r.log.With().Str(string(kind), name).Logger(),
		registry: r.Prometheus,
		stages:   map[stageKey]*stage{},

		discrepancies: map[string]Discrepancy{},
	}
	c.Attempts = c.Counter("events_attempted_total", "Events taken in, again after each rollback.")
	c.Successes = c.Counter("events_delivered_total", "Events that Kafka acknowledged to a source, or that a sink published.")
	c.errors = c.CounterVec("errors_total", "Errors, by the stage that met them.", "stage")
	c.drops = c.CounterVec("events_dropped_total", "Events that were not delivered and will not be retried, by reason.", "reason")
	c.discrepancyCounts = c.CounterVec("discrepancies_total", "Times that a position, a file or a topic was found other than sluice left it, by kind.", "kind")
	c.GaugeFunc("ready", "1 while nothing keeps the component from working.", func() float64 {
		if len(c.Status().Missing) > 0 {
			return 0
		}
		return 1
	})
	r.mu.Lock()
	defer r.mu.Unlock()
	r.components = append(r.components, c)
	return c
}

// Components returns every component, in the order added.
func (r *Registry) Components() []*Component {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.components)
}
