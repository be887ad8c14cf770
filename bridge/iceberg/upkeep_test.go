package iceberg_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"pgregory.net/rapid"

	"sluice/bridge/config"
	"sluice/bridge/tables"
	"sluice/internal/iceberg/batches"
	"sluice/internal/iceberg/catalog"
	"sluice/internal/iceberg/snapshots"
	"sluice/sinks/sinktest"
)

var deleteModes = []string{table.WriteModeMergeOnRead, table.WriteModeCopyOnWrite}

func TestAPartitionIsMergedWhenCompleteOrCrowded(t *testing.T) {
	l := newLake(t)
	l.Tables.Merge = true
	k, later := l.Keeper(nil), time.Now().Add(2*time.Hour)
	l.Deliver(0, oldHour, 3)
	l.Deliver(1, later, 63)
	l.Must(k.Round())
	l.wantFiles(1 + 63)
	l.Deliver(1, later, 1)
	l.Deliver(0, oldHour, 1) // late
	l.Must(k.Round())
	l.wantFiles(2)
	l.WantRows()
	l.wantScanned()
	l.wantFates(map[batches.Fate]int{batches.Replaced: 68})
}

func TestMergedFilesKeepToTheirSize(t *testing.T) {
	l := newLake(t)
	l.Deliver(0, oldHour, 40)
	l.Keep()
	l.Tables.Merge, l.TargetSize = true, 5*l.Files()[0].FileSizeBytes()+100
	l.Keep()
	l.WantRows()
	for _, f := range l.Files() {
		if f.FileSizeBytes() > l.TargetSize || f.Count() < 4 {
			t.Errorf("%s has %d bytes and %d rows", f.FilePath(), f.FileSizeBytes(), f.Count())
		}
	}
}

func TestReplacedFilesGoWithTheirLastSnapshot(t *testing.T) {
	l := newLake(t)
	l.Tables.Merge = true
	l.Deliver(0, oldHour, 3)
	l.Keep()
	first := l.State().Table.Snapshots()[0].SnapshotID
	if got := l.scan(table.WithSnapshotID(first)); len(got) != 6 {
		t.Fatalf("the first snapshot has %v", got)
	}
	tag := func(u table.Update) {
		_, _, err := l.CommitTable(t.Context(), nil, nil, []table.Update{u})
		l.Must(err)
	}
	tag(table.NewSetSnapshotRefUpdate("audit", first, table.TagRef, 0, 0, 0))
	l.History = time.Millisecond
	for _, want := range []int{4, 1} {
		time.Sleep(2 * time.Millisecond)
		l.Keep()
		if files := l.stored("data/", ".parquet"); len(files) != want {
			t.Fatalf("%q are stored, want %d", files, want)
		} else if want > 1 {
			tag(table.NewRemoveSnapshotRefUpdate("audit"))
		}
	}
	l.WantRows()
}

func TestATableThatForbidsItKeepsItsSnapshots(t *testing.T) {
	l := newLake(t)
	l.History = time.Millisecond
	l.Deliver(0, oldHour, 1)
	l.setProperty(table.GCEnabledKey, "false")
	for range 3 {
		l.Keep()
		l.Deliver(0, oldHour, 1)
	}
	if n := len(l.State().Table.Snapshots()); n != 3 {
		t.Errorf("%d snapshots", n)
	}
	wantText(t, fmt.Sprint(l.Direct().Check(t.Context(), nil, false)), "gc.enabled=false")
}

func TestAFileWithADeletedRowIsNotMerged(t *testing.T) {
	l := newLake(t)
	l.Deliver(0, oldHour, 3)
	l.Keep()
	l.deleteRow(0, table.WriteModeMergeOnRead)
	l.Deliver(0, oldHour, 2) // the delete names no file in its manifest, so it may touch any that is older
	l.Tables.Merge = true
	l.Keep()
	l.wantScanned()
	l.wantFiles(3 + 1)
}

func TestAMergeWhoseInputChangesMeanwhileIsVoid(t *testing.T) {
	for _, mode := range deleteModes {
		for _, crashes := range []bool{false, true} {
			t.Run(fmt.Sprint(mode, " ", crashes), func(t *testing.T) {
				l := newLake(t)
				l.Deliver(0, oldHour, 3)
				l.Keep()
				l.Tables.Merge = true
				deleting, dead := before("Commit", func() { l.deleteRow(0, mode) }), false
				err := l.Keeper(func(c sinktest.Call) error {
					if dead {
						return sinktest.ErrInjected
					}
					err := deleting(c)
					dead = crashes && c.Method == "Commit" && err == nil
					return err
				}).Round()
				if all := l.State().Table.Snapshots(); crashes != (err != nil) || snapshots.Note(&all[2], "sluice.void") == "" {
					t.Fatalf("%v, with the snapshots %v", err, all)
				}
				l.wantScanned()
				l.Keep()
				l.wantScanned()
				if output := l.State().Batches[1].Files[0].Path; len(l.stored(output, "")) > 0 {
					t.Errorf("the void merge's output %s should be gone", output)
				}
				l.wantNoFault()
			})
		}
	}
}

