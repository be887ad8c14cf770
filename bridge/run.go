package bridge

import (
	"context"
	"errors"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"

	"sluice/bridge/config"
	"sluice/bridge/runner"
	"sluice/internal/sourceagent"
	"sluice/offsets"
	"sluice/sinks/storage"
)

// RunOptions say how an agent runs.
type RunOptions = sourceagent.RunOptions

// Run works until stop ends. Then it stops the sources, commits what the sinks
// have open, and returns. It returns at once when abort ends.
func (a *Agent) Run(stop, abort context.Context, opts RunOptions) error {
	return a.sourceHalf().RunWith(stop, abort, opts, sourceagent.Sinks{Count: len(a.outputs), Vet: a.vet, Work: a.work})
}

// work runs sources and sinks, and stops them in that order.
func (a *Agent) work(stop, abort context.Context, endStop context.CancelFunc, once bool, runSources func() error) error {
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

	failures := []error{runSources()}
	if once {
		var draining errgroup.Group
		for _, r := range runners {
			draining.Go(func() error { return r.Drain(stop) })
		}
		if draining.Wait() != nil || stop.Err() != nil {
			failures = append(failures, sourceagent.ErrInterrupted)
		} else {
			for i, o := range a.outputs {
				failures = append(failures, a.finishDeleted(stop, o, runners[i]))
				finishCommitted(stop, o)
			}
			for _, k := range keepers {
				failures = append(failures, k.LastRound(stop))
			}
		}
	}
	warning.Wait()
	stopSinks()
	failures = append(failures, running.Wait())
	for _, r := range runners {
		r.LogDeadLetters()
	}
	return errors.Join(failures...)
}

func (a *Agent) newRunners() []*runner.Runner {
	a.scratch.Sweep()
	a.Registry.Prometheus.MustRegister(
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "sluice_scratch_bytes", Help: "Bytes that open transactions hold on the scratch disk."},
			func() float64 { return float64(a.scratch.Used()) }),
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "sluice_scratch_limit_bytes", Help: "SLUICE_SCRATCH_LIMIT."},
			func() float64 { return float64(a.Settings.ScratchLimit) }),
	)
	budget := offsets.NewBudget(a.fetchMemory())
	var runners []*runner.Runner
	for _, o := range a.outputs {
		runners = append(runners, runner.New(runner.Config{
			Kafka: a.kafka, GroupID: o.GroupID, Topics: o.Topics, Pattern: o.Pattern, Processor: o.Processor, Budget: budget,
			Metrics: o.Metrics, MaxBackoff: o.BackoffMax, Grace: a.Settings.ShutdownTimeout, StallTimeout: a.Settings.StallTimeout,
		}))
	}
	return runners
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
				if sink.Iceberg == nil {
					return nil
				} else if err := sink.Iceberg.Vet(ctx, o.Topics); err != nil {
					endStop()
					return config.Problems{{Variable: sink.TableVariable(), Message: err.Error()}}
				}
				return nil
			})
		}
	}
	return vetting.Wait()
}
