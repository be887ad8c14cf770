package audit

import "context"

// readReplays counts what replays have stored, and keeps their ledgers for the check of files.
func (v *verification) readReplays(ctx context.Context) {
	for _, sink := range stores(v.output) {
		ledgers, err := sink.Store.Replays(ctx, v.output.GroupID)
		if err != nil {
			v.fault(Fault{Kind: Unreadable, File: sink.Store.Destination(), Message: "reading the receipts of replays: " + err.Error()})
			continue
		}
		v.ledgers[sink.Store] = append(v.ledgers[sink.Store], ledgers...)
		for _, l := range ledgers {
			for _, e := range entries(l.Receipts, "", "") {
				if e.in(v.Window) {
					v.report.Replayed += e.Records
				}
			}
		}
	}
}
