package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/dustin/go-humanize"

	"sluice/bridge/config"
	"sluice/cmd/internal/cli"
	"sluice/internal/iceberg/catalog"
	"sluice/internal/iceberg/snapshots"
	"sluice/sinks/rootdir"
	"sluice/sinks/storage/localfs"
)

const demoTableName = "default.access"

// demoQueries takes the table's folder and the warehouse, both quoted for a shell.
const demoQueries = `
Query it with pyiceberg (pip install 'pyiceberg[pyarrow]'):

  python3 -c 'import sys; from pyiceberg.table import StaticTable
rows = StaticTable.from_metadata(sys.argv[1]).scan().to_arrow()
print(f"{rows.num_rows} rows, such as:", *rows.slice(0, 3).to_pylist(), sep="\n")' %s

Or with Spark SQL 3.5:

  spark-sql --packages org.apache.iceberg:iceberg-spark-runtime-3.5_2.12:1.12.0 \
    --conf spark.sql.catalog.demo=org.apache.iceberg.spark.SparkCatalog \
    --conf spark.sql.catalog.demo.type=hadoop \
    --conf spark.sql.catalog.demo.warehouse=%s \
    -e 'SELECT status, count(*) AS requests, sum(bytes) AS bytes FROM demo.` + demoTableName + ` GROUP BY status'
`

// demoTable stores access logs as an Iceberg table, where a Hadoop catalog with that warehouse looks for it.
func demoTable(c cli.Console, inputs, warehouse string, read int64) error {
	dir := filepath.Join(warehouse, strings.ReplaceAll(demoTableName, ".", "/"))
	before, err := countRows(dir)
	if err != nil {
		return err
	}
	err = ship(c, inputs, config.Environment{
		"SLUICE_SINK_DEMO_PATH":           literalPath(dir),
		"SLUICE_SINK_DEMO_FORMAT":         "parquet",
		"SLUICE_SINK_DEMO_CODEC":          "zstd",
		"SLUICE_SINK_DEMO_PARSE":          "combined",
		"SLUICE_SINK_DEMO_TABLE":          demoTableName,
		"SLUICE_SINK_DEMO_TABLE_FORMAT":   "iceberg",
		"SLUICE_SINK_DEMO_TABLE_INTERVAL": "1s",
		"SLUICE_SINK_DEMO_PARTITION_BY":   "day(time)",
	})
	if err != nil {
		return err
	}
	after, err := countRows(dir)
	if err != nil {
		return err
	}
	counts := fmt.Sprintf("%s lines read, %s rows added", humanize.Comma(read), humanize.Comma(after-before))
	fmt.Fprintf(c.Stdout, "The Iceberg table %s has %s rows, in %s\n", demoTableName, humanize.Comma(after), cli.Printable(dir))
	if after-before == read {
		fmt.Fprintln(c.Stdout, counts+": the counts match.")
	} else {
		err = fmt.Errorf("%s: the counts differ. --iceberg takes access logs in the combined or common format, and keeps any other line as a dead letter in %s",
			counts, filepath.Join(dir, rootdir.DeadFolder))
	}
	if after > 0 {
		fmt.Fprintf(c.Stdout, demoQueries, shellWord(dir), shellWord(warehouse))
	}
	return err
}

// countRows adds up the records of the data files that a local table holds. One that does not exist yet has none.
func countRows(dir string) (rows int64, err error) {
	ctx, root := context.Background(), rootdir.New(localfs.New(localfs.Options{}), "file://", dir)
	tables := catalog.NewLocal(root)
	defer tables.Close()
	table, err := tables.Load(ctx, catalog.Ref{Name: demoTableName})
	if errors.Is(err, catalog.ErrNoTable) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	err = snapshots.Table{Table: table, Root: root}.Live(ctx, snapshots.HoldsData, func(e iceberg.ManifestEntry) { rows += e.DataFile().Count() })
	return rows, err
}

func shellWord(text string) string {
	return "'" + strings.ReplaceAll(cli.Printable(text), "'", `'\''`) + "'"
}
