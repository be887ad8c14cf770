package tables

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"sluice/bridge/metrics"
)

type meters struct {
	partitions, mergeInputs, mergeOutputs, expiredFiles, expiredRecords prometheus.Counter

	failedMerges         prometheus.Gauge
	behind, unregistered *prometheus.GaugeVec // by table
	tables               map[string]bool      // that those have
}

// newMeters registers none for a sink whose keeper only writes markers.
func newMeters(s Sink, m *metrics.Component) meters {
	if !s.Any() {
		return meters{}
	}
	m.Stages(stageRegister, stageMerge, stageExpire)
	member := prometheus.Labels{"member": s.Name}
	return meters{
		partitions:     m.CounterVec("table_partitions_added_total", "Directories that were registered as partitions.", "member").With(member),
		mergeInputs:    m.CounterVec("merge_inputs_total", "Small files that were merged.", "member").With(member),
		mergeOutputs:   m.CounterVec("merge_outputs_total", "Files that merges made of them.", "member").With(member),
		expiredFiles:   m.CounterVec("expired_files_total", "Files that expired.", "member").With(member),
		expiredRecords: m.CounterVec("expired_records_total", "Records and dead letters in those files, where receipts had counted them.", "member").With(member),
		failedMerges:   m.GaugeVec("merges_failing", "Complete directories whose merge failed at its last try.", "member").With(member),
		behind:         m.GaugeVec("table_behind_seconds", "How long the oldest directory or column that the table lacks has been due.", "member", "table").MustCurryWith(member),
		unregistered:   m.GaugeVec("table_unregistered_directories", "Directories that are due in the table and not yet in it.", "member", "table").MustCurryWith(member),
		tables:         map[string]bool{},
	}
}

func (m meters) measure(tables map[table]*registration, failedMerges int) {
	m.failedMerges.Set(float64(failedMerges))
	since, unregistered := map[string]time.Time{}, map[string]int{} // two topics may claim one name
	for t, r := range tables {
		since[t.name], unregistered[t.name] = earliest(since[t.name], r.behindSince()), unregistered[t.name]+len(r.pending)
	}
	for name, t := range since {
		m.tables[name] = true
		m.behind.WithLabelValues(name).Set(age(t).Seconds())
		m.unregistered.WithLabelValues(name).Set(float64(unregistered[name]))
	}
}

// behindSince is zero for a table that is not known to lack anything. New files mostly have no new columns, so they count only after a failure.
func (r *registration) behindSince() (since time.Time) {
	if since = r.refusedAt; !r.failedAt.IsZero() {
		since = earliest(since, r.newFilesAt)
	}
	for _, due := range r.pending {
		since = earliest(since, due)
	}
	return since
}

// age is 0 for the zero time.
func age(t time.Time) time.Duration {
	if t.IsZero() {
		return 0
	}
	return max(time.Since(t), 0)
}

func (m meters) forget(table string) {
	m.behind.DeleteLabelValues(table)
	m.unregistered.DeleteLabelValues(table)
	delete(m.tables, table)
}

// reset is for a worker that is no longer the keeper.
func (m meters) reset() {
	if m.failedMerges != nil {
		m.failedMerges.Set(0)
	}
	for table := range m.tables {
		m.forget(table)
	}
}
