package markers

import (
	"context"
	"fmt"
	"time"

	"sluice/bridge/internal/keeper"
	"sluice/bridge/kafka"
	"sluice/bridge/metrics"
	"sluice/bridge/roster"
	"sluice/offsets/positions"
)

// outageGrace is the longest that sources get to show life again after an outage of Kafka, which silences them all.
const outageGrace = time.Minute

// observer reads from Kafka what says how far a sink is complete: its sources' watermarks, and its topics' ends.
type observer struct {
	sink    Sink
	kafka   *kafka.Cluster
	metrics *metrics.Component

	roster   positions.Follower
	rosterAt time.Time // when it was last read
	outageAt time.Time // the latest at which Kafka may have been away
}

func newObserver(sink Sink, cluster *kafka.Cluster, m *metrics.Component) observer {
	m.DiscrepancyKinds(positions.DiscrepancyLost)
	return observer{sink: sink, kafka: cluster, metrics: m}
}

// rules returns the sink's settings, without the time-out for silent sources just after an outage.
func (s *observer) rules(round keeper.Round) Settings {
	rules := s.sink.Settings
	if !round.Last && time.Since(s.outageAt) < min(rules.Timeout, outageGrace) {
		rules.Timeout = 0
	}
	return rules
}

// readSources returns those of the sink's topics, also the ones whose records the positions topic has lost.
func (s *observer) readSources(ctx context.Context, freshness positions.Freshness) ([]positions.Known, error) {
	snapshot, err := roster.Read(ctx, s.kafka, s.metrics.Log, &s.roster, freshness)
	if err != nil {
		return nil, err
	}
	sources, lost, err := s.sink.Awaited().Update(ctx, snapshot)
	if err != nil {
		return nil, err
	}
	if len(lost) > 0 {
		message := fmt.Sprintf("topic %s is gone or has lost the records of %d sources, such as %s. Done markers wait until each has written its record again; "+
			"`sluice status` lists them, and `sluice sources retire` gives one up", s.kafka.PositionsTopic, len(lost), lost[0])
		s.metrics.Log.Error().Msg(message)
		s.metrics.CountDiscrepancy(positions.DiscrepancyLost, message)
	}
	s.rosterAt = time.Now()
	return sources.All(), nil
}
