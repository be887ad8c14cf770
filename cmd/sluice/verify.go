package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"sluice/bridge/audit"
	"sluice/bridge/config"
	"sluice/cmd/internal/cli"
)

// shownFaults keeps the table short. JSON has them all.
const shownFaults = 50

func verifyVerb(flags *flag.FlagSet) cli.Action {
	opts := audit.VerifyOptions{Progress: &audit.Progress{}}
	sink := flags.String("sink", "", "verify only the sink or group called `NAME`")
	flags.BoolVar(&opts.Files, "files", false, "check that every file is there at its length, and that none is there twice")
	flags.BoolVar(&opts.Deep, "deep", false, "as --files, and read every file back for its checksum and its count of records")
	flags.Func("since", "only what was committed from `TIME` on: 2026-03-05T14:00:00Z, 2026-03-05, or 24h for so long ago", timeFlag(&opts.Window.From))
	flags.Func("until", "only what was committed before `TIME`", timeFlag(&opts.Window.Until))
	balance := flags.String("balance", "auto", "`MODE` for the file sources' totals: auto, require (nothing else writes the topics) or off")
	asJSON := flags.Bool("json", false, "print the report as JSON")
	return withAuditor(sink, func(ctx context.Context, c cli.Console, a *audit.Auditor) error {
		opts.Balance = audit.BalanceMode(strings.ToLower(*balance))
		if !slices.Contains([]audit.BalanceMode{audit.BalanceAuto, audit.BalanceRequire, audit.BalanceOff}, opts.Balance) {
			return config.UsageError(fmt.Sprintf("--balance is auto, require or off, and was given %q", *balance))
		}
		if err := checkWindow(opts.Window.From, opts.Window.Until); err != nil {
			return err
		}
		endProgress := c.ShowProgress(func() string {
			p := opts.Progress
			return fmt.Sprintf("%d partitions, %s pending records, %d of %d files, %s read", p.Partitions.Load(),
				humanize.Comma(p.Pending.Load()), p.Files.Load(), p.AllFiles.Load(), humanize.IBytes(uint64(p.Bytes.Load())))
		})
		report, err := a.Verify(ctx, opts)
		endProgress()
		switch {
		case err != nil:
		case *asJSON:
			err = printDocument(c.Stdout, report)
		default:
			err = printReport(c.Stdout, report, opts)
		}
		if err == nil && !report.OK {
			return fmt.Errorf("faults found: %d", len(report.Faults))
		}
		return err
	})
}

func printReport(w io.Writer, report audit.Report, opts audit.VerifyOptions) error {
	table := cli.NewTable(w)
	fmt.Fprintln(table, "SINK\tPARTITION\tSTORED\tDEAD\tLOST\tSKIPPED\tPENDING\tOTHER OFFSETS")
	for _, s := range report.Sinks {
		for _, a := range s.Partitions {
			printAccount(table, s.Sink, a, "")
		}
		for _, a := range s.Deleted {
			printAccount(table, s.Sink, a, " (deleted)")
		}
	}
	fmt.Fprintln(table)
	for _, s := range report.Sinks {
		for _, b := range s.Balances {
			fmt.Fprintf(table, "%s: %s\n", s.Sink, cli.Printable(describeBalance(b)))
		}
		if s.Replayed > 0 {
			fmt.Fprintf(table, "%s: a replay has stored %d of the dead letters\n", s.Sink, s.Replayed)
		}
		if expired := amounts(", ", amount{s.Expired, "stored records"}, amount{s.ExpiredDead, "dead letters"},
			amount{s.ExpiredUncounted, "files that were older than the receipts"}); expired != "" {
			fmt.Fprintf(table, "%s: expired: %s\n", s.Sink, expired)
		}
		for _, t := range s.Tables {
			fmt.Fprintf(table, "%s: table %s holds %d of the sink's files", s.Sink, t.Table, t.InTable)
			if others := amounts(", ", amount{int64(t.Waiting), "wait to be added"}, amount{int64(t.Replaced), "were merged or have expired"},
				amount{int64(t.Rewritten), "went after another writer's change"}, amount{int64(t.Unchecked), "are too old to check"}); others != "" {
				fmt.Fprintf(table, "; %s", others)
			}
			fmt.Fprintln(table)
		}
		if opts.Files || opts.Deep {
			fmt.Fprintf(table, "%s: %d files checked\n", s.Sink, s.Files)
		}
		if s.Unchecked > 0 {
			fmt.Fprintf(table, "%s: %d files not checked, which are older than the receipts or another program's\n", s.Sink, s.Unchecked)
		}
	}
	for _, s := range report.Sinks {
		for _, d := range s.Discrepancies {
			fmt.Fprintf(table, "NOTE %s: %s: %s (%d in all, the last at %s)\n", d.Kind, s.Sink, cli.Printable(d.Message), d.Count, d.Last.UTC().Format(time.RFC3339))
		}
	}
	for _, f := range report.Faults[:min(len(report.Faults), shownFaults)] {
		var where string
		if f.Range != nil {
			where = f.Range.String() + ": "
		}
		fmt.Fprintf(table, "FAULT %s: %s: %s\n", f.Kind, f.Sink, cli.Printable(where+f.Message))
		if f.File != "" {
			fmt.Fprintf(table, "  %s\n", cli.Printable(f.File))
		}
	}
	if more := len(report.Faults) - shownFaults; more > 0 {
		fmt.Fprintf(table, "%d more faults; --json lists them all.\n", more)
	}
	if report.OK {
		fmt.Fprintln(table, "Every offset is accounted for.")
	}
	return table.Flush()
}

func printAccount(table io.Writer, sink string, a audit.Account, remark string) {
	other := amounts(", ", amount{a.Missing, "missing"}, amount{a.Repeated, "repeated"}, amount{a.Rewound, "rewound"},
		amount{a.Earlier, "earlier"}, amount{a.Logged, "logged"}, amount{a.Empty, "empty"})
	fmt.Fprintf(table, "%s\t%s-%d%s\t%d\t%d\t%d\t%d\t%d\t%s\n", sink, a.Topic, a.Partition, remark, a.Stored, a.Dead, a.Lost, a.Skipped, a.Pending, cmp.Or(other, "-"))
}

func describeBalance(b audit.Balance) string {
	if b.Verdict != audit.Balanced {
		return fmt.Sprintf("no balance for %s: %s", b.Topic, b.Reason)
	}
	plus := func(rare ...amount) string { return strings.TrimSuffix(" + "+amounts(" + ", rare...), " + ") }
	text := fmt.Sprintf("%s balances: %d read%s = %d filtered + %d stored + %d dead + %d pending%s", b.Topic,
		b.Read, plus(amount{b.Added, "further parts"}), b.Filtered, b.Stored, b.Dead, b.Pending,
		plus(amount{b.Dropped, "dropped"}, amount{b.Elsewhere, "in other topics"}))
	if b.InFlight > 0 {
		text += fmt.Sprintf(", within the %d sent meanwhile", b.InFlight)
	}
	return text
}

type amount struct {
	count int64
	what  string
}

// amounts joins those that are not zero.
func amounts(separator string, all ...amount) string {
	var texts []string
	for _, a := range all {
		if a.count != 0 {
			texts = append(texts, fmt.Sprint(a.count, " ", a.what))
		}
	}
	return strings.Join(texts, separator)
}
