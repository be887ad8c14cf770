// Package iceberg keeps a sink's files as Iceberg tables.
//
// It has the step of the sink's keeper that does so, what `check` and `status` say of such a table, and the verbs that
// work on one. Package batches changes the table, and package binding fits the workers' rows to it.
package iceberg

import (
	"strconv"
	"time"

	iceberggo "github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"sluice/bridge/config"
)

// What a new table is given.
const (
	defaultHistory   = 2 * time.Hour
	previousMetadata = 20 // files of metadata that it keeps beside the current one
)

// Settings are a sink's variables that only an Iceberg table has.
type Settings struct {
	PartitionBy  string        `env:"PARTITION_BY" desc:"The partitioning of a new Iceberg table, such as hour(at),country. It takes columns, and year, month, day, hour, bucket(16,id) and truncate(4,name) of them."`
	TableHistory time.Duration `env:"TABLE_HISTORY" min:"1s" desc:"How long an Iceberg table keeps its snapshots, for time travel and for queries that are running. Unset, it is the table's history.expire.max-snapshot-age-ms, which is 2h in a table that sluice creates."`
}

// ReportUnused reports each of the settings that is set. Call it for a sink without an Iceberg table.
func (Settings) ReportUnused(s *config.Scope) {
	for _, name := range []string{"PARTITION_BY", "TABLE_HISTORY"} {
		if s.IsSet(name) {
			s.Problem(name, "has no effect unless "+s.Key("TABLE_FORMAT")+" is iceberg; other files are partitioned by the escapes in PATH")
		}
	}
}

// NewTableProperties returns those of a table that sluice creates.
func (c Settings) NewTableProperties() iceberggo.Properties {
	history := defaultHistory
	if c.TableHistory > 0 {
		history = c.TableHistory
	}
	return iceberggo.Properties{
		table.MaxSnapshotAgeMsKey:                 strconv.FormatInt(history.Milliseconds(), 10),
		table.MetadataDeleteAfterCommitEnabledKey: "true",
		table.MetadataPreviousVersionsMaxKey:      strconv.Itoa(previousMetadata),
	}
}
