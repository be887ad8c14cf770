// Package offsets knows where everyone stands in Kafka. A Group shares a
// consumer group's partitions among workers; on its Partition a worker takes
// records, commits, and rolls back by seeking.
package offsets

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	rebalanceTimeout = 60 * time.Second
	leaveTimeout     = 3 * time.Second
	requestTimeout   = 10 * time.Second
)

// GroupConfig describes one member of a consumer group.
type GroupConfig struct {
	Options        []kgo.Opt // how to reach the cluster
	ID             string
	Topics         []string
	Pattern        *TopicPattern // in place of Topics: see Group.Resubscribe
	SessionTimeout time.Duration
	Budget         *Budget

	// Rack is where the member runs. With one, it reads from the replicas that the leaders choose for it.
	// FollowerFailed, if set, is told why a partition has gone back to its leader for a while.
	Rack           string
	FollowerFailed func(Key, error)

	// Grace is how long a revoked partition's work may take to finish. It is
	// cut to half of the time that a rebalance waits for a member.
	Grace time.Duration

	// Work runs once per assignment of a partition, in its own goroutine. When
	// stop ends it finishes what is open; when abort ends it returns at once.
	Work func(stop, abort context.Context, p *Partition)

	// Failed is told why the member could not join or stay, and Joined when it has.
	Failed func(error)
	Joined func()
}

// Key names a partition.
type Key struct {
	Topic  string
	Number int32
}

// Group is a member of a consumer group, with cooperative rebalancing.
type Group struct {
	cfg         GroupConfig
	client      *kgo.Client
	disconnect  context.CancelFunc
	stop, abort context.Context
	fetcher     *fetcher
	idle        *idleWatcher
	joined      atomic.Bool
	watcher     sync.WaitGroup
	subscriber  subscriber

	mu    sync.Mutex
	works map[Key]*work
}

type work struct {
	stop, abort context.CancelFunc
	done        chan struct{}
}

// Join starts a member. All its work stops with stop and aborts with abort.
func Join(stop, abort context.Context, cfg GroupConfig) (*Group, error) {
	g := &Group{cfg: cfg, stop: stop, abort: abort, works: map[Key]*work{}}
	g.subscriber.current.Store(&Subscribed{Topics: slices.Sorted(slices.Values(cfg.Topics)), Known: cfg.Pattern == nil})
	alive, disconnect := context.WithCancel(context.WithoutCancel(abort))
	g.disconnect = disconnect

	g.mu.Lock() // holds back the first assignment until the client is set up
	defer g.mu.Unlock()
	options := slices.Concat(cfg.Options, readLimit(cfg.Budget), []kgo.Opt{kgo.WithContext(alive)})
	client, err := kgo.NewClient(slices.Concat(options, []kgo.Opt{
		kgo.ConsumerGroup(cfg.ID),
		kgo.ConsumeTopics(cfg.Topics...),
		kgo.Balancers(kgo.CooperativeStickyBalancer()),
		kgo.DisableAutoCommit(),
		kgo.SessionTimeout(cfg.SessionTimeout),
		kgo.HeartbeatInterval(min(cfg.SessionTimeout/4, time.Second)),
		kgo.RebalanceTimeout(rebalanceTimeout),
		kgo.MetadataMaxAge(30 * time.Second), // how soon added partitions are seen
		kgo.OnPartitionsAssigned(g.assigned),
		kgo.OnPartitionsRevoked(func(_ context.Context, _ *kgo.Client, gone map[string][]int32) {
			g.end(keys(gone), min(cfg.Grace, rebalanceTimeout/2))
		}),
		kgo.OnPartitionsLost(func(_ context.Context, _ *kgo.Client, gone map[string][]int32) {
			g.joined.Store(false)
			g.end(keys(gone), 0)
		}),
	})...)
	if err != nil {
		disconnect()
		return nil, err
	}
	client.PauseFetchTopics(cfg.Topics...) // partitions fetch for themselves: see fetcher
	g.client, g.fetcher, g.idle = client, newFetcher(client, options, cfg.Budget), newIdleWatcher(alive, client)
	g.watcher.Go(func() { g.watch(alive) })
	return g, nil
}

// watch passes on the membership's errors, which the client delivers as polls.
func (g *Group) watch(ctx context.Context) {
	for {
		fetches := g.client.PollFetches(ctx)
		if ctx.Err() != nil || fetches.IsClientClosed() {
			return
		}
		fetches.EachError(func(_ string, _ int32, err error) {
			if session, ok := errors.AsType[*kgo.ErrGroupSession](err); ok && g.stop.Err() == nil {
				g.cfg.Failed(session.Err)
			}
		})
	}
}

// Client returns the member's connection, for other requests.
func (g *Group) Client() *kgo.Client { return g.client }

// Owned returns the member's partitions, and whether it is in the group at all.
func (g *Group) Owned() (partitions []Key, joined bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Collect(maps.Keys(g.works)), g.joined.Load()
}

// Leave waits for stop and for all work to end, and then leaves the group.
func (g *Group) Leave() {
	<-g.stop.Done()
	g.mu.Lock()
	works := slices.Collect(maps.Values(g.works))
	g.mu.Unlock()
	for _, w := range works {
		<-w.done
	}
	ctx, cancel := context.WithTimeout(g.abort, leaveTimeout)
	defer cancel()
	_ = g.client.LeaveGroupContext(ctx) // if it fails, the session times out instead
	g.disconnect()
	g.fetcher.close()
	g.client.Close()
	g.watcher.Wait()
	g.idle.polling.Wait()
}

func (g *Group) assigned(_ context.Context, _ *kgo.Client, added map[string][]int32) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, key := range keys(added) {
		if g.works[key] != nil || g.stop.Err() != nil {
			continue
		}
		stop, cancelStop := context.WithCancel(g.stop)
		abort, cancelAbort := context.WithCancel(g.abort)
		w := &work{cancelStop, cancelAbort, make(chan struct{})}
		g.works[key] = w
		go func() {
			defer close(w.done)
			p := &Partition{Key: key, group: g}
			defer p.StopWatching()
			g.cfg.Work(stop, abort, p)
		}()
	}
	g.joined.Store(true)
	g.cfg.Joined()
}

// end stops the work on some partitions, aborts what is left of it after the grace, and waits for it.
func (g *Group) end(gone []Key, grace time.Duration) {
	ending := map[Key]*work{}
	g.mu.Lock()
	for _, key := range gone {
		if w := g.works[key]; w != nil {
			ending[key] = w
		}
	}
	g.mu.Unlock()

	for _, w := range ending {
		if grace == 0 {
			w.abort()
		}
		w.stop()
		defer time.AfterFunc(grace, w.abort).Stop()
	}
	for key, w := range ending {
		<-w.done
		w.abort()
		g.mu.Lock()
		delete(g.works, key)
		g.mu.Unlock()
	}
}

func keys(partitions map[string][]int32) []Key {
	var all []Key
	for topic, numbers := range partitions {
		for _, number := range numbers {
			all = append(all, Key{topic, number})
		}
	}
	return all
}
