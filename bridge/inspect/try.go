package inspect

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rs/zerolog"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/bridge/config"
	"sluice/bridge/flume/wire"
	"sluice/bridge/outputs"
	"sluice/bridge/sources"
	"sluice/internal/sourceagent"
)

// TryOptions say what is tried.
type TryOptions struct {
	SinkChoice
	Source string // empty for the only one
	Topic  string // if set, no source is used: each line is a record of this topic

	Sample      Sample
	ContentType string // of the request to an http source; empty to go by the sample
	Limit       int    // the most events
}

// trial is one run of Try.
type trial struct {
	TryOptions
	Output
	env    config.Environment
	source sourceagent.Configured
	viewer viewer
}

// Try shows what a source and the sinks would make of a sample. The agent was loaded from env,
// and its Kafka is one that can be thrown away: the source keeps its positions there.
func Try(ctx context.Context, env config.Environment, agent *sourceagent.Agent, all []*outputs.Output, opts TryOptions, out Output) (err error) {
	t := &trial{TryOptions: opts, Output: out, env: env}
	for _, warning := range agent.Warnings() {
		t.Note(warning.String())
	}
	if t.NoSink {
		all = nil
	}
	if t.viewer, err = newViewer(all, t.Sink, false, t.Note); err != nil {
		return err
	}
	if t.Source != "" || t.Topic == "" && agent.HasSources() {
		err = t.chooseSource(agent.Sources())
	} else {
		err = t.useLines(agent)
	}
	if err != nil {
		return err
	} else if err := t.checkSinks(); err != nil {
		return err
	} else if t.ContentType != "" && t.source.Type != "http" {
		return config.UsageError("--content-type has no effect except on an http source")
	}
	tapped, more, failure := t.runSource(ctx, len(all) > 0)
	if ctx.Err() != nil {
		return ctx.Err()
	} else if err := t.showAll(ctx, tapped); err != nil {
		return err
	} else if more != "" {
		t.Note(more)
	}
	return failure
}

func (t *trial) chooseSource(all []sourceagent.Configured) error {
	var names []string
	for _, source := range all {
		if names = append(names, source.Name); strings.EqualFold(source.Name, t.Source) || t.Source == "" && len(all) == 1 {
			t.source = source
			return nil
		}
	}
	if t.Source != "" {
		return config.UsageError(fmt.Sprintf("the configuration has no source %q; it has %s", t.Source, cmp.Or(strings.Join(names, ", "), "none")))
	}
	return config.UsageError(fmt.Sprintf("any of the sources %s could be meant; name one with --source", strings.Join(names, ", ")))
}

// useLines sets up a plain tail source, which sends each line to the topic in the encoding that its sink reads.
func (t *trial) useLines(agent *sourceagent.Agent) error {
	topic, encoding := cmp.Or(t.Topic, "sample"), "raw"
	if t.Topic == "" && len(t.viewer) > 0 {
		o, err := t.viewer.onlyOutput()
		if err != nil {
			return err
		} else if len(o.Topics) == 0 {
			return config.UsageError(fmt.Sprintf("%s reads topics by a pattern; name the sample's with --topic", o.Name))
		}
		topic = o.Topics[0]
	}
	if t.Topic == "" {
		t.Note("no source is configured, so each line is a record of topic " + topic)
	}
	if readers := t.viewer.of(topic); len(readers) > 0 {
		encoding = readers[0].output.Encoding
	}
	const prefix = config.Prefix + "_SOURCE_SAMPLE_"
	t.env = config.Environment{
		config.Prefix + "_KAFKA_BROKERS": agent.Kafka.Brokers[0], config.Prefix + "_LOG_LEVEL": agent.Settings.LogLevel,
		prefix + "TYPE": "tail", prefix + "PATHS": "/sample", prefix + "TOPIC": topic, prefix + "ENCODING": encoding,
		prefix + "MAX_EVENT_SIZE": "16MiB", // the most, since the topic's own limit is unknown
	}
	lines, err := sourceagent.Load(t.env, agent.Log)
	if err != nil {
		return config.UsageError(fmt.Sprintf("%q cannot be a topic of events", topic))
	}
	t.source = lines.Sources()[0]
	return nil
}

// checkSinks says which of the source's topics lead to no sink.
func (t *trial) checkSinks() error {
	topics := t.source.Common.Topics()
	unread := slices.DeleteFunc(slices.Clone(topics), func(topic string) bool { return len(t.viewer.of(topic)) > 0 })
	switch names := strings.Join(unread, ", "); {
	case t.Sink != "" && len(unread) == len(topics):
		return config.UsageError(fmt.Sprintf("%s does not read %s; to try lines as records of a topic that it reads, name that with --topic", t.Sink, names))
	case len(unread) > 0 && t.Sink == "" && !t.NoSink:
		t.Note("no configured sink reads " + names + ", so no row or directory is shown there")
	}
	return nil
}

// showAll gives the records the offsets that they would have in new topics of one partition.
func (t *trial) showAll(ctx context.Context, events []routedEvent) error {
	waiting := map[string][]*kgo.Record{}
	for _, event := range events {
		for _, r := range event.records {
			r.Offset = int64(len(waiting[r.Topic]))
			waiting[r.Topic] = append(waiting[r.Topic], r)
		}
	}
	for i, event := range events {
		if len(event.records) == 0 {
			if err := t.Show(event.unsent); err != nil {
				return err
			}
		}
		for _, r := range event.records {
			records := waiting[r.Topic][r.Offset:]
			if t.source.Common.Encoding == wire.Encoding && len(t.viewer.of(r.Topic)) == 0 {
				records = []*kgo.Record{unwrapped(r)}
			}
			if err := t.viewer.show(ctx, i+1, records, t.Output); err != nil {
				return err
			}
		}
	}
	return nil
}

// runSource returns the sample's first events, also those before an error, and a note if it has more.
func (t *trial) runSource(ctx context.Context, withSinks bool) (events []routedEvent, more string, err error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	rt := t.source.Runtime(withSinks)
	rt.Metrics.Log = rt.Metrics.Log.Hook(zerolog.HookFunc(func(e *zerolog.Event, _ zerolog.Level, _ string) {
		if ctx.Err() != nil { // a source that is stopped halfway complains of what it has not read
			e.Discard()
		}
	}))
	tap := newTap(&rt, t.source.Common, t.Limit, stop)
	err = t.feed(ctx, rt)
	switch events = tap.events; {
	case tap.full && len(events) == t.Limit:
		return events, fmt.Sprintf("the sample goes on after event %d; --limit takes up to %d", len(events), MaxEvents), nil
	case tap.full:
		return events, fmt.Sprintf("the sample goes on after event %d, with which the events fill the limit of %d MiB", len(events), maxHeld>>20), nil
	case t.Sample.cut:
		events = events[:max(len(events)-1, 0)] // the last may be torn
		return events, fmt.Sprintf("the sample goes on after %d MiB, the limit for a pipe; name a file to try more", maxPiped>>20), err
	}
	return events, "", err
}

// variant reads the source's settings again, with some changed. An empty value unsets a variable.
func (t *trial) variant(changes map[string]string) (sources.Settings, error) {
	prefix, env := t.source.Prefix+"_", maps.Clone(t.env)
	for name, value := range changes {
		env[prefix+name] = value
	}
	maps.DeleteFunc(env, func(key, value string) bool {
		return !strings.HasPrefix(key, prefix) || key == prefix+"TYPE" || value == ""
	})
	r, settings := env.NewReader(), t.source.Kind.New()
	r.Read(t.source.Prefix, settings)
	_, err := r.Finish()
	return settings, err
}
