package chaos

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"sluice/e2e/harness"
)

// outcome is what a run came to.
type outcome struct {
	faults, aimed int64
	written       int
	resumed       []time.Duration // after each storm

	harness.Report
	misplaced      int // lines in another time's directory
	markers        int
	early, untrue  []string // markers that came before a file, and that count other lines than there are
	verify         harness.Result
	verifiedStored int
	verifiedFaults []verifiedFault
	staged         []string
	falseAlarms    []harness.Discrepancy // no fault of a storm changes what is stored

	shares  []int    // the lines of each sink
	excused int      // repeated lines that the guarantee of groups allows
	broken  []string // how a group has broken its guarantee
}

func (o outcome) String() string {
	return fmt.Sprintf("%d faults (%d inside a commit), %d lines, stored as %v: %d lost, %d repeated (%d as groups may), %d reordered, %d torn, %d misplaced; "+
		"%d markers, %d early, %d untrue; verify exits %d and counts %d; %d left staged; resumed after %v",
		o.faults, o.aimed, o.written, o.shares, o.Lost, o.Repeated, o.excused, o.Reordered, o.Torn, o.misplaced,
		o.markers, len(o.early), len(o.untrue), o.verify.Code, o.verifiedStored, len(o.staged), o.resumed)
}

func (o outcome) err() error {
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
	fail(slices.Contains(o.shares, 0), "a sink has stored nothing: %v", o.shares)
	fail(!o.verifyAgrees(), "verify disagrees:\n%s%s", o.verify.Stdout, o.verify.Stderr)
	fail(len(o.staged) > 0, "left staged:\n%s", strings.Join(o.staged, "\n"))
	fail(len(o.falseAlarms) > 0, "status reports discrepancies: %+v", o.falseAlarms)
	return errors.Join(failures...)
}

// verifyAgrees requires no fault, or with repeated lines just their overlaps, which leave no balance to draw.
func (o outcome) verifyAgrees() bool {
	if o.verifiedStored != o.written+o.excused {
		return false
	}
	if o.excused == 0 {
		return o.verify.Code == 0
	}
	return o.verify.Code == 1 && !slices.ContainsFunc(o.verifiedFaults, func(f verifiedFault) bool { return f.Kind != "overlap" && f.Kind != "balance" })
}

// dataFile is a file with what its path says.
type dataFile struct {
	harness.File
	dir                    directory
	first                  int64
	partition, transaction string
}

var pathPattern = regexp.MustCompile(`^(.*)/(\d+)/[^/]+-(\d+)-(\d{19})-\d{19}-([0-9a-f]+)\.txt$`)

// readFiles reads with Hadoop's client, and sorts by the order in which each partition's transactions were taken.
func (r *run) readFiles() []dataFile {
	var files []dataFile
	begins := map[string]int64{}
	for _, file := range r.hdfs.ReadTree(r.t, "/"+r.name) {
		parts := pathPattern.FindStringSubmatch(file.Path)
		if parts == nil {
			r.t.Fatalf("%s is visible, and is not named topic-partition-first-last-id", file.Path)
		}
		f := dataFile{File: file, dir: directory{root: parts[1]}, partition: parts[3], transaction: parts[5]}
		f.dir.start, _ = strconv.ParseInt(parts[2], 10, 64)
		f.first, _ = strconv.ParseInt(parts[4], 10, 64)
		if at, ok := begins[f.transaction]; !ok || f.first < at {
			begins[f.transaction] = f.first
		}
		files = append(files, f)
	}
	slices.SortFunc(files, func(f, g dataFile) int {
		return cmp.Or(cmp.Compare(begins[f.transaction], begins[g.transaction]), cmp.Compare(f.transaction, g.transaction), cmp.Compare(f.dir.start, g.dir.start))
	})
	return files
}

// judge compares what Hadoop's client reads with what the applications wrote.
func (r *run) judge(o *outcome, atMarking map[directory][]string) {
	want, tardy := harness.Want{}, []int64(nil)
	for _, a := range r.applications {
		want[a.Stream], o.written, tardy = a.Lines, o.written+a.Lines, append(tardy, a.tardy...)
	}
	texts, lines := map[string][]byte{}, map[directory]int{}
	files := r.readFiles()
	for _, f := range files {
		text := texts[f.partition]
		for line := range bytes.Lines(f.Data) {
			millis, rest := cutTime(line)
			if text = append(text, rest...); directoryOf(millis) != f.dir.start {
				o.misplaced++
			}
			lines[f.dir]++
		}
		texts[f.partition] = text
		if there, seen := atMarking[f.dir]; seen && !slices.Contains(there, f.Path) && !slices.Contains(tardy, f.dir.start) {
			o.early = append(o.early, f.Path+" came after the marker")
		}
	}
	var partitions []harness.File
	for number, text := range texts {
		partitions = append(partitions, harness.File{Path: "partition " + number, Data: text})
	}
	o.Report = harness.Check(partitions, want)

	o.shares = make([]int, len(r.lake.roots))
	for dir, count := range lines {
		o.shares[slices.Index(r.lake.roots, dir.root)] += count
		r.judgeMarker(o, path.Join(dir.String(), markerName), count, slices.Contains(tardy, dir.start))
	}
	o.staged = r.staged()
	r.verify(o)
	if r.group != "" {
		r.judgeRepeats(o, files)
	}
	o.falseAlarms = slices.DeleteFunc(harness.Discrepancies(r.t, r.direct()), func(d harness.Discrepancy) bool {
		return d.Kind == "repeated" && o.excused > 0
	})
}

func (r *run) judgeMarker(o *outcome, file string, lines int, tardy bool) {
	content, err := r.lake.read(file)
	harness.Must(r.t, err)
	var marker struct{ Records, Late int }
	harness.Must(r.t, json.Unmarshal(content, &marker))
	o.markers++
	if marker.Late > 0 && !tardy { // too briefly, perhaps, for the watch to see
		o.early = append(o.early, fmt.Sprintf("%s counts %d late records", file, marker.Late))
	}
	if marker.Records != lines {
		o.untrue = append(o.untrue, fmt.Sprintf("%s counts %d records of %d", file, marker.Records, lines))
	}
}

// verifiedFault is a fault in the report of `sluice verify`.
type verifiedFault struct {
	Kind  string
	Range offsetRange
}

// direct is a worker's settings without its links.
func (r *run) direct() harness.Env {
	return r.output(func(int) string { return r.hdfs.Addrs[0] }).With(r.kafka.Env())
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
