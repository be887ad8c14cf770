package iceberg

import (
	"github.com/prometheus/client_golang/prometheus"

	"sluice/bridge/internal/keeper"
	"sluice/bridge/metrics"
	"sluice/internal/iceberg/batches"
	"sluice/internal/iceberg/catalog"
)

type meters struct {
	keeper.TableMeters
	snapshots, records prometheus.Counter
	waiting, complete  *prometheus.GaugeVec // by table
}

func newMeters(sink string, m *metrics.Component) meters {
	member := prometheus.Labels{"member": sink}
	return meters{
		TableMeters: keeper.NewTableMeters(sink, m),
		snapshots:   m.CounterVec("iceberg_snapshots_total", "Snapshots that were committed to Iceberg tables.", "member").With(member),
		records:     m.CounterVec("iceberg_records_total", "Records that those added.", "member").With(member),
		waiting:     m.GaugeVec("iceberg_waiting_files", "Files that are stored and not yet in the table.", "member", "table").MustCurryWith(member),
		complete: m.GaugeVec("iceberg_complete_timestamp_seconds", "The time through which the table says that it is complete, or 0.",
			"member", "table").MustCurryWith(member),
	}
}

func (m meters) count(o batches.Outcome) {
	m.snapshots.Inc()
	m.records.Add(float64(o.Records))
	m.MergeInputs.Add(float64(o.MergeInputs))
	m.MergeOutputs.Add(float64(o.MergeOutputs))
	m.ExpiredFiles.Add(float64(o.ExpiredFiles))
	m.ExpiredRecords.Add(float64(o.ExpiredRecords))
}

func (m meters) measure(tables map[catalog.Ref]*keptTable, b *backlog) {
	failed := 0
	for ref, t := range tables {
		waiting := b.waiting(ref)
		m.Behind.WithLabelValues(ref.Name).Set(waiting.age().Seconds())
		m.waiting.WithLabelValues(ref.Name).Set(float64(waiting.files))
		m.complete.WithLabelValues(ref.Name).Set(float64(max(t.complete.Unix(), 0)))
		if t.mergeFails {
			failed++
		}
	}
	m.FailedMerges.Set(float64(failed))
}

// reset is for a worker that is no longer the keeper.
func (m meters) reset(tables map[catalog.Ref]*keptTable) {
	m.FailedMerges.Set(0)
	for ref := range tables {
		for _, gauges := range []*prometheus.GaugeVec{m.Behind, m.waiting, m.complete} {
			gauges.DeleteLabelValues(ref.Name)
		}
	}
}
