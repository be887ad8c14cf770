package metastore

import (
	"cmp"
	"errors"
	"strings"

	hms "github.com/beltran/gohive/hive_metastore"

	"sluice/internal/hivetable"
)

const avroLiteral = "avro.schema.literal"

// storage is the classes with which Hive reads and writes a format. Of the SerDes, the first is for new tables and all fit.
type storage struct {
	input, output string
	serDes        []string
}

const (
	textInput  = "org.apache.hadoop.mapred.TextInputFormat"
	textOutput = "org.apache.hadoop.hive.ql.io.HiveIgnoreKeyTextOutputFormat"
	textSerDe  = "org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe"
)

var storages = map[hivetable.Format]storage{
	hivetable.Text: {textInput, textOutput, []string{textSerDe}},
	hivetable.JSON: {textInput, textOutput, []string{
		"org.apache.hive.hcatalog.data.JsonSerDe", "org.apache.hadoop.hive.serde2.JsonSerDe", "org.openx.data.jsonserde.JsonSerDe"}},
	hivetable.Sequence: {"org.apache.hadoop.mapred.SequenceFileInputFormat", "org.apache.hadoop.hive.ql.io.HiveSequenceFileOutputFormat",
		[]string{textSerDe}},
	hivetable.Avro: {"org.apache.hadoop.hive.ql.io.avro.AvroContainerInputFormat", "org.apache.hadoop.hive.ql.io.avro.AvroContainerOutputFormat",
		[]string{"org.apache.hadoop.hive.serde2.avro.AvroSerDe"}},
	hivetable.Parquet: {"org.apache.hadoop.hive.ql.io.parquet.MapredParquetInputFormat", "org.apache.hadoop.hive.ql.io.parquet.MapredParquetOutputFormat",
		[]string{"org.apache.hadoop.hive.ql.io.parquet.serde.ParquetHiveSerDe"}},
}

// target is a wanted table, with its names as the metastore keeps them.
type target struct {
	*hivetable.Table
	database, name string
	hiveColumns    []hivetable.Column // in lower case at every depth, as all of Hive's readers take them
	sparkColumns   []hivetable.Column // of JSON files, Spark can show more than Hive
}

func newTarget(want *hivetable.Table) (*target, error) {
	if err := hivetable.CheckName(want.Name); err != nil {
		return nil, err
	} else if want.Location == "" {
		return nil, errors.New("the table " + want.Name + " has no location")
	} else if _, known := storages[want.Format]; !known {
		return nil, errors.New("there is no table for the format " + string(want.Format))
	}
	t := &target{Table: want, sparkColumns: want.Columns}
	for _, c := range want.Columns {
		t.hiveColumns = append(t.hiveColumns, hivetable.Column{Name: c.Name, Type: hivetable.ParseType(strings.ToLower(c.Type.String()))})
	}
	t.database, t.name = splitName(want.Name)
	if want.Format == hivetable.JSON {
		forSpark, err := hivetable.New(want.Name, want.Files, hivetable.Spark)
		if err != nil {
			return nil, err
		}
		t.sparkColumns = forSpark.Columns
	}
	return t, nil
}

func splitName(full string) (database, name string) {
	if database, name, found := strings.Cut(strings.ToLower(full), "."); found {
		return database, name
	}
	return "default", strings.ToLower(full)
}

func (t *target) String() string { return t.database + "." + t.name }

// isWholeLines reports whether the files have no fields, so that any columns are a way to read them.
func (t *target) isWholeLines() bool {
	return t.Format == hivetable.Text || t.Format == hivetable.Sequence
}

func (t *target) property(key string) string {
	for _, p := range t.Properties {
		if p.Key == key {
			return p.Value
		}
	}
	return ""
}

// definition returns the table to create.
func (t *target) definition(owner string) *hms.Table {
	classes := storages[t.Format]
	table := hms.NewTable()
	table.DbName, table.TableName, table.Owner = t.database, t.name, owner
	// It takes both words to make a table external. The sizes that the metastore would record are stale with the next file.
	table.TableType, table.Parameters = "EXTERNAL_TABLE", map[string]string{"EXTERNAL": "TRUE", doNotUpdateStats: "true"}
	table.Sd = &hms.StorageDescriptor{
		Cols: withColumns(nil, t.hiveColumns), Location: t.Location, InputFormat: classes.input, OutputFormat: classes.output, NumBuckets: -1,
		SerdeInfo: &hms.SerDeInfo{SerializationLib: classes.serDes[0], Parameters: map[string]string{"serialization.format": "1"}},
	}
	for _, key := range t.PartitionKeys {
		table.PartitionKeys = append(table.PartitionKeys, &hms.FieldSchema{Name: strings.ToLower(key), Type: "string"})
	}
	for _, p := range t.Properties {
		table.Parameters[p.Key] = p.Value
	}
	if t.Format == hivetable.JSON {
		t.addSparkReader(table)
	}
	return table
}

func columnsOf(fields []*hms.FieldSchema) (columns []hivetable.Column) {
	for _, f := range fields {
		columns = append(columns, hivetable.Column{Name: f.Name, Type: hivetable.ParseType(f.Type)})
	}
	return columns
}

// withColumns returns the fields, grown by the wanted columns. Each keeps its comment, and its type's text unless that grows.
func withColumns(fields []*hms.FieldSchema, want []hivetable.Column) (result []*hms.FieldSchema) {
	have := columnsOf(fields)
	grown, _ := hivetable.Grow(have, want)
	for i, c := range grown {
		field := hms.FieldSchema{Name: strings.ToLower(c.Name), Type: c.Type.String()}
		if i < len(fields) {
			if field.Comment = fields[i].Comment; field.Type == have[i].Type.String() {
				field = *fields[i]
			}
		}
		result = append(result, &field)
	}
	return result
}

// tableProperty looks where Hive does: among the table's properties, and then the SerDe's.
func tableProperty(table *hms.Table, key string) string {
	return cmp.Or(table.Parameters[key], table.Sd.SerdeInfo.Parameters[key])
}
