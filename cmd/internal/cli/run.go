package cli

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/rs/zerolog"

	"sluice/internal/sourceagent"
)

// abortGrace is how long an aborted agent may take to log what it had not yet delivered.
const abortGrace = time.Second

// outsideRuntime is room for what is resident and not under the Go runtime's limit:
// the executable's own pages, and the heap's overshoot during a collection.
const outsideRuntime = 40 << 20

var errForced = errors.New("left at once on a second signal; what was not committed stays in the files or in Kafka")

// RunVerb runs an agent. The components are what the program can run, in the singular.
func RunVerb(load Loader, components string) Verb {
	return Verb{Name: "run", Summary: "Run every configured " + components + " until SIGTERM or SIGINT", Flags: load.run}
}

func (load Loader) run(flags *flag.FlagSet) Action {
	once := flags.Bool("once", false, "deliver what the files and topics hold now, commit it, and exit")
	hangups := catchHangups()
	return load.withAgent(func(c Console, agent Agent) error {
		done := make(chan struct{})
		defer close(done)
		go explainHangups(agent.Log, hangups, done)
		tuneCollector(agent)
		if err := c.Run(agent, *once); err != nil {
			return err
		}
		agent.Log.Info().Msg("finished: " + totals(agent.Registry))
		return nil
	})
}

// tuneCollector leaves alone what the Go runtime's own variables set.
func tuneCollector(agent Agent) {
	if os.Getenv("GOMEMLIMIT") == "" {
		limit := int64(agent.Settings.MemoryLimit)
		debug.SetMemoryLimit(limit - min(limit/6, outsideRuntime) - agent.ExtraPages)
	}
	// The HDFS client allocates over two bytes for each that it sends. Sources allocate next to nothing.
	if os.Getenv("GOGC") == "" && agent.HasSinks {
		debug.SetGCPercent(300)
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

// UntilSignal runs work. The first SIGTERM or SIGINT ends stop, and the second
// ends abort. Work that outlasts its time to stop, say on a blocked standard
// output, is left behind.
func UntilSignal(log zerolog.Logger, timeToStop time.Duration, work func(stop, abort context.Context) error) error {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT)
	defer signal.Stop(signals)
	abort, endAbort := context.WithCancel(context.Background())
	defer endAbort()
	stop, endStop := context.WithCancel(abort)
	defer endStop()
	done := make(chan error, 1)
	go func() { done <- work(stop, abort) }()

	select {
	case err := <-done:
		return err
	case <-signals:
	}
	log.Info().Msg("stopping; a second signal leaves at once")
	endStop()
	select {
	case err := <-done:
		return err
	case <-time.After(timeToStop + 5*abortGrace):
		return fmt.Errorf("did not stop within %s; what was not committed stays in the files or in Kafka", timeToStop)
	case <-signals:
	}
	endAbort()
	select {
	case err := <-done:
		return errors.Join(errForced, err)
	case <-time.After(abortGrace):
		return errForced
	}
}
