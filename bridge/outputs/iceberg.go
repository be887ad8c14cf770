package outputs

import (
	"context"

	"github.com/rs/zerolog"

	"sluice/bridge/config"
	"sluice/bridge/iceberg"
	"sluice/bridge/tables"
	"sluice/internal/iceberg/batches"
	"sluice/internal/iceberg/binding"
	"sluice/internal/iceberg/catalog"
	"sluice/internal/rows"
	"sluice/sinks/layout"
	"sluice/sinks/rootdir"
)

// IcebergTable gives iceberg.Settings a name of its own beside markers.Settings.
type IcebergTable = iceberg.Settings

func (f *fileSink) isIceberg() bool { return f.TableFormat == "iceberg" }

// validateIceberg refuses the settings that belong to directories, and makes parquet the default format.
func (f *fileSink) validateIceberg(s *config.Scope) {
	if f.Table == "" {
		s.Problem("TABLE", "is required when "+s.Key("TABLE_FORMAT")+" is iceberg; write it as database.name")
	}
	if s.IsSet("FORMAT") && f.FormatName != "parquet" {
		s.Problem("FORMAT", "must be parquet for an Iceberg table; unset it")
	}
	f.FormatName, f.hasTable = "parquet", true
	if f.ParquetTimestamps == "int96" {
		s.Problem("PARQUET_TIMESTAMPS", "must be int64 for an Iceberg table; unset it")
	}
	for variable, instead := range map[string]string{
		"TABLE_KEYS":              "its partitions come from PARTITION_BY",
		"TABLE_REGISTER":          "each snapshot says through which time it is complete",
		"DONE_MARKER":             "each snapshot says through which time it is complete",
		"DONE_MIN_STORED_PERCENT": "dead letters do not hold back the time through which it is complete",
		"DONE_INTERVAL":           "its keeper works every TABLE_INTERVAL",
	} {
		if s.IsSet(variable) {
			s.Problem(variable, "has no effect on an Iceberg table, since "+instead+"; unset it")
		}
	}
}

// storeInIceberg is store for a sink with Iceberg tables. The layout is nil after a problem.
func (f *fileSink) storeInIceberg(name string, s *config.Scope, res Resources, log zerolog.Logger, to destination, l *layout.Layout) Sink {
	kept, bound := f.openTablesOf(name, s, to, l, log)
	if kept == nil {
		return Sink{}
	}
	files, mapper := f.buildContent(s, res.Memory, l, to, bound)
	if files == nil {
		kept.Catalog.Close()
		return Sink{}
	}
	kept.Rows, kept.Maintenance = mapper, f.maintenance(res, files)
	sink := f.newSink(name, res, to, l, files, mapper, batches.Work)
	sink.iceberg, sink.Plan.ofIceberg = kept, true
	return sink
}

// openTablesOf returns the sink, without what its output and its rows give it, and its tables as its rows need them.
// It does not use the network, and returns nil after reporting a problem.
func (f *fileSink) openTablesOf(name string, s *config.Scope, to destination, l *layout.Layout, log zerolog.Logger) (*iceberg.Sink, rows.Tables) {
	partitionBy, err := binding.ParsePartitionBy(f.PartitionBy)
	if err != nil {
		s.Problem("PARTITION_BY", err.Error())
	} else if f.PartitionBy != "" && f.Keep > 0 && !partitionBy.HasTime() {
		s.Problem("KEEP", "needs "+s.Key("PARTITION_BY")+" to take the year, month, day or hour of one column, as hour(at) does")
	}
	if l == nil || to.fs == nil || s.Failed("TABLE") || !f.checkLocation(s, l) {
		return nil, nil
	}
	sink := &iceberg.Sink{Settings: f.IcebergTable, Tables: f.Tables, Name: name, Layout: l, Root: rootdir.New(to.fs, to.address, l.Root())}
	if sink.Catalog = f.openIceberg(s, sink.Root, to.login, to.user, to.address == "file://"); sink.Catalog == nil {
		return nil, nil
	}
	sink.Catalog = catalog.WithLog(sink.Catalog, log)
	return sink, binding.New(binding.Config{
		Catalog: sink.Catalog, TableOf: sink.TableOf, PerTopic: f.PerTopic(), Refresh: f.TableInterval,
		PartitionBy: partitionBy, Properties: f.NewTableProperties(),
		MayCreate: func(ctx context.Context, ref catalog.Ref) error {
			if f.Keep > 0 && !partitionBy.HasTime() {
				return &catalog.UnfitError{Table: ref.Name, Reason: "it would have no partitions by time for KEEP to drop; set " + s.Key("PARTITION_BY")}
			}
			return sink.MayCreate(ctx, ref)
		},
		Log: func(message, table string, columns []string) {
			log.Info().Str("table", table).Strs("columns", columns).Msg(message)
		},
	})
}

// checkLocation reports whether the path is one directory for each table.
func (f *fileSink) checkLocation(s *config.Scope, l *layout.Layout) bool {
	switch at := tables.Locate(l, "topic"); {
	case len(at.Levels) > 0:
		s.Problem("PATH", "is the location of an Iceberg table, so it takes no escape but %[topic]; partition with "+s.Key("PARTITION_BY")+", as in hour(at)")
	case f.PerTopic() && !at.OfTopic:
		s.Problem("TABLE", "has %[topic], so each topic needs a location of its own; put %[topic] in "+s.Key("PATH"))
	case !f.PerTopic() && at.OfTopic:
		s.Problem("PATH", "has %[topic], and an Iceberg table has one location; take it out, or put it in "+s.Key("TABLE")+" too")
	default:
		return true
	}
	return false
}

// setTableContent is setContent for an Iceberg table, whose rows always have columns. Without any from the settings, they are the table's own.
func (f *fileSink) setTableContent(s *config.Scope, cfg *rows.Config, schemaText string, fields []string) bool {
	if cfg.Registry != nil || f.Evolve || schemaText != "" || fields != nil {
		return f.setContent(s, cfg, schemaText, fields)
	}
	var err error
	if cfg.RecordColumns, err = rows.ParseRecordColumns(f.RecordColumns); err != nil {
		s.Problem("RECORD_COLUMNS", err.Error())
	}
	cfg.Content = rows.FixedColumns
	return err == nil
}
