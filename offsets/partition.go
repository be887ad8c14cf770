package offsets

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"
)

// ErrPositionGone means that the position no longer points into the log that
// was being read: retention passed it, the log was cut back, or the topic is a
// new one. Nothing is skipped; the caller decides where to go on.
var ErrPositionGone = errors.New("the position is no longer in the log")

// ErrPartitionGone means that the topic exists, and has no such partition: it was created again with fewer.
var ErrPartitionGone = errors.New("the topic has no such partition")

// ErrTopicIDAssigned means that a topic without an id has got one, as happens in
// an upgrade of Kafka. It is the same topic. Take goes on after the next Locate.
var ErrTopicIDAssigned = errors.New("the topic has been given an id")

// FetchPosition is a place between two records of Kafka's log.
type FetchPosition struct {
	Offset      int64 // of the next record
	LeaderEpoch int32 // of the record before it, or -1 if that is unknown
}

// Partition is one assignment of a partition. Commit may run beside the other
// methods, which belong to one goroutine.
type Partition struct {
	Key
	group *Group

	topicID    TopicID
	leader     leader
	located    bool // leader is believed to be current
	locatedAt  time.Time
	next       FetchPosition
	fetchState fetchState
	watched    *idleLog // nil but between Watch and its end

	troubled      atomic.Bool // see Troubled
	committing    sync.Mutex  // held by a commit, and by whatever changes topicID
	discrepancies discrepancies
}

// Locate asks Kafka about the partition, and binds Take and Commit to the topic
// that now has its name.
func (p *Partition) Locate(ctx context.Context) (Log, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	client := p.group.client
	l, err := findLeader(ctx, client, p.Key)
	if err != nil {
		return Log{}, fmt.Errorf("finding the leader: %w", err)
	}
	log := Log{TopicID: l.topicID}
	if log.TopicID.absent() {
		log.TopicID = p.topicID // in an upgrade, ids come and go with the controller
	}
	if log.Start, err = l.offsetAt(ctx, client, p.Key, earliest); err == nil {
		log.End, err = l.offsetAt(ctx, client, p.Key, latest)
	}
	if err != nil {
		return Log{}, fmt.Errorf("asking where the log starts and ends: %w", err)
	}
	if log.TopicID != p.topicID {
		p.fetchState = fetchState{}
		p.BetweenCommits(func() { p.topicID = log.TopicID })
	}
	p.setLeader(l)
	p.located, p.locatedAt = true, time.Now()
	p.fetchState.stable, p.fetchState.end = log.End, log.End
	return log, nil
}

// setLeader forgets the follower that an earlier leader chose, whose log may differ from the new one's.
func (p *Partition) setLeader(l leader) {
	if !l.same(p.leader) {
		p.fetchState.follower = follower{}
	}
	p.leader = l
}

// LocatedTopic returns the located topic's id and its number of partitions.
func (p *Partition) LocatedTopic() (TopicID, int) { return p.topicID, p.leader.partitions }

// confirmTopic returns the leader, if the located topic still has its name.
func (p *Partition) confirmTopic(ctx context.Context, ask kmsg.Requestor) (leader, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	l, err := findLeader(ctx, ask, p.Key)
	switch {
	case errors.Is(err, ErrPartitionGone):
		return l, fmt.Errorf("%w: %w", ErrPositionGone, err)
	case err != nil:
		return l, fmt.Errorf("finding the leader: %w", err)
	case l.topicID == p.topicID || l.topicID.absent():
		return l, nil
	case p.topicID.absent():
		return l, ErrTopicIDAssigned
	}
	return l, fmt.Errorf("%w: the topic was deleted and created again", ErrPositionGone)
}

// Survives returns the offset up to which the located log still holds what was read before a
// position. That is less than the position's offset if the log has been truncated since.
func (p *Partition) Survives(ctx context.Context, read FetchPosition) (int64, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	offset, err := p.leader.survives(ctx, p.group.client, p.Key, read)
	if err != nil {
		return 0, fmt.Errorf("asking whether the log was cut back: %w", err)
	}
	return offset, nil
}

// ConfirmLeader makes sure that the located leader has not been replaced. One
// that was frozen or cut off answers from an old log, which looks cut back. Only
// a leader elected after a position was read can have cut the log, and no other
// broker may know of a later one. Where epochs are unknown, no broker may name another leader.
func (p *Partition) ConfirmLeader(ctx context.Context, read FetchPosition) error {
	if p.leader.epoch != noEpoch && p.leader.epoch <= read.LeaderEpoch {
		return fmt.Errorf("broker %d leads in epoch %d and lacks stored records of epoch %d or later, so it must have been replaced; %s",
			p.leader.broker, p.leader.epoch, read.LeaderEpoch, p.leader.cureOtherLog())
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	var asking errgroup.Group
	for _, broker := range p.group.client.DiscoveredBrokers() {
		asking.Go(func() error {
			if l, err := findLeader(ctx, broker, p.Key); err == nil && l.contradicts(p.leader) {
				return fmt.Errorf("broker %d answers as the leader, but broker %d has replaced it", p.leader.broker, l.broker)
			}
			return nil
		})
	}
	return asking.Wait()
}

// Seek sets where Take goes on. Seeking back is the rollback.
func (p *Partition) Seek(to FetchPosition) { p.next = to }
