package catalog

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/apache/iceberg-go"

	"sluice/internal/metastore"
)

const uuidParameter = "uuid"

// entryOf is what Java's HMSTablePropertyHelper has a metastore show of a table. Base is nil for a new one.
func entryOf(base, t *Table) metastore.IcebergEntry {
	parameters := map[string]string{} // an empty one is removed
	if base != nil {
		for key := range base.Properties() {
			parameters[key] = ""
		}
	}
	for key, value := range t.Properties() {
		parameters[key] = value
	}
	delete(parameters, "hive.metastore.table.owner")

	schema, spec, order := t.CurrentSchema(), t.PartitionSpec(), t.SortOrder()
	parameters[uuidParameter] = t.TableUUID().String()
	parameters["snapshot-count"] = strconv.Itoa(len(t.Snapshots()))
	parameters["current-schema"] = jsonIf(true, schema)
	parameters["default-partition-spec"] = jsonIf(!spec.IsUnpartitioned(), spec)
	parameters["default-sort-order"] = jsonIf(!order.IsUnsorted(), order)
	var id, timestamp string
	var summary iceberg.Properties
	if s := t.CurrentSnapshot(); s != nil {
		id, timestamp = strconv.FormatInt(s.SnapshotID, 10), strconv.FormatInt(s.TimestampMs, 10)
		if s.Summary != nil {
			summary = s.Summary.Properties
		}
	}
	parameters["current-snapshot-id"], parameters["current-snapshot-timestamp-ms"] = id, timestamp
	parameters["current-snapshot-summary"] = jsonIf(summary != nil, summary)
	parameters["numFiles"], parameters["numRows"], parameters["totalSize"] = summary["total-data-files"], summary["total-records"], summary["total-files-size"]

	entry := metastore.IcebergEntry{Name: t.Name, Location: t.Location(), MetadataFile: t.MetadataFile, Parameters: parameters}
	// Writers differ in how they spell some types, and a metastore may refuse the change. So columns are written only when they change.
	if base == nil || base.CurrentSchema().ID != schema.ID {
		for _, f := range schema.Fields() {
			entry.Columns = append(entry.Columns, metastore.IcebergColumn{Name: f.Name, Type: hiveType(f.Type), Comment: f.Doc})
		}
	}
	return entry
}

func jsonIf[T any](wanted bool, value T) string {
	if !wanted {
		return ""
	}
	text, _ := json.Marshal(value) // it has just been written in the metadata file
	return string(text)
}

// hiveType follows Java's HiveSchemaUtil with a client of Hive 2, as Spark has.
func hiveType(t iceberg.Type) string {
	switch t := t.(type) {
	case iceberg.BooleanType, iceberg.Int32Type, iceberg.Float32Type, iceberg.Float64Type, iceberg.DateType:
		return t.String()
	case iceberg.Int64Type:
		return "bigint"
	case iceberg.TimestampType, iceberg.TimestampTzType:
		return "timestamp"
	case iceberg.FixedType, iceberg.BinaryType:
		return "binary"
	case iceberg.DecimalType:
		return fmt.Sprintf("decimal(%d,%d)", t.Precision(), t.Scale())
	case *iceberg.ListType:
		return "array<" + hiveType(t.Element) + ">"
	case *iceberg.MapType:
		return "map<" + hiveType(t.KeyType) + "," + hiveType(t.ValueType) + ">"
	case *iceberg.StructType:
		var fields []string
		for _, f := range t.FieldList {
			fields = append(fields, f.Name+":"+hiveType(f.Type))
		}
		return "struct<" + strings.Join(fields, ",") + ">"
	}
	return "string"
}
