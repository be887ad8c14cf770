package iceberg_test

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/apache/iceberg-go/table"

	"sluice/e2e/harness"
)

func TestOneSnapshotHasAllPartitionsAndAnIdleTableGetsNone(t *testing.T) {
	inEachCatalog(t, func(t *testing.T, f *flow) {
		f.set("TABLE_INTERVAL=1h", "ROLL_INTERVAL=1h")
		for hour := range 3 {
			f.produce(10, midnight.Add(time.Duration(hour)*time.Hour))
		}
		f.runOnce()
		loaded := f.load()
		summary := loaded.CurrentSnapshot().Summary.Properties
		if got := fmt.Sprint(len(loaded.Metadata().Snapshots()), " ", summary["added-data-files"], " ", summary["sluice.group"]); got != "1 6 "+f.name {
			t.Errorf("the snapshots, the files of the last, and its group: %s", got)
		}
		if batch := loaded.Properties()["sluice.batch."+f.name]; batch != summary["sluice.batch"] || batch == "" {
			t.Errorf("the table is at batch %q, and its snapshot at %q", batch, summary["sluice.batch"])
		}

		f.set("TABLE_INTERVAL=100ms", "ROLL_INTERVAL=100ms")
		worker := f.start()
		f.produce(1, midnight)
		f.awaitRows()
		time.Sleep(2 * time.Second) // twenty rounds with nothing to do
		f.finish(worker)
		if count := len(f.load().Metadata().Snapshots()); count != 2 {
			t.Errorf("%d snapshots, want 2", count)
		}
	})
}

// A snapshot that says it is complete through a time must have every row that Kafka had by then.
func TestASnapshotSaysThroughWhenItIsComplete(t *testing.T) {
	inEachCatalog(t, func(t *testing.T, f *flow) {
		f.set("DONE_LATENESS=1s", "ROLL_INTERVAL=2s")
		worker := f.start()
		var sent []time.Time // when Kafka had each
		claims := map[int64]time.Time{}
		harness.Until(t, "three snapshots are complete through a row's time", func() bool {
			f.produce(1, time.Now())
			sent = append(sent, time.Now())
			if loaded, err := f.tryLoad(); err == nil {
				for _, snapshot := range loaded.Metadata().Snapshots() {
					if through, err := time.Parse(time.RFC3339, snapshot.Summary.Properties["sluice.complete-through"]); err == nil && through.After(sent[0]) {
						claims[snapshot.SnapshotID] = through
					}
				}
			}
			return len(claims) >= 3
		})
		f.finish(worker)
		for id, through := range claims {
			numbers, err := f.scan(table.WithSnapshotID(id))
			harness.Must(t, err)
			for n, at := range sent {
				if at.Before(through) && !slices.Contains(numbers, n) {
					t.Errorf("snapshot %d is complete through %s, and lacks row %d of %s", id, through, n, at)
				}
			}
		}
	})
}

func TestSmallFilesAreMergedAndOldSnapshotsGoWithTheirFiles(t *testing.T) {
	inEachCatalog(t, func(t *testing.T, f *flow) {
		f.set("MERGE=true", "ROLL_COUNT=5", "TABLE_HISTORY=2s")
		f.produce(40, midnight)
		f.produce(40, midnight.Add(time.Hour))
		f.runOnce()
		worker := f.start()
		harness.Eventually(t, func() error {
			files, lists := f.stored("/data", ".parquet"), f.stored("/metadata", ".avro")
			if snapshots := len(f.load().Metadata().Snapshots()); len(files) != 2 || snapshots != 1 {
				return fmt.Errorf("%d data files, %d snapshots, and %d manifests and lists; want one file an hour and one snapshot", len(files), snapshots, len(lists))
			}
			return nil
		})
		f.finish(worker)
		manifests, err := f.load().CurrentSnapshot().Manifests(hdfsFiles{f})
		harness.Must(t, err)
		if stored := f.stored("/metadata", ".avro"); len(stored) != len(manifests)+1 {
			t.Errorf("the table has a list of %d manifests, and its folder has %q", len(manifests), stored)
		}
	})
}

func TestKeepDropsOldPartitions(t *testing.T) {
	inEachCatalog(t, func(t *testing.T, f *flow) {
		f.produce(10, time.Now().Add(-50*time.Hour))
		old := maps.Clone(f.want)
		f.produce(10, time.Now().Add(-47*time.Hour))
		f.runOnce()
		f.requireRows()
		before := f.load().CurrentSnapshot().SnapshotID

		f.set("KEEP=2d")
		maps.DeleteFunc(f.want, func(n, _ int) bool { return old[n] > 0 })
		f.finish(f.start())
		if numbers, err := f.scan(table.WithSnapshotID(before)); len(numbers) != 20 || err != nil {
			t.Errorf("time travel finds %d rows, want 20; error: %v", len(numbers), err)
		}
	})
}

func TestEachTopicGetsATableWithItsOwnColumns(t *testing.T) {
	inEachCatalog(t, func(t *testing.T, f *flow) {
		topics := f.kafka.Topics(t, 3, partitions)
		f.set("TOPICS=", "TOPICS_PATTERN="+topics.Pattern, "TABLE=default.%[topic]", "PATH="+f.location+"/%[topic]",
			"SCHEMA=", "EVOLVE=true", "TIME_FIELD=at")
		topics.Fill(t, 10, func(topic, n int) []byte {
			return fmt.Appendf(nil, `{"n":%d,"at":"2024-03-05T07:08:09Z","own%d":true}`, 100*topic+n, topic)
		})
		f.runOnce()
		for i, topic := range topics.Names {
			f.table, f.want = tableOf(topic), map[int]int{}
			for n := range 10 {
				f.want[100*i+n] = 1
			}
			f.requireRows()
			loaded := f.load()
			for other := range topics.Names {
				if _, found := loaded.Schema().FindFieldByName("own" + strconv.Itoa(other)); found != (other == i) {
					t.Errorf("%s has the columns %s", f.table, loaded.Schema())
				}
			}
			if want := f.location + "/" + topic; loaded.Location() != want {
				t.Errorf("%s lies at %s, want %s", f.table, loaded.Location(), want)
			}
		}
		f.says("verify --deep", 0)
	})
}
