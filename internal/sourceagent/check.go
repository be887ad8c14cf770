package sourceagent

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"sluice/bridge/config"
	"sluice/bridge/kafka"
	"sluice/offsets/positions"
)

// Check finds what would hurt later. Offline, it looks only at the configuration.
func (a *Agent) Check(ctx context.Context, offline bool) []config.Finding {
	findings := a.CheckConfiguration(0)
	if offline {
		return findings
	}
	inspect := func() []config.Finding { return a.Kafka.Inspect(ctx, a.Log, a.Use()) }
	return append(findings, Probe(slices.Insert(a.SourceProbes(), 0, inspect))...)
}

// CheckConfiguration says that the configuration is valid, with so many sinks and groups, and gives its warnings.
func (a *Agent) CheckConfiguration(sinks int) []config.Finding {
	findings := []config.Finding{{
		Level: config.OK, Subject: "configuration",
		Message: fmt.Sprintf("valid (sources: %d, sinks and groups: %d)", len(a.sources), sinks),
	}}
	for _, w := range a.warnings {
		findings = append(findings, config.Finding{Level: config.Warn, Subject: w.Variable, Message: w.Message})
	}
	return findings
}

// SourceProbes returns the checks of the sources, in their order.
func (a *Agent) SourceProbes() (probes []func() []config.Finding) {
	for _, src := range a.sources {
		probes = append(probes, src.settings.Probe)
	}
	return probes
}

// Probe runs probes at the same time, and returns their findings in order.
func Probe(probes []func() []config.Finding) []config.Finding {
	results := make([][]config.Finding, len(probes))
	var probing sync.WaitGroup
	for i, probe := range probes {
		probing.Go(func() { results[i] = probe() })
	}
	probing.Wait()
	return slices.Concat(results...)
}

// Use says what the sources need of Kafka.
func (a *Agent) Use() kafka.Use {
	use := kafka.Use{Produced: a.producedTopics(), Positions: len(a.sources) > 0, BatchBytes: map[string]int{}}
	for _, src := range a.sources {
		for _, topic := range src.settings.Shared().Topics() {
			use.BatchBytes[topic] = max(use.BatchBytes[topic], src.settings.Shared().BatchBytes())
		}
		if src.kind.Transactional {
			use.TransactionalIDs = append(use.TransactionalIDs, positions.Owner{Agent: a.Settings.AgentID, Name: src.Name}.TransactionalID())
		}
	}
	return use
}
