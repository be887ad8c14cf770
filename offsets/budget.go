package offsets

import (
	"context"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	fetchBytes       = 2 << 20 // asked for in one fetch; a larger batch still arrives whole
	fetchesPerBroker = 4
	maxDecoders      = 8
	leastLargest     = 16 << 20

	// lateAfter is how long a fetch may wait for its answer on a slot that other brokers' partitions need too.
	lateAfter = 100 * time.Millisecond
)

// Budget bounds the memory of fetches, over all groups that share it.
//
// A fetch needs a slot from its request until its records are handed over. Two
// rules keep brokers that do not answer from taking all the slots. At most half
// of them wait for any one broker. And a fetch whose answer is late moves to a
// reserve, which costs no memory for as long as no answer comes. An answer that is
// larger than what was asked for takes more slots, as far as they are free.
type Budget struct {
	slots   *semaphore.Weighted
	reserve *semaphore.Weighted
	remote  *semaphore.Weighted // fetches that wait for a remote store, through whichever broker
	large   *semaphore.Weighted // the one batch that may be decompressed past wholeBytes

	perBroker int64
	decoders  int // for each group
	largest   int // the most bytes that one batch or record may need at once

	mu      sync.Mutex
	brokers map[int32]*semaphore.Weighted
}

// NewBudget returns a budget of about so many bytes. One batch at a time may
// exceed it, up to twice that size or 16 MiB, whichever is more.
func NewBudget(bytes int64) *Budget {
	slots := max(bytes/fetchBytes/2, 2) // the other half is for decoded batches
	perBroker := min(slots/2, fetchesPerBroker)
	return &Budget{
		slots: semaphore.NewWeighted(slots), reserve: semaphore.NewWeighted(2 * slots),
		remote: semaphore.NewWeighted(max(perBroker, 2)), large: semaphore.NewWeighted(1),
		perBroker: perBroker, decoders: min(runtime.GOMAXPROCS(0), maxDecoders, int(slots)),
		largest: int(min(max(2*bytes, leastLargest), 1<<30)), // the client reads no larger answer
		brokers: map[int32]*semaphore.Weighted{},
	}
}

// queueOf returns the semaphore that limits how many fetches may wait for one broker.
func (b *Budget) queueOf(broker int32) *semaphore.Weighted {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.brokers[broker] == nil {
		b.brokers[broker] = semaphore.NewWeighted(b.perBroker)
	}
	return b.brokers[broker]
}

// admit calls request, which returns the size of its answer, once both the broker's queue and
// the budget have a free slot. Unless it returns an error, the caller must release the slots.
func (b *Budget) admit(ctx context.Context, queue *semaphore.Weighted, request func() (int, error)) (slots int64, err error) {
	if err := queue.Acquire(ctx, 1); err != nil {
		return 0, err
	}
	defer queue.Release(1)
	var size int
	if err := b.takeSlot(ctx, func() (err error) { size, err = request(); return err }); err != nil {
		return 0, err
	}
	for slots = 1; slots < int64(size/fetchBytes) && b.slots.TryAcquire(1); {
		slots++
	}
	return slots, nil
}

// takeSlot holds one for a request, and keeps it unless that fails.
func (b *Budget) takeSlot(ctx context.Context, request func() error) error {
	if err := b.slots.Acquire(ctx, 1); err != nil {
		return err
	}
	moved := make(chan bool, 1)
	late := time.AfterFunc(lateAfter, func() {
		reserved := b.reserve.TryAcquire(1)
		if reserved {
			b.release(1)
		}
		moved <- reserved
	})
	err := request()
	if !late.Stop() && <-moved {
		defer b.reserve.Release(1)
		if err != nil {
			return err
		}
		return b.slots.Acquire(ctx, 1)
	}
	if err != nil {
		b.release(1)
	}
	return err
}

func (b *Budget) release(slots int64) { b.slots.Release(slots) }
