package chaos

import (
	"bufio"
	"bytes"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"sluice/e2e/harness"
)

// tableFormat is a value of TABLE_FORMAT.
type tableFormat string

const (
	hive    tableFormat = "hive"
	iceberg tableFormat = "iceberg"

	tableInterval = time.Second

	rowSchema = `{"type":"record","name":"Line","fields":[
		{"name":"logged","type":{"type":"long","logicalType":"timestamp-millis"}},
		{"name":"slot","type":{"type":"long","logicalType":"timestamp-millis"}},
		{"name":"stream","type":"string"},
		{"name":"n","type":"long"},
		{"name":"message","type":"string"}]}`
)

func (r *run) tableName() string { return strings.ReplaceAll(r.name, "-", "_") }

// tableSettings returns those that both kinds of table have.
func (r *run) tableSettings(metastoreAddr string) harness.Env {
	schema := filepath.Join(r.t.TempDir(), "line.avsc")
	harness.Must(r.t, os.WriteFile(schema, []byte(rowSchema), 0o644))
	return harness.Env{
		"FORMAT": "parquet", "CODEC": "zstd", "SCHEMA": schema, "TIME_FIELD": "logged", "MERGE": "true",
		"TABLE": "default." + r.tableName(), "TABLE_FORMAT": string(r.table), "TABLE_INTERVAL": tableInterval.String(),
		"CATALOG": "thrift://" + metastoreAddr, "CATALOG_TIMEOUT": "5s",
	}
}

// appendRow is the lineFormat of JSON. Iceberg's shortest period is an hour, so
// a row's slot is as many hours after 1970 as its period is after the run's first.
func (r *run) appendRow(dst []byte, millis int64, stream string, n int) []byte {
	hours := (directoryOf(millis) - directoryOf(r.began.UnixMilli())) / int64(period.Seconds())
	message := bytes.SplitN(harness.AppendLine(nil, stream, n), []byte(" "), 3)[2]
	return fmt.Appendf(dst, `{"logged":%d,"slot":%d,"stream":"%s","n":%d,"message":"%s"}`, millis, hours*time.Hour.Milliseconds(), stream, n, message)
}

// readRows has Spark read a table by its name, and put each row's columns together as a line again.
// File and start are expressions, for a row's file and for the second at which its partition's period begins.
func (r *run) readRows(table, file, start string) (files []dataFile) {
	dir := filepath.Join(r.t.TempDir(), "rows")
	r.spark.SQL(r.t, "INSERT OVERWRITE DIRECTORY 'file://%s' USING text "+
		"SELECT concat_ws(' ', %s, substring_index(%s, '/', -1), unix_millis(logged), stream, n, message) FROM %s", dir, start, file, table)
	parts, err := filepath.Glob(filepath.Join(dir, "part-*"))
	harness.Must(r.t, err)
	for _, part := range parts {
		text, err := os.Open(part)
		harness.Must(r.t, err)
		rows, lastStart, lastName := bufio.NewScanner(text), "", ""
		for rows.Scan() {
			fields := bytes.SplitN(rows.Bytes(), []byte(" "), 3)
			if string(fields[0]) != lastStart || string(fields[1]) != lastName {
				lastStart, lastName = string(fields[0]), string(fields[1])
				f := dataFile{dir: directory{root: r.root(sinkName)}}
				f.dir.start, err = strconv.ParseInt(lastStart, 10, 64)
				harness.Must(r.t, err)
				f.Path = path.Join(f.dir.String(), lastName)
				f.sequence = f.Path
				files = append(files, f)
			}
			f := &files[len(files)-1]
			f.Data = append(append(f.Data, fields[2]...), '\n')
		}
		harness.Must(r.t, rows.Err())
		harness.Must(r.t, text.Close())
	}
	return files
}

// require notes what never happened during the storms, which then have not tested it.
func (o *outcome) require(count int, what string) {
	if count == 0 {
		o.undone = append(o.undone, "the storms had no "+what)
	}
}
