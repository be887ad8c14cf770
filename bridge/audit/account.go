package audit

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"sluice/sinks"
	"sluice/sinks/receipt"
)

// entry is a receipt of one of an output's sinks.
type entry struct {
	receipt.Receipt
	member string
	folder string    // the URL of its receipts
	began  time.Time // the earliest that it, or any of a run, can have been committed
}

// entries returns a member's receipts, which are in order.
func entries(receipts []receipt.Receipt, member, folder string) []entry {
	all := make([]entry, len(receipts))
	for i, r := range receipts {
		all[i] = entry{r, member, folder, r.Time}
		if r.ID == "" {
			all[i].began = time.Time{}
			if i > 0 {
				all[i].began = receipts[i-1].Time
			}
		}
	}
	return all
}

func (e entry) in(w Window) bool { return w.touches(e.began, e.Time) }

func (e entry) note(kinds ...sinks.NoteKind) (sinks.Note, bool) {
	i := slices.IndexFunc(e.Notes, func(n sinks.Note) bool { return slices.Contains(kinds, n.Kind) })
	if i < 0 {
		return sinks.Note{}, false
	}
	return e.Notes[i], true
}

// leftAt returns where the epoch before ended, if this receipt begins an epoch.
func (e entry) leftAt() (int64, bool) {
	if n, ok := e.note(sinks.Skipped); ok {
		return n.From, true
	}
	n, ok := e.note(sinks.Rewound, sinks.Truncation)
	return n.To, ok
}

// books adds up one partition's receipts, over all members.
type books struct {
	Account
	faults []Fault

	window  Window
	logger  bool   // a member stores without receipts
	folder  string // named by a fault that no receipt is near
	entries []entry

	shares  shares // of the epoch being swept
	retaken int64  // from where the next epoch stores that one's offsets again, after a member lost some
}

// tally accounts for every offset below top. Receipts past it are left out: with
// several members, one that was read earlier may have gone on meanwhile. It
// returns the position that the account reaches.
func (b *books) tally(top sinks.Position) sinks.Position {
	for _, e := range b.entries {
		if e.ID == "" && e.Epoch == top.Epoch && e.From < top.Offset { // a run may have grown past it
			top.Offset = max(top.Offset, e.To)
		}
	}
	b.entries = slices.DeleteFunc(b.entries, func(e entry) bool { return e.End().Compare(top) > 0 })
	slices.SortStableFunc(b.entries, func(e, f entry) int {
		return cmp.Or(cmp.Compare(e.Epoch, f.Epoch), cmp.Compare(e.From, f.From), cmp.Compare(e.To, f.To))
	})
	first := 0
	if len(b.entries) > 0 && b.opens(b.entries[0]) {
		first = b.entries[0].Epoch
	}
	for epoch := first; epoch <= top.Epoch; epoch++ {
		b.tallyEpoch(epoch, epoch == first, top)
	}
	return top
}

// opens reports whether a receipt is a first head's. Only the very first excuses
// what came before it: another member's says just when that member joined.
func (*books) opens(e entry) bool {
	_, ok := e.note(sinks.Earlier)
	return ok
}

func (b *books) ofEpoch(epoch int) []entry {
	return slices.DeleteFunc(slices.Clone(b.entries), func(e entry) bool { return e.Epoch != epoch })
}

// beginning returns the receipt of the reset or truncation that began an epoch. Each member may hold a copy.
func (b *books) beginning(epoch int) (entry, bool) {
	for _, e := range b.entries {
		if _, ok := e.leftAt(); ok && e.Epoch == epoch {
			return e, true
		}
	}
	return entry{}, false
}

func (b *books) tallyEpoch(epoch int, first bool, top sinks.Position) {
	own := b.ofEpoch(epoch)
	var from, to int64
	switch e, found := b.beginning(epoch); {
	case found:
		from = e.From
		b.tallyBeginning(e)
	case first && len(own) > 0 && b.opens(own[0]):
		if from = own[0].From; own[0].in(b.window) {
			b.Earlier += from
		}
	case epoch > 0:
		if from = top.Offset; len(own) > 0 {
			from = own[0].From
		} else if epoch < top.Epoch {
			from = 0
		}
		if !b.logger && b.near(epoch, from, from) {
			b.faults = append(b.faults, Fault{Kind: Gap, File: b.folder, Message: fmt.Sprintf(
				"the receipt of the reset or truncation that began epoch %d of %s-%d is missing", epoch, b.Topic, b.Partition)})
		}
	}
	b.retaken = math.MaxInt64
	if epoch == top.Epoch {
		to = top.Offset
	} else if next, found := b.beginning(epoch + 1); found {
		to, _ = next.leftAt()
		if n, ok := next.note(sinks.Restored); ok {
			b.retaken = n.From
		}
	}
	for _, e := range own {
		if to = max(to, e.To); e.in(b.window) {
			b.Stored, b.Dead, b.Empty = b.Stored+e.Records, b.Dead+e.Dead, b.Empty+e.offsets()-e.Records-e.Dead
		}
	}
	b.shares = sharesOf(own, b.window)
	b.sweep(epoch, own, from, to)
	b.judgeShares()
}

