// Package outputs turns the SLUICE_SINK_ and SLUICE_GROUP_ variables into
// sinks, and into the consumers that feed them.
package outputs

import (
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"time"

	"sluice/bridge/config"
	"sluice/bridge/flume/wire"
	"sluice/bridge/iceberg"
	"sluice/bridge/markers"
	"sluice/bridge/metrics"
	"sluice/bridge/tables"
	"sluice/internal/rows"
	"sluice/offsets"
	"sluice/sinks"
	"sluice/sinks/rootdir"
	"sluice/sinks/scratch"
	"sluice/sinks/store"
)

// Resources are what all sinks of a process share.
type Resources struct {
	Registry *metrics.Registry
	Scratch  *scratch.Space
	Memory   int64     // for assembling files, over all sinks
	Stdout   io.Writer // where loggers print

	PositionsTopic string // which no pattern matches

	decode sinks.Decode // of the output that a sink is opened for; nil for raw records
}

// Output is a sink on its own, or a group of sinks: one member of a consumer group.
type Output struct {
	Consumer
	Pattern   *offsets.TopicPattern // TopicsPattern, compiled; nil for an output with Topics
	Name      string
	Metrics   *metrics.Component
	Processor sinks.ProcessorConfig
	Sinks     []Sink
	scope     *config.Scope
}

// Sink is one configured destination.
type Sink struct {
	sinks.Member
	Plan Plan
	Done markers.Settings

	// Store is nil for a logger.
	//
	// Deprecated: Use Output.FileSinks, which leaves loggers out.
	Store *store.Store

	rows    *rows.Mapper
	format  Format
	tables  tables.Sink   // as far as the sink's own settings give it; empty with iceberg
	iceberg *iceberg.Sink // the same; nil for other sinks
}

// Consumer is the settings of whatever reads topics: a group, or a sink outside any.
type Consumer struct {
	Topics        config.List   `env:"TOPICS" desc:"The topics to read. This or TOPICS_PATTERN is required, except on a member of a group."`
	TopicsPattern string        `env:"TOPICS_PATTERN" desc:"In place of TOPICS, a regular expression such as logs-.*: every topic whose whole name matches is read, now or later, but not Kafka's, sluice's or a schema registry's own."`
	GroupID       string        `env:"GROUP_ID" desc:"The consumer group. Workers that share it share the partitions. Unset, it is sluice-<name>."`
	Encoding      string        `env:"ENCODING" default:"raw" oneof:"raw,flume" desc:"With flume, each record is an Avro event, as Flume's Kafka channel writes it. A record that is not is a dead letter."`
	BackoffMax    time.Duration `env:"BACKOFF_MAX" default:"10s" min:"100ms" desc:"The longest wait before a failed partition is tried again."`
}

// Validate implements config.Settings.
func (c *Consumer) Validate(s *config.Scope) {
	s.CheckTopics("TOPICS", c.Topics...)
	if len(path.Base(rootdir.GroupFolder(c.GroupID))) > 255 {
		s.Problem("GROUP_ID", "is too long for the name of a folder, which holds 255 bytes")
	}
}

func (c *Consumer) consumer() *Consumer { return c }

// sinkSettings are the variables of one type of sink.
type sinkSettings interface {
	config.Settings
	consumer() *Consumer

	// open does not use the network. It reports on s, and returns the zero Sink then.
	open(name string, s *config.Scope, res Resources, m *metrics.Component) Sink
}

var sinkTypes = []string{"hdfs", "file", "logger"}

func newSinkSettings(typ string) sinkSettings {
	switch typ {
	case "hdfs":
		return &hdfsSink{}
	case "file":
		return &fileSink{}
	default:
		return &loggerSink{}
	}
}

// declared is a sink that has been read and not yet opened.
type declared struct {
	config.Component
	settings sinkSettings
	scope    *config.Scope
	group    string // the group that it is a member of
}

// Read opens every configured sink and group, and reports problems to r.
func Read(r *config.Reader, res Resources) []*Output {
	var all []*declared
	for _, c := range r.Components("SINK", sinkTypes) {
		settings := newSinkSettings(c.Type)
		all = append(all, &declared{Component: c, settings: settings, scope: r.Read(c.Prefix, settings)})
	}
	res.Memory /= int64(max(len(all), 1))

	var outputs []*Output
	for _, c := range r.Components("GROUP", groupTypes) {
		outputs = append(outputs, readGroup(r, c, all, res))
	}
	for _, d := range all {
		if d.group != "" {
			continue
		}
		if slices.ContainsFunc(outputs, func(o *Output) bool { return o.Name == d.Name }) {
			d.scope.Problem("TYPE", "a group has the same name; rename one of the two")
			continue
		}
		o := newOutput(d.Component, *d.settings.consumer(), d.scope, res)
		o.add(d, res)
		outputs = append(outputs, o)
	}
	checkGroupIDs(outputs)
	return outputs
}

