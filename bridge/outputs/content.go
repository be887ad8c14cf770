package outputs

import (
	"fmt"
	"slices"
	"strings"

	"sluice/bridge/config"
	"sluice/internal/logline"
	"sluice/internal/rows"
	"sluice/internal/schema"
	"sluice/sinks/format"
	"sluice/sinks/layout"
	"sluice/sinks/rootdir"
)

// buildContent puts together the settings of the format and of parsing. The format is nil after a
// problem, and the mapper is nil if the format does all the parsing. The layout may be nil after a problem.
// Tables is nil except for Iceberg.
func (f *fileSink) buildContent(s *config.Scope, memory int64, l *layout.Layout, to destination, tables rows.Tables) (format.Format, *rows.Mapper) {
	f.Parsing.reportUnused(s)
	if tables == nil && !f.parsesAhead(l) {
		if f.Parse != "" && f.Schema == "" {
			s.Warn("PARSE", "has no effect without "+s.Key("SCHEMA")+", EVOLVE, TIME_FIELD or a field in PATH")
		}
		return f.Format.build(s, memory), nil
	}
	cfg := rows.Config{Time: rows.TimeField{Zone: f.TimeZone.Location}, TimeType: "timestamp-micros"}
	if f.FormatName == "avro" {
		cfg.TimeType = "timestamp-millis" // Hive's reader of Avro knows no other
	}
	options, formatOK := f.options(s, memory)
	fields, parserOK := f.setParser(s, &cfg)
	if !formatOK || !parserOK || l == nil {
		return nil, nil
	}
	cfg.PathFields, cfg.IgnoreUnknown = l.Fields(), options.IgnoreUnknown
	cfg.Root, cfg.PerTopic, cfg.Reserved = rootdir.New(to.fs, to.address, l.Root()), l.SplitsByTopic(), f.partitionKeys(l)
	setContent := f.setContent
	if tables != nil {
		cfg.Table, cfg.Reserved, setContent = tables, nil, f.setTableContent
	}
	if !setContent(s, &cfg, options.Schema, fields) || !setFormat(s, &cfg, options) {
		return nil, nil
	}
	checkFields(s, &cfg, fields)
	mapper, err := rows.New(cfg)
	if err != nil {
		s.Problem("SCHEMA", err.Error()+"; rename it, or take it out of "+s.Key("RECORD_COLUMNS"))
		return nil, nil
	}
	return mapper.Format(), mapper
}

// setContent decides what is stored of a record. Fields are those of every body, if the parser knows them.
func (f *fileSink) setContent(s *config.Scope, cfg *rows.Config, schemaText string, fields []string) (ok bool) {
	var err error
	if cfg.RecordColumns, err = rows.ParseRecordColumns(f.RecordColumns); err != nil {
		s.Problem("RECORD_COLUMNS", err.Error())
		return false
	}
	switch isRegistry := cfg.Registry != nil; {
	case isRegistry && schemaText != "":
		s.Problem("SCHEMA", "cannot be used with PARSE=registry, where the registry's schemas give the columns; unset it")
		return false
	case isRegistry && s.IsSet("EVOLVE") && !f.Evolve:
		s.Problem("EVOLVE", "cannot be false with PARSE=registry, where each new schema adds its columns; unset it")
		return false
	case isRegistry && f.FormatName == "json":
		cfg.Content = rows.JSONLines
	case (isRegistry || f.Evolve) && !f.hasColumns():
		s.Problem("FORMAT", fmt.Sprintf("%s holds no columns, which EVOLVE and PARSE=registry make; choose parquet or avro, or json for a registry's records", f.FormatName))
		return false
	case isRegistry || f.Evolve:
		cfg.Content = rows.GrowingColumns
	case f.hasColumns() && (schemaText != "" || fields != nil):
		cfg.Content = rows.FixedColumns
	case len(cfg.RecordColumns) > 0:
		s.Problem("RECORD_COLUMNS", "needs the body's columns beside it, in parquet or avro with SCHEMA or EVOLVE. Without those two, parquet and json have all of a record already")
		return false
	case f.hasColumns() && f.Parse != "":
		s.Warn("PARSE", "gives no columns without "+s.Key("SCHEMA")+" or EVOLVE=true, so the files hold whole records")
	}
	if cfg.Content == rows.WholeRecords || cfg.Content == rows.JSONLines {
		return true
	}
	if cfg.Content == rows.GrowingColumns && cfg.IgnoreUnknown && schemaText != "" {
		s.Warn("UNKNOWN_FIELDS", "has no effect with EVOLVE, which adds a column for an unknown field")
	}
	if cfg.Declared, err = f.declaredColumns(cfg, schemaText, fields); err != nil {
		s.Problem("SCHEMA", err.Error())
	}
	return err == nil
}

