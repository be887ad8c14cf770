package audit

import (
	"context"
	"time"

	"sluice/bridge/markers"
	"sluice/bridge/outputs"
	"sluice/bridge/roster"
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

	// BeforeMarker is the keeper's work on a complete directory: "register", "merge" or "register and merge".
	BeforeMarker string `json:"before_marker,omitempty"`
}

// addDirectories adds those without a marker, and the missing sources that they wait for. The snapshot is nil if it cannot be read.
func (s *Status) addDirectories(ctx context.Context, o *outputs.Output, partitions []PartitionStatus, snapshot *positions.Snapshot) error {
	var behind []string
	for _, p := range partitions {
		if p.Lag > 0 {
			behind = append(behind, offsets.Key{Topic: p.Topic, Number: p.Partition}.String())
		}
	}
	for _, sink := range o.FileSinks() {
		if !sink.WaitsForSources() {
			continue
		}
		var sources []positions.Known
		if snapshot != nil {
			awaited, err := sink.Markers.Awaited().Read(ctx, *snapshot)
			if err != nil {
				return err
			}
			sources, s.Sources = awaited.All(), roster.AddMissing(s.Sources, awaited.Missing)
		}
		if sink.Iceberg != nil { // which has no directories
			continue
		}
		unmarked, err := sink.Tables.Incomplete(ctx)
		if err != nil {
			return err
		}
		for _, d := range unmarked {
			row := DirectoryStatus{
				Sink: sink.Name, Directory: sink.Root.URL(d.Path), End: d.End, Due: d.End.Add(sink.Markers.Lateness), Records: d.Records(), Dead: d.Dead(),
			}
			switch holders, _ := sink.Markers.Holders(sources, d.End, s.Time); {
			case s.Time.Before(row.Due):
				row.WaitsFor = ForClock
			case len(holders) > 0 || snapshot == nil:
				row.WaitsFor, row.Holders = ForSources, holders
			case row.Records == 0 || sink.Markers.HeldByDead(d):
				row.WaitsFor = ForDeadLetters
			default:
				row.WaitsFor, row.Behind, row.Staged = ForWorkers, behind, d.Staged
				row.BeforeMarker = sink.Tables.BeforeMarker()
			}
			s.Directories = append(s.Directories, row)
		}
	}
	return nil
}
