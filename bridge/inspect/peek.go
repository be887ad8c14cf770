package inspect

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rs/zerolog"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/bridge/config"
	"sluice/bridge/internal/survey"
	"sluice/bridge/kafka"
	"sluice/bridge/outputs"
	"sluice/offsets"
)

const (
	// MaxEvents is the most that a sample, or a topic's past, gives.
	MaxEvents = 100_000

	maxHeld = 128 << 20 // bytes of them, which are all in memory

	listTimeout  = 30 * time.Second
	listInterval = 5 * time.Second // between two looks for new topics and partitions
)

// PeekOptions say which records are wanted.
type PeekOptions struct {
	SinkChoice
	Topic     string // empty for all of the sink's
	Partition *int32 // nil for all
	Last      int    // how many of the latest, over all partitions
	Follow    bool   // and then those that arrive, until the context ends
}

// peek is one run of Peek.
type peek struct {
	PeekOptions
	Output
	client *survey.Client
	topics offsets.Subscription
	viewer viewer
}

// Peek shows committed records as the sinks would store them now.
func Peek(ctx context.Context, cluster *kafka.Cluster, log zerolog.Logger, all []*outputs.Output, opts PeekOptions, out Output) (err error) {
	p := &peek{PeekOptions: opts, Output: out}
	if err := p.chooseTopics(all); err != nil {
		return err
	}
	if p.client, err = survey.NewClient(cluster, log); err != nil {
		return err
	}
	defer p.client.Close()
	logs, err := p.findPartitions(ctx)
	if err != nil {
		return err
	}
	records, err := latest(ctx, logs, p.Last, p.read)
	if err != nil {
		return err
	} else if err := p.showAll(ctx, records); err != nil {
		return err
	} else if p.Follow {
		return p.follow(ctx, logs)
	}
	if len(records) == 0 {
		p.Note("there is no committed record; --follow waits for one")
	}
	p.noteOpenTransactions(logs)
	return nil
}

func (p *peek) chooseTopics(all []*outputs.Output) (err error) {
	if p.viewer, err = newViewer(all, p.Sink, true, p.Note); err != nil {
		return err
	}
	switch p.topics.Topics = []string{p.Topic}; {
	case p.Topic == "":
		o, err := p.viewer.onlyOutput()
		if err != nil {
			return err
		}
		p.topics = o.Subscription()
	case p.Sink != "" && len(p.viewer.of(p.Topic)) == 0:
		return config.UsageError(fmt.Sprintf("%s does not read topic %q", p.Sink, p.Topic))
	}
	if p.NoSink {
		p.viewer = nil
	}
	return nil
}

// list returns the partitions that the options mean.
func (p *peek) list(ctx context.Context) (wanted, all map[offsets.Key]survey.StableLog, err error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	topics, err := p.topics.List(ctx, p.client.Kafka)
	if err != nil {
		return nil, nil, p.client.Cluster.Explain(err)
	}
	all, err = p.client.StableLogs(ctx, topics...)
	wanted = maps.Clone(all)
	maps.DeleteFunc(wanted, func(key offsets.Key, _ survey.StableLog) bool {
		return p.Partition != nil && key.Number != *p.Partition
	})
	return wanted, all, err
}

// findPartitions is list for the start, where a name or a number without a partition is probably a mistake.
func (p *peek) findPartitions(ctx context.Context) (map[offsets.Key]survey.StableLog, error) {
	wanted, all, err := p.list(ctx)
	if err != nil {
		return nil, err
	}
	var missing []string
	for _, topic := range p.topics.Topics {
		if _, exists := all[offsets.Key{Topic: topic}]; !exists {
			missing = append(missing, fmt.Sprintf("there is no topic %q", topic))
		}
	}
	switch {
	case len(all) == 0 && p.topics.Pattern != nil:
		return nil, fmt.Errorf("no topic matches %s", p.topics.Pattern)
	case len(all) == 0:
		return nil, errors.New(strings.Join(missing, "; "))
	case len(wanted) == 0:
		last := slices.MaxFunc(slices.Collect(maps.Keys(all)), func(a, b offsets.Key) int { return int(a.Number - b.Number) })
		return nil, config.UsageError(fmt.Sprintf("--partition is %d, and topic %s has the partitions 0 to %d", *p.Partition, last.Topic, last.Number))
	}
	for _, message := range missing {
		p.Note(message)
	}
	return wanted, nil
}

// read implements rangeReader, and waits out a change of leader.
func (p *peek) read(ctx context.Context, key offsets.Key, r offsets.Range, each func(*kgo.Record)) error {
	err := survey.Retry(ctx, func() (err error) {
		r.From, err = offsets.Walk(ctx, p.client.Kafka, key, r, each)
		return err
	})
	if err == nil && r.From < r.To {
		p.Note(fmt.Sprintf("Kafka gave nothing for offsets %d to %d of %s: compaction has removed them, or a remote store is slow", r.From, r.To-1, key))
	}
	return p.client.Cluster.Explain(err)
}

func (p *peek) showAll(ctx context.Context, records []*kgo.Record) error {
	for i := range records {
		if err := p.viewer.show(ctx, 0, records[i:], p.Output); err != nil {
			return err
		}
	}
	return nil
}

func (p *peek) noteOpenTransactions(logs map[offsets.Key]survey.StableLog) {
	open := slices.DeleteFunc(slices.SortedFunc(maps.Keys(logs), offsets.Key.Compare), func(key offsets.Key) bool { return logs[key].Stable >= logs[key].End })
	if len(open) > 0 {
		p.Note(fmt.Sprintf("in %d of %d partitions, later records wait for an open transaction, as in %s from offset %d", len(open), len(logs), open[0], logs[open[0]].Stable))
	}
}
