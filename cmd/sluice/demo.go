package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/twmb/franz-go/pkg/kfake"

	"sluice/bridge"
	"sluice/bridge/config"
	"sluice/cmd/internal/cli"
)

const (
	maxDemoLines = 5_000_000

	// logLevel is the only one of the user's settings that the demo follows.
	logLevel = config.Prefix + "_LOG_LEVEL"
)

func demoVerb(flags *flag.FlagSet) cli.Action {
	dir := flags.String("dir", "", "store in `DIR`, and not in a new temporary directory")
	lines := flags.Int("lines", 100_000, "without files, generate a log of `N` lines (100000)")
	asTable := flags.Bool("iceberg", false, "store access logs as an Iceberg table in DIR/default/access, and print how to query it")
	cli.DescribeEnvFile(flags, "take "+logLevel+" from `FILE`; any other setting in it is refused, as the demo has its own")
	return func(c cli.Console, files []string) error {
		if err := refuseSettings(c); err != nil {
			return err
		}
		if *lines < 1 || *lines > maxDemoLines {
			return config.UsageError(fmt.Sprintf("--lines must be from 1 to %d", maxDemoLines))
		}
		inputs, err := os.MkdirTemp("", "sluice-demo-input-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(inputs)
		var read int64
		if len(files) > 0 {
			read, err = linkInputs(inputs, files)
		} else {
			read, err = int64(*lines), generateLog(filepath.Join(inputs, "access.log"), *lines)
		}
		if err != nil {
			return err
		}
		if *dir == "" {
			*dir, err = os.MkdirTemp("", "sluice-demo-")
		} else {
			*dir, err = filepath.Abs(*dir)
		}
		if err != nil {
			return err
		}
		if *asTable {
			return demoTable(c, inputs, *dir, read)
		}
		return demoFiles(c, inputs, *dir, read)
	}
}

// refuseSettings keeps a user from taking the demo for a test of their own settings. Those of --env-file were meant for
// this command, and are refused. Those of the environment may be there for other commands, and get a note.
func refuseSettings(c cli.Console) error {
	const instead = "The demo has its own broker, source and sink. `sluice try FILE` runs a sample through your settings, with no Kafka"
	isLogLevel := func(key string) bool { return key == logLevel }
	if given := slices.DeleteFunc(c.SettingsInFiles(), isLogLevel); len(given) > 0 {
		return config.UsageError(fmt.Sprintf("--env-file has settings that would not be used, such as %s. %s", given[0], instead))
	}
	if set := slices.DeleteFunc(c.InheritedSettings(), isLogLevel); len(set) > 0 {
		fmt.Fprintf(c.Stderr, "note: the environment has settings that are not used, such as %s. %s.\n", cli.Printable(set[0]), instead)
	}
	return nil
}

// demoFiles stores the lines as they are, in hourly directories.
func demoFiles(c cli.Console, inputs, dir string, read int64) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	before, err := dataFiles(dir)
	if err == nil {
		err = ship(c, inputs, config.Environment{"SLUICE_SINK_DEMO_PATH": literalPath(dir) + "/%Y/%m/%d/%H"})
	}
	if err != nil {
		return err
	}
	return reportDemo(c, dir, before, read)
}

// literalPath keeps a sink from reading a directory's name as escapes.
func literalPath(dir string) string { return strings.ReplaceAll(dir, "%", "%%") }

// ship sends the files in inputs through an embedded broker, to a file sink that has some further variables.
func ship(c cli.Console, inputs string, sink config.Environment) error {
	broker, err := kfake.NewCluster(kfake.NumBrokers(1))
	if err != nil {
		return fmt.Errorf("starting the embedded broker: %w", err)
	}
	defer broker.Close()
	fmt.Fprintln(c.Stdout, "Started an embedded Kafka-protocol broker. It is for trying things out: it keeps its data in memory only.")

	c.Env = config.Environment{ // not the user's variables: the demo must not touch what they point at
		"SLUICE_KAFKA_BROKERS":     broker.ListenAddrs()[0],
		"SLUICE_SOURCE_DEMO_TYPE":  "tail",
		"SLUICE_SOURCE_DEMO_PATHS": filepath.Join(inputs, "*"),
		"SLUICE_SOURCE_DEMO_TOPIC": "logs",
		"SLUICE_SINK_DEMO_TYPE":    "file",
		"SLUICE_SINK_DEMO_TOPICS":  "logs",
		"SLUICE_ADMIN_ADDR":        bridge.AdminOff,
		logLevel:                   cmp.Or(c.Env[logLevel], "warn"),
	}
	maps.Copy(c.Env, sink)
	agent, err := load(c)
	if err != nil {
		return err
	}
	defer agent.Close()
	return c.Run(agent, true)
}

// reportDemo counts the lines of the new files by reading them back.
func reportDemo(c cli.Console, dir string, before []string, read int64) error {
	files, err := dataFiles(dir)
	if err != nil {
		return err
	}
	fmt.Fprintf(c.Stdout, "Stored under %s:\n", cli.Printable(dir))
	var stored int64
	for _, file := range files {
		if slices.Contains(before, file) {
			continue
		}
		lines, err := countLines(file)
		if err != nil {
			return err
		}
		stored += lines
		fmt.Fprintf(c.Stdout, "  %s  (%s lines)\n", cli.Printable(file), humanize.Comma(lines))
	}
	counts := fmt.Sprintf("%s lines read, %s lines stored", humanize.Comma(read), humanize.Comma(stored))
	if stored != read {
		return errors.New(counts + ": the counts differ. A line over 960 KiB is stored in parts, and a file that changed meanwhile gives other counts")
	}
	_, err = fmt.Fprintln(c.Stdout, counts+": the counts match.")
	return err
}
