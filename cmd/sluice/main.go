// Command sluice moves logs and events through Kafka into HDFS, exactly once.
package main

import (
	"sluice/bridge"
	"sluice/cmd/internal/cli"
)

// version is set by the linker.
var version = "dev"

// icebergPages is how much more of the executable is resident for linking iceberg-go, even after those of its start are released.
// Its heap is not in this, since the Go runtime counts that.
const icebergPages = 10 << 20

func main() { program().Main() }

func program() cli.Program {
	return cli.Program{Name: "sluice", Version: version, Summary: "sluice moves logs and events through Kafka into HDFS, exactly once.", Verbs: verbs()}
}

func verbs() []cli.Verb {
	return []cli.Verb{
		cli.RunVerb(load, "source and sink"),
		{Name: "demo", Args: "[FILE...]", Summary: "Ship files, or a generated log, through an embedded broker into a local directory or Iceberg table", Flags: demoVerb},
		cli.CheckVerb(load, "Kafka and each file system"),
		cli.EnvVerb(bridge.Describe),
		{Name: "try", Args: "FILE", Summary: "Show what a source and its sinks would make of a sample, without Kafka and without storing it", Flags: tryVerb},
		{Name: "peek", Summary: "Show a topic's latest or live records as its sinks would store them, without joining a group", Flags: peekVerb},
		{Name: "dead", Summary: "Count dead letters by reason, and print them as text", Flags: deadVerb},
		{Name: "status", Summary: "Show each partition's owner and lag, how far each table is behind, each source's backlog, and the directories that wait for a marker", Flags: statusVerb},
		{Name: "verify", Summary: "Account for every offset, and check the files", Flags: verifyVerb},
		{Name: "offsets reset", Summary: "Move a sink's position on purpose", Flags: resetVerb},
		{Name: "sources retire", Args: "AGENT[/SOURCE]...", Summary: "Stop done markers from waiting for sources that are gone for good", Flags: retireVerb},
		{Name: "replay", Summary: "Send dead letters through their sinks again", Flags: replayVerb},
		{Name: "tables sync", Summary: "Give each table the directories or files that it lacks, and create or extend it", Flags: syncVerb},
		{Name: "merge", Summary: "Merge the small files of directories and partitions that have ended", Flags: mergeVerb},
		{Name: "expire", Summary: "Expire what is past KEEP, or undo that", Flags: expireVerb},
		{Name: "schema", Args: "[FILE]", Summary: "Print a sink's schema, or infer one from a file or a topic, as Avro or as a table definition", Flags: schemaVerb},
		{Name: "import", Args: "FILE", Summary: "Turn a Flume properties file into an environment file", Flags: importVerb},
		cli.HealthVerb(),
		cli.VersionVerb(),
	}
}

// loadAgent reads the configuration in the console's variables.
func loadAgent(c cli.Console) (*bridge.Agent, error) {
	return bridge.LoadWith(bridge.LoadOptions{Env: c.Env, Log: c.Logger(), Stdout: c.Stdout})
}

// load is loadAgent for the verbs that sluice-agent has too.
func load(c cli.Console) (cli.Agent, error) {
	a, err := loadAgent(c)
	if err != nil {
		return cli.Agent{}, err
	}
	return cli.Agent{
		Settings: a.Settings, Registry: a.Registry, Log: a.Log, HasSinks: a.HasSinks(), ExtraPages: icebergPages,
		Identities: a.Identities(), Vet: a.Vet, Run: a.Run, Check: a.Check, Close: a.Close,
	}, nil
}
