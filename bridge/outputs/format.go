package outputs

import (
	"errors"
	"strings"

	"sluice/bridge/config"
	"sluice/sinks/format"
)

// Format is the settings that say what is inside a sink's files.
type Format struct {
	FormatName        string `env:"FORMAT" default:"text" oneof:"text,json,sequence,avro,parquet" desc:"The kind of data file. An Iceberg table has parquet."`
	Codec             string `env:"CODEC" default:"none" oneof:"none,gzip,deflate,zstd,snappy,lz4" desc:"The compression of data files. Avro has no lz4."`
	Schema            string `env:"SCHEMA" desc:"A file that holds an Avro schema. With it, avro and parquet store bodies as typed columns, and a body that does not fit is a dead letter. With EVOLVE it gives the first columns."`
	UnknownFields     string `env:"UNKNOWN_FIELDS" default:"dead_letter" oneof:"dead_letter,ignore" desc:"What to do with a body that has a field which SCHEMA lacks. With ignore, that field is not stored."`
	ParquetTimestamps string `env:"PARQUET_TIMESTAMPS" default:"int64" oneof:"int64,int96" desc:"How parquet stores timestamps. Hive 2 and 3 read only int96, and Spark needs it for nanoseconds. With int96, times of day are plain numbers, since Spark has no type for them."`
	SequenceValue     string `env:"SEQUENCE_VALUE" default:"writable" oneof:"writable,text" desc:"The class of a sequence file's values: BytesWritable or Text, as with Flume's writeFormat."`

	schemaText string // Schema's content, once options has read it
	hasTable   bool   // an Iceberg table, whose columns may stand for a schema
}

// options reads the schema's file. It reports false after a problem. Memory is the
// bytes that the format may hold for all the files that are being uploaded.
func (f *Format) options(s *config.Scope, memory int64) (o format.Options, ok bool) {
	if f.UnknownFields == "ignore" && f.Schema == "" && !f.hasTable {
		s.Warn("UNKNOWN_FIELDS", "has no effect without "+s.Key("SCHEMA"))
	}
	if f.SequenceValue == "text" && f.FormatName != "sequence" {
		s.Warn("SEQUENCE_VALUE", "has no effect unless "+s.Key("FORMAT")+" is sequence")
	}
	if f.ParquetTimestamps == "int96" && f.FormatName != "parquet" {
		s.Warn("PARQUET_TIMESTAMPS", "has no effect unless "+s.Key("FORMAT")+" is parquet")
	}
	schema, err := f.readSchema()
	if err != nil {
		s.Problem("SCHEMA", err.Error())
		return o, false
	}
	f.schemaText = schema
	return format.Options{
		Name: f.FormatName, Codec: f.Codec, Schema: schema, IgnoreUnknown: f.UnknownFields == "ignore",
		TextValues: f.SequenceValue == "text", Int96: f.ParquetTimestamps == "int96", Memory: memory,
	}, !s.Failed("FORMAT") // the other settings cannot be judged against its default
}

// build returns nil after reporting a problem.
func (f *Format) build(s *config.Scope, memory int64) format.Format {
	options, ok := f.options(s, memory)
	if !ok {
		return nil
	}
	built, err := format.New(options)
	reportOption(s, err)
	return built
}

// reportOption reports an error of package format on the variable at fault.
func reportOption(s *config.Scope, err error) {
	if wrong, ok := errors.AsType[*format.OptionError](err); ok {
		s.Problem(map[string]string{"Name": "FORMAT", "Codec": "CODEC", "Schema": "SCHEMA"}[wrong.Field], wrong.Error())
	}
}

// hasColumns reports whether the format can store a body's fields as columns.
func (f *Format) hasColumns() bool { return f.FormatName == "avro" || f.FormatName == "parquet" }

func (f *Format) readSchema() (string, error) {
	if f.Schema == "" {
		return "", nil
	}
	if strings.HasPrefix(f.Schema, "{") {
		return "", errors.New("is the schema itself; save it in a file, and name that file here")
	}
	text, err := config.ReadText(f.Schema)
	if text = strings.TrimSpace(text); err == nil && text == "" {
		err = errors.New("names an empty file")
	}
	return text, err
}
