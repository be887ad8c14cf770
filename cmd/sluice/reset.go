package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"sluice/bridge"
	"sluice/bridge/config"
	"sluice/bridge/reset"
	"sluice/cmd/internal/cli"
)

func resetVerb(flags *flag.FlagSet) cli.Action {
	var opts reset.Options
	sink := flags.String("sink", "", "the `NAME` of the sink or group, where there are several")
	to := flags.String("to", "", "the `TARGET`: earliest, latest, an offset, a time such as 2026-03-05T14:00:00Z, or 2h for so long ago")
	var connect reset.Connect
	flags.StringVar(&connect.Group, "after-connect", "", "in place of --to: go on where Kafka Connect's HDFS sink stopped, whose consumer `GROUP` is connect- and its name")
	flags.StringVar(&connect.TopicsDir, "topics-dir", "", "with --after-connect, that connector's topics.dir, a `PATH` on the sink's file system; unset, it is topics")
	flags.StringVar(&connect.LogsDir, "logs-dir", "", "with --after-connect, the `PATH` of its logs.dir; unset, it is logs")
	flags.StringVar(&opts.Topic, "topic", "", "move only the topic called `NAME`")
	flags.Func("partition", "move only the partitions with these `NUMBERS`, between commas", func(list string) error {
		for text := range strings.SplitSeq(list, ",") {
			number, err := strconv.ParseUint(strings.TrimSpace(text), 10, 31)
			if err != nil {
				return fmt.Errorf("%q is not a partition's number", text)
			}
			opts.Partitions = append(opts.Partitions, int32(number))
		}
		return nil
	})
	flags.BoolVar(&opts.DryRun, "dry-run", false, "say what would move, and change nothing")
	asJSON := flags.Bool("json", false, "print the moves as JSON")
	return withOperatorAgent(func(ctx context.Context, c cli.Console, agent *bridge.Agent) (err error) {
		if opts.To, err = chooseTarget(*to, connect); err != nil {
			return err
		}
		moves, err := agent.ResetOffsets(ctx, *sink, opts)
		switch {
		case len(moves) == 0:
			return err
		case *asJSON:
			return errors.Join(err, cli.PrintJSON(c.Stdout, moves))
		}
		return errors.Join(err, printMoves(c.Stdout, moves, opts.DryRun))
	})
}

func chooseTarget(to string, connect reset.Connect) (reset.Target, error) {
	switch {
	case connect == reset.Connect{}:
		return parseTarget(to)
	case connect.Group == "":
		return reset.Target{}, config.UsageError("--topics-dir and --logs-dir go with --after-connect")
	case to != "":
		return reset.Target{}, config.UsageError("give either --to or --after-connect")
	case strings.Contains(connect.TopicsDir+connect.LogsDir, "://"):
		return reset.Target{}, config.UsageError("--topics-dir and --logs-dir are paths on the sink's file system, such as /topics, without its address")
	}
	connect.TopicsDir, connect.LogsDir = cmp.Or(connect.TopicsDir, "topics"), cmp.Or(connect.LogsDir, "logs")
	return reset.Target{Connect: &connect}, nil
}

func parseTarget(text string) (reset.Target, error) {
	switch text = strings.ToLower(strings.TrimSpace(text)); text {
	case "earliest":
		return reset.Target{Offset: reset.Earliest}, nil
	case "latest":
		return reset.Target{Offset: reset.Latest}, nil
	}
	if offset, err := strconv.ParseUint(text, 10, 63); err == nil {
		return reset.Target{Offset: int64(offset)}, nil
	}
	if t, err := parseTime(text, time.Now()); err == nil {
		return reset.Target{Time: t}, nil
	}
	return reset.Target{}, config.UsageError(fmt.Sprintf("--to is earliest, latest, an offset, a time such as 2026-03-05T14:00:00Z "+
		"or a duration ago such as 2h, and was given %q", text))
}

func printMoves(w io.Writer, moves []reset.Move, dryRun bool) error {
	table := cli.NewTable(w)
	fmt.Fprintln(table, "SINK\tPARTITION\tFROM\tTO\tEFFECT")
	for _, m := range moves {
		effect := "none"
		if m.To > m.From {
			effect = fmt.Sprintf("%d offsets are skipped", m.To-m.From)
		} else if m.To < m.From {
			effect = fmt.Sprintf("%d offsets are read again; files that hold them stay", m.From-m.To)
		}
		fmt.Fprintf(table, "%s\t%s-%d\t%d\t%d\t%s\n", m.Sink, m.Topic, m.Partition, m.From, m.To, effect)
	}
	if dryRun {
		fmt.Fprintln(table, "Nothing was changed.")
	}
	return table.Flush()
}
