// Package tables keeps a sink's directories as tables: registered in a Hive metastore, merged and expired.
//
// It has two steps of the sink's keeper, which run before and after that of the done markers,
// and the verbs that do the same work on demand. Package maintenance changes the files.
package tables

import (
	"fmt"
	"strings"
	"time"

	"sluice/bridge/config"
	"sluice/internal/hivetable"
	"sluice/internal/schema"
)

const topicEscape = "%[topic]"

// Settings are a sink's variables for its tables, its merges and its expiry.
type Settings struct {
	Table         string        `env:"TABLE" desc:"The table over the sink's files, as database.name, which sluice creates and keeps up to date in CATALOG. With %[topic] in it, each topic has its own."`
	TableFormat   string        `env:"TABLE_FORMAT" default:"hive" oneof:"hive,iceberg" desc:"The kind of table: directories in a Hive metastore, or an Iceberg table whose location is PATH."`
	TableKeys     config.List   `env:"TABLE_KEYS" desc:"The partition keys for the levels of PATH that are not key=value, in order, such as year,month,day,hour. Unset, they are dir0, dir1 and so on."`
	TableRegister string        `env:"TABLE_REGISTER" default:"at_once" oneof:"at_once,when_done" desc:"When a directory joins the table: with its first file, or only when it is complete, just before its done marker."`
	TableInterval time.Duration `env:"TABLE_INTERVAL" default:"1m" min:"100ms" desc:"How often new directories and columns are registered, or an Iceberg table gets a snapshot, and how soon a merge or an expiry that failed is tried again."`
	Merge         bool          `env:"MERGE" default:"false" desc:"Once a time directory or an Iceberg partition is complete, turn its files under a quarter of ROLL_SIZE into files of up to ROLL_SIZE."`
	Keep          config.Age    `env:"KEEP" desc:"How long after its end a time directory or an Iceberg partition expires, such as 30d. Dead letters expire too. Unset, data stays for ever."`
}

// Any reports whether the settings give the keeper work.
func (c Settings) Any() bool { return c.Table != "" || c.Merge || c.Keep > 0 }

// AwaitsCompletion reports whether any of that work waits until a directory is complete, as a done marker does.
func (c Settings) AwaitsCompletion() bool { return c.Merge || c.delaysRegistration() }

func (c Settings) delaysRegistration() bool { return c.Table != "" && c.TableRegister == "when_done" }

// PerTopic reports whether each topic has a table of its own.
func (c Settings) PerTopic() bool { return strings.Contains(c.Table, topicEscape) }

// TableOf returns the name of a topic's table, in lower case, as a metastore keeps it.
func (c Settings) TableOf(topic string) string {
	name := strings.ToLower(strings.ReplaceAll(c.Table, topicEscape, strings.TrimPrefix(schema.ColumnName("t"+topic), "t")))
	if !strings.Contains(name, ".") {
		return "default." + name
	}
	return name
}

// Work describes what the keeper does with each receipt, for ledger.Progress. It is empty if that is nothing.
func (c Settings) Work() string {
	var parts []string
	if c.Table != "" {
		parts = append(parts, "register "+c.Table)
	}
	if c.Merge {
		parts = append(parts, "merge")
	}
	if c.Keep > 0 {
		parts = append(parts, "expire")
	}
	return strings.Join(parts, ", ")
}

// BeforeMarker says in words what the keeper does with a complete directory before it marks it.
func (c Settings) BeforeMarker() string {
	var verbs []string
	if c.Table != "" {
		verbs = append(verbs, "register")
	}
	if c.Merge {
		verbs = append(verbs, "merge")
	}
	return strings.Join(verbs, " and ")
}

// CheckTables reports what is wrong with the settings themselves.
func (c Settings) CheckTables(s *config.Scope) {
	if c.Table == "" {
		for _, variable := range []string{"TABLE_FORMAT", "TABLE_REGISTER"} {
			if s.IsSet(variable) {
				s.Warn(variable, "has no effect without "+s.Key("TABLE"))
			}
		}
	} else if hivetable.CheckName(c.TableOf("topic")) != nil {
		s.Problem("TABLE", fmt.Sprintf("%q is not a table's name; write it as database.name, in ASCII letters, digits, _ and %s", c.Table, topicEscape))
	}
	if !c.Any() && s.IsSet("TABLE_INTERVAL") {
		s.Warn("TABLE_INTERVAL", "has no effect without "+s.Key("TABLE")+", MERGE or KEEP")
	}
	if c.Keep > 0 && time.Duration(c.Keep) < 24*time.Hour {
		s.Warn("KEEP", "is under a day, so data that arrives late expires at once")
	}
}
