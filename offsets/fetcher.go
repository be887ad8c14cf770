package offsets

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const readCommitted = 1

// The versions of Fetch that matter.
const (
	lastLeaderOnlyFetch = 10 // a later one may be sent on to another replica
	lastFetchByName     = 12 // a later one names the topic by its id
)

// fetcher lets each partition fetch for itself, when it wants records.
//
// The client's own consumer fetches ahead for all partitions and decompresses
// whole responses. Then a stuck partition must be paused in time, a seek races
// with buffered records, and memory follows the compression ratio. Here nothing
// is buffered between takes, and one batch at a time is decompressed.
//
// A broker answers the requests of one connection in order. So a fetch on the
// shared connection never waits, and one that must wait for a remote store
// borrows a client that carries nothing else.
type fetcher struct {
	client   *kgo.Client
	options  []kgo.Opt // for further clients
	budget   *Budget
	decoders chan *decoder
	silent   silentFollowers

	mu    sync.Mutex
	spare []*kgo.Client // for fetches that wait
}

// readLimit returns the options under which a client refuses an answer that the budget has no room for.
func readLimit(budget *Budget) []kgo.Opt {
	return []kgo.Opt{kgo.FetchMaxBytes(fetchBytes), kgo.BrokerMaxReadBytes(int32(budget.largest))}
}

func newFetcher(client *kgo.Client, options []kgo.Opt, budget *Budget) *fetcher {
	f := &fetcher{client: client, options: options, budget: budget, decoders: make(chan *decoder, budget.decoders)}
	f.silent.since = map[int32]time.Time{}
	for range budget.decoders {
		f.decoders <- newDecoder(budget)
	}
	return f
}

// close is called when no fetch is under way.
func (f *fetcher) close() {
	for _, client := range f.spare {
		client.Close()
	}
}

// fetch is one request for a partition's records.
type fetch struct {
	key        Key
	leader     leader // with toFollower, its broker is the follower
	toFollower bool
	rack       string
	offset     int64
	maxVersion int16
	wait       time.Duration // for a remote store; never for new records
}

// answer is a broker's answer to a fetch. Its partition is nil if the broker throttles this client.
type answer struct {
	partition *kmsg.FetchResponseTopicPartition
	byName    bool
}

// fetch sends a request, and lets use have the answer while the budget counts it.
func (f *fetcher) fetch(ctx context.Context, req fetch, use func(answer) error) error {
	queue, send := f.budget.queueOf(req.leader.broker), f.sendShared
	if req.wait > 0 {
		queue, send = f.budget.remote, f.sendAlone
	}
	var got answer
	slots, err := f.budget.admit(ctx, queue, func() (size int, err error) {
		ctx, cancel := context.WithTimeout(ctx, requestTimeout+req.wait)
		defer cancel()
		if req.toFollower {
			got, err = f.silent.send(ctx, req, send)
		} else {
			got, err = send(ctx, req)
		}
		if got.partition != nil {
			size = len(got.partition.RecordBatches)
		}
		return size, err
	})
	switch {
	case err == nil:
		defer f.budget.release(slots)
		return use(got)
	case strings.Contains(err.Error(), "exceeds BrokerMaxReadBytes"): // the client gives it no type
		return &TooLargeError{req.offset, f.budget.largest}
	}
	return fmt.Errorf("fetching from offset %d: %w", req.offset, req.leader.failed(err))
}

func (f *fetcher) sendShared(ctx context.Context, req fetch) (answer, error) {
	return req.send(ctx, f.client)
}

func (f *fetcher) sendAlone(ctx context.Context, req fetch) (answer, error) {
	client, err := f.borrow()
	if err != nil {
		return answer{}, err
	}
	got, err := req.send(ctx, client)
	if err != nil {
		client.Close() // the next one looks the brokers' addresses up again
		return got, err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.spare = append(f.spare, client)
	return got, nil
}

func (f *fetcher) borrow() (*kgo.Client, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.spare) == 0 {
		return kgo.NewClient(append(slices.Clip(f.options), kgo.RequestTimeoutOverhead(requestTimeout+mostRemoteWait))...)
	}
	client := f.spare[0]
	f.spare = slices.Delete(f.spare, 0, 1)
	return client, nil
}

// cappedFetch is a request that the client sends in no later version than most.
type cappedFetch struct {
	*kmsg.FetchRequest
	most int16
}

func (c cappedFetch) MaxVersion() int16 { return c.most }

func (f fetch) send(ctx context.Context, client *kgo.Client) (answer, error) {
	part := kmsg.NewFetchRequestTopicPartition()
	part.Partition, part.FetchOffset, part.PartitionMaxBytes = f.key.Number, f.offset, fetchBytes
	part.CurrentLeaderEpoch = f.leader.epoch // any change of leader is an error, and so is checked
	req := kmsg.NewPtrFetchRequest()
	req.MaxBytes, req.IsolationLevel, req.SessionEpoch = fetchBytes, readCommitted, -1
	req.MinBytes, req.MaxWaitMillis, req.Rack = 0, int32(f.wait.Milliseconds()), f.rack
	req.Topics = []kmsg.FetchRequestTopic{{Topic: f.key.Topic, TopicID: f.leader.topicID, Partitions: []kmsg.FetchRequestTopicPartition{part}}}
	var request kmsg.Request = req
	if f.maxVersion > 0 {
		request = cappedFetch{req, f.maxVersion}
	}
	response, err := client.Broker(int(f.leader.broker)).Request(ctx, request)
	if err != nil {
		return answer{}, err
	}
	resp := response.(*kmsg.FetchResponse)
	if err := kerr.ErrorForCode(resp.ErrorCode); err != nil {
		return answer{}, err
	}
	byName := resp.Version <= lastFetchByName
	for _, topic := range resp.Topics {
		for _, p := range topic.Partitions {
			if p.Partition == f.key.Number && (byName && topic.Topic == f.key.Topic || !byName && topic.TopicID == f.leader.topicID) {
				return answer{&p, byName}, kerr.ErrorForCode(p.ErrorCode)
			}
		}
	}
	if resp.ThrottleMillis > 0 { // the client holds the next request back for that long
		return answer{}, nil
	}
	return answer{}, errors.New("the answer says nothing of the partition")
}

// decode is decoder.decode, once a decoder is free.
func (f *fetcher) decode(ctx context.Context, key Key, fetched *kmsg.FetchResponseTopicPartition, next *FetchPosition, each func([]*kgo.Record, FetchPosition) error) error {
	select {
	case d := <-f.decoders:
		defer func() { f.decoders <- d }()
		return d.decode(ctx, key, fetched, next, each)
	case <-ctx.Done():
		return ctx.Err()
	}
}
