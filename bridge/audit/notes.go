package audit

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"sluice/bridge/internal/survey"
	"sluice/bridge/outputs"
	"sluice/internal/parallel"
	"sluice/offsets"
	"sluice/sinks"
	"sluice/sinks/ledger"
)

// otherGroup is the kind of a discrepancy that is in no note: another consumer group's receipts show it.
const otherGroup = "other_group"

func newDiscrepancy(sink string, key offsets.Key, kind string, tally offsets.Discrepancy) SinkDiscrepancy {
	return SinkDiscrepancy{sink, key.Topic, key.Number, kind, tally}
}

// discrepanciesIn returns those that a partition's receipts record.
func discrepanciesIn(receipts []entry, sink string, key offsets.Key) (found []SinkDiscrepancy) {
	type finding struct {
		sinks.Note
		at sinks.Position
	}
	seen := map[finding]bool{} // each member's first receipt has the same notes
	for _, e := range receipts {
		for _, n := range e.Notes {
			message := n.Explain(key.String())
			if message == "" || seen[finding{n, e.End()}] {
				continue
			}
			seen[finding{n, e.End()}] = true
			i := slices.IndexFunc(found, func(d SinkDiscrepancy) bool { return d.Kind == string(n.Kind) })
			if i < 0 {
				i, found = len(found), append(found, newDiscrepancy(sink, key, string(n.Kind), offsets.Discrepancy{}))
			}
			if found[i].Count++; e.Time.After(found[i].Last) {
				found[i].Last, found[i].Message = e.Time, message
			}
		}
	}
	return found
}

// addDiscrepancies reports those of the window. Most that are faults become so in the account.
func (v *verification) addDiscrepancies(key offsets.Key, receipts []entry) {
	receipts = slices.DeleteFunc(slices.Clone(receipts), func(e entry) bool { return len(e.Notes) == 0 || !e.in(v.opts.Window) })
	for _, e := range receipts {
		if n, ok := e.note(sinks.Recreated); ok {
			v.faultOfDeleted(key, n)
		}
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.report.Discrepancies = append(v.report.Discrepancies, discrepanciesIn(receipts, v.output.Name, key)...)
	slices.SortStableFunc(v.report.Discrepancies, func(d, e SinkDiscrepancy) int {
		return cmp.Or(cmp.Compare(d.Topic, e.Topic), cmp.Compare(d.Partition, e.Partition))
	})
}

// addNoted adds the discrepancies that an output's receipts record, and those that its next worker will find.
// The partitions' heads have been read.
func (s *Status) addNoted(ctx context.Context, o *outputs.Output, partitions []*survey.Partition) error {
	seenNow := func(key offsets.Key, kind, message string) SinkDiscrepancy {
		return newDiscrepancy(o.Name, key, kind, offsets.Discrepancy{Count: 1, Last: s.Time, Message: message})
	}
	found := make([][]SinkDiscrepancy, len(partitions))
	err := parallel.Each(ctx, partitions, func(ctx context.Context, i int, p *survey.Partition) error {
		receipts, err := readNoted(ctx, o, p)
		if err != nil {
			return err
		}
		found[i] = discrepanciesIn(receipts, o.Name, p.Key)
		notes, err := p.Unrecorded(ctx)
		for _, n := range notes {
			found[i] = append(found[i], seenNow(p.Key, string(n.Kind), "no worker has acted on this yet: "+n.Explain(p.String())))
		}
		return err
	})
	s.Discrepancies = append(s.Discrepancies, slices.Concat(found...)...)
	if err != nil {
		return err
	}
	overlaps, err := overlapsWithOtherGroups(ctx, o, partitions)
	for _, d := range overlaps {
		s.Discrepancies = append(s.Discrepancies, seenNow(d.key, otherGroup,
			fmt.Sprintf("consumer group %s has stored %s too, in the same directories. %s", d.group, d.rangeOf(d.ranges[0]), d.cure())))
	}
	return err
}

// overlapsWithOtherGroups returns what the output and another consumer group have both stored.
func overlapsWithOtherGroups(ctx context.Context, o *outputs.Output, partitions []*survey.Partition) (all []groupOverlap, err error) {
	for _, sink := range o.FileSinks() {
		groups, err := otherGroups(ctx, sink.Root, o.GroupID)
		if err != nil {
			return all, err
		}
		for _, group := range groups {
			found, err := findGroupOverlaps(ctx, sink, group, partitions, func(_ *survey.Partition, own []entry) []sinks.Span { return spansWithRecords(own, Window{}) })
			if all = append(all, found...); err != nil {
				return all, err
			}
		}
	}
	return all, nil
}

// readNoted returns the partition's receipts that have notes, under every id that its topic has had.
func readNoted(ctx context.Context, o *outputs.Output, p *survey.Partition) (noted []entry, err error) {
	for i, sink := range o.FileSinks() {
		others, err := p.OtherTopicIDs(ctx, i)
		if err != nil {
			return nil, err
		}
		for _, partition := range append(others, p.Ledger.Partition) {
			l, err := sink.Ledgers.Read(ctx, ledger.ID{Partition: partition})
			if err != nil {
				return nil, err
			}
			noted = append(noted, slices.DeleteFunc(entries(l.Receipts, sink.Name, ""), func(e entry) bool { return len(e.Notes) == 0 })...)
		}
	}
	return noted, nil
}
