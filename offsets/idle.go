package offsets

import (
	"context"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"sluice/internal/backoff"
)

const (
	// endsInterval is how often a broker is asked where its idle partitions end.
	endsInterval = 500 * time.Millisecond

	// leadersEvery is after how many of those rounds it is also asked for their topics' ids and leaders.
	leadersEvery = 20

	// endsTimeout is short, since the partitions only go back to fetching for themselves.
	endsTimeout = 2 * time.Second
)

// idleWatcher asks each broker, in one request, where all the idle partitions that it leads end.
// It only wakes partitions: their own fetches then find the records, or the error.
//
// A fetch that waits for records would serve too. But it needs a connection of its own, cannot
// take another partition in while it waits, and brings a batch of any size outside the budget.
type idleWatcher struct {
	client  *kgo.Client
	alive   context.Context
	polling sync.WaitGroup

	mu       sync.Mutex
	byLeader map[int32]map[Key]*idleLog // a broker that is listed here is being polled
}

// idleLog is a log as its partition last saw it.
type idleLog struct {
	key     Key
	leader  leader
	end     int64
	changed chan struct{}
	moved   bool // the leader or the topic's id is another now; guarded by the watcher's mutex
}

func newIdleWatcher(alive context.Context, client *kgo.Client) *idleWatcher {
	return &idleWatcher{client: client, alive: alive, byLeader: map[int32]map[Key]*idleLog{}}
}

// Watch returns a channel that is closed when there is a reason to Take again: the log's end has
// moved, or something is wrong. It returns nil unless the last Take has reached the end of the log.
// The watch lasts until the next Take or StopWatching, and costs no request of the partition's own.
func (p *Partition) Watch() <-chan struct{} {
	p.StopWatching()
	if !p.located || p.next.Offset != p.fetchState.end {
		return nil
	}
	p.watched = &idleLog{key: p.Key, leader: p.leader, end: p.next.Offset, changed: make(chan struct{})}
	p.group.idle.add(p.watched)
	return p.watched.changed
}

// StopWatching ends a Watch, if there is one.
func (p *Partition) StopWatching() {
	if p.watched != nil && p.group.idle.remove(p.watched) {
		p.located = false
	}
	p.watched = nil
}

func (w *idleWatcher) add(log *idleLog) {
	w.mu.Lock()
	defer w.mu.Unlock()
	broker := log.leader.broker
	if w.byLeader[broker] == nil {
		w.byLeader[broker] = map[Key]*idleLog{}
		w.polling.Go(func() { w.poll(broker) })
	}
	w.byLeader[broker][log.key] = log
}

// remove reports whether the partition must find its leader again.
func (w *idleWatcher) remove(log *idleLog) (moved bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.byLeader[log.leader.broker], log.key)
	return log.moved
}

func (w *idleWatcher) wake(log *idleLog, moved bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if logs := w.byLeader[log.leader.broker]; logs[log.key] == log {
		delete(logs, log.key)
		log.moved = moved
		close(log.changed)
	}
}

// poll runs for as long as the broker leads an idle partition.
func (w *idleWatcher) poll(broker int32) {
	for round := 1; backoff.Sleep(w.alive, endsInterval); round++ {
		topics := w.topicsOf(broker)
		if len(topics) == 0 {
			return
		}
		if round%leadersEvery == 0 {
			w.wakeMoved(broker, topics)
		}
		w.wakeChanged(broker, topics)
	}
}

// topicsOf returns a broker's idle logs by topic. If there are none, it forgets the broker.
func (w *idleWatcher) topicsOf(broker int32) map[string][]*idleLog {
	w.mu.Lock()
	defer w.mu.Unlock()
	topics := map[string][]*idleLog{}
	for key, log := range w.byLeader[broker] {
		topics[key.Topic] = append(topics[key.Topic], log)
	}
	if len(topics) == 0 {
		delete(w.byLeader, broker)
	}
	return topics
}

// wakeChanged wakes every partition but those of which the broker confirms that it leads them, and that they end where they did.
// It asks for the high watermark, which an open transaction moves too.
func (w *idleWatcher) wakeChanged(broker int32, topics map[string][]*idleLog) {
	req, count := kmsg.NewPtrListOffsetsRequest(), 0
	for topic, logs := range topics {
		asked := make([]kmsg.ListOffsetsRequestTopicPartition, len(logs))
		for i, log := range logs {
			asked[i] = log.leader.offsetQuery(log.key, latest)
		}
		req.Topics, count = append(req.Topics, kmsg.ListOffsetsRequestTopic{Topic: topic, Partitions: asked}), count+len(logs)
	}
	ctx, cancel := context.WithTimeout(w.alive, endsTimeout)
	defer cancel()
	ends := make(map[Key]int64, count)
	if resp, err := req.RequestWith(ctx, w.client.Broker(int(broker))); err == nil {
		for _, topic := range resp.Topics {
			for _, p := range topic.Partitions {
				if p.ErrorCode == 0 {
					ends[Key{topic.Topic, p.Partition}] = p.Offset
				}
			}
		}
	}
	for _, logs := range topics {
		for _, log := range logs {
			if end, ok := ends[log.key]; !ok || end != log.end {
				w.wake(log, false)
			}
		}
	}
}

// wakeMoved wakes the partitions whose topic has another id, or that have another leader. The ends are asked for
// by name, so they do not show a topic that was created again and is as long as before, or one that has got an id.
func (w *idleWatcher) wakeMoved(broker int32, topics map[string][]*idleLog) {
	req := kmsg.NewPtrMetadataRequest()
	for topic := range topics {
		req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{Topic: &topic})
	}
	ctx, cancel := context.WithTimeout(w.alive, endsTimeout)
	defer cancel()
	resp, err := req.RequestWith(ctx, w.client.Broker(int(broker)))
	if err != nil {
		return // what is wrong with the broker shows in the ends
	}
	leaders := map[Key]leader{}
	for _, topic := range resp.Topics {
		for _, p := range topic.Partitions {
			if topic.Topic != nil {
				leaders[Key{*topic.Topic, p.Partition}] = leaderOf(resp, topic, p)
			}
		}
	}
	for _, logs := range topics {
		for _, log := range logs {
			if now, ok := leaders[log.key]; ok && !now.same(log.leader) {
				w.wake(log, true)
			}
		}
	}
}
