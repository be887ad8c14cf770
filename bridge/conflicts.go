package bridge

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"sluice/bridge/config"
	"sluice/bridge/outputs"
	"sluice/sinks/format"
	"sluice/sinks/store"
)

const (
	discrepancyFormat = "format_conflict"

	namedConflicts = 5               // in one warning
	conflictsWait  = 5 * time.Second // the longest that workers wait at their start, so that the warning comes before their files
)

// findConflicts returns a warning for each sink whose new files and stored ones cannot be read as one table.
func findConflicts(ctx context.Context, sinks []outputs.FileSink) (findings []config.Finding, err error) {
	for _, sink := range sinks {
		if sink.Iceberg != nil { // a table shows only the files that fit it
			continue
		}
		conflicts, failure := sink.Store.Conflicts(ctx)
		if err = errors.Join(err, failure); len(conflicts) > 0 {
			findings = append(findings, config.Finding{Level: config.Warn, Subject: "sink " + sink.Name, Message: explainConflicts(sink, conflicts)})
		}
	}
	return findings, err
}

// logConflicts logs and counts the conflicts of one of an output's sinks with what the output has stored there.
func logConflicts(ctx context.Context, o *outputs.Output, sink outputs.FileSink) error {
	if sink.Iceberg != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, historyTimeout)
	defer cancel()
	conflicts, err := sink.Store.RecentConflicts(ctx, o.GroupID)
	if len(conflicts) == 0 {
		return err
	}
	message := explainConflicts(sink, conflicts)
	o.Metrics.Log.Warn().Msg(message)
	o.Metrics.CountDiscrepancy(discrepancyFormat, message)
	return nil
}

// warnOfConflicts runs logConflicts for each of an output's file sinks, in goroutines of looking.
// The function that it returns waits for their first attempts, but not for long: a sink that is down must not hold up its group.
func warnOfConflicts(ctx context.Context, o *outputs.Output, once bool, looking *sync.WaitGroup) (await func()) {
	o.Metrics.DiscrepancyKinds(discrepancyFormat)
	sinks := o.FileSinks()
	attempted := make(chan struct{}, len(sinks))
	for _, sink := range sinks {
		looking.Go(func() {
			signal := sync.OnceFunc(func() { attempted <- struct{}{} })
			retryHistory(ctx, o, once, func() error {
				defer signal()
				return logConflicts(ctx, o, sink)
			})
		})
	}
	return func() {
		deadline := time.After(conflictsWait)
		for range sinks {
			select {
			case <-attempted:
			case <-deadline:
				return
			}
		}
	}
}

func explainConflicts(sink outputs.FileSink, conflicts []store.Conflict) string {
	var differences, cures []string
	for i, c := range conflicts {
		if i < namedConflicts {
			differences = append(differences, fmt.Sprintf("%q has %s, and new files have %s", c.URL, c.Stored, c.New))
		}
		if cure := cureOf(c.Cause, sink.PathVariable()); !slices.Contains(cures, cure) {
			cures = append(cures, cure)
		}
	}
	if more := len(conflicts) - namedConflicts; more > 0 {
		differences = append(differences, fmt.Sprintf("and there are %d more differences", more))
	}
	return fmt.Sprintf("new files cannot be read as one table with those already stored: %s. %s", strings.Join(differences, "; "), strings.Join(cures, " "))
}

func cureOf(cause format.Cause, pathVariable string) string {
	newPath := "give " + pathVariable + " a new directory, with a table of its own."
	switch cause {
	case format.OtherType:
		return "To change a field's type safely, give it a new name in SCHEMA with the old one in its aliases, or " + newPath
	case format.OtherTimestamps:
		return "Spark and Hive 4 read both kinds of timestamp, but Hive 2 and 3 only int96: for them, set PARQUET_TIMESTAMPS=int96 and " + newPath
	case format.OtherValueClass:
		return "Set SEQUENCE_VALUE as it was, or " + newPath
	case format.OtherContent:
		return "Set SCHEMA as it was, or " + newPath
	case format.UnknownTypes:
		return "Keep SCHEMA beside EVOLVE, so that the columns keep their types, or " + newPath
	}
	return "Set FORMAT as it was, or " + newPath
}
