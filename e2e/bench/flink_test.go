//go:build bench

package bench

import (
	_ "embed"
	"fmt"
	"testing"

	"sluice/deployments/local"
	"sluice/e2e/harness"
)

var (
	//go:embed flink/pom.xml
	flinkPom []byte
	//go:embed flink/RunFlink.java
	flinkSource []byte
)

// flinkJob is the columns of Flink's two tables, and the format options of each.
type flinkJob struct{ columns, from, to string }

const (
	flinkEventColumns = `event_id STRING NOT NULL, user_id BIGINT NOT NULL, action STRING NOT NULL, page STRING NOT NULL, country STRING,
		device STRING NOT NULL, duration_ms INT NOT NULL, price DOUBLE NOT NULL, signed_in BOOLEAN NOT NULL`

	// Timestamps are stored as sluice stores them. Flink's default, INT96, is larger.
	flinkToParquet = `'format'='parquet', 'parquet.compression'='ZSTD', 'parquet.utc-timezone'='true',
		'parquet.write.int64.timestamp'='true', 'parquet.timestamp.time.unit'='millis'`
)

var (
	flinkText = flinkJob{"line BYTES", "'format'='raw'", "'format'='raw'"}
	flinkJSON = flinkJob{"ts TIMESTAMP_LTZ(3) NOT NULL, " + flinkEventColumns, "'format'='json', 'json.timestamp-format.standard'='ISO-8601'", flinkToParquet}
	flinkAvro = flinkJob{"ts TIMESTAMP(3) NOT NULL, " + flinkEventColumns, "'format'='avro'", flinkToParquet}
)

// flink copies all that a topic holds into the directory that is named after its group.
// It has no hourly directories to choose among, which spares it work that sluice does.
func (r *rig) flink(b *testing.B, job flinkJob, topic, group string) figures {
	from := fmt.Sprintf(`CREATE TABLE bodies (%s) WITH ('connector'='kafka', 'topic'='%s', 'properties.bootstrap.servers'='%s',
		'properties.group.id'='%s', 'properties.isolation.level'='read_committed', 'properties.max.poll.records'='10000',
		'scan.startup.mode'='earliest-offset', 'scan.bounded.mode'='latest-offset', %s)`, job.columns, topic, r.kafka.Seeds(), group, job.from)
	to := fmt.Sprintf(`CREATE TABLE files (%s) WITH ('connector'='filesystem', 'path'='%s/%s', %s)`, job.columns, r.hdfs.URL, group, job.to)
	jars, err := local.Fetch(flinkPom)
	harness.Must(b, err)
	classpath, err := jars.Compile("RunFlink", flinkSource)
	harness.Must(b, err)
	return startJava(b, classpath, "RunFlink", "file://"+b.TempDir(), from, to, "INSERT INTO files SELECT * FROM bodies").untilExit(b)
}
