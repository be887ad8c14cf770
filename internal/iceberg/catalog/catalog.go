// Package catalog finds, creates and commits to Iceberg tables: in a Hive metastore, in a REST catalog, or in a local folder.
package catalog

import (
	"context"
	"errors"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
)

var (
	// ErrNoTable means that the catalog has no table of that name.
	ErrNoTable = errors.New("there is no such table")

	// ErrConflict means that a commit was refused, and has changed nothing, since someone else's came first.
	ErrConflict = errors.New("another commit came first")
)

// UnfitError is a table that sluice cannot write soundly. Waiting does not cure it.
type UnfitError struct {
	Table  string
	Reason string // a sentence about the table with its cure, such as "it is a view; give the sink another table's name"
}

func (e *UnfitError) Error() string {
	return "sluice cannot write the table " + e.Table + ": " + e.Reason
}

// Ref names a table, and says where a sink expects it.
type Ref struct {
	Name string // database.name
	Dir  string // its location, below the sink's root; empty for the root itself
}

// Table is one state of a table. It never changes.
type Table struct {
	Ref
	table.Metadata
	MetadataFile string // the URL
}

// Definition is a table to create, in format version 2. Its field ids are assigned afresh.
type Definition struct {
	Schema     *iceberg.Schema
	Spec       iceberg.PartitionSpec
	Properties iceberg.Properties
}

// Catalog holds the tables of one sink. It is safe for concurrent use, and no call hangs for ever.
// Warnings, such as that of a lock that was broken, go to the zerolog.Logger in a call's context.
type Catalog interface {
	// Load returns a table as it is now. Its error is ErrNoTable only where Create could succeed. It is an *UnfitError
	// for what is no Iceberg table, has a format version other than 2, or lies elsewhere than the Ref says.
	Load(ctx context.Context, ref Ref) (*Table, error)

	// Create makes a table, unless there is one by now. Either way it returns what Load would.
	Create(ctx context.Context, ref Ref, d Definition) (*Table, error)

	// Commit applies the updates, all or none, if the table has base's UUID and meets the requirements. It may
	// refuse for any other change since base too. It tries once: after an error other than ErrConflict
	// the outcome is unknown. It deletes the metadata files that leave the table's log of them.
	Commit(ctx context.Context, base *Table, requirements []table.Requirement, updates []table.Update) (*Table, error)

	// String says where the catalog is, without secrets.
	String() string

	// Close ends the calls under way, and releases the connections.
	Close()
}
