package inspect

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/bridge/config"
	"sluice/bridge/flume/wire"
	"sluice/bridge/outputs"
	"sluice/internal/rows"
	"sluice/internal/schema"
	"sluice/sinks"
	"sluice/sinks/eventtime"
)

// prepareTimeout is how long one record may wait for a stored schema, a table or a registry.
const prepareTimeout = 30 * time.Second

// SinkChoice says through which sinks records are shown.
type SinkChoice struct {
	Sink   string // a sink or a group; empty for all that read a record's topic
	NoSink bool   // none: records are shown as they are
}

// viewer turns records into events. It is for one goroutine.
type viewer []sinkView

// sinkView is one sink's way with records.
type sinkView struct {
	name     string
	output   *outputs.Output
	preview  sinks.Previewer // nil where only the record can be shown, as for a logger
	content  rows.Content
	declared *schema.Type // SCHEMA
}

// newViewer does not use the network. With fromStored, rows go by the sinks' recorded schemas and tables.
func newViewer(all []*outputs.Output, name string, fromStored bool, note func(string)) (v viewer, err error) {
	named, err := outputs.Named(all, name)
	if err != nil {
		return nil, err
	}
	for _, o := range named {
		files := o.FileSinks()
		for _, sink := range o.Sinks {
			if !isChosen(name, o, sink.Name) {
				continue
			}
			view := sinkView{name: sink.Name, output: o}
			switch i := slices.IndexFunc(files, func(f outputs.FileSink) bool { return f.Name == sink.Name }); {
			case i < 0:
			case !fromStored && files[i].Rows != nil && files[i].Rows.NeedsTable():
				note(fmt.Sprintf("sink %s has the columns of its Iceberg table, which is not read, so its rows are not shown; "+
					"set its SCHEMA to a file with what `sluice schema` prints, or use `sluice peek`", sink.Name))
			default:
				declared, err := files[i].DeclaredSchema()
				if err != nil {
					return nil, err
				}
				view.preview, view.content, view.declared = files[i].Store.NewPreviewer(fromStored), files[i].Content(), declared.Root
			}
			v = append(v, view)
		}
	}
	return v, nil
}

// isChosen reports whether --sink, which may be empty, means one of an output's sinks.
func isChosen(name string, o *outputs.Output, sink string) bool {
	return name == "" || strings.EqualFold(name, o.Name) || strings.EqualFold(name, sink)
}

// of returns the sinks that read a topic.
func (v viewer) of(topic string) viewer {
	return slices.DeleteFunc(slices.Clone(v), func(s sinkView) bool { return !s.output.Subscription().Has(topic) })
}

// onlyOutput returns the sink or group whose topics are meant where none is named.
func (v viewer) onlyOutput() (*outputs.Output, error) {
	var names []string
	for _, s := range v {
		names = append(names, s.output.Name)
	}
	switch names = slices.Compact(names); len(names) {
	case 0:
		return nil, config.UsageError("no sink is configured; name a topic with --topic")
	case 1:
		return v[0].output, nil
	}
	return nil, config.UsageError(fmt.Sprintf("any of the sinks %s could be meant; name one with --sink, or a topic with --topic", strings.Join(names, ", ")))
}

// show gives the output an event for each sink that reads the first of some records, or one if none does.
// The other records are those that come next, at which a growing schema looks ahead.
func (v viewer) show(ctx context.Context, number int, records []*kgo.Record, out Output) error {
	readers := v.of(records[0].Topic)
	if len(readers) == 0 {
		return out.Show(plainEvent(number, records[0]))
	}
	for _, sink := range readers {
		event, err := sink.view(ctx, number, records)
		if err != nil {
			return fmt.Errorf("sink %s: %w; --no-sink shows records without it", sink.name, err)
		} else if err := out.Show(event); err != nil {
			return err
		}
	}
	return nil
}

func plainEvent(number int, r *kgo.Record) Event {
	event := Event{Number: number, Record: r}
	if millis, err := eventtime.Of(r); err == nil {
		event.Time = time.UnixMilli(millis)
	}
	return event
}

// unwrapped returns the event in a record of Flume's encoding, or the record if it holds none.
func unwrapped(r *kgo.Record) *kgo.Record {
	if event, err := sinks.NewDecoder(wire.Unwrap).Decode(r); err == nil {
		return event
	}
	return r
}

func (s sinkView) view(ctx context.Context, number int, records []*kgo.Record) (Event, error) {
	record := records[0]
	if s.output.Encoding == wire.Encoding {
		record = unwrapped(record)
	}
	event := plainEvent(number, record)
	if event.Sink = s.name; s.preview == nil {
		return event, nil
	}
	ctx, cancel := context.WithTimeout(ctx, prepareTimeout)
	defer cancel()
	p, err := s.preview(ctx, records)
	switch event.Time, event.Directory = p.Time, p.Directory; {
	case err != nil:
		return event, err
	case p.Dead != nil:
		event.Dead = p.Dead.Error()
	case p.Columns != nil:
		event.Row = rowJSON(p.Columns, p.Stored)
	case s.content == rows.FixedColumns: // the format has encoded it, without a mapper
		event.Row = rowJSON(s.declared, p.Stored)
	case s.content == rows.JSONLines:
		event.Row = bytes.TrimSpace(p.Stored)
	}
	return event, nil
}
