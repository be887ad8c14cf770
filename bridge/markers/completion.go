package markers

import (
	"context"
	"slices"
	"time"

	"sluice/bridge/internal/keeper"
	"sluice/bridge/kafka"
	"sluice/bridge/metrics"
	"sluice/offsets"
	"sluice/offsets/positions"
)

// mostProbes bounds those that wait for the workers. With more rounds than that to a transaction, Through moves in larger steps.
const mostProbes = 16

// Completion finds the time through which a sink is complete, by the rule of the done markers. It is for a
// destination without time directories. A keeper makes one when it starts, and calls it from its rounds.
type Completion struct {
	observer
	now     func() time.Time
	probes  []probe // oldest first
	through time.Time
}

// probe is where the topics ended when every source had passed some time.
type probe struct {
	through time.Time
	ends    *topicEnds
}

// NewCompletion does not use the network. Of the sink it needs the settings, the root, the consumer group and its topics.
func NewCompletion(sink Sink, cluster *kafka.Cluster, m *metrics.Component, now func() time.Time) *Completion {
	c := &Completion{observer: newObserver(sink, cluster, m), now: now}
	c.outageAt = time.Now() // an outage may be why this worker has become the keeper
	return c
}

// Probe reads the sources' watermarks, and then the topics' ends.
func (c *Completion) Probe(ctx context.Context, round keeper.Round) (err error) {
	defer func() {
		if err != nil {
			c.outageAt = time.Now()
		}
	}()
	if round.KafkaErr != nil || len(c.probes) == mostProbes {
		return round.KafkaErr
	}
	now := c.now()
	sources, err := c.readSources(ctx, positions.Complete)
	if err != nil {
		return err
	}
	through := now.Add(-c.sink.Lateness)
	holders, _ := c.rules(round).Holders(sources, through, now)
	for _, h := range holders {
		if held := h.Watermark.Add(-c.sink.Lateness); held.Before(through) {
			through = held
		}
	}
	if !through.After(c.through) || len(c.probes) > 0 && !through.After(c.probes[len(c.probes)-1].through) {
		return nil
	}
	ends, err := c.readEnds(ctx, round)
	if err == nil {
		c.probes = append(c.probes, probe{through, ends})
	}
	return c.kafka.Explain(err)
}

// Through returns a time before which the round's steps have been given the receipts of all records, or zero.
func (c *Completion) Through(ctx context.Context, round keeper.Round) time.Time {
	if round.KafkaErr != nil {
		return c.through
	}
	var ends []*topicEnds
	for _, p := range c.probes {
		ends = append(ends, p.ends)
	}
	c.dropDeleted(ctx, round, ends, round.Committed)
	c.probes = slices.DeleteFunc(c.probes, func(p probe) bool {
		passed, outdated := p.ends.passedBy(round.Committed, c.sink.Destinations)
		if passed = passed && time.Since(p.ends.deletedAt) >= offsets.DeletionGrace; passed && p.through.After(c.through) {
			c.through = p.through
		}
		return outdated || !p.through.After(c.through)
	})
	return c.through
}