// No other writer has been at the table, so only what becomes of the inputs shows that the merge was void.
func TestTheOutputOfAVoidMergeIsNotMissed(t *testing.T) {
	for inputs, then := range map[string]func(lake){
		"stay":       func(l lake) { l.Tables.Merge = false },
		"are merged": func(lake) {},
		"expire":     func(l lake) { l.Tables.Merge, l.Tables.Keep = false, config.Age(24*time.Hour); clear(l.Want) },
	} {
		t.Run("its inputs "+inputs, func(t *testing.T) {
			l := newLake(t)
			l.Deliver(0, oldHour, 3)
			l.Keep()
			unmerged := l.State().Table.Table
			l.Tables.Merge = true
			l.Keep()
			l.goBack(unmerged)
			l.Must(os.Remove(filepath.Join(l.Root, l.State().Batches[1].Files[0].Path)))
			then(l)
			l.Keep()
			if all := l.State().Table.Snapshots(); snapshots.Note(&all[1], "sluice.void") == "" {
				t.Fatalf("the merge should be void: %v", all)
			}
			l.WantRows()
		})
	}
}

func TestTheOutputOfAMergeThatTookPlaceIsMissed(t *testing.T) {
	l := newLake(t)
	l.Tables.Merge = true
	l.Deliver(0, oldHour, 3)
	l.Keep()
	l.changeFaultily(func(draft *snapshots.Draft) {
		l.Must(draft.Remove(t.Context(), snapshots.HoldsData, func(iceberg.DataFile) bool { return true }))
	})
	account, err := l.State().Account(t.Context())
	if l.Must(err); len(account.Outputs) != 1 || account.Fate(account.Outputs[0].Path) != batches.Absent {
		t.Errorf("the outputs are %v, want one that is absent", account.Outputs)
	}
}

func TestADamagedInputIsNamedAndLeft(t *testing.T) {
	l := newLake(t)
	l.Deliver(0, oldHour, 3)
	l.Keep()
	damaged := l.stored("data/", ".parquet")[1]
	file, err := os.OpenFile(filepath.Join(l.Root, damaged), os.O_WRONLY, 0)
	l.Must(err)
	_, err = file.WriteAt([]byte("damage"), 20)
	l.Must(err)
	l.Must(file.Close())
	l.Tables.Merge = true
	wantText(t, l.Keep(), damaged+" is not merged: its CRC-32C")
	l.wantFiles(2)
}

func TestKeepDropsWholePartitionsByTheEarlierClock(t *testing.T) {
	l := newLake(t)
	l.Deliver(0, oldHour, 2)
	l.Deliver(0, recentHour, 1)
	l.Keep()
	l.deleteRow(0, table.WriteModeMergeOnRead)
	l.deleteRow(2, table.WriteModeCopyOnWrite)
	l.Tables.Keep, l.History = config.Age(24*time.Hour), time.Millisecond
	l.Now = func() time.Time { return time.Now().AddDate(10, 0, 0) }
	wantText(t, l.Keep(), "a clock is wrong")
	maps.DeleteFunc(l.Want, func(n int64, _ bool) bool { return n < 4 })
	l.wantScanned()
	time.Sleep(2 * time.Millisecond)
	l.Keep()
	if stored := l.stored("data/", ""); len(stored) != 1 {
		t.Errorf("%q are stored, want only the recent hour's file", stored)
	}
	if n, _ := snapshots.Count(l.State().Table.CurrentSnapshot(), "total-delete-files"); n != 0 {
		t.Errorf("%d delete files are left", n)
	}
}

func TestKeepGoesByEachKindOfTimePartition(t *testing.T) {
	for partitionBy, wantRows := range map[string]int{"year(at)": 4, "month(at)": 3, "day(at)": 2, "day(at),bucket(2,n)": 2, "date": 2, "hour(at)": 1, "date,hour(at)": 1} {
		t.Run(partitionBy, func(t *testing.T) {
			l := newLake(t)
			l.PartitionBy = partitionBy
			l.Schema = strings.Replace(l.Schema, `"fields":[`, `"fields":[{"name":"date","type":{"type":"int","logicalType":"date"}},`, 1)
			for _, at := range []string{"2023-12-31T23", "2024-02-29T23", "2024-03-04T23", "2024-03-05T09", "2024-03-05T10"} {
				l.DeliverRows(0, fmt.Sprintf(`"at":"%s:59:59Z","date":%q`, at, at[:10]))
			}
			l.Tables.Keep = config.Age(24 * time.Hour)
			l.Now = func() time.Time { return oldHour.Add(24 * time.Hour) }
			l.Keep()
			if got := l.scan(); len(got) != wantRows || got[wantRows-1] != 4 {
				t.Errorf("%v are left, want the last %d", got, wantRows)
			}
		})
	}
}

