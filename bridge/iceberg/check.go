package iceberg

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"sluice/bridge/config"
	"sluice/internal/iceberg/catalog"
	"sluice/internal/iceberg/snapshots"
)

// manySnapshots is about where a table's metadata begins to slow its commits and its queries.
const manySnapshots = 1000

// Check says what the settings do and, unless offline, whether the tables of some topics can be written. It changes nothing.
func (s *Sink) Check(ctx context.Context, topics []string, offline bool) (findings []config.Finding) {
	say := func(level config.Level, format string, args ...any) {
		findings = append(findings, config.Finding{Level: level, Subject: "sink " + s.Name, Message: fmt.Sprintf(format, args...)})
	}
	say(config.OK, "new files join the Iceberg table %s, in %s, every %s", s.Tables.Table, s.Catalog, s.Tables.TableInterval)
	if s.Tables.Merge {
		say(config.OK, "a partition's small files are merged once it is complete, or has many")
	}
	if s.Tables.Keep > 0 {
		say(config.OK, "a partition expires %s after its end, whoever wrote its files, and so do dead letters", s.Tables.Keep)
	}
	if offline {
		return findings
	}
	owners := map[string]string{}
	for _, topic := range s.topicsToCheck(topics) {
		ref := s.TableOf(topic)
		if other, taken := owners[ref.Name]; taken {
			say(config.Fail, "topics %s and %s would both have table %s; give one of them a sink of its own", other, topic, ref.Name)
			continue
		}
		owners[ref.Name] = topic
		text, table, err := s.checkTable(ctx, topic)
		if err != nil {
			say(config.Fail, "table %s: %v", ref.Name, err)
		} else if say(config.OK, "table %s %s", ref.Name, text); table.Table != nil {
			s.checkUpkeep(table, say)
		}
		if ctx.Err() != nil {
			break
		}
	}
	return findings
}

// topicsToCheck returns a topic for each table.
func (s *Sink) topicsToCheck(topics []string) []string {
	if s.Tables.PerTopic() {
		return topics
	}
	return []string{""}
}

// checkTable returns the table too, if there is one.
func (s *Sink) checkTable(ctx context.Context, topic string) (text string, table snapshots.Table, err error) {
	ref := s.TableOf(topic)
	state, err := s.Rows.CheckTable(ctx, topic)
	if err != nil {
		return "", table, err
	} else if !state.Exists {
		return "will be created at the first record", table, s.MayCreate(ctx, ref)
	}
	table.Root = s.Root
	if table.Table, err = s.Catalog.Load(ctx, ref); err != nil {
		return "", table, err
	}
	if s.Tables.Keep > 0 {
		if _, err := timeColumn(table); err != nil {
			return "", table, &catalog.UnfitError{Table: ref.Name, Reason: err.Error()}
		}
	}
	if text = "fits"; len(state.MissingColumns) > 0 {
		text += ", and will get the columns " + strings.Join(state.MissingColumns, ", ")
	}
	return text, table, nil
}

func (s *Sink) checkUpkeep(table snapshots.Table, say func(config.Level, string, ...any)) {
	if column, err := timeColumn(table); err == nil && (s.Tables.Keep > 0 || s.Tables.Merge) {
		say(config.OK, "the partitions of table %s end by its column %s", table.Name, column)
	}
	switch history, expires := table.History(s.TableHistory); {
	case !expires:
		say(config.Warn, "table %s has gc.enabled=false, so its snapshots and its replaced files stay for ever; unset that property", table.Name)
	case history/s.Tables.TableInterval > manySnapshots:
		say(config.Warn, "table %s keeps its snapshots for %s, so it may have %d of them, which slows commits and queries; set TABLE_HISTORY, or raise TABLE_INTERVAL",
			table.Name, history.Round(time.Second), history/s.Tables.TableInterval)
	default:
		say(config.OK, "table %s can travel back %s", table.Name, history.Round(time.Second))
	}
}

// Vet returns the error of a table that waiting would never make fit. Any other is left to the workers and the keeper, which wait it out.
func (s *Sink) Vet(ctx context.Context, topics []string) error {
	for _, topic := range s.topicsToCheck(topics) {
		if _, _, err := s.checkTable(ctx, topic); errors.As(err, new(*catalog.UnfitError)) {
			return err
		} else if err != nil {
			break
		}
	}
	return nil
}
