package audit

import (
	"fmt"
)

// shares is the old part of an epoch, for which the members of a group have kept
// only how many offsets each stored. The sums can be checked, and no single offset.
type shares struct {
	from, to int64
	stored   int64 // by all shares
	due      int64 // offsets in the range that no other receipt covers
	inWindow bool
}

func sharesOf(epoch []entry, w Window) (s shares) {
	for _, e := range epoch {
		if share, ok := e.Share(); ok {
			if s.to == 0 {
				s.from = share.From
			}
			s.from, s.to = min(s.from, share.From), max(s.to, share.To)
			s.stored, s.inWindow = s.stored+share.Offsets, s.inWindow || e.in(w)
		}
	}
	return s
}

func (b *books) judgeShares() {
	const vague = "; receipts of this age no longer say which"
	switch s := b.shares; {
	case !s.inWindow:
	case s.stored > s.due:
		b.Repeated += s.stored - s.due
		b.fault(Overlap, s.from, s.to, b.folder, fmt.Sprintf("include %d that are stored twice"+vague, s.stored-s.due))
	case s.stored < s.due && b.logger:
		b.Logged += s.due - s.stored
	case s.stored < s.due:
		b.Missing += s.due - s.stored
		b.fault(Gap, s.from, s.to, b.folder, fmt.Sprintf("include %d that have no receipt, though the sink has passed them"+vague, s.due-s.stored))
	}
}
