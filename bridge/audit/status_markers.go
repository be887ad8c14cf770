package audit

import (
	"context"
	"slices"
	"time"

	"sluice/bridge/markers"
	"sluice/bridge/outputs"
	"sluice/offsets"
	"sluice/offsets/positions"
)

// Wait is what a directory's marker waits for.
type Wait string

// The things to wait for, in their order.
const (
	ForClock   Wait = "clock"   // its end, and the lateness
	ForSources Wait = "sources" // their watermarks
	ForWorkers Wait = "workers" // to store what Kafka holds, and write the marker

	ForDeadLetters Wait = "dead_letters" // to be replayed
)

// DirectoryStatus is a time directory without a marker.
type DirectoryStatus struct {
	Sink      string           `json:"sink"`
	Directory string           `json:"directory"`
	End       time.Time        `json:"end"`
	Due       time.Time        `json:"due"` // the end and the lateness
	Records   int64            `json:"records"`
	Dead      int64            `json:"dead"`
	WaitsFor  Wait             `json:"waits_for"`
	Holders   []markers.Holder `json:"holders,omitempty"` // none where the sources cannot be read
	Behind    []string         `json:"behind,omitempty"`  // partitions that lag
	Staged    bool             `json:"staged,omitempty"`  // a committed transaction has yet to be published
}

// snapshot is roster with the logs that it was read from. It is nil after an error.
func (a *Auditor) snapshot(ctx context.Context, freshness positions.Freshness) (roster *positions.Snapshot, err error) {
	err = patiently(ctx, func() error {
		read, err := new(positions.Follower).Read(ctx, a.opts, a.kafka.PositionsTopic, freshness)
		if err == nil {
			roster = &read
		}
		return err
	})
	return roster, a.explain(err)
}

// addDirectories adds those without a marker, and the missing sources that they wait for. The roster is nil if it cannot be read.
func (s *Status) addDirectories(ctx context.Context, o *outputs.Output, partitions []PartitionStatus, roster *positions.Snapshot) error {
	var behind []string
	for _, p := range partitions {
		if p.Lag > 0 {
			behind = append(behind, offsets.Key{Topic: p.Topic, Number: p.Partition}.String())
		}
	}
	for _, sink := range o.Marked() {
		var sources []positions.Known
		if roster != nil {
			listed, missing, err := markers.Sources(ctx, sink.Store, o.GroupID, o.Topics, *roster)
			if err != nil {
				return err
			}
			sources, s.Sources = append(listed, missing...), addMissing(s.Sources, missing)
		}
		unmarked, err := markers.Unmarked(ctx, sink.Done, sink.Store, o.GroupID)
		if err != nil {
			return err
		}
		for _, d := range unmarked {
			row := DirectoryStatus{
				Sink: sink.Name, Directory: sink.Store.URL(d.Path), End: d.End, Due: d.End.Add(sink.Done.Lateness), Records: d.Records(), Dead: d.Dead(),
			}
			switch holders, _ := sink.Done.Holders(sources, d.End, s.Time); {
			case s.Time.Before(row.Due):
				row.WaitsFor = ForClock
			case len(holders) > 0 || roster == nil:
				row.WaitsFor, row.Holders = ForSources, holders
			case row.Records == 0 || sink.Done.HeldByDead(d):
				row.WaitsFor = ForDeadLetters
			default:
				row.WaitsFor, row.Behind, row.Staged = ForWorkers, behind, d.Staged
			}
			s.Directories = append(s.Directories, row)
		}
	}
	return nil
}

// addMissing lists each source once, however many sinks miss it.
func addMissing(sources []SourceStatus, missing []positions.Known) []SourceStatus {
	for _, m := range missing {
		if !slices.ContainsFunc(sources, func(s SourceStatus) bool { return s.Owner == m.Owner }) {
			sources = append(sources, SourceStatus{m.Source, MissingRecord})
		}
	}
	return sources
}
