package main

import (
	"flag"
	"fmt"
	"io"
	"strings"

	"sluice/bridge/config"
	"sluice/bridge/inspect"
	"sluice/cmd/internal/cli"
)

const eventTimeLayout = "2006-01-02T15:04:05.000Z"

// eventFlags are the flags that try and peek share.
type eventFlags struct {
	inspect.SinkChoice
	asJSON bool
}

func declareEventFlags(flags *flag.FlagSet) *eventFlags {
	var f eventFlags
	flags.StringVar(&f.Sink, "sink", "", "only the sink or group of this `NAME`")
	flags.BoolVar(&f.NoSink, "no-sink", false, "show records as they are, and not as a sink would store them")
	flags.BoolVar(&f.asJSON, "json", false, "print one JSON object a line")
	return &f
}

// output prints events on standard output, and notes on standard error.
func (f *eventFlags) output(c cli.Console) inspect.Output {
	out := inspect.Output{
		Show: func(e inspect.Event) error { return printEvent(c.Stdout, e) },
		Note: func(note string) { fmt.Fprintln(c.Stderr, "note:", cli.Escape(note)) },
	}
	if f.asJSON {
		out.Show = func(e inspect.Event) error { return cli.PrintJSONLine(c.Stdout, e) }
	}
	return out
}

// printEvent escapes wherever it prints to, since a pipe often ends on a terminal too.
func printEvent(w io.Writer, e inspect.Event) error {
	var text strings.Builder
	r := e.Record
	if e.Number > 0 {
		fmt.Fprintf(&text, "event %d", e.Number)
	} else {
		fmt.Fprintf(&text, "offset %d, partition %d", r.Offset, r.Partition)
	}
	for _, part := range [][2]string{{"topic", r.Topic}, {"sink", e.Sink}} {
		if part[1] != "" {
			fmt.Fprintf(&text, ", %s %s", part[0], cli.Escape(part[1]))
		}
	}
	line := func(label, content string) {
		if content != "" {
			fmt.Fprintf(&text, "\n  %-9s  %s", label, cli.Escape(content))
		}
	}
	if !e.Time.IsZero() {
		line("time", e.Time.UTC().Format(eventTimeLayout))
	}
	if produced := e.KafkaTime(); !produced.IsZero() && !produced.Equal(e.Time) {
		line("produced", produced.Format(eventTimeLayout))
	}
	line("key", string(r.Key))
	for _, h := range r.Headers {
		line("header", h.Key+"="+string(h.Value))
	}
	switch {
	case r.Value == nil:
		line("no body", "it is null")
	case len(r.Value) == 0:
		line("no body", "it is empty")
	default:
		line("body", string(r.Value))
	}
	line("row", string(e.Row))
	line("directory", e.Directory)
	if e.Filtered != "" {
		line("filtered", "by interceptor "+e.Filtered)
	}
	line("dropped", e.Dropped)
	line("dead", e.Dead)
	line("file", e.File)
	_, err := fmt.Fprintln(w, text.String())
	return err
}

func checkEventCount(flag string, count, least int) error {
	if count < least || count > inspect.MaxEvents {
		return config.UsageError(fmt.Sprintf("%s is %d, and must be from %d to %d", flag, count, least, inspect.MaxEvents))
	}
	return nil
}
