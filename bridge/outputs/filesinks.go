package outputs

import (
	"slices"
	"strings"

	"sluice/bridge/config"
	"sluice/bridge/iceberg"
	"sluice/bridge/markers"
	"sluice/bridge/tables"
	"sluice/internal/rows"
	"sluice/sinks"
	"sluice/sinks/layout"
	"sluice/sinks/ledger"
	"sluice/sinks/rootdir"
	"sluice/sinks/store"
)

// FileSink is an hdfs or file sink, with the parts that its readers need. A logger has none of them.
type FileSink struct {
	sinks.Member
	Store   *store.Store
	Root    *rootdir.Dir
	Layout  *layout.Layout
	Ledgers ledger.Reader
	Markers markers.Sink
	Tables  tables.Sink
	Plan    Plan
	Format  Format
	Rows    *rows.Mapper // nil where bodies are not parsed, or only by SCHEMA

	// Iceberg is set for a sink with such tables. Tables then has no work.
	Iceberg *iceberg.Sink
}

// FileSinks returns the output's sinks that write files, in order.
func (o *Output) FileSinks() (all []FileSink) {
	for _, sink := range o.Sinks {
		if file, ok := o.fileSink(sink); ok {
			all = append(all, file)
		}
	}
	return all
}

func (o *Output) fileSink(sink Sink) (FileSink, bool) {
	st, ok := sink.Sink.(*store.Store)
	if !ok {
		return FileSink{}, false
	}
	f := FileSink{
		Member: sink.Member, Store: st, Root: st.Root(), Layout: st.Layout(), Ledgers: ledger.NewReader(st.Root()), Plan: sink.Plan,
		Format: sink.format, Rows: sink.rows, Tables: sink.tables, Iceberg: sink.iceberg,
		Markers: markers.Sink{
			Settings: sink.Done, Name: sink.Name, Root: st.Root(), Layout: st.Layout(),
			GroupID: o.GroupID, Topics: o.Topics, Pattern: o.Pattern, Destinations: o.Destinations(), DeadIn: st.DeadIn,
		},
	}
	t := &f.Tables
	t.Name, t.Root, t.Layout, t.GroupID, t.Reads, t.Markers = sink.Name, f.Root, f.Layout, o.GroupID, o.Subscription().Has, f.Markers
	if len(o.Topics) == 1 {
		t.OnlyTopic = o.Topics[0]
	}
	t.Describe = f.storedFiles
	return f, true
}

// CompletingSinks returns the FileSinks that wait for directories to be complete: to mark, merge or register them.
func (o *Output) CompletingSinks() []FileSink {
	return slices.DeleteFunc(o.FileSinks(), func(s FileSink) bool { return !s.Tables.WaitsForSources() })
}

// WaitsForSources reports whether the sink's keeper must learn how far it is complete.
func (s FileSink) WaitsForSources() bool { return s.Iceberg != nil || s.Tables.WaitsForSources() }

// MarkedSinks returns the FileSinks that write done markers.
func (o *Output) MarkedSinks() []FileSink {
	return slices.DeleteFunc(o.FileSinks(), func(s FileSink) bool { return s.Markers.Marker == "" })
}

// Stores reports whether any of the output's sinks writes files.
func (o *Output) Stores() bool { return len(o.FileSinks()) > 0 }

// HasLogger reports whether any of the output's sinks only prints, and keeps no receipts.
func (o *Output) HasLogger() bool { return len(o.FileSinks()) < len(o.Sinks) }

// PathVariable names the variable that says where the sink writes.
func (s FileSink) PathVariable() string { return pathVariable(s.Name) }

// TableVariable names the variable that says which table it keeps.
func (s FileSink) TableVariable() string { return sinkVariable(s.Name, "TABLE") }

func pathVariable(sink string) string { return sinkVariable(sink, "PATH") }

func sinkVariable(sink, name string) string {
	return config.Prefix + "_SINK_" + strings.ToUpper(sink) + "_" + name
}
