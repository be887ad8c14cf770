package markers

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"sluice/offsets"
	"sluice/offsets/positions"
	"sluice/sinks/store"
)

// awaited is the sources that a sink's markers wait for. It is kept in the sink's state folder,
// so that a positions topic which has lost a source's record does not end the wait for that source.
type awaited struct {
	Version int               `json:"version"`
	Logs    map[int32]logEnds `json:"logs"` // of the positions topic, when it had the sources
	Sources []positions.Owner `json:"sources"`
	Missing []missing         `json:"missing,omitempty"`
}

type logEnds struct {
	TopicID [16]byte `json:"topic_id"`
	Start   int64    `json:"start"`
	End     int64    `json:"end"`
}

// missing is a source whose record the positions topic has lost.
type missing struct {
	positions.Owner
	Since time.Time `json:"since"`
}

func readAwaited(ctx context.Context, st *store.Store, group string) (a awaited, err error) {
	file := st.SourcesFile(group)
	content, err := st.ReadMarker(ctx, file)
	if errors.Is(err, fs.ErrNotExist) {
		return awaited{Version: version}, nil
	}
	if err == nil {
		err = json.Unmarshal(content, &a)
	}
	if err == nil && a.Version != version {
		err = fmt.Errorf("it has format %d and this sluice reads format %d; upgrade sluice", a.Version, version)
	}
	if err != nil {
		return a, fmt.Errorf("reading the sources that markers wait for, in %s: %w", st.URL(file), err)
	}
	return a, nil
}

func (a *awaited) write(ctx context.Context, st *store.Store, group string) error {
	content, err := json.Marshal(a)
	if err == nil {
		err = st.WriteMarker(ctx, group, st.SourcesFile(group), append(content, '\n'))
	}
	if err != nil {
		return fmt.Errorf("writing the sources that markers wait for, to %s: %w", st.URL(st.SourcesFile(group)), err)
	}
	return nil
}

// update takes in a roster. It returns the sources that have gone missing, and whether there is anything new to store.
// A source that has left logs which are otherwise whole was purged.
func (a *awaited) update(roster positions.Snapshot, topics []string, now time.Time) (lost []string, changed bool) {
	earlier := positions.Logs{}
	for partition, log := range a.Logs {
		earlier[partition] = offsets.Log{TopicID: log.TopicID, Start: log.Start, End: log.End}
	}
	whole := roster.Logs.Continue(earlier)
	listed := map[positions.Owner]bool{}
	var sources []positions.Owner
	for _, s := range roster.Sources {
		if listed[s.Owner] = true; s.Writes(topics) && !s.Retired {
			sources = append(sources, s.Owner)
		}
	}
	wereMissing := len(a.Missing)
	a.Missing = slices.DeleteFunc(a.Missing, func(m missing) bool { return listed[m.Owner] })
	if whole && len(a.Missing) == wereMissing && slices.Equal(sources, a.Sources) {
		return nil, false
	}
	for _, owner := range a.Sources {
		if !whole && !listed[owner] {
			a.Missing, lost = append(a.Missing, missing{owner, now.UTC()}), append(lost, owner.Label())
		}
	}
	a.Sources, a.Logs = sources, map[int32]logEnds{}
	for partition, log := range roster.Logs {
		a.Logs[partition] = logEnds{log.TopicID, log.Start, log.End}
	}
	return lost, true
}

// split returns the roster's sources of some topics, and the missing ones. Those have no watermark, and are silent since they were missed.
func (a *awaited) split(roster positions.Snapshot, topics []string) (listed, missing []positions.Known) {
	for _, m := range a.Missing {
		missing = append(missing, positions.Known{Source: positions.Source{Owner: m.Owner, Topics: topics, Seen: m.Since}})
	}
	return slices.DeleteFunc(slices.Clone(roster.Sources), func(s positions.Known) bool { return !s.Writes(topics) }), missing
}

// Sources returns those that a sink's markers depend on: the roster's sources of its topics,
// and those whose records the positions topic has lost. It changes nothing.
func Sources(ctx context.Context, st *store.Store, group string, topics []string, roster positions.Snapshot) (listed, missing []positions.Known, err error) {
	a, err := readAwaited(ctx, st, group)
	if err != nil {
		return nil, nil, err
	}
	a.update(roster, topics, time.Now())
	listed, missing = a.split(roster, topics)
	return listed, missing, nil
}

// Forget stops a sink's markers from waiting for some of the sources that are missing.
func Forget(ctx context.Context, st *store.Store, group string, topics []string, roster positions.Snapshot, owners []positions.Owner) error {
	a, err := readAwaited(ctx, st, group)
	if err != nil {
		return err
	}
	a.update(roster, topics, time.Now())
	before := len(a.Missing)
	if a.Missing = slices.DeleteFunc(a.Missing, func(m missing) bool { return slices.Contains(owners, m.Owner) }); len(a.Missing) == before {
		return nil
	}
	return a.write(ctx, st, group)
}
