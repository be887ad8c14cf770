package offsets

import (
	"errors"
	"io"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// fetchedPartition is a broker's answer for one partition.
type fetchedPartition = kmsg.FetchResponseTopicPartition

// racks is a cluster whose leader sends a member with a rack to the follower. Both partitions hold "a" and "b".
type racks struct {
	fakeKafka
	member *Group

	followerFetches, fallbacks atomic.Int32
}

// newRacks has edit change the follower's answer, which is empty and ends at 2. With nil, the follower gives its real one.
func newRacks(t *testing.T, edit func(*fetchedPartition) error) *racks {
	const leader, follower = 0, 1
	k := &racks{fakeKafka: newFakeKafka(t, 2, kfake.NumBrokers(2))}
	for number := range int32(2) {
		must(t, k.MoveTopicPartition("logs", number, leader))
		k.SetFollowers("logs", number, []int32{follower})
		k.produce(number, "a", "b")
	}
	k.ControlKey(kmsg.Fetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		k.KeepControl()
		req, resp, part := request.(*kmsg.FetchRequest), request.ResponseKind().(*kmsg.FetchResponse), kmsg.NewFetchResponseTopicPartition()
		part.Partition, part.HighWatermark, part.LastStableOffset = req.Topics[0].Partitions[0].Partition, 2, 2
		var err error
		handled := req.Rack != ""
		if k.CurrentNode() == leader {
			part.PreferredReadReplica = follower
		} else if k.followerFetches.Add(1); edit != nil {
			err = edit(&part)
		} else {
			handled = false
		}
		resp.Topics = []kmsg.FetchResponseTopic{{TopicID: req.Topics[0].TopicID, Partitions: []fetchedPartition{part}}}
		return resp, err, handled
	})
	k.member = k.group(NewBudget(0))
	k.member.cfg = GroupConfig{Rack: "near", FollowerFailed: func(Key, error) { k.fallbacks.Add(1) }}
	return k
}

func wantFrom(t *testing.T, p *Partition, fromFollower bool) {
	t.Helper()
	wantTaken(t, p, "ab")
	if got := p.LastFetched(); (fromFollower && got.Leader > 0) || (fromFollower && got.Follower == 0) || (!fromFollower && got.Leader == 0) {
		t.Errorf("fetched %+v", got)
	}
}

func TestAMemberWithARackReadsFromTheFollower(t *testing.T) {
	k := newRacks(t, nil)
	p := k.locate(k.member, 0)
	full := errors.New("no more")
	if _, err := p.Take(t.Context(), func([]*kgo.Record, FetchPosition) error { return full }); !errors.Is(err, full) {
		t.Fatalf("got %v", err)
	}
	wantFrom(t, p, true)
	for range 3 {
		wantTaken(t, p, "")
	}
	if fetches, fallbacks := k.followerFetches.Load(), k.fallbacks.Load(); fetches != 3 || fallbacks != 0 {
		t.Errorf("%d fetches from the follower and %d fallbacks; after its first empty answer only the leader is to be asked", fetches, fallbacks)
	}
	mustWatch(t, p)
}

func TestAFollowersErrorIsNeverTheLogs(t *testing.T) {
	edits := map[string]func(*fetchedPartition){
		"a damaged copy": func(p *fetchedPartition) { p.RecordBatches = encode(kmsg.RecordBatch{NumRecords: 1}) },
	}
	for _, err := range []*kerr.Error{kerr.OffsetOutOfRange, kerr.OffsetNotAvailable, kerr.NotLeaderForPartition, kerr.UnknownLeaderEpoch, kerr.UnknownTopicID} {
		edits[err.Message] = func(p *fetchedPartition) { p.ErrorCode = err.Code }
	}
	for name, edit := range edits {
		t.Run(name, func(t *testing.T) {
			var mended atomic.Bool
			k := newRacks(t, func(p *fetchedPartition) error {
				if edit(p); mended.Load() {
					p.ErrorCode, p.RecordBatches, p.LastStableOffset = 0, nil, 0
				}
				return nil
			})
			p := k.locate(k.member, 0)
			wantFrom(t, p, false)
			p.Seek(FetchPosition{0, noEpoch})
			wantFrom(t, p, false)
			if fetches, fallbacks := k.followerFetches.Load(), k.fallbacks.Load(); fetches != 1 || fallbacks != 1 {
				t.Errorf("%d fetches from the follower and %d fallbacks, want one of each", fetches, fallbacks)
			}

			mended.Store(true)
			p.Seek(FetchPosition{0, noEpoch})
			p.fetchState.follower.avoidedUntil = time.Now()
			if wantTaken(t, p, ""); k.followerFetches.Load() != 2 {
				t.Error("the follower was not tried again")
			}
		})
	}
}

func TestAFollowerThatLagsDoesNotEndTheLog(t *testing.T) {
	k := newRacks(t, func(p *fetchedPartition) error {
		p.HighWatermark, p.LastStableOffset = 0, 0
		return nil
	})
	p := k.locate(k.member, 0)
	taken, err := p.Take(t.Context(), nil)
	if err != nil || taken.Stable != 2 || taken.End != 2 || p.Watch() != nil {
		t.Fatalf("took %+v: %v", taken, err)
	}
	p.fetchState.follower.behindSince = time.Now().Add(-followerLag)
	wantFrom(t, p, false)
}

func TestAFollowerThatGivesNoAnswerIsAvoidedByAllPartitions(t *testing.T) {
	k := newRacks(t, func(*fetchedPartition) error { return io.EOF })
	wantFrom(t, k.locate(k.member, 0), false)
	wantFrom(t, k.locate(k.member, 1), false)
	if fetches := k.followerFetches.Load(); fetches != 1 {
		t.Errorf("%d fetches from the follower", fetches)
	}
}

func TestOnlyTheLeaderSaysThatAnOffsetIsGone(t *testing.T) {
	k := newRacks(t, nil)
	p := k.locate(k.member, 0)
	p.Seek(FetchPosition{9, noEpoch})
	if _, err := take(t.Context(), p); !errors.Is(err, ErrPositionGone) || k.fallbacks.Load() != 1 {
		t.Errorf("got %v after %d fallbacks", err, k.fallbacks.Load())
	}
}
