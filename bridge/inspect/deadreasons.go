package inspect

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"
)

// maxReasons bounds the reasons that are counted apart, since one may name any field of a body.
const maxReasons = 100

// otherReasons stands for the reasons past maxReasons.
const otherReasons = "other reasons"

// DeadReason is the letters of one sink whose reasons differ only in a value or in a place within the body.
type DeadReason struct {
	Sink    string    `json:"sink"`
	Reason  string    `json:"reason"`
	Letters int64     `json:"letters"`
	First   time.Time `json:"first"` // of Kafka's timestamps, in UTC
	Last    time.Time `json:"last"`
	Latest  Event     `json:"latest"` // the letter of that last time
}

// DeadReasons counts dead letters by reason. The zero value is empty.
type DeadReasons struct{ counts map[[2]string]*DeadReason }

// Add counts one letter.
func (d *DeadReasons) Add(l Event) {
	key, at := [2]string{l.Sink, generalReason(l.Dead)}, l.Record.Timestamp.UTC()
	if d.counts[key] == nil && len(d.counts) >= maxReasons {
		key[1] = otherReasons
	}
	count := d.counts[key]
	if count == nil {
		if d.counts == nil {
			d.counts = map[[2]string]*DeadReason{}
		}
		count = &DeadReason{Sink: l.Sink, Reason: key[1], First: at}
		d.counts[key] = count
	}
	count.Letters++
	if at.Before(count.First) {
		count.First = at
	}
	if count.Letters == 1 || !at.Before(count.Last) {
		count.Last, count.Latest = at, l
	}
}

// Sorted returns the reasons, the most frequent first.
func (d *DeadReasons) Sorted() (all []DeadReason) {
	for _, count := range d.counts {
		all = append(all, *count)
	}
	slices.SortFunc(all, func(a, b DeadReason) int {
		return cmp.Or(cmp.Compare(b.Letters, a.Letters), cmp.Compare(a.Sink, b.Sink), cmp.Compare(a.Reason, b.Reason))
	})
	return all
}

// particulars matches what a reason quotes from its record, and the places and lengths that it gives.
// It also matches a field's quoted name, so that this is not taken for a value.
var particulars = regexp.MustCompile(`(field )?"(?:[^"\\]|\\.)*"|\[\d+\]|\b(?:byte|offset|after|be|name of) \d+`)

// generalReason is a reason without what differs from record to record.
func generalReason(reason string) string {
	return particulars.ReplaceAllStringFunc(reason, func(part string) string {
		switch {
		case strings.HasPrefix(part, "field "):
			return part
		case part[0] == '"':
			return `"..."`
		case part[0] == '[':
			return "[N]"
		}
		return strings.TrimRight(part, "0123456789") + "N"
	})
}
