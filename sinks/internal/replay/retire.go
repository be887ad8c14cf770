package replay

import (
	"context"
	"errors"
	"slices"
	"time"

	"sluice/internal/commitlog"
	"sluice/internal/parallel"
	"sluice/sinks/ledger"
	"sluice/sinks/receipt"
)

const (
	keptReplays = 10_000 // the most finished replays that keep their own logs
	retireBatch = 1_000  // the most that one receipt names
)

// Retire deletes the logs of the finished replays that are past the receipt horizon, or
// come before the newest keep. It first commits their totals to the log of ledger.RetiredReplays.
//
// A slow replay that finds its log deleted still repeats nothing: it opens its file
// after it makes a new head, and the file of a finished replay has moved.
func (r Replayer) Retire(ctx context.Context, keep int) error {
	due, err := r.dueForRetiring(ctx, keep)
	if err != nil || len(due) == 0 {
		return err
	}
	claim, err := r.log(ledger.RetiredReplays).ClaimOrOpen(ctx, r.Compactor)
	if err != nil {
		return err
	}
	// Read after the claim, which fences whoever might count the same replays.
	retired, err := r.Ledgers.Read(ctx, ledger.OfReplay(r.Group, ledger.RetiredReplays))
	if err != nil {
		return err
	}
	counted := retired.CountedReplays()
	for batch := range slices.Chunk(due, retireBatch) {
		if err := commitTotals(ctx, claim, slices.DeleteFunc(slices.Clone(batch), func(l ledger.Ledger) bool { return counted[l.Replay] })); err != nil {
			return err
		}
		if err := parallel.Each(ctx, batch, func(ctx context.Context, _ int, l ledger.Ledger) error { return r.log(l.Replay).Delete(ctx) }); err != nil {
			return err
		}
	}
	// This comes last, since a compacted receipt may no longer name the replays that it counts.
	for _, warning := range claim.CleanUp(ctx) {
		err = errors.Join(err, warning.Err)
	}
	return err
}

// dueForRetiring returns the finished replays that may be retired, oldest first.
//
// A replay is finished when its file has moved. The files are listed before the ledgers are read, so that
// a finished replay's ledger is complete, and again afterwards, for the replays of files that are new.
func (r Replayer) dueForRetiring(ctx context.Context, keep int) ([]ledger.Ledger, error) {
	waitingBefore, err := r.Root.DeadFileIDs(ctx)
	if err != nil {
		return nil, err
	}
	replays, err := ledger.ReadReplays(ctx, r.Ledgers, r.Group)
	if err != nil {
		return nil, err
	}
	waitingAfter, err := r.Root.DeadFileIDs(ctx)
	if err != nil {
		return nil, err
	}
	finished := slices.DeleteFunc(replays.Own, func(l ledger.Ledger) bool {
		return waitingBefore[l.Replay] || waitingAfter[l.Replay] || l.Unpublished != ""
	})
	slices.SortFunc(finished, func(a, b ledger.Ledger) int { return lastCommit(a).Compare(lastCommit(b)) })
	horizon, counted := time.Now().Add(-r.Compactor.Horizon), replays.Retired.CountedReplays()
	var due []ledger.Ledger
	for i, l := range finished {
		if i >= len(finished)-keep && lastCommit(l).After(horizon) && !counted[l.Replay] {
			continue
		}
		if unneeded, err := r.Compactor.Unneeded(ctx, commitlog.OfReplay(r.Group, l.Replay), l.Receipts); err != nil {
			return nil, err
		} else if unneeded == len(l.Receipts) || counted[l.Replay] {
			due = append(due, l)
		}
	}
	return due, nil
}

func lastCommit(l ledger.Ledger) time.Time {
	if len(l.Receipts) == 0 {
		return time.Time{}
	}
	return l.Receipts[len(l.Receipts)-1].Time
}

// commitTotals commits a transaction without files, whose receipt has the totals of some replays.
func commitTotals(ctx context.Context, claim *commitlog.Claim, replays []ledger.Ledger) error {
	if len(replays) == 0 {
		return nil
	}
	head, _ := claim.Head()
	totals := receipt.Receipt{ID: receipt.NewID(), Time: lastCommit(replays[len(replays)-1])}
	totals.From, totals.To = head.Offset, head.Offset+int64(len(replays))
	for _, l := range replays {
		totals.Replays = append(totals.Replays, l.Replay)
		for _, stored := range l.Receipts {
			totals.Records, totals.Dead = totals.Records+stored.Records, totals.Dead+stored.Dead
		}
	}
	_, err := claim.Commit(ctx, commitlog.Transaction{Receipt: totals})
	return err
}
