package audit

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"sluice/bridge/config"
	"sluice/bridge/internal/survey"
	"sluice/bridge/outputs"
	"sluice/internal/parallel"
	"sluice/offsets"
	"sluice/offsets/positions"
	"sluice/sinks/ledger"
)

// VerifyOptions say how much Verify checks.
type VerifyOptions struct {
	Window   Window
	Files    bool // that each is there at its length, and that no other is
	Deep     bool // their content too
	Balance  BalanceMode
	Progress *Progress
}

// Verify accounts for every offset. It changes nothing, and may run beside workers and sources.
// Its error means that it could not finish; what it finds wrong is in the report.
func (a *Auditor) Verify(ctx context.Context, opts VerifyOptions) (Report, error) {
	report := Report{Version: reportVersion, Faults: []Fault{}}
	opts.Progress = cmp.Or(opts.Progress, &Progress{})
	if !opts.Window.whole() {
		if opts.Balance == BalanceRequire {
			return report, config.UsageError("sources keep totals for all time, so a balance cannot be required of a time range")
		}
		opts.Balance = BalanceOff
	}
	for _, o := range a.outputs {
		if !o.Stores() {
			continue
		}
		v := &verification{client: a.client, opts: opts, output: o, report: SinkReport{Sink: o.Name, Partitions: []Account{}, Balances: []Balance{}, Discrepancies: []SinkDiscrepancy{}}}
		if err := v.run(ctx); err != nil {
			return report, fmt.Errorf("sink %s: %w", o.Name, err)
		}
		report.Sinks, report.Faults = append(report.Sinks, v.report), append(report.Faults, v.sortedFaults()...)
	}
	if len(report.Sinks) == 0 {
		return report, config.UsageError("there is no hdfs or file sink to verify; give it the workers' configuration")
	}
	report.OK = len(report.Faults) == 0
	return report, nil
}

// verification is the work on one output.
type verification struct {
	client     *survey.Client
	opts       VerifyOptions
	output     *outputs.Output
	topics     []string // those that are named, or that matched at the start
	created    []string // those that have come to match since
	partitions []*survey.Partition
	deleted    []deletedLog // of earlier topics with the same names, or with names that match

	mu          sync.Mutex
	report      SinkReport
	faults      []Fault
	ledgers     map[string][]ledger.Ledger // by sink, for the check of files
	ledgersRead []ledger.ID                // whose receipts have been read
}

func (v *verification) readsFiles() bool { return v.opts.Files || v.opts.Deep }

func (v *verification) addFault(faults ...Fault) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, f := range faults {
		f.Sink = v.output.Name
		v.faults = append(v.faults, f)
	}
}

func (v *verification) sortedFaults() []Fault {
	slices.SortFunc(v.faults, func(f, g Fault) int {
		r, s := cmp.Or(f.Range, &Range{}), cmp.Or(g.Range, &Range{})
		return cmp.Or(cmp.Compare(r.Topic, s.Topic), cmp.Compare(r.Partition, s.Partition), cmp.Compare(r.First, s.First), cmp.Compare(f.File, g.File))
	})
	return v.faults
}

// run verifies one output while sources and workers go on. It reads what claims that data is
// stored before it reads the data: the sources' totals, the logs' starts, the offsets, the heads,
// the logs' ends, the receipts, the merges, the files. In this order, progress made between two reads can
// never make something look missing.
func (v *verification) run(ctx context.Context) (err error) {
	var before positions.Snapshot
	if v.opts.Balance != BalanceOff {
		if before, err = v.client.Sources(ctx, positions.Complete); err != nil {
			return err
		}
	}
	if err := v.findPositions(ctx); err != nil {
		return err
	}
	v.ledgers, v.report.Partitions = map[string][]ledger.Ledger{}, make([]Account, len(v.partitions))
	if err := parallel.Each(ctx, v.partitions, v.account); err != nil {
		return err
	}
	if err := v.readDeletedLogs(ctx); err != nil {
		return err
	}
	v.readReplays(ctx)
	if err := v.checkOtherGroups(ctx); err != nil {
		return err
	}
	if v.opts.Balance != BalanceOff {
		if err := v.balance(ctx, before.Sources); err != nil {
			return err
		}
	}
	for _, sink := range v.output.FileSinks() {
		if sink.Iceberg != nil {
			if err := v.checkTables(ctx, sink); err != nil {
				return err
			}
			continue
		}
		changes := v.readChanges(ctx, sink)
		if changes == nil {
			continue
		}
		if v.countExpired(changes); v.readsFiles() {
			if err := v.checkFiles(ctx, sink, changes); err != nil {
				return err
			}
		}
	}
	return ctx.Err()
}

