package harness

import (
	"context"
	"errors"
	"net"
	"os/user"
	"strings"
	"testing"

	"github.com/apache/thrift/lib/go/thrift"
	hms "github.com/beltran/gohive/hive_metastore"

	"sluice/deployments/local"
)

// Metastore is a Hive metastore, with its thrift:// address in URL. Kill and Start keep its port and its tables.
// Its reads need one without TLS or Kerberos, and take a table as database.name, or as a name in the database "default".
type Metastore struct{ *local.Metastore }

// StartMetastore starts a metastore for this test alone. Tables in local folders work with or without options.HDFS.
func StartMetastore(t testing.TB, options local.MetastoreOptions) *Metastore {
	t.Helper()
	needJava(t)
	server, err := local.StartMetastore(options)
	Must(t, err)
	closeWithTest(t, server)
	return &Metastore{server}
}

// StartMetastore starts a metastore on this cluster, for this test alone.
func (h *HDFS) StartMetastore(t testing.TB) *Metastore {
	t.Helper()
	return StartMetastore(t, local.MetastoreOptions{HDFS: h.HDFS})
}

// SharedMetastore returns the metastore on SharedHDFS that a package's tests share. They must not disturb it.
func SharedMetastore(t testing.TB) *Metastore {
	t.Helper()
	hdfs := SharedHDFS(t)
	shared.metastoreOnce.Do(func() {
		shared.metastore, shared.metastoreErr = local.StartMetastore(local.MetastoreOptions{HDFS: hdfs.HDFS})
	})
	Must(t, shared.metastoreErr)
	return &Metastore{shared.metastore}
}

// Do makes calls with the generated client, as the user who runs the test, on a connection of their own.
func (m *Metastore) Do(t testing.TB, calls func(*hms.ThriftHiveMetastoreClient) error) {
	t.Helper()
	Must(t, m.Try(t.Context(), calls))
}

// Try is Do for a metastore that may be away.
func (m *Metastore) Try(ctx context.Context, calls func(*hms.ThriftHiveMetastoreClient) error) error {
	socket, err := net.Dial("tcp", m.Addr)
	if err != nil {
		return err
	}
	defer socket.Close()
	defer context.AfterFunc(ctx, func() { socket.Close() })()
	config := &thrift.TConfiguration{SocketTimeout: Patience}
	protocol := thrift.NewTBinaryProtocolConf(thrift.NewTBufferedTransport(thrift.NewTSocketFromConnConf(socket, config), 1<<16), config)
	client := hms.NewThriftHiveMetastoreClient(thrift.NewTStandardClient(protocol, protocol))
	me, err := user.Current()
	if err != nil {
		return err
	}
	if _, err = client.SetUgi(ctx, me.Username, nil); err != nil {
		return err
	}
	return calls(client)
}

// Database creates a database that is named after the test, and returns its name.
func (m *Metastore) Database(t testing.TB) string {
	t.Helper()
	database := hms.NewDatabase()
	database.Name = strings.ReplaceAll(Name(t), "-", "_")
	database.LocationUri = "file://" + m.Dir + "/warehouse/" + database.Name
	m.Do(t, func(c *hms.ThriftHiveMetastoreClient) error { return c.CreateDatabase(t.Context(), database) })
	return database.Name
}

// Table returns a table's definition, or nil if there is none.
func (m *Metastore) Table(t testing.TB, table string) (found *hms.Table) {
	t.Helper()
	m.Do(t, func(c *hms.ThriftHiveMetastoreClient) error {
		request := hms.NewGetTableRequest()
		request.DbName, request.TblName = splitTableName(table)
		result, err := c.GetTableReq(t.Context(), request)
		if err == nil {
			found = result.Table
		}
		return unlessMissing(err)
	})
	return found
}

// Columns returns a table's columns without its partition keys, each as "name type". A missing table has none.
func (m *Metastore) Columns(t testing.TB, table string) []string {
	t.Helper()
	if found := m.Table(t, table); found != nil {
		return ColumnsOf(found.Sd.Cols)
	}
	return nil
}

// ColumnsOf returns each field as "name type".
func ColumnsOf(fields []*hms.FieldSchema) (columns []string) {
	for _, f := range fields {
		columns = append(columns, f.Name+" "+f.Type)
	}
	return columns
}

// Partitions returns the location of each partition by its name, such as dt=2024-03-05/hour=07. A missing table has none.
func (m *Metastore) Partitions(t testing.TB, table string) map[string]string {
	t.Helper()
	locations := map[string]string{}
	for name, partition := range m.PartitionDefinitions(t, table) {
		locations[name] = partition.Sd.Location
	}
	return locations
}

// PartitionDefinitions returns each partition by its keys and values, which are not escaped.
func (m *Metastore) PartitionDefinitions(t testing.TB, table string) map[string]*hms.Partition {
	t.Helper()
	byName, found := map[string]*hms.Partition{}, m.Table(t, table)
	if found == nil {
		return byName
	}
	m.Do(t, func(c *hms.ThriftHiveMetastoreClient) error {
		all, err := c.GetPartitions(t.Context(), found.DbName, found.TableName, -1)
		for _, partition := range all {
			var levels []string
			for i, key := range found.PartitionKeys {
				levels = append(levels, key.Name+"="+partition.Values[i])
			}
			byName[strings.Join(levels, "/")] = partition
		}
		return unlessMissing(err)
	})
	return byName
}

func splitTableName(table string) (database, name string) {
	if database, name, found := strings.Cut(strings.ToLower(table), "."); found {
		return database, name
	}
	return "default", strings.ToLower(table)
}

func unlessMissing(err error) error {
	if errors.As(err, new(*hms.NoSuchObjectException)) {
		return nil
	}
	return err
}
