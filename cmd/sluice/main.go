// Command sluice moves logs and events through Kafka into HDFS, exactly once.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	_ "time/tzdata" // paths are dated in any zone, also from an image without zone files

	"github.com/rs/zerolog"
	"golang.org/x/term"

	"sluice/bridge"
	"sluice/bridge/config"
	"sluice/bridge/sources/exec"
)

// version is set by the linker.
var version = "dev"

// The exit codes.
const (
	exitDone   = 0
	exitFailed = 1
	exitUsage  = 2
)

// verb is one thing that sluice can do.
type verb struct {
	name, args, summary string

	// flags declares the verb's own flags, and returns what runs it.
	flags func(*flag.FlagSet) action
}

type action func(c console, args []string) error

func verbs() []verb {
	return []verb{
		{"run", "", "Run every configured source and sink until SIGTERM or SIGINT", runVerb},
		{"demo", "[FILE...]", "Ship files, or a generated log, through an embedded broker into a local directory", demoVerb},
		{"check", "", "Validate the configuration, then probe Kafka and each file system", checkVerb},
		{"env", "", "List every variable with its type, default and meaning", envVerb},
		{"status", "", "Show each partition's owner and lag, how far each table is behind, each source's backlog, and the directories that wait for a marker", statusVerb},
		{"verify", "", "Account for every offset, and check the files", verifyVerb},
		{"offsets reset", "", "Move a sink's position on purpose", resetVerb},
		{"sources retire", "AGENT[/SOURCE]...", "Stop done markers from waiting for sources that are gone for good", retireVerb},
		{"replay", "", "Send dead letters through their sinks again", replayVerb},
		{"tables sync", "", "Register the directories that were written before, and create or extend their tables", syncVerb},
		{"merge", "", "Merge the small files of directories that have ended", mergeVerb},
		{"expire", "", "Expire what is past KEEP, or undo that", expireVerb},
		{"schema", "[FILE]", "Print a sink's schema, or infer one from a file or a topic, as Avro or as a table definition", schemaVerb},
		{"import", "FILE", "Turn a Flume properties file into an environment file", importVerb},
		{"health", "", "Ask the running agent whether it is alive", healthVerb},
		{"version", "", "Print the version", versionVerb},
	}
}

// withAgent is an action on the configuration in the environment.
func withAgent(do func(console, *bridge.Agent) error) action {
	return func(c console, _ []string) error {
		agent, err := bridge.LoadWith(bridge.LoadOptions{Env: c.env, Log: c.logger(), Stdout: c.stdout})
		if err != nil {
			return err
		}
		defer agent.Close()
		return do(c, agent)
	}
}

// console is the variables that a verb is given, and where its results and logs go.
type console struct {
	env            config.Environment // the process's, and those of --env-file
	stdout, stderr io.Writer
	terminal       bool // stderr is one
}

// logger writes for people on a terminal, and JSON otherwise.
func (c console) logger() zerolog.Logger {
	out := c.stderr
	if c.terminal {
		out = zerolog.ConsoleWriter{Out: lineClearer{out}, TimeFormat: "15:04:05", NoColor: os.Getenv("NO_COLOR") != "", FormatPrepare: printableMessage}
	}
	return zerolog.New(zerolog.SyncWriter(out)).With().Timestamp().Logger()
}

func main() {
	exec.GuardMain()
	abortOnCrash()
	os.Exit(execute(console{stdout: os.Stdout, stderr: os.Stderr, terminal: term.IsTerminal(int(os.Stderr.Fd()))}, os.Args[1:]))
}

func execute(c console, args []string) int {
	name, args := pickVerb(args)
	if second, rest := pickVerb(args); slices.ContainsFunc(verbs(), func(v verb) bool { return v.name == name+" "+second }) {
		name, args = name+" "+second, rest
	}
	i := slices.IndexFunc(verbs(), func(v verb) bool { return v.name == name })
	switch {
	case name == "help":
		printUsage(c.stdout)
		return exitDone
	case i < 0:
		if name != "" {
			fmt.Fprintf(c.stderr, "sluice: there is no verb %q\n\n", name)
		}
		printUsage(c.stderr)
		return exitUsage
	}
	err := verbs()[i].execute(c, args)
	if err == nil {
		return exitDone
	}
	fmt.Fprintf(c.stderr, "sluice %s: %s\n", name, printable(err.Error()))
	if _, wrong := errors.AsType[config.UsageError](err); wrong {
		fmt.Fprintf(c.stderr, "See `sluice %s --help`.\n", name)
		return exitUsage
	}
	if _, wrong := errors.AsType[config.Problems](err); wrong {
		return exitUsage
	}
	return exitFailed
}

