package outputs

import (
	"cmp"
	"strings"

	"sluice/bridge/config"
	"sluice/internal/logline"
	"sluice/internal/rows"
	"sluice/internal/timelayout"
	"sluice/internal/value"
	"sluice/sinks/layout"
)

// Parsing is the settings that say how a body becomes a row.
type Parsing struct {
	Parse         string            `env:"PARSE" oneof:"json,registry,combined,container,logfmt,regex" desc:"How a body is read. Unset, it is json where SCHEMA, EVOLVE, TIME_FIELD or a field in PATH needs it. A body that does not parse is a dead letter."`
	ParsePattern  string            `env:"PARSE_PATTERN" desc:"The regular expression of PARSE=regex. Each named group, such as (?P<level>\\w+), is a field."`
	Evolve        bool              `env:"EVOLVE" default:"false" desc:"Adds a column for each new field, in avro and parquet. A value that fits no column goes into sluice_rescued. Always so with PARSE=registry."`
	TimeField     string            `env:"TIME_FIELD" desc:"The field with the record's own time, which then places it. A dot leads into an object. Unset, it is time with PARSE=combined or container."`
	TimeLayout    timelayout.Layout `env:"TIME_LAYOUT" desc:"How that time is written: iso8601, clf, unix, unix_ms, unix_us, unix_ns, or strftime escapes such as %d.%m.%Y %H:%M:%S. Unset, it is ISO 8601 or a count of 10, 13, 16 or 19 digits since 1970."`
	RecordColumns config.List       `env:"RECORD_COLUMNS" desc:"What else of the Kafka record becomes columns beside the body's: topic, partition, offset, timestamp, key, headers, and header:NAME for one header."`
	Registry
}

// parsesAhead reports whether a body must be parsed before its place and its format are known. SCHEMA alone needs no more than the format does.
func (p *Parsing) parsesAhead(l *layout.Layout) bool {
	return p.Parse != "" && p.Parse != "json" || p.Evolve || p.TimeField != "" || len(p.RecordColumns) > 0 || l != nil && len(l.Fields()) > 0
}

// reportUnused reports the settings that belong to another PARSE.
func (p *Parsing) reportUnused(s *config.Scope) {
	if p.ParsePattern != "" && p.Parse != "regex" {
		s.Problem("PARSE_PATTERN", "has no effect unless "+s.Key("PARSE")+" is regex")
	}
	if len(p.RegistryURL) > 0 && p.Parse != "registry" {
		s.Problem("REGISTRY_URL", "has no effect unless "+s.Key("PARSE")+" is registry")
	}
	if s.IsSet("TIME_LAYOUT") && p.TimeField == "" {
		s.Warn("TIME_LAYOUT", "has no effect without "+s.Key("TIME_FIELD"))
	}
}

// setParser fills in how bodies are read, and returns the names of their fields if all have the same.
func (p *Parsing) setParser(s *config.Scope, cfg *rows.Config) (fields []string, ok bool) {
	cfg.Time.Name = strings.TrimSpace(p.TimeField)
	if s.IsSet("TIME_LAYOUT") {
		cfg.Time.Layout = &p.TimeLayout
	}
	switch p.Parse {
	case "registry":
		cfg.Registry = p.newRegistryClient(s)
		return nil, cfg.Registry != nil
	case "combined":
		cfg.Parse, cfg.Time.Name = logline.Combined, cmp.Or(cfg.Time.Name, "time")
		return fieldsOf(logline.CombinedSchema), true
	case "container":
		cfg.ParseRecord, cfg.Time.Name = logline.Container, cmp.Or(cfg.Time.Name, "time")
		return fieldsOf(logline.ContainerSchema), true
	case "logfmt":
		cfg.Parse = logline.Logfmt
	case "regex":
		if p.ParsePattern == "" {
			s.Problem("PARSE_PATTERN", "is required when "+s.Key("PARSE")+" is regex; give each field a named group, such as (?P<level>\\w+)")
			return nil, false
		}
		pattern, err := logline.NewPattern(p.ParsePattern)
		if err != nil {
			s.Problem("PARSE_PATTERN", err.Error())
			return nil, false
		}
		cfg.Parse = pattern.Parse
		return pattern.Names(), true
	default:
		cfg.Parse, cfg.FromJSON = (*value.Tree).ParseJSON, true
	}
	return nil, !s.Failed("PARSE")
}
