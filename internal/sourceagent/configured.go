package sourceagent

import (
	"sluice/bridge/config"
	"sluice/bridge/sources"
)

// Configured is one of an agent's sources, for a verb that runs it on its own.
type Configured struct {
	config.Component
	Kind   sources.Kind
	Common *sources.Common

	// Runtime returns what a single run would give the source, with an interceptor for each of Common.Interceptors. Call it once.
	Runtime func(withSinks bool) sources.Runtime
}

// Sources returns the agent's sources, sorted by name.
func (a *Agent) Sources() (all []Configured) {
	for _, src := range a.sources {
		all = append(all, Configured{src.Component, src.kind, src.settings.Shared(), func(withSinks bool) sources.Runtime {
			return a.runtimeOf(src, true, withSinks)
		}})
	}
	return all
}

// Warnings returns the settings that work but will probably hurt.
func (a *Agent) Warnings() config.Problems { return a.warnings }
