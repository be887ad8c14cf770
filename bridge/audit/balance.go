package audit

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"sluice/offsets"
	"sluice/offsets/positions"
)

// BalanceMode says whether the sources' totals are compared with what the sink has.
type BalanceMode string

// The modes. Nothing in Kafka says who wrote a record, so only the operator can rule out other writers.
const (
	BalanceAuto    BalanceMode = "auto"    // too few records are a fault
	BalanceRequire BalanceMode = "require" // so are too many, and a balance that cannot be drawn
	BalanceOff     BalanceMode = "off"
)

// Verdict is how a balance came out.
type Verdict string

// The verdicts.
const (
	Balanced Verdict = "balanced"
	Short    Verdict = "short"
	Surplus  Verdict = "surplus"
	Unknown  Verdict = "unknown"
)

// Balance compares what a topic's file sources have read with what became of it. Where it is balanced
// and the sources are at rest, Read + Added = Filtered + Dropped + Elsewhere + Stored + Dead + Pending.
type Balance struct {
	Topic   string  `json:"topic"`
	Verdict Verdict `json:"verdict"`
	Reason  string  `json:"reason,omitempty"`

	Read      int64 `json:"read"`
	Added     int64 `json:"added"` // further parts of events that were split
	Filtered  int64 `json:"filtered"`
	Dropped   int64 `json:"dropped"`
	Elsewhere int64 `json:"elsewhere"` // went to other topics only
	Stored    int64 `json:"stored"`
	Dead      int64 `json:"dead"`
	Pending   int64 `json:"pending"`
	InFlight  int64 `json:"in_flight"` // sent while the balance was drawn: its margin
}

func (b Balance) sent() int64 { return b.Read + b.Added - b.Filtered - b.Dropped - b.Elsewhere }

// sourceSide adds up the sources that write a topic, or once did. The reason is set if their totals cannot be used.
func sourceSide(topic string, sources []positions.Known) Balance {
	b := Balance{Topic: topic, Verdict: Unknown, Reason: "no source of sluice writes there"}
	for _, s := range sources {
		if s.Produced[topic] == 0 && !slices.Contains(s.Topics, topic) {
			continue
		}
		if !s.Exact {
			return Balance{Topic: topic, Verdict: Unknown,
				Reason: fmt.Sprintf("the %s source %s writes there, and only file sources keep exact totals", s.Type, s.Label())}
		}
		t := s.Totals
		b.Reason, b.Read, b.Filtered, b.Dropped = "", b.Read+t.Events, b.Filtered+t.Filtered, b.Dropped+t.Dropped
		more := s.Produced[topic] - (t.Events - t.Filtered - t.Dropped)
		b.Added, b.Elsewhere = b.Added+max(more, 0), b.Elsewhere+max(-more, 0)
	}
	return b
}

// sinkSide adds what the sink has, and returns the offsets that it has not passed.
func (v *verification) sinkSide(b *Balance) map[offsets.Key]offsets.Range {
	pending := map[offsets.Key]offsets.Range{}
	for i, p := range v.partitions {
		if p.Topic != b.Topic {
			continue
		}
		switch a := v.report.Partitions[i]; {
		case p.At.Epoch > 0:
			b.Reason = fmt.Sprintf("%s has been reset or cut back", p.Key)
		case !a.countable() || p.At.Offset > p.Log.End:
			b.Reason = fmt.Sprintf("%s has offsets whose records cannot be counted: lost, earlier, logged, missing or repeated", p.Key)
		default:
			b.Stored, b.Dead = b.Stored+a.Stored, b.Dead+a.Dead
			pending[p.Key] = offsets.Range{From: p.At.Offset, To: p.Log.End}
		}
	}
	for _, d := range v.deleted {
		if d.Topic != b.Topic {
			continue
		}
		if b.Stored, b.Dead = b.Stored+d.Stored, b.Dead+d.Dead; !d.countable {
			b.Reason = fmt.Sprintf("topic %s %s, and the old one's records cannot be counted", d.Topic, v.describeDeletion(d.Topic))
		}
	}
	return pending
}

