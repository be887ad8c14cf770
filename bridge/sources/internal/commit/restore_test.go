package commit_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	. "sluice/bridge/sources/internal/filetest"
	"sluice/offsets/positions"
)

func (h host) client() *kgo.Client {
	client, err := kgo.NewClient(kgo.SeedBrokers(h.broker.ListenAddrs()...), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	Must(h.t, err)
	h.t.Cleanup(client.Close)
	return client
}

func (h host) deleteTopic() {
	_, err := kadm.NewClient(h.client()).DeleteTopic(h.t.Context(), positionsTopic)
	Must(h.t, err)
}

func (h host) renewTopic() {
	h.deleteTopic()
	_, err := kadm.NewClient(h.client()).CreateTopic(h.t.Context(), 3, 1, nil, positionsTopic)
	Must(h.t, err)
}

func (h host) deleteRecords() {
	admin := kadm.NewClient(h.client())
	_, err := admin.AlterTopicConfigs(h.t.Context(), []kadm.AlterConfig{{Name: "cleanup.policy", Value: new("delete")}}, positionsTopic)
	Must(h.t, err)
	ends, err := admin.ListEndOffsets(h.t.Context(), positionsTopic)
	Must(h.t, err)
	deleted, err := admin.DeleteRecords(h.t.Context(), ends.Offsets())
	Must(h.t, err)
	Must(h.t, deleted.Error())
}

func TestLostPositionsAreRestored(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(host){"deleted": host.deleteTopic, "created again": host.renewTopic, "emptied": host.deleteRecords} {
		for _, stopAtOnce := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s and stopped at once %v", name, stopAtOnce), func(t *testing.T) {
				h := newHost(t)
				h.write("idle.log", "idle\n")
				h.ship()
				h.write("busy.log", "one\n")
				a, run := h.start()
				Eventually(t, "the commit", func() bool { return a.Metric(t, "commits_total") > 0 })
				h.broker.Await(t, "one")
				lose(h)
				h.write("busy.log", "two\n")
				if !stopAtOnce {
					Eventually(t, "the discrepancy", func() bool { return a.Metric(t, "discrepancies_total") > 0 })
				}
				Must(t, run.Stop())
				if !strings.Contains(a.Log(), "The positions of 2 files are restored from memory, and nothing is sent twice") {
					t.Errorf("the log lacks the loss:\n%s", a.Log())
				}
				h.write("busy.log", "three\n")
				h.ship()
				Same(t, h.broker.Await(t, "three"), "idle\none\ntwo\nthree\n")
				if s := h.state().Source; s.Totals.Events != 4 || s.Discrepancies[positions.DiscrepancyLost].Count != 1 {
					t.Errorf("the record is %+v", s)
				}
			})
		}
	}
}

func TestStopBeforeTheRestoreSaysSo(t *testing.T) {
	h := newHost(t)
	h.write("a.log", "one\n")
	a, run := h.start()
	h.broker.Await(t, "one")
	h.broker.ControlKey(kmsg.CreateTopics.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		h.broker.KeepControl()
		resp := req.ResponseKind().(*kmsg.CreateTopicsResponse)
		resp.Topics = []kmsg.CreateTopicsResponseTopic{{Topic: positionsTopic, ErrorCode: kerr.TopicAuthorizationFailed.Code}}
		return resp, nil, true
	})
	h.deleteTopic()
	Eventually(t, "the suspicion", func() bool { return strings.Contains(a.Log(), "the positions topic is gone") })
	if err := run.Kill(); err == nil || !strings.Contains(err.Error(), "the next start may send every file again") {
		t.Errorf("the source ended with %v", err)
	}
}

func TestStartReportsPositionsThatWereLostWhileDown(t *testing.T) {
	h := newHost(t)
	h.write("a.log", "one\n")
	h.write("b.log", "two\n")
	h.ship()
	state := h.state()
	for id := range state.Files {
		Must(t, h.client().ProduceSync(t.Context(), state.Place.FileTombstone(id)).FirstErr())
		break
	}
	h.ship()
	h.ship()
	if d := h.state().Source.Discrepancies[positions.DiscrepancyLost]; d.Count != 1 || !strings.Contains(d.Message, "holds 1 positions of files, and the source's last commit left 2") {
		t.Errorf("the record has %+v", d)
	}
}
