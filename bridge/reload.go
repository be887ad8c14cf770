package bridge

import (
	"context"

	"sluice/internal/sourceagent"
)

// Vet returns config.Problems if a destination is one that Run would refuse, such as a table that does not fit.
// It stores nothing, and passes over a destination that does not answer.
func (a *Agent) Vet(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	return a.vet(ctx, cancel)
}

// Identities returns the names under which the sources and sinks keep their positions.
func (a *Agent) Identities() []sourceagent.Identity {
	all := a.sourceHalf().Identities()
	for _, o := range a.outputs {
		for _, sink := range o.FileSinks() {
			all = append(all, sourceagent.Identity{
				Variable: sink.PathVariable(), Kind: "the consumer group (GROUP_ID) that writes to " + sink.Store.Destination(), Name: o.GroupID,
			})
		}
	}
	return all
}
