package chaos

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"sluice/e2e/harness"
)

// interval is a stretch of time.
type interval struct{ from, to time.Time }

func (i interval) holds(t time.Time) bool { return !t.Before(i.from) && t.Before(i.to) }

// offsetRange includes both ends.
type offsetRange struct {
	Partition   int32
	First, Last int64
}

// lineSet holds whole lines, without their newlines.
type lineSet map[string]bool

// repeats is what a group has stored more than once, and what it has said about that.
type repeats struct {
	stored           map[string][]string // for each such line, the root of each copy
	logged, verified lineSet             // the lines at the offsets that workers, and verify, report
	reachable        []interval
}

// breaches holds the repeats to the guarantee of groups: a line may be in two members, once in
// each, if a member could not be reached and both a worker and verify report just those lines.
func (r repeats) breaches() []string {
	examples := map[string][]string{}
	note := func(broken bool, what, line string) {
		if broken {
			examples[what] = append(examples[what], line)
		}
	}
	for line, roots := range r.stored {
		millis, _ := cutTime([]byte(line))
		note(len(roots) > 2 || roots[0] == roots[1], "are twice in one member", line)
		note(slices.ContainsFunc(r.reachable, func(i interval) bool { return i.holds(time.UnixMilli(millis)) }),
			"are repeated though every member could be reached", line)
		note(!r.logged[line], "are repeated, and no worker has logged it", line)
		note(!r.verified[line], "are repeated, and verify does not say so", line)
	}
	for line := range r.logged {
		note(r.stored[line] == nil, "are logged as repeated, and are not", line)
	}
	for line := range r.verified {
		note(r.stored[line] == nil, "are repeated by verify's account, and are not", line)
	}
	var breaches []string
	for _, what := range slices.Sorted(maps.Keys(examples)) {
		breaches = append(breaches, fmt.Sprintf("%d lines %s, from %q", len(examples[what]), what, slices.Min(examples[what])))
	}
	return breaches
}

func (r *run) judgeRepeats(o *outcome, files []dataFile) {
	var verified []offsetRange
	for _, f := range o.verifiedFaults {
		if f.Kind == "overlap" {
			verified = append(verified, f.Range)
		}
	}
	logged := r.loggedOverlaps()
	if o.Repeated+len(verified)+len(logged) == 0 {
		return
	}
	r.logf("overlaps: workers have logged %v, and verify finds %v", logged, verified)
	found := repeats{stored: storedTwice(files), logged: lineSet{}, verified: lineSet{}, reachable: r.reachable}
	for _, record := range r.kafka.Read(r.t, r.name) {
		holds := func(o offsetRange) bool {
			return o.Partition == record.Partition && o.First <= record.Offset && record.Offset <= o.Last
		}
		if slices.ContainsFunc(logged, holds) {
			found.logged[string(record.Value)] = true
		}
		if slices.ContainsFunc(verified, holds) {
			found.verified[string(record.Value)] = true
		}
	}
	if o.broken = found.breaches(); len(o.broken) == 0 {
		o.excused = len(found.stored)
	}
}

var overlapReport = regexp.MustCompile(`offsets (\d+) to (\d+) of \S+-(\d+) are stored twice`)

func (r *run) loggedOverlaps() (ranges []offsetRange) {
	number := func(text string) int64 {
		n, err := strconv.ParseInt(text, 10, 64)
		harness.Must(r.t, err)
		return n
	}
	for _, w := range r.workers {
		for _, report := range overlapReport.FindAllStringSubmatch(w.Log(), -1) {
			ranges = append(ranges, offsetRange{int32(number(report[3])), number(report[1]), number(report[2])})
		}
	}
	return ranges
}

// storedTwice returns the lines that have several copies, each with the root of every copy.
func storedTwice(files []dataFile) map[string][]string {
	copies := map[string][]string{}
	for _, f := range files {
		for line := range strings.Lines(string(f.Data)) {
			line = strings.TrimSuffix(line, "\n")
			copies[line] = append(copies[line], f.dir.root)
		}
	}
	maps.DeleteFunc(copies, func(_ string, roots []string) bool { return len(roots) == 1 })
	return copies
}

func TestOnlyReportedRepeatsOfAnUnreachableMemberPass(t *testing.T) {
	const early, late = "1000 a", "9000 b"
	file := func(root string, lines ...string) dataFile {
		return dataFile{File: harness.File{Data: []byte(strings.Join(lines, "\n") + "\n")}, dir: directory{root: root}}
	}
	both, said := []dataFile{file("/a", early), file("/b", early, late)}, lineSet{early: true}
	for _, c := range []struct {
		files            []dataFile
		logged, verified lineSet
		want             string
	}{
		{both, said, said, ""},
		{both, nil, said, "no worker has logged it"},
		{both, said, nil, "verify does not say so"},
		{both, lineSet{early: true, late: true}, said, "logged as repeated, and are not"},
		{both, said, lineSet{early: true, late: true}, "by verify's account, and are not"},
		{[]dataFile{file("/a", early), file("/a", early)}, said, said, "twice in one member"},
		{append(slices.Clone(both), file("/b", early)), said, said, "twice in one member"},
		{[]dataFile{file("/a", late), file("/b", late)}, lineSet{late: true}, lineSet{late: true}, "every member could be reached"},
	} {
		got := repeats{storedTwice(c.files), c.logged, c.verified, []interval{{time.Unix(5, 0), time.Unix(10, 0)}}}.breaches()
		if c.want == "" && len(got) > 0 || c.want != "" && (len(got) != 1 || !strings.Contains(got[0], c.want)) {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}
