package iceberg_test

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"sluice/bridge/iceberg/icebergtest"
	"sluice/internal/iceberg/batches"
	"sluice/internal/iceberg/catalog"
	"sluice/internal/iceberg/fileio"
	"sluice/internal/iceberg/snapshots"
	"sluice/sinks/sinktest"
)

func TestACrashAndAFreezeAtEachCall(t *testing.T) {
	t.Parallel()
	icebergtest.RunFaults(t, localServers(), sinktest.ChangingCalls)
}

func TestOneSnapshotForAllPartitionsAndNoneWhileIdle(t *testing.T) {
	l := newLake(t)
	k := l.Keeper(nil)
	l.Must(k.Round()) // before there is a table
	for partition := range int32(3) {
		l.Deliver(partition, oldHour, 2)
	}
	began := time.Now().Truncate(time.Second)
	for range 3 {
		l.Must(k.Round())
	}
	l.WantRows()
	l.wantScanned()
	all := l.State().Table.Snapshots()
	if len(all) != 1 {
		t.Fatalf("%d snapshots, want 1", len(all))
	}
	through, err := time.Parse(time.RFC3339, snapshots.Note(&all[0], "sluice.complete-through"))
	if l.Must(err); through.Before(began) || through.After(time.Now()) || l.State().Table.Properties()["sluice.batch.lake"] != "1" {
		t.Errorf("complete through %s, with the properties %v", through, l.State().Table.Properties())
	}
}

func TestAnIdleTableNotesEachHourThatItIsCompleteThrough(t *testing.T) {
	l := newLake(t)
	l.Deliver(0, oldHour, 1)
	l.Keep()
	l.setProperty("sluice.complete-through.lake", oldHour.Format(time.RFC3339))
	l.Keep()
	noted := l.State().Table
	l.Keep()
	if now := l.State().Table; time.Since(batches.Complete(now, "lake")) > time.Minute || len(now.Snapshots()) != 1 || now.MetadataFile != noted.MetadataFile && time.Now().Minute() > 0 {
		t.Errorf("complete through %s with %d snapshots, in %s after %s", batches.Complete(now, "lake"), len(now.Snapshots()), now.MetadataFile, noted.MetadataFile)
	}
}

func TestALostAnswerAddsNothingTwice(t *testing.T) {
	l := newLake(t)
	l.Deliver(0, oldHour, 2)
	lose := true
	k := l.Keeper(func(c sinktest.Call) error {
		if err := c.Do(); err != nil || c.Method != "Commit" || !lose {
			return err
		}
		lose = false
		return sinktest.ErrInjected
	})
	if err := k.Round(); !errors.Is(err, sinktest.ErrInjected) {
		t.Fatal(err)
	}
	l.Deliver(0, oldHour, 1)
	l.Must(k.Round())
	l.WantRows()
}

func TestACommitThatAProxySendsTwiceKeepsItsManifests(t *testing.T) {
	l := newLake(t)
	l.Deliver(0, oldHour, 1)
	l.Keep()
	l.Deliver(0, oldHour, 1)
	l.Must(l.Keeper(func(c sinktest.Call) error {
		if c.Method == "Commit" {
			_ = c.Do() // the answer to this one is lost
		}
		return c.Do()
	}).Round())
	l.WantRows()
}

// goBack deletes the newest files of metadata, which is how a local table's pointer goes back.
func (l lake) goBack(to *catalog.Table) {
	for now := l.State().Table; now.MetadataFile != to.MetadataFile; now = l.State().Table {
		l.Must(os.Remove(now.MetadataFile[len("file://"):]))
	}
}

func TestATableWhosePointerWentBackIsFilledAgain(t *testing.T) {
	l := newLake(t)
	l.Tables.Merge = true
	l.Deliver(0, recentHour, 1)
	l.Keep()
	earlier := l.State().Table.Table
	for range 2 {
		l.Deliver(0, oldHour, 2)
		l.Keep()
	}
	l.goBack(earlier)
	wantText(t, l.Keep(), "has gone back from batch 5 to 1")
	l.WantRows()
	l.wantFiles(2)
}

func TestAKeeperWhoseTableWentBackMergesEachFileOnce(t *testing.T) {
	for _, lost := range []int{1, 2} {
		t.Run(fmt.Sprint("by ", lost), func(t *testing.T) {
			l := newLake(t)
			l.Tables.Merge = true
			k, later := l.Keeper(nil), time.Now().Add(2*time.Hour) // an hour that is merged only when it is crowded
			deliver := func(files int) {
				l.Deliver(0, later, files)
				l.Must(k.Round())
			}
			deliver(1)
			earlier := l.State().Table.Table
			for range lost {
				deliver(1)
			}
			l.goBack(earlier)
			deliver(63 - lost)
			l.WantRows()
			if all := l.State().Batches; len(all) != lost+3 || len(slices.Concat(all[len(all)-1].Batch.Merges...)) != 64 {
				t.Errorf("%d batches, want %d appends and one merge of 64 files", len(all), lost+2)
			}
		})
	}
}

