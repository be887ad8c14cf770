package audit

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"sluice/e2e/harness"
)

const markerRound = 100 * time.Millisecond

var marking = env{
	"SLUICE_SINK_LAKE_DONE_MARKER":   "_SUCCESS",
	"SLUICE_SINK_LAKE_DONE_LATENESS": "1s",
	"SLUICE_SINK_LAKE_DONE_INTERVAL": markerRound.String(),
	"SLUICE_SINK_LAKE_ROLL_INTERVAL": "100ms",
}

type marker struct {
	Records, Late int
	Without       []string
}

func (f *flow) awaitMarker(dir string, want marker) {
	f.t.Helper()
	harness.Eventually(f.t, func() error {
		content, err := f.client.ReadFile(f.root + dir + "/_SUCCESS")
		if err != nil {
			return err
		}
		var got marker
		harness.Must(f.t, json.Unmarshal(content, &got))
		if got.Records != want.Records || got.Late != want.Late || !slices.Equal(got.Without, want.Without) {
			return fmt.Errorf("the marker is %s, want %+v", content, want)
		}
		return nil
	})
}

// requireHeld lets a worker that has found the directory due look at it many times.
func (f *flow) requireHeld(worker *harness.Sluice, dir string) {
	f.t.Helper()
	harness.Until(f.t, "a directory waits for its marker", func() bool { return worker.Metrics(f.t).Sum("sluice_sink_markers_waiting") == 1 })
	time.Sleep(20 * markerRound)
	if _, err := f.client.Stat(f.root + dir + "/_SUCCESS"); !os.IsNotExist(err) {
		f.t.Fatalf("%s has a marker (%v)", dir, err)
	}
}

func TestLateRecordsAreAnnouncedAndIdlePartitionsHoldNothing(t *testing.T) {
	t.Parallel()
	f := newFlow(t, 3, marking)
	f.sink["SLUICE_SINK_LAKE_TOPICS"] += "," + f.kafka.Topic(t, 1) // an empty one
	f.produce(1, 100)
	worker := harness.StartSluice(t, f.sink)
	f.awaitMarker(hourDir, marker{Records: 100})

	f.produce(2, 3)
	f.awaitMarker(hourDir, marker{Records: 103, Late: 3})
	worker.AwaitLog(t, `"level":"warn"`, "late records", hourDir, `"late":3`)
	if m := worker.Metrics(t); m.Sum("sluice_sink_late_records_total") != 3 || m.Sum("sluice_sink_markers_written_total") != 1 {
		t.Errorf("late records: %v, markers: %v", m.Sum("sluice_sink_late_records_total"), m.Sum("sluice_sink_markers_written_total"))
	}

	worker.Terminate(t) // the next worker counts nothing twice
	f.produce(1, 2)
	f.drain()
	f.awaitMarker(hourDir, marker{Records: 105, Late: 5})
	harness.Must(t, harness.Check(f.files(), f.want).Err())
	f.verify("--deep")
	says(t, f.sink, "check", 0, "events' own hour only where", "markers go by the clock alone")
}

func TestMarkerWaitsForAnOpenTransactionAndOutlivesItsWorker(t *testing.T) {
	t.Parallel()
	f := newFlow(t, 2, marking)
	f.produce(0, 100)
	f.produce(1, 30) // short of a roll
	worker := harness.StartSluice(t, f.sink.With(env{"SLUICE_SINK_LAKE_ROLL_INTERVAL": "1h", "SLUICE_SINK_LAKE_ROLL_COUNT": "100"}))
	harness.Until(t, "the full transaction is committed", func() bool { return f.kafka.Committed(t, f.name, f.name)[0] == 100 })
	f.requireHeld(worker, hourDir)
	says(t, f.sink, "status", 0, hourDir+" 100 workers, to store "+f.name+"-1")
	worker.Kill()
	f.kafka.Evict(t, f.name, f.kafka.Members(t, f.name))
	harness.StartSluice(t, f.sink)
	f.awaitMarker(hourDir, marker{Records: 130})
}