// countable reports whether the receipts give an exact count of the records below the sink's
// position, with none counted twice.
func (a Account) countable() bool { return a.Lost+a.Earlier+a.Logged+a.Missing+a.Repeated == 0 }

// balance compares the records that the sink has stored or has yet to store with those that the
// sources sent. Sources go on meanwhile, so their totals are read before and after the topics'
// ends, and the sink's count must lie between the two.
func (v *verification) balance(ctx context.Context, before []positions.Known) error {
	var open []*Balance
	topics, pending := v.topicsToBalance(before), map[offsets.Key]offsets.Range{}
	v.report.Balances = make([]Balance, len(topics))
	for i, topic := range topics {
		b := &v.report.Balances[i]
		if *b = sourceSide(topic, before); b.Reason != "" {
			continue
		}
		if ranges := v.sinkSide(b); b.Reason == "" {
			maps.Copy(pending, ranges)
			open = append(open, b)
		}
	}
	if err := v.compareTotals(ctx, open, pending); err != nil {
		return err
	}
	for _, b := range v.report.Balances {
		if b.Verdict == Short || b.Verdict != Balanced && v.opts.Balance == BalanceRequire {
			v.addFault(Fault{Kind: Unbalanced, Message: fmt.Sprintf("topic %s does not balance: %s", b.Topic, b.Reason)})
		}
	}
	return nil
}

// compareTotals finishes the balances that can be drawn. It reads Kafka once for all of them.
func (v *verification) compareTotals(ctx context.Context, balances []*Balance, pending map[offsets.Key]offsets.Range) error {
	if len(balances) == 0 {
		return nil
	}
	counts, err := offsets.Count(ctx, v.client.Options, pending, func(n int64) { v.opts.Progress.Pending.Add(n) })
	if err != nil {
		return v.client.Cluster.Explain(fmt.Errorf("counting pending records, which --balance off leaves out: %w", err))
	}
	byTopic := map[string]int64{}
	for key, n := range counts {
		byTopic[key.Topic] += n
	}
	after, err := v.client.Sources(ctx, positions.Complete)
	if err != nil {
		return err
	}
	for _, b := range balances {
		b.Pending = byTopic[b.Topic]
		v.giveVerdict(ctx, b, sourceSide(b.Topic, after.Sources))
	}
	return nil
}

// giveVerdict takes the sources' side as it was after the topic's end was read.
func (v *verification) giveVerdict(ctx context.Context, b *Balance, later Balance) {
	if b.Reason = later.Reason; b.Reason != "" {
		return
	}
	b.InFlight = later.sent() - b.sent()
	switch have := b.Stored + b.Dead + b.Pending; {
	case have < b.sent() && v.compacted(ctx, b.Topic):
		b.Reason = "compaction may have removed records before they were read"
	case have < b.sent():
		b.Verdict, b.Reason = Short, fmt.Sprintf("its sources have sent %d records, and only %d are stored, dead or pending", b.sent(), have)
		if slices.ContainsFunc(v.deleted, func(d deletedLog) bool { return d.Topic == b.Topic }) {
			b.Reason += "; the topic " + v.describeDeletion(b.Topic) + ", and took its unread records with it"
		}
	case have > later.sent():
		b.Verdict, b.Reason = Surplus, fmt.Sprintf("%d records are stored, dead or pending, and sluice's file sources have sent only %d; "+
			"something else writes there too", have, later.sent())
	default:
		b.Verdict = Balanced
	}
}

// compacted reports whether a topic is compacted. It is false if Kafka does not tell.
func (v *verification) compacted(ctx context.Context, topic string) bool {
	described, _ := v.client.Admin.DescribeTopicConfigs(ctx, topic)
	for _, resource := range described {
		for _, c := range resource.Configs {
			if c.Key == "cleanup.policy" && strings.Contains(c.MaybeValue(), "compact") {
				return true
			}
		}
	}
	return false
}