// The earlier state lists snapshots that have expired since, and whose files are deleted.
func TestATableThatWentBackPastAnExpiryIsFilledAgain(t *testing.T) {
	l := newLake(t)
	deliver := func(batches int) {
		for range batches {
			l.Deliver(0, oldHour, 1)
			l.Keep()
		}
	}
	deliver(3)
	earlier := l.State().Table.Table
	deliver(2)
	expired := earlier.Snapshots()[:2]
	for _, s := range expired {
		l.Must(os.Remove(fileio.Path(s.ManifestList)))
	}
	l.goBack(earlier)
	wantText(t, l.Keep(), "has gone back from batch 5 to 3")
	l.WantRows()

	_, _, err := l.CommitTable(t.Context(), nil, nil, []table.Update{table.NewSetSnapshotRefUpdate("kept", expired[1].SnapshotID, table.TagRef, 0, 0, 0)})
	l.Must(err)
	l.History = time.Millisecond
	time.Sleep(2 * time.Millisecond)
	l.Keep()
	l.wantScanned()
	if _, err := os.Stat(fileio.Path(earlier.CurrentSnapshot().ManifestList)); !os.IsNotExist(err) {
		t.Errorf("the files of a snapshot that has expired beside the tagged one should be deleted: %v", err)
	}
}

func TestAUsersRollbackIsLeftAlone(t *testing.T) {
	l := newLake(t)
	l.Deliver(0, oldHour, 1)
	l.Keep()
	kept, first := maps.Clone(l.Want), l.State().Table.CurrentSnapshot().SnapshotID
	l.Deliver(0, oldHour, 1)
	l.Keep()
	l.change(func(tx *table.Transaction) error { return tx.RollbackToSnapshot(first) })
	l.Want = kept
	l.wantFates(map[batches.Fate]int{batches.InTable: 1, batches.Rewritten: 1})
	l.Deliver(0, oldHour, 1)
	l.History = time.Millisecond
	time.Sleep(2 * time.Millisecond)
	l.Keep()
	l.wantScanned()
	l.wantFates(map[batches.Fate]int{batches.InTable: 2, batches.Rewritten: 1})
	if files := l.stored("data/", ".parquet"); len(files) != 2 {
		t.Errorf("the file that was rolled back should have gone with its snapshot: %q", files)
	}
}

func TestLosingTheKeepersStateRepeatsAndSkipsNothing(t *testing.T) {
	for name, folder := range map[string]string{"its log": "_keeper/_iceberg", "its progress": "_keeper/_progress", "both": "_keeper"} {
		t.Run(name, func(t *testing.T) {
			l := newLake(t)
			for range 3 {
				l.Deliver(0, oldHour, 1)
				l.Keep()
			}
			l.Must(os.RemoveAll(filepath.Join(l.Root, "_sluice/_lake", folder)))
			l.Deliver(1, oldHour, 1)
			if warning := l.Keep(); name != "its progress" {
				wantText(t, warning, "the table has batch 3, and the keeper's log ends with 0")
			}
			l.WantRows()
		})
	}
}

func TestUnsettingThePropertyRepeatsNothing(t *testing.T) {
	l := newLake(t)
	l.Tables.Merge = true
	l.Deliver(0, oldHour, 2)
	l.Keep()
	l.change(func(tx *table.Transaction) error { return tx.RemoveProperties([]string{"sluice.batch.lake"}) })
	l.Deliver(0, recentHour, 1)
	l.Keep()
	l.WantRows()
}

func TestAFileThatCannotBeAddedIsReported(t *testing.T) {
	for reason, spoil := range map[string]func(string) error{
		"it is gone":      os.Remove,
		"it has 10 bytes": func(file string) error { return os.Truncate(file, 10) },
		"it does not end as a Parquet file": func(file string) error {
			content, err := os.ReadFile(file)
			return errors.Join(err, os.WriteFile(file, make([]byte, len(content)), 0o644))
		},
	} {
		t.Run(reason, func(t *testing.T) {
			l := newLake(t)
			l.Deliver(0, oldHour, 1)
			l.Must(spoil(filepath.Join(l.Root, l.stored("data/", ".parquet")[0])))
			clear(l.Want)
			l.Deliver(0, oldHour, 1)
			k := l.Keeper(nil)
			l.Must(k.Round())
			wantText(t, k.Metrics.Discrepancies()["left_out"].Message, reason)
			l.wantScanned()
			l.wantFates(map[batches.Fate]int{batches.InTable: 1, batches.LeftOut: 1})
			status, err := l.Direct().Status(t.Context(), nil)
			if l.Must(err); status[0].Iceberg.LeftOutFiles != 1 || status[0].Iceberg.WaitingFiles != 0 {
				t.Errorf("%+v", status[0].Iceberg)
			}
		})
	}
}

