package delivery

import (
	"fmt"
	"strings"
	"testing"

	"sluice/e2e/harness"
)

// refuse has the destination turn a caught-up worker away for a while.
func (f *flow) refuse(t *testing.T, worker *harness.Sluice, reason string, begin, end func()) {
	t.Helper()
	files, committed := len(f.files(t)), f.committed(t).Sum()
	begin()
	f.produce(t, 100)
	t.Log(worker.AwaitLog(t, `"level":"error"`, reason))
	f.produce(t, 100) // a later commit must not skip the refused records
	awaitMoreErrors(t, worker, 4*int(f.partitions))
	if now := f.observe(t).Sum(); now != committed || len(f.files(t)) != files {
		t.Errorf("while refused, offsets went from %d to %d, and files from %d to %d", committed, now, files, len(f.files(t)))
	}
	// One transaction is a folder, two files and a manifest.
	if staged := f.state(t, "_staged"); len(staged) > 2*4*int(f.partitions) {
		t.Errorf("failed attempts pile up: %q", staged)
	}
	end()
	f.awaitDelivered(t)
	f.requireNothingStaged(t)
}

func TestDestinationRefusesThenRecovers(t *testing.T) {
	t.Parallel()
	running := func(t *testing.T) (*flow, *harness.Sluice) {
		t.Parallel()
		f := newFlow(t, 1)
		client := f.hdfs.Client(t)
		harness.Must(t, client.Mkdir(f.root, 0o755))
		harness.Must(t, client.Chown(f.root, "writer", ""))
		worker := harness.StartSluice(t, f.sink(env{"SLUICE_SINK_LAKE_USER": "writer"}))
		f.produce(t, 100)
		f.awaitDelivered(t)
		return f, worker
	}
	t.Run("permission", func(t *testing.T) {
		f, worker := running(t)
		client, hour := f.hdfs.Client(t), f.root+hourDirs[1]
		f.refuse(t, worker, "permission",
			func() { harness.Must(t, client.Chmod(hour, 0o555)) },
			func() { harness.Must(t, client.Chmod(hour, 0o755)) })
	})
	t.Run("space quota", func(t *testing.T) {
		f, worker := running(t)
		admin := func(args ...string) func() {
			return func() {
				_, err := f.hdfs.DFSAdmin(args...)
				harness.Must(t, err)
			}
		}
		f.refuse(t, worker, "quota", admin("-setSpaceQuota", "1k", f.root), admin("-clrSpaceQuota", f.root))
	})
}

func TestPublishedFilesAreMovedAway(t *testing.T) {
	t.Parallel()
	f := newFlow(t, 2)
	f.produce(t, 100)
	harness.MustRun(t, f.sink(), "run", "--once")
	warehouse := f.root + "-warehouse"
	harness.Must(t, f.hdfs.Client(t).Rename(f.root+"/2024", warehouse))
	// Without Kafka's offsets, only the sink's own state can prevent a repeat.
	_, err := f.kafka.Admin.DeleteGroup(harness.Context(t), f.name)
	harness.Must(t, err)

	f.produce(t, 100)
	harness.MustRun(t, f.sink(), "run", "--once")
	harness.Must(t, harness.Check(append(f.files(t), f.hdfs.ReadTree(t, warehouse)...), f.want).Err())
}

func TestRecoveryListsNoPublishedFiles(t *testing.T) {
	t.Parallel()
	f := newFlow(t, 1)
	client := f.hdfs.Client(t)
	harness.Must(t, client.MkdirAll(f.root+hourDirs[0], 0o755))
	for i := range 1100 { // more than one page of a listing; hidden, to spare the test's own reader
		harness.Must(t, client.CreateEmptyFile(fmt.Sprintf("%s%s/.old-%d", f.root, hourDirs[0], i)))
	}
	f.produce(t, 100)
	l := f.newLink(t)
	l.crash(t, call.commits)

	f.produce(t, 100)
	harness.MustRun(t, f.sink(l.env), "run", "--once")
	f.awaitDelivered(t)
	listings := 0
	for _, c := range l.executed() {
		if c.method == "getListing" || c.method == "getContentSummary" {
			listings++
			if !strings.HasPrefix(c.path+"/", "/_sluice/") {
				t.Errorf("recovery called %v", c)
			}
		}
	}
	if listings == 0 {
		t.Error("no listing was seen, not even of the head")
	}
}

func TestFewRecordsThenSilence(t *testing.T) {
	t.Parallel()
	f := newFlow(t, 3)
	worker := harness.StartSluice(t, f.sink())
	for range 2 {
		f.produce(t, 1)
		f.awaitDelivered(t)
	}
	worker.Terminate(t)
	if files := f.files(t); len(files) != 6 {
		t.Errorf("%d files, want one for each of the 6 records and no empty one", len(files))
	}
}

func TestRollingByCountAndBySize(t *testing.T) {
	t.Parallel()
	// The records of one partition and hour, so that one file is open at a time.
	ship := func(t *testing.T, lines int, roll env) []harness.File {
		t.Parallel()
		f := newFlow(t, 1)
		f.kafka.ProduceLines(t, f.name, 0, "a", 0, lines)
		harness.MustRun(t, f.sink(keepOpen, noTimeouts, roll, env{"SLUICE_SINK_LAKE_PATH": f.hdfs.URL + f.root}), "run", "--once")
		files := f.files(t)
		harness.Must(t, harness.Check(byPartition(t, files), harness.Want{"a": lines}).Err())
		return files
	}
	t.Run("count", func(t *testing.T) {
		var got []int
		for _, file := range ship(t, 1000, env{rollCount: "300"}) {
			got = append(got, len(lineNumbers(file)))
		}
		if fmt.Sprint(got) != "[300 300 300 100]" {
			t.Errorf("the files have %v lines", got)
		}
	})
	t.Run("size", func(t *testing.T) {
		files := ship(t, 40_000, env{"SLUICE_SINK_LAKE_ROLL_SIZE": "1MiB"})
		if len(files) != 4 {
			t.Fatalf("%d files of 3.3 MiB, want 4", len(files))
		}
		for _, file := range files[:3] {
			if size := len(file.Data); size > 1<<20 || size < 1<<20*95/100 {
				t.Errorf("%s has %d bytes, want just under 1 MiB", file.Path, size)
			}
		}
	})
}
