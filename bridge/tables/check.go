package tables

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"sluice/bridge/config"
	"sluice/internal/hivetable"
	"sluice/internal/rows"
)

// Check says what the settings do and, unless offline, whether the tables of some topics fit. It changes nothing.
func (s Sink) Check(ctx context.Context, topics []string, offline bool) (findings []config.Finding) {
	say := func(level config.Level, format string, args ...any) {
		finding := config.Finding{Level: level, Subject: "sink " + s.Name, Message: fmt.Sprintf(format, args...)}
		if !slices.Contains(findings, finding) {
			findings = append(findings, finding)
		}
	}
	if s.Keep > 0 {
		say(config.OK, "a directory expires %s after its end, and so do dead letters; for a day that can be undone", s.Keep)
	}
	if s.Table == "" {
		return findings
	}
	when := "with its first file"
	if s.delaysRegistration() {
		when = "once it is complete"
	}
	say(config.OK, "each directory joins table %s %s", s.Table, when)
	if offline {
		return findings
	}
	if !s.PerTopic() || len(topics) == 0 {
		topics = []string{"topic"} // a table's name is needed to try the catalog and the database
	}
	checked := map[string]table{}
	for _, topic := range topics {
		t := s.tableOf(topic)
		if other, taken := checked[t.name]; taken && other != t {
			say(config.Fail, "topics %s and %s would both have table %s; give one of them a sink of its own", other.topic, t.topic, t.name)
			continue
		}
		checked[t.name] = t
		text, notes, err := s.checkTable(ctx, t)
		if err != nil {
			say(config.Fail, "table %s: %v", t.name, err)
		} else if s.Reads(topic) || !s.PerTopic() {
			say(config.OK, "table %s %s", t.name, text)
		}
		for _, note := range notes {
			say(config.Warn, "%s", note)
		}
		if ctx.Err() != nil {
			break
		}
	}
	return findings
}

func (s Sink) checkTable(ctx context.Context, t table) (text string, notes []string, err error) {
	files, err := s.Describe(ctx, t.topic)
	unknown := errors.Is(err, rows.ErrNoSchema)
	if unknown { // all but the columns can be compared
		files.Schema, err = rows.LeastSchema(), nil
	}
	if err != nil {
		return "", nil, err
	}
	want, err := hivetable.New(t.name, files, hivetable.Hive)
	if err != nil {
		return "", nil, err
	}
	notes = slices.DeleteFunc(slices.Clone(want.Notes), func(note string) bool { return strings.Contains(note, "MSCK") })
	state, err := s.Catalog.Inspect(ctx, want)
	switch {
	case err != nil:
		return "", notes, err
	case !state.Exists:
		return "will be created", notes, nil
	case unknown:
		return "fits, but for its columns, which are known only after the first record", notes, nil
	case len(state.MissingColumns) > 0:
		return "fits, and will get the columns " + strings.Join(state.MissingColumns, ", "), notes, nil
	}
	return "fits", notes, nil
}
