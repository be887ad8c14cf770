package sourceagent

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"sluice/bridge/metrics"
	"sluice/bridge/sources"
)

// RunOptions say how an agent runs.
type RunOptions struct {
	Once    bool // deliver what the files and topics hold now, then return
	Version string

	// These are for a caller that runs one agent after another.
	Admin   *AdminServer    // used in place of the agent's own, and left open
	Started chan<- struct{} // closed once every port is open, and the sources and sinks begin
}

// ErrInterrupted ends a single run that was stopped.
var ErrInterrupted = errors.New("stopped before everything was delivered; run it again to go on")

// Sinks is what runs beside the sources. Its functions are called only if Count is above zero.
type Sinks struct {
	Count int

	// Vet looks at the destinations while the agent starts. Its error replaces any other.
	Vet func(stop context.Context, endStop context.CancelFunc) error

	// Work starts the sinks, calls runSources, and stops the sinks when that has returned.
	Work func(stop, abort context.Context, endStop context.CancelFunc, once bool, runSources func() error) error
}

// Run works until stop ends. Then it stops the sources, and returns. It returns at once when abort ends.
func (a *Agent) Run(stop, abort context.Context, opts RunOptions) error {
	return a.RunWith(stop, abort, opts, Sinks{})
}

// RunWith is Run with sinks beside the sources.
func (a *Agent) RunWith(stop, abort context.Context, opts RunOptions, sinks Sinks) error {
	for _, w := range a.warnings {
		a.Log.Warn().Msg(w.String())
	}
	abort, endAbort := context.WithCancel(abort)
	defer endAbort()
	stop, endStop := context.WithCancel(stop)
	defer endStop()
	defer context.AfterFunc(abort, endStop)()

	if opts.Admin == nil {
		opts.Admin = &AdminServer{}
		defer opts.Admin.Close()
	}
	if err := opts.Admin.open(a, opts.Version); err != nil {
		return err
	}
	var background errgroup.Group // its goroutines end with abort
	if err := a.serveFlumeMetrics(abort, &background); err != nil {
		return err
	}
	opened, err := a.openSources(opts.Once, sinks.Count > 0)
	if err != nil {
		endStop()
	} else {
		if sinks.Count > 0 {
			background.Go(func() error { return sinks.Vet(stop, endStop) })
		}
		a.Log.Info().Str("version", opts.Version).Str("agent", a.Settings.AgentID).
			Int("sources", len(a.sources)).Int("sinks", sinks.Count).Msg("started")
	}
	background.Go(func() error {
		a.limitShutdown(stop, abort, endAbort)
		return nil
	})
	allOpen := err == nil
	runSources := func() error {
		if allOpen {
			a.announceStart(opts) // only now, when the sinks too have said what they wait for
		}
		return a.runSources(stop, abort, endStop, opened, opts.Once)
	}
	if sinks.Count > 0 {
		err = errors.Join(err, sinks.Work(stop, abort, endStop, opts.Once, runSources))
	} else if err = errors.Join(err, runSources()); opts.Once && stop.Err() != nil {
		err = errors.Join(err, ErrInterrupted)
	}
	endAbort()
	if refused := background.Wait(); refused != nil {
		return refused
	}
	return err
}

func (a *Agent) announceStart(opts RunOptions) {
	opts.Admin.show(a, opts.Version)
	if opts.Started != nil {
		close(opts.Started)
	}
}

// runSources returns when the sources have ended and, unless this is a single run, stop has too.
func (a *Agent) runSources(stop, abort context.Context, endStop context.CancelFunc, opened []sources.Source, once bool) error {
	var reading errgroup.Group
	failures := make([]error, len(opened))
	for i, src := range opened {
		reading.Go(func() error {
			if err := src.Run(stop, abort); err != nil {
				failures[i] = fmt.Errorf("source %s: %w", a.sources[i].Name, err)
			}
			if !once {
				endStop() // an agent that lacks a source must not look healthy
			}
			return nil
		})
	}
	_ = reading.Wait() // the errors are in failures
	if !once {
		<-stop.Done()
	}
	return errors.Join(failures...)
}

// runtimeOf registers a source's metrics, and opens its interceptors.
func (a *Agent) runtimeOf(src source, once, withSinks bool) sources.Runtime {
	m := a.Registry.Add(metrics.Source, src.Name, src.Type, src.settings.Shared().Topics())
	rt := sources.Runtime{
		Name: src.Name, AgentID: a.Settings.AgentID, Kafka: a.Kafka, Metrics: m, Once: once, BesideSinks: withSinks,
		Memory: a.Settings.sourceMemory(withSinks) / int64(len(a.sources)),
	}
	for _, i := range src.interceptors {
		rt.Interceptors = append(rt.Interceptors, i.settings.Open(i.name, m))
	}
	return rt
}

// openSources returns those that it opened before any error, since they must be run to be closed.
func (a *Agent) openSources(once, withSinks bool) ([]sources.Source, error) {
	var opened []sources.Source
	for _, src := range a.sources {
		s, err := src.settings.Open(a.runtimeOf(src, once, withSinks))
		if err != nil {
			return opened, fmt.Errorf("source %s: %w", src.Name, err)
		}
		opened = append(opened, s)
	}
	return opened, nil
}

func (a *Agent) serveFlumeMetrics(ctx context.Context, background *errgroup.Group) error {
	if a.flume.Addr == "" {
		return nil
	}
	addr, serve, err := a.flume.Listen(a.Registry)
	if err != nil {
		return err
	}
	a.Log.Info().Str("url", "http://"+addr.String()+"/metrics").Msg("serving Flume's JSON metrics")
	background.Go(func() error { return serve(ctx) })
	return nil
}

// limitShutdown aborts a stop that takes too long.
func (a *Agent) limitShutdown(stop, abort context.Context, endAbort context.CancelFunc) {
	<-stop.Done()
	select {
	case <-abort.Done():
	case <-time.After(a.Settings.ShutdownTimeout):
		a.Log.Warn().Msgf("the stop took longer than SLUICE_SHUTDOWN_TIMEOUT (%s), so open transactions are dropped; "+
			"their records stay in the files or in Kafka", a.Settings.ShutdownTimeout)
		endAbort()
	}
}
