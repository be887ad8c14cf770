package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"sync/atomic"

	"sluice/bridge"
	"sluice/bridge/config"
	"sluice/cmd/internal/cli"
)

func replayVerb(flags *flag.FlagSet) cli.Action {
	sink := flags.String("sink", "", "replay only the sink or group called `NAME`")
	dryRun := flags.Bool("dry-run", false, "say what would be stored, and change nothing")
	asJSON := flags.Bool("json", false, "print the files as JSON")
	return func(c cli.Console, _ []string) error {
		agent, err := loadAgent(c)
		if err != nil {
			return err
		}
		defer agent.Close()
		return cli.UntilSignal(agent.Log, agent.Settings.ShutdownTimeout, func(stop, _ context.Context) error {
			var files []bridge.Replayed
			var count atomic.Int64
			endProgress := c.ShowProgress(func() string { return fmt.Sprint(count.Load(), " dead-letter files done") })
			err := agent.Replay(stop, *sink, *dryRun, func(r bridge.Replayed) {
				files = append(files, r)
				count.Add(1)
			})
			endProgress()
			switch {
			case errors.Is(err, bridge.ErrNoSuchSink):
				return config.UsageError(err.Error())
			case *asJSON:
				return errors.Join(err, cli.PrintJSON(c.Stdout, files))
			}
			return errors.Join(err, printReplayed(c, files, *dryRun))
		})
	}
}

func printReplayed(c cli.Console, files []bridge.Replayed, dryRun bool) error {
	table := cli.NewTable(c.Stdout)
	if len(files) > 0 {
		fmt.Fprintln(table, "SINK\tSTORED\tSTILL DEAD\tFILE\tREASON")
	}
	var stored, dead int64
	for _, f := range files {
		stored, dead = stored+f.Stored, dead+f.Dead
		fmt.Fprintf(table, "%s\t%d\t%d\t%s\t%s\n", f.Sink, f.Stored, f.Dead, cli.Printable(f.File), cli.Printable(f.Reason))
	}
	if dryRun {
		fmt.Fprintf(table, "%d records would be stored and %d would stay dead letters. Nothing was changed.\n", stored, dead)
	} else {
		fmt.Fprintf(table, "%d records stored, %d still dead letters.\n", stored, dead)
	}
	return table.Flush()
}
