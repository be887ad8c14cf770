// Package keeper runs the work that concerns a whole sink and not one partition: its tables, its merges, its done markers and its expiry.
//
// The worker that owns the sink's first partition is its keeper. In each round it reads the new
// receipts, hands them to its steps, and runs the steps in order. Two workers may both believe
// that they are the keeper, so a step must be harmless when repeated, or use a commit log of its own.
package keeper

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/bridge/kafka"
	"sluice/bridge/metrics"
	"sluice/internal/backoff"
	"sluice/offsets"
	"sluice/sinks/ledger"
	"sluice/sinks/receipt"
)

// Step is one job of a keeper. Its methods are called one at a time.
type Step interface {
	// Describe returns the stage that the step's errors are counted by,
	// and the words that they begin with, such as "the done markers wait".
	Describe() (stage, heldUp string)

	// Start is called when this worker becomes the keeper. After an error it is called again in the next round.
	Start(ctx context.Context, feed *Feed) error

	// Add is given every receipt once after Start, the old ones too, in order within each ledger.
	// It is also called during any step's Run, if that has the feed read again.
	Add(id ledger.ID, r receipt.Receipt)

	// Run does what is due. Its error ends the round, so a later step never overtakes an earlier one.
	Run(ctx context.Context, round Round) error

	// Measure updates the step's gauges. It ends every round, also one in which Run was not reached.
	Measure()

	// Stop follows a Start that succeeded. The step forgets all that it was given.
	Stop()
}

// Round is what a step is told of the round that it runs in.
type Round struct {
	Kafka *kgo.Client

	// Subscribed is the topics that this worker reads. With a pattern, Kafka may have others by now.
	Subscribed offsets.Subscribed

	// Committed is the consumer group's offsets. The steps have been given all receipts up to them.
	Committed map[offsets.Key]offsets.CommittedOffset

	// KafkaErr is why Kafka did not answer at the start of the round, or nil.
	// With an error, the steps may not have been given the newest receipts.
	KafkaErr error

	// Last means that the process ends after this round, so a step cannot wait for the next.
	Last bool

	// Report takes an error that holds up no later step. The last round returns it.
	Report func(stage string, err error)
}

// Config describes the keeper of one sink.
type Config struct {
	Kafka    *kafka.Cluster
	GroupID  string
	Interval time.Duration // between rounds
	Metrics  *metrics.Component
	Steps    []Step // at least one

	// FixedRate counts the Interval from the start of a round, and not from its end.
	FixedRate bool

	// Subscribed returns the topics that this worker reads.
	Subscribed func() offsets.Subscribed

	// Owns says whether this worker has a partition.
	Owns func(offsets.Key) bool

	// NewReceipts returns a feed of the sink's receipts that begins with the oldest.
	NewReceipts func() Receipts
}

// Elected reports whether a worker is the keeper: whether it owns partition 0 of the first of its topics by name.
// Workers see a pattern's topics come and go at different moments, so for that long there may be two keepers, or none.
// While no topic matches there is no partition to own, and every worker is a keeper: deleted topics may have left work.
func Elected(subscribed offsets.Subscribed, owns func(offsets.Key) bool) bool {
	return subscribed.Known && (len(subscribed.Topics) == 0 || owns(offsets.Key{Topic: slices.Min(subscribed.Topics)}))
}

// Keeper does nothing while another worker is the keeper. It is safe for concurrent use.
type Keeper struct {
	cfg Config

	mu      sync.Mutex  // one round at a time
	client  *kgo.Client // nil while another worker is the keeper
	feed    *Feed
	started int // how many of the steps

	reported error // by the steps of a last round
}

// New does not use the network.
func New(cfg Config) *Keeper {
	for _, step := range cfg.Steps {
		stage, _ := step.Describe()
		cfg.Metrics.Stages(stage)
	}
	return &Keeper{cfg: cfg}
}

// Run runs rounds until ctx ends, and then closes the keeper. It reports errors and waits them out.
func (k *Keeper) Run(ctx context.Context) {
	defer k.Close()
	for pause := k.cfg.Interval; backoff.Sleep(ctx, pause); {
		began := time.Now()
		if stage, err := k.round(ctx, false); err != nil && ctx.Err() == nil {
			k.cfg.Metrics.Report(stage, err)
		}
		if k.cfg.FixedRate {
			pause = max(k.cfg.Interval-time.Since(began), k.cfg.Interval/10)
		}
	}
}

// LastRound runs a round now, for the end of a single run. Run must not have returned.
func (k *Keeper) LastRound(ctx context.Context) error {
	_, err := k.round(ctx, true)
	k.mu.Lock()
	defer k.mu.Unlock()
	err, k.reported = errors.Join(k.reported, err), nil
	return err
}

// Close stops the steps, and releases the connections to Kafka.
func (k *Keeper) Close() {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.resign()
}

// round returns its error with the stage of the step that the error held up.
func (k *Keeper) round(ctx context.Context, last bool) (stage string, err error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if !Elected(k.cfg.Subscribed(), k.cfg.Owns) {
		k.resign()
		return "", nil
	}
	step, err := k.start(ctx)
	if err == nil {
		step, err = k.runSteps(ctx, last)
		for _, s := range k.cfg.Steps {
			s.Measure()
		}
		if k.feed.outdated {
			k.resign() // the next round starts over
		}
	}
	if err == nil {
		return "", nil
	}
	stage, heldUp := step.Describe()
	return stage, fmt.Errorf("%s: %w", heldUp, err)
}

// start makes this worker the keeper, unless it is. With an error it returns the step that is held up.
func (k *Keeper) start(ctx context.Context) (_ Step, err error) {
	if k.client == nil {
		if k.client, err = kgo.NewClient(k.cfg.Kafka.Options(k.cfg.Metrics.Log)...); err != nil {
			return k.cfg.Steps[0], err
		}
		k.feed = NewFeed(k.cfg.NewReceipts(), func(id ledger.ID, r receipt.Receipt) {
			for _, step := range k.cfg.Steps {
				step.Add(id, r)
			}
		})
	}
	for ; k.started < len(k.cfg.Steps); k.started++ {
		if err := k.cfg.Steps[k.started].Start(ctx, k.feed); err != nil {
			return k.cfg.Steps[k.started], err
		}
	}
	return nil, nil
}

// runSteps reads the new receipts, and runs the steps. With an error it returns the step that is held up.
func (k *Keeper) runSteps(ctx context.Context, last bool) (Step, error) {
	commits, err := offsets.Committed(ctx, kadm.NewClient(k.client), k.cfg.GroupID)
	round := Round{Kafka: k.client, Subscribed: k.cfg.Subscribed(), KafkaErr: k.cfg.Kafka.Explain(err), Last: last}
	round.Report = func(stage string, err error) {
		if last {
			k.reported = errors.Join(k.reported, err)
		} else if ctx.Err() == nil {
			k.cfg.Metrics.Report(stage, err)
		}
	}
	if err != nil {
		commits = k.feed.commits // replays need no Kafka, and are still followed
	}
	if err := k.feed.readMoved(ctx, commits); err != nil {
		return k.cfg.Steps[0], err
	}
	round.Committed = commits
	for _, step := range k.cfg.Steps {
		if err := step.Run(ctx, round); err != nil {
			return step, err
		}
	}
	return k.cfg.Steps[0], round.KafkaErr
}

func (k *Keeper) resign() {
	if k.client == nil {
		return
	}
	for _, step := range k.cfg.Steps[:k.started] {
		step.Stop()
	}
	k.client.Close()
	k.client, k.feed, k.started = nil, nil, 0
}
