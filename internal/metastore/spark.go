package metastore

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	hms "github.com/beltran/gohive/hive_metastore"

	"sluice/internal/hivetable"
)

// Spark keeps a second definition in a table's properties. With a provider it uses only that one, and Hive only the
// first. Without, it uses its own schema as long as that agrees with Hive's columns.
const (
	sparkProvider = "spark.sql.sources.provider"
	sparkSchema   = "spark.sql.sources.schema"
	sparkParts    = sparkSchema + ".numParts"
	sparkPart     = sparkSchema + ".part."
	sparkPath     = "path" // among the SerDe's properties

	// sparkPartLength is Spark's own limit for a property, which suits every metastore.
	sparkPartLength = 4000
)

// addSparkReader has Spark read JSON files with its own reader, since it lacks Hive's SerDe.
func (t *target) addSparkReader(table *hms.Table) {
	table.Parameters[sparkProvider] = "json"
	table.Sd.SerdeInfo.Parameters[sparkPath] = t.Location
	var keys []hivetable.Column
	for i, key := range table.PartitionKeys {
		keys = append(keys, hivetable.Column{Name: key.Name, Type: hivetable.Type{Name: "string"}})
		table.Parameters[sparkSchema+".partCol."+strconv.Itoa(i)] = key.Name
	}
	if len(keys) > 0 {
		table.Parameters[sparkSchema+".numPartCols"] = strconv.Itoa(len(keys))
		table.Parameters["spark.sql.partitionProvider"] = "catalog"
	}
	writeSparkSchema(table.Parameters, hivetable.SparkSchema(slices.Concat(t.sparkColumns, keys)))
}

// providerOf returns the format of Spark's own reader for a table, or "" if Spark goes by Hive's definition.
func providerOf(table *hms.Table) string {
	provider := strings.ToLower(table.Parameters[sparkProvider])
	if provider == "hive" {
		return ""
	}
	return strings.TrimPrefix(strings.TrimPrefix(provider, "org.apache.spark.sql."), "com.databricks.spark.")
}

// readSparkSchema returns "" if there is none.
func readSparkSchema(properties map[string]string) (string, error) {
	if whole := properties[sparkSchema]; whole != "" || properties[sparkParts] == "" {
		return whole, nil
	}
	count, err := strconv.Atoi(properties[sparkParts])
	if err != nil {
		return "", fmt.Errorf("%s is not a number", sparkParts)
	}
	var whole strings.Builder
	for i := range count {
		part, found := properties[sparkPart+strconv.Itoa(i)]
		if !found {
			return "", fmt.Errorf("%s%d is missing", sparkPart, i)
		}
		whole.WriteString(part)
	}
	return whole.String(), nil
}

// writeSparkSchema always writes parts, which Spark 2 needs and later ones read.
func writeSparkSchema(properties map[string]string, schema string) {
	maps.DeleteFunc(properties, func(key, _ string) bool { return key == sparkSchema || strings.HasPrefix(key, sparkPart) })
	count := 0
	for part := range slices.Chunk([]rune(schema), sparkPartLength) {
		properties[sparkPart+strconv.Itoa(count)] = string(part)
		count++
	}
	properties[sparkParts] = strconv.Itoa(count)
}
