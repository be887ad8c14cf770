// Package schemas is `sluice schema`: it finds a sink's schema, or infers one from a file or a topic. It changes nothing.
package schemas

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/rs/zerolog"

	"sluice/bridge/config"
	"sluice/bridge/kafka"
	"sluice/bridge/outputs"
	"sluice/internal/rows"
	"sluice/internal/schema"
)

// Options say which schema is wanted, and how.
type Options struct {
	Sink  string // empty for the only one
	Topic string // empty for the only one, or for all that share a schema

	Lines   io.Reader // if not nil, the schema is inferred from these
	Infer   bool      // it is inferred from the topic's latest records
	Records int       // how many lines or records that reads; 0 for the default

	As    string // avro, hive or spark
	Table string // empty for the name of the topic or the sink

	// Note is told what the user should know beside the result.
	Note func(string)
}

// request is the options, and the sink that they choose.
type request struct {
	Options
	output *outputs.Output // nil if no sink is configured
	sink   outputs.FileSink
}

// Run returns the text of an Avro schema or of a table definition.
func Run(ctx context.Context, cluster *kafka.Cluster, log zerolog.Logger, all []*outputs.Output, opts Options) (string, error) {
	r := &request{Options: opts}
	if err := r.chooseSink(all); err != nil {
		return "", err
	}
	var found schema.Schema
	var err error
	if r.Lines != nil || r.Infer {
		found, err = r.infer(ctx, cluster, log)
	} else {
		found, err = r.stored(ctx)
	}
	switch {
	case err != nil:
		return "", err
	case r.As == "avro":
		return fieldPerLine(found.Text)
	}
	return r.definition(found)
}

// chooseSink takes the one that is named, or the only one that could be meant. Inference needs none.
func (r *request) chooseSink(all []*outputs.Output) error {
	named, err := outputs.Named(all, r.Sink)
	if err != nil {
		return err
	}
	var names []string
	for _, o := range named {
		for _, sink := range o.FileSinks() {
			isMeant := r.Sink == "" || strings.EqualFold(r.Sink, o.Name) || strings.EqualFold(r.Sink, sink.Name)
			if isMeant && (r.Topic == "" || o.Subscription().Has(r.Topic)) {
				r.output, r.sink, names = o, sink, append(names, sink.Name)
			}
		}
	}
	switch {
	case len(names) > 1:
		return config.UsageError(fmt.Sprintf("any of the sinks %s could be meant; name one with --sink", strings.Join(names, ", ")))
	case len(names) == 1:
		if r.Topic == "" && len(r.output.Topics) == 1 {
			r.Topic = r.output.Topics[0]
		}
	case r.Sink != "" && slices.ContainsFunc(named, (*outputs.Output).Stores):
		return config.UsageError(fmt.Sprintf("%s does not read topic %q", r.Sink, r.Topic))
	case r.Sink != "":
		return config.UsageError(r.Sink + " is a logger, which stores no files; name an hdfs or file sink")
	case r.Lines == nil && !r.Infer && r.Topic != "":
		return config.UsageError(fmt.Sprintf("no hdfs or file sink reads topic %q; add --infer to find a schema from its records", r.Topic))
	case r.Lines == nil && !r.Infer:
		return config.UsageError("no hdfs or file sink is configured; to infer a schema, give a FILE of JSON lines, or --infer and --topic")
	}
	return nil
}

// stored returns the schema that the sink's new files get.
func (r *request) stored(ctx context.Context) (schema.Schema, error) {
	switch {
	case r.sink.Content() == rows.JSONLines:
		return schema.Schema{}, config.UsageError(r.sink.Name + " writes a registry's records as JSON, and records no schema; add --infer to find one from the topic's latest records")
	case r.sink.Rows != nil && r.sink.Rows.PerTopic() && r.Topic == "":
		return schema.Schema{}, config.UsageError("each topic of " + r.sink.Name + " has its own schema; name one with --topic")
	}
	found, err := r.sink.Schema(ctx, r.Topic)
	if errors.Is(err, rows.ErrNoSchema) {
		err = fmt.Errorf("%s has recorded no schema in %s yet, which it does at a topic's first record; add --infer to find one from the topic's latest records", r.sink.Name, r.sink.Root)
	}
	return found, err
}

// formatName is that of the sink, or of a table for which there is none yet.
func (r *request) formatName() string { return cmp.Or(r.sink.Format.FormatName, "parquet") }