// offsets is how many a receipt has stored, with or without a record.
func (e entry) offsets() int64 {
	if share, ok := e.Share(); ok {
		return share.Offsets
	}
	return e.To - e.readFrom()
}

// readFrom is where a receipt's stored offsets begin, after those lost to retention.
func (e entry) readFrom() int64 {
	if n, ok := e.note(sinks.Retention); ok {
		return n.To
	}
	return e.From
}

func (b *books) tallyBeginning(e entry) {
	if !e.in(b.window) {
		return
	}
	switch n, _ := e.note(sinks.Skipped, sinks.Rewound, sinks.Truncation); n.Kind {
	case sinks.Skipped:
		b.Skipped += n.To - n.From
	case sinks.Rewound:
		b.Rewound += n.To - n.From
	default:
		b.fault(Truncation, n.From, n.To, "", "were cut off Kafka's log after they were stored, and records past them may be lost; "+
			"look for an unclean leader election or a lost disk")
	}
}

// sweep judges each stretch of an epoch that one set of receipts covers.
func (b *books) sweep(epoch int, own []entry, from, to int64) {
	edges := []int64{from, to, min(b.retaken, to), max(b.shares.from, from), max(b.shares.to, from)}
	for _, e := range own {
		edges = append(edges, e.From, e.readFrom(), e.To)
	}
	slices.Sort(edges)
	edges = slices.Compact(edges)
	var covering []entry
	for i, at := range edges[:len(edges)-1] {
		for ; len(own) > 0 && own[0].From <= at; own = own[1:] {
			covering = append(covering, own[0])
		}
		covering = slices.DeleteFunc(covering, func(e entry) bool { return e.To <= at })
		if at >= from && at < to {
			b.judge(epoch, at, edges[i+1], covering)
		}
	}
}

func (b *books) judge(epoch int, from, to int64, covering []entry) {
	switch {
	case len(covering) == 0 && from >= b.shares.from && to <= b.shares.to:
		b.shares.due += to - from
		return
	case len(covering) == 0 && from < b.retaken:
		b.gap(epoch, from, to)
		return
	case !slices.ContainsFunc(covering, func(e entry) bool { return e.in(b.window) }):
		return
	}
	switch copies := slices.DeleteFunc(slices.Clone(covering), func(e entry) bool { return from < e.readFrom() }); {
	case len(copies) == 0:
		b.Lost += to - from
		b.fault(Retention, from, to, "", "are lost: Kafka's retention removed them before they were read")
	case len(copies) > 1:
		b.Repeated += to - from
		b.fault(Overlap, from, to, copies[1].folder, fmt.Sprintf("are stored by %s and again by %s; file names hold the offsets",
			copies[0].member, copies[1].member))
	case from >= b.retaken:
		b.Repeated += to - from
		b.fault(Overlap, from, to, copies[0].folder, fmt.Sprintf("are stored by %s, and again with those that a member had lost; "+
			"file names hold the offsets", copies[0].member))
	}
}

func (b *books) gap(epoch int, from, to int64) {
	switch {
	case !b.near(epoch, from, to):
	case b.logger:
		b.Logged += to - from
	default:
		b.Missing += to - from
		b.fault(Gap, from, to, b.folder, "have no receipt, though the sink has passed them; a receipt was deleted, or they were never stored")
	}
}

// near reports whether offsets without a receipt can have been committed in the window, going by their neighbours.
func (b *books) near(epoch int, from, to int64) bool {
	var before time.Time
	for _, e := range b.entries {
		if (sinks.Position{Epoch: e.Epoch, Offset: e.From}).Compare(sinks.Position{Epoch: epoch, Offset: to}) >= 0 {
			return b.window.touches(before, e.Time)
		}
		if e.End().Compare(sinks.Position{Epoch: epoch, Offset: from}) <= 0 {
			before = e.Time
		}
	}
	return b.window.touches(before, time.Now())
}

// fault adds one, or extends the last where this continues it.
func (b *books) fault(kind FaultKind, from, to int64, file, message string) {
	if n := len(b.faults); n > 0 {
		if last := b.faults[n-1]; last.Message == message && last.Range != nil && last.Range.Last == from-1 {
			last.Range.Last = to - 1
			return
		}
	}
	b.faults = append(b.faults, Fault{Kind: kind, Range: &Range{b.Topic, b.Partition, from, to - 1}, File: file, Message: message})
}
