package commit

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/bridge/sources"
	"sluice/offsets/positions"
)

const (
	// transactionAge ends a transaction under load. Each commit drains the pipeline, so they are few.
	transactionAge = time.Second

	// Batches are most of the memory of an agent without sinks, so it takes more than the usual number only if it was
	// given spareMemory for each. More of them cover a slow network, and let the goroutines sleep less often.
	leastBatches       = 2
	usualBatches       = 3
	batchesBesideSinks = 6
	mostBatches        = 12
	spareMemory        = 40 << 20
)

// session is one client's transactions, from the positions that it began with until its first error.
type session struct {
	producer *producer
	client   *kgo.Client
	state    positions.State
	rewrite  map[string]*positions.File // what Kafka lacks of state, until the first commit
	totals   sources.Tally
	produced positions.ByTopic // with the open transaction, since a session does not outlive its failure

	free, full chan *Batch
	made       int // batches; only the driver makes them
	failed     chan error

	committed, committedBytes atomic.Int64
	written                   atomic.Int64 // the offset after the source's last record
}

func newSession(p *producer, client *kgo.Client, loaded positions.State) *session {
	state, rewrite := p.backup.reconcile(loaded)
	count := batchCount(p.Runtime, p.Space)
	s := &session{
		producer: p, client: client, state: state, rewrite: rewrite, produced: positions.ByTopic{},
		free: make(chan *Batch, count), full: make(chan *Batch, count), failed: make(chan error, 1),
	}
	if state.Source != nil && state.Source.Exact {
		s.totals = state.Source.Totals
		maps.Copy(s.produced, state.Source.Produced)
	}
	return s
}

func batchCount(rt sources.Runtime, space int) int64 {
	usual := int64(usualBatches)
	if rt.BesideSinks {
		usual = batchesBesideSinks
	}
	// A batch's records, and the client's copy of them, take as much again as its bytes each.
	fitting := rt.Memory / int64(3*max(space, batchBytes))
	return max(min(fitting, max(rt.Memory/spareMemory, usual), mostBatches), leastBatches)
}

// batches returns where to wait for an empty batch. They are made as the load asks for them.
func (s *session) batches() <-chan *Batch {
	if len(s.free) == 0 && s.made < cap(s.free) {
		s.made++
		b := NewBatch(s.producer.router, len(s.producer.Runtime.Interceptors), s.producer.Space)
		b.promise = func(r *kgo.Record, err error) { // the client calls promises one at a time
			s.check(r, err)
			if b.unacked--; b.unacked == 0 {
				s.free <- b
			}
		}
		s.free <- b
	}
	return s.free
}

// check keeps the first failure of a record: the client would commit without it.
func (s *session) check(r *kgo.Record, err error) {
	if err == nil || len(s.failed) > 0 {
		return
	}
	if errors.Is(err, kerr.MessageTooLarge) || errors.Is(err, kerr.RecordListTooLarge) {
		err = fmt.Errorf("%w; raise the topic's max.message.bytes to %d, or lower the source's MAX_EVENT_SIZE", err, s.producer.Common.BatchBytes())
	}
	s.failed <- fmt.Errorf("producing to topic %s: %w", r.Topic, err)
}

// transaction is what the open transaction's batches add up to.
type transaction struct {
	number   int64
	tally    sources.Tally
	files    map[string]*positions.File
	progress Progress
	last     bool
}

// run returns nil after committing the last batch.
func (s *session) run(ctx context.Context) error {
	watched, end := context.WithCancelCause(ctx)
	var watching sync.WaitGroup
	watching.Go(func() { end(s.watchForLoss(watched)) })
	err := s.transact(ctx, watched)
	end(nil)
	watching.Wait()
	switch {
	case err == nil:
		s.producer.backup.restored()
	case errors.Is(context.Cause(watched), errSuspectedLoss):
		return errSuspectedLoss
	case !errors.Is(err, errSuspectedLoss) && s.suspectLoss(ctx):
		return fmt.Errorf("%w: %w", errSuspectedLoss, err)
	}
	return err
}

