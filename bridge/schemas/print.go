package schemas

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"sluice/bridge/config"
	"sluice/bridge/tables"
	"sluice/internal/hivetable"
	"sluice/internal/schema"
)

// fieldPerLine writes a record's schema with a line for each of its fields.
func fieldPerLine(text string) (string, error) {
	var compact bytes.Buffer
	var record map[string]json.RawMessage
	var fields []json.RawMessage
	err := json.Compact(&compact, []byte(text))
	if err == nil {
		err = json.Unmarshal(compact.Bytes(), &record)
	}
	if err == nil {
		err = json.Unmarshal(record["fields"], &fields)
	}
	if err != nil {
		return "", fmt.Errorf("the schema does not list its fields at its top: %w", err)
	}
	out := []byte(`{"type":"record",`)
	for _, key := range slices.Sorted(maps.Keys(record)) {
		if key != "type" && key != "fields" {
			quoted, _ := json.Marshal(key) // no string fails
			out = fmt.Appendf(out, "%s:%s,", quoted, record[key])
		}
	}
	separator := `"fields":[`
	for _, f := range fields {
		out, separator = fmt.Appendf(out, "%s\n  %s", separator, f), ","
	}
	return string(out) + "]}", nil
}

// definition returns the statement that creates a table over the sink's files.
func (r *request) definition(s schema.Schema) (string, error) {
	if r.sink.Iceberg != nil {
		return "", config.UsageError(r.sink.Name + " creates its Iceberg table itself, and no statement defines it; use --as avro for its columns")
	}
	files, name := hivetable.Files{Format: hivetable.Parquet, Schema: s}, cmp.Or(r.Topic, "logs")
	var err error
	if r.output == nil {
		r.Note("no sink is configured, so this is a table of Parquet files without partitions; add its LOCATION")
	} else if files, name, err = r.describe(s); err != nil {
		return "", err
	}
	name = strings.ToLower(schema.ColumnName(name))
	if t := r.sink.Tables; t.Table != "" {
		name = t.TableOf(r.Topic)
	}
	table, err := hivetable.New(cmp.Or(r.Table, name), files, hivetable.Engine(r.As))
	if err != nil {
		return "", err
	}
	for _, note := range table.Notes {
		r.Note(note)
	}
	return table.SQL(), nil
}

// describe returns the files of the sink's table, and the topic or the sink that it is named after.
func (r *request) describe(s schema.Schema) (files hivetable.Files, name string, err error) {
	t, topic := r.sink.Tables, r.Topic
	if t.Table != "" && !t.PerTopic() {
		topic = t.OnlyTopic // as in the table that the keeper makes
	}
	if name = r.sink.Name; tables.Locate(r.sink.Layout, topic).OfTopic {
		name = topic
	} else if perTopic := r.sink.Rows != nil && r.sink.Rows.PerTopic(); r.Topic == "" && (perTopic || t.PerTopic()) {
		return files, "", config.UsageError("each topic of " + r.sink.Name + " has its own table; name one with --topic")
	} else if perTopic {
		r.Note("the location holds other topics too, whose columns differ; add only this topic's partitions, or put %[topic] first in " + r.sink.PathVariable())
	}
	if r.sink.ListsNameNodes() {
		r.Note("Hadoop takes no list of NameNodes, so the location is on the engine's default file system; put the name service there if that is another")
	}
	return r.sink.Files(topic, s), name, nil
}
