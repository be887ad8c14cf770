package groups

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"regexp"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"sluice/deployments/local"
	"sluice/e2e/harness"
)

var overlapReport = regexp.MustCompile(`offsets (\d+) to (\d+) of (\S+) are stored twice`)

// requireOnlyReportedOverlap requires every record, and a second copy of just
// those that the worker's log and metric report. It returns how many those are.
func (f *feed) requireOnlyReportedOverlap(t *testing.T, worker *harness.Sluice, files []harness.File) int {
	t.Helper()
	type record struct {
		stream string
		offset int
	}
	wanted := map[record]int{}
	for stream, lines := range f.want {
		for offset := range lines {
			wanted[record{stream, offset}] = 1
		}
	}
	reported := 0
	for _, report := range overlapReport.FindAllStringSubmatch(worker.Log(), -1) {
		first, _ := strconv.Atoi(report[1])
		last, _ := strconv.Atoi(report[2])
		for offset := first; offset <= last; offset++ {
			wanted[record{report[3], offset}]++
			reported++
		}
	}
	for _, file := range files {
		for line := range bytes.Lines(file.Data) {
			stream, offset, _ := harness.ParseLine(bytes.TrimSuffix(line, []byte("\n")))
			wanted[record{stream, offset}]--
		}
	}
	for r, missing := range wanted {
		if missing != 0 {
			t.Fatalf("%+v has %d copies more than were reported: %v", r, -missing, harness.Check(files, f.want).Err())
		}
	}
	if counted := worker.Metrics(t).Sum("sluice_sink_offsets_repeated_total"); int(counted) != reported {
		t.Errorf("the metric counts %v repeated offsets, and the log %d", counted, reported)
	}
	return reported
}

// requireWorkOnFirst waits until the first member is back, and then requires that it gets all the work.
func (f *feed) requireWorkOnFirst(t *testing.T, worker *harness.Sluice) {
	t.Helper()
	harness.Until(t, "the first member is up", func() bool {
		return worker.Metrics(t).Sum("sluice_sink_member_up", `member="first"`) == 1
	})
	harness.Eventually(t, f.passes(t)) // what was open on the second member
	f.kafka.AwaitNoLag(t, f.topic, f.topic)
	first, second := commits(t, worker, "first"), commits(t, worker, "second")
	harness.Eventually(t, f.passes(t))
	if commits(t, worker, "first") == first || commits(t, worker, "second") != second {
		t.Fatalf("commits went from %v and %v to %v and %v", first, second, commits(t, worker, "first"), commits(t, worker, "second"))
	}
}

// The sinks have their default time-out, since that decides how long a frozen primary is waited for.
func TestPrimaryClusterIsKilledAndThenFrozen(t *testing.T) {
	t.Parallel()
	primary := harness.StartHDFS(t, local.HDFSOptions{})
	f, standby := newFeed(t, 4), harness.SharedHDFS(t)
	root := "/" + f.topic
	worker := harness.StartSluice(t, f.group("failover", primary.URL+root, standby.URL+root))
	f.requireWorkOnFirst(t, worker)

	servers := primary.Processes()
	each := func(do func(*local.Process)) {
		for _, server := range servers {
			do(server)
		}
	}
	for _, outage := range []struct {
		name  string
		begin func(*local.Process)
		end   func()
	}{
		{"killed", (*local.Process).Kill, func() { harness.Must(t, local.StartAll(servers...)) }},
		{"frozen", (*local.Process).Freeze, func() { each((*local.Process).Thaw) }},
	} {
		f.produce(t, 1000)
		each(outage.begin)
		began, before := time.Now(), commits(t, worker, "second")
		harness.Eventually(t, f.passes(t))
		t.Logf("%s: the standby had taken over every partition after %.0f s", outage.name, time.Since(began).Seconds())
		if commits(t, worker, "second") == before {
			t.Fatal("offsets were committed, but not by the standby")
		}
		outage.end()
		harness.Must(t, primary.AwaitWritable())
		f.requireWorkOnFirst(t, worker)
	}
	f.kafka.AwaitNoLag(t, f.topic, f.topic)
	overlap := f.requireOnlyReportedOverlap(t, worker, slices.Concat(primary.ReadTree(t, root), standby.ReadTree(t, root)))
	t.Logf("%d records were repeated, and reported", overlap)
	worker.Terminate(t)
}

var headName = regexp.MustCompile(`/_head/_v\d+-\d+-(\d+)-`)

// movesHead reports whether a request to a NameNode renames a head to another offset.
func movesHead(request []byte) bool {
	heads := headName.FindAllSubmatch(request, -1)
	return len(heads) == 2 && !bytes.Equal(heads[0][1], heads[1][1])
}

// loseCommitReply relays Hadoop's RPC up to the first commit. That takes effect,
// but its reply is lost, and the NameNode is away from then on for as long as away is set.
func loseCommitReply(away *atomic.Bool) harness.Relay {
	var done atomic.Bool
	return func(client, server net.Conn) {
		harness.Both(client, server, func() {
			if _, err := io.CopyN(server, client, 7); err != nil { // the greeting
				return
			}
			for {
				request, err := harness.ReadFrame(client)
				if err != nil || away.Load() {
					return
				}
				if movesHead(request) && !done.Swap(true) {
					away.Store(true)
				}
				if _, err := server.Write(request); err != nil {
					return
				}
			}
		}, func() {
			for {
				reply, err := harness.ReadFrame(server)
				if err != nil || away.Load() {
					return
				}
				if _, err := client.Write(reply); err != nil {
					return
				}
			}
		})
	}
}

func TestCommitInDoubtIsWrittenAgainAndReported(t *testing.T) {
	t.Parallel()
	const records = 300
	f, hdfs := newFeed(t, 1), harness.SharedHDFS(t)
	root := "/" + f.topic
	var away atomic.Bool
	link := harness.NewRelay(t, local.FreeAddr(), hdfs.Addrs[0], loseCommitReply(&away))
	f.produce(t, records)
	worker := harness.StartSluice(t, f.group("failover", fmt.Sprint("hdfs://", link.Addr, root, "/first"), hdfs.URL+root+"/second"))
	f.kafka.AwaitNoLag(t, f.topic, f.topic)
	harness.Must(t, harness.Check(hdfs.ReadTree(t, root+"/second"), f.want).Err())

	away.Store(false)
	f.requireWorkOnFirst(t, worker)
	f.kafka.AwaitNoLag(t, f.topic, f.topic)
	if overlap := f.requireOnlyReportedOverlap(t, worker, hdfs.ReadTree(t, root)); overlap != records {
		t.Errorf("%d records are repeated, want the %d of the commit in doubt", overlap, records)
	}

	// A receipt has the overlap now, so no later claim reports it again.
	worker.Terminate(t)
	if again := harness.MustRun(t, worker.Env, "run", "--once").Stderr; overlapReport.MatchString(again) {
		t.Errorf("reported twice:\n%s", again)
	}
}
