package metastore

import (
	"errors"
	"fmt"
	"strings"
	"time"

	hms "github.com/beltran/gohive/hive_metastore"
)

// These, and those in lockcalls.go, are all the calls that sluice makes. Hive 2.3, 3.1 and 4.0 have each of them. They use the generated
// arguments and results, and not the generated client, which would bring the code of all its calls into the binary.

const (
	doNotUpdateStats = "DO_NOT_UPDATE_STATS"
	lastChange       = "transient_lastDdlTime"

	// alterPatience is how many time-outs alter_table may take: Hive 3 rewrites every partition in it.
	alterPatience = 10

	// The words of alter_table's refusals.
	conditionFailed   = "The table has been modified"
	cannotCompare     = "Error executing SQL query" // Derby and Oracle cannot compare a CLOB
	incompatibleTypes = "types incompatible with the existing"
)

// exception is one of those that a call declares.
type exception interface {
	GetMessage() string
}

// refusal is the metastore's own error. The connection is still good.
type refusal struct{ message string }

func (r *refusal) Error() string {
	line, _, _ := strings.Cut(r.message, "\n\tat ") // some hold a stack trace
	return fmt.Sprintf("%.600s", strings.Join(strings.Fields(line), " "))
}

// thrown returns the error for a result's field, which is nil unless the call threw that exception.
func thrown[T interface {
	comparable
	exception
}](e T) error {
	var none T
	if e == none {
		return nil
	}
	return &refusal{e.GetMessage()}
}

// refused reports whether the metastore refused a call, with any of some words if they are given.
func refused(err error, words ...string) bool {
	var r *refusal
	if !errors.As(err, &r) {
		return false
	}
	for _, word := range words {
		if strings.Contains(r.message, word) {
			return true
		}
	}
	return len(words) == 0
}

func (c *connection) setUser(user string) error {
	var r hms.ThriftHiveMetastoreSetUgiResult
	err := c.call("set_ugi", &hms.ThriftHiveMetastoreSetUgiArgs{UserName: user}, &r)
	return errors.Join(err, thrown(r.O1))
}

func (c *connection) hasDatabase(name string) (bool, error) {
	var r hms.ThriftHiveMetastoreGetDatabaseResult
	err := c.call("get_database", &hms.ThriftHiveMetastoreGetDatabaseArgs{Name: name}, &r)
	return r.O1 == nil, errors.Join(err, thrown(r.O2))
}

// getTable returns nil if the table or its database is missing.
func (c *connection) getTable(database, name string) (*hms.Table, error) {
	request := hms.NewGetTableRequest()
	request.DbName, request.TblName = database, name
	var r hms.ThriftHiveMetastoreGetTableReqResult
	err := c.call("get_table_req", &hms.ThriftHiveMetastoreGetTableReqArgs{Req: request}, &r)
	if err = errors.Join(err, thrown(r.O1)); err != nil || r.O2 != nil {
		return nil, err
	} else if r.Success == nil {
		return nil, &linkError{errors.New("its answer to get_table_req is empty")}
	}
	return r.Success.Table, nil
}

// createTable succeeds if a table of that name is there already.
func (c *connection) createTable(table *hms.Table) error {
	var r hms.ThriftHiveMetastoreCreateTableResult
	err := c.call("create_table", &hms.ThriftHiveMetastoreCreateTableArgs{Tbl: table}, &r)
	return blameLength(errors.Join(err, thrown(r.O2), thrown(r.O3), thrown(r.O4)), table)
}

// alterTable replaces a table. With ifLastChange, Hive 2.3.10 and 4 refuse if the table has changed since; others ignore it.
func (c *connection) alterTable(table *hms.Table, ifLastChange string) error {
	return c.alterTableIf(alterPatience*c.dialer.Timeout, table, lastChange, ifLastChange)
}

// alterTableIf is alterTable on the condition that any one parameter has a value, unless that is empty.
func (c *connection) alterTableIf(timeout time.Duration, table *hms.Table, key, value string) error {
	options := map[string]string{doNotUpdateStats: "true"}
	if value != "" {
		options["expected_parameter_key"], options["expected_parameter_value"] = key, value
	}
	var r hms.ThriftHiveMetastoreAlterTableWithEnvironmentContextResult
	err := c.callWithin(timeout, "alter_table_with_environment_context", &hms.ThriftHiveMetastoreAlterTableWithEnvironmentContextArgs{
		Dbname: table.DbName, TblName: table.TableName, NewTbl_: table, EnvironmentContext: &hms.EnvironmentContext{Properties: options},
	}, &r)
	return blameLength(errors.Join(err, thrown(r.O1), thrown(r.O2)), table)
}

func (c *connection) partitionNames(table *hms.Table) ([]string, error) {
	var r hms.ThriftHiveMetastoreGetPartitionNamesResult
	err := c.call("get_partition_names", &hms.ThriftHiveMetastoreGetPartitionNamesArgs{DbName: table.DbName, TblName: table.TableName, MaxParts: -1}, &r)
	return r.Success, errors.Join(err, thrown(r.O1), thrown(r.O2))
}

// getPartitions returns those that exist.
func (c *connection) getPartitions(table *hms.Table, names []string) ([]*hms.Partition, error) {
	var r hms.ThriftHiveMetastoreGetPartitionsByNamesResult
	err := c.call("get_partitions_by_names", &hms.ThriftHiveMetastoreGetPartitionsByNamesArgs{DbName: table.DbName, TblName: table.TableName, Names: names}, &r)
	return r.Success, errors.Join(err, thrown(r.O1), thrown(r.O2))
}

// addPartitions adds all or none, and returns those that did not exist.
func (c *connection) addPartitions(table *hms.Table, partitions []*hms.Partition) ([]*hms.Partition, error) {
	request := hms.NewAddPartitionsRequest()
	request.DbName, request.TblName, request.Parts, request.IfNotExists = table.DbName, table.TableName, partitions, true
	var r hms.ThriftHiveMetastoreAddPartitionsReqResult
	err := c.call("add_partitions_req", &hms.ThriftHiveMetastoreAddPartitionsReqArgs{Request: request}, &r)
	if err = errors.Join(err, thrown(r.O1), thrown(r.O2), thrown(r.O3)); err != nil || r.Success == nil {
		return nil, err
	}
	return r.Success.Partitions, nil
}

func (c *connection) alterPartitions(table *hms.Table, partitions []*hms.Partition) error {
	var r hms.ThriftHiveMetastoreAlterPartitionsWithEnvironmentContextResult
	err := c.call("alter_partitions_with_environment_context", &hms.ThriftHiveMetastoreAlterPartitionsWithEnvironmentContextArgs{
		DbName: table.DbName, TblName: table.TableName, NewParts_: partitions,
		EnvironmentContext: &hms.EnvironmentContext{Properties: map[string]string{doNotUpdateStats: "true"}},
	}, &r)
	return errors.Join(err, thrown(r.O1), thrown(r.O2))
}

// dropPartition leaves the files, whatever the table's properties say.
func (c *connection) dropPartition(table *hms.Table, values []string) (existed bool, err error) {
	var r hms.ThriftHiveMetastoreDropPartitionResult
	err = c.call("drop_partition", &hms.ThriftHiveMetastoreDropPartitionArgs{DbName: table.DbName, TblName: table.TableName, PartVals: values, DeleteData: false}, &r)
	return r.GetSuccess(), errors.Join(err, thrown(r.O2))
}
