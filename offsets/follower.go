package offsets

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A member with a rack reads from the follower that a partition's leader names (KIP-392).
// A follower is trusted only for the records that it gives. It may lag or be cut off, so where
// the log ends, and whether an offset is gone, is always for the leader to say.

const (
	// followerTerm is how long the leader's choice holds, and how long a follower that has failed is avoided.
	followerTerm = 30 * time.Second

	// followerLag is how long a follower may withhold records that the leader has committed.
	// It hears of a new high watermark with its own next fetch, within half a second by default.
	followerLag = 5 * time.Second
)

var errAvoided = errors.New("it has just failed to answer another fetch")

// follower is the replica that a partition reads in place of its leader.
type follower struct {
	broker       int32
	chosenUntil  time.Time // after it, the leader is asked
	avoidedUntil time.Time // before it, the leader is read
	behindSince  time.Time // zero unless its last answer lacked committed records
}

func (f *follower) chosen() bool  { return time.Now().Before(f.chosenUntil) }
func (f *follower) avoided() bool { return time.Now().Before(f.avoidedUntil) }

// silentFollowers are the brokers that have lately not answered as followers. Without
// the list, each of their partitions would wait in turn for a timeout of its own.
type silentFollowers struct {
	mu    sync.Mutex
	since map[int32]time.Time
}

// send is send, unless the request's broker is on the list. It lists one that gives no answer.
func (s *silentFollowers) send(ctx context.Context, req fetch, send func(context.Context, fetch) (answer, error)) (answer, error) {
	s.mu.Lock()
	silent := time.Since(s.since[req.leader.broker]) < followerTerm
	s.mu.Unlock()
	if silent {
		return answer{}, errAvoided
	}
	got, err := send(ctx, req)
	if err != nil && got.partition == nil && !errors.Is(ctx.Err(), context.Canceled) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.since[req.leader.broker] = time.Now()
	}
	return got, err
}

// redirect handles a leader's answer that names another replica, and so has no records.
func (p *Partition) redirect(to int32) (again bool) {
	r := &p.fetchState
	switch {
	case p.group.cfg.Rack == "" || r.follower.avoided():
		r.leaderOnly = true
	case r.stable <= p.next.Offset && p.next.Offset <= r.end: // the follower has nothing either
		r.remoteWait, r.follower.behindSince = 0, time.Time{}
		return false
	default:
		r.follower.broker, r.follower.chosenUntil = to, time.Now().Add(followerTerm)
	}
	return true
}

// fetchFromFollower is fetchOnce. After any error but that of each, it turns to the leader.
func (p *Partition) fetchFromFollower(ctx context.Context, req fetch, each recordsFunc) (again bool, err error) {
	req.leader.broker, req.toFollower = p.fetchState.follower.broker, true
	var refused error
	err = p.group.fetcher.fetch(ctx, req, func(got answer) (err error) {
		if got.partition != nil {
			again, err = p.readFollower(ctx, req, got, func(records []*kgo.Record, next FetchPosition) error {
				refused = each(records, next)
				return refused
			})
		}
		return err
	})
	if err == nil || refused != nil || ctx.Err() != nil {
		return again, err
	}
	p.fetchState.follower = follower{avoidedUntil: time.Now().Add(followerTerm)}
	if failed := p.group.cfg.FollowerFailed; failed != nil {
		failed(p.Key, err)
	}
	return true, nil
}

func (p *Partition) readFollower(ctx context.Context, req fetch, got answer, each recordsFunc) (again bool, err error) {
	r, f, fetched := &p.fetchState, &p.fetchState.follower, got.partition
	r.stable, r.end = max(r.stable, fetched.LastStableOffset), max(r.end, fetched.HighWatermark)
	if len(fetched.RecordBatches) > 0 || p.next.Offset < fetched.LastStableOffset && fetched.PreferredReadReplica < 0 {
		f.behindSince = time.Time{}
		return p.readRecords(ctx, req, got, each)
	}
	f.chosenUntil = time.Time{} // the leader knows whether there is more, and whether this one is still in sync
	switch {
	case p.next.Offset >= r.stable:
		f.behindSince = time.Time{}
	case f.behindSince.IsZero():
		f.behindSince = time.Now()
	case time.Since(f.behindSince) >= followerLag:
		return false, req.leader.failed(fmt.Errorf("it has lagged behind offset %d for %s", p.next.Offset, followerLag))
	}
	return false, nil
}
