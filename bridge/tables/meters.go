package tables

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"sluice/bridge/internal/keeper"
	"sluice/bridge/metrics"
)

type meters struct {
	keeper.TableMeters
	partitions   prometheus.Counter
	unregistered *prometheus.GaugeVec // by table
	tables       map[string]bool      // that it and Behind have
}

// newMeters registers none for a sink whose keeper only writes markers.
func newMeters(s Sink, m *metrics.Component) meters {
	if !s.Any() {
		return meters{}
	}
	m.Stages(stageRegister, stageMerge, stageExpire)
	member := prometheus.Labels{"member": s.Name}
	return meters{
		TableMeters:  keeper.NewTableMeters(s.Name, m),
		partitions:   m.CounterVec("table_partitions_added_total", "Directories that were registered as partitions.", "member").With(member),
		unregistered: m.GaugeVec("table_unregistered_directories", "Directories that are due in the table and not yet in it.", "member", "table").MustCurryWith(member),
		tables:       map[string]bool{},
	}
}

func (m meters) measure(tables map[table]*registration, failedMerges int) {
	m.FailedMerges.Set(float64(failedMerges))
	since, unregistered := map[string]time.Time{}, map[string]int{} // two topics may claim one name
	for t, r := range tables {
		since[t.name], unregistered[t.name] = earliest(since[t.name], r.behindSince()), unregistered[t.name]+len(r.pending)
	}
	for name, t := range since {
		m.tables[name] = true
		m.Behind.WithLabelValues(name).Set(age(t).Seconds())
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
	m.Behind.DeleteLabelValues(table)
	m.unregistered.DeleteLabelValues(table)
	delete(m.tables, table)
}

// reset is for a worker that is no longer the keeper.
func (m meters) reset() {
	if m.FailedMerges != nil {
		m.FailedMerges.Set(0)
	}
	for table := range m.tables {
		m.forget(table)
	}
}
