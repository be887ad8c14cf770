package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"sluice/bridge/config"
	"sluice/internal/sourceagent"
)

const (
	// loadTimeout ends the wait for a file that a setting names, such as a pipe without a writer.
	loadTimeout = 10 * time.Second

	// vetTimeout ends a reload's look at the destinations. One that does not answer is no reason to refuse.
	vetTimeout = 5 * time.Second
)

// configuration is an agent, and the variables that it was loaded from. An agent runs only once, but they can be loaded again.
type configuration struct {
	Agent
	variables variables
}

// reloader runs one agent after another in this process: a new one for each SIGHUP that finds a good configuration.
type reloader struct {
	console Console
	load    Loader
	hangups <-chan os.Signal
	meters  *reloadMeters
	admin   sourceagent.AdminServer // outlasts the agents, so that probes are answered during a reload

	current  atomic.Pointer[configuration] // the one that was started last
	fallback *variables                    // of the one before it, if that is to come back should this one fail
	exported config.Environment            // the variables that the process's environment follows
}

// runningAgent is an agent that was told to run.
type runningAgent struct {
	endStop context.CancelFunc
	started chan struct{} // closed once its ports are open; never, if one cannot be
	done    chan struct{} // closed once it has ended, and released all that it held
	err     error         // why it ended
}

// runReloading runs the first agent and its successors until a signal stops them.
func (load Loader) runReloading(c Console, first Agent, hangups <-chan os.Signal) error {
	r := &reloader{console: c, load: load, hangups: hangups, meters: newReloadMeters(), exported: c.Env}
	r.current.Store(&configuration{first, c.variables})
	err := untilSignal(func() (zerolog.Logger, time.Duration) {
		current := r.current.Load()
		return current.Log, current.Settings.ShutdownTimeout
	}, r.run)
	if err == nil {
		r.current.Load().logTotals()
	}
	return err
}

func (r *reloader) run(stop, abort context.Context) error {
	defer r.export(r.console.Env)
	defer r.admin.Close()
	agent := r.start(stop, abort, r.current.Load())
	for {
		var err error
		if agent.awaitHangup(r.hangups) {
			agent, err = r.reload(stop, abort, agent)
		} else if stop.Err() == nil && r.fallback != nil { // an agent ends by itself only when it cannot start
			agent, err = r.rollBack(stop, abort, agent.err)
		} else {
			return agent.err
		}
		if agent == nil {
			return err
		}
	}
}

// start returns when the agent has started, or has failed to.
func (r *reloader) start(stop, abort context.Context, c *configuration) *runningAgent {
	r.current.Store(c)
	r.export(c.variables.merged())
	tuneCollector(c.Agent, c.variables.inherited)
	r.meters.addTo(c.Registry)
	stop, endStop := context.WithCancel(stop)
	agent := &runningAgent{endStop: endStop, started: make(chan struct{}), done: make(chan struct{})}
	go func() {
		defer close(agent.done)
		defer endStop()
		defer c.release()
		agent.err = c.Run(stop, abort, sourceagent.RunOptions{Version: r.console.version, Admin: &r.admin, Started: agent.started})
	}()
	select {
	case <-agent.started:
	case <-agent.done:
	}
	return agent
}