func newOutput(c config.Component, consumer Consumer, s *config.Scope, res Resources) *Output {
	if len(consumer.Topics) == 0 && consumer.TopicsPattern == "" {
		s.Problem("TOPICS", "is required. The topics to read, between commas. Or set "+s.Key("TOPICS_PATTERN")+" to a regular expression.")
	}
	if consumer.GroupID == "" {
		consumer.GroupID = "sluice-" + c.Name
	}
	m := res.Registry.Add(metrics.Sink, c.Name, c.Type, consumer.Topics)
	m.Pattern = consumer.TopicsPattern
	return &Output{Consumer: consumer, Pattern: consumer.readPattern(s, res.PositionsTopic), Name: c.Name, Metrics: m, scope: s}
}

func (o *Output) add(d *declared, res Resources) {
	if o.Encoding == wire.Encoding {
		res.decode = wire.Unwrap
	}
	sink := d.settings.open(d.Name, d.scope, res, o.Metrics)
	if sink.Sink == nil {
		return
	}
	for _, other := range o.Sinks {
		if other.Sink.Destination() == sink.Sink.Destination() {
			d.scope.Problem("PATH", fmt.Sprintf("has the same root as %s, another member of its group; they would share one head", other.Name))
		}
	}
	if sink.iceberg != nil {
		sink.iceberg.GroupID = o.GroupID
		if d.group != "" {
			d.scope.Problem("TABLE_FORMAT", fmt.Sprintf("is iceberg, and group %s may store a record in two members, which a table must never show; take the sink out of the group", o.Name))
		}
	}
	o.Sinks = append(o.Sinks, sink)
	o.Processor.Members = append(o.Processor.Members, sink.Member)
	if file, ok := o.fileSink(sink); ok {
		if file.checkTable(d.scope); file.Iceberg != nil {
			file.Iceberg.Markers = file.Markers
		}
	}
}

func checkGroupIDs(outputs []*Output) {
	for i, o := range outputs {
		for _, other := range outputs[:i] {
			if o.GroupID != other.GroupID {
				continue
			}
			if shared := sharedTopics(o, other); shared != "" {
				o.scope.Problem("GROUP_ID", fmt.Sprintf("%s reads %s with the same group id, so each would get only a part; give each its own",
					other.Name, shared))
			}
		}
	}
}

// Close releases the output's connections.
func (o *Output) Close() {
	for _, sink := range o.FileSinks() {
		_ = sink.Store.Close() // all that matters was durable before
		if sink.Tables.Catalog != nil {
			sink.Tables.Catalog.Close()
		} else if sink.Iceberg != nil {
			sink.Iceberg.Catalog.Close()
		}
	}
}

// Describe lists the variables of sinks and groups.
func Describe() []config.Section {
	const sink, group = config.Prefix + "_SINK_<NAME>", config.Prefix + "_GROUP_<NAME>"
	every := config.NewSection("Every sink", sink, &Consumer{}).WithType(sink, sinkTypes)
	files := config.NewSection("Sinks hdfs and file", sink, &fileSink{}).Without(every)
	return []config.Section{
		every,
		files,
		config.NewSection("Sink hdfs", sink, &hdfsSink{}).Without(every, files),
		config.NewSection("Sink logger", sink, &loggerSink{}).Without(every),
		config.NewSection("Sink groups", group, &groupSettings{}).WithType(group, groupTypes),
	}
}

// Named returns the output that has a name, or holds a sink of that name. For "" it returns all.
func Named(all []*Output, name string) ([]*Output, error) {
	chosen := slices.DeleteFunc(slices.Clone(all), func(o *Output) bool {
		return name != "" && !strings.EqualFold(name, o.Name) &&
			!slices.ContainsFunc(o.Sinks, func(s Sink) bool { return strings.EqualFold(name, s.Name) })
	})
	if name != "" && len(chosen) == 0 {
		return nil, config.UsageError(fmt.Sprintf("the configuration has no sink or group %q", name))
	}
	return chosen, nil
}

// Destinations returns those of the output's sinks, in order.
func (o *Output) Destinations() (all []string) {
	for _, sink := range o.Sinks {
		all = append(all, sink.Sink.Destination())
	}
	return all
}
