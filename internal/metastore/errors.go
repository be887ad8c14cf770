package metastore

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	hms "github.com/beltran/gohive/hive_metastore"
)

// MisfitError is a table that exists and is not one over the sink's files. It has not been changed.
type MisfitError struct {
	Table       string
	Differences []string // each a sentence about the table, such as "it is a view"
}

func (e *MisfitError) Error() string {
	return fmt.Sprintf("the table %s does not fit the sink: %s; sluice does not alter it to fit, so give the sink another table's name, "+
		"or correct the table, or rename it and let sluice create it anew", e.Table, someOf(e.Differences, "; "))
}

// GrowthError is columns that the metastore will not add until someone steps in. The table fits, and takes partitions.
type GrowthError struct {
	Table   string
	Columns []string // their paths
	Cause   error
	Cure    string
}

func (e *GrowthError) Error() string {
	return fmt.Sprintf("the table %s cannot get the columns %s (%v); %s", e.Table, someOf(e.Columns, ", "), e.Cause, e.Cure)
}

func (e *GrowthError) Unwrap() error { return e.Cause }

// PartitionError is directories that cannot be partitions, however often that is tried. The call's others are registered.
type PartitionError struct {
	Table   string
	Dirs    []string
	Reasons []string // one for each directory
}

func (e *PartitionError) Error() string {
	var each []string
	for i, dir := range e.Dirs {
		each = append(each, fmt.Sprintf("%.120q, since %s", dir, e.Reasons[i]))
	}
	return fmt.Sprintf("the table %s does not show the files in %s", e.Table, someOf(each, "; nor in "))
}

func (e *PartitionError) add(dir, reason string) {
	e.Dirs, e.Reasons = append(e.Dirs, dir), append(e.Reasons, reason)
}

// someOf joins the first few items.
func someOf(items []string, separator string) string {
	const listed = 5
	if len(items) > listed {
		return fmt.Sprintf("%s%s%d more", strings.Join(items[:listed], separator), separator, len(items)-listed)
	}
	return strings.Join(items, separator)
}

// tooLong are the words with which the metastore, and the databases under it, refuse a value for its length.
var tooLong = []string{"has maximum length", "Data too long", "value too long", "value too large", "truncation error", "would be truncated"}

// safeLength is the length of a property or a type that every metastore takes.
const safeLength = 4000

// lengthError is a table that the metastore has refused for a long text in it.
type lengthError struct{ error }

func (e *lengthError) Unwrap() error { return e.error }

// blameLength marks a refusal as a lengthError where it is one. The metastore often names only the statement that failed.
func blameLength(err error, table *hms.Table) error {
	longProperty := slices.ContainsFunc(slices.Collect(maps.Values(table.Parameters)), func(value string) bool { return length(value) > safeLength })
	longType := slices.ContainsFunc(table.Sd.Cols, func(c *hms.FieldSchema) bool { return len(c.Type) > safeLength })
	if refused(err, tooLong...) || longProperty && refused(err, "Put request failed") || longType && refused(err, "Add request failed") {
		return &lengthError{err}
	}
	return err
}

// failed says what the metastore refused, and adds a cure where the cause is known. Other errors say enough.
func (c *Catalog) failed(doing string, t *target, err error) error {
	if !refused(err) {
		return err
	}
	cure := "its log says more"
	switch {
	case refused(err, "is not allowed to impersonate", "Unauthorized connection for super-user"):
		cure = "let the metastore act for " + c.User + " in HDFS, with hadoop.proxyuser.* in core-site.xml"
	case refused(err, "Permission denied", "AccessControlException", "not writable by"):
		cure = "give " + c.User + " the right to do so, in the metastore and in " + t.Location
	case refused(err, "UnknownHostException", "ConnectException", "No FileSystem for scheme", "unable to create one"):
		cure = "the metastore itself must reach " + t.Location + " under that address"
	case errors.As(err, new(*lengthError)):
		cure = tooLongCure
	}
	return fmt.Errorf("the metastore at %s cannot %s %s: %w; %s", c, doing, t, err, cure)
}

const tooLongCure = "the metastore limits the length of a column's type and of an Avro table's schema, " +
	"so give the sink a schema with fewer fields, or parquet in place of avro"
