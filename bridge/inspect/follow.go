package inspect

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/bridge/internal/survey"
	"sluice/offsets"
)

// follow shows the records that come after the logs' stable ends, and all those of new topics and partitions.
func (p *peek) follow(ctx context.Context, logs map[offsets.Key]survey.StableLog) error {
	starts := map[string]map[int32]kgo.Offset{}
	for key, log := range logs {
		if starts[key.Topic] == nil {
			starts[key.Topic] = map[int32]kgo.Offset{}
		}
		starts[key.Topic][key.Number] = kgo.NewOffset().At(log.Stable)
	}
	consumer, err := kgo.NewClient(p.client.Cluster.Options(p.client.Log,
		kgo.ConsumePartitions(starts), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxBytes(4<<20),
		kgo.ConsumeResetOffset(kgo.NoResetOffset()), // or it would skip what retention has removed, in silence
	)...)
	if err != nil {
		return err
	}
	defer consumer.Close()
	for ctx.Err() == nil {
		if err := p.showUntil(ctx, consumer, time.Now().Add(listInterval)); err != nil {
			return err
		}
		now, _, err := p.list(ctx)
		if err != nil {
			if ctx.Err() == nil {
				p.Note("still waiting for records: " + err.Error())
			}
			continue
		}
		for key, log := range now {
			if known, isKnown := logs[key]; !isKnown {
				logs[key] = log
				consumer.AddConsumePartitions(map[string]map[int32]kgo.Offset{key.Topic: {key.Number: kgo.NewOffset().At(log.Start)}})
			} else if known.TopicID != log.TopicID {
				return fmt.Errorf("topic %s has been created again; peek again to read the new one", key.Topic)
			}
		}
	}
	return ctx.Err()
}

func (p *peek) showUntil(ctx context.Context, consumer *kgo.Client, deadline time.Time) error {
	polling, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	for polling.Err() == nil {
		fetches := consumer.PollFetches(polling)
		if err := p.showAll(ctx, fetches.Records()); err != nil {
			return err
		}
		for _, failed := range fetches.Errors() {
			key := offsets.Key{Topic: failed.Topic, Number: failed.Partition}
			switch {
			case errors.Is(failed.Err, polling.Err()):
			case errors.Is(failed.Err, kerr.OffsetOutOfRange):
				return fmt.Errorf("the next record of %s is gone, as when retention is quicker than the reader; peek again to go on from the latest", key)
			default:
				return p.client.Cluster.Explain(fmt.Errorf("reading %s: %w", key, failed.Err))
			}
		}
	}
	return nil
}
