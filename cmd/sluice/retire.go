package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"time"

	"sluice/bridge"
	"sluice/bridge/config"
	"sluice/bridge/retire"
	"sluice/cmd/internal/cli"
)

func retireVerb(flags *flag.FlagSet) cli.Action {
	dryRun := flags.Bool("dry-run", false, "list the sources, and change nothing")
	purge := flags.Bool("purge", false, "also delete their records and the positions of their files; without names, of every retired source")
	asJSON := flags.Bool("json", false, "print the sources as JSON")
	return func(c cli.Console, names []string) error {
		if len(names) == 0 && !*purge {
			return config.UsageError("name a source as AGENT/SOURCE, or an agent for all its sources")
		}
		return withOperatorAgent(func(ctx context.Context, c cli.Console, agent *bridge.Agent) error {
			sources, err := agent.RetireSources(ctx, retire.Options{Names: names, Purge: *purge, DryRun: *dryRun})
			switch {
			case len(sources) == 0 && err != nil:
				return err
			case *asJSON:
				return errors.Join(err, cli.PrintJSON(c.Stdout, sources))
			case len(sources) == 0:
				_, err := fmt.Fprintln(c.Stdout, "No source is retired. Nothing was changed.")
				return err
			}
			table := cli.NewTable(c.Stdout)
			printSources(table, sources, time.Now())
			switch {
			case *dryRun && *purge:
				fmt.Fprintln(table, "These would be purged. Nothing was changed.")
			case *dryRun:
				fmt.Fprintln(table, "These would be retired. Nothing was changed.")
			case *purge:
				fmt.Fprintln(table, "Kafka has forgotten these. One that runs again sends its files from their start.")
			default:
				fmt.Fprintln(table, "Done markers no longer wait for these. One that runs again is waited for again.")
			}
			return errors.Join(err, table.Flush())
		})(c, nil)
	}
}
