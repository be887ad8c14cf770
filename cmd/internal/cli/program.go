// Package cli is what the commands sluice and sluice-agent share: the parsing of a command line, signals, printing,
// and the verbs that both have.
package cli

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

	"sluice/bridge/config"
	"sluice/bridge/sources/exec"
)

// The exit codes.
const (
	ExitDone   = 0
	ExitFailed = 1
	ExitUsage  = 2
)

// Program is one executable.
type Program struct {
	Name, Version string
	Summary       string // the first sentence of its help
	Verbs         []Verb
	UnknownVerb   string // what it adds when it refuses a verb
}

// Verb is one thing that a program can do.
type Verb struct {
	Name, Args, Summary string

	// Flags declares the verb's own flags, and returns what runs it.
	Flags func(*flag.FlagSet) Action
}

// Action runs a verb on its operands.
type Action func(c Console, args []string) error

// Console is the variables that a verb is given, and where its results and logs go.
type Console struct {
	Env            config.Environment // the process's, and those of --env-file
	Stdout, Stderr io.Writer
	Terminal       bool // Stderr is one

	name, version string    // the program's
	variables     variables // where Env came from
}

// Logger writes for people on a terminal, and JSON otherwise.
func (c Console) Logger() zerolog.Logger {
	out := c.Stderr
	if c.Terminal {
		out = zerolog.ConsoleWriter{Out: lineClearer{out}, TimeFormat: "15:04:05", NoColor: os.Getenv("NO_COLOR") != "", FormatPrepare: printableMessage}
	}
	return zerolog.New(zerolog.SyncWriter(out)).With().Timestamp().Logger()
}

// Main runs the process's command line, and exits.
func (p Program) Main() {
	releaseStartupPages()
	exec.GuardMain()
	abortOnCrash()
	os.Exit(p.Execute(Console{Stdout: os.Stdout, Stderr: os.Stderr, Terminal: term.IsTerminal(int(os.Stderr.Fd()))}, os.Args[1:]))
}

// Execute runs a command line, and returns its exit code.
func (p Program) Execute(c Console, args []string) int {
	c.name, c.version = p.Name, p.Version
	name, args := pickVerb(args)
	if second, rest := pickVerb(args); slices.ContainsFunc(p.Verbs, func(v Verb) bool { return v.Name == name+" "+second }) {
		name, args = name+" "+second, rest
	}
	i := slices.IndexFunc(p.Verbs, func(v Verb) bool { return v.Name == name })
	switch {
	case name == "help":
		p.printUsage(c.Stdout)
		return ExitDone
	case i < 0:
		if name != "" {
			fmt.Fprintf(c.Stderr, "%s: there is no verb %q%s\n\n", p.Name, name, p.UnknownVerb)
		}
		p.printUsage(c.Stderr)
		return ExitUsage
	}
	err := p.Verbs[i].execute(c, args)
	if err == nil {
		return ExitDone
	}
	fmt.Fprintf(c.Stderr, "%s %s: %s\n", p.Name, name, Printable(c.explain(err)))
	if _, wrong := errors.AsType[config.UsageError](err); wrong {
		fmt.Fprintf(c.Stderr, "See `%s %s --help`.\n", p.Name, name)
		return ExitUsage
	}
	if _, wrong := errors.AsType[config.Problems](err); wrong {
		return ExitUsage
	}
	return ExitFailed
}

// explain gives an error's text with this program's name in it: the host may have no other.
func (c Console) explain(err error) string {
	return strings.Replace(err.Error(), "`sluice env`", "`"+c.name+" env`", 1)
}

// pickVerb finds the verb, which --env-file may stand before.
func pickVerb(args []string) (name string, rest []string) {
	at := 0
	if len(args) > 0 && strings.HasPrefix(strings.TrimLeft(args[0], "-"), envFileFlag) {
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

func (v Verb) execute(c Console, args []string) error {
	flags := flag.NewFlagSet(v.Name, flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	var files []string
	flags.Func(envFileFlag, "read variables from `FILE`; the real environment wins", func(path string) error {
		files = append(files, path)
		return nil
	})
	run := v.Flags(flags)
	operands, err := parseAnywhere(flags, args)
	switch {
	case errors.Is(err, flag.ErrHelp):
		v.printHelp(c.Stdout, c.name, flags)
		return nil
	case err != nil:
		return config.UsageError(err.Error())
	case v.Args == "" && len(operands) > 0:
		return config.UsageError(fmt.Sprintf("it takes no argument, and was given %q", operands[0]))
	}
	if c.variables, err = readVariables(files); err != nil {
		return err
	}
	c.Env = c.variables.merged()
	defer c.Env.ExportOthers()()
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

// NewTable aligns tab-separated columns.
func NewTable(w io.Writer) *tabwriter.Writer { return tabwriter.NewWriter(w, 0, 0, 2, ' ', 0) }

func (p Program) printUsage(w io.Writer) {
	fmt.Fprintf(w, "%s\n\nUsage: %s VERB [--env-file FILE] [flags]\n\n", p.Summary, p.Name)
	table := NewTable(w)
	for _, v := range p.Verbs {
		fmt.Fprintf(table, "  %s\t%s\n", v.Name, v.Summary)
	}
	table.Flush()
	fmt.Fprintf(w, "\n`%s VERB --help` lists a verb's flags. Exit codes: 0 done, 1 failed, 2 wrong usage or configuration.\n", p.Name)
}

func (v Verb) printHelp(w io.Writer, program string, flags *flag.FlagSet) {
	fmt.Fprintf(w, "%s.\n\nUsage: %s\n\n", v.Summary, strings.TrimSpace(program+" "+v.Name+" [flags] "+v.Args))
	table := NewTable(w)
	flags.VisitAll(func(f *flag.Flag) {
		operand, usage := flag.UnquoteUsage(f)
		fmt.Fprintf(table, "  --%s %s\t%s\n", f.Name, operand, usage)
	})
	table.Flush()
}

// VersionVerb prints the program's name and version.
func VersionVerb() Verb {
	return Verb{Name: "version", Summary: "Print the version", Flags: printVersion}
}

func printVersion(flags *flag.FlagSet) Action {
	return WithoutSettings(flags, "the version is that of this executable", func(c Console, _ []string) error {
		_, err := fmt.Fprintln(c.Stdout, c.name, c.version)
		return err
	})
}