func TestKeepRefusesATableWithoutOneTime(t *testing.T) {
	l := newLake(t)
	l.PartitionBy = "bucket(2,n)"
	l.Deliver(0, oldHour, 1)
	l.Tables.Keep = config.Age(24 * time.Hour)
	wantText(t, fmt.Sprint(l.Keeper(nil).Round()), "KEEP needs partitions by the year")
	wantText(t, fmt.Sprint(l.Sink(nil).Vet(t.Context(), nil)), "KEEP needs partitions by the year")
	l.WantRows()
}

// A partition's value goes through a footer, a manifest, a merged manifest and a merged file.
func TestPartitionValuesOfEveryTypeSurviveMerges(t *testing.T) {
	for name, c := range map[string]struct{ typ, value, literal string }{
		"boolean": {`"boolean"`, `true`, "true"}, "int": {`"int"`, `-7`, "-7"}, "long": {`"long"`, `5000000000`, "5000000000"},
		"float": {`"float"`, `0.5`, "0.5"}, "double": {`"double"`, `0.1`, "0.1"}, "string": {`"string"`, `"a/b:ü"`, "a/b:ü"}, "empty": {`"string"`, `""`, ""},
		"bytes":     {`"bytes"`, `"YWI="`, "ab"},
		"date":      {`{"type":"int","logicalType":"date"}`, `"2024-03-05"`, "2024-03-05"},
		"time":      {`{"type":"long","logicalType":"time-micros"}`, `"07:08:09"`, "07:08:09"},
		"timestamp": {`{"type":"long","logicalType":"timestamp-millis"}`, `"2024-03-05T07:08:09Z"`, "2024-03-05T07:08:09+00:00"},
		"decimal":   {`{"type":"bytes","logicalType":"decimal","precision":9,"scale":2}`, `-1.5`, "-1.50"},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLake(t)
			l.PartitionBy, l.Schema = "v", `{"type":"record","name":"R","fields":[{"name":"n","type":"long"},{"name":"v","type":["null",`+c.typ+`]}]}`
			k := l.Keeper(nil)
			for range 10 {
				l.DeliverRows(0, `"v":`+c.value, `"v":null`)
				l.Must(k.Round())
			}
			l.Must(l.Direct().MergeNow(t.Context(), tables.MergeOptions{Directories: new(atomic.Int64)}, func(err error) { t.Error(err) }, func(tables.Merged) {}))
			l.WantRows()
			l.wantFiles(2)
			for _, filter := range []iceberg.BooleanExpression{iceberg.IsNull(iceberg.Reference("v")), iceberg.EqualTo(iceberg.Reference("v"), c.literal)} {
				if got := l.scan(table.WithRowFilter(filter)); len(got) != 10 {
					t.Errorf("%s finds %v", filter, got)
				}
			}
		})
	}
}

func TestOthersChangeTheSchemaAndThePartitioningMeanwhile(t *testing.T) {
	l := newLake(t)
	l.PartitionBy, l.Schema = "shard,hour(at)", strings.Replace(l.Schema, `"fields":[`, `"fields":[{"name":"shard","type":["null","int"]},`, 1)
	l.Tables.Merge = true
	k := l.Keeper(nil)
	deliver := func() {
		for i := range 10 {
			if l.DeliverRows(0, fmt.Sprintf(`"shard":-3,"at":%d`, oldHour.UnixMicro())); i == 4 {
				l.RestartWorker() // so that some files are written for the table as it was
			}
			l.Must(k.Round())
		}
		l.WantRows()
	}
	deliver()
	l.change(func(tx *table.Transaction) error {
		return tx.UpdateSchema(true, false).UpdateColumn([]string{"shard"}, table.ColumnUpdate{FieldType: iceberg.Optional[iceberg.Type]{Valid: true, Val: iceberg.PrimitiveTypes.Int64}}).Commit()
	})
	deliver()
	l.change(func(tx *table.Transaction) error {
		return tx.UpdateSchema(true, false).RenameColumn([]string{"at"}, "time").Commit()
	})
	deliver()
	l.change(func(tx *table.Transaction) error { return tx.UpdateSpec(true).RemoveField("shard").Commit() })
	deliver()
	for _, f := range l.Files() {
		if shard := f.Partition()[1000]; f.SpecID() == 0 && fmt.Sprint(shard) != "-3" {
			t.Errorf("%s is in the partition %v", f.FilePath(), shard)
		}
	}
	l.Tables.Keep = config.Age(24 * time.Hour)
	l.Keep()
	l.wantFiles(0)
}

