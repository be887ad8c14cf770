// Package retire is `sluice sources retire`: it says that sources are gone for good, so that done markers stop waiting for them.
package retire

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"sluice/bridge/config"
	"sluice/bridge/internal/survey"
	"sluice/bridge/kafka"
	"sluice/bridge/outputs"
	"sluice/bridge/roster"
	"sluice/offsets/positions"
)

// Options say which sources to retire, and how.
type Options struct {
	// Names are each agent/source, or an agent's id for all its sources.
	Names []string

	// Purge also deletes all that Kafka keeps of them. Without Names it takes every retired source.
	Purge bool

	DryRun bool
}

// Run retires sources, and returns them in their new state. It refuses if any still shows life.
// The outputs are those whose markers may wait for a source that the positions topic has lost.
func Run(ctx context.Context, cluster *kafka.Cluster, log zerolog.Logger, all []*outputs.Output, opts Options) ([]roster.Entry, error) {
	client, err := survey.NewClient(cluster, log)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	r := retirer{client: client}
	if r.snapshot, err = client.Sources(ctx, positions.Complete); err != nil {
		return nil, err
	}
	for _, o := range all {
		for _, sink := range o.FileSinks() {
			if sink.WaitsForSources() {
				r.awaited = append(r.awaited, sink.Markers.Awaited())
			}
		}
	}
	chosen, err := r.choose(ctx, opts)
	if err != nil || opts.DryRun {
		return chosen, err
	}
	if err := r.forgetMissing(ctx, chosen); err != nil {
		return nil, err
	}
	if opts.Purge {
		return r.purge(ctx, chosen)
	}
	return r.retire(ctx, chosen)
}

type retirer struct {
	client   *survey.Client
	snapshot positions.Snapshot
	awaited  []roster.Awaited // of each sink with done markers
}

func (r retirer) retire(ctx context.Context, chosen []roster.Entry) ([]roster.Entry, error) {
	for i, s := range chosen {
		if s.State != roster.MissingRecord {
			if err := positions.Retire(ctx, r.client.Options, r.client.Cluster.PositionsTopic, s.Source); err != nil {
				return chosen[:i], r.client.Cluster.Explain(err)
			}
		}
		chosen[i].State = roster.Retired
	}
	return chosen, nil
}

func (r retirer) purge(ctx context.Context, chosen []roster.Entry) ([]roster.Entry, error) {
	var recorded []positions.Source
	for i, s := range chosen {
		if s.State != roster.MissingRecord {
			recorded = append(recorded, s.Source)
		}
		chosen[i].State = roster.Purged
	}
	if len(recorded) > 0 {
		if err := positions.Purge(ctx, r.client.Options, r.client.Cluster.PositionsTopic, recorded); err != nil {
			return nil, r.client.Cluster.Explain(err)
		}
	}
	return chosen, nil
}

// choose returns the sources that the options name. It asks the sinks for missing ones only if Kafka does not know a name.
func (r retirer) choose(ctx context.Context, opts Options) ([]roster.Entry, error) {
	all := roster.Entries(r.snapshot, time.Now())
	if opts.Purge && len(opts.Names) == 0 {
		return slices.DeleteFunc(all, func(s roster.Entry) bool { return s.State != roster.Retired }), nil
	}
	called := func(s roster.Entry, name string) bool { return name == s.Agent || name == s.Label() }
	unknown := func(name string) bool {
		return !slices.ContainsFunc(all, func(s roster.Entry) bool { return called(s, name) })
	}
	if slices.ContainsFunc(opts.Names, unknown) {
		for _, awaited := range r.awaited {
			sources, err := awaited.Read(ctx, r.snapshot)
			if err != nil {
				return nil, err
			}
			all = roster.AddMissing(all, sources.Missing)
		}
	}
	if i := slices.IndexFunc(opts.Names, unknown); i >= 0 {
		return nil, config.UsageError(fmt.Sprintf("no agent or source is called %q; `sluice status` lists them", opts.Names[i]))
	}
	var chosen []roster.Entry
	for _, s := range all {
		if !slices.ContainsFunc(opts.Names, func(name string) bool { return called(s, name) }) {
			continue
		}
		if s.State == roster.Running {
			return nil, fmt.Errorf("%s on %s showed life %s ago, so nothing was retired; stop it, or if it was killed wait until it has been silent for %s",
				s.Label(), s.Host, time.Since(s.Seen).Round(time.Second), roster.Silence)
		}
		chosen = append(chosen, s)
	}
	return chosen, nil
}

// forgetMissing takes those of the sources that are missing out of the sinks' lists, the only place that still has them.
func (r retirer) forgetMissing(ctx context.Context, sources []roster.Entry) error {
	var owners []positions.Owner
	for _, s := range sources {
		if s.State == roster.MissingRecord {
			owners = append(owners, s.Owner)
		}
	}
	if len(owners) == 0 {
		return nil
	}
	for _, awaited := range r.awaited {
		if err := awaited.Forget(ctx, r.snapshot, owners); err != nil {
			return err
		}
	}
	return nil
}
