package tables

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"sluice/e2e/harness"
)

func TestTheVerbsOnALakeFromBeforeTables(t *testing.T) {
	f, metastore := sharedFlow(t, 2, "TABLE_KEYS=year,month,day")
	f.sink["SLUICE_SINK_LAKE_PATH"] = f.hdfs.URL + f.root + "/%Y/%m/%d"
	plain := f.sink.With(lake("TABLE=", "CATALOG=", "TABLE_KEYS=", "TABLE_INTERVAL=", "MERGE="))
	recent := time.Now().UTC().Add(-48 * time.Hour)
	both := []string{"year=2024/month=03/day=05", recent.Format("year=2006/month=01/day=02")}
	for partition := range int32(2) {
		f.produce(partition, midnight, 20)
		f.produce(partition, recent, 20)
	}
	harness.MustRun(t, plain, "run", "--once")

	says(t, f.sink, "status", 0, f.table, "2 not created yet")
	says(t, f.sink, "tables sync --dry-run", 0, f.table+" 2 2 all: the table is new", "Nothing was changed")
	wantPartitions(t, metastore, f.table)
	says(t, f.sink, "tables sync", 0, f.table+" 2 2")
	wantPartitions(t, metastore, f.table, both...)
	says(t, f.sink, "status", 0, f.table+" 0s 0 up to date")

	says(t, plain, "merge --dry-run", 0, "8 files would become about 2")
	says(t, plain, "merge --since 2024-03-05 --until 2024-03-06", 0, "4 files became 1")
	if counts := f.filesByDirectory(); counts["2024/03/05"] != 1 || counts[recent.Format("2006/01/02")] != 4 {
		t.Fatalf("the directories have these numbers of files: %v", counts)
	}

	keeping := f.sink.With(lake("KEEP=30d"))
	says(t, f.sink, "expire", 2, "no hdfs or file sink with KEEP")
	says(t, keeping, "expire --dry-run", 0, "1 files with 40 records would expire")
	f.filesByDirectory()
	harness.MustRun(t, keeping, "run", "--once")
	wantPartitions(t, metastore, f.table, both[1])
	if _, err := f.hdfs.Client(t).Stat(f.root + "/2024"); !os.IsNotExist(err) {
		t.Errorf("the expired year is still there: %v", err)
	}
	says(t, keeping, "verify --deep", 0, "expired: 40 stored records", "4 files checked")
	says(t, keeping, "expire --undo", 0, "1 files stay in the trash")

	says(t, f.sink, "expire --undo", 0, "1 files with 40 records are back")
	f.filesByDirectory()
	wantPartitions(t, metastore, f.table, both...)
	says(t, f.sink, "verify --deep", 0, "5 files checked")
	says(t, keeping, "expire", 0, "1 files with 40 records have expired")
}

func TestATableThatDoesNotFitIsRefusedAndLeftAlone(t *testing.T) {
	f, metastore := sharedFlow(t, 1)
	harness.MustRun(t, f.sink.With(lake("FORMAT=parquet")), "tables", "sync")
	columns := metastore.Columns(t, f.table)
	says(t, f.sink, "check", 1, "table "+f.table, "parquet")
	says(t, f.sink.With(lake("TABLE=absent.logs")), "check", 1, "absent")

	f.produce(0, midnight, 20)
	says(t, f.sink, "run --once", 1, "table "+f.table+" is behind")
	if counts := f.filesByDirectory(); counts[dirOf(midnight)] != 1 || !slices.Equal(metastore.Columns(t, f.table), columns) {
		t.Errorf("the files are %v, and the columns %q", counts, metastore.Columns(t, f.table))
	}
	wantPartitions(t, metastore, f.table)
	says(t, f.sink, "status", 0, "at most 1", "the keeper, to register and merge it")
}

func TestTheGuideForLogs(t *testing.T) {
	f, metastore := sharedFlow(t, 1)
	log := filepath.Join(t.TempDir(), "access.log")
	page := harness.ReadPage(t, "docs/guides/logs-to-table.md", "localhost:9092", f.kafka.Seeds(), "hdfs://localhost:8020", f.hdfs.URL+f.root,
		"thrift://localhost:9083", metastore.URL, "/var/log/nginx/access.log", log)
	agent, worker := page.Configurations[0], page.Configurations[1]
	yesterday := time.Now().Add(-24 * time.Hour)
	var lines strings.Builder
	for _, at := range []time.Time{midnight, yesterday, yesterday} {
		fmt.Fprintf(&lines, "203.0.113.9 - - [%s] \"GET / HTTP/1.1\" 200 5 \"-\" \"curl/8\"\n", at.Format("02/Jan/2006:15:04:05 -0700"))
	}
	harness.Must(t, os.WriteFile(log, []byte(lines.String()), 0o644))
	for _, configuration := range []env{agent, worker} {
		says(t, configuration, "check", 0)
		says(t, configuration, "run --once", 0)
	}
	wantPartitions(t, metastore, "access", dirOf(yesterday))
	if _, err := f.hdfs.Client(t).Stat(f.root + "/lake/access/" + dirOf(yesterday) + "/_SUCCESS"); err != nil || !slices.Contains(metastore.Columns(t, "access"), "status int") {
		t.Errorf("the marker: %v; the columns: %q", err, metastore.Columns(t, "access"))
	}
	says(t, worker, "status", 0, "default.access 0s 0 up to date")
	says(t, worker, "verify --deep", 0, "expired: 1 stored records")
}
