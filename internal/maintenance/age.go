package maintenance

import (
	"context"

	"sluice/sinks/ledger"
	"sluice/sinks/receipt"
	"sluice/sinks/rootdir"
)

// youngReceipts is the most that the keeper's archive keeps whole.
const youngReceipts = 20_000

// age joins the keeper's old receipts into one. That keeps their totals, and which files they removed for as long
// as a worker's receipt names those: an idle partition never ages its receipts, and its files must not look missing.
func (m *Maintainer) age(ctx context.Context, receipts []receipt.Receipt) ([]receipt.Receipt, error) {
	old, horizon := max(len(receipts)-youngReceipts, 0), m.cfg.Now().Add(-m.cfg.Horizon)
	for old < len(receipts) && !receipts[old].Time.After(horizon) {
		old++
	}
	if old == 0 {
		return receipts, nil
	}
	summary := receipt.Receipt{Change: &receipt.Change{}}
	removed := map[receipt.Digest]*receipt.Digests{} // each file's list in the summary
	for _, r := range receipts[:old] {
		summary.To, summary.Time = max(summary.To, r.To), r.Time
		summary.Records, summary.Dead, summary.Uncounted = summary.Records+r.Records, summary.Dead+r.Dead, summary.Uncounted+r.Uncounted
		if r.Change == nil {
			continue
		}
		for d := range r.Change.Merged.All() {
			removed[d] = &summary.Change.Merged
		}
		for d := range r.Change.Expired.All() {
			removed[d] = &summary.Change.Expired
		}
		for d := range r.Change.Restored.All() {
			delete(removed, d)
		}
	}
	err := ledger.NewFeed(m.cfg.Root, m.cfg.Group).Next(ctx, func(_ ledger.ID, r receipt.Receipt) {
		for _, f := range r.Files {
			for _, place := range rootdir.Locate(f, "").Places() {
				if d := receipt.DigestOf(place); removed[d] != nil {
					removed[d].Add(d)
				}
			}
		}
	})
	return append([]receipt.Receipt{summary}, receipts[old:]...), err
}
