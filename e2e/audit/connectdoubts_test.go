package audit

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/bridge/reset/connecttest"
	"sluice/e2e/harness"
)

func TestConnectInDoubtIsRefused(t *testing.T) {
	t.Parallel()
	h := newHandOver(t)
	const failed, misused = 1, 2
	accepted := func(more string) { t.Helper(); says(t, h.sink, h.command+" --dry-run "+more, 0, h.prints) }

	says(t, h.sink, h.command+" --to latest", misused, "either --to or --after-connect")
	says(t, h.sink, "offsets reset --logs-dir /logs", misused, "go with --after-connect")
	says(t, h.sink, h.command+" --logs-dir "+h.hdfs.URL+"/logs", misused, "without its address")
	says(t, h.sink, h.command+" --after-connect connect-misspelt", misused, "connect-misspelt has no offsets")
	accepted("--after-connect none")
	says(t, h.sink, h.command+" --topics-dir "+h.root+"/other", failed, "has no file of Connect's")
	says(t, h.sink, h.command+" --logs-dir "+h.root+"/other", failed, h.name+"-0: ", h.name+"-1: ", "the folder of its write-ahead log, is missing")
	accepted("--logs-dir none --topics-dir /${topic}/topics")

	// Of the last commit, the file with the greatest offset has arrived, and the other has not.
	temporary, final := h.last[0][0], h.last[0][1]
	h.rename(final, temporary)
	says(t, h.sink, h.command, failed, "has not moved "+temporary+" to "+final)
	says(t, h.sink, h.command+" --logs-dir none", failed, "no write-ahead log says whether they were committed")
	h.rename(temporary, h.root+"/elsewhere")
	says(t, h.sink, h.command, failed, final+", of the last commit, is gone", "moved it, reset this partition with --to 60", "reset it with --to 40")
	h.rename(h.root+"/elsewhere", final)

	other := strings.Replace(final, "/topics/", "/other/", 1)
	for want, log := range map[string][]byte{
		"a file goes up to offset 59, and " + h.logOf(0) + " only to 39": h.logs[0][:len(h.logs[0])-1],
		"it is damaged":                     []byte(strings.Repeat("no log ", 10)),
		"is of a connector that writes to ": connecttest.NewLog().Begin().Move(temporary, other).End(),
	} {
		h.put(h.logOf(0), log)
		says(t, h.sink, h.command, failed, want)
	}
	h.put(h.logOf(0), h.logs[0])
	accepted("")

	h.commit(2, 0, connectRecords+10)
	var deleted kadm.Offsets
	deleted.AddOffset(h.name, 1, 30, -1)
	responses, err := h.kafka.Admin.DeleteRecords(t.Context(), deleted)
	harness.Must(t, err)
	harness.Must(t, responses.Error())
	says(t, h.sink, h.command, failed, "stopped at offset 25, and Kafka has deleted all before 30", "stopped at offset 90, and the log ends at 80")

	task, err := kgo.NewClient(kgo.SeedBrokers(strings.Split(h.kafka.Seeds(), ",")...), kgo.ConsumerGroup(h.group), kgo.ConsumeTopics(h.name), kgo.DisableAutoCommit())
	harness.Must(t, err)
	defer task.Close()
	harness.Until(t, "the connector's task has joined", func() bool { return len(h.kafka.Members(t, h.group)) == 1 })
	says(t, h.sink, h.command, failed, "the connector still runs")

	if moved := h.kafka.Committed(t, h.sink["SLUICE_SINK_LAKE_GROUP_ID"], h.name); len(moved) > 0 {
		t.Errorf("a refused reset has moved the sink to %v", moved)
	}
}
