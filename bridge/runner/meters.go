package runner

import (
	"github.com/prometheus/client_golang/prometheus"

	"sluice/bridge/metrics"
	"sluice/offsets"
	"sluice/sinks"
)

// The stages that a sink's errors are counted by.
const (
	stageKafka   = "kafka"   // reaching Kafka
	stageGroup   = "group"   // staying in the consumer group
	stageDeliver = "deliver" // a claim or a transaction, which is rolled back
	stageMember  = "member"  // one member of a group, which is suspended
	stageOffsets = "offsets" // offsets that were lost, repeated or moved by something else
	stageStalled = "stalled" // a partition has lag and makes no progress
)

// meters are a sink's metrics, beyond those of every component.
type meters struct {
	*metrics.Component
	batches, commits, rolls, lost           *prometheus.CounterVec
	rollbacks, files, bytes, dead, repeated prometheus.Counter
	rescued, fallbacks                      prometheus.Counter
	fromLeaders, fromFollowers              prometheus.Counter
	lagRecords, lagSeconds, held, memberUp  *prometheus.GaugeVec
	stalled                                 *prometheus.GaugeVec
	lastCommit                              prometheus.Gauge

	deadByTopic deadLetters
}

func newMeters(c *metrics.Component, members []sinks.Member) *meters {
	m := &meters{
		Component: c,
		batches:   c.CounterVec("batches_total", "Fetches: empty, short (it reached the end of the log) or full (more is waiting).", "size"),
		commits:   c.CounterVec("commits_total", "Transactions committed, by the member that took them.", "member"),
		rolls:     c.CounterVec("rolls_total", "Transactions ended, by what ended them.", "reason"),
		lost:      c.CounterVec("offsets_lost_total", "Offsets that Kafka removed: by retention or with their topic before they were read, or by truncation after.", "reason"),
		rollbacks: c.Counter("rollbacks_total", "Times that a partition went back to its head after an error."),
		files:     c.Counter("files_total", "Files published."),
		bytes:     c.Counter("stored_bytes_total", "Bytes published, after compression."),
		dead:      c.Counter("dead_letters_total", "Records stored as dead letters."),
		rescued:   c.Counter("rescued_rows_total", "Rows with a value that fits no column, and is stored in sluice_rescued."),
		repeated:  c.Counter("offsets_repeated_total", "Offsets found to be stored by two members of a group."),
		fallbacks: c.Counter("follower_fallbacks_total", "Times that a partition went back to its leader, since the replica in the worker's rack failed or lagged."),

		lagRecords: c.GaugeVec("lag_records", "Offsets between the committed one and the end of the log.", "topic", "partition"),
		lagSeconds: c.GaugeVec("lag_seconds", "Age of the oldest record that is not committed, by Kafka's timestamp.", "topic", "partition"),
		held:       c.GaugeVec("held_by_transaction_seconds", "How long a producer's open transaction has kept the partition from being read on.", "topic", "partition"),
		stalled:    c.GaugeVec("stalled_seconds", "How long a partition has had records to read or a commit under way, and has not moved.", "topic", "partition"),
		memberUp:   c.GaugeVec("member_up", "0 while a member of a group is suspended.", "member"),
		lastCommit: c.Gauge("last_commit_timestamp_seconds", "When a transaction was last committed; 0 before the first."),
	}
	fetched := c.CounterVec("fetched_bytes_total", "Bytes of batches fetched from Kafka, by the replica that gave them: leader or follower.", "replica")
	m.fromLeaders, m.fromFollowers = fetched.WithLabelValues("leader"), fetched.WithLabelValues("follower")
	c.Stages(stageKafka, stageGroup, stageDeliver, stageOffsets, stageStalled)
	c.DiscrepancyKinds(discrepancyPartitionGone)
	for _, kind := range sinks.DiscrepancyKinds() {
		c.DiscrepancyKinds(string(kind))
	}
	c.Drops(string(sinks.Retention))
	for _, size := range []string{"empty", "short", "full"} {
		m.batches.WithLabelValues(size)
	}
	for _, kind := range []sinks.NoteKind{sinks.Retention, sinks.Truncation} {
		m.lost.WithLabelValues(string(kind))
	}
	m.rolls.WithLabelValues(string(sinks.RollInterval))
	for _, member := range members {
		m.commits.WithLabelValues(member.Name)
		m.memberUp.WithLabelValues(member.Name).Set(1)
	}
	return m
}

func (m *meters) memberHealth(member string, err error) {
	if err != nil {
		m.memberUp.WithLabelValues(member).Set(0)
		m.Report(stageMember, err)
		return
	}
	m.memberUp.WithLabelValues(member).Set(1)
	m.Log.Info().Str("member", member).Msg("the member is back")
}

func (m *meters) fetched(bytes offsets.FetchedBytes) {
	m.fromLeaders.Add(float64(bytes.Leader))
	m.fromFollowers.Add(float64(bytes.Follower))
}

func (m *meters) followerFailed(key offsets.Key, err error) {
	m.fallbacks.Inc()
	m.Log.Info().Stringer("partition", key).Err(err).Msg("reading from the leader for a while, in place of the replica in this rack")
}

func (m *meters) committed(member string, result sinks.Result) {
	m.commits.WithLabelValues(member).Inc()
	m.Successes.Add(float64(result.Records))
	m.dead.Add(float64(result.Dead))
	m.rescued.Add(float64(result.Rescued))
	m.files.Add(float64(result.Files))
	m.bytes.Add(float64(result.Bytes))
	m.lastCommit.SetToCurrentTime()
}
