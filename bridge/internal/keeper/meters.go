package keeper

import (
	"github.com/prometheus/client_golang/prometheus"

	"sluice/bridge/metrics"
)

// TableMeters are the metrics that the keepers of every kind of table have.
type TableMeters struct {
	MergeInputs, MergeOutputs, ExpiredFiles, ExpiredRecords prometheus.Counter

	FailedMerges prometheus.Gauge
	Behind       *prometheus.GaugeVec // by table
}

// NewTableMeters registers those of one sink.
func NewTableMeters(sink string, m *metrics.Component) TableMeters {
	member := prometheus.Labels{"member": sink}
	return TableMeters{
		MergeInputs:    m.CounterVec("merge_inputs_total", "Small files that were merged.", "member").With(member),
		MergeOutputs:   m.CounterVec("merge_outputs_total", "Files that merges made of them.", "member").With(member),
		ExpiredFiles:   m.CounterVec("expired_files_total", "Files that expired.", "member").With(member),
		ExpiredRecords: m.CounterVec("expired_records_total", "Records and dead letters in those files, where receipts had counted them.", "member").With(member),
		FailedMerges:   m.GaugeVec("merges_failing", "Complete directories, or Iceberg tables, whose merge failed at its last try.", "member").With(member),
		Behind:         m.GaugeVec("table_behind_seconds", "How long the oldest directory, column or file that the table lacks has been due.", "member", "table").MustCurryWith(member),
	}
}
