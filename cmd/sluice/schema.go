package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"sluice/bridge"
	"sluice/bridge/config"
	"sluice/bridge/schemas"
	"sluice/cmd/internal/cli"
	"sluice/internal/hivetable"
)

func schemaVerb(flags *flag.FlagSet) cli.Action {
	var opts schemas.Options
	flags.StringVar(&opts.Sink, "sink", "", "the sink's `NAME`, if there are several")
	flags.StringVar(&opts.Topic, "topic", "", "the topic's `NAME`, if the sink has several")
	flags.BoolVar(&opts.Infer, "infer", false, "infer the schema from the topic's latest records, as it is from a FILE of lines, or - for standard input")
	flags.IntVar(&opts.Records, "records", 0, fmt.Sprintf("infer from `N` records; by default all of a file, or %d of a topic", schemas.TopicRecords))
	flags.StringVar(&opts.As, "as", "avro", "the `FORM` to print: avro (the default), or a table definition for hive or spark")
	flags.StringVar(&opts.Table, "table", "", "the table's `NAME`, or database.name; by default the sink's, or the topic's where it has its own directory")
	return func(c cli.Console, args []string) error {
		opts.As = strings.ToLower(opts.As)
		if err := checkSchemaFlags(opts, args); err != nil {
			return config.UsageError(err.Error())
		}
		if len(args) == 1 {
			file, err := openLines(args[0])
			if err != nil {
				return config.UsageError(err.Error())
			}
			defer file.Close()
			opts.Lines = file
		}
		opts.Note = func(note string) { fmt.Fprintln(c.Stderr, "note:", cli.Printable(note)) }
		return printSchema(c, opts)
	}
}

func checkSchemaFlags(opts schemas.Options, files []string) error {
	switch {
	case len(files) > 1:
		return fmt.Errorf("it takes one file, and was given %d; pipe them together into `sluice schema -`", len(files))
	case len(files) == 1 && opts.Infer:
		return fmt.Errorf("--infer reads a topic, and %q is a file; leave out one of the two", files[0])
	case !slices.Contains([]string{"avro", "hive", "spark"}, opts.As):
		return fmt.Errorf("--as is %q, and not one of avro, hive and spark", opts.As)
	case opts.Records < 0 || opts.Records > schemas.MaxRecords:
		return fmt.Errorf("--records is %d, and must be from 1 to %d", opts.Records, schemas.MaxRecords)
	case opts.Records > 0 && len(files) == 0 && !opts.Infer:
		return fmt.Errorf("--records %d has no effect without a file or --infer", opts.Records)
	case opts.Table != "" && opts.As == "avro":
		return fmt.Errorf("--table %q has no effect without --as hive or --as spark", opts.Table)
	case opts.Table != "":
		return hivetable.CheckName(opts.Table)
	}
	return nil
}

func openLines(path string) (io.ReadCloser, error) {
	if path == "-" {
		return io.NopCloser(os.Stdin), nil
	}
	return os.Open(path)
}

// printSchema catches no signal: the verb changes nothing, and may be waiting for standard input.
func printSchema(c cli.Console, opts schemas.Options) error {
	env := maps.Clone(c.Env)
	if brokers := config.Prefix + "_KAFKA_BROKERS"; !opts.Infer && env[brokers] == "" {
		env[brokers] = "unused.invalid:9092" // every agent needs the variable, and only --infer connects
	}
	agent, err := bridge.LoadWith(bridge.LoadOptions{Env: env, Log: c.Logger(), Stdout: io.Discard, AllowEmpty: true})
	if err != nil {
		return err
	}
	defer agent.Close()
	text, err := agent.Schema(context.Background(), opts)
	if err == nil {
		_, err = fmt.Fprintln(c.Stdout, text)
	}
	return err
}
