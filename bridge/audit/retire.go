package audit

import (
	"context"
	"fmt"
	"slices"
	"time"

	"sluice/bridge/markers"
	"sluice/offsets/positions"
)

// Retire says that sources are gone for good, so that done markers stop waiting for them.
// A name is agent/source, or an agent's id for all its sources. It refuses if any still shows life.
func (a *Auditor) Retire(ctx context.Context, names []string, dryRun bool) ([]SourceStatus, error) {
	roster, err := a.snapshot(ctx, positions.Complete)
	if err != nil {
		return nil, err
	}
	chosen, err := a.sourcesCalled(ctx, *roster, names)
	if err != nil || dryRun {
		return chosen, err
	}
	if err := a.forgetMissing(ctx, *roster, chosen); err != nil {
		return nil, err
	}
	for i, s := range chosen {
		if s.State != MissingRecord {
			if err := positions.Retire(ctx, a.opts, a.kafka.PositionsTopic, s.Source); err != nil {
				return chosen[:i], a.explain(err)
			}
		}
		chosen[i].State = Retired
	}
	return chosen, nil
}

// Purge deletes all that Kafka keeps of some sources, which are named as for Retire. Without names it takes every retired source.
func (a *Auditor) Purge(ctx context.Context, names []string, dryRun bool) ([]SourceStatus, error) {
	roster, err := a.snapshot(ctx, positions.Complete)
	if err != nil {
		return nil, err
	}
	chosen := []SourceStatus{}
	if len(names) > 0 {
		chosen, err = a.sourcesCalled(ctx, *roster, names)
	} else {
		for _, s := range roster.Sources {
			if s.Retired {
				chosen = append(chosen, SourceStatus{s.Source, Retired})
			}
		}
	}
	if err != nil || dryRun {
		return chosen, err
	}
	if err := a.forgetMissing(ctx, *roster, chosen); err != nil {
		return nil, err
	}
	var recorded []positions.Source
	for i, s := range chosen {
		if s.State != MissingRecord {
			recorded = append(recorded, s.Source)
		}
		chosen[i].State = Purged
	}
	if len(recorded) > 0 {
		if err := positions.Purge(ctx, a.opts, a.kafka.PositionsTopic, recorded); err != nil {
			return nil, a.explain(err)
		}
	}
	return chosen, nil
}

// sourcesCalled returns the sources that have those names. It asks the sinks for missing ones only where the roster lacks a name.
func (a *Auditor) sourcesCalled(ctx context.Context, roster positions.Snapshot, names []string) ([]SourceStatus, error) {
	var all []SourceStatus
	for _, s := range roster.Sources {
		all = append(all, SourceStatus{s.Source, stateOf(s, time.Now())})
	}
	called := func(s SourceStatus, name string) bool { return name == s.Agent || name == s.Label() }
	unknown := func(name string) bool {
		return !slices.ContainsFunc(all, func(s SourceStatus) bool { return called(s, name) })
	}
	if slices.ContainsFunc(names, unknown) {
		for _, o := range a.outputs {
			for _, sink := range o.Marked() {
				_, missing, err := markers.Sources(ctx, sink.Store, o.GroupID, o.Topics, roster)
				if err != nil {
					return nil, err
				}
				all = addMissing(all, missing)
			}
		}
	}
	if i := slices.IndexFunc(names, unknown); i >= 0 {
		return nil, UsageError(fmt.Sprintf("no agent or source is called %q; `sluice status` lists them", names[i]))
	}
	var chosen []SourceStatus
	for _, s := range all {
		if !slices.ContainsFunc(names, func(name string) bool { return called(s, name) }) {
			continue
		}
		if s.State == Running {
			return nil, fmt.Errorf("%s on %s showed life %s ago, so nothing was retired; stop it, or if it was killed wait until it has been silent for %s",
				s.Label(), s.Host, time.Since(s.Seen).Round(time.Second), silence)
		}
		chosen = append(chosen, s)
	}
	return chosen, nil
}

// forgetMissing takes those of the sources that are missing out of the sinks' state, the only place that still has them.
func (a *Auditor) forgetMissing(ctx context.Context, roster positions.Snapshot, sources []SourceStatus) error {
	var owners []positions.Owner
	for _, s := range sources {
		if s.State == MissingRecord {
			owners = append(owners, s.Owner)
		}
	}
	if len(owners) == 0 {
		return nil
	}
	for _, o := range a.outputs {
		for _, sink := range o.Marked() {
			if err := markers.Forget(ctx, sink.Store, o.GroupID, o.Topics, roster, owners); err != nil {
				return err
			}
		}
	}
	return nil
}
