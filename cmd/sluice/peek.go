package main

import (
	"context"
	"errors"
	"flag"
	"io"
	"strconv"

	"sluice/bridge"
	"sluice/bridge/config"
	"sluice/bridge/inspect"
	"sluice/cmd/internal/cli"
)

// peekVerb catches no signal: it has nothing to finish, and may be waiting to print.
func peekVerb(flags *flag.FlagSet) cli.Action {
	var opts inspect.PeekOptions
	shared := declareEventFlags(flags)
	flags.StringVar(&opts.Topic, "topic", "", "the topic's `NAME`; by default all of the sink's")
	flags.Func("partition", "only the partition of this `NUMBER`", func(text string) error {
		number, err := strconv.ParseUint(text, 10, 31)
		if err != nil {
			return errors.New("it is not a partition's number, which counts from 0")
		}
		opts.Partition = new(int32(number))
		return nil
	})
	flags.IntVar(&opts.Last, "last", 10, "show the latest `N` records, over all partitions (10)")
	flags.BoolVar(&opts.Follow, "follow", false, "go on with the records that arrive, until interrupted")
	return func(c cli.Console, _ []string) error {
		opts.SinkChoice = shared.SinkChoice
		if opts.Last == 0 && !opts.Follow {
			return config.UsageError("--last 0 shows nothing without --follow")
		} else if err := checkEventCount("--last", opts.Last, 0); err != nil {
			return err
		}
		agent, err := bridge.LoadWith(bridge.LoadOptions{Env: c.Env, Log: c.Logger(), Stdout: io.Discard, AllowEmpty: true})
		if err != nil {
			return err
		}
		defer agent.Close()
		return agent.Peek(context.Background(), opts, shared.output(c))
	}
}
