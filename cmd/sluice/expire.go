package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"slices"
	"sync/atomic"

	"github.com/dustin/go-humanize"

	"sluice/bridge"
	"sluice/bridge/tables"
	"sluice/cmd/internal/cli"
)

func expireVerb(flags *flag.FlagSet) cli.Action {
	sink := flags.String("sink", "", "only the sink or group called `NAME`")
	dryRun := flags.Bool("dry-run", false, "say what would happen, by this host's clock, and change nothing")
	undo := flags.Bool("undo", false, "bring back what has expired in the last day, and is within KEEP as it is set now")
	asJSON := flags.Bool("json", false, "print the directories as JSON")
	return withOperatorAgent(func(ctx context.Context, c cli.Console, agent *bridge.Agent) error {
		work := agent.Expire
		if *undo {
			work = agent.UndoExpiry
		}
		var all []tables.Expired
		var count atomic.Int64
		endProgress := c.ShowProgress(func() string { return fmt.Sprint(count.Load(), " directories done") })
		err := work(ctx, *sink, *dryRun, func(e tables.Expired) {
			all = append(all, e)
			count.Add(1)
		})
		endProgress()
		return printOutcome(c.Stdout, all, err, *asJSON, func() error { return printExpired(c.Stdout, all, *dryRun, *undo) })
	})
}

func printExpired(w io.Writer, all []tables.Expired, dryRun, undo bool) error {
	table := cli.NewTable(w)
	var files, pastKeep int
	var records int64
	heading := "SINK\tDIRECTORY\tFILES\tSIZE\tRECORDS\tREMARK\n"
	for _, e := range all {
		if e.StillExpired {
			pastKeep += e.Files
			continue
		}
		files, records = files+e.Files, records+e.Records+e.Dead
		remark := amounts(", ", amount{e.Dead, "dead letters"}, amount{e.Uncounted, "files uncounted"}, amount{int64(e.Left), "other files stay"})
		fmt.Fprintf(table, "%s%s\t%s\t%d\t%s\t%d\t%s\n", heading, e.Sink, cli.Printable(e.Directory), e.Files, humanize.IBytes(uint64(e.Bytes)), e.Records+e.Dead, remark)
		heading = ""
	}
	fmt.Fprintf(table, "%d files with %d records ", files, records)
	switch {
	case dryRun && undo:
		fmt.Fprintln(table, "would come back. Nothing was changed.")
	case dryRun:
		fmt.Fprintln(table, "would expire. Nothing was changed.")
	case undo:
		fmt.Fprintln(table, "are back.")
	case slices.ContainsFunc(all, func(e tables.Expired) bool { return e.OfIceberg }):
		fmt.Fprintln(table, "have expired. Only an Iceberg table's earlier snapshots still have its rows; for a day, `sluice expire --undo` brings any others back.")
	default:
		fmt.Fprintln(table, "have expired. For a day, `sluice expire --undo` brings them back.")
	}
	if pastKeep > 0 {
		fmt.Fprintf(table, "%d files stay in the trash, since they are past KEEP. To get them back, raise or unset it, for the workers too.\n", pastKeep)
	}
	return table.Flush()
}
