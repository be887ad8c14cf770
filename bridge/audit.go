package bridge

import (
	"context"
	"fmt"
	"slices"
	"time"

	"sluice/bridge/audit"
	"sluice/bridge/config"
	"sluice/bridge/markers"
	"sluice/bridge/outputs"
	"sluice/bridge/runner"
	"sluice/offsets/positions"
)

// Auditor returns an auditor of every sink and group, or of the one that is named.
func (a *Agent) Auditor(name string) (*audit.Auditor, error) {
	return audit.New(&a.kafka, a.Log, a.outputs, name)
}

// newMarkers returns a writer for each sink with done markers. The runners are those of the outputs, in order.
func (a *Agent) newMarkers(runners []*runner.Runner) (writers []*markers.Writer) {
	for i, o := range a.outputs {
		for _, sink := range o.Marked() {
			writers = append(writers, markers.NewWriter(markers.Config{
				Settings: sink.Done, Member: sink.Name, Store: sink.Store, Kafka: &a.kafka,
				GroupID: o.GroupID, Topics: o.Topics, Destinations: o.Destinations(), Metrics: o.Metrics, Owns: runners[i].Owns,
			}))
		}
	}
	return writers
}

// rosterPatience bounds how long `check` reads the sources' records.
const rosterPatience = 10 * time.Second

// checkMarkers says what a sink's markers promise and, unless offline, whom they wait for.
func (a *Agent) checkMarkers(ctx context.Context, o *outputs.Output, sink outputs.Sink, offline bool) (findings []config.Finding) {
	if sink.Done.Marker == "" {
		return nil
	}
	say := func(level config.Level, format string, args ...any) {
		findings = append(findings, config.Finding{Level: level, Subject: "sink " + sink.Name, Message: fmt.Sprintf(format, args...)})
	}
	silent := "until it returns or is retired with `sluice sources retire`"
	if sink.Done.Timeout > 0 {
		silent = "for " + sink.Done.Timeout.String()
	}
	say(config.OK, "%s marks a directory once every source is %s past its end; a silent source holds it back %s", sink.Done.Marker, sink.Done.Lateness, silent)
	say(config.OK, "a marked hour is the events' own hour only where their source parses their times, "+
		"as a timestamp interceptor with PATTERN, JSON_FIELD or FROM_HEADER does; elsewhere it is the hour in which they were read")
	if least := sink.Done.MinStoredPercent; least > 0 {
		say(config.OK, "a marker waits until %d%% of its directory's records are stored, and not dead letters", least)
	}
	if offline {
		return findings
	}
	ctx, cancel := context.WithTimeout(ctx, rosterPatience)
	defer cancel()
	var sources, missing []positions.Known
	roster, err := new(positions.Follower).Read(ctx, a.kafka.Options(a.Log), a.kafka.PositionsTopic, positions.Stable)
	if err != nil {
		err = a.kafka.Explain(err)
	} else {
		sources, missing, err = markers.Sources(ctx, sink.Store, o.GroupID, o.Topics, roster)
	}
	sources = slices.DeleteFunc(sources, func(s positions.Known) bool { return s.Retired })
	switch {
	case err != nil:
		say(config.Fail, "done markers need the sources' records: %v", err)
	case len(missing) > 0:
		say(config.Warn, "topic %s has lost the records of %d sources, such as %s; markers wait until each runs again or is given up with `sluice sources retire`",
			a.kafka.PositionsTopic, len(missing), missing[0].Label())
	case len(sources) == 0:
		say(config.Warn, "topic %s knows no source of this sink's topics, so markers go by the clock alone; "+
			"if sluice's agents write them, start those first, with the same SLUICE_KAFKA_POSITIONS_TOPIC", a.kafka.PositionsTopic)
	default:
		say(config.OK, "markers wait for the sources that `sluice status` lists for its topics (%d)", len(sources))
	}
	return findings
}
