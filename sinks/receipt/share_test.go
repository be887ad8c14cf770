package receipt_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"sluice/sinks"
	"sluice/sinks/receipt"
)

// However often a member's turns are aged, and whichever merge is interrupted, each offset counts once.
func TestSharesAreBoundedAndCountEachOffsetOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var archive []receipt.Receipt
		var at, offsets int64
		var epoch, id, noted int
		for range rapid.IntRange(1, 6).Draw(t, "merges") {
			inputs := slices.Clone(archive)
			for range rapid.IntRange(1, 80).Draw(t, "transactions") {
				id++
				at += rapid.Int64Range(0, 3).Draw(t, "stored by another member")
				r := receipt.Receipt{ID: fmt.Sprint(id), Time: time.Unix(int64(id), 0), Records: 2}
				switch rapid.IntRange(0, 60).Draw(t, "kind") {
				case 59:
					epoch, at = epoch+1, at/2
					fallthrough
				case 60:
					r.Notes, noted = []sinks.Note{{Kind: sinks.OffsetMoved}}, noted+1
				}
				r.Epoch, r.From, r.To = epoch, at, at+2
				at, offsets, inputs = r.To, offsets+2, append(inputs, r)
			}
			archive = receipt.Age(receipt.Unique(slices.Clone(inputs)), time.Now(), 0)
			if len(archive) > 33+noted+epoch {
				t.Fatalf("%d receipts, with %d notes in %d epochs", len(archive), noted, epoch+1)
			}
			var counted, records int64
			for _, r := range receipt.Unique(slices.Concat(archive, inputs[rapid.IntRange(0, len(inputs)).Draw(t, "deleted"):])) {
				share, _ := r.Share()
				counted, records = counted+share.Offsets+r.To-r.From, records+r.Records
			}
			if counted != offsets || records != offsets {
				t.Fatalf("%d offsets and %d records, want %d", counted, records, offsets)
			}
		}
	})
}
