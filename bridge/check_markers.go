package bridge

import (
	"context"
	"fmt"
	"slices"
	"time"

	"sluice/bridge/config"
	"sluice/bridge/outputs"
	"sluice/bridge/roster"
	"sluice/offsets/positions"
)

// rosterTimeout bounds how long `check` reads the sources' records.
const rosterTimeout = 10 * time.Second

// checkMarkers says what a sink's markers promise and, unless offline, whom they wait for.
func (a *Agent) checkMarkers(ctx context.Context, of outputs.FileSink, offline bool) (findings []config.Finding) {
	if !of.WaitsForSources() {
		return nil
	}
	sink := of.Markers
	say := func(level config.Level, format string, args ...any) {
		findings = append(findings, config.Finding{Level: level, Subject: "sink " + sink.Name, Message: fmt.Sprintf(format, args...)})
	}
	silent := "until it returns or is retired with `sluice sources retire`"
	if sink.Timeout > 0 {
		silent = "for " + sink.Timeout.String()
	}
	does := sink.Marker + " marks a directory"
	if of.Iceberg != nil {
		does = "an hour of the table counts as complete, as a directory would for a marker,"
	} else if sink.Marker == "" {
		does = "a directory counts as complete, as it would for a marker,"
	}
	say(config.OK, "%s once every source is %s past its end; a silent source holds it back %s", does, sink.Lateness, silent)
	say(config.OK, "a marked hour is the events' own hour only where their source parses their times, "+
		"as a timestamp interceptor with PATTERN, JSON_FIELD or FROM_HEADER does, or the sink has a TIME_FIELD; elsewhere it is the hour in which they were read")
	if least := sink.MinStoredPercent; least > 0 {
		say(config.OK, "a marker waits until %d%% of its directory's records are stored, and not dead letters", least)
	}
	if offline {
		return findings
	}
	ctx, cancel := context.WithTimeout(ctx, rosterTimeout)
	defer cancel()
	var awaited roster.Sources
	snapshot, err := roster.Read(ctx, a.kafka, a.Log, new(positions.Follower), positions.Stable)
	if err == nil {
		awaited, err = sink.Awaited().Read(ctx, snapshot)
	}
	sources, missing := slices.DeleteFunc(awaited.Listed, func(s positions.Known) bool { return s.Retired }), awaited.Missing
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
