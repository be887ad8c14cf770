package markers

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kadm"

	"sluice/bridge/internal/keeper"
	"sluice/bridge/kafka"
	"sluice/bridge/metrics"
	"sluice/offsets"
	"sluice/offsets/positions"
	"sluice/sinks/ledger"
	"sluice/sinks/receipt"
)

// rosterRefresh is how often the step learns of new sources while no directory waits for them.
const rosterRefresh = 10 * time.Minute

// Step is the step of a sink's keeper that writes the markers. Two keepers
// at once do no harm: each has seen for itself that the data is there.
type Step struct {
	observer

	written, late  prometheus.Counter
	waiting, delay prometheus.Gauge

	tracker *tracker // nil while another worker is the keeper
}

// NewStep does not use the network.
func NewStep(sink Sink, cluster *kafka.Cluster, m *metrics.Component) *Step {
	return &Step{
		observer: newObserver(sink, cluster, m),
		written:  m.CounterVec("markers_written_total", "Directories that were marked done.", "member").WithLabelValues(sink.Name),
		late:     m.CounterVec("late_records_total", "Records stored in a directory that was marked done already.", "member").WithLabelValues(sink.Name),
		waiting:  m.GaugeVec("markers_waiting", "Directories past their end and lateness that have no marker yet.", "member").WithLabelValues(sink.Name),
		delay:    m.GaugeVec("marker_delay_seconds", "How long the oldest of those directories has waited.", "member").WithLabelValues(sink.Name),
	}
}

// Describe implements keeper.Step.
func (s *Step) Describe() (stage, heldUp string) {
	return "markers", fmt.Sprintf("the done markers of %s wait", s.sink.Root)
}

// Start implements keeper.Step.
func (s *Step) Start(ctx context.Context, feed *keeper.Feed) error {
	t, err := newTracker(s.sink)
	if err == nil {
		err = s.sink.Root.RemoveDrafts(ctx, s.sink.GroupID)
	}
	if err != nil {
		return err
	}
	t.feed, s.tracker = feed, t
	s.outageAt = time.Now() // an outage may be why this worker has started, or has got the partition
	return nil
}

// Add implements keeper.Step.
func (s *Step) Add(id ledger.ID, r receipt.Receipt) { s.tracker.add(id, r) }

// IsOpen reports whether a time directory has files that no marker counts yet.
func (s *Step) IsOpen(dir string) bool { return s.tracker.open[dir] != nil }

// Stop implements keeper.Step.
func (s *Step) Stop() {
	s.tracker, s.roster = nil, positions.Follower{}
	s.waiting.Set(0)
	s.delay.Set(0)
}

// Measure implements keeper.Step.
func (s *Step) Measure() {
	var waiting int
	var delay time.Duration
	for _, d := range s.tracker.open {
		if d.unmarked {
			waiting, delay = waiting+1, max(delay, time.Since(d.End.Add(s.sink.Lateness)))
		}
	}
	s.waiting.Set(float64(waiting))
	s.delay.Set(delay.Seconds())
}

// Run implements keeper.Step. It reads in this order: the sources' watermarks, the topics' ends,
// the group's offsets, the heads, the receipts. Each is then at least as new as the one before, so
// a directory that looks complete is complete, whatever the sources and workers do meanwhile.
func (s *Step) Run(ctx context.Context, round keeper.Round) error {
	if err := s.tracker.updateDead(ctx); err != nil {
		return err
	}
	var failures []error // one directory must not hold up the others
	now := time.Now()
	for _, d := range s.tracker.openDirectories() {
		if due := !now.Before(d.End.Add(s.sink.Lateness)); due && (!d.unmarked || d.held || s.sink.exempts(d)) {
			failures = append(failures, s.updateMarker(ctx, d, false))
		}
	}
	committed, err := s.findCommitted(ctx, round, now)
	if err != nil {
		s.outageAt = time.Now()
		return err
	}
	published, err := s.findPublished(ctx, committed)
	if err != nil {
		return err
	}
	for _, d := range published {
		failures = append(failures, s.updateMarker(ctx, d, true))
	}
	if err = cmp.Or(failures...); err == nil && !round.Last && time.Since(s.rosterAt) > rosterRefresh {
		_, err = s.readSources(ctx, positions.Stable)
	}
	return err
}

// findCommitted returns the unmarked directories whose records the consumer group has all committed.
// It leaves out those that are known to be complete and still have too many dead letters, or wait for another try to finish them.
func (s *Step) findCommitted(ctx context.Context, round keeper.Round, now time.Time) (committed []*Directory, err error) {
	unmarked := slices.DeleteFunc(s.tracker.openDirectories(), func(d *Directory) bool {
		return !d.unmarked || d.held && s.sink.HeldByDead(d) || now.Before(d.finishAt) && !round.Last
	})
	if round.KafkaErr != nil || len(unmarked) == 0 {
		return nil, round.KafkaErr
	}
	withoutEnds := slices.DeleteFunc(slices.Clone(unmarked), func(d *Directory) bool { return d.ends != nil })
	if err := s.noteTopicEnds(ctx, round, s.rules(round), withoutEnds, now); err != nil {
		return nil, err
	}
	commits, err := offsets.Committed(ctx, kadm.NewClient(round.Kafka), s.sink.GroupID)
	if err != nil {
		return nil, s.kafka.Explain(err)
	}
	var ends []*topicEnds
	for _, d := range unmarked {
		ends = append(ends, d.ends)
	}
	s.dropDeleted(ctx, round, ends, commits)
	for _, d := range unmarked {
		if d.ends == nil || time.Since(d.ends.deletedAt) < offsets.DeletionGrace {
			continue
		}
		if passed, outdated := d.ends.passedBy(commits, s.sink.Destinations); outdated {
			d.ends = nil
		} else if passed {
			committed = append(committed, d)
		}
	}
	return committed, nil
}

// noteTopicEnds gives the topics' present ends to those of the directories that no source holds back.
func (s *Step) noteTopicEnds(ctx context.Context, round keeper.Round, rules Settings, dirs []*Directory, now time.Time) error {
	if len(dirs) == 0 {
		return nil
	}
	sources, err := s.readSources(ctx, positions.Complete)
	if err != nil {
		return err
	}
	var ends *topicEnds
	for _, d := range dirs {
		holders, notWaitedFor := rules.Holders(sources, d.End, now)
		if len(holders) > 0 {
			continue
		}
		if ends == nil {
			if ends, err = s.readEnds(ctx, round); err != nil {
				return s.kafka.Explain(err)
			}
		}
		d.ends, d.notWaitedFor = ends, notWaitedFor
	}
	return nil
}

// findPublished returns those of the directories for which the sink has published all that it committed, and reads their last receipts.
func (s *Step) findPublished(ctx context.Context, dirs []*Directory) ([]*Directory, error) {
	if len(dirs) == 0 {
		return nil, nil
	}
	heads, err := s.tracker.findStaged(ctx)
	if err != nil {
		return nil, err
	}
	alone := len(s.sink.Destinations) == 1
	return slices.DeleteFunc(dirs, func(d *Directory) bool { return d.Staged || alone && !d.ends.reachedBy(heads) }), s.tracker.readAll(ctx)
}