// reload returns the agent that runs afterwards, which may be the same. Without one, the process must end.
func (r *reloader) reload(stop, abort context.Context, agent *runningAgent) (*runningAgent, error) {
	old := r.current.Load()
	if stop.Err() != nil {
		return agent, nil
	}
	old.Log.Info().Msg("SIGHUP: reading the configuration again")
	next, err := r.prepare(stop, old)
	if err != nil {
		if stop.Err() == nil {
			r.meters.count(reloadRefused)
			old.Log.Error().Msg("the reload is refused, and the old configuration goes on: " + r.console.explain(err))
		}
		return agent, nil
	}

	old.Log.Info().Msg("the new configuration is valid; stopping the old one")
	r.admin.ReportReloading()
	agent.endStop()
	select {
	case <-agent.done:
	case <-time.After(old.Settings.ShutdownTimeout + stopOvertime): // it may still hold its ports, and go on writing
		next.release()
		return nil, fmt.Errorf("reloading: %w", stopTimeoutError(old.Settings.ShutdownTimeout))
	}
	if stop.Err() != nil {
		next.release()
		return nil, agent.err
	}
	if agent.err != nil {
		r.meters.uncleanStops.Inc()
		old.Log.Error().Msg("the old configuration did not stop cleanly, and the reload goes on: " + r.console.explain(agent.err))
	}

	r.fallback = new(old.variables) // a copy, or the old agent's buffers would stay in memory
	if agent = r.start(stop, abort, next); agent.hasStarted() {
		r.meters.count(reloadApplied)
		next.Log.Info().Msg("reloaded; the old configuration had " + totals(old.Registry))
	}
	return agent, nil
}

// prepare reads the configuration again, and finds all that can be found wrong with it while the old one runs.
func (r *reloader) prepare(stop context.Context, old *configuration) (*configuration, error) {
	vars, err := old.variables.readAgain()
	if err != nil {
		return nil, err
	}
	for _, warning := range vars.ineffectiveEdits(old.variables) {
		old.Log.Warn().Msg(warning)
	}
	next, err := r.loadFrom(stop, vars)
	if err != nil {
		return nil, err
	}
	if err = sourceagent.RefuseRenames(old.Identities, next.Identities); err == nil && next.Vet != nil {
		ctx, cancel := context.WithTimeout(stop, vetTimeout)
		defer cancel()
		err = next.Vet(ctx)
	}
	if err != nil {
		next.release()
		return nil, err
	}
	return next, nil
}

// rollBack starts the configuration that ran before the one which has failed.
func (r *reloader) rollBack(stop, abort context.Context, cause error) (*runningAgent, error) {
	vars := *r.fallback
	r.fallback = nil
	r.admin.ReportReloading()
	r.meters.count(reloadRolledBack)
	r.current.Load().Log.Error().Msg("the new configuration cannot start, so the old one comes back: " + r.console.explain(cause))
	old, err := r.loadFrom(stop, vars)
	switch {
	case err == nil:
		return r.start(stop, abort, old), nil
	case stop.Err() != nil:
		return nil, nil
	}
	// Not wrapped: exit code 2 would keep a service manager from trying the new configuration again.
	return nil, errors.New("the new configuration cannot start, and the old one can no longer be loaded: " + err.Error())
}

// loadFrom loads an agent, and leaves the process's environment as it was.
func (r *reloader) loadFrom(stop context.Context, vars variables) (*configuration, error) {
	c := r.console
	c.Env, c.variables = vars.merged(), vars
	defer r.export(r.exported)
	r.export(c.Env) // loading looks for such as HADOOP_CONF_DIR in the process

	ctx, cancel := context.WithTimeout(stop, loadTimeout)
	defer cancel()
	var agent Agent
	loaded := make(chan error)
	go func() {
		var err error
		agent, err = r.load(c)
		select {
		case loaded <- err:
		case <-ctx.Done():
			agent.release()
		}
	}()
	select {
	case err := <-loaded:
		return &configuration{agent, vars}, err
	case <-ctx.Done():
		return nil, fmt.Errorf("the files that the settings name were not read within %s; is one a pipe, or on a file system that hangs?", loadTimeout)
	}
}

func (r *reloader) export(env config.Environment) {
	switchExports(r.exported, env)
	r.exported = env
}

// awaitHangup returns false when the agent has ended instead. A signal that finds it ended is left for its successor.
func (a *runningAgent) awaitHangup(hangups <-chan os.Signal) bool {
	if isClosed(a.done) {
		return false
	}
	select {
	case <-hangups:
		return true
	case <-a.done:
		return false
	}
}

func (a *runningAgent) hasStarted() bool { return isClosed(a.started) }

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
