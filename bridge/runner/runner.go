// Package runner drives a sink, or a group of sinks, from a consumer group.
// Each partition has its own worker, so one that is stuck holds up no other.
package runner

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/bridge/kafka"
	"sluice/bridge/metrics"
	"sluice/internal/backoff"
	"sluice/offsets"
	"sluice/sinks"
)

const (
	firstBackoff = 100 * time.Millisecond
	pingInterval = 5 * time.Second
	pingTimeout  = 5 * time.Second
)

// Config describes a runner.
type Config struct {
	Kafka      *kafka.Cluster
	GroupID    string
	Topics     []string
	Pattern    *offsets.TopicPattern // in place of Topics
	Processor  sinks.ProcessorConfig
	Budget     *offsets.Budget
	Metrics    *metrics.Component
	MaxBackoff time.Duration // the ceiling of the wait after errors
	Grace      time.Duration // for a revoked partition to finish its transaction

	// StallTimeout is how long a partition may have lag and make no progress before that is reported. 0 means a minute.
	StallTimeout time.Duration

	// ListInterval is how often Kafka is asked which topics match Pattern. 0 means 10 seconds.
	ListInterval time.Duration
}

// Runner is one member of a consumer group and its workers.
type Runner struct {
	cfg       Config
	processor *sinks.Processor
	meters    *meters

	group  *offsets.Group
	joined chan struct{} // closed once group is set

	drain *drainState

	resubscribing sync.Mutex
	matched       prometheus.Gauge // nil without a pattern
}

// New returns a runner. It does not use the network.
func New(cfg Config) *Runner {
	cfg.StallTimeout = cmp.Or(cfg.StallTimeout, time.Minute)
	cfg.ListInterval = cmp.Or(cfg.ListInterval, 10*time.Second)
	r := &Runner{
		cfg: cfg, meters: newMeters(cfg.Metrics, cfg.Processor.Members),
		joined: make(chan struct{}), drain: newDrainState(),
	}
	if cfg.Pattern != nil {
		r.matched = r.meters.newMatchedGauge()
	}
	cfg.Processor.Health = r.meters.memberHealth
	r.processor = sinks.NewProcessor(cfg.Processor)
	cfg.Metrics.Await(stageGroup, "has not yet joined consumer group "+cfg.GroupID)
	return r
}

// Run works until stop ends, and then commits what is open, unless abort ends
// first. It never gives up: its only error is a Kafka client that cannot be made.
func (r *Runner) Run(stop, abort context.Context) (err error) {
	cfg, m := r.cfg, r.cfg.Metrics
	r.group, err = offsets.Join(stop, abort, offsets.GroupConfig{
		Options: cfg.Kafka.Options(m.Log), ID: cfg.GroupID, Topics: cfg.Topics, Pattern: cfg.Pattern,
		SessionTimeout: cfg.Kafka.SessionTimeout, Budget: cfg.Budget, Grace: cfg.Grace,
		Rack: cfg.Kafka.Rack, FollowerFailed: r.meters.followerFailed,
		Work: func(stop, abort context.Context, p *offsets.Partition) {
			<-r.joined // a partition may be assigned before Join returns
			r.newWorker(p).run(stop, abort)
		},
		Joined: func() { m.Recover(stageGroup) },
		Failed: func(err error) {
			m.Fail(stageGroup, cfg.Kafka.Explain(fmt.Errorf("consumer group %s: %w", cfg.GroupID, err)))
		},
	})
	if err != nil {
		return err
	}
	close(r.joined)
	var helpers sync.WaitGroup
	helpers.Go(func() { r.processor.Watch(stop) })
	helpers.Go(func() { r.watchKafka(stop, r.group.Client()) })
	r.group.Leave()
	helpers.Wait()
	return nil
}

// watchKafka creates missing topics, and then keeps asking whether Kafka is
// there: a member without partitions would not notice. With a pattern, it asks for the topics instead.
func (r *Runner) watchKafka(ctx context.Context, client *kgo.Client) {
	retry := backoff.Backoff{Least: firstBackoff, Most: pingInterval}
	for created := false; ; {
		attempt, cancel := context.WithTimeout(ctx, pingTimeout)
		var err error
		wait := pingInterval
		if r.cfg.Pattern != nil {
			wait, err = r.cfg.ListInterval, r.resubscribe(attempt, r.cfg.Pattern.List)
		} else if created {
			err = client.Ping(attempt)
		} else if err = r.cfg.Kafka.EnsureTopics(attempt, client, r.cfg.Topics...); err == nil {
			created = true
			client.ForceMetadataRefresh()
		}
		cancel()
		switch {
		case ctx.Err() != nil:
		case err != nil:
			r.cfg.Metrics.Fail(stageKafka, r.cfg.Kafka.Explain(err))
			wait = retry.Jittered()
		default:
			r.cfg.Metrics.Recover(stageKafka)
		}
		if !backoff.Sleep(ctx, wait) {
			return
		}
	}
}

// Owns reports whether the consumer group has given a partition to this member.
func (r *Runner) Owns(key offsets.Key) bool {
	select {
	case <-r.joined:
		owned, _ := r.group.Owned()
		return slices.Contains(owned, key)
	default:
		return false
	}
}
