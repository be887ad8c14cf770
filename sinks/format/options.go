package format

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/internal/schema"
)

// Options choose a format. The zero value is plain text.
type Options struct {
	Name  string // text, json, sequence, avro or parquet
	Codec string // none, gzip, deflate, zstd, snappy or lz4

	// Schema is the text of an Avro schema. With it, avro and parquet store
	// JSON bodies as typed columns.
	Schema string
	// IgnoreUnknown drops the fields of a body that Schema lacks. Without it,
	// such a record is refused.
	IgnoreUnknown bool

	// TextValues gives a sequence file values of Hadoop's class Text, and not BytesWritable.
	TextValues bool

	// Int96 makes parquet store timestamps as INT96 and times of day as plain
	// numbers, which Hive before version 4 and Spark need.
	Int96 bool

	// Memory is the bytes that all running Assemble calls may hold together;
	// further calls wait. One call always runs, in the least that it needs.
	Memory int64
}

var codecNames = []string{"none", "gzip", "deflate", "zstd", "snappy", "lz4"}

// OptionError is a mistake in one field of Options.
type OptionError struct {
	Field string
	Err   error
}

func (e *OptionError) Error() string { return e.Err.Error() }
func (e *OptionError) Unwrap() error { return e.Err }

// New returns the format that the options describe, or an *OptionError.
func New(o Options) (Format, error) {
	o.Name, o.Codec = cmp.Or(o.Name, "text"), cmp.Or(o.Codec, "none")
	switch {
	case !slices.Contains(codecNames, o.Codec):
		return nil, &OptionError{"Codec", fmt.Errorf("%q is not a codec", o.Codec)}
	case o.Name == "avro" && o.Codec == "lz4":
		return nil, &OptionError{"Codec", errors.New("lz4 is not one of Avro's codecs; use snappy, zstd or deflate")}
	case o.Name == "avro" || o.Name == "parquet":
		return newTyped(o)
	case o.Schema != "":
		return nil, &OptionError{"Schema", fmt.Errorf("has no effect on the format %s; choose avro or parquet, or unset it", o.Name)}
	case o.Name == "text":
		return &text{lines{".txt", newHadoopCodec(o.Codec)}}, nil
	case o.Name == "json":
		return &jsonLines{lines{".json", newHadoopCodec(o.Codec)}}, nil
	case o.Name == "sequence":
		return newSequence(o.TextValues, newHadoopCodec(o.Codec)), nil
	}
	return nil, &OptionError{"Name", fmt.Errorf("%q is not a format", o.Name)}
}

// PlainSchema returns the Avro schema of avro or parquet where the options have none.
func PlainSchema(name string) string {
	if name == "avro" {
		return flumeEvent
	}
	return envelope
}

// newTyped makes one of the formats whose rows have an Avro schema.
func newTyped(o Options) (Format, error) {
	text, rows := cmp.Or(o.Schema, PlainSchema(o.Name)), appendEnvelope
	if o.Name == "avro" {
		rows = appendFlumeEvent
	}
	root, err := schema.Parse(text)
	if err != nil {
		return nil, &OptionError{"Schema", err}
	}
	if o.Schema != "" {
		encoder := schema.NewEncoder(root, o.IgnoreUnknown)
		rows = func(rows []byte, r *kgo.Record) ([]byte, error) { return encoder.Append(rows, r.Value) }
	}
	if o.Name == "avro" {
		return newAvroCodec(o.Codec).newFormat(text, rows), nil
	}
	return newParquetSink(o).newFormat(root, rows), nil
}
