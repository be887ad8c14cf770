//go:build bench

package bench

import (
	_ "embed"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"sluice/deployments/local"
	"sluice/e2e/harness"
)

//go:embed connect/pom.xml
var connectPom []byte

// eventTable is a request for the table that sluice makes of events.avsc, with its name and location left open.
const eventTable = `{"name": %q, "location": %q, "schema": {"type": "struct", "fields": [
	{"id": 1, "name": "ts", "type": "timestamptz", "required": true},
	{"id": 2, "name": "event_id", "type": "string", "required": true},
	{"id": 3, "name": "user_id", "type": "long", "required": true},
	{"id": 4, "name": "action", "type": "string", "required": true},
	{"id": 5, "name": "page", "type": "string", "required": true},
	{"id": 6, "name": "country", "type": "string", "required": false},
	{"id": 7, "name": "device", "type": "string", "required": true},
	{"id": 8, "name": "duration_ms", "type": "int", "required": true},
	{"id": 9, "name": "price", "type": "double", "required": true},
	{"id": 10, "name": "signed_in", "type": "boolean", "required": true}]},
	"partition-spec": {"spec-id": 0, "fields": [{"source-id": 1, "field-id": 1000, "name": "ts_hour", "transform": "hour"}]},
	"properties": {"write.parquet.compression-codec": "zstd"}}`

// connect runs Kafka Connect with two tasks of Iceberg's sink, until a new table has all the records of a topic of JSON events.
// It commits every 10 seconds, since it has no end of input to commit at.
func (r *rig) connect(b *testing.B, catalog, topic, table string, records int) figures {
	response, err := http.Post(catalog+tablesRoute, "application/json", strings.NewReader(fmt.Sprintf(eventTable, table, r.hdfs.URL+"/"+table)))
	harness.Must(b, err)
	harness.Must(b, response.Body.Close())
	if response.StatusCode != http.StatusOK {
		b.Fatalf("the catalog answered %s to the creation of %s", response.Status, table)
	}
	dir := b.TempDir()
	file := func(name string, settings ...string) string {
		harness.Must(b, os.WriteFile(filepath.Join(dir, name), []byte(properties("", settings...)), 0o644))
		return filepath.Join(dir, name)
	}
	worker := file("worker.properties", "bootstrap.servers="+r.kafka.Seeds(), "listeners=http://"+local.FreeAddr(),
		"plugin.discovery=service_load", "offset.storage.file.filename="+filepath.Join(dir, "offsets"),
		"key.converter=org.apache.kafka.connect.converters.ByteArrayConverter",
		"value.converter=org.apache.kafka.connect.json.JsonConverter", "value.converter.schemas.enable=false",
		"consumer.isolation.level=read_committed", "consumer.max.poll.records=10000",
		// A task that has no more records answers the sink's coordinator only this often.
		"offset.flush.interval.ms=1000")
	sink := file("sink.properties", "name="+table, "connector.class=org.apache.iceberg.connect.IcebergSinkConnector",
		"tasks.max=2", "topics="+topic, "iceberg.tables=default."+table, "iceberg.catalog.type=rest", "iceberg.catalog.uri="+catalog,
		"iceberg.control.topic="+r.kafka.Topic(b, 1), "iceberg.control.commit.interval-ms=10000",
		"iceberg.kafka.bootstrap.servers="+r.kafka.Seeds(), "iceberg.kafka.auto.offset.reset=earliest")
	jars, err := local.Fetch(connectPom)
	harness.Must(b, err)
	return startJava(b, jars, "org.apache.kafka.connect.cli.ConnectStandalone", worker, sink).until(b, func() bool {
		time.Sleep(400 * time.Millisecond) // each question costs the catalog CPU that the worker needs
		snapshot := currentSnapshot(b, catalog, table)
		if snapshot == nil {
			return false
		}
		total, err := strconv.Atoi(snapshot.Summary.Properties["total-records"])
		harness.Must(b, err)
		return total >= records
	})
}
