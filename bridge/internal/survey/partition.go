package survey

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"sluice/bridge/outputs"
	"sluice/internal/parallel"
	"sluice/offsets"
	"sluice/sinks"
	"sluice/sinks/ledger"
)

// Partition is where a sink, or a group of sinks, stands on one partition.
type Partition struct {
	offsets.Key
	Log    offsets.Log
	Ledger ledger.ID // ReadHeads may give it the topic id that the ledger is kept under

	// Resume has Kafka's committed offset, and after ReadHeads the heads too. At is where it says that a worker would go on.
	Resume sinks.Resumption
	At     sinks.Position

	// Shortfall is set if the sink that made Kafka's commit has a head short of it.
	Shortfall *sinks.Note

	client  *Client
	members []member
}

// TopicsOf returns the topics of some partitions, which are in order.
func TopicsOf(partitions []*Partition) (topics []string) {
	for _, p := range partitions {
		topics = append(topics, p.Topic)
	}
	return slices.Compact(topics)
}

// member is a sink that keeps heads.
type member struct {
	destination string
	heads       ledger.Heads
}

// Topics returns the topics that an output names, or those that match its pattern now.
func (c *Client) Topics(ctx context.Context, o *outputs.Output) ([]string, error) {
	topics, err := o.Subscription().List(ctx, c.Kafka)
	return topics, c.Cluster.Explain(err)
}

// Partitions returns every partition of an output, in order, as Kafka alone sees it.
func (c *Client) Partitions(ctx context.Context, o *outputs.Output) ([]*Partition, error) {
	topics, err := c.Topics(ctx, o)
	if err != nil {
		return nil, err
	}
	logs, err := offsets.Logs(ctx, c.Kafka, topics...)
	if err != nil {
		return nil, c.Cluster.Explain(err)
	}
	commits, err := c.Committed(ctx, o.GroupID)
	if err != nil {
		return nil, err
	}
	var members []member
	for _, sink := range o.FileSinks() {
		members = append(members, member{sink.Sink.Destination(), &listedOnce{Reader: sink.Ledgers}})
	}
	var all []*Partition
	for _, key := range slices.SortedFunc(maps.Keys(logs), offsets.Key.Compare) {
		log := logs[key]
		p := &Partition{Key: key, Log: log, Resume: sinks.Resumption{Earliest: log.Start, Members: o.Destinations()}, client: c, members: members}
		p.Ledger.Partition = sinks.Partition{Group: o.GroupID, Topic: key.Topic, TopicID: log.TopicID.String(), Number: key.Number}
		if commit, ok := commits[key]; ok && commit.OfTopic(log.TopicID) {
			p.Resume.Committed = &sinks.CommittedOffset{
				Position: sinks.Position{Epoch: commit.Epoch, Offset: commit.Offset}, Destination: commit.Destination, OtherHost: commit.FromOtherHost(),
			}
		}
		p.At, _ = p.Resume.Start()
		all = append(all, p)
	}
	return all, nil
}

// AddHead takes a sink's head into account, as a worker's claim does.
func (p *Partition) AddHead(head sinks.Position, destination string) {
	p.Resume.AddHead(head, destination)
	p.At, _ = p.Resume.Start()
}

// ReadHeads adds the head of every sink.
func (p *Partition) ReadHeads(ctx context.Context) error {
	if err := p.findLedger(ctx); err != nil {
		return fmt.Errorf("reading the heads of %s: %w", p.Key, err)
	}
	for _, m := range p.members {
		head, ok, err := m.heads.Head(ctx, p.Ledger)
		if err != nil {
			return fmt.Errorf("reading the head of %s in %s: %w", p.Key, m.destination, err)
		} else if !ok {
			continue
		}
		p.AddHead(head, m.destination)
		if commit, own := p.Resume.OwnCommit(); own {
			if note, short := commit.Shortfall(m.destination, head); short {
				p.Shortfall = &note
			}
		}
	}
	return nil
}

// ReadAllHeads is ReadHeads for many partitions.
func ReadAllHeads(ctx context.Context, partitions []*Partition) error {
	return parallel.Each(ctx, partitions, func(ctx context.Context, _ int, p *Partition) error { return p.ReadHeads(ctx) })
}

// Unrecorded returns what the next claim would note, if the heads that were read and Kafka's offset stay as they are.
func (p *Partition) Unrecorded(ctx context.Context) ([]sinks.Note, error) {
	switch overruled, isOverruled := p.Resume.Overruled(); {
	case p.Shortfall != nil:
		return []sinks.Note{*p.Shortfall}, nil
	case isOverruled:
		return []sinks.Note{overruled}, nil
	case p.Resume.HasHead():
		return nil, nil
	}
	tip, ok, err := p.predecessorIfNoHead(ctx)
	if !ok {
		return nil, err
	}
	return []sinks.Note{tip.Succession(false)}, nil
}
