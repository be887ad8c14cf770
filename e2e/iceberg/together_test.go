//go:build iceberg

package iceberg_test

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"sluice/e2e/harness"
	"sluice/e2e/harness/readers"
)

const (
	// sparksFirst is the first number of the rows that Spark appends.
	sparksFirst = 1_000_000

	// Events come in bursts, of which each step gets only so many: what Spark's procedures cost grows with the table.
	burstSize, burstPause, burstsPerStep = 12, 300 * time.Millisecond, 8
)

// conflict is an error of a statement that another writer has overtaken, and that its user would run again.
var conflict = regexp.MustCompile(`ValidationException|CommitFailedException|Cannot commit|Missing required files|Found conflicting|concurrent`)

// together is a table that gets events and Spark's statements at the same time.
type together struct {
	*flow
	engine *readers.Spark
	there  string // the table's name in Spark

	sent      atomic.Int64 // how many events Kafka has
	bursts    atomic.Int64 // how many more may be sent
	turn      *sync.Mutex  // at Spark, among the tables
	stop      func()
	deleted   map[int]bool
	appended  []int
	conflicts int
}

// keepProducing moves on to another of three hours after ten bursts. All are long past, so their files are merged at once.
func (f *flow) keepProducing(turn *sync.Mutex) *together {
	w := &together{flow: f, turn: turn, deleted: map[int]bool{}}
	w.engine, w.there = f.spark()
	stopped := make(chan struct{})
	var producing sync.WaitGroup
	producing.Go(func() {
		for {
			if w.bursts.Add(-1) >= 0 {
				f.produce(burstSize, midnight.Add(time.Duration(f.next/(10*burstSize)%3)*time.Hour))
				w.sent.Store(int64(f.next))
			}
			select {
			case <-stopped:
				return
			case <-time.After(burstPause):
			}
		}
	})
	w.stop = sync.OnceFunc(func() { close(stopped); producing.Wait() })
	f.t.Cleanup(w.stop)
	return w
}

// awaitMore waits until the table has all events so far and some that are yet to be sent, and returns how many those are.
func (w *together) awaitMore() int {
	w.t.Helper()
	count := int(w.sent.Load()) + 2*burstSize
	w.bursts.Store(3)
	harness.Eventually(w.t, func() error {
		numbers, err := w.scan()
		if err != nil {
			return err
		}
		want := map[int]int{}
		for n := range count {
			if !w.deleted[n] {
				want[n] = 1
			}
		}
		return differences(slices.DeleteFunc(numbers, func(n int) bool { return n >= count }), want)
	})
	return count
}

// run has Spark run a statement, whose first argument is the table. After a conflict it runs again, in a lull:
// beside a merge each second, a statement that takes longer and replaces files or manifests would never succeed.
func (w *together) run(format string, args ...any) (rows readers.Rows) {
	w.t.Helper()
	statement := fmt.Sprintf(format, append([]any{w.there}, args...)...)
	w.turn.Lock()
	defer w.turn.Unlock()
	w.bursts.Store(burstsPerStep)
	harness.Eventually(w.t, func() (err error) {
		if rows, err = w.engine.Try(w.t, statement); err != nil && !conflict.MatchString(err.Error()) {
			w.t.Fatalf("%s: %.3000v", statement, err)
		} else if err != nil {
			w.t.Logf("%.60s: %.120v", statement, err)
			w.conflicts++
			w.bursts.Store(0)
		}
		return err
	})
	return rows
}

func (w *together) call(procedure, arguments string) readers.Rows {
	w.t.Helper()
	return w.run("CALL %[2]s.system.%[3]s(table => '%[1]s'%[4]s)", w.catalog.kind, procedure, arguments)
}

// changed requires that a procedure has had something to do.
func (w *together) changed(result readers.Rows, count string) {
	w.t.Helper()
	if readers.Decode[map[string]int](w.t, result)[0][count] == 0 {
		w.t.Errorf("no %s: %s", count, result)
	}
}

func (w *together) appendRows() {
	w.t.Helper()
	first := sparksFirst + len(w.appended)
	var values []string
	for _, column := range w.load().Schema().Fields() {
		values = append(values, cmp.Or(map[string]string{"n": "id", "at": timestamp(midnight), "country": "'de'"}[column.Name], "NULL"))
	}
	w.run("INSERT INTO %s SELECT %s FROM range(%d, %d)", strings.Join(values, ", "), first, first+10)
	for n := range 10 {
		w.appended = append(w.appended, first+n)
	}
}

// deleteRows deletes every tenth row, up to the newest, whose files are being merged.
func (w *together) deleteRows(mode string, remainder int) {
	w.t.Helper()
	w.run("ALTER TABLE %s SET TBLPROPERTIES ('write.delete.mode' = '%s')", mode)
	count := w.awaitMore()
	w.run("DELETE FROM %s WHERE n < %d AND n %% 10 = %d", count, remainder)
	for n := remainder; n < count; n += 10 {
		w.deleted[n] = true
	}
}

