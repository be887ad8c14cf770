package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"sluice/bridge"
	"sluice/bridge/inspect"
	"sluice/cmd/internal/cli"
)

func deadVerb(flags *flag.FlagSet) cli.Action {
	var opts inspect.DeadOptions
	flags.StringVar(&opts.Sink, "sink", "", "read only the sink or group called `NAME`")
	list := flags.Bool("list", false, "print every letter, in place of the counts and the latest letter of each reason")
	flags.StringVar(&opts.Reason, "reason", "", "only letters whose reason has this `TEXT`")
	flags.Func("since", "only letters that reached Kafka from `TIME` on: 2026-03-05T14:00:00Z, 2026-03-05, or 24h for so long ago", timeFlag(&opts.Since))
	flags.Func("until", "only letters that reached Kafka before `TIME`", timeFlag(&opts.Until))
	asJSON := flags.Bool("json", false, "print each reason, or each letter, as a line of JSON")
	return withOperatorAgent(func(ctx context.Context, c cli.Console, agent *bridge.Agent) error {
		if err := checkWindow(opts.Since, opts.Until); err != nil {
			return err
		}
		if *list {
			return agent.Dead(ctx, opts, (&eventFlags{asJSON: *asJSON}).output(c).Show)
		}
		var reasons inspect.DeadReasons
		var count atomic.Int64
		endProgress := c.ShowProgress(func() string { return fmt.Sprint(count.Load(), " dead letters read") })
		err := agent.Dead(ctx, opts, func(l inspect.Event) error {
			reasons.Add(l)
			count.Add(1)
			return nil
		})
		endProgress()
		switch {
		case err != nil && count.Load() == 0:
			return err
		case *asJSON:
			return errors.Join(err, printReasonsAsJSON(c.Stdout, reasons.Sorted()))
		}
		return errors.Join(err, printReasons(c.Stdout, reasons.Sorted()))
	})
}

func printReasonsAsJSON(w io.Writer, reasons []inspect.DeadReason) error {
	for _, r := range reasons {
		if err := cli.PrintJSONLine(w, r); err != nil {
			return err
		}
	}
	return nil
}

// printReasons prints the counts last, so that they stay on the screen.
func printReasons(w io.Writer, reasons []inspect.DeadReason) error {
	if len(reasons) == 0 {
		_, err := fmt.Fprintln(w, "No dead letters were found.")
		return err
	}
	for _, r := range reasons {
		if err := printEvent(w, r.Latest); err != nil {
			return err
		}
	}
	table := cli.NewTable(w)
	fmt.Fprintln(table, "\nSINK\tLETTERS\tFIRST\tLAST\tREASON")
	for _, r := range reasons {
		fmt.Fprintf(table, "%s\t%d\t%s\t%s\t%s\n", r.Sink, r.Letters, r.First.Format(time.RFC3339), r.Last.Format(time.RFC3339), cli.Escape(r.Reason))
	}
	fmt.Fprintln(table, "Above is the latest letter of each reason; --list prints all. Mend the cause, then run `sluice replay`.")
	return table.Flush()
}
