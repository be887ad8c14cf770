package offsets

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/internal/backoff"
)

const (
	// A fetch from a remote store waits twice as long after each one that came back empty.
	leastRemoteWait = 2 * time.Second
	mostRemoteWait  = 32 * time.Second

	// tooLargePause is how long a batch that was too large is not fetched again. Only retention can remove it.
	tooLargePause = time.Minute

	// topicIDPause is how often a topic without an id is asked whether it has got one.
	topicIDPause = 30 * time.Second
)

// Taken is what one Take saw.
type Taken struct {
	Next   FetchPosition // where the next Take starts
	Stable int64         // the end of what can be read: an open transaction begins here, if before End
	End    int64         // the high watermark
}

// FetchedBytes counts batches as the brokers store them, by the replica that gave them.
type FetchedBytes struct{ Leader, Follower int }

// LastFetched returns what the last Take has received.
func (p *Partition) LastFetched() FetchedBytes { return p.fetchState.bytes }

// fetchState is what a partition's fetches have learned for the next one.
type fetchState struct {
	stable, end int64         // as last answered
	remoteWait  time.Duration // not 0 while the records come from a remote store
	leaderOnly  bool          // the leader has tried to send the fetch on to another replica
	follower    follower
	bytes       FetchedBytes // of the last Take

	tooLarge   *TooLargeError
	tooLargeAt time.Time
}

// Take fetches once, without waiting for new records, and hands over each batch
// of committed records with the position after it. A batch may be empty, since
// transaction markers and compaction leave offsets without records. The records
// are valid only until each returns, and its error ends the Take.
//
// If there are records to read and the broker gives none, that is an error,
// unless the broker says that it throttles this client, or is a follower that has yet to hear of them.
func (p *Partition) Take(ctx context.Context, each func(records []*kgo.Record, next FetchPosition) error) (Taken, error) {
	p.StopWatching()
	r := &p.fetchState
	r.bytes = FetchedBytes{}
	if r.tooLarge != nil && r.tooLarge.Offset == p.next.Offset && time.Since(r.tooLargeAt) < tooLargePause {
		return Taken{p.next, r.stable, r.end}, r.tooLarge
	}
	err := p.refreshLeader(ctx)
	for again := true; again && err == nil; {
		again, err = p.fetchOnce(ctx, each)
	}
	if errors.Is(err, kerr.OffsetOutOfRange) {
		err = fmt.Errorf("%w: offset %d is out of range", ErrPositionGone, p.next.Offset)
	} else if tooLarge, ok := errors.AsType[*TooLargeError](err); ok {
		tooLarge.Offset = p.next.Offset
		r.tooLarge, r.tooLargeAt = tooLarge, time.Now()
	}
	return Taken{p.next, r.stable, r.end}, err
}

// fetchOnce reports whether the answer calls for another kind of fetch at once.
func (p *Partition) fetchOnce(ctx context.Context, each recordsFunc) (again bool, err error) {
	r := &p.fetchState
	req := fetch{key: p.Key, leader: p.leader, offset: p.next.Offset, wait: r.remoteWait}
	if rack := p.group.cfg.Rack; rack != "" && !r.follower.avoided() {
		req.rack, r.leaderOnly = rack, false
	}
	switch {
	case r.leaderOnly:
		req.maxVersion = lastLeaderOnlyFetch
	case p.leader.topicID.absent():
		req.maxVersion = lastFetchByName
	}
	if r.follower.chosen() {
		return p.fetchFromFollower(ctx, req, each)
	}
	p.located = false // unless the leader answers
	err = p.group.fetcher.fetch(ctx, req, func(got answer) (err error) {
		p.located = true
		if got.partition != nil {
			again, err = p.readLeader(ctx, req, got, each)
		}
		return err
	})
	return again, err
}

func (p *Partition) readLeader(ctx context.Context, req fetch, got answer, each recordsFunc) (again bool, err error) {
	r, fetched := &p.fetchState, got.partition
	if fetched.HighWatermark >= 0 {
		r.stable, r.end = fetched.LastStableOffset, fetched.HighWatermark
	}
	if fetched.PreferredReadReplica >= 0 && !r.leaderOnly {
		return p.redirect(fetched.PreferredReadReplica), nil
	}
	return p.readRecords(ctx, req, got, each)
}

func (p *Partition) readRecords(ctx context.Context, req fetch, got answer, each recordsFunc) (again bool, err error) {
	r, fetched := &p.fetchState, got.partition
	if len(fetched.RecordBatches) == 0 {
		return p.handleEmptyFetch(req)
	}
	if req.toFollower {
		r.bytes.Follower += len(fetched.RecordBatches)
	} else {
		r.bytes.Leader += len(fetched.RecordBatches)
	}
	if got.byName && !p.topicID.absent() {
		// A fetch by name reads whichever topic has the name now. The same broker
		// is asked which that is, since it has just answered and others may not.
		if _, err := p.confirmTopic(ctx, p.group.client.Broker(int(req.leader.broker))); err != nil {
			return false, err
		}
	}
	if err := p.group.fetcher.decode(ctx, p.Key, fetched, &p.next, each); err != nil {
		return false, err
	}
	if p.next.Offset == req.offset {
		return false, req.leader.failed(fmt.Errorf("its %d bytes for offset %d hold no whole batch from there on; "+
			"look for a damaged segment in the broker's log", len(fetched.RecordBatches), req.offset))
	}
	if p.next.Offset >= r.stable {
		r.remoteWait = 0
	}
	return false, nil
}

// handleEmptyFetch tells the end of the log from records that are in a remote store.
// Up to Kafka 3.7 a fetch's wait is the deadline of the remote read, and a read
// that misses it comes back empty, with no error.
func (p *Partition) handleEmptyFetch(req fetch) (again bool, err error) {
	r := &p.fetchState
	waited := r.remoteWait
	if p.next.Offset >= r.stable {
		r.remoteWait = 0
		return false, nil
	}
	if r.remoteWait = backoff.Double(waited, leastRemoteWait, mostRemoteWait); waited == 0 {
		return true, nil
	}
	return false, req.leader.failed(fmt.Errorf("it has offsets %d to %d, but gave none to a fetch that could wait %s; "+
		"with tiered storage, look at the remote store and at the broker's remote.fetch.max.wait.ms", p.next.Offset, r.stable-1, waited))
}

// refreshLeader finds the leader again after an error, and makes sure that it has the same log.
func (p *Partition) refreshLeader(ctx context.Context) error {
	if p.located && (!p.leader.topicID.absent() || time.Since(p.locatedAt) < topicIDPause) {
		return nil
	}
	l, err := p.confirmTopic(ctx, p.group.client)
	if err != nil {
		return err
	}
	p.setLeader(l)
	p.located = false
	kept, err := p.Survives(ctx, p.next)
	if err != nil {
		return err
	}
	if kept < p.next.Offset {
		return fmt.Errorf("%w: a new leader cut the log back from %d to %d", ErrPositionGone, p.next.Offset, kept)
	}
	p.located, p.locatedAt = true, time.Now()
	return nil
}
