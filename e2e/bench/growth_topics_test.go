//go:build bench

package bench

import (
	"errors"
	"strings"
	"testing"

	"sluice/e2e/harness"
)

// moreTopics has one sink find the topics by a pattern, and store each in a directory of its own.
// The topics are short, so that what a topic costs is not lost in what its records cost.
func (r *rig) moreTopics(b *testing.B) {
	var statuses []entry
	tenfold(b, "Ten times the topics, Kafka to HDFS", "topics", 30, func(name string, n int) entry {
		topics, log := r.kafka.Topics(b, n, 1), newAccessLog()
		b.Cleanup(func() {
			deleted, err := r.kafka.Admin.DeleteTopics(harness.Context(b), topics.Names...)
			harness.Must(b, errors.Join(err, deleted.Error()))
		})
		var want digest
		gigabytes := float64(topics.Fill(b, *lines/2500, func(_, _ int) []byte {
			line := log.appendLine(nil)
			want.add(line)
			return line
		})) / 1e9

		// Each run's files are deleted once they are checked, so its status is measured before, for the second table.
		var statusRuns []figures
		statuses = append(statuses, lessStarts(b, 1, entry{name: name, gigabytes: gigabytes, run: func() (cost figures) {
			cost, statusRuns = statusRuns[0], statusRuns[1:]
			return cost
		}}))
		return lessStarts(b, 1, entry{name: name, gigabytes: gigabytes, run: func() figures {
			return r.throughHDFS(b, text, want, func(group string) figures {
				sink := r.hdfsSink("", group, text).With(harness.Env{
					"SLUICE_SINK_LAKE_TOPICS_PATTERN": topics.Pattern, "SLUICE_SINK_LAKE_PATH": r.hdfs.URL + "/" + group + "/%[topic]" + hourly,
				})
				delete(sink, "SLUICE_SINK_LAKE_TOPICS")
				cost := r.once(b, sink)
				status, out := r.verb(b, sink, "status")
				if listed := strings.Count(out, "\nlake  "); listed != n {
					b.Fatalf("status lists %d of %d topics:\n%s", listed, n, out)
				}
				statusRuns = append(statusRuns, status)
				return cost
			})
		}})
	})
	compare(b, "Ten times the topics, status", statuses...)
}
