// Package hivetable describes the table through which Hive and Spark read a sink's files.
// New maps a schema and a path to columns and partition keys, and Table.SQL writes those as a statement.
package hivetable

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"sluice/internal/schema"
)

// Engine is a reader of tables. The two differ only for JSON files.
type Engine string

// The engines.
const (
	Hive  Engine = "hive"
	Spark Engine = "spark"
)

// Format is a kind of data file, by its word in FORMAT.
type Format string

// The formats.
const (
	Text     Format = "text"
	JSON     Format = "json"
	Sequence Format = "sequence"
	Avro     Format = "avro"
	Parquet  Format = "parquet"
)

// Files are what a table is over.
type Files struct {
	Format   Format
	Int96    bool          // Parquet's timestamps are
	Schema   schema.Schema // of text and sequence files, one string
	Location string        // empty if it is not known
	Levels   []string      // for each level of directories below the Location, its key if it is key=value, or else ""
	Keys     []string      // if any, the partition keys of the levels that have none, in order
}

// Table is an external table.
type Table struct {
	Files
	Name          string // may have a database and a dot before it
	Engine        Engine
	Columns       []Column
	PartitionKeys []string // all hold strings
	Properties    []Property

	// Notes say what a user would not expect of the table.
	Notes []string
}

// Property is one of a table's properties.
type Property struct{ Key, Value string }

// CheckName fails unless a name is table or database.table.
func CheckName(name string) error {
	parts := strings.Split(name, ".")
	if len(parts) > 2 || slices.ContainsFunc(parts, func(part string) bool { return !isPlainName(part) }) {
		return fmt.Errorf("%q is not a table's name; write it as name or database.name, in ASCII letters, digits and _", name)
	}
	return nil
}

// New returns the table over some files.
func New(name string, files Files, engine Engine) (*Table, error) {
	if err := CheckName(name); err != nil {
		return nil, err
	}
	t := &Table{Files: files, Name: name, Engine: engine}
	if err := t.addPartitionKeys(); err != nil {
		return nil, err
	}
	if err := t.addColumns(); err != nil {
		return nil, err
	}
	switch files.Format {
	case Text, Sequence:
		t.Properties = []Property{{"serialization.last.column.takes.rest", "true"}}
	case Avro: // Avro finds an enum or a fixed by its name, which a list of columns lacks
		literal, err := readerSchema(files.Schema.Text, t.PartitionKeys)
		if err != nil {
			return nil, fmt.Errorf("writing the schema for avro.schema.literal: %w", err)
		}
		t.Properties = []Property{{"avro.schema.literal", literal}}
	}
	return t, nil
}

// addPartitionKeys gives a level without a key of its own the next of Keys, or else the key dir0, dir1 and so on, by its depth.
func (t *Table) addPartitionKeys() error {
	if err := t.checkKeys(); err != nil {
		return err
	}
	var madeUp []string
	given := t.Keys
	for depth, key := range t.Levels {
		if key == "" && len(given) > 0 {
			key, given = given[0], given[1:]
			madeUp = append(madeUp, key)
		} else if !isPlainName(key) || hasName(t.PartitionKeys, key) {
			key = fmt.Sprint("dir", depth)
			for hasName(t.Levels, key) || hasName(t.Keys, key) || slices.ContainsFunc(t.Schema.Root.Fields, func(f schema.Field) bool { return strings.EqualFold(t.nameOf(f), key) }) {
				key += "_"
			}
			madeUp = append(madeUp, key)
		}
		t.PartitionKeys = append(t.PartitionKeys, key)
	}
	t.note("these keys stand for levels of the path that are not key=value, so MSCK REPAIR TABLE finds no directory; "+
		"add each with ALTER TABLE ADD PARTITION and its LOCATION", madeUp)
	return nil
}

func (f Files) checkKeys() error {
	keyless := len(slices.DeleteFunc(slices.Clone(f.Levels), func(key string) bool { return key != "" }))
	if len(f.Keys) > 0 && len(f.Keys) != keyless {
		return fmt.Errorf("%d partition keys are given, and %d levels of the path are not key=value; give one key for each of those", len(f.Keys), keyless)
	}
	for i, key := range f.Keys {
		if !isPlainName(key) {
			return fmt.Errorf("%q is not a partition key's name; write it in ASCII letters, digits and _", key)
		} else if hasName(f.Keys[:i], key) || hasName(f.Levels, key) {
			return fmt.Errorf("two levels of the path would have the partition key %s; give each its own", key)
		}
	}
	return nil
}

func (t *Table) addColumns() (err error) {
	data := &schema.Type{Kind: schema.Record}
	var hidden []string
	for _, f := range t.Schema.Root.Fields {
		if hasName(t.PartitionKeys, t.nameOf(f)) {
			hidden = append(hidden, t.nameOf(f))
		} else {
			data.Fields = append(data.Fields, f)
		}
	}
	m := typeMapper{Files: t.Files, engine: t.Engine}
	if t.Columns, err = m.columns(data, ""); err != nil {
		return err
	} else if len(t.Columns) == 0 {
		return errors.New("no field is left for a column, and a table needs one beside its partition keys; give the keys in PATH other names")
	}
	t.note("these columns are partition keys, and show their directory's text", hidden)
	t.note("these fields of the JSON files are left out, for a name or a type that the engine does not take; parquet and avro have columns for them", m.leftOut)
	t.note("these timestamps are BIGINT, a count of their unit since 1970, because not every engine reads that unit in this format", m.timeNumbers)
	if m.needsHive4 && t.Engine == Hive {
		t.Notes = append(t.Notes, "Hive 2 and 3 cannot read this table's timestamps; for them, write the files with PARQUET_TIMESTAMPS=int96")
	}
	return nil
}

// note adds a note if there are any names, and lists the first few.
func (t *Table) note(text string, names []string) {
	const listed = 10
	if len(names) > listed {
		t.Notes = append(t.Notes, fmt.Sprintf("%s: %s and %d more", text, strings.Join(names[:listed], ", "), len(names)-listed))
	} else if len(names) > 0 {
		t.Notes = append(t.Notes, text+": "+strings.Join(names, ", "))
	}
}

func hasName(names []string, name string) bool {
	return slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(other, name) })
}
