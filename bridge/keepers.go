package bridge

import (
	"context"
	"time"

	"sluice/bridge/iceberg"
	"sluice/bridge/internal/keeper"
	"sluice/bridge/outputs"
	"sluice/bridge/runner"
	"sluice/bridge/tables"
	"sluice/internal/backoff"
	"sluice/sinks/ledger"
)

// unfinishedPoll is how often a sink without a keeper looks for a merge or an expiry that was cut short.
const unfinishedPoll = time.Minute

// newKeepers returns a keeper for each sink that has work for one. The runners are those of the outputs, in order.
func (a *Agent) newKeepers(runners []*runner.Runner) (keepers []*keeper.Keeper) {
	for i, o := range a.outputs {
		for _, sink := range o.FileSinks() {
			cfg := keeper.Config{
				Kafka: a.kafka, GroupID: o.GroupID, Metrics: o.Metrics, Subscribed: runners[i].Subscribed, Owns: runners[i].Owns,
				NewReceipts: func() keeper.Receipts { return ledger.NewFeed(sink.Root, o.GroupID) },
			}
			switch {
			case sink.Iceberg != nil:
				cfg.Interval, cfg.FixedRate = sink.Iceberg.Tables.TableInterval, true
				cfg.Steps = []keeper.Step{iceberg.NewStep(sink.Iceberg, a.kafka, o.Metrics)}
			case sink.Tables.NeedsKeeper():
				cfg.Interval, cfg.Steps = sink.Tables.Interval(), tables.NewSteps(sink.Tables, a.kafka, o.Metrics)
			default:
				continue
			}
			keepers = append(keepers, keeper.New(cfg))
		}
	}
	return keepers
}

// watchUnfinished calls finishCommitted at the start, and then whenever this worker would be the keeper, until ctx ends.
func watchUnfinished(ctx context.Context, o *outputs.Output, r *runner.Runner) {
	for due := true; ; due = keeper.Elected(r.Subscribed(), r.Owns) {
		if due {
			finishCommitted(ctx, o)
		}
		if !backoff.Sleep(ctx, unfinishedPoll) {
			return
		}
	}
}

// finishCommitted finishes the merges and expiries of those of an output's sinks that have no keeper to do so.
func finishCommitted(ctx context.Context, o *outputs.Output) {
	for _, sink := range o.FileSinks() {
		if !sink.Tables.NeedsKeeper() {
			sink.Tables.FinishCommitted(ctx, o.Metrics)
		}
	}
}
