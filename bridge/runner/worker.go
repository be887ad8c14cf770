package runner

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"sluice/offsets"
	"sluice/sinks"
)

// worker stores one partition for as long as it is assigned.
type worker struct {
	*Runner
	meters      topicMeters
	partition   *offsets.Partition
	name        string // such as logs-3
	lag         *lag
	retry       backoff
	trouble     troubleReporter
	failures    int  // fetches in a row
	claimedOnce bool // the partition has existed under this worker

	// behind means that the last claim or transaction failed. The next
	// transaction then rolls as soon as it has caught up: its records have
	// waited already, and only a commit shows that the trouble is over.
	behind    bool
	stored    storedMark   // the end of the last transaction that this worker stored
	announced []sinks.Note // what the last claim told the log
}

type storedMark struct {
	offsets.Mark
	topicID offsets.TopicID
	epoch   int
}

func (r *Runner) newWorker(p *offsets.Partition) *worker {
	return &worker{
		Runner: r, meters: topicMeters{r.meters, p.Topic}, partition: p, name: fmt.Sprintf("%s-%d", p.Topic, p.Number), lag: r.meters.newLag(p.Key),
		retry: backoff{least: firstBackoff, most: r.cfg.MaxBackoff}, trouble: troubleReporter{partition: p},
	}
}

// run has one path for every error: forget everything, back off, claim again, seek.
func (w *worker) run(stop, abort context.Context) {
	defer w.lag.close()
	defer w.meters.ForgetPart(stageDeliver, w.name)
	defer w.meters.ForgetPart(stageKafka, w.name)
	var watching sync.WaitGroup
	defer watching.Wait()
	watching.Go(func() { w.watchProgress(stop) })
	for stop.Err() == nil {
		s, err := w.claim(stop)
		if err == nil {
			w.claimedOnce = true
			w.setClaimed(w.partition.Key, true)
			err = s.run(stop, abort)
			w.setClaimed(w.partition.Key, false)
		}
		switch {
		case err == nil:
		case s == nil && errors.Is(err, offsets.ErrPartitionGone):
			w.awaitPartition(stop, err)
		case stop.Err() == nil:
			w.rollBack(stop, err)
		case s != nil:
			w.meters.rollbacks.Inc()
			w.meters.Log.Warn().Str("partition", w.name).Err(err).
				Msg("gave up an open transaction; its records stay in Kafka for the partition's next owner")
		}
	}
}

func (w *worker) rollBack(stop context.Context, cause error) {
	w.behind = true
	w.meters.rollbacks.Inc()
	err := fmt.Errorf("%s will be tried again: %w", w.name, cause)
	if errors.Is(err, sinks.ErrFenced) || errors.Is(err, offsets.ErrPositionGone) {
		w.meters.Log.Info().Msg(err.Error()) // the claim reports it, if anything is wrong
	} else {
		w.meters.FailPart(stageDeliver, w.name, err)
		w.trouble.report(stop, cause)
	}
	sleep(stop, w.retry.next())
}

// awaitPartition drops a partition that its topic no longer has, until it has it again.
// The group goes on assigning it, since the client never forgets a partition.
func (w *worker) awaitPartition(stop context.Context, cause error) {
	if w.claimedOnce { // or else a broker may only be late to learn of a new partition
		w.reportDiscrepancy(discrepancyPartitionGone, fmt.Errorf("%s is dropped, since its topic was deleted and created again; "+
			"whatever it held unread is lost: %w", w.name, cause))
	}
	w.claimedOnce, w.behind, w.failures = false, false, 0
	w.meters.ForgetPart(stageDeliver, w.name)
	w.meters.ForgetPart(stageKafka, w.name)
	w.lag.close()
	w.setClaimed(w.partition.Key, true) // there is nothing to claim
	for retry := (backoff{least: firstBackoff, most: pingInterval}); sleep(stop, retry.next()); {
		if _, err := w.partition.Locate(stop); err == nil {
			break
		}
	}
	w.setClaimed(w.partition.Key, false)
}

// recovered notes that the partition works.
func (w *worker) recovered() {
	if w.behind {
		w.behind = false
		w.retry.reset()
		w.meters.RecoverPart(stageDeliver, w.name)
	}
}
