package tables

import (
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/colinmarc/hdfs/v2"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/e2e/harness"
)

// listAllTheWhile reads some directories' names again and again. Each holds so many records when it is whole, of which an unmerged file has ten at most.
// It fails the test on a merged file beside any other, and on a marker beside anything but one whole merged file.
func listAllTheWhile(t *testing.T, client *hdfs.Client, dirs []string, records int) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var listing sync.WaitGroup
	listing.Go(func() {
		for i := 0; ctx.Err() == nil; i++ {
			infos, err := client.ReadDir(dirs[i%len(dirs)])
			if err != nil && !os.IsNotExist(err) {
				t.Error(err)
			}
			var data []string
			marked := false
			for _, info := range infos {
				if marked = marked || info.Name() == "_SUCCESS"; info.Name()[0] != '_' {
					data = append(data, info.Name())
				}
			}
			whole := slices.ContainsFunc(data, func(name string) bool { return strings.Contains(name, fmt.Sprintf("--merged-9999-%d-", records)) })
			if whole && len(data) > 1 || marked && !whole {
				t.Errorf("a reader sees %q; marked: %t", data, marked)
				return
			}
			time.Sleep(time.Millisecond)
		}
	})
	stop = func() {
		cancel()
		listing.Wait()
	}
	t.Cleanup(stop)
	return stop
}

func TestADayOnManyPartitionsEndsAsOneFileAnHourThroughAKillAndAFreeze(t *testing.T) {
	const partitions, perHour = 24, 10 * filesPerHour
	f, metastore := sharedFlow(t, partitions, "CODEC=gzip")
	f.sink["SLUICE_KAFKA_SESSION_TIMEOUT"] = "6s"
	var dirs, paths []string
	for hour := range 24 {
		at := midnight.Add(time.Duration(hour) * time.Hour)
		var records []*kgo.Record
		for partition := range int32(partitions) {
			records = append(records, f.records(partition, at, perHour)...)
		}
		f.kafka.Produce(t, f.name, records...)
		dirs, paths = append(dirs, dirOf(at)), append(paths, f.root+"/"+dirOf(at))
	}
	stop := listAllTheWhile(t, f.hdfs.Client(t), paths, partitions*perHour)
	awaitMerge := func(worker *harness.Sluice) {
		harness.Within(t, 4*harness.Patience, func() error {
			if len(worker.LogLines(`"message":"merged"`)) == 0 {
				return fmt.Errorf("%s has merged nothing", worker.Name)
			}
			return nil
		})
		time.Sleep(150 * time.Millisecond) // into the next merge
	}
	first := harness.StartSluice(t, f.sink)
	awaitMerge(first)
	first.Kill()
	second := harness.StartSluice(t, f.sink)
	awaitMerge(second)
	second.Freeze()
	third := harness.StartSluice(t, f.sink)
	awaitMerge(third)
	second.Thaw()
	says(t, f.sink, "verify --deep", 0) // beside the merges
	f.awaitDone()
	stop()

	counts := f.filesByDirectory()
	if !slices.Equal(slices.Sorted(maps.Keys(counts)), dirs) || slices.Max(slices.Collect(maps.Values(counts))) != 1 {
		t.Errorf("the directories have these numbers of files: %v", counts)
	}
	wantPartitions(t, metastore, f.table, dirs...)
	says(t, f.sink, "verify --deep", 0, "24 files checked")
	says(t, f.sink, "verify --files --since 1h", 0, "24 files checked")
	says(t, f.sink, "check", 0, "merging leaves about 24 files a day", "table "+f.table+" fits")
}

func TestADamagedFileIsNamedAndKeptAndOtherFilesAreNotTouched(t *testing.T) {
	f, _ := sharedFlow(t, 1)
	fs, dir, next := openHDFS(t, f.hdfs), f.root+"/"+dirOf(midnight), midnight.Add(time.Hour)
	f.produce(0, midnight, 30)
	f.produce(0, next, 30)
	harness.MustRun(t, f.sink.With(lake("MERGE=false", "DONE_MARKER=")), "run", "--once")
	stored := f.hdfs.ReadTree(t, dir)
	put := func(file string, content []byte) {
		harness.Must(t, fs.RemoveAll(t.Context(), file))
		harness.Must(t, fs.Put(t.Context(), file, func(w io.Writer) error {
			_, err := w.Write(content)
			return err
		}))
	}
	victim, foreign := stored[1], dir+"/part-00000.txt"
	put(foreign, nil)
	put(victim.Path, append([]byte("X"), victim.Data[1:]...))

	worker := harness.StartSluice(t, f.sink)
	worker.AwaitLog(t, victim.Path, "is damaged", "CRC-32C")
	worker.AwaitLog(t, "marked done", dirOf(next))
	harness.Until(t, "the merge counts as failing", func() bool { return worker.Metrics(t).Sum("sluice_sink_merges_failing") == 1 })
	says(t, f.sink, "merge", 1, victim.Path)
	says(t, f.sink, "status", 0, dirOf(midnight)+" 30 the keeper, to register and merge it")
	if left := f.hdfs.ReadTree(t, dir); len(left) != len(stored)+1 {
		t.Fatalf("%d files are left of %d", len(left), len(stored)+1)
	}

	put(victim.Path, victim.Data)
	f.awaitDone()
	if counts := f.filesByDirectory(); counts[dirOf(midnight)] != 2 {
		t.Errorf("the directories have these numbers of files: %v", counts)
	}
	says(t, f.sink, "verify --deep", 0, "2 files checked", "1 files not checked")

	// What verify finds wrong with merged files.
	merged := f.hdfs.ReadTree(t, path.Join(f.root, dirOf(next)))[0]
	put(victim.Path, victim.Data)
	put(merged.Path, append([]byte("X"), merged.Data[1:]...))
	harness.Must(t, fs.MkdirAll(t.Context(), dir+"/_sluice-merging-0123456789abcdef"))
	put(dir+"/_sluice-merging-0123456789abcdef/_input", victim.Data)
	says(t, f.sink, "verify --deep", 1, "FAULT duplicate", "FAULT checksum", "FAULT stranded", "faults found: 3")
	harness.Must(t, fs.Remove(t.Context(), merged.Path))
	says(t, f.sink, "verify --files", 1, "FAULT missing: lake: the file is gone, with its 30 records")
}
