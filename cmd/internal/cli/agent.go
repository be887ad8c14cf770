package cli

import (
	"context"

	"github.com/rs/zerolog"

	"sluice/bridge/config"
	"sluice/bridge/metrics"
	"sluice/internal/sourceagent"
)

// Agent is what `run` and `check` need of a valid configuration, whether or not the program has sinks.
type Agent struct {
	Settings sourceagent.Settings
	Registry *metrics.Registry
	Log      zerolog.Logger
	HasSinks bool

	// ExtraPages is how many bytes of this executable are resident beyond the usual allowance for one.
	ExtraPages int64

	// Identities are the names that a reload must not change.
	Identities []sourceagent.Identity

	Vet   func(ctx context.Context) error // what Run would refuse of the destinations; nil without any
	Run   func(stop, abort context.Context, opts sourceagent.RunOptions) error
	Check func(ctx context.Context, offline bool) []config.Finding
	Close func() // nil if there is nothing to release
}

func (a Agent) release() {
	if a.Close != nil {
		a.Close()
	}
}

func (a Agent) logTotals() { a.Log.Info().Msg("finished: " + totals(a.Registry)) }

// Loader reads the configuration in a console's variables.
type Loader func(Console) (Agent, error)

// withAgent is an action on the configuration in the environment.
func (load Loader) withAgent(do func(Console, Agent) error) Action {
	return func(c Console, _ []string) error {
		agent, err := load(c)
		if err != nil {
			return err
		}
		defer agent.release()
		return do(c, agent)
	}
}
