// Package reset is `sluice offsets reset`: it moves a sink's position on purpose, while its workers are stopped.
package reset

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/rs/zerolog"
	"github.com/twmb/franz-go/pkg/kerr"

	"sluice/bridge/config"
	"sluice/bridge/internal/survey"
	"sluice/bridge/kafka"
	"sluice/bridge/outputs"
)

// The offsets of a Target that stand for the ends of a log.
const (
	Latest   = -1
	Earliest = -2
)

// Target is where a reset goes: to where Connect has stopped if that is set, to the first record at or after Time if that is, and else to Offset.
type Target struct {
	Offset  int64
	Time    time.Time
	Connect *Connect
}

// Options describe a reset.
type Options struct {
	To         Target
	Topic      string  // empty for all of the sink's
	Partitions []int32 // empty for all
	DryRun     bool
}

// Move is what a reset does to one partition.
type Move struct {
	Sink      string `json:"sink"`
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	From      int64  `json:"from"`
	To        int64  `json:"to"`
}

// Run moves the position of the one chosen output, and returns the moves that it has made.
//
// Each partition is moved by one commit, of a receipt in a new epoch. If the reset dies after that commit and
// before it sets Kafka's offset, the move stands: a worker starts from the head, and sets the offset itself.
func Run(ctx context.Context, cluster *kafka.Cluster, log zerolog.Logger, chosen []*outputs.Output, opts Options) ([]Move, error) {
	if len(chosen) != 1 {
		return nil, config.UsageError(fmt.Sprintf("the configuration has %d sinks and groups; name one with --sink", len(chosen)))
	}
	client, err := survey.NewClient(cluster, log)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	return resetter{client, chosen[0]}.run(ctx, opts)
}

type resetter struct {
	client *survey.Client
	output *outputs.Output
}

func (r resetter) run(ctx context.Context, opts Options) ([]Move, error) {
	if !opts.DryRun {
		if err := r.refuseLive(ctx); err != nil {
			return nil, err
		}
	}
	partitions, err := r.choose(ctx, opts)
	if err != nil {
		return nil, err
	}
	moves, err := r.plan(ctx, partitions, opts.To)
	if err != nil || opts.DryRun {
		return moves, err
	}
	for i, p := range partitions {
		err := r.refuseLive(ctx)
		if err == nil {
			err = r.move(ctx, p, &moves[i])
		}
		if err != nil {
			return moves[:i], fmt.Errorf("stopped at %s, after %d of %d partitions; run the same reset again to finish it: %w", p.Key, i, len(moves), err)
		}
	}
	return moves, nil
}

func (r resetter) refuseLive(ctx context.Context) error {
	members, err := r.client.Members(ctx, r.output.GroupID)
	if err != nil || len(members) == 0 {
		return err
	}
	return fmt.Errorf("consumer group %s is live, with %d workers, one on %s; stop them all first. A killed worker stays a member for SLUICE_KAFKA_SESSION_TIMEOUT",
		r.output.GroupID, len(members), members[0].Host)
}

func (r resetter) choose(ctx context.Context, opts Options) ([]*survey.Partition, error) {
	if opts.Topic != "" && !r.output.Subscription().Has(opts.Topic) {
		return nil, config.UsageError(fmt.Sprintf("%s does not read topic %q", r.output.Name, opts.Topic))
	}
	all, err := r.client.Partitions(ctx, r.output)
	if err != nil {
		return nil, err
	}
	if opts.Topic != "" && r.output.Pattern != nil && !slices.Contains(survey.TopicsOf(all), opts.Topic) {
		return nil, config.UsageError(fmt.Sprintf("there is no topic %q; `sluice check` lists those that %s reads", opts.Topic, r.output.Name))
	}
	all = slices.DeleteFunc(all, func(p *survey.Partition) bool {
		return opts.Topic != "" && p.Topic != opts.Topic || len(opts.Partitions) > 0 && !slices.Contains(opts.Partitions, p.Number)
	})
	for _, number := range opts.Partitions {
		if !slices.ContainsFunc(all, func(p *survey.Partition) bool { return p.Number == number }) {
			return nil, config.UsageError(fmt.Sprintf("there is no partition %d", number))
		}
	}
	if len(all) == 0 {
		return nil, fmt.Errorf("no topic of %s exists yet, so there is nothing to reset", r.output.Name)
	}
	return all, nil
}

// plan changes nothing. It fails unless every head can be read and every target lies in its log.
func (r resetter) plan(ctx context.Context, partitions []*survey.Partition, to Target) ([]Move, error) {
	if err := survey.ReadAllHeads(ctx, partitions); err != nil {
		return nil, err
	}
	offsetOf := func(p *survey.Partition) int64 {
		switch to.Offset {
		case Earliest:
			return p.Log.Start
		case Latest:
			return p.Log.End
		}
		return to.Offset
	}
	if to.Connect != nil {
		found, err := r.afterConnect(ctx, partitions, to.Connect)
		if err != nil {
			return nil, err
		}
		offsetOf = func(p *survey.Partition) int64 { return found[p.Key] }
	} else if !to.Time.IsZero() {
		found, err := r.client.Admin.ListOffsetsAfterMilli(ctx, max(to.Time.UnixMilli(), 0), survey.TopicsOf(partitions)...)
		for _, p := range partitions {
			if at, ok := found.Lookup(p.Topic, p.Number); !ok || at.Err != nil {
				return nil, r.client.Cluster.Explain(fmt.Errorf("asking for the offset of %s at that time: %w", p.Key, cmp.Or[error](at.Err, err, kerr.UnknownTopicOrPartition)))
			}
		}
		offsetOf = func(p *survey.Partition) int64 { return min(found[p.Topic][p.Number].Offset, p.Log.End) }
	}
	moves := make([]Move, len(partitions))
	for i, p := range partitions {
		moves[i] = Move{r.output.Name, p.Topic, p.Number, p.At.Offset, offsetOf(p)}
		if at := moves[i].To; at < p.Log.Start || at > p.Log.End {
			return nil, config.UsageError(fmt.Sprintf("offset %d is outside %s, which goes from %d to %d; choose another, or other partitions with --topic and --partition",
				at, p.Key, p.Log.Start, p.Log.End))
		}
	}
	return moves, nil
}
