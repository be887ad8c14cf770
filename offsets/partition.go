package offsets

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"
)

// ErrPositionGone means that the position no longer points into the log that
// was being read: retention passed it, the log was cut back, or the topic is a
// new one. Nothing is skipped; the caller decides where to go on.
var ErrPositionGone = errors.New("the position is no longer in the log")

// Mark is a place between two records.
type Mark struct {
	Offset      int64 // of the next record
	LeaderEpoch int32 // of the record before it, or -1 if that is unknown
}

// Partition is one assignment of a partition. Commit may run beside the other
// methods, which belong to one goroutine.
type Partition struct {
	Key
	group *Group

	topicID TopicID
	leader  leader
	located bool // leader is believed to be current
	next    Mark

	troubled atomic.Bool // see Troubled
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
	if log.Start, err = l.offsetAt(ctx, client, p.Key, earliest); err == nil {
		log.End, err = l.offsetAt(ctx, client, p.Key, latest)
	}
	if err != nil {
		return Log{}, fmt.Errorf("asking where the log starts and ends: %w", err)
	}
	p.topicID, p.leader, p.located = l.topicID, l, true
	return log, nil
}

// Survives returns how far the located log still holds what was read up to a
// mark: less than its offset if the log has been cut back since.
func (p *Partition) Survives(ctx context.Context, read Mark) (int64, error) {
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
// a leader elected after a mark was read can have cut the log, and no other
// broker may know of a later one.
func (p *Partition) ConfirmLeader(ctx context.Context, read Mark) error {
	if p.leader.epoch <= read.LeaderEpoch {
		return fmt.Errorf("broker %d leads in epoch %d and lacks stored records of epoch %d or later, so it must have been replaced; "+
			"if the cluster was restored from a backup instead, run `sluice offsets reset`", p.leader.broker, p.leader.epoch, read.LeaderEpoch)
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	var asking errgroup.Group
	for _, broker := range p.group.client.DiscoveredBrokers() {
		asking.Go(func() error {
			if l, err := findLeader(ctx, broker, p.Key); err == nil && l.epoch > p.leader.epoch {
				return fmt.Errorf("broker %d answers as the leader, but broker %d has replaced it", p.leader.broker, l.broker)
			}
			return nil
		})
	}
	return asking.Wait()
}

// Seek sets where Take goes on. Seeking back is the rollback.
func (p *Partition) Seek(to Mark) { p.next = to }

// Taken is what one Take saw.
type Taken struct {
	Next   Mark  // where the next Take starts
	Stable int64 // the end of what can be read: an open transaction begins here, if before End
	End    int64 // the high watermark
}

// Take fetches once, without waiting for new records, and hands over each batch
// of committed records with the mark after it. A batch may be empty, since
// transaction markers and compaction leave offsets without records. The records
// are valid only until each returns, and its error ends the Take.
func (p *Partition) Take(ctx context.Context, each func(records []*kgo.Record, next Mark) error) (Taken, error) {
	if err := p.follow(ctx); err != nil {
		return Taken{}, err
	}
	taken, err := p.group.fetcher.take(ctx, p, each)
	if errors.Is(err, kerr.OffsetOutOfRange) {
		err = fmt.Errorf("%w: offset %d is out of range", ErrPositionGone, p.next.Offset)
	}
	return taken, err
}

// follow finds the leader again after an error, and makes sure that it has the same log.
func (p *Partition) follow(ctx context.Context) error {
	if p.located {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	l, err := findLeader(ctx, p.group.client, p.Key)
	if err != nil {
		return fmt.Errorf("finding the leader: %w", err)
	}
	if l.topicID != p.topicID {
		return fmt.Errorf("%w: the topic was deleted and created again", ErrPositionGone)
	}
	p.leader = l
	kept, err := p.Survives(ctx, p.next)
	if err != nil {
		return err
	}
	if kept < p.next.Offset {
		return fmt.Errorf("%w: a new leader cut the log back from %d to %d", ErrPositionGone, p.next.Offset, kept)
	}
	p.located = true
	return nil
}
