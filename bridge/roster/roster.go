// Package roster says who the sources are: those that the positions topic lists, and
// those that a sink's done markers still wait for although the topic has lost their records.
package roster

import (
	"context"
	"time"

	"github.com/rs/zerolog"

	"sluice/bridge/kafka"
	"sluice/offsets/positions"
)

// Silence is how old a source's record must be for the source to be called Silent.
const Silence = 3 * positions.Refresh

// State is a source's sign of life in a word.
type State string

// The states of a source.
const (
	Running       State = "running"
	Stopped       State = "stopped" // it said so
	Silent        State = "silent"
	Retired       State = "retired"
	MissingRecord State = "missing" // done markers wait for it, and the positions topic has lost its record
	Purged        State = "purged"
)

// Entry is one source of any agent.
type Entry struct {
	positions.Source
	State State `json:"state"`
}

// Read reads the sources in a cluster's positions topic. A follower that is used again reads only what is new.
func Read(ctx context.Context, cluster *kafka.Cluster, log zerolog.Logger, follower *positions.Follower, freshness positions.Freshness) (positions.Snapshot, error) {
	snapshot, err := follower.Read(ctx, cluster.Options(log), cluster.PositionsTopic, freshness)
	return snapshot, cluster.Explain(err)
}

// Entries returns the sources of a snapshot, each with its state at a time.
func Entries(snapshot positions.Snapshot, now time.Time) []Entry {
	entries := make([]Entry, len(snapshot.Sources))
	for i, s := range snapshot.Sources {
		entries[i] = Entry{s.Source, stateOf(s, now)}
	}
	return entries
}

func stateOf(s positions.Known, now time.Time) State {
	switch {
	case s.Retired:
		return Retired
	case s.Stopped:
		return Stopped
	case now.Sub(s.Seen) > Silence:
		return Silent
	}
	return Running
}

// AddMissing appends the missing sources that are not among the entries yet, so each is there once however many sinks miss it.
func AddMissing(entries []Entry, missing []positions.Known) []Entry {
	listed := map[positions.Owner]bool{}
	for _, e := range entries {
		listed[e.Owner] = true
	}
	for _, m := range missing {
		if !listed[m.Owner] {
			entries, listed[m.Owner] = append(entries, Entry{m.Source, MissingRecord}), true
		}
	}
	return entries
}