func TestManifestsHaveSoundStatistics(t *testing.T) {
	l := newLake(t)
	l.PartitionBy, l.Schema = "", `{"type":"record","name":"R","fields":[{"name":"n","type":"long"},{"name":"text","type":["null","string"]},{"name":"secret","type":"string"}]}`
	long := strings.Repeat("z", 100_000)
	for _, text := range []string{`"apple"`, `"mango"`, `null`, `"` + long + `"`} {
		l.DeliverRows(0, `"secret":"s","text":`+text)
	}
	l.setProperty(table.MetricsModeColumnConfPrefix+".secret", "none")
	l.Keep()
	planned := func(filter iceberg.BooleanExpression) int {
		tasks, err := l.open().Scan(table.WithRowFilter(filter)).PlanFiles(t.Context())
		l.Must(err)
		return len(tasks)
	}
	text := iceberg.Reference("text")
	if n, m, o := planned(iceberg.EqualTo(iceberg.Reference("n"), int64(2))), planned(iceberg.IsNull(text)), planned(iceberg.EqualTo(text, "mango")); n != 1 || m != 1 || o > 2 {
		t.Errorf("%d, %d and %d files are planned", n, m, o)
	}
	if got := l.scan(table.WithRowFilter(iceberg.EqualTo(text, long))); !slices.Equal(got, []int64{3}) {
		t.Errorf("the long text is in %v", got)
	}
	for _, f := range l.Files() {
		if f.LowerBoundValues()[3] != nil || len(f.UpperBoundValues()[2]) > 16 {
			t.Errorf("the bounds are %v and %v", f.LowerBoundValues(), f.UpperBoundValues())
		}
	}
}

func TestAnyOrderOfDeliveriesDeletesCrashesAndKeepers(t *testing.T) {
	t.Parallel()
	servers := localServers()
	servers.StartBroker(t)
	rapid.Check(t, func(r *rapid.T) {
		l := lake{servers.NewLake(t)}
		l.Tables.Merge, l.History = true, time.Millisecond
		l.Deliver(0, oldHour, 1)
		l.Keep()
		keepers := []interface{ Round() error }{l.Keeper(nil), l.Keeper(nil)}
		mode := rapid.SampledFrom(deleteModes).Draw(r, "mode") // one, since the library's copy-on-write brings back rows that its other mode has deleted
		deleteAny := func() {
			if numbers := l.scan(); len(numbers) > 0 {
				l.deleteRow(rapid.SampledFrom(numbers).Draw(r, "row"), mode)
			}
		}
		for range 6 {
			l.Deliver(rapid.Int32Range(0, 1).Draw(r, "partition"), oldHour.Add(time.Duration(rapid.IntRange(0, 1).Draw(r, "hour"))*time.Hour), 1)
			switch step := rapid.IntRange(0, 4).Draw(r, "step"); step {
			case 0, 1:
				l.Must(keepers[step].Round())
			case 2:
				_ = l.Keeper(sinktest.ChangingCalls.Crash(rapid.IntRange(1, 60).Draw(r, "crash"))).Round()
			case 3:
				wake := sinktest.ChangingCalls.Freeze(rapid.IntRange(1, 60).Draw(r, "freeze"), sinktest.Plainly, func(around func(sinktest.Call) error) { _ = l.Keeper(around).Round() })
				deleteAny()
				wake()
			}
		}
		l.Keep()
		l.wantScanned()
		l.wantNoFault()
	})
}

func TestAnyOrderOfDeliveriesMergesAndPointersThatGoBack(t *testing.T) {
	t.Parallel()
	servers := localServers()
	servers.StartBroker(t)
	rapid.Check(t, func(r *rapid.T) {
		l := lake{servers.NewLake(t)}
		l.Tables.Merge = true
		k := l.Keeper(nil)
		var states []*catalog.Table
		for range 6 {
			l.Deliver(0, oldHour.Add(time.Duration(rapid.IntRange(0, 1).Draw(r, "hour"))*time.Hour), rapid.IntRange(1, 2).Draw(r, "files"))
			l.Must(k.Round())
			l.WantRows()
			states = append(states, l.State().Table.Table)
			states = states[:rapid.IntRange(1, len(states)).Draw(r, "states kept")]
			l.goBack(states[len(states)-1])
		}
	})
}
