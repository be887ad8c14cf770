package store

import (
	"context"
	"slices"
	"time"

	"sluice/sinks"
	"sluice/sinks/receipt"
)

const (
	// retiredReplays names the trail that keeps the totals of replays whose own
	// trails are deleted. Its head counts those replays.
	retiredReplays = "retired"

	keptReplays = 10_000 // the most finished replays that keep their own trails
	retireBatch = 1_000  // the most that one receipt names
)

// Replays returns the ledgers of a consumer group's replays, and that of the
// retired ones if there are any. Together they count each replay once.
func (s *Store) Replays(ctx context.Context, group string) ([]Ledger, error) {
	own, retired, err := s.readReplays(ctx, group)
	if err != nil || len(retired.Receipts) == 0 {
		return own, err
	}
	counted := countedIn(retired)
	return append(slices.DeleteFunc(own, func(l Ledger) bool { return counted[l.Replay] }), retired), nil
}

// readReplays reads the retired replays last, so that a replay which is retired meanwhile is among them.
func (s *Store) readReplays(ctx context.Context, group string) (own []Ledger, retired Ledger, err error) {
	trails, err := s.Trails(ctx, group)
	if err != nil {
		return nil, retired, err
	}
	trails = slices.DeleteFunc(trails, func(t Trail) bool { return t.Replay == "" || t.Replay == retiredReplays })
	own = make([]Ledger, len(trails))
	err = eachOf(ctx, len(trails), func(ctx context.Context, i int) (err error) {
		own[i], err = s.Ledger(ctx, trails[i])
		return err
	})
	if err != nil {
		return nil, retired, err
	}
	retired, err = s.Ledger(ctx, Trail{sinks.Partition{Group: group}, retiredReplays})
	return own, retired, err
}

func countedIn(retired Ledger) map[string]bool {
	ids := map[string]bool{}
	for _, r := range retired.Receipts {
		for _, id := range r.Replays {
			ids[id] = true
		}
	}
	return ids
}

// Retired returns a function that tells whether a dead-letter file's replay has been
// retired, so that no receipt names the files which it stored. The trails are one consumer group's.
func (s *Store) Retired(ctx context.Context, trails []Trail) (func(receipt.File) bool, error) {
	if !slices.ContainsFunc(trails, func(t Trail) bool { return t.Replay == retiredReplays }) {
		return func(receipt.File) bool { return false }, nil
	}
	known, err := s.unreplayed(ctx)
	for _, t := range trails {
		known[t.Replay] = true
	}
	return func(f receipt.File) bool { return f.Dead && !known[deadFile(f.Path).id()] }, err
}

// retireReplays deletes the trails of finished replays that are past the receipt
// horizon, or come before the newest keep. Their totals are committed first.
//
// Without its head a replay still repeats nothing: it opens its file after
// making a head, and the file of a finished one has moved.
func (s *Store) retireReplays(ctx context.Context, group string, keep int) error {
	due, err := s.dueReplays(ctx, group, keep)
	if err != nil || len(due) == 0 {
		return err
	}
	totals := Trail{sinks.Partition{Group: group}, retiredReplays}
	c, err := s.claim(ctx, group, s.stateOfTrail(totals))
	if err == nil && c.head == nil {
		err = c.Open(ctx, sinks.Position{})
	}
	if err != nil {
		return err
	}
	// Read after the claim, which fences whoever might count the same replays.
	retired, err := s.Ledger(ctx, totals)
	if err != nil {
		return err
	}
	counted := countedIn(retired)
	for batch := range slices.Chunk(due, retireBatch) {
		if err := c.count(ctx, slices.DeleteFunc(slices.Clone(batch), func(l Ledger) bool { return counted[l.Replay] })); err != nil {
			return err
		}
		err := eachOf(ctx, len(batch), func(ctx context.Context, i int) error {
			return s.fs.RemoveAll(ctx, string(s.stateOfTrail(batch[i].Trail)))
		})
		if err != nil {
			return err
		}
	}
	return c.tidy(ctx) // last, since an aged receipt no longer names its replays
}

// dueReplays returns the finished replays that may be retired, oldest first.
func (s *Store) dueReplays(ctx context.Context, group string, keep int) ([]Ledger, error) {
	// A file that has moved before its ledger is read has all its receipts in it.
	waitingBefore, err := s.unreplayed(ctx)
	if err != nil {
		return nil, err
	}
	ledgers, retired, err := s.readReplays(ctx, group)
	if err != nil {
		return nil, err
	}
	// And a file that is new since then may have a replay at work on it.
	waitingAfter, err := s.unreplayed(ctx)
	if err != nil {
		return nil, err
	}
	ledgers = slices.DeleteFunc(ledgers, func(l Ledger) bool { return waitingBefore[l.Replay] || waitingAfter[l.Replay] || l.Unpublished != "" })
	slices.SortFunc(ledgers, func(a, b Ledger) int { return lastCommit(a).Compare(lastCommit(b)) })
	horizon, counted := time.Now().Add(-s.cfg.ReceiptHorizon), countedIn(retired)
	var due []Ledger
	for i, l := range ledgers {
		if i < len(ledgers)-keep || !lastCommit(l).After(horizon) || counted[l.Replay] {
			due = append(due, l)
		}
	}
	return due, nil
}

func lastCommit(l Ledger) time.Time {
	if len(l.Receipts) == 0 {
		return time.Time{}
	}
	return l.Receipts[len(l.Receipts)-1].Time
}

// count commits a transaction without files, whose receipt has the totals of some replays.
func (c *claim) count(ctx context.Context, replays []Ledger) error {
	if len(replays) == 0 {
		return nil
	}
	r := receipt.Receipt{ID: newID(), Time: lastCommit(replays[len(replays)-1])}
	r.From, r.To = c.head.Offset, c.head.Offset+int64(len(replays))
	for _, l := range replays {
		r.Replays = append(r.Replays, l.Replay)
		for _, stored := range l.Receipts {
			r.Records, r.Dead = r.Records+stored.Records, r.Dead+stored.Dead
		}
	}
	if err := c.makeFit(ctx, c.state.staged(r.ID)); err != nil {
		return err
	}
	if err := c.writeReceipts(ctx, c.state.manifest(r.ID), r); err != nil {
		return err
	}
	if err := c.moveHead(ctx, head{r.End(), r.ID}); err != nil {
		return err
	}
	_, err := c.publish(ctx, r)
	return err
}