// removeOrphans takes all that is older than a moment ago. Its user would choose days: more than any file waits for its commit.
func (w *together) removeOrphans() {
	w.t.Helper()
	orphan := w.root + "/data/orphan.parquet"
	harness.Must(w.t, w.files.CreateEmptyFile(orphan))
	before := time.Now().Add(time.Millisecond)
	w.awaitMore()
	w.call("remove_orphan_files", ", older_than => "+timestamp(before))
	if _, err := w.files.Stat(orphan); err == nil {
		w.t.Error("the orphan is still there")
	}
}

func timestamp(at time.Time) string { return at.UTC().Format("timestamp'2006-01-02 15:04:05.000'") }

// It has Spark to itself, so that each statement begins when its events do.
func TestSparkChangesATableWhileSluiceWritesIt(t *testing.T) {
	var turn sync.Mutex
	for name, settings := range map[string][]string{"SCHEMA": nil, "EVOLVE": {"SCHEMA=", "EVOLVE=true", "TIME_FIELD=at"}} {
		t.Run(name, func(t *testing.T) {
			inEachCatalog(t, func(t *testing.T, f *flow) {
				f.set(append(settings, "MERGE=true", "PARTITION_BY=hour(at),country", "ROLL_INTERVAL=500ms", "TABLE_INTERVAL=1s")...)
				worker, w := f.start(), f.keepProducing(&turn)
				w.awaitMore()
				w.appendRows()
				w.deleteRows("copy-on-write", 1)
				w.deleteRows("merge-on-read", 2)
				w.awaitMore()
				w.changed(w.call("rewrite_data_files", ", options => map('rewrite-all', 'true')"), "rewritten_data_files_count")
				w.awaitMore()
				w.changed(w.call("rewrite_manifests", ""), "rewritten_manifests_count")
				w.awaitMore()
				w.changed(w.call("expire_snapshots", ", retain_last => 1, older_than => "+timestamp(time.Now())), "deleted_data_files_count")
				w.removeOrphans()

				w.run("ALTER TABLE %s RENAME COLUMN note TO remark")
				w.run("ALTER TABLE %s ADD COLUMN extra INT")
				w.run("ALTER TABLE %s REPLACE PARTITION FIELD country WITH bucket(2, n)")
				w.appendRows()
				w.deleteRows("merge-on-read", 3)
				worker.Terminate(t) // The next has never seen the old name in the table.
				worker = f.start()
				w.awaitMore()

				w.stop()
				maps.DeleteFunc(f.want, func(n, _ int) bool { return w.deleted[n] })
				maps.Copy(f.want, onceEach(w.appended...))
				f.finish(worker)
				w.requireChanges()
				t.Logf("%d events; %d of Spark's statements met a conflict, and %d merges are void", f.next, w.conflicts, f.snapshotsWith("sluice.void"))
			})
		})
	}
}

// requireChanges requires that sluice has followed the new name and the new partitioning.
func (w *together) requireChanges() {
	w.t.Helper()
	for engine, rows := range w.inBoth(fmt.Sprint("n < ", sparksFirst), "*") {
		for i, row := range readers.Decode[struct {
			N           int
			Remark      string
			Note, Extra *string
		}](w.t, rows) {
			if row.Remark != fmt.Sprint("note ", row.N) || row.Note != nil || row.Extra != nil {
				w.t.Fatalf("%s reads %s", engine, rows[i])
			}
		}
	}
	if got := w.run("SELECT _spec_id spec FROM %s WHERE n = %d", w.next-1); !slices.Equal(got, readers.Rows{`{"spec":1}`}) {
		w.t.Errorf("the last row is in %s, want the new partitioning", got)
	}
}

// The merge has read its inputs and is about to commit when Spark deletes a row of them.
func TestADeleteOvertakesAMerge(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"copy-on-write", "merge-on-read"} {
		t.Run(mode, func(t *testing.T) {
			inEachCatalog(t, func(t *testing.T, f *flow) {
				f.set("ROLL_COUNT=5")
				f.produce(40, midnight)
				f.runOnce()
				spark, table := f.spark()
				spark.SQL(t, "ALTER TABLE %s SET TBLPROPERTIES ('write.delete.mode' = '%s')", table, mode)

				held, release := make(chan struct{}), make(chan struct{})
				f.catalog.beforeCommit.Store(new(sync.OnceFunc(func() {
					close(held)
					select {
					case <-release:
					case <-t.Context().Done():
					}
				})))
				f.set("MERGE=true")
				worker := f.start()
				await(t, "the merge commits", held)
				spark.SQL(t, "DELETE FROM %s WHERE n = 7", table)
				delete(f.want, 7)
				close(release)

				harness.Until(t, "all files but the one with that row are merged", func() bool { return len(f.dataFiles()) <= 2 })
				f.finish(worker)
				if void := f.snapshotsWith("sluice.void"); void != 1 {
					t.Errorf("%d merges are void, want 1", void)
				}
			})
		})
	}
}
