package outputs

import (
	"context"
	"strings"

	"sluice/bridge/tables"
	"sluice/internal/hivetable"
	"sluice/internal/rows"
	"sluice/internal/schema"
	"sluice/sinks/format"
)

// Content returns what the sink stores of a record.
func (s FileSink) Content() rows.Content {
	switch {
	case s.Rows != nil:
		return s.Rows.Content()
	case s.Format.Schema != "":
		return rows.FixedColumns
	}
	return rows.WholeRecords
}

// Schema returns the columns of a topic's new files, or rows.ErrNoSchema. It changes nothing.
func (s FileSink) Schema(ctx context.Context, topic string) (schema.Schema, error) {
	switch {
	case s.Content() == rows.WholeRecords:
		return plainSchema(s.Format.FormatName)
	case s.Rows == nil:
		return s.DeclaredSchema()
	}
	return s.Rows.Schema(ctx, topic)
}

// DeclaredSchema returns SCHEMA as it was when the sink was opened, or the zero Schema.
func (s FileSink) DeclaredSchema() (schema.Schema, error) {
	if s.Format.schemaText == "" {
		return schema.Schema{}, nil
	}
	return schema.Read(s.Format.schemaText)
}

// plainSchema returns the columns of files that hold whole records.
func plainSchema(formatName string) (schema.Schema, error) {
	switch formatName {
	case "avro", "parquet":
		return schema.Read(format.PlainSchema(formatName))
	case "json": // as Parquet's, with a number for the time
		s, err := schema.Read(format.PlainSchema("parquet"))
		if err != nil {
			return s, err
		}
		for _, f := range s.Root.Fields {
			f.Type.Logical = ""
		}
		return schema.Read(s.Root.Text())
	}
	return schema.Read(`{"type":"record","name":"Line","fields":[{"name":"line","type":"string"}]}`)
}

// Files describes what a table with some columns is over: a topic's files or, with no topic, all.
func (s FileSink) Files(topic string, columns schema.Schema) hivetable.Files {
	at := tables.Locate(s.Layout, topic)
	files := hivetable.Files{
		Format: hivetable.Format(s.Format.FormatName), Int96: s.Format.ParquetTimestamps == "int96", Schema: columns,
		Location: s.Root.URL(at.Dir), Levels: at.Levels, Keys: s.Tables.TableKeys,
	}
	if s.ListsNameNodes() {
		files.Location = "hdfs://" + s.Root.Path(at.Dir)
	}
	return files
}

// ListsNameNodes reports whether the path has several, which Hadoop does not take. A table's location then names none.
func (s FileSink) ListsNameNodes() bool {
	return strings.Contains(strings.TrimSuffix(s.Root.String(), s.Root.Path(".")), ",")
}

func (s FileSink) storedFiles(ctx context.Context, topic string) (hivetable.Files, error) {
	columns, err := s.Schema(ctx, topic)
	return s.Files(topic, columns), err
}
