package inspect

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"sluice/bridge/config"
	"sluice/bridge/flume/wire"
	"sluice/bridge/outputs"
	"sluice/sinks/deadletter"
	"sluice/sinks/ledger"
	"sluice/sinks/rootdir"
)

// DeadOptions say which dead letters are wanted. The zero value takes all.
type DeadOptions struct {
	Sink         string    // a sink or a group
	Since, Until time.Time // of Kafka's timestamps
	Reason       string    // a part of the letter's reason, or of its DeadReason, in any letter case
}

func (o DeadOptions) takes(l deadletter.Letter) bool {
	if at := l.Record.Timestamp; at.Before(o.Since) || !o.Until.IsZero() && !at.Before(o.Until) {
		return false
	}
	has := func(reason string) bool { return strings.Contains(strings.ToLower(reason), strings.ToLower(o.Reason)) }
	return has(l.Reason) || has(generalReason(l.Reason))
}

// Dead shows the letters that wait for a replay, until show returns an error. It does not use Kafka.
// A sink or a file that cannot be read does not stop the others.
func Dead(ctx context.Context, all []*outputs.Output, opts DeadOptions, show func(Event) error) error {
	named, err := outputs.Named(all, opts.Sink)
	if err != nil {
		return err
	}
	var failures []error
	var stopped error
	for _, o := range named {
		for _, sink := range o.FileSinks() {
			if !isChosen(opts.Sink, o, sink.Name) {
				continue
			}
			err := ledger.EachDeadLetter(ctx, sink.Root, o.GroupID, func(file rootdir.DeadFile, l deadletter.Letter) error {
				if !opts.takes(l) {
					return nil
				} else if o.Encoding == wire.Encoding {
					l.Record = unwrapped(l.Record)
				}
				stopped = show(Event{Record: l.Record, Sink: sink.Name, Dead: l.Reason, File: sink.Root.URL(string(file))})
				return stopped
			})
			if stopped != nil {
				return stopped
			} else if err != nil {
				err = fmt.Errorf("the dead letters of %s: %w", sink.Name, err)
			}
			failures = append(failures, err)
		}
	}
	if len(failures) == 0 {
		return config.UsageError("only an hdfs or a file sink has dead letters, and there is none; give the workers' configuration")
	}
	return errors.Join(failures...)
}
