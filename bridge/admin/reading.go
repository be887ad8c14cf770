package admin

import (
	"strings"

	dto "github.com/prometheus/client_model/go"

	"sluice/bridge/metrics"
)

type componentKey struct {
	kind metrics.Kind
	name string
}

// reading is one component's metrics at one moment, added up over their labels.
type reading struct {
	Attempted   float64 `json:"attempted"`
	Delivered   float64 `json:"delivered"`
	Dropped     float64 `json:"dropped"`
	Errors      float64 `json:"errors"`
	Files       float64 `json:"files"`
	DeadLetters float64 `json:"deadLetters"`
	OffsetsLost float64 `json:"offsetsLost"`
	Lag         float64 `json:"lag"` // a sink's records, a file source's bytes
	HasLag      bool    `json:"hasLag"`
	LagSeconds  float64 `json:"lagSeconds"`
	HeldSeconds float64 `json:"heldSeconds"`
	Partitions  int     `json:"partitions"`
	LastCommit  float64 `json:"lastCommit"` // epoch seconds

	Tables []tableReading `json:"tables,omitempty"` // those that this worker keeps
}

type tableReading struct {
	Name          string  `json:"name"`
	BehindSeconds float64 `json:"behindSeconds"`
}

// throughput is the count from which the page computes a component's rate. For a sink it is the
// records taken: a sink delivers only when it rolls, which may be minutes apart.
func (r reading) throughput(kind metrics.Kind) float64 {
	if kind == metrics.Sink {
		return r.Attempted
	}
	return r.Delivered
}

// read takes the page's numbers from the metrics, so that the two cannot disagree.
func read(registry *metrics.Registry) map[componentKey]reading {
	families, _ := registry.Prometheus.Gather() // gives all it can; /metrics shows the error
	readings := map[componentKey]reading{}
	for _, family := range families {
		kind, name, _ := strings.Cut(strings.TrimPrefix(family.GetName(), "sluice_"), "_")
		for _, metric := range family.GetMetric() {
			for _, label := range metric.GetLabel() {
				if label.GetName() == kind {
					key := componentKey{metrics.Kind(kind), label.GetValue()}
					r := readings[key]
					r.add(name, metric.GetCounter().GetValue()+metric.GetGauge().GetValue())
					if name == "table_behind_seconds" {
						r.addTable(metric)
					}
					readings[key] = r
				}
			}
		}
	}
	return readings
}

func (r *reading) addTable(metric *dto.Metric) {
	for _, label := range metric.GetLabel() {
		if label.GetName() == "table" {
			r.Tables = append(r.Tables, tableReading{label.GetValue(), metric.GetGauge().GetValue()})
		}
	}
}

func (r *reading) add(name string, value float64) {
	switch name {
	case "events_attempted_total":
		r.Attempted += value
	case "events_delivered_total":
		r.Delivered += value
	case "events_dropped_total":
		r.Dropped += value
	case "errors_total":
		r.Errors += value
	case "files_total":
		r.Files += value
	case "dead_letters_total":
		r.DeadLetters += value
	case "offsets_lost_total":
		r.OffsetsLost += value
	case "backlog_bytes":
		r.Lag, r.HasLag = r.Lag+value, true
	case "lag_records":
		r.Lag, r.HasLag = r.Lag+value, true
		r.Partitions++
	case "lag_seconds":
		r.LagSeconds = max(r.LagSeconds, value)
	case "held_by_transaction_seconds":
		r.HeldSeconds = max(r.HeldSeconds, value)
	case "last_commit_timestamp_seconds":
		r.LastCommit = max(r.LastCommit, value)
	}
}
