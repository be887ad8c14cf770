//go:build chaos

package chaos

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// result is one row of the long run's summary.
type result struct {
	scenario
	outcome
	passed bool
	took   time.Duration
}

// summaryCounts are the columns that add up. Those that the checker fills are unknown for a run that was cut short.
var summaryCounts = []struct {
	title   string
	checked bool
	of      func(*result) int
}{
	{"Faults", false, func(r *result) int { return int(r.faults.Load()) }},
	{"Inside a commit", false, func(r *result) int { return int(r.aimed.Load()) }},
	{"Of those, in a merge or batch", false, func(r *result) int { return int(r.inKeeper.Load()) }},
	{"Of the metastore", false, func(r *result) int { return int(r.ofMetastore.Load()) }},
	{"Lines", true, func(r *result) int { return r.written }},
	{"Markers", true, func(r *result) int { return r.markers }},
	{"Merges", true, func(r *result) int { return r.merges }},
	{"Snapshots", true, func(r *result) int { return r.snapshots }},
	{"Lost", true, func(r *result) int { return r.Lost }},
	{"Repeated", true, func(r *result) int { return r.Repeated - r.excused }},
	{"Repeated as groups may", true, func(r *result) int { return r.excused }},
}

// summarize returns a table in Markdown.
func summarize(results []*result) string {
	if len(results) == 0 {
		return ""
	}
	titles := []string{"Run", "Seeds"}
	for _, c := range summaryCounts {
		titles = append(titles, c.title)
	}
	titles = append(titles, "Slowest resuming", "Took")
	table := "\n| " + strings.Join(titles, " | ") + " |\n|---|---|" + strings.Repeat("--:|", len(titles)-2) + "\n"
	for _, r := range results {
		table += summaryRow("`"+r.variant+"`", r)
	}
	return table + summaryRow("All", results...) + "\n"
}

func summaryRow(name string, results ...*result) string {
	var slowest, took time.Duration
	passed, judged := true, true
	for _, r := range results {
		slowest, took = slices.Max(append([]time.Duration{slowest}, r.resumed...)), took+r.took
		passed, judged = passed && r.passed, judged && r.judged
	}
	if !passed {
		name += " FAILED"
	}
	cells := []string{name, strings.ReplaceAll(strings.Trim(fmt.Sprint(results[0].seeds), "[]"), " ", ", ")}
	for _, c := range summaryCounts {
		sum := 0
		for _, r := range results {
			sum += c.of(r)
		}
		if cells = append(cells, humanize.Comma(int64(sum))); c.checked && !judged {
			cells[len(cells)-1] = "?"
		}
	}
	return fmt.Sprintf("| %s | %.1f s | %.0f s |\n", strings.Join(cells, " | "), slowest.Seconds(), took.Seconds())
}
