package audit

import (
	"errors"
	"io/fs"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"sluice/e2e/harness"
)

// recreateTopic deletes the topic, with the group's offsets, and makes a new one.
func (f *flow) recreateTopic(partitions int32) {
	f.t.Helper()
	ctx := harness.Context(f.t)
	f.kafka.DeleteTopic(f.t, f.name)
	f.kafka = harness.KafkaAt(f.t, f.kafka.Addrs...) // a client that knew the old topic refuses the new one
	harness.Until(f.t, "the topic is created again", func() bool {
		_, err := f.kafka.Admin.CreateTopic(ctx, partitions, 1, nil, f.name)
		if !errors.Is(err, kerr.TopicAlreadyExists) {
			harness.Must(f.t, err)
		}
		return err == nil
	})
	f.kafka.Ends(f.t, f.name) // which waits for its leaders
}

func TestTopicDeletedWithRecordsThatASourceSent(t *testing.T) {
	t.Parallel()
	for unread, code := range map[int]int{5000: 1, 0: 0} {
		f := newFlow(t, 1)
		log, line := f.newLog("web"), stamp(hour)
		log.append(line, 100)
		log.ship()
		f.drain()
		log.append(line, unread)
		log.ship()
		f.recreateTopic(1)
		log.append(line, 30)
		log.ship()

		found := "the topic of " + f.name + "-0 was deleted and created again"
		says(t, f.sink, "status", 0, "recreated", "no worker has acted on this yet: "+found)
		says(t, f.sink, "run --once", 0, `"level":"error"`, found)
		says(t, f.sink, "status", 0, "recreated 1", found)
		verdict := "130 read = 0 filtered + 130 stored"
		if unread > 0 {
			verdict = "its sources have sent 5130 records, and only 130 are stored, dead or pending; the topic was deleted"
		}
		says(t, f.sink, "verify --deep", code, "NOTE recreated: lake: "+found, verdict)
		if again := harness.MustRun(t, f.sink, "run", "--once").Stderr; strings.Contains(again, found) {
			t.Errorf("reported twice:\n%s", again)
		}
	}
}

// The worker dies with its first transaction committed, and not published, on a partition that the new topic lacks.
func TestTopicDeletedWithRecordsThatAWorkerHadSeen(t *testing.T) {
	t.Parallel()
	f := newFlow(t, 2, env{"SLUICE_SINK_LAKE_ROLL_COUNT": "40"})
	wire := f.wire()
	f.drain()
	f.produce(1, 100)
	wire.killAfter(t, 3, f.sink, "run") // two claims and the commit
	f.recreateTopic(1)
	f.drain()
	harness.Must(t, harness.Check(f.files(), harness.Want{"p1": 40}).Err())
	says(t, f.sink, "verify --files", 1, "FAULT deleted: lake: "+f.name+"-1 offsets 40 to 99: are lost")
}

func TestWhatAWorkerFindsChangedStaysInStatusAndVerify(t *testing.T) {
	t.Parallel()
	for kind, c := range map[string]struct {
		change func(*flow)
		words  string
		stored int
		code   int // of verify
	}{
		"offset_moved": {words: "-0 to 3; going on from 10", stored: 20, change: func(f *flow) {
			var moved kadm.Offsets
			moved.AddOffset(f.name, 0, 3, -1)
			harness.Must(f.t, f.kafka.Admin.CommitAllOffsets(harness.Context(f.t), f.name, moved))
		}},
		"offset_missing": {words: "it expired or was deleted; going on from 10", stored: 20, change: func(f *flow) {
			_, err := f.kafka.Admin.DeleteGroup(harness.Context(f.t), f.name)
			harness.Must(f.t, err)
		}},
		"state_missing": {words: "are gone; going on from Kafka's offset, 10", stored: 20, change: func(f *flow) {
			harness.Must(f.t, f.client.RemoveAll(f.root+"/_sluice"))
		}},
		"retention": {words: "offsets 10 to 14 of", stored: 15, code: 1, change: func(f *flow) {
			var start kadm.Offsets
			start.AddOffset(f.name, 0, 15, -1)
			deleted, err := f.kafka.Admin.DeleteRecords(harness.Context(f.t), start)
			harness.Must(f.t, errors.Join(err, deleted.Error()))
		}},
		"staged_missing": {words: "neither staged nor at its final name", stored: 10, change: func(f *flow) { f.deleteStaged("/_0") }},
		"restored":       {words: "offsets 10 to 19 of", stored: 20, change: func(f *flow) { f.deleteStaged("/_0", "/_manifest") }},
	} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			f := newFlow(t, 1)
			wire := f.wire()
			f.produce(0, 10)
			f.drain()
			f.produce(0, 10)
			if kind == "staged_missing" || kind == "restored" {
				wire.killAfter(t, 2, f.sink, "run", "--once") // the claim and the commit
			}
			c.change(f)

			worker := harness.StartSluice(t, f.sink.With(env{"SLUICE_SINK_LAKE_ROLL_INTERVAL": "100ms"}))
			worker.AwaitLog(t, c.words)
			f.kafka.AwaitNoLag(t, f.name, f.name)
			const metric = "sluice_sink_discrepancies_total"
			if m := worker.Metrics(t); m.Sum(metric, `kind="`+kind+`"`) != 1 || m.Sum(metric) != 1 {
				t.Errorf("%v discrepancies are counted, want one of this kind", m.Sum(metric))
			}
			worker.Terminate(t)
			if r := harness.Check(f.files(), f.want); r.Lost != 20-c.stored || r.Repeated > 0 {
				t.Errorf("want %d records, once each: %v", c.stored, r.Err())
			}
			says(t, f.sink, "status", 0, f.name+"-0 "+kind+" 1", c.words)
			says(t, f.sink, "verify", c.code, "NOTE "+kind, c.words)
		})
	}
}

// deleteStaged deletes the staged files whose paths have some endings.
func (f *flow) deleteStaged(endings ...string) {
	f.t.Helper()
	var doomed []string
	harness.Must(f.t, f.client.Walk(f.root+"/_sluice", func(name string, _ fs.FileInfo, err error) error {
		for _, ending := range endings {
			if strings.Contains(name, "/_staged/") && strings.HasSuffix(name, ending) {
				doomed = append(doomed, name)
			}
		}
		return err
	}))
	if len(doomed) != len(endings) {
		f.t.Fatalf("staged are %q, want one of each of %q", doomed, endings)
	}
	for _, name := range doomed {
		harness.Must(f.t, f.client.Remove(name))
	}
}

func TestStatusNamesAnotherGroupThatHasStoredTheSame(t *testing.T) {
	t.Parallel()
	f := newFlow(t, 1)
	f.produce(0, 10)
	f.drain()
	harness.MustRun(t, f.sink.With(env{"SLUICE_SINK_LAKE_GROUP_ID": "other-" + f.name}), "run", "--once")
	says(t, f.sink, "status", 0, "other_group 1", "consumer group other-"+f.name+" has stored "+f.name+"-0 offsets 0 to 9 too")
}