func (v *verification) findPositions(ctx context.Context) (err error) {
	if v.partitions, err = v.client.Partitions(ctx, v.output); err != nil {
		return err
	}
	if err := survey.ReadAllHeads(ctx, v.partitions); err != nil {
		return err
	}
	if v.topics = v.output.Topics; v.output.Pattern != nil {
		v.topics = survey.TopicsOf(v.partitions)
	}
	logs, err := offsets.Logs(ctx, v.client.Kafka, v.topics...)
	if err != nil {
		return v.client.Cluster.Explain(err)
	}
	for _, p := range v.partitions {
		if logs[p.Key].TopicID != p.Log.TopicID {
			return fmt.Errorf("topic %s was deleted meanwhile; run this again", p.Topic)
		}
		p.Log.End = logs[p.Key].End
	}
	for _, topic := range v.topics {
		if _, ok := logs[offsets.Key{Topic: topic}]; !ok {
			v.addFault(Fault{Kind: Unreadable, Message: fmt.Sprintf("topic %s does not exist; it was deleted, or no agent has run yet", topic)})
		}
	}
	return nil
}

func (v *verification) account(ctx context.Context, i int, p *survey.Partition) error {
	defer v.opts.Progress.Partitions.Add(1)
	t := tally{
		Account: Account{Topic: p.Topic, Partition: p.Number},
		window:  v.opts.Window, hasLogger: v.output.HasLogger(), folder: v.output.FileSinks()[0].Root.URL(p.Ledger.ReceiptFolder()),
	}
	defer func() {
		v.report.Partitions[i] = t.Account
		v.addFault(t.faults...)
	}()
	var ok bool
	if t.entries, ok = v.readEntries(ctx, p.Ledger); !ok {
		return ctx.Err()
	}
	continued, err := v.readContinued(ctx, p, t.entries)
	if err != nil {
		return err
	}
	t.entries = append(continued, t.entries...)
	v.addDiscrepancies(p.Key, t.entries)
	switch _, ownCommit := p.Resume.OwnCommit(); {
	case p.Resume.HasHead() || ownCommit:
		p.At = t.accountUpTo(p.At)
	case v.opts.Window.whole():
		t.Earlier = p.At.Offset
	}
	if now := time.Now(); v.opts.Window.touches(now, now) {
		t.accountForPending(p)
	}
	return nil
}

// readEntries returns a ledger's receipts in all members, unless some cannot be read.
func (v *verification) readEntries(ctx context.Context, id ledger.ID) (all []entry, ok bool) {
	v.mu.Lock()
	v.ledgersRead = append(v.ledgersRead, id)
	v.mu.Unlock()
	for _, sink := range v.output.FileSinks() {
		l, ok := v.readLedger(ctx, sink, id)
		if !ok {
			return nil, false
		}
		all = append(all, entries(l.Receipts, sink.Name, sink.Root.URL(id.ReceiptFolder()))...)
	}
	return all, true
}

// readLedger keeps the ledger for the check of files. One that cannot be read is a fault.
func (v *verification) readLedger(ctx context.Context, sink outputs.FileSink, id ledger.ID) (ledger.Ledger, bool) {
	l, err := sink.Ledgers.Read(ctx, id)
	if err != nil {
		v.addFault(Fault{Kind: Unreadable, File: sink.Root.URL(id.ReceiptFolder()), Message: err.Error()})
		return l, false
	}
	if v.readsFiles() || sink.Iceberg != nil {
		v.mu.Lock()
		defer v.mu.Unlock()
		v.ledgers[sink.Name] = append(v.ledgers[sink.Name], l)
	}
	return l, true
}
