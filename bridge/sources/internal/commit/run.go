// Package commit sends the events of files to Kafka exactly once: events and
// positions share a transaction, and after any error reading begins again from
// what Kafka has.
package commit

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"sluice/bridge/sources"
	"sluice/offsets/positions"
)

// stopGrace is how long a stop waits for Kafka when the files keep all that is unsent.
const stopGrace = 3 * time.Second

// Progress is how a reader stands after the batches that it has filled.
type Progress struct {
	sources.Progress
	Since    time.Time // when the source first ran
	AtRisk   int64     // bytes that Kafka lacks, of files that only our descriptors keep
	Finished bool      // a single run has nothing more to do
}

// Reader is a source of files. One goroutine calls all its methods, and none waits for Kafka.
type Reader interface {
	// Resume forgets all that is not in state. It comes before the first Fill.
	Resume(state positions.State, now time.Time)
	// Look does the work that is due, also while Kafka is away. It returns
	// whether Fill has something to do, and when to look again.
	Look(now time.Time) (ready bool, next time.Time)
	// Fill adds events and positions to b, and returns whether more are waiting.
	Fill(b *Batch, now time.Time) (more bool)
	// Committed says that Kafka has committed the batches up to this Number.
	Committed(number int64)
	// Stop limits further reading to what would be lost otherwise.
	Stop()
	Progress() Progress
}

// Options is what New needs besides its reader.
type Options struct {
	Runtime  sources.Runtime
	Common   *sources.Common
	Space    int             // bytes that the reader needs in an empty batch
	Interval time.Duration   // the least time between transactions, once the reader has caught up
	Wake     <-chan struct{} // makes the reader look at once
}

// New returns the source that sends what reader reads.
func New(reader Reader, o Options) sources.Source {
	return &driver{
		Options: o, reader: reader, producer: newProducer(o),
		backlog: o.Runtime.Metrics.Gauge("backlog_bytes", "Bytes that wait to be read, or to be acknowledged by Kafka."),
	}
}

// Run implements sources.Source.
func (d *driver) Run(stop, abort context.Context) error {
	ctx, cancel := context.WithCancel(abort)
	var wg sync.WaitGroup
	wg.Go(func() { d.producer.run(ctx) })
	wg.Go(func() { d.producer.watch.run(ctx) })
	complete := d.loop(stop, abort)
	cancel()
	wg.Wait()
	if lost := d.reader.Progress().AtRisk; lost > 0 {
		return fmt.Errorf("stopped before Kafka had %d bytes of files that are deleted or moved away; those are lost", lost)
	}
	if d.producer.backup.needed.Load() {
		return fmt.Errorf("stopped before its positions were restored in topic %s, which was deleted or has lost records; the next start may send every file again",
			d.Runtime.Kafka.PositionsTopic)
	}
	if d.Runtime.Once && !complete {
		return errors.New("stopped before the files were read to their ends; run again to send the rest")
	}
	return nil
}

// driver is the reading side. It fills batches for the producer's current session.
type driver struct {
	Options
	reader   Reader
	producer *producer
	backlog  prometheus.Gauge

	session   *session
	filled    int64     // the Number of the last batch
	sentBytes int64     // in this session's batches
	pause     time.Time // no batch before this
	refresh   time.Time // a batch by this, even an empty one
	closing   bool      // the last batch is on its way
	giveUp    time.Time // set once stopping
}

// loop returns whether the reader had finished and all was committed.
func (d *driver) loop(stop, abort context.Context) bool {
	timer := time.NewTimer(0)
	defer timer.Stop()
	stopped := stop.Done()
	for {
		now := time.Now()
		ready, next := d.reader.Look(now)
		progress := d.reader.Progress()
		d.showBacklog(progress)
		stopping := !d.giveUp.IsZero()
		if stopping && progress.AtRisk == 0 && !d.producer.backup.needed.Load() {
			if d.session == nil || now.After(d.giveUp) {
				return false
			}
			next = earlier(next, d.giveUp)
		}
		last := !ready && (progress.Finished || stopping && progress.AtRisk == 0)
		var free <-chan *Batch
		if d.session != nil && !d.closing {
			due := d.refresh
			if ready || last {
				due = d.pause
			}
			if due.After(now) {
				next = earlier(next, due)
			} else {
				free = d.session.batches()
			}
		}
		timer.Reset(time.Until(next))
		select {
		case s := <-d.producer.sessions:
			d.resume(s)
		case b := <-free:
			d.fill(b, last)
		case <-d.producer.commits:
			if d.session == nil {
				continue
			}
			number := d.session.committed.Load()
			d.reader.Committed(number)
			if d.closing && number == d.filled {
				d.showBacklog(d.reader.Progress())
				return progress.Finished
			}
		case <-stopped:
			stopped, d.giveUp = nil, time.Now().Add(stopGrace)
			close(d.producer.stopping)
			d.reader.Stop()
		case <-d.Wake:
		case <-timer.C:
		case <-abort.Done():
			return false
		}
	}
}

func (d *driver) resume(s *session) {
	d.session, d.filled, d.sentBytes, d.closing = s, 0, 0, false
	d.pause, d.refresh = time.Time{}, time.Time{}
	d.reader.Resume(s.state, time.Now())
}

func (d *driver) fill(b *Batch, last bool) {
	now := time.Now()
	b.Reset(d.filled + 1)
	more := d.reader.Fill(b, now)
	if !more {
		d.pause = now.Add(d.Interval)
	}
	if b.empty() && !last && now.Before(d.refresh) {
		d.session.free <- b
		return
	}
	b.progress, b.urgent, b.last = d.reader.Progress(), !more, last
	d.filled, d.closing, d.refresh = b.Number, last, now.Add(positions.Refresh)
	d.sentBytes += b.tally.Bytes
	d.Runtime.Metrics.Attempts.Add(float64(b.tally.Events))
	d.session.full <- b
}

func (d *driver) showBacklog(p Progress) {
	if d.session != nil {
		d.backlog.Set(float64(p.Backlog + d.sentBytes - d.session.committedBytes.Load()))
	}
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}
