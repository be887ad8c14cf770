package bridge

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"sluice/bridge/config"
	"sluice/bridge/outputs"
	"sluice/bridge/tables"
)

// tableWork is what the verbs and `check` do with a sink's tables, of either kind.
type tableWork interface {
	Check(ctx context.Context, topics []string, offline bool) []config.Finding
	MergeNow(ctx context.Context, opts tables.MergeOptions, warn func(error), done func(tables.Merged)) error
	ExpireNow(ctx context.Context, dryRun bool, warn func(error), done func(tables.Expired)) error
	UndoExpiry(ctx context.Context, dryRun bool, warn func(error), done func(tables.Expired)) error
}

func tablesOf(sink outputs.FileSink) tableWork {
	if sink.Iceberg != nil {
		return sink.Iceberg
	}
	return sink.Tables
}

func tableSettings(sink outputs.FileSink) tables.Settings {
	if sink.Iceberg != nil {
		return sink.Iceberg.Tables
	}
	return sink.Tables.Settings
}

// SyncTables brings the table of every sink with one up to date, or those of the sink or group that is named. It does not use Kafka, nor do the three below.
func (a *Agent) SyncTables(ctx context.Context, name string, dryRun bool, done func(tables.Synced)) error {
	return a.eachFileSink(name, " with TABLE", func(s tables.Settings) bool { return s.Table != "" }, func(s outputs.FileSink, warn func(error)) error {
		if s.Iceberg != nil {
			return s.Iceberg.Sync(ctx, dryRun, warn, done)
		}
		return s.Tables.Sync(ctx, dryRun, done)
	})
}

// Merge merges small files now, whether or not MERGE is on.
func (a *Agent) Merge(ctx context.Context, name string, opts tables.MergeOptions, done func(tables.Merged)) error {
	return a.eachFileSink(name, "", anySink, func(s outputs.FileSink, warn func(error)) error { return tablesOf(s).MergeNow(ctx, opts, warn, done) })
}

// Expire expires what is past KEEP now.
func (a *Agent) Expire(ctx context.Context, name string, dryRun bool, done func(tables.Expired)) error {
	return a.eachFileSink(name, " with KEEP", func(s tables.Settings) bool { return s.Keep > 0 }, func(s outputs.FileSink, warn func(error)) error {
		return tablesOf(s).ExpireNow(ctx, dryRun, warn, done)
	})
}

// UndoExpiry brings back what has expired in the last day, and is within KEEP as it is set now.
func (a *Agent) UndoExpiry(ctx context.Context, name string, dryRun bool, done func(tables.Expired)) error {
	return a.eachFileSink(name, "", anySink, func(s outputs.FileSink, warn func(error)) error {
		return tablesOf(s).UndoExpiry(ctx, dryRun, warn, done)
	})
}

// catalogCheckTimeout bounds how long `check` asks about all of a sink's tables.
const catalogCheckTimeout = time.Minute

func checkTables(ctx context.Context, sink outputs.FileSink, topics []string, offline bool) []config.Finding {
	ctx, cancel := context.WithTimeout(ctx, catalogCheckTimeout)
	defer cancel()
	return tablesOf(sink).Check(ctx, topics, offline)
}

func anySink(tables.Settings) bool { return true }

// eachFileSink works on the sinks that have a name, or on all, and that fit. The words describe those.
func (a *Agent) eachFileSink(name, words string, fits func(tables.Settings) bool, work func(s outputs.FileSink, warn func(error)) error) error {
	named, err := outputs.Named(a.outputs, name)
	if err != nil {
		return err
	}
	var failures []error
	for _, o := range named {
		for _, sink := range o.FileSinks() {
			if (name == "" || strings.EqualFold(name, o.Name) || strings.EqualFold(name, sink.Name)) && fits(tableSettings(sink)) {
				failures = append(failures, work(sink, func(err error) { o.Metrics.Log.Warn().Msg(err.Error()) }))
			}
		}
	}
	if len(failures) == 0 {
		return config.UsageError(fmt.Sprintf("there is no hdfs or file sink%s to work on; give it the workers' configuration", words))
	}
	return errors.Join(failures...)
}
