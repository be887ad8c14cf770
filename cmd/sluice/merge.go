package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/dustin/go-humanize"

	"sluice/bridge"
	"sluice/bridge/config"
	"sluice/bridge/tables"
	"sluice/cmd/internal/cli"
)

func mergeVerb(flags *flag.FlagSet) cli.Action {
	opts := tables.MergeOptions{Directories: new(atomic.Int64)}
	sink := flags.String("sink", "", "merge only the sink or group called `NAME`")
	flags.Func("since", "only the directories that end after `TIME`: 2026-03-05T14:00:00Z, 2026-03-05, or 24h for so long ago", timeFlag(&opts.Since))
	flags.Func("until", "only the directories that begin before `TIME`", timeFlag(&opts.Until))
	flags.BoolVar(&opts.DryRun, "dry-run", false, "say what would be merged, and change nothing")
	asJSON := flags.Bool("json", false, "print the directories as JSON")
	return withOperatorAgent(func(ctx context.Context, c cli.Console, agent *bridge.Agent) error {
		if !opts.Until.IsZero() && !opts.Since.Before(opts.Until) {
			return config.UsageError("--since must be before --until")
		}
		var merged []tables.Merged
		var directories, files atomic.Int64
		endProgress := c.ShowProgress(func() string {
			return fmt.Sprintf("%d of %d directories, %s files merged", directories.Load(), opts.Directories.Load(), humanize.Comma(files.Load()))
		})
		err := agent.Merge(ctx, *sink, opts, func(m tables.Merged) {
			directories.Add(1)
			if files.Add(int64(m.Inputs)); m.Inputs+len(m.Gone) == 0 {
				return
			}
			if merged = append(merged, m); !c.Terminal && !opts.DryRun {
				agent.Log.Info().Str("directory", m.Directory).Int("inputs", m.Inputs).Int("outputs", m.Outputs).
					Int64("done", directories.Load()).Int64("of", opts.Directories.Load()).Msg("merged")
			}
		})
		endProgress()
		return printOutcome(c.Stdout, merged, err, *asJSON, func() error { return printMerged(c.Stdout, merged, opts.DryRun) })
	})
}

func printMerged(w io.Writer, merged []tables.Merged, dryRun bool) error {
	table := cli.NewTable(w)
	if len(merged) > 0 {
		fmt.Fprintln(table, "SINK\tDIRECTORY\tSMALL FILES\tTHEIR SIZE\tRECORDS\tMERGED FILES")
	}
	var inputs, outputs int
	var gone []string
	for _, m := range merged {
		inputs, outputs, gone = inputs+m.Inputs, outputs+m.Outputs, append(gone, m.Gone...)
		fmt.Fprintf(table, "%s\t%s\t%d\t%s\t%d\t%d\n", m.Sink, cli.Printable(m.Directory), m.Inputs, humanize.IBytes(uint64(m.InputBytes)), m.Records, m.Outputs)
	}
	if len(gone) > 0 {
		fmt.Fprintf(table, "Left out, since they have been moved or deleted: %s\n", cli.Printable(firstFew(gone)))
	}
	switch {
	case inputs == 0:
		fmt.Fprintln(table, "No directory that has ended has small files to merge, as far back as the receipts name files.")
	case dryRun:
		fmt.Fprintf(table, "%d files would become about %d. Nothing was changed.\n", inputs, outputs)
	default:
		fmt.Fprintf(table, "%d files became %d.\n", inputs, outputs)
	}
	return table.Flush()
}
