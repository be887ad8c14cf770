package outputs

import (
	"errors"
	"strings"
	"testing"

	"sluice/bridge/config"
)

// contentOnly reads a file sink's settings, and builds its format and its mapper.
type contentOnly struct {
	fileSink
	description string
}

func (c *contentOnly) Validate(s *config.Scope) {
	if _, mapper := c.buildContent(s, 1<<20, c.Layout.build(s, c.Path), destination{}, nil); mapper != nil {
		c.description = mapper.Describe()
	}
}

func TestParsingSettings(t *testing.T) {
	const (
		groups   = `PARSE_PATTERN=(?P<a>\d+) (?P<b>.*)`
		registry = "REGISTRY_URL=http://localhost:8081"
	)
	field := func(text string) string { return schemaFile(t, `{"type":"record","name":"R","fields":[`+text+`]}`) }
	for _, c := range []struct {
		settings []string
		want     string // in the description, or else the first problem or warning
	}{
		{[]string{"FORMAT=parquet", "PARSE=json", schemaFile(t, windowsSchema)}, ""},
		{[]string{"TIME_FIELD= ts "}, `stores it untouched; a record's time is its field "ts"`},
		{[]string{"FORMAT=parquet", "PATH=/a/%[field:x]"}, "stores it untouched"},
		{[]string{"FORMAT=json", "PARSE=combined"}, `stores it untouched; a record's time is its field "time"`},
		{[]string{"FORMAT=parquet", "PARSE= Combined", "RECORD_COLUMNS=offset, header:host"}, "a row of 14 columns"},
		{[]string{"FORMAT=parquet", "PARSE=container", "PATH=/a/%[field:namespace]/%Y"}, `a row of 7 columns; a record's time is its field "time"`},
		{[]string{"FORMAT=avro", "PARSE=regex", groups, "TIME_FIELD=a"}, "a row of 2 columns"},
		{[]string{"FORMAT=avro", "PARSE=regex", groups, schemaFile(t, windowsSchema), "UNKNOWN_FIELDS=ignore"}, "a row of 1 columns"},
		{[]string{"FORMAT=avro", "PARSE=logfmt", "EVOLVE=true"}, "one schema for all its topics"},
		{[]string{"FORMAT=parquet", "PARSE=registry", registry, "PATH=/a/%[topic]/%H"}, "a schema for each topic"},
		{[]string{"FORMAT=parquet", "EVOLVE=true", "FILE_PREFIX=%[topic]-"}, "one schema for all its topics"},
		{[]string{"FORMAT=json", "PARSE=registry", registry}, "a line of JSON"},

		{[]string{"EVOLVE=true"}, "FORMAT: text holds no columns"},
		{[]string{"PARSE=registry", registry}, "FORMAT: text holds no columns"},
		{[]string{"FORMAT=avro", "PARSE=registry"}, "REGISTRY_URL: is required"},
		{[]string{"FORMAT=avro", registry}, "REGISTRY_URL: has no effect"},
		{[]string{"FORMAT=avro", "PARSE=registry", registry, "EVOLVE=false"}, "EVOLVE: cannot be false"},
		{[]string{"FORMAT=avro", "PARSE=registry", registry, schemaFile(t, windowsSchema)}, "SCHEMA: cannot be used"},
		{[]string{"PARSE=regex"}, "PARSE_PATTERN: is required"},
		{[]string{"PARSE=regex", "PARSE_PATTERN=(a"}, "PARSE_PATTERN: "},
		{[]string{groups}, "PARSE_PATTERN: has no effect"},
		{[]string{"PARSE=regex", groups, "TIME_FIELD=c"}, `TIME_FIELD: names the field "c", and the only ones are a, b`},
		{[]string{"PARSE=combined", "PATH=/a/%[field:host]"}, `PATH: names the field "host"`},
		{[]string{"FORMAT=avro", "PARSE=regex", groups, schemaFile(t, windowsSchema)}, `SCHEMA: lacks the field "b"`},
		{[]string{"TIME_FIELD=ts", schemaFile(t, windowsSchema)}, "SCHEMA: has no effect on the format text"},
		{[]string{"TIME_FIELD=ts", "TIME_LAYOUT=yyyy-MM-dd"}, "TIME_LAYOUT: "},
		{[]string{"FORMAT=parquet", "RECORD_COLUMNS=offset"}, "RECORD_COLUMNS: needs the body's columns"},
		{[]string{"FORMAT=avro", "RECORD_COLUMNS=offset", field(`{"name":"Kafka_Offset","type":"int"}`)}, "SCHEMA: has a column kafka_offset already"},
		{[]string{"FORMAT=avro", "EVOLVE=true", field(`{"name":"a","type":"int","aliases":["b"]}`)}, "SCHEMA: the field a has an alias"},
		{[]string{"FORMAT=avro", "EVOLVE=true", field(`{"name":"a","type":"int","default":0}`)}, "SCHEMA: the field a has a default"},
		{[]string{"FORMAT=avro", "CODEC=lz4", "EVOLVE=true"}, "CODEC: lz4 is not"},

		{[]string{"FORMAT=parquet", "PARSE=logfmt"}, "PARSE: gives no columns"},
		{[]string{"PARSE=json"}, "PARSE: has no effect"},
		{[]string{"TIME_LAYOUT=unix"}, "TIME_LAYOUT: has no effect"},
	} {
		t.Run(c.want, func(t *testing.T) {
			for _, setting := range append([]string{"PATH=/a/%H"}, c.settings...) {
				name, value, _ := strings.Cut(setting, "=")
				t.Setenv("SLUICE_SINK_A_"+name, value)
			}
			reader, read := config.NewReader(), new(contentOnly)
			reader.Read("SLUICE_SINK_A", read)
			warnings, err := reader.Finish()
			problems, _ := errors.AsType[config.Problems](err)
			got := read.description
			if all := append(problems, warnings...); len(all) > 0 {
				got = all[0].Variable + ": " + all[0].Message
			}
			if !strings.Contains(got, c.want) || c.want == "" && got != "" {
				t.Errorf("%q: got %q", c.settings, got)
			}
		})
	}
}
