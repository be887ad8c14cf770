package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/rs/zerolog"

	"sluice/bridge"
	"sluice/bridge/config"
	"sluice/bridge/flume/convert"
	"sluice/cmd/internal/cli"
)

func importVerb(flags *flag.FlagSet) cli.Action {
	options := convert.Options{Home: os.Getenv("HOME")}
	flags.StringVar(&options.Agent, "agent", "", "the agent's `NAME`, if the file has several")
	flags.StringVar(&options.Brokers, "brokers", "", "Kafka's brokers as a `LIST` of host:port, in place of any in the file")
	flags.StringVar(&options.TopicPrefix, "topic-prefix", "", "the `TEXT` before a channel's name in its new topic; by default the agent's name and a dash")
	const reason = "its variables only fill in the ${...} of the Flume file"
	return cli.WithoutSettings(flags, reason, func(c cli.Console, args []string) error {
		if len(args) != 1 {
			return config.UsageError("it takes one Flume properties file")
		}
		text, err := config.ReadText(args[0])
		if err != nil {
			return config.UsageError(err.Error())
		}
		options.LookupEnv = c.Env.Lookup
		file, err := convert.Convert(text, options)
		if err != nil {
			return config.UsageError(args[0] + ": " + err.Error())
		}
		if len(file.Blocked()) == 0 { // or the reader would only repeat it
			file.Refuse(problemsOf(file.Variables()))
		}
		if _, err := io.WriteString(c.Stdout, file.String()); err != nil {
			return err
		}
		for _, step := range file.ToDo() {
			fmt.Fprintln(c.Stderr, "to do:", cli.Printable(step))
		}
		if blocked := file.Blocked(); len(blocked) > 0 {
			return errors.New("the output is incomplete, because this was not carried over:\n  " + strings.Join(blocked, "\n  "))
		}
		return nil
	})
}

// problemsOf reads variables as `sluice check --offline` does, in place of the process's own.
func problemsOf(variables []convert.Variable) config.Problems {
	env := config.Environment{}
	for _, v := range variables {
		env[v.Name] = v.Value
	}
	agent, err := bridge.LoadWith(bridge.LoadOptions{Env: env, Log: zerolog.Nop(), Stdout: io.Discard})
	if err == nil {
		agent.Close()
	}
	problems, _ := errors.AsType[config.Problems](err)
	return problems
}
