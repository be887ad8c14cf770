package receipt

import (
	"cmp"
	"slices"
	"time"
)

// Unique sorts receipts by position and drops the repeats that an interrupted
// merge leaves: those with an id seen before, and those that a run includes.
func Unique(receipts []Receipt) []Receipt {
	slices.SortFunc(receipts, func(a, b Receipt) int {
		return cmp.Or(cmp.Compare(a.Epoch, b.Epoch), cmp.Compare(a.From, b.From), cmp.Compare(b.To, a.To), cmp.Compare(a.ID, b.ID))
	})
	var kept []Receipt
	var run *Receipt
	for i, r := range receipts {
		switch {
		case i > 0 && r.ID != "" && r.ID == receipts[i-1].ID:
		case run != nil && len(r.Notes) == 0 && r.Epoch == run.Epoch && r.To <= run.To:
		default:
			kept = append(kept, r)
			if r.ID == "" {
				run = &receipts[i]
			}
		}
	}
	return kept
}

// Age forgets the files of unique receipts that are older than the horizon, or
// that come before the newest maxFiles files, and joins their ranges into runs.
// Receipts with notes stay as they are.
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
			joined.To, joined.Time = r.To, r.Time
			joined.Records += r.Records
			joined.Dead += r.Dead
		default:
			r.ID, r.Files, run = "", nil, len(aged)
			aged = append(aged, r)
		}
	}
	return append(aged, receipts[young:]...)
}
