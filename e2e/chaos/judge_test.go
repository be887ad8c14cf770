package chaos

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"sluice/e2e/harness"
)

// outcome is what a run came to.
type outcome struct {
	tally
	judged  bool // or else the run was cut short
	written int
	resumed []time.Duration // after each storm

	harness.Report
	misplaced      int // lines in another time's directory
	markers        int
	early, untrue  []string // markers that came before a file, and that count other lines than there are
	verify         harness.Result
	verifiedStored int
	verifiedFaults []verifiedFault
	staged         []string
	falseAlarms    []harness.Discrepancy // no fault of a storm changes what is stored

	merges, snapshots, expiries int      // of a table, during the storms
	undone                      []string // what its keeper has failed to do

	shares  []int    // the lines of each sink
	excused int      // repeated lines that the guarantee of groups allows
	broken  []string // how a group has broken its guarantee
}

func (o *outcome) String() string {
	return fmt.Sprintf("%d faults (%d inside a commit), %d lines, stored as %v: %d lost, %d repeated (%d as groups may), %d reordered, %d torn, %d misplaced; "+
		"%d markers, %d early, %d untrue; %d merges, %d snapshots, %d of them expired; verify exits %d and counts %d; %d left staged; resumed after %v",
		o.faults.Load(), o.aimed.Load(), o.written, o.shares, o.Lost, o.Repeated, o.excused, o.Reordered, o.Torn, o.misplaced,
		o.markers, len(o.early), len(o.untrue), o.merges, o.snapshots, o.expiries, o.verify.Code, o.verifiedStored, len(o.staged), o.resumed)
}

func (o *outcome) err() error {
	lines := o.Report
	lines.Repeated -= o.excused
	failures := []error{lines.Err()}
	fail := func(failed bool, format string, args ...any) {
		if failed {
			failures = append(failures, fmt.Errorf(format, args...))
		}
	}
	fail(o.misplaced > 0, "%d lines are in the wrong directory", o.misplaced)
	fail(len(o.early) > 0, "markers came early:\n%s", strings.Join(o.early, "\n"))
	fail(len(o.untrue) > 0, "markers are untrue:\n%s", strings.Join(o.untrue, "\n"))
	fail(len(o.broken) > 0, "%s", strings.Join(o.broken, "\n"))
	fail(len(o.undone) > 0, "%s", strings.Join(o.undone, "\n"))
	fail(slices.Contains(o.shares, 0), "a sink has stored nothing: %v", o.shares)
	fail(!o.verifyAgrees(), "verify disagrees:\n%s%s", o.verify.Stdout, o.verify.Stderr)
	fail(len(o.staged) > 0, "left staged:\n%s", strings.Join(o.staged, "\n"))
	fail(len(o.falseAlarms) > 0, "status reports discrepancies: %+v", o.falseAlarms)
	return errors.Join(failures...)
}

// verifyAgrees requires no fault, or with repeated lines just their overlaps, which leave no balance to draw.
func (o *outcome) verifyAgrees() bool {
	if o.verifiedStored != o.written+o.excused {
		return false
	}
	if o.excused == 0 {
		return o.verify.Code == 0
	}
	return o.verify.Code == 1 && !slices.ContainsFunc(o.verifiedFaults, func(f verifiedFault) bool { return f.Kind != "overlap" && f.Kind != "balance" })
}

// dataFile is a file's lines, as appendText writes them, and where a reader found them.
type dataFile struct {
	harness.File
	dir directory
	// sequence names the files through which each log's lines must rise.
	sequence string
}

func (f dataFile) lines() int { return bytes.Count(f.Data, []byte("\n")) }

// judge compares what a reader finds with what the applications wrote.
func (r *run) judge(o *outcome) {
	want := harness.Want{}
	for _, a := range r.applications {
		want[a.Stream], o.written = a.Lines, o.written+a.Lines
	}
	texts := map[string][]byte{}
	files := r.store.read()
	o.shares = make([]int, len(r.lake.roots))
	for _, f := range files {
		text := texts[f.sequence]
		for line := range bytes.Lines(f.Data) {
			millis, rest := cutTime(line)
			if text = append(text, rest...); directoryOf(millis) != f.dir.start {
				o.misplaced++
			}
		}
		texts[f.sequence] = text
		o.shares[slices.Index(r.lake.roots, f.dir.root)] += f.lines()
	}
	var sequences []harness.File
	for name, text := range texts {
		sequences = append(sequences, harness.File{Path: name, Data: text})
	}
	o.Report = harness.Check(sequences, want)
	r.store.judge(o, files)

	var err error
	o.staged, err = r.lake.staged()
	harness.Must(r.t, err)
	r.verify(o)
	if r.group != "" {
		r.judgeRepeats(o, files)
	}
	o.falseAlarms = slices.DeleteFunc(harness.Discrepancies(r.t, r.direct()), func(d harness.Discrepancy) bool {
		return d.Kind == "repeated" && o.excused > 0
	})
	o.judged = true
}

// verifiedFault is a fault in the report of `sluice verify`.
type verifiedFault struct {
	Kind  string
	Range offsetRange
}

// direct is a worker's settings without its links.
func (r *run) direct() harness.Env {
	var metastoreAddr string
	if r.table != "" {
		metastoreAddr = r.metastore.Addr
	}
	return r.output(func(int) string { return r.hdfs.Addrs[0] }, metastoreAddr).With(r.kafka.Env())
}

func (r *run) verify(o *outcome) {
	o.verify = harness.Run(r.t, r.direct(), "verify", "--deep", "--balance", "require", "--json")
	var report struct {
		Sinks  []struct{ Partitions []struct{ Stored int } }
		Faults []verifiedFault
	}
	if err := json.Unmarshal([]byte(o.verify.Stdout), &report); err != nil {
		r.t.Fatalf("verify printed no report: %v\n%s", err, o.verify.Stderr)
	}
	o.verifiedFaults = report.Faults
	for _, partition := range report.Sinks[0].Partitions {
		o.verifiedStored += partition.Stored
	}
}