// heldFlow has a directory of one second, with a line of one agent. Another agent was stopped before it read its two.
type heldFlow struct {
	*flow
	dir     string
	stopped logFile
	worker  *harness.Sluice
}

func newHeldFlow(t *testing.T, more ...env) heldFlow {
	t.Helper()
	f := heldFlow{flow: newFlow(t, 2, append(more, marking)...)}
	f.sink["SLUICE_SINK_LAKE_PATH"] = f.hdfs.URL + f.root + "/%s"
	f.stopped = f.newLog("stopped")
	agent := harness.StartSluice(t, f.stopped.agent)
	harness.Until(t, "the agent is known", func() bool { return agent.Metrics(t).Sum("sluice_source_commits_total") > 0 })
	says(t, f.cluster(), "sources retire "+f.stopped.label(), 1, "showed life", "nothing was retired")
	agent.Terminate(t)

	now, other := time.Now(), f.newLog("other")
	f.dir = "/" + strconv.FormatInt(now.Unix(), 10)
	f.stopped.append(stamp(now), 2)
	other.append(stamp(now), 1)
	time.Sleep(2 * time.Second) // the directory's second, and the lateness
	other.ship()
	f.worker = harness.StartSluice(t, f.sink)
	return f
}

func (f heldFlow) requireHolder() {
	f.t.Helper()
	f.requireHeld(f.worker, f.dir)
	dirs := f.status().Directories
	if len(dirs) != 1 || dirs[0].Directory != f.hdfs.URL+f.root+f.dir || dirs[0].WaitsFor != "sources" ||
		len(dirs[0].Holders) != 1 || dirs[0].Holders[0].Source != f.stopped.label() {
		f.t.Fatalf("want %s to wait for %s: %+v", f.dir, f.stopped.label(), dirs)
	}
}

func TestStoppedAgentHoldsItsDirectoryOpen(t *testing.T) {
	t.Parallel()
	f := newHeldFlow(t)
	f.requireHolder()
	says(t, f.sink, "status", 0, f.dir+" 1 source "+f.stopped.label())
	says(t, f.sink, "check", 0, "markers wait for the sources", "(2)")
	harness.StartSluice(t, f.stopped.agent)
	f.awaitMarker(f.dir, marker{Records: 3})
	if dirs := f.status().Directories; len(dirs) > 0 {
		t.Errorf("directories still wait: %+v", dirs)
	}
}

func TestRetiredSourceIsNotWaitedForUntilItRunsAgain(t *testing.T) {
	t.Parallel()
	f := newHeldFlow(t)
	says(t, f.cluster(), "sources retire nobody", 2, "no agent or source is called")
	says(t, f.cluster(), "sources retire --dry-run "+f.stopped.label(), 0, "Nothing was changed")
	f.requireHolder()
	says(t, f.cluster(), "sources retire "+f.stopped.agent["SLUICE_AGENT_ID"], 0, f.stopped.label(), "retired")
	f.awaitMarker(f.dir, marker{Records: 1, Without: []string{f.stopped.label()}})

	f.stopped.ship()
	f.awaitMarker(f.dir, marker{Records: 3, Late: 2, Without: []string{f.stopped.label()}})
	for _, source := range f.status().Sources {
		if source.State != "stopped" {
			t.Errorf("%+v, want it stopped", source)
		}
	}
}

// A new worker cannot know that Kafka was not away, so the time-out begins with it.
func TestSilentSourceTimesOut(t *testing.T) {
	t.Parallel()
	const timeout = 15 * time.Second
	f := newHeldFlow(t, env{"SLUICE_SINK_LAKE_DONE_TIMEOUT": "1h"}) // however long the first worker takes
	f.requireHeld(f.worker, f.dir)
	f.worker.Terminate(t)
	f.worker.Env["SLUICE_SINK_LAKE_DONE_TIMEOUT"] = timeout.String()
	began := time.Now()
	harness.Must(t, f.worker.Start())
	f.awaitMarker(f.dir, marker{Records: 1, Without: []string{f.stopped.label()}})
	if waited := time.Since(began); waited < timeout {
		t.Errorf("the worker waited only %s", waited)
	}
}
