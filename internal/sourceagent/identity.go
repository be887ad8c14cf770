package sourceagent

import (
	"fmt"
	"slices"

	"sluice/bridge/config"
)

// Identity is a name under which positions are kept. Under another, all that was delivered is delivered again.
type Identity struct {
	Variable string // where the name comes from
	Kind     string // such as "the agent id"; names of one kind can take each other's place
	Name     string
}

// Identities returns those of the sources that keep positions.
func (a *Agent) Identities() (all []Identity) {
	for _, src := range a.sources {
		if src.kind.Transactional {
			all = append(all, Identity{src.Prefix + "_TYPE", "the name of a " + src.Type + " source", src.Name})
		}
	}
	if len(all) == 0 {
		return nil
	}
	return append(all,
		Identity{config.Prefix + "_AGENT_ID", "the agent id", a.Settings.AgentID},
		Identity{config.Prefix + "_KAFKA_POSITIONS_TOPIC", "the topic of the positions", a.Kafka.PositionsTopic})
}

// RefuseRenames returns config.Problems if a name has gone and another of its kind has come.
// It cannot tell a rename from a replacement, and takes the careful view.
func RefuseRenames(old, next []Identity) error {
	var problems config.Problems
	gone := without(old, next)
	for _, added := range without(next, old) {
		if i := slices.IndexFunc(gone, func(id Identity) bool { return id.Kind == added.Kind }); i >= 0 {
			problems = append(problems, config.Problem{Variable: added.Variable, Message: fmt.Sprintf(
				"%s would change from %q to %q, and what was delivered under the old one would be delivered again; "+
					"keep the old one, or restart in place of a reload if this is meant", added.Kind, gone[i].Name, added.Name)})
		}
	}
	if len(problems) > 0 {
		return problems
	}
	return nil
}

func without(all, others []Identity) []Identity {
	return slices.DeleteFunc(slices.Clone(all), func(id Identity) bool {
		return slices.ContainsFunc(others, func(other Identity) bool { return other.Kind == id.Kind && other.Name == id.Name })
	})
}