// pickVerb finds the verb, which --env-file may stand before.
func pickVerb(args []string) (name string, rest []string) {
	at := 0
	if len(args) > 0 && strings.HasPrefix(strings.TrimLeft(args[0], "-"), "env-file") {
		if at = 2; strings.Contains(args[0], "=") {
			at = 1
		}
	}
	if at >= len(args) {
		return "", nil
	}
	name, rest = args[at], slices.Concat(args[:at], args[at+1:])
	switch name {
	case "--version", "-version":
		return "version", rest
	case "--help", "-help", "-h", "help":
		if len(rest) > 0 && !strings.HasPrefix(rest[0], "-") {
			return rest[0], append(rest[1:], "--help")
		}
		return "help", nil
	}
	return name, rest
}

func (v verb) execute(c console, args []string) error {
	flags := flag.NewFlagSet(v.name, flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	var files []string
	flags.Func("env-file", "read variables from `FILE`; the real environment wins", func(path string) error {
		files = append(files, path)
		return nil
	})
	run := v.flags(flags)
	operands, err := parseAnywhere(flags, args)
	switch {
	case errors.Is(err, flag.ErrHelp):
		v.printHelp(c.stdout, flags)
		return nil
	case err != nil:
		return config.UsageError(err.Error())
	case v.args == "" && len(operands) > 0:
		return config.UsageError(fmt.Sprintf("it takes no argument, and was given %q", operands[0]))
	}
	c.env = config.ProcessEnvironment()
	for _, file := range slices.Backward(files) { // a later file wins over an earlier one
		if err := c.env.AddFile(file); err != nil {
			return err
		}
	}
	defer c.env.ExportOthers()()
	return run(c, operands)
}

// parseAnywhere lets flags follow operands, up to a "--".
func parseAnywhere(flags *flag.FlagSet, args []string) (operands []string, err error) {
	for {
		if err := flags.Parse(args); err != nil {
			return nil, err
		}
		if used := len(args) - flags.NArg(); flags.NArg() == 0 || used > 0 && args[used-1] == "--" {
			return append(operands, flags.Args()...), nil
		}
		operands, args = append(operands, flags.Arg(0)), flags.Args()[1:]
	}
}

func newTable(w io.Writer) *tabwriter.Writer { return tabwriter.NewWriter(w, 0, 0, 2, ' ', 0) }

func printUsage(w io.Writer) {
	fmt.Fprint(w, "sluice moves logs and events through Kafka into HDFS, exactly once.\n\nUsage: sluice VERB [--env-file FILE] [flags]\n\n")
	table := newTable(w)
	for _, v := range verbs() {
		fmt.Fprintf(table, "  %s\t%s\n", v.name, v.summary)
	}
	table.Flush()
	fmt.Fprint(w, "\n`sluice VERB --help` lists a verb's flags. Exit codes: 0 done, 1 failed, 2 wrong usage or configuration.\n")
}

func (v verb) printHelp(w io.Writer, flags *flag.FlagSet) {
	fmt.Fprintf(w, "%s.\n\nUsage: %s\n\n", v.summary, strings.TrimSpace("sluice "+v.name+" [flags] "+v.args))
	table := newTable(w)
	flags.VisitAll(func(f *flag.Flag) {
		operand, usage := flag.UnquoteUsage(f)
		fmt.Fprintf(table, "  --%s %s\t%s\n", f.Name, operand, usage)
	})
	table.Flush()
}

func versionVerb(*flag.FlagSet) action {
	return func(c console, _ []string) error {
		_, err := fmt.Fprintln(c.stdout, "sluice", version)
		return err
	}
}
