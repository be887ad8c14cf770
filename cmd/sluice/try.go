package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/twmb/franz-go/pkg/kfake"

	"sluice/bridge"
	"sluice/bridge/config"
	"sluice/bridge/inspect"
	"sluice/cmd/internal/cli"
)

func tryVerb(flags *flag.FlagSet) cli.Action {
	var opts inspect.TryOptions
	shared := declareEventFlags(flags)
	flags.StringVar(&opts.Source, "source", "", "the source's `NAME`, if there are several")
	flags.StringVar(&opts.Topic, "topic", "", "use no source, and take each line as a record of the topic of this `NAME`")
	flags.StringVar(&opts.ContentType, "content-type", "", "the `TYPE` of the request to an http source; by default application/json or text/plain, as the sample looks")
	flags.IntVar(&opts.Limit, "limit", 1000, "show the first `N` events (1000)")
	return func(c cli.Console, args []string) (err error) {
		opts.SinkChoice = shared.SinkChoice
		if err := checkTryFlags(opts, args); err != nil {
			return err
		}
		// Three brokers give a topic as many replicas as it should have, so that the source has nothing to warn of.
		broker, err := kfake.NewCluster(kfake.NumBrokers(3))
		if err != nil {
			return fmt.Errorf("starting the embedded broker: %w", err)
		}
		defer broker.Close()
		env := withBroker(c.Env, broker.ListenAddrs()[0])
		agent, err := bridge.LoadWith(bridge.LoadOptions{Env: env, Log: c.Logger(), Stdout: io.Discard, AllowEmpty: true})
		if err != nil {
			return err
		}
		defer agent.Close()
		if opts.Sample, err = inspect.OpenSample(args[0], os.Stdin); err != nil {
			return err
		}
		return try(c, agent, env, opts, shared.output(c))
	}
}

func checkTryFlags(opts inspect.TryOptions, files []string) error {
	switch {
	case len(files) != 1:
		return config.UsageError(fmt.Sprintf("it takes one file, or - for standard input, and was given %d", len(files)))
	case opts.Source != "" && opts.Topic != "":
		return config.UsageError("--topic takes the lines without a source, and --source names one; leave out one of the two")
	case opts.Sink != "" && opts.NoSink:
		return config.UsageError("--sink has no effect with --no-sink; leave out one of the two")
	}
	return checkEventCount("--limit", opts.Limit, 1)
}

// withBroker returns the variables with another broker in place of all that they say of Kafka, logins included.
func withBroker(env config.Environment, address string) config.Environment {
	const kafka, level = config.Prefix + "_KAFKA_", config.Prefix + "_LOG_LEVEL"
	env = maps.Clone(env)
	maps.DeleteFunc(env, func(key, _ string) bool { return strings.HasPrefix(key, kafka) && key != kafka+"POSITIONS_TOPIC" })
	env[kafka+"BROKERS"], env[level] = address, cmp.Or(env[level], "warn")
	return env
}

// try ends with a count. It catches signals until the first event is printed, so that the source can clean up.
func try(c cli.Console, agent *bridge.Agent, env config.Environment, opts inspect.TryOptions, out inspect.Output) error {
	signalled, uncatch := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	defer uncatch()
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	ignore := context.AfterFunc(signalled, cancel)

	var events, filtered, dead int
	show := out.Show
	out.Show = func(e inspect.Event) error {
		ignore()
		uncatch()
		if events = e.Number; e.Filtered != "" || e.Dropped != "" {
			filtered++
		} else if e.Dead != "" {
			dead++
		}
		return show(e)
	}
	err := agent.Try(ctx, env, opts, out)
	if ctx.Err() != nil {
		return errors.New("stopped by a signal")
	} else if err == nil {
		fmt.Fprintf(c.Stderr, "events: %d, not sent: %d, dead letters: %d\n", events, filtered, dead)
	}
	return err
}
