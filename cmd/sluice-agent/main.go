// Command sluice-agent is sluice with sources only, for the hosts that send events. It links nothing that sinks need.
package main

import (
	"sluice/cmd/internal/cli"
	"sluice/internal/sourceagent"
)

// version is set by the linker.
var version = "dev"

func main() { program().Main() }

func program() cli.Program {
	return cli.Program{
		Name: "sluice-agent", Version: version,
		Summary:     "sluice-agent sends logs and events to Kafka. It is sluice with sources only.",
		UnknownVerb: "; use `sluice` for any verb that is not listed here",
		Verbs: []cli.Verb{
			cli.RunVerb(load, "source"),
			cli.CheckVerb(load, "Kafka and each source"),
			cli.EnvVerb(sourceagent.Describe),
			cli.HealthVerb(),
			cli.VersionVerb(),
		},
	}
}

func load(c cli.Console) (cli.Agent, error) {
	a, err := sourceagent.Load(c.Env, c.Logger())
	if err != nil {
		return cli.Agent{}, err
	}
	return cli.Agent{Settings: a.Settings, Registry: a.Registry, Log: a.Log, Identities: a.Identities(), Run: a.Run, Check: a.Check}, nil
}
