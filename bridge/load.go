// Package bridge is the running agent: it reads the configuration, and runs the
// sources, sinks and admin server that it names.
package bridge

import (
	"io"

	"github.com/rs/zerolog"

	"sluice/bridge/config"
	"sluice/bridge/kafka"
	"sluice/bridge/metrics"
	"sluice/bridge/outputs"
	"sluice/internal/sourceagent"
	"sluice/sinks/scratch"
)

// Agent is a valid configuration, ready to be run, checked or replayed.
type Agent struct {
	Settings Settings
	Registry *metrics.Registry
	Log      zerolog.Logger

	loaded  *sourceagent.Agent // use it through sourceHalf
	kafka   *kafka.Cluster
	scratch *scratch.Space
	outputs []*outputs.Output
}

// LoadOptions say what LoadWith reads, and where the agent prints.
type LoadOptions struct {
	Env    config.Environment
	Log    zerolog.Logger
	Stdout io.Writer // for logger sinks

	// AllowEmpty accepts a configuration without sources and sinks, for a verb that only reads Kafka.
	AllowEmpty bool
}

// Load is LoadWith on the process's environment.
func Load(log zerolog.Logger, stdout io.Writer) (*Agent, error) {
	return LoadWith(LoadOptions{Env: config.ProcessEnvironment(), Log: log, Stdout: stdout})
}

// LoadToAudit is Load for a verb that runs nothing, to which Kafka's variables may be enough.
//
// Deprecated: Use LoadWith and AllowEmpty.
func LoadToAudit(log zerolog.Logger) (*Agent, error) {
	return LoadWith(LoadOptions{Env: config.ProcessEnvironment(), Log: log, Stdout: io.Discard, AllowEmpty: true})
}

// LoadWith reads a configuration, without using the network. Its error is config.Problems.
func LoadWith(opts LoadOptions) (*Agent, error) {
	r := opts.Env.NewReader()
	half := sourceagent.Read(r, opts.Log)
	a := &Agent{Settings: half.Settings, Registry: half.Registry, Log: half.Log, loaded: half, kafka: half.Kafka}
	a.scratch = scratch.NewSpace(a.Settings.ScratchDir, int64(a.Settings.ScratchLimit), a.rowMemory())
	a.outputs = outputs.Read(r, outputs.Resources{
		Registry: a.Registry, Scratch: a.scratch, Memory: a.assembleMemory(), Stdout: opts.Stdout, PositionsTopic: a.kafka.PositionsTopic,
	})
	if !opts.AllowEmpty && !half.HasSources() && !a.HasSinks() && !r.AnyBroken() {
		r.Scope(config.Prefix).Problem("SOURCE_<NAME>_TYPE", "no source and no sink is configured; set this or SLUICE_SINK_<NAME>_TYPE")
	}
	if err := half.Finish(r); err != nil {
		a.Close()
		return nil, err
	}
	return a, nil
}

// sourceHalf returns the agent without its sinks, with whatever the caller has put in the exported fields since loading.
func (a *Agent) sourceHalf() *sourceagent.Agent {
	half := *a.loaded
	half.Settings, half.Registry, half.Log = a.Settings, a.Registry, a.Log
	return &half
}

// Close releases the sinks' connections.
func (a *Agent) Close() {
	for _, o := range a.outputs {
		o.Close()
	}
}

// Describe lists every variable.
func Describe() []config.Section { return append(sourceagent.Describe(), outputs.Describe()...) }

// HasSinks reports whether the agent is a worker too.
func (a *Agent) HasSinks() bool { return len(a.outputs) > 0 }
