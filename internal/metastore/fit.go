package metastore

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	hms "github.com/beltran/gohive/hive_metastore"

	"sluice/internal/hivetable"
)

// fitting is a table that fits, and what it would be with all the wanted columns.
type fitting struct {
	table      *hms.Table
	missing    []string // the paths of the columns and fields that it lacks
	columns    []*hms.FieldSchema
	properties map[string]string
}

// fit fails with a MisfitError.
func (t *target) fit(table *hms.Table) (*fitting, error) {
	differences := t.kindDifferences(table)
	if len(differences) == 0 {
		differences = t.layoutDifferences(table)
	}
	f := &fitting{table: table, properties: map[string]string{}}
	if len(differences) == 0 {
		f.columns = table.Sd.Cols
		maps.Copy(f.properties, table.Parameters)
		if !t.isWholeLines() {
			differences = f.grow(t)
		}
	}
	if len(differences) > 0 {
		return nil, &MisfitError{Table: t.String(), Differences: differences}
	}
	return f, nil
}

// kindDifferences finds a table that is not a plain one over directories.
func (t *target) kindDifferences(table *hms.Table) []string {
	switch {
	case strings.HasSuffix(table.TableType, "_VIEW"):
		return []string{"it is a view"}
	case strings.EqualFold(table.Parameters["transactional"], "true"):
		return []string{isTransactional}
	case table.Parameters["table_type"] != "":
		return []string{"it is a table of " + table.Parameters["table_type"]}
	case table.Parameters["storage_handler"] != "":
		return []string{"it is stored by " + table.Parameters["storage_handler"]}
	case table.Sd == nil || table.Sd.SerdeInfo == nil:
		return []string{"it has no storage format"}
	case len(table.Sd.BucketCols) > 0, table.Parameters[sparkSchema+".numBuckets"] != "":
		return []string{"it has buckets, and the files do not"}
	case table.Sd.SkewedInfo != nil && len(table.Sd.SkewedInfo.SkewedColNames) > 0:
		return []string{"it is skewed, and the files are not"}
	}
	return nil
}

const isTransactional = "it is transactional, so only Hive may add files to it"

func (t *target) layoutDifferences(table *hms.Table) (differences []string) {
	at := locationOf(table)
	if SameLocation(at, t.Location) && t.isReadBy(table.Sd) { // Hive must look there too
		at = table.Sd.Location
	}
	if !SameLocation(at, t.Location) {
		differences = append(differences, fmt.Sprintf("its location is %s, and the files are in %s", at, t.Location))
	}
	if provider := providerOf(table); provider != "" && (provider != string(t.Format) || t.isWholeLines()) {
		differences = append(differences, fmt.Sprintf("Spark made it USING %s, and the files need a table of %s", provider, t.Format))
	} else if provider == "" && !t.isReadBy(table.Sd) {
		classes := storages[t.Format]
		differences = append(differences, fmt.Sprintf("it is read with %s and %s, and %s files need %s and %s",
			table.Sd.InputFormat, table.Sd.SerdeInfo.SerializationLib, t.Format, classes.input, classes.serDes[0]))
	}
	var keys []string
	for _, key := range table.PartitionKeys {
		keys = append(keys, key.Name)
	}
	if !slices.EqualFunc(keys, t.PartitionKeys, strings.EqualFold) {
		differences = append(differences, fmt.Sprintf("its partition keys are (%s), and the directories give (%s)",
			strings.Join(keys, ", "), strings.Join(t.PartitionKeys, ", ")))
	}
	return differences
}

func (t *target) isReadBy(sd *hms.StorageDescriptor) bool {
	classes := storages[t.Format]
	return sd != nil && sd.SerdeInfo != nil && sd.InputFormat == classes.input && slices.Contains(classes.serDes, sd.SerdeInfo.SerializationLib)
}

// locationOf returns where a table's files are. A table that only Spark reads has a placeholder in Hive's definition.
func locationOf(table *hms.Table) string {
	if path := table.Sd.SerdeInfo.Parameters[sparkPath]; path != "" && providerOf(table) != "" && !SameLocation(path, table.Sd.Location) {
		return path
	}
	return table.Sd.Location
}

// grow adds the wanted columns to each of the table's definitions: Hive's, Spark's and Avro's. It returns the conflicts.
func (f *fitting) grow(t *target) (conflicts []string) {
	if t.isReadBy(f.table.Sd) { // or else its columns are placeholders too
		_, growth := hivetable.Grow(columnsOf(f.columns), t.Columns)
		f.columns, f.missing, conflicts = withColumns(f.columns, t.hiveColumns), growth.Added, growth.Conflicts
	}
	if len(conflicts) == 0 {
		conflicts = f.growForSpark(t)
	}
	if len(conflicts) == 0 && t.Format == hivetable.Avro {
		conflicts = f.growForAvro(t)
	}
	return conflicts
}

func (f *fitting) growForSpark(t *target) (conflicts []string) {
	hasOwnReader, want := providerOf(f.table) != "", t.Columns
	if hasOwnReader {
		want = t.sparkColumns
	}
	schema, err := readSparkSchema(f.properties)
	if err == nil && schema == "" && !hasOwnReader {
		return nil
	}
	var growth hivetable.Growth
	if err == nil {
		schema, growth, err = hivetable.GrowSparkSchema(schema, want)
	}
	if err != nil {
		return []string{"its property " + sparkSchema + " is damaged: " + err.Error()}
	}
	if len(growth.Added) > 0 {
		writeSparkSchema(f.properties, schema)
	}
	if !hasOwnReader { // then Hive's columns decide
		return nil
	}
	for _, path := range growth.Added {
		if !slices.Contains(f.missing, path) {
			f.missing = append(f.missing, path)
		}
	}
	return growth.Conflicts
}

func (f *fitting) growForAvro(t *target) (conflicts []string) {
	literal := tableProperty(f.table, avroLiteral)
	if literal == "" || literal == "none" {
		if url := tableProperty(f.table, "avro.schema.url"); url != "" && url != "none" {
			return []string{"its columns come from avro.schema.url, to which sluice cannot add, and not from " + avroLiteral}
		}
		return nil // Hive derives the schema from the columns
	}
	grown, err := hivetable.GrowAvroSchema(literal, t.property(avroLiteral))
	if err != nil {
		return []string{"its " + avroLiteral + " cannot take the files' fields: " + err.Error()}
	} else if grown != literal {
		f.properties[avroLiteral] = grown
	}
	return nil
}

// needsChange reports whether growing has changed anything.
func (f *fitting) needsChange() bool {
	return !sameFields(f.columns, f.table.Sd.Cols) || !maps.Equal(f.properties, f.table.Parameters)
}

func sameFields(a, b []*hms.FieldSchema) bool {
	return slices.EqualFunc(a, b, func(a, b *hms.FieldSchema) bool { return *a == *b })
}
