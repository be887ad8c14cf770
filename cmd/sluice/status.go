package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"sluice/bridge/audit"
	"sluice/bridge/roster"
	"sluice/cmd/internal/cli"
)

// shownHolders is how many sources the table names for one directory. JSON has them all.
const shownHolders = 5

func statusVerb(flags *flag.FlagSet) cli.Action {
	sink := flags.String("sink", "", "show only the sink or group called `NAME`, and every source")
	asJSON := flags.Bool("json", false, "print the status as JSON")
	return withAuditor(sink, func(ctx context.Context, c cli.Console, a *audit.Auditor) error {
		status, err := a.Status(ctx)
		switch {
		case err != nil:
			return err
		case *asJSON:
			err = printDocument(c.Stdout, status)
		default:
			err = printStatus(c.Stdout, status)
		}
		if len(status.Problems) > 0 {
			return errors.Join(err, errors.New("the status is incomplete:\n"+strings.Join(status.Problems, "\n")))
		}
		return err
	})
}

func printStatus(w io.Writer, s audit.Status) error {
	table := cli.NewTable(w)
	if len(s.Partitions) > 0 {
		fmt.Fprintln(table, "SINK\tPARTITION\tOWNER\tOFFSET\tLAG\tLAG TIME\tLAST COMMIT")
		for _, p := range s.Partitions {
			owner := "none"
			if p.Member != "" {
				owner = cli.Printable(p.Owner + " " + p.Member[max(0, len(p.Member)-6):])
			}
			fmt.Fprintf(table, "%s\t%s-%d\t%s\t%d\t%d\t%s\t%s\n", p.Sink, p.Topic, p.Partition, owner, p.Offset, p.Lag,
				time.Duration(p.LagSeconds)*time.Second, ago(p.LastCommit, s.Time))
		}
		fmt.Fprintln(table)
		printTroubles(table, s)
		printSinkDiscrepancies(table, s)
	}
	for _, sink := range s.Unmatched {
		fmt.Fprintf(table, "No topic matches the pattern of %s.\n\n", sink)
	}
	if len(s.Partitions)+len(s.Unmatched) > 0 {
		printDeadLetters(table, s.DeadLetters)
		printTables(table, s.Tables)
	}
	if len(s.Sources) == 0 {
		fmt.Fprintln(table, "No source is known.")
	} else {
		printSources(table, s.Sources, s.Time)
		printSourceDiscrepancies(table, s.Sources, s.Time)
	}
	if len(s.Directories) > 0 {
		fmt.Fprintln(table, "\nSINK\tDIRECTORY WITHOUT A MARKER\tRECORDS\tWAITS FOR")
		for _, d := range s.Directories {
			records := strconv.FormatInt(d.Records, 10)
			if d.Dead > 0 {
				records += fmt.Sprintf(", and %d dead", d.Dead)
			}
			fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", d.Sink, cli.Printable(d.Directory), records, cli.Printable(describeWait(d)))
		}
	}
	return table.Flush()
}

func printSources(table io.Writer, sources []roster.Entry, now time.Time) {
	fmt.Fprintln(table, "SOURCE\tTYPE\tTOPICS\tSTATE\tBACKLOG\tWATERMARK\tLAST SEEN")
	for _, s := range sources {
		watermark := "none"
		if !s.Watermark.IsZero() {
			watermark = s.Watermark.UTC().Format(time.RFC3339)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\t%s\n", cli.Printable(s.Label()), cli.Printable(s.Type), cli.Printable(strings.Join(s.Topics, ",")),
			s.State, humanize.IBytes(uint64(max(s.Backlog, 0))), watermark, ago(s.Seen, now))
	}
}

func printSourceDiscrepancies(table io.Writer, sources []roster.Entry, now time.Time) {
	heading := "\nSOURCE\tDISCREPANCY\tCOUNT\tLAST\tMESSAGE\n"
	for _, s := range sources {
		for _, kind := range slices.Sorted(maps.Keys(s.Discrepancies)) {
			d := s.Discrepancies[kind]
			fmt.Fprintf(table, "%s%s\t%s\t%d\t%s\t%s\n", heading, cli.Printable(s.Label()), cli.Printable(kind), d.Count, ago(d.Last, now),
				cli.Printable(strings.Join(strings.Fields(d.Message), " ")))
			heading = ""
		}
	}
}

func ago(t, now time.Time) string {
	if t.IsZero() {
		return "-"
	}
	return max(now.Sub(t), 0).Round(time.Second).String() + " ago"
}

func describeWait(d audit.DirectoryStatus) string {
	switch {
	case d.WaitsFor == audit.ForClock:
		return "the clock, until " + d.Due.UTC().Format(time.RFC3339)
	case d.WaitsFor == audit.ForDeadLetters:
		return "its dead letters to be replayed"
	case d.WaitsFor == audit.ForSources && len(d.Holders) == 0:
		return "the sources' records, which cannot be read"
	case d.WaitsFor == audit.ForSources:
		var names []string
		for _, h := range d.Holders {
			names = append(names, h.Source)
		}
		return "source " + firstFew(names)
	case d.Staged:
		return "a worker or a replay, to publish what it has committed"
	case len(d.Behind) > 0:
		return "workers, to store " + firstFew(d.Behind)
	case d.BeforeMarker != "":
		return "the keeper, to " + d.BeforeMarker + " it"
	}
	return "a worker, to write it"
}

func firstFew(names []string) string {
	if more := len(names) - shownHolders; more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shownHolders], ", "), more)
	}
	return strings.Join(names, ", ")
}
