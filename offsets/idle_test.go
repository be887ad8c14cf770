package offsets

import (
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func mustWatch(t *testing.T, p *Partition) <-chan struct{} {
	t.Helper()
	changed := p.Watch()
	if changed == nil {
		t.Fatalf("%s cannot be watched", p.Key)
	}
	return changed
}

func wantWoken(t *testing.T, changed <-chan struct{}) {
	t.Helper()
	select {
	case <-changed:
	case <-time.After(time.Minute):
		t.Fatal("the partition was not woken")
	}
}

func wantAsleep(t *testing.T, changed <-chan struct{}) {
	t.Helper()
	select {
	case <-changed:
		t.Fatal("a partition was woken for nothing")
	default:
	}
}

func TestOneRequestWatchesAllIdlePartitionsOfABroker(t *testing.T) {
	const partitions, busy = 20, 7
	k := newFakeKafka(t, partitions)
	g := k.group(NewBudget(0))
	var all []*Partition
	for number := range int32(partitions) {
		all = append(all, k.locate(g, number))
	}
	var most atomic.Int32
	k.ControlKey(kmsg.ListOffsets.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		most.Store(max(most.Load(), int32(len(request.(*kmsg.ListOffsetsRequest).Topics[0].Partitions))))
		return nil, nil, false
	})
	var watches []<-chan struct{}
	for _, p := range all {
		watches = append(watches, mustWatch(t, p))
	}
	for most.Load() < partitions {
		time.Sleep(time.Millisecond)
	}
	k.produce(busy, "a")
	wantWoken(t, watches[busy])
	wantTaken(t, all[busy], "a")
	for number, changed := range watches {
		if number != busy {
			wantAsleep(t, changed)
		}
	}
}

func TestOnlyAPartitionAtItsEndIsWatched(t *testing.T) {
	k := newFakeKafka(t, 1)
	k.produce(0, "a")
	p := k.partition()
	if p.Watch() != nil {
		t.Error("a partition with a record to read is watched")
	}
	wantTaken(t, p, "a")
	mustWatch(t, p)
	p.StopWatching()
	p.group.idle.polling.Wait() // a broker with nothing to watch is asked no more
}

func TestWhateverChangesAnIdleLogWakesIt(t *testing.T) {
	for name, change := range map[string]func(fakeKafka){
		"a new leader":    func(k fakeKafka) { must(k.t, k.MoveTopicPartition("logs", 0, 1-k.LeaderFor("logs", 0))) },
		"a deleted topic": func(k fakeKafka) { must(k.t, k.DeleteTopic("logs")) },
		"a silent broker": func(k fakeKafka) {
			k.ControlKey(kmsg.ListOffsets.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) { return nil, nil, true })
		},
		"an open transaction": func(k fakeKafka) {
			producer := k.client(kgo.TransactionalID("writer"))
			must(k.t, producer.BeginTransaction())
			must(k.t, producer.ProduceSync(k.t.Context(), &kgo.Record{Topic: "logs"}).FirstErr())
		},
	} {
		t.Run(name, func(t *testing.T) {
			k := newFakeKafka(t, 1, kfake.NumBrokers(2))
			changed := mustWatch(t, k.partition())
			change(k)
			wantWoken(t, changed)
		})
	}
}

// Neither change shows in where the log ends.
func TestAnIdlePartitionLearnsOfItsTopicsNewID(t *testing.T) {
	for want, first := range map[error]TopicID{ErrTopicIDAssigned: {}, ErrPositionGone: {1}} {
		t.Run(want.Error(), func(t *testing.T) {
			k := newFakeKafka(t, 1)
			var later atomic.Bool
			k.answerMetadata(func(topic *kmsg.MetadataResponseTopic) {
				if !later.Load() {
					topic.TopicID = first
				}
			})
			p := k.partition()
			changed, idle := mustWatch(t, p), p.group.idle
			idle.wakeMoved(p.leader.broker, idle.topicsOf(p.leader.broker))
			wantAsleep(t, changed)
			later.Store(true)
			idle.wakeMoved(p.leader.broker, idle.topicsOf(p.leader.broker))
			wantWoken(t, changed)
			if _, err := take(t.Context(), p); !errors.Is(err, want) {
				t.Errorf("got %v", err)
			}
		})
	}
}
