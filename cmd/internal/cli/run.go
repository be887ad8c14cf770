package cli

import (
	"context"
	"flag"
	"os"
	"runtime/debug"

	"github.com/rs/zerolog"

	"sluice/bridge/config"
	"sluice/cmd/internal/hangup"
	"sluice/internal/sourceagent"
)

// outsideRuntime is room for what is resident and not under the Go runtime's limit:
// the executable's own pages, and the heap's overshoot during a collection.
const outsideRuntime = 40 << 20

// RunVerb runs an agent. The components are what the program can run, in the singular.
func RunVerb(load Loader, components string) Verb {
	return Verb{Name: "run", Summary: "Run every configured " + components + " until SIGTERM or SIGINT; SIGHUP reloads the configuration", Flags: load.run}
}

func (load Loader) run(flags *flag.FlagSet) Action {
	once := flags.Bool("once", false, "deliver what the files and topics hold now, commit it, and exit")
	hangups := hangup.Catch()
	return func(c Console, _ []string) error {
		agent, err := load(c)
		if err != nil {
			return err
		}
		if !*once {
			return load.runReloading(c, agent, hangups)
		}
		defer agent.release()
		done := make(chan struct{})
		defer close(done)
		go explainHangups(agent.Log, hangups, done)
		tuneCollector(agent, c.variables.inherited)
		if err := c.Run(agent, true); err != nil {
			return err
		}
		agent.logTotals()
		return nil
	}
}

// explainHangups answers each SIGHUP to a single run in the log, as its sender expects a reload.
func explainHangups(log zerolog.Logger, hangups <-chan os.Signal, done <-chan struct{}) {
	for {
		select {
		case <-hangups:
			log.Warn().Msg("SIGHUP changes nothing with --once: the run ends with the settings that it began with")
		case <-done:
			return
		}
	}
}

// tuneCollector leaves alone what the Go runtime's own variables set. It sees only those that the process was started with.
func tuneCollector(agent Agent, inherited config.Environment) {
	if inherited["GOMEMLIMIT"] == "" {
		limit := int64(agent.Settings.MemoryLimit)
		debug.SetMemoryLimit(limit - min(limit/6, outsideRuntime) - agent.ExtraPages)
	}
	if inherited["GOGC"] == "" {
		percent := 50 // sources allocate next to nothing, so room for garbage would buy them no time
		if agent.HasSinks {
			percent = 300 // the HDFS client allocates over two bytes for each that it sends
		}
		debug.SetGCPercent(percent)
	}
}

// Run runs an agent until a signal stops it or, if once is set, until it has delivered what there is.
func (c Console) Run(agent Agent, once bool) error {
	if once {
		defer c.ShowProgress(func() string { return totals(agent.Registry) })()
	}
	return UntilSignal(agent.Log, agent.Settings.ShutdownTimeout, func(stop, abort context.Context) error {
		return agent.Run(stop, abort, sourceagent.RunOptions{Once: once, Version: c.version})
	})
}