// declaredColumns returns the columns that are known before any record.
func (f *fileSink) declaredColumns(cfg *rows.Config, schemaText string, fields []string) (declared schema.Schema, err error) {
	switch {
	case schemaText != "":
		declared.Text = schemaText
	case f.Parse == "combined":
		declared.Text = logline.CombinedSchema
	case f.Parse == "container":
		declared.Text = logline.ContainerSchema
	case cfg.Content == rows.FixedColumns:
		return rows.TextColumns(fields, cfg.Time.Name, cfg.TimeType)
	default:
		return declared, nil
	}
	if declared.Root, err = schema.Parse(declared.Text); err == nil && cfg.Content == rows.GrowingColumns {
		err = declared.Root.CanGrow()
	}
	return declared, err
}

func setFormat(s *config.Scope, cfg *rows.Config, options format.Options) (ok bool) {
	var err error
	if cfg.Content == rows.WholeRecords {
		cfg.Format, err = format.New(options)
	} else {
		cfg.NewFormat, err = format.NewForRows(options)
	}
	reportOption(s, err)
	return err == nil
}

// checkFields refuses settings under which no body could be stored as meant, where all bodies have the same fields.
func checkFields(s *config.Scope, cfg *rows.Config, fields []string) {
	if fields == nil {
		return
	}
	missing := func(name string) string {
		return fmt.Sprintf("names the field %q, and the only ones are %s", name, strings.Join(fields, ", "))
	}
	if name := cfg.Time.Name; name != "" && !slices.Contains(fields, name) {
		s.Problem("TIME_FIELD", missing(name))
	}
	for _, name := range cfg.PathFields {
		if !slices.Contains(fields, name) {
			s.Problem("PATH", missing(name))
		}
	}
	if cfg.Content != rows.FixedColumns || cfg.IgnoreUnknown {
		return
	}
	for _, name := range fields {
		// Most access logs have no more fields at the end, and then need no column for them.
		if isOptional := name == "extra" && !s.IsSet("PARSE_PATTERN"); !isOptional && !cfg.Declared.Root.HasField(name) {
			s.Problem("SCHEMA", fmt.Sprintf("lacks the field %q, which every record has; add it, or set UNKNOWN_FIELDS=ignore", name))
		}
	}
}

// partitionKeys returns the keys of the path's levels, apart from those that hold the field of the same name.
// A table shows the level's value under such a key, so a column of that name would be hidden.
func (f *fileSink) partitionKeys(l *layout.Layout) []string {
	keys := slices.Clone([]string(f.TableKeys))
	for _, level := range l.Levels("") {
		keys = append(keys, level.Key)
	}
	return slices.DeleteFunc(keys, func(key string) bool { return key == "" || slices.Contains(l.Fields(), key) })
}

// fieldsOf returns the names in a parser's own schema.
func fieldsOf(builtIn string) (names []string) {
	root, _ := schema.Parse(builtIn) // a constant that parses
	for _, f := range root.Fields {
		names = append(names, f.Name)
	}
	return names
}
