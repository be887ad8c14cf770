package bridge

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"sluice/bridge/internal/keeper"
	"sluice/bridge/outputs"
	"sluice/bridge/runner"
	"sluice/internal/backoff"
	"sluice/internal/sourceagent"
	"sluice/offsets"
	"sluice/sinks/ledger"
)

// A transaction that a worker committed and could not publish is published by the partition's next claim.
// A pattern's topic that is deleted gets no next claim. This file makes one, or those records would
// stay hidden, and hold back their directories' done markers, for ever.

const (
	stageDeletedTopics = "deleted_topics"
	deletedPoll        = 15 * time.Second
)

// watchDeleted has an output's keeper call publishDeleted at the start and after each deletion, until ctx ends.
func (a *Agent) watchDeleted(ctx context.Context, o *outputs.Output, r *runner.Runner) {
	if o.Pattern == nil || !o.Stores() {
		return
	}
	o.Metrics.Stages(stageDeletedTopics)
	var finishedAt time.Time // the start of the last call that left nothing
	for backoff.Sleep(ctx, deletedPoll) {
		subscribed, began := r.Subscribed(), time.Now()
		due := finishedAt.IsZero() || finishedAt.Before(subscribed.DeletedAt.Add(offsets.DeletionGrace))
		if !due || !keeper.Elected(subscribed, r.Owns) {
			continue
		}
		if finished, err := a.publishDeleted(ctx, o, subscribed.Topics); finished {
			finishedAt = began
		} else if err != nil && ctx.Err() == nil {
			o.Metrics.Report(stageDeletedTopics, err)
		}
	}
}

// finishDeleted is publishDeleted for the end of a single run, which waits for recent transactions too.
func (a *Agent) finishDeleted(ctx context.Context, o *outputs.Output, r *runner.Runner) error {
	for {
		if finished, err := a.publishDeleted(ctx, o, r.Subscribed().Topics); finished || err != nil {
			return err
		}
		o.Metrics.Log.Info().Msgf("waiting for the last transaction of a deleted topic, which is left to its own worker for %s", offsets.DeletionGrace)
		if !backoff.Sleep(ctx, deletedPoll) {
			return sourceagent.ErrInterrupted
		}
	}
}

// publishDeleted publishes what is committed and still staged of the matching topics that no longer exist.
// It leaves a recent transaction to its worker, which a claim would stop from storing the rest of what it has taken.
func (a *Agent) publishDeleted(ctx context.Context, o *outputs.Output, existing []string) (finished bool, err error) {
	if o.Pattern == nil {
		return true, nil
	}
	finished = true
	for _, sink := range o.FileSinks() {
		all, failure := a.publishDeletedIn(ctx, o, sink, existing)
		if failure != nil {
			err = errors.Join(err, fmt.Errorf("publishing what was committed of deleted topics in %s: %w", sink.Root, failure))
		}
		finished = finished && all
	}
	return finished, err
}

func (a *Agent) publishDeletedIn(ctx context.Context, o *outputs.Output, sink outputs.FileSink, existing []string) (finished bool, err error) {
	staged, err := ledger.Unpublished(ctx, sink.Root, o.GroupID, func(topic string) bool {
		return o.Pattern.Matches(topic) && !slices.Contains(existing, topic)
	})
	if err != nil {
		return false, err
	}
	finished = true
	for partition, committedAt := range staged {
		if time.Since(committedAt) < offsets.DeletionGrace {
			finished = false
			continue
		}
		if _, err := sink.Sink.Claim(ctx, partition); err != nil {
			return false, err
		}
		o.Metrics.Log.Info().Str("member", sink.Name).Stringer("partition", offsets.Key{Topic: partition.Topic, Number: partition.Number}).
			Msg("published the last transaction of a deleted topic")
	}
	return finished, nil
}
