package sinks

import "fmt"

// Note records what happened to a range of offsets, other than being stored once.
type Note struct {
	Kind NoteKind `json:"kind"`
	From int64    `json:"from"`
	To   int64    `json:"to"`
}

// NoteKind says what a note is about. A reader passes over kinds that it does not know.
type NoteKind string

// The kinds of note that record what sluice did, or was asked to do.
const (
	Earlier   NoteKind = "earlier"   // before this destination's first head
	Continued NoteKind = "continued" // passed under the head that the topic had before Kafka gave it an id
	Skipped   NoteKind = "skipped"   // a reset moved the position forward over them
	Rewound   NoteKind = "rewound"   // the position was moved back over them, to be stored again

	// A span with these two is a Share.
	shareRange NoteKind = "share_range"
	shareCount NoteKind = "share_count" // To is the count
)

// The kinds of note that record a discrepancy: something was found other than sluice left it.
const (
	Retention     NoteKind = "retention"      // Kafka removed them before they were read
	Truncation    NoteKind = "truncation"     // read in the epoch before, and since cut off Kafka's log
	Repeated      NoteKind = "repeated"       // stored by two members of a group
	Recreated     NoteKind = "recreated"      // of a deleted topic of this name: its head, and where its log was last seen to end
	Restored      NoteKind = "restored"       // stored in the epoch before, and since gone from the destination
	StateMissing  NoteKind = "state_missing"  // passed under a head that is gone
	OtherHost     NoteKind = "other_host"     // committed in a local directory on another host, and not in this host's
	StagedMissing NoteKind = "staged_missing" // committed, with a file that is neither staged nor published
	OffsetMoved   NoteKind = "offset_moved"   // the head, and the offset that something else committed, which may be lower
	OffsetMissing NoteKind = "offset_missing" // the head, twice; the consumer group had no offset
)

// DiscrepancyKinds returns the kinds of note that Explain has words for.
func DiscrepancyKinds() []NoteKind {
	return []NoteKind{Retention, Truncation, Repeated, Recreated, Restored, StateMissing, OtherHost, StagedMissing, OffsetMoved, OffsetMissing}
}

// Explain tells an operator of a discrepancy on a partition, such as logs-3. It is empty for any other note.
func (n Note) Explain(partition string) string {
	offsets := fmt.Sprintf("offsets %d to %d of %s", n.From, n.To-1, partition)
	switch n.Kind {
	case Retention:
		return offsets + " are lost: Kafka's retention removed them before they were read. Raise the topic's retention, or keep the workers running"
	case Truncation:
		return offsets + " were cut off Kafka's log after they were stored, and what takes their place will be stored too. " +
			"Look for an unclean leader election or a lost disk"
	case Repeated:
		return offsets + " are stored twice, by two members of the group, since one was unreachable with a commit in doubt. File names hold the offsets"
	case Recreated:
		if n.To > n.From {
			return offsets + " are lost, as is any record after them: the topic was deleted and created again before they were read. " +
				"The new topic is stored from its start"
		}
		return fmt.Sprintf("the topic of %s was deleted and created again. The old one was stored below offset %d, and any record past that is lost. "+
			"The new topic is stored from its start", partition, n.From)
	case Restored:
		return offsets + " were committed, and the destination no longer has them, so they are stored again from Kafka. " +
			"Look for a NameNode or a directory that went back to an earlier state, and for state under _sluice that was deleted"
	case StateMissing:
		return fmt.Sprintf("the head and the receipts of %s are gone; going on from Kafka's offset, %d. "+
			"If files below it are gone too, store them again with `sluice offsets reset`", partition, n.To)
	case OtherHost:
		return offsets + " were committed on another host, and this host's directory lacks them; going on from Kafka's offset. " +
			"If the hosts share the directory, it has gone back to an earlier state: store them again with `sluice offsets reset`"
	case StagedMissing:
		return offsets + " are committed, but a file of theirs is neither staged nor at its final name. Unless you have moved it, " +
			"it was deleted from _sluice: `sluice verify --files` names it, and `sluice offsets reset` stores it again"
	case OffsetMoved:
		return fmt.Sprintf("something else set the offset of the consumer group on %s to %d; going on from %d, where the head stands. "+
			"Move a sink with `sluice offsets reset`. If another deployment shares the group id, give one its own GROUP_ID", partition, n.To, n.From)
	case OffsetMissing:
		return fmt.Sprintf("the consumer group has no offset on %s, since it expired or was deleted; going on from %d, where the head stands", partition, n.From)
	}
	return ""
}

// Share is a member's part of a range that the members of a group stored in turns.
// It says how many of the offsets are the member's, and no longer which.
type Share struct{ From, To, Offsets int64 }

// Span returns the share as a span. The span is empty, so that a reader that
// does not know shares never takes it to overlap another member's.
func (s Share) Span(epoch int) Span {
	return Span{Epoch: epoch, From: s.To, To: s.To, Notes: []Note{{shareRange, s.From, s.To}, {shareCount, 0, s.Offsets}}}
}

// Share returns the share that a span stands for, if it does.
func (s Span) Share() (Share, bool) {
	if len(s.Notes) != 2 || s.Notes[0].Kind != shareRange || s.Notes[1].Kind != shareCount {
		return Share{}, false
	}
	return Share{s.Notes[0].From, s.Notes[0].To, s.Notes[1].To}, true
}

// Extent returns the range that a span's stored offsets lie in, also for a share.
func (s Span) Extent() (from, to int64) {
	if share, ok := s.Share(); ok {
		return share.From, share.To
	}
	return s.From, s.To
}
