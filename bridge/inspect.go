package bridge

import (
	"context"

	"sluice/bridge/config"
	"sluice/bridge/inspect"
)

// Peek shows a topic's latest or live records as the sinks would store them. It changes nothing.
func (a *Agent) Peek(ctx context.Context, opts inspect.PeekOptions, out inspect.Output) error {
	return inspect.Peek(ctx, a.kafka, a.Log, a.outputs, opts, out)
}

// Try shows what a source and the sinks would make of a sample. The agent must have been loaded
// from env, with brokers that can be thrown away: the source creates its topics and keeps its positions there.
func (a *Agent) Try(ctx context.Context, env config.Environment, opts inspect.TryOptions, out inspect.Output) error {
	return inspect.Try(ctx, env, a.sourceHalf(), a.outputs, opts, out)
}

// Dead shows the dead letters that wait for a replay. It changes nothing.
func (a *Agent) Dead(ctx context.Context, opts inspect.DeadOptions, show func(inspect.Event) error) error {
	return inspect.Dead(ctx, a.outputs, opts, show)
}
