package bridge

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"

	"sluice/bridge/admin"
	"sluice/bridge/config"
	"sluice/bridge/metrics"
	"sluice/bridge/runner"
	"sluice/bridge/sources"
	"sluice/offsets"
	"sluice/sinks/storage"
)

// RunOptions say how an agent runs.
type RunOptions struct {
	Once    bool // deliver what the files and topics hold now, then return
	Version string
}

var errInterrupted = errors.New("stopped before everything was delivered; run it again to go on")

// Run works until stop ends. Then it stops the sources, commits what the sinks
// have open, and returns. It returns at once when abort ends.
func (a *Agent) Run(stop, abort context.Context, opts RunOptions) error {
	for _, w := range a.warnings {
		a.Log.Warn().Msg(w.String())
	}
	abort, endAbort := context.WithCancel(abort)
	defer endAbort()
	stop, endStop := context.WithCancel(stop)
	defer endStop()
	defer context.AfterFunc(abort, endStop)()

	var background errgroup.Group // its goroutines end with abort
	if err := a.serveAdmin(abort, &background, opts.Version); err != nil {
		return err
	}
	if err := a.serveFlumeMetrics(abort, &background); err != nil {
		return err
	}
	opened, err := a.openSources(opts.Once)
	if err != nil {
		endStop()
	} else {
		background.Go(func() error { return a.vet(stop, endStop) })
		a.Log.Info().Str("version", opts.Version).Str("agent", a.Settings.AgentID).
			Int("sources", len(a.sources)).Int("sinks", len(a.outputs)).Msg("started")
	}
	background.Go(func() error {
		a.limitShutdown(stop, abort, endAbort)
		return nil
	})
	err = errors.Join(err, a.work(stop, abort, endStop, opened, opts.Once))
	endAbort()
	if refused := background.Wait(); refused != nil {
		return refused
	}
	return err
}

// work runs sources and sinks, and stops them in that order.
func (a *Agent) work(stop, abort context.Context, endStop context.CancelFunc, opened []sources.Source, once bool) error {
	sinkStop, stopSinks := context.WithCancel(abort)
	defer stopSinks()
	runners := a.newRunners()
	var running errgroup.Group
	var warning sync.WaitGroup
	for i, r := range runners {
		awaitWarnings := warnOfConflicts(stop, a.outputs[i], once, &warning)
		running.Go(func() error {
			defer endStop()
			awaitWarnings()
			return r.Run(sinkStop, abort)
		})
	}
	for i, o := range a.outputs {
		warning.Go(func() { a.warnOfHistory(stop, o, once) })
		running.Go(func() error {
			a.watchDeleted(sinkStop, o, runners[i])
			return nil
		})
		if !once {
			running.Go(func() error {
				watchUnfinished(sinkStop, o, runners[i])
				return nil
			})
		}
	}
	keepers := a.newKeepers(runners)
	for _, k := range keepers {
		running.Go(func() error {
			k.Run(sinkStop)
			return nil
		})
	}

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

	if once {
		var draining errgroup.Group
		for _, r := range runners {
			draining.Go(func() error { return r.Drain(stop) })
		}
		if draining.Wait() != nil || stop.Err() != nil {
			failures = append(failures, errInterrupted)
		} else {
			for i, o := range a.outputs {
				failures = append(failures, a.finishDeleted(stop, o, runners[i]))
				finishCommitted(stop, o)
			}
			for _, k := range keepers {
				failures = append(failures, k.LastRound(stop))
			}
		}
	} else {
		<-stop.Done()
	}
	warning.Wait()
	stopSinks()
	failures = append(failures, running.Wait())
	for _, r := range runners {
		r.LogDeadLetters()
	}
	return errors.Join(failures...)
}

// openSources returns those that it opened before any error, since they must be run to be closed.
func (a *Agent) openSources(once bool) ([]sources.Source, error) {
	var opened []sources.Source
	for _, src := range a.sources {
		m := a.Registry.Add(metrics.Source, src.Name, src.Type, src.settings.Shared().Topics())
		rt := sources.Runtime{
			Name: src.Name, AgentID: a.Settings.AgentID, Kafka: &a.kafka, Metrics: m, Once: once,
			Memory: a.Settings.sourceMemory(a.HasSinks()) / int64(len(a.sources)),
		}
		for _, i := range src.interceptors {
			rt.Interceptors = append(rt.Interceptors, i.settings.Open(i.name, m))
		}
		s, err := src.settings.Open(rt)
		if err != nil {
			return opened, fmt.Errorf("source %s: %w", src.Name, err)
		}
		opened = append(opened, s)
	}
	return opened, nil
}

func (a *Agent) newRunners() []*runner.Runner {
	if len(a.outputs) == 0 {
		return nil
	}
	a.scratch.Sweep()
	a.Registry.Prometheus.MustRegister(
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "sluice_scratch_bytes", Help: "Bytes that open transactions hold on the scratch disk."},
			func() float64 { return float64(a.scratch.Used()) }),
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "sluice_scratch_limit_bytes", Help: "SLUICE_SCRATCH_LIMIT."},
			func() float64 { return float64(a.Settings.ScratchLimit) }),
	)
	budget := offsets.NewBudget(a.Settings.fetchMemory())
	var runners []*runner.Runner
	for _, o := range a.outputs {
		runners = append(runners, runner.New(runner.Config{
			Kafka: &a.kafka, GroupID: o.GroupID, Topics: o.Topics, Pattern: o.Pattern, Processor: o.Processor, Budget: budget,
			Metrics: o.Metrics, MaxBackoff: o.BackoffMax, Grace: a.Settings.ShutdownTimeout, StallTimeout: a.Settings.StallTimeout,
		}))
	}
	return runners
}

func (a *Agent) serveAdmin(ctx context.Context, background *errgroup.Group, version string) error {
	s := a.Settings
	if s.AdminAddr == AdminOff {
		return nil
	}
	server, err := admin.Listen(admin.Options{Addr: s.AdminAddr, Pprof: s.AdminPprof, AgentID: s.AgentID, Version: version, Registry: a.Registry})
	if err != nil {
		return err
	}
	a.Log.Info().Str("url", "http://"+server.Addr()+"/").Msg("serving the status page, /metrics, /healthz and /readyz")
	background.Go(func() error { return server.Serve(ctx) })
	return nil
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

// vet stops the agent if a destination is one that waiting cannot mend. Any
// other error is left to the workers, which report it and wait it out.
func (a *Agent) vet(ctx context.Context, endStop context.CancelFunc) error {
	var vetting errgroup.Group
	for _, o := range a.outputs {
		for _, sink := range o.FileSinks() {
			vetting.Go(func() error {
				if err := sink.Store.Vet(ctx); errors.Is(err, storage.ErrUnfit) {
					endStop()
					return config.Problems{{Variable: sink.PathVariable(), Message: err.Error()}}
				}
				return nil
			})
		}
	}
	return vetting.Wait()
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
