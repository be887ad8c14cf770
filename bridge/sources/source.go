// Package sources is what every source shares: its contract with the agent,
// and the way from an event through interceptors and routes into Kafka.
package sources

import (
	"context"

	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/bridge/config"
	"sluice/bridge/kafka"
	"sluice/bridge/metrics"
)

// Kind is one value of SLUICE_SOURCE_<NAME>_TYPE.
type Kind struct {
	Type string
	New  func() Settings

	// Transactional means that the source commits its events and positions in Kafka transactions.
	Transactional bool
}

// Settings is one source's variables. Its struct embeds Common.
type Settings interface {
	config.Settings

	// Shared returns the embedded Common.
	Shared() *Common

	// Probe is the source's part of `sluice check`. It looks at this machine only.
	Probe() []config.Finding

	// Open prepares the source without waiting for Kafka. An error, such as a
	// port in use, stops the agent at start.
	Open(rt Runtime) (Source, error)
}

// Runtime is what the agent gives a source.
type Runtime struct {
	Name         string
	AgentID      string
	Kafka        *kafka.Cluster
	Metrics      *metrics.Component
	Interceptors []Interceptor // this source's own, in order
	Memory       int64         // bytes that the source may hold, buffers of the Kafka client included
	Once         bool          // deliver what is there now, then return
	BesideSinks  bool          // the process has sinks too
}

// Source reads events and produces them to Kafka.
type Source interface {
	// Run is called once. It waits out every outage, and returns only after
	// stop has ended (or, with Runtime.Once, its input has) and it has flushed
	// what it holds. When abort ends it returns at once. An error means that
	// events were lost or that a single run is incomplete, and makes the agent exit 1.
	Run(stop, abort context.Context) error
}

// Interceptor changes or removes events before they are routed. It is safe for concurrent use.
type Interceptor interface {
	// Intercept may replace r.Value and edit r.Headers, but never writes into the
	// bytes of the value or of a header's value. It returns false to remove the event.
	Intercept(r *kgo.Record) (keep bool)
}

// InterceptorKind is one value of SLUICE_INTERCEPTOR_<NAME>_TYPE.
type InterceptorKind struct {
	Type string
	New  func() InterceptorSettings
}

// InterceptorSettings is one interceptor's variables.
type InterceptorSettings interface {
	config.Settings

	// Open makes the interceptor for one source, whose metrics it may add to.
	Open(name string, m *metrics.Component) Interceptor
}