func TestADroppedTableIsNotReplacedInSilence(t *testing.T) {
	l := newLake(t)
	l.Deliver(0, oldHour, 1)
	l.Keep()
	was := l.State().Table
	l.Deliver(0, oldHour, 1)
	l.Must(os.RemoveAll(filepath.Join(l.Root, "metadata")))
	wantText(t, fmt.Sprint(l.Keeper(nil).Round()), "which this sink has filled")
	wantText(t, fmt.Sprint(l.Direct().MayCreate(t.Context(), was.Ref)), "which this sink has filled")

	_, err := l.Direct().Catalog.Create(t.Context(), was.Ref, catalog.Definition{Schema: was.CurrentSchema(), Spec: was.PartitionSpec()})
	l.Must(err)
	clear(l.Want)
	l.RestartWorker()
	l.Deliver(0, oldHour, 1)
	k := l.Keeper(nil)
	l.Must(k.Round())
	wantText(t, k.Metrics.Discrepancies()["left_out"].Message, "written for an earlier table")
	l.wantScanned()
}

func TestAColumnThatBecomesRequiredStopsTheBatch(t *testing.T) {
	l := newLake(t)
	l.Schema = `{"type":"record","name":"R","fields":[{"name":"n","type":"long"},{"name":"note","type":["null","string"]}]}`
	l.PartitionBy = ""
	l.DeliverRows(0, `"note":null`)
	require := func(required bool) {
		l.change(func(tx *table.Transaction) error {
			return tx.UpdateSchema(true, true).UpdateColumn([]string{"note"}, table.ColumnUpdate{Required: iceberg.Optional[bool]{Valid: true, Val: required}}).Commit()
		})
	}
	require(true)
	wantText(t, fmt.Sprint(l.Keeper(nil).Round()), "its column note has become required")
	require(false)
	l.Keep()
	l.WantRows()
}

// changeFaultily commits a draft as an append, whatever it removes.
func (l lake) changeFaultily(do func(*snapshots.Draft)) {
	l.T.Helper()
	draft, err := l.State().Table.NewDraft(l.T.Context())
	l.Must(err)
	do(draft)
	_, err = draft.Commit(l.T.Context(), l.Direct().Catalog, table.OpAppend, iceberg.Properties{}, iceberg.Properties{"by": "a faulty writer"})
	l.Must(err)
}

func TestAFileThatTheTableLacksWithoutAReasonIsFound(t *testing.T) {
	l := newLake(t)
	l.Deliver(0, oldHour, 2)
	l.Keep()
	files := l.Files()
	l.changeFaultily(func(draft *snapshots.Draft) {
		l.Must(draft.Remove(t.Context(), snapshots.HoldsData, func(f iceberg.DataFile) bool { return f.FilePath() == files[0].FilePath() }))
		l.Must(draft.Add(t.Context(), files[1]))
	})
	l.wantFates(map[batches.Fate]int{batches.Absent: 1, batches.Twice: 1})
}

func TestBatchesAgeAndStillKnowHowFarTheyHaveCome(t *testing.T) {
	l := newLake(t)
	l.Horizon, l.History = 0, 50*time.Millisecond
	k := l.Keeper(nil)
	l.Deliver(1, oldHour, 1) // a partition that is then idle
	for range 300 {
		l.Deliver(0, oldHour, 1)
		l.Must(k.Round())
	}
	l.Must(os.Remove(filepath.Join(l.Root, "_sluice/_lake/_keeper/_progress")))
	time.Sleep(l.History)
	l.Keep()
	l.WantRows()
	state := l.State()
	if !state.Batches[0].Batch.Summary || len(state.Batches) > 64 || len(state.Table.Snapshots()) != 1 {
		t.Errorf("%d batches and %d snapshots are kept", len(state.Batches), len(state.Table.Snapshots()))
	}
	manifests, err := state.Table.Manifests(t.Context(), state.Table.CurrentSnapshot())
	l.Must(err)
	if stored := l.stored("metadata/", ".avro"); len(manifests) > 24 || len(stored) != len(manifests)+1 {
		t.Errorf("the table has %d manifests, and %d of them and their lists are stored", len(manifests), len(stored))
	}
	if files := slices.Concat(l.stored("metadata/", ".json"), l.stored("_sluice/_lake/_keeper/", "")); len(files) > 21+40 {
		t.Errorf("%d files of metadata and of the keeper's state", len(files))
	}
}
