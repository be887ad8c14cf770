package commit

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync/atomic"
	"time"

	"sluice/bridge/metrics"
	"sluice/offsets/positions"
)

// lossCheck is how often a session asks whether the positions topic still holds what it wrote.
// Writing alone would not show it: a new topic of the same name may take the next commit without an error.
const lossCheck = positions.Refresh

var errSuspectedLoss = errors.New("the positions topic is gone, or may have lost records, so they are read again")

// change is what one transaction writes to the positions topic.
type change struct {
	own    positions.Source
	files  map[string]*positions.File // nil forgets a file
	events int64
}

// backup is this process's copy of the source's committed records, from which it restores those that Kafka loses.
type backup struct {
	metrics  *metrics.Component
	instance string

	own     *positions.Source
	files   map[string]positions.File // nil before the first load
	inDoubt *change                   // its commit was asked for, and not confirmed

	reported bool        // the loss that is being restored
	needed   atomic.Bool // Kafka lacks records, or is suspected to, so a stop must wait for the next commit
}

// reconcile returns the state to go on from, and the positions that the next transaction must write for Kafka to hold it.
func (b *backup) reconcile(loaded positions.State) (positions.State, map[string]*positions.File) {
	if b.inDoubt != nil && sameRecord(loaded.Source, &b.inDoubt.own) {
		b.committed()
	}
	inDoubt, upToDate := b.inDoubt, sameRecord(loaded.Source, b.own)
	b.inDoubt = nil
	switch {
	case b.files == nil, !upToDate && b.overtakenBy(loaded.Source):
		b.adopt(loaded)
	case upToDate && maps.EqualFunc(loaded.Files, b.files, func(_, _ positions.File) bool { return true }):
	default:
		if upToDate {
			inDoubt = nil // the source's own record shows that it was aborted
		}
		return b.restore(loaded, inDoubt)
	}
	b.restored()
	return loaded, nil
}

func sameRecord(s, t *positions.Source) bool {
	if s == nil || t == nil {
		return s == t
	}
	return s.Instance == t.Instance && s.Seen.Equal(t.Seen)
}

// overtakenBy reports whether another process with our id has gone on from our positions. Its clock may differ, but totals only grow.
func (b *backup) overtakenBy(other *positions.Source) bool {
	return other != nil && other.Instance != b.instance && (b.own == nil || other.Totals.Events >= b.own.Totals.Events)
}

func (b *backup) adopt(loaded positions.State) {
	b.own, b.files = loaded.Source, maps.Clone(loaded.Files)
	if s := loaded.Source; s == nil {
		b.metrics.Log.Info().Str("topic", loaded.Place.Topic).Msg("Kafka has no positions of this agent and source, so this is its first start")
	} else if s.Files > 0 && s.Files != len(loaded.Files) {
		b.report(fmt.Sprintf("topic %s holds %d positions of files, and the source's last commit left %d; a file without its position is sent again. "+
			"Run `sluice check`: the topic needs cleanup.policy=compact", loaded.Place.Topic, len(loaded.Files), s.Files))
	}
}

func (b *backup) restore(loaded positions.State, inDoubt *change) (positions.State, map[string]*positions.File) {
	b.needed.Store(true)
	if !b.reported || inDoubt != nil {
		outcome := "nothing is sent twice"
		if inDoubt != nil && inDoubt.events > 0 {
			outcome = fmt.Sprintf("%d events, whose commit was not confirmed, may be sent twice", inDoubt.events)
		}
		b.report(fmt.Sprintf("topic %s lacks what this source committed: it was deleted, or has lost records. The positions of %d files are restored from memory, and %s. "+
			"Agents that are not running will send their files again; run `sluice check`", loaded.Place.Topic, len(b.files), outcome))
	}
	b.reported = true
	rewrite := map[string]*positions.File{}
	for id := range loaded.Files {
		rewrite[id] = nil
	}
	for id, f := range b.files {
		rewrite[id] = &f
	}
	loaded.Source, loaded.Files = b.own, maps.Clone(b.files)
	return loaded, rewrite
}

func (b *backup) report(message string) {
	b.metrics.Log.Error().Msg(message)
	b.metrics.CountDiscrepancy(positions.DiscrepancyLost, message)
}

// countAfter returns how many files have a position once these are written.
func (b *backup) countAfter(files map[string]*positions.File) int {
	count := len(b.files)
	for id, f := range files {
		if _, had := b.files[id]; had && f == nil {
			count--
		} else if !had && f != nil {
			count++
		}
	}
	return count
}

// committed applies the change that was in doubt.
func (b *backup) committed() {
	for id, f := range b.inDoubt.files {
		if f == nil {
			delete(b.files, id)
		} else {
			b.files[id] = *f
		}
	}
	b.own, b.inDoubt = &b.inDoubt.own, nil
}

// restored says that Kafka holds all that the backup does.
func (b *backup) restored() {
	b.reported = false
	b.needed.Store(false)
}

// suspectLoss asks Kafka, and has a stop wait if the answer is yes.
func (s *session) suspectLoss(ctx context.Context) bool {
	logs := maps.Clone(s.state.Logs)
	log := logs[s.state.Place.Partition]
	log.End = max(log.End, s.written.Load())
	logs[s.state.Place.Partition] = log
	if !positions.SuspectLoss(ctx, s.client, s.state.Place.Topic, logs) {
		return false
	}
	s.producer.backup.needed.Store(true)
	return true
}

// watchForLoss returns errSuspectedLoss, or nil when ctx ends. It runs beside the transactions, which wait long for a topic that is gone.
func (s *session) watchForLoss(ctx context.Context) error {
	for stopping := s.producer.stopping; ; {
		select {
		case <-ctx.Done():
			return nil
		case <-stopping:
			stopping = nil
		case <-time.After(lossCheck):
		}
		if s.suspectLoss(ctx) {
			return errSuspectedLoss
		}
	}
}
