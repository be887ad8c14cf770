package outputs

import (
	"cmp"
	"context"
	"slices"
	"time"

	"sluice/bridge/config"
	"sluice/bridge/tables"
	"sluice/internal/hivetable"
	"sluice/internal/maintenance"
	"sluice/internal/rows"
	"sluice/sinks/format"
)

// blockSize is the size of merged files where ROLL_SIZE is off.
const blockSize = 128 << 20

func (f *fileSink) mergedSize() config.Size { return cmp.Or(f.RollSize, blockSize) }

func (f *fileSink) maintenance(res Resources, files format.Format) maintenance.Config {
	return maintenance.Config{
		Horizon: f.ReceiptHorizon, Merger: format.NewMerger(files, res.Memory), Scratch: res.Scratch, TargetSize: int64(f.mergedSize()), Now: time.Now,
	}
}

// openTables does not use the network.
func (f *fileSink) openTables(s *config.Scope, res Resources, to destination, files format.Format) tables.Sink {
	sink := tables.Sink{Settings: f.Tables, Maintenance: f.maintenance(res, files)}
	if f.Table == "" {
		f.Catalog.reportUnused(s)
	} else if catalog := f.openCatalog(s, to.login, to.user); catalog != nil {
		sink.Catalog = catalog
	}
	return sink
}

// checkTable refuses the settings under which no table could show the sink's files.
func (s FileSink) checkTable(scope *config.Scope) {
	t := s.Tables
	if t.Table == "" && len(t.TableKeys) == 0 || scope.Failed("TABLE") {
		return
	}
	topic := t.OnlyTopic
	if t.PerTopic() || t.Table == "" {
		topic = cmp.Or(topic, "topic")
	}
	at := tables.Locate(s.Layout, topic)
	switch {
	case t.Table == "":
	case t.PerTopic() && !at.OfTopic:
		scope.Problem("TABLE", "has %[topic], so each topic needs a directory of its own; put %[topic] in "+scope.Key("PATH")+" before any other escape")
		return
	case topic == "" && s.Rows != nil && s.Rows.PerTopic():
		scope.Problem("TABLE", "would be one table over topics that each have their own columns; put %[topic] in it")
		return
	case s.Content() == rows.JSONLines:
		scope.Problem("TABLE", "needs columns, and a registry's records have none in FORMAT=json; choose parquet or avro")
		return
	case len(t.TableKeys) == 0 && slices.Contains(at.Levels, ""):
		scope.Warn("TABLE_KEYS", "is unset and some levels of PATH are not key=value, so their partition keys will be dir0, dir1 and so on, for good")
	}

	files := s.Files(topic, rows.LeastSchema()) // to try the keys, since a growing schema is not known yet
	if _, err := hivetable.New("keys", files, hivetable.Hive); err != nil {
		scope.Problem("TABLE_KEYS", err.Error())
	} else if t.Table != "" && s.Content() != rows.GrowingColumns {
		if files, err = s.storedFiles(context.Background(), topic); err == nil { // which reads nothing
			_, err = hivetable.New(t.TableOf(topic), files, hivetable.Hive)
		}
		if err != nil {
			scope.Problem("TABLE", err.Error())
		}
	}
}