// transact stops when watched ends, but not during a commit: that would leave it in doubt.
func (s *session) transact(ctx, watched context.Context) error {
	for {
		t := transaction{files: map[string]*positions.File{}}
		maps.Copy(t.files, s.rewrite)
		if err := s.gather(watched, &t); err != nil {
			return err
		}
		c, err := s.flush(watched, &t)
		if err != nil {
			return err
		}
		if t.last && s.suspectLoss(ctx) { // no later check would come
			return errSuspectedLoss
		}
		if err := s.commit(ctx, c); err != nil {
			return err
		}
		if s.reportCommit(&t); t.last {
			return nil
		}
	}
}

// gather begins a transaction, and produces batches until it should be committed.
func (s *session) gather(ctx context.Context, t *transaction) error {
	var old <-chan time.Time
	for {
		select {
		case b := <-s.full:
			if old == nil {
				s.producer.watch.busy("sending events")
				if err := s.client.BeginTransaction(); err != nil {
					return fmt.Errorf("beginning a transaction: %w", err)
				}
				old = time.After(transactionAge)
			}
			urgent := b.urgent
			if s.produce(b, t); urgent && len(s.full) == 0 {
				return nil
			}
		case <-old:
			return nil
		case err := <-s.failed:
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// produce gives the batch away: it may be filled again as soon as its last record is produced.
func (s *session) produce(b *Batch, t *transaction) {
	t.number, t.progress, t.last = b.Number, b.progress, b.last
	t.tally.Add(b.tally)
	maps.Copy(t.files, b.files)
	s.produced.Count(b.records)
	records, promise := b.records, b.promise
	if b.unacked = len(records); b.unacked == 0 {
		s.free <- b
	}
	for _, r := range records {
		s.client.Produce(context.Background(), r, promise)
	}
}

// flush writes the positions, and waits until Kafka has all of the transaction.
func (s *session) flush(ctx context.Context, t *transaction) (*change, error) {
	ctx, cancel := context.WithTimeout(ctx, transactionTimeout)
	defer cancel()
	p, place := s.producer, s.state.Place
	for id, f := range t.files {
		if f == nil {
			s.client.Produce(ctx, place.FileTombstone(id), s.check)
		} else {
			s.client.Produce(ctx, place.FileRecord(id, *f), s.check)
		}
	}
	s.totals.Add(t.tally)
	own := p.identity
	own.Since, own.Seen, own.Stopped = t.progress.Since.UTC(), time.Now().UTC(), t.last
	own.Backlog, own.Watermark = t.progress.Backlog, t.progress.Watermark.UTC()
	own.Totals, own.Produced, own.Exact = s.totals, maps.Clone(s.produced), true
	own.Files = p.backup.countAfter(t.files)
	own.Discrepancies = sources.Discrepancies(p.Runtime, p.earlier)
	record := place.SourceRecord(own)
	s.client.Produce(ctx, record, s.check)
	if err := s.client.Flush(ctx); err != nil {
		return nil, fmt.Errorf("events were not acknowledged within %s, and will be read again: %w", transactionTimeout, err)
	}
	if len(s.failed) > 0 {
		return nil, <-s.failed
	}
	if s.written.Swap(record.Offset+1) > record.Offset {
		p.backup.needed.Store(true)
		return nil, errSuspectedLoss
	}
	return &change{own, t.files, t.tally.Events}, nil
}

func (s *session) commit(ctx context.Context, c *change) error {
	first, cancel := context.WithTimeout(ctx, transactionTimeout)
	defer cancel()
	b := s.producer.backup
	b.inDoubt = c
	if err := s.client.EndTransaction(first, kgo.TryCommit); err != nil {
		s.resendCommit(ctx, err)
		return fmt.Errorf("committing a transaction: %w", err)
	}
	b.committed()
	if s.rewrite != nil {
		s.rewrite = nil
		b.restored()
	}
	return nil
}

func (s *session) reportCommit(t *transaction) {
	p := s.producer
	p.watch.idle()
	p.router.Count(t.tally)
	p.transactions.Inc()
	p.lastAck.SetToCurrentTime()
	if !t.progress.Watermark.IsZero() {
		p.watermark.Set(float64(t.progress.Watermark.UnixMilli()) / 1000)
	}
	m := p.Runtime.Metrics
	m.Successes.Add(float64(t.tally.Events - t.tally.Filtered - t.tally.Dropped))
	m.Recover(stageKafka)
	m.Recover(stageDuplicateAgent)
	s.committedBytes.Add(t.tally.Bytes)
	s.committed.Store(t.number)
	select {
	case p.commits <- struct{}{}:
	default:
	}
}
