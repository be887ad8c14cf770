package audit

import (
	"os"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"sluice/e2e/harness"
)

func (f *flow) positionsTopic() string { return f.cluster()["SLUICE_KAFKA_POSITIONS_TOPIC"] }

func (f *flow) deletePositions() {
	f.t.Helper()
	f.kafka.DeleteTopic(f.t, f.positionsTopic())
}

// emptyPositions does what retention does to a topic that is not compacted.
func (f *flow) emptyPositions() {
	f.t.Helper()
	topic, ctx := f.positionsTopic(), harness.Context(f.t)
	_, err := f.kafka.Admin.AlterTopicConfigs(ctx, []kadm.AlterConfig{{Name: "cleanup.policy", Value: new("delete")}}, topic)
	harness.Must(f.t, err)
	harness.Eventually(f.t, func() error { // until the broker has the new policy
		ends, err := f.kafka.Admin.ListEndOffsets(ctx, topic)
		if err != nil {
			return err
		}
		deleted, err := f.kafka.Admin.DeleteRecords(ctx, ends.Offsets())
		if err != nil {
			return err
		}
		return deleted.Error()
	})
}

func TestRunningAgentRestoresLostPositions(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		lose       func(*flow)
		stopAtOnce bool
	}{
		"deleted":                      {(*flow).deletePositions, false},
		"emptied and stopped straight": {(*flow).emptyPositions, true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFlow(t, 1)
			log := f.newLog("web")
			// Without an idle file, the next commit could write back all that is lost before the agent looks.
			harness.Must(t, os.WriteFile(log.path+"-idle", []byte("idle\n"), 0o644))
			log.agent["SLUICE_SOURCE_APP_PATHS"] += "," + log.path + "-idle"
			log.ship()
			log.write("one\ntwo\n")
			agent := harness.StartSluice(t, log.agent)
			f.kafka.AwaitRecords(t, f.name, 3)
			c.lose(f)
			log.write("three\n")
			if !c.stopAtOnce {
				harness.Until(t, "the loss is counted", func() bool {
					return agent.Metrics(t).Sum("sluice_source_discrepancies_total", `kind="positions_lost"`) == 1
				})
				f.kafka.AwaitRecords(t, f.name, 4)
			}
			agent.Terminate(t)
			agent.AwaitLog(t, `"level":"error"`, "restored from memory, and nothing is sent twice")
			log.write("four\n")
			log.ship()
			f.kafka.AwaitRecords(t, f.name, 5)
			var lines []string
			for _, r := range f.kafka.Read(t, f.name) {
				lines = append(lines, string(r.Value))
			}
			if got := strings.Join(lines, " "); got != "idle one two three four" {
				t.Errorf("the topic holds %q", got)
			}
			says(t, f.cluster(), "status", 0, log.label()+" positions_lost 1")
		})
	}
}

func TestMarkerWaitsForSourcesThatThePositionsTopicHasLost(t *testing.T) {
	t.Parallel()
	f := newHeldFlow(t)
	f.requireHolder()
	harness.Eventually(t, func() error {
		_, err := f.client.Stat(f.root + "/_sluice/_" + f.name + "/_sources")
		return err
	})
	f.deletePositions()
	f.worker.AwaitLog(t, "has lost the records of 2 sources")
	f.requireHeld(f.worker, f.dir)
	says(t, f.sink, "status", 0, f.stopped.label()+" "+f.name+" missing", f.dir+" 1 source ")
	says(t, f.sink, "check", 0, "has lost the records of 2 sources")
	says(t, f.sink, "sources retire "+f.name+"-other", 0, "retired")
	f.requireHolder()
	harness.StartSluice(t, f.stopped.agent)
	f.awaitMarker(f.dir, marker{Records: 3})
}

func TestPurgedSourceLeavesKafkaAndStatus(t *testing.T) {
	t.Parallel()
	f := newFlow(t, 1)
	gone, kept := f.newLog("gone"), f.newLog("kept")
	gone.append(stamp(hour), 2)
	gone.ship()
	kept.ship()
	says(t, f.cluster(), "sources retire --purge", 0, "No source is retired")
	says(t, f.cluster(), "sources retire "+gone.label(), 0, "retired")
	says(t, f.cluster(), "sources retire --purge --dry-run", 0, gone.label(), "would be purged")
	says(t, f.cluster(), "sources retire --purge", 0, gone.label(), "purged")
	if sources := f.status().Sources; len(sources) != 1 || sources[0].Agent != kept.agent["SLUICE_AGENT_ID"] {
		t.Errorf("the sources are %+v", sources)
	}
	live := map[string]bool{}
	for _, r := range f.kafka.Read(t, f.positionsTopic()) {
		live[string(r.Key)] = r.Value != nil
	}
	for key, isLive := range live {
		if isLive == strings.Contains(key, gone.label()) {
			t.Errorf("%s is live: %v", key, isLive)
		}
	}
}

// cureOf runs the command that `check` names for the positions topic, with Kafka's own tool.
func cureOf(t *testing.T, kafka *harness.Kafka, agent env) {
	t.Helper()
	output := harness.Run(t, agent, "check").Stdout
	_, rest, found := strings.Cut(output, "run: kafka-configs.sh ")
	if !found {
		t.Fatalf("check names no cure:\n%s", output)
	}
	command, _, _ := strings.Cut(rest, "\n")
	_, err := kafka.Tool("kafka.admin.ConfigCommand", strings.Fields(strings.Replace(command, "BROKER", kafka.Addrs[0], 1))...)
	harness.Must(t, err)
}

// releaseSettings are those that the first release created the topic with.
var releaseSettings = map[string]*string{
	"cleanup.policy": new("compact"), "segment.bytes": new("4194304"), "segment.ms": new("3600000"), "min.cleanable.dirty.ratio": new("0.2"),
}

func TestCheckNamesTheCureForASlowPositionsTopic(t *testing.T) {
	t.Parallel()
	f := newFlow(t, 1)
	log := f.newLog("web")
	f.kafka.CreateTopic(t, f.positionsTopic(), 2, releaseSettings)
	says(t, log.agent, "check", 0, "delete.retention.ms is 86400000", "--add-config delete.retention.ms=300000,segment.bytes=1048576")
	cureOf(t, f.kafka, log.agent)
	harness.Until(t, "check is content", func() bool { return !strings.Contains(harness.MustRun(t, log.agent, "check").Stdout, "kafka-configs") })
}
