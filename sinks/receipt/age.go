package receipt

import (
	"cmp"
	"slices"
	"time"

	"sluice/sinks"
)

// maxRuns is how many runs Age keeps apart. Each turn of another member of a group ends one.
const maxRuns = 32

// Unique sorts receipts by position and drops the repeats that an interrupted
// merge leaves: those with an id seen before, and those that a run includes.
func Unique(receipts []Receipt) []Receipt {
	slices.SortFunc(receipts, func(a, b Receipt) int {
		aFrom, _ := a.Extent()
		bFrom, _ := b.Extent()
		return cmp.Or(cmp.Compare(a.Epoch, b.Epoch), cmp.Compare(aFrom, bFrom), cmp.Compare(b.To, a.To), cmp.Compare(a.ID, b.ID))
	})
	var kept []Receipt
	var run *Receipt
	for i, r := range receipts {
		switch {
		case i > 0 && r.ID != "" && r.ID == receipts[i-1].ID:
		case run != nil && r.joinable() && r.Epoch == run.Epoch && r.To <= run.To:
		default:
			kept = append(kept, r)
			if r.ID == "" {
				run = &receipts[i]
			}
		}
	}
	return kept
}

// joinable reports whether a receipt has no notes that a run would lose.
func (r Receipt) joinable() bool {
	_, isShare := r.Share()
	return isShare || len(r.Notes) == 0
}

// Age forgets the files of unique receipts that are older than the horizon, or
// that come before the newest maxFiles files, and joins their ranges into runs.
// The oldest of too many runs become a sinks.Share. Receipts with notes stay as they are.
func Age(receipts []Receipt, horizon time.Time, maxFiles int) []Receipt {
	young := len(receipts)
	for young > 0 && receipts[young-1].Time.After(horizon) {
		if maxFiles -= max(len(receipts[young-1].Files), 1); maxFiles < 0 {
			break
		}
		young--
	}
	var aged []Receipt
	run := -1
	for _, r := range receipts[:young] {
		switch {
		case len(r.Notes) > 0:
			aged = append(aged, r)
		case run >= 0 && aged[run].Epoch == r.Epoch && aged[run].To == r.From:
			joined := &aged[run]
			joined.To, joined.Time, joined.LeaderEpoch, joined.LogEnd = r.To, r.Time, r.LeaderEpoch, r.LogEnd
			joined.Records += r.Records
			joined.Dead += r.Dead
		default:
			r.ID, r.Files, r.DeadIn, run = "", nil, nil, len(aged)
			aged = append(aged, r)
		}
	}
	return append(shareOldRuns(aged), receipts[young:]...)
}

// shareOldRuns joins all runs but the newest maxRuns into one share for each epoch.
func shareOldRuns(aged []Receipt) (kept []Receipt) {
	excess := -maxRuns
	for _, r := range aged {
		if r.joinable() {
			excess++
		}
	}
	last := -1 // the run that the next one may join
	for _, r := range aged {
		if r.joinable() && excess > 0 && last >= 0 && kept[last].Epoch == r.Epoch {
			joined, mine, next := &kept[last], kept[last].asShare(), r.asShare()
			joined.Span = sinks.Share{From: mine.From, To: next.To, Offsets: mine.Offsets + next.Offsets}.Span(r.Epoch)
			joined.Time, joined.Records, joined.Dead = r.Time, joined.Records+r.Records, joined.Dead+r.Dead
			excess--
			continue
		}
		if r.joinable() {
			last = len(kept)
		}
		kept = append(kept, r)
	}
	return kept
}

func (r Receipt) asShare() sinks.Share {
	if share, ok := r.Share(); ok {
		return share
	}
	return sinks.Share{From: r.From, To: r.To, Offsets: r.To - r.From}
}
