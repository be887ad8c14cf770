package metastore

import (
	"context"
	"errors"
	"strings"

	hms "github.com/beltran/gohive/hive_metastore"

	"sluice/internal/hivetable"
)

// The parameters of an Iceberg table, as Java's HiveTableOperations names them.
const (
	tableType        = "table_type"
	metadataLocation = "metadata_location"
	previousLocation = "previous_metadata_location"
	lockEnabled      = "engine.hive.lock-enabled"
)

// The lengths that every metastore takes, beside safeLength.
const (
	maxParameterKey = 256
	maxComment      = 256
)

// IcebergEntry is what a metastore holds of an Iceberg table. Only the metadata file counts for its readers.
type IcebergEntry struct {
	Name         string // database.name
	Location     string
	MetadataFile string
	Columns      []IcebergColumn
	Parameters   map[string]string // to write: one that is empty, or too long for some metastore, is removed
}

// IcebergColumn has its type as Hive writes it.
type IcebergColumn struct{ Name, Type, Comment string }

func (e IcebergEntry) target() *target {
	t := &target{Table: &hivetable.Table{Name: e.Name, Files: hivetable.Files{Location: e.Location}}}
	t.database, t.name = splitName(e.Name)
	return t
}

// NotIcebergError is a table of another kind.
type NotIcebergError struct {
	Kind string // such as "a view"
}

func (e *NotIcebergError) Error() string { return "it is " + e.Kind + ", and no Iceberg table" }

// FindIceberg returns a table's entry without its columns, or nil if the table is missing and its database is not.
func (c *Catalog) FindIceberg(ctx context.Context, name string) (entry *IcebergEntry, err error) {
	t := IcebergEntry{Name: name, Location: "its location"}.target()
	err = c.do(ctx, func(conn *connection) error {
		table, err := conn.getTable(t.database, t.name)
		switch {
		case refused(err, "insert-only"):
			return &NotIcebergError{"a transactional Hive table"}
		case err != nil:
			return c.failed("read the table", t, err)
		case table == nil:
			return c.checkDatabase(conn, t)
		case strings.HasSuffix(table.TableType, "_VIEW"):
			return &NotIcebergError{"a view"}
		case metadataFileOf(table) == "":
			return &NotIcebergError{"a Hive table"}
		}
		entry = &IcebergEntry{Name: name, Location: table.Sd.Location, MetadataFile: metadataFileOf(table), Parameters: table.Parameters}
		return nil
	})
	return entry, err
}

// metadataFileOf is empty for a table that is missing or not Iceberg's.
func metadataFileOf(table *hms.Table) string {
	if table == nil || table.Sd == nil || !strings.EqualFold(table.Parameters[tableType], "iceberg") {
		return ""
	}
	return table.Parameters[metadataLocation]
}

// CreateIceberg makes an external table, unless there is one of that name. Make its location first, as for Ensure.
// After an error that is not ErrInDoubt, this call has made none.
func (c *Catalog) CreateIceberg(ctx context.Context, e IcebergEntry) error {
	t, table := e.target(), hms.NewTable()
	table.DbName, table.TableName, table.Owner, table.TableType = t.database, t.name, c.User, "EXTERNAL_TABLE"
	table.Parameters = map[string]string{"EXTERNAL": "TRUE", tableType: "ICEBERG"}
	// These are Java's classes for a metastore that lacks Iceberg's jars.
	table.Sd = &hms.StorageDescriptor{
		Cols: e.fields(), Location: e.Location, InputFormat: "org.apache.hadoop.mapred.FileInputFormat", OutputFormat: "org.apache.hadoop.mapred.FileOutputFormat",
		SerdeInfo: &hms.SerDeInfo{SerializationLib: textSerDe, Parameters: map[string]string{}},
	}
	e.setParameters(table)
	var unanswered bool
	err := c.do(ctx, func(conn *connection) error {
		err := conn.createTable(table)
		if errors.As(err, new(*lengthError)) {
			for _, column := range table.Sd.Cols {
				if len(column.Type) > safeLength {
					column.Type = "string"
				}
			}
			err = conn.createTable(table)
		}
		unanswered = unanswered || err != nil && !refused(err)
		return err
	})
	if err = c.failed("create the table", t, err); err != nil && unanswered {
		return inDoubt(err)
	}
	return err
}

func (e IcebergEntry) fields() (fields []*hms.FieldSchema) {
	for _, c := range e.Columns {
		field := &hms.FieldSchema{Name: c.Name, Type: c.Type}
		if len(c.Comment) <= maxComment {
			field.Comment = c.Comment
		}
		fields = append(fields, field)
	}
	return fields
}

func (e IcebergEntry) setParameters(table *hms.Table) {
	for key, value := range e.Parameters {
		switch {
		case key == "EXTERNAL", key == tableType, key == "transactional", key == "external.table.purge": // these say what the metastore may do to the files
		case value == "", len(key) > maxParameterKey, len(value) > safeLength:
			delete(table.Parameters, key)
		default:
			table.Parameters[key] = value
		}
	}
	delete(table.Parameters, "COLUMN_STATS_ACCURATE")
	table.Parameters[metadataLocation], table.Parameters[doNotUpdateStats] = e.MetadataFile, "true"
}
