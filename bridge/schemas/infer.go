package schemas

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rs/zerolog"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/bridge/config"
	"sluice/bridge/internal/survey"
	"sluice/bridge/kafka"
	"sluice/internal/rows"
	"sluice/internal/schema"
	"sluice/internal/value"
)

// infer returns the schema that the sink would record for a sample. Where it records none, that is one to set as SCHEMA.
func (r *request) infer(ctx context.Context, cluster *kafka.Cluster, log zerolog.Logger) (schema.Schema, error) {
	if err := r.checkInference(); err != nil {
		return schema.Schema{}, err
	}
	mapper, err := r.mapper()
	if err != nil {
		return schema.Schema{}, err
	}
	s, err := r.readSample(ctx, cluster, log)
	if err != nil {
		return schema.Schema{}, err
	}
	inference := mapper.NewInference()
	found, err := r.grow(ctx, inference, s)
	if err == nil && r.sink.Content() == rows.GrowingColumns && r.As != "avro" {
		r.Note("the sink may meet other values first; once it has stored some, print its recorded table")
	}
	if err != nil || r.followsBodies() {
		return found, err
	}
	if found, err = r.fit(ctx, inference, s, withoutLast(found.Root, mapper.Added())); err != nil || r.As == "avro" {
		return found, err // the sink adds RECORD_COLUMNS to a SCHEMA itself
	}
	if r.output != nil {
		r.Note("the files have these columns once " + r.sink.Name + " has the same schema, from --as avro, as its SCHEMA")
	}
	return schema.Join(found, mapper.Added())
}

// followsBodies reports whether the sink's files take their fields from the bodies, with no SCHEMA to hold them to.
func (r *request) followsBodies() bool {
	return r.sink.Content() == rows.GrowingColumns || r.sink.Content() == rows.JSONLines
}

func (r *request) checkInference() error {
	switch name := r.formatName(); {
	case r.Lines != nil && r.sink.Rows != nil && r.sink.Rows.Registry() != nil:
		return config.UsageError(r.sink.Name + " has PARSE=registry, whose records are not lines; use --infer in place of the file")
	case r.Lines == nil && r.Topic == "":
		return config.UsageError("name the topic to read with --topic")
	case r.As != "avro" && name != "avro" && name != "parquet" && !r.followsBodies():
		return config.UsageError(fmt.Sprintf("%s has FORMAT=%s, whose files hold no inferred columns; choose parquet or avro there, or use --as avro", r.sink.Name, name))
	}
	return nil
}

// mapper returns the sink's, or else one that only parses JSON.
func (r *request) mapper() (*rows.Mapper, error) {
	if r.sink.Rows != nil {
		return r.sink.Rows, nil
	}
	declared, err := r.sink.DeclaredSchema()
	if err != nil {
		return nil, err
	}
	return rows.New(rows.Config{Parse: (*value.Tree).ParseJSON, FromJSON: true, Declared: declared})
}

func (r *request) readSample(ctx context.Context, cluster *kafka.Cluster, log zerolog.Logger) (*sample, error) {
	if r.Lines != nil {
		return r.readLines()
	}
	client, err := survey.NewClient(cluster, log)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	return r.readTopic(ctx, client)
}

func (b body) record() *kgo.Record {
	return &kgo.Record{Value: b.value, Timestamp: time.UnixMilli(b.millis)}
}

// grow adds every body's columns, as EVOLVE does, and takes those that do not parse out of the sample.
func (r *request) grow(ctx context.Context, inference *rows.Inference, s *sample) (schema.Schema, error) {
	total, parsed := len(s.bodies)+s.refused.count, s.bodies[:0]
	for _, b := range s.bodies {
		switch reason, err := inference.Add(ctx, b.record()); {
		case err != nil || ctx.Err() != nil:
			return schema.Schema{}, errors.Join(err, ctx.Err())
		case reason != nil:
			s.refused.add(b, reason)
		default:
			parsed = append(parsed, b)
		}
	}
	if s.bodies = parsed; len(parsed) == 0 {
		hint := ""
		if r.Lines != nil && r.sink.Rows == nil {
			hint = ". Each line must be one whole JSON object and end in LF or CRLF; `jq -c` joins an object's lines. For other logs, configure a sink with PARSE"
		}
		return schema.Schema{}, fmt.Errorf("none of the %d %s parses; the first is %s%s", total, s.unit, s.refused.first, hint)
	} else if s.refused.count > 0 {
		r.Note(fmt.Sprintf("%d of %d %s did not parse, and added no column; the first is %s", s.refused.count, total, s.unit, s.refused.first))
	}
	found, err := inference.Schema()
	if errors.Is(err, rows.ErrNoSchema) {
		return found, fmt.Errorf("no field of the %d %s has a value, so there is no type to infer", len(parsed), s.unit)
	}
	return found, err
}

// withoutLast takes the columns that a sink adds off the end of a record.
func withoutLast(record *schema.Type, added schema.Schema) *schema.Type {
	if added.Root == nil {
		return record
	}
	body := &schema.Type{Kind: schema.Record, Fields: record.Fields[:len(record.Fields)-len(added.Root.Fields)]}
	body.Columns = record.Columns - added.Root.Columns
	return body
}
