package cli

import (
	"github.com/prometheus/client_golang/prometheus"

	"sluice/bridge/metrics"
)

// reloadResult is how a reload ended.
type reloadResult string

const (
	reloadApplied    reloadResult = "applied"
	reloadRefused    reloadResult = "refused"     // the old agent was never stopped
	reloadRolledBack reloadResult = "rolled_back" // the new agent could not start
)

// reloadMeters are the metrics that last as long as the process. Those of sources and sinks end with their agent.
type reloadMeters struct {
	reloads        *prometheus.CounterVec
	uncleanStops   prometheus.Counter
	lastSuccessful prometheus.Gauge
}

func newReloadMeters() *reloadMeters {
	m := &reloadMeters{
		reloads: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "sluice_config_reloads_total", Help: "Reloads, by their result.",
		}, []string{"result"}),
		uncleanStops: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "sluice_config_unclean_stops_total", Help: "Reloads in which a source stopped before Kafka had all that it held.",
		}),
		lastSuccessful: prometheus.NewGauge(prometheus.GaugeOpts{
			Name: "sluice_config_last_reload_successful", Help: "0 if the last reload was refused or rolled back, and else 1.",
		}),
	}
	for _, result := range []reloadResult{reloadApplied, reloadRefused, reloadRolledBack} {
		m.reloads.WithLabelValues(string(result))
	}
	m.lastSuccessful.Set(1)
	return m
}

// addTo shows the metrics among those of an agent that starts now.
func (m *reloadMeters) addTo(registry *metrics.Registry) {
	started := prometheus.NewGauge(prometheus.GaugeOpts{
		Name: "sluice_config_start_timestamp_seconds", Help: "When the running configuration started, and with it the counters of its sources and sinks.",
	})
	started.SetToCurrentTime()
	registry.Prometheus.MustRegister(m.reloads, m.uncleanStops, m.lastSuccessful, started)
}

func (m *reloadMeters) count(result reloadResult) {
	if result == reloadApplied {
		m.lastSuccessful.Set(1)
	} else {
		m.lastSuccessful.Set(0)
	}
	m.reloads.WithLabelValues(string(result)).Inc()
}
