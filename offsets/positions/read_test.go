package positions

import (
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"sluice/offsets"
)

const topic = "positions"

// rig is an in-process broker with a positions topic of one partition.
type rig struct {
	t       *testing.T
	broker  *kfake.Cluster
	client  *kgo.Client
	opts    []kgo.Opt
	fetched atomic.Int64
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	r := &rig{t: t}
	var err error
	r.broker, err = kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, topic))
	r.must(err)
	t.Cleanup(r.broker.Close)
	r.opts = []kgo.Opt{kgo.SeedBrokers(r.broker.ListenAddrs()...), kgo.WithHooks(r)}
	r.client, err = kgo.NewClient(r.opts...)
	r.must(err)
	t.Cleanup(r.client.Close)
	return r
}

func (r *rig) OnFetchRecordBuffered(*kgo.Record) { r.fetched.Add(1) }

func (r *rig) must(err error) {
	if r.t.Helper(); err != nil {
		r.t.Fatal(err)
	}
}

func place(agent string) Place { return Place{Owner{agent, "app"}, topic, 0} }

func (r *rig) commit(agent string) Source {
	s := Source{Owner: place(agent).Owner, Seen: time.Now()}
	r.must(r.client.ProduceSync(r.t.Context(), place(agent).FileRecord("1", File{}), place(agent).SourceRecord(s)).FirstErr())
	return s
}

// read returns the agents that a follower finds, and how many records it fetched.
func (r *rig) read(f *Follower) (string, int64) {
	r.fetched.Store(0)
	roster, err := f.Read(r.t.Context(), r.opts, topic, Complete)
	r.must(err)
	var agents []string
	for _, s := range roster.Sources {
		agents = append(agents, s.Agent)
	}
	return strings.Join(agents, " "), r.fetched.Load()
}

func TestFollowerReadsOnlyWhatIsNewUnlessItHasPaused(t *testing.T) {
	r := newRig(t)
	var f Follower
	r.commit("a")
	r.read(&f)
	r.commit("b")
	if agents, fetched := r.read(&f); agents != "a b" || fetched != 2 {
		t.Errorf("the second read found %q in %d records", agents, fetched)
	}
	f.began = f.began.Add(-readTimeout)
	if agents, fetched := r.read(&f); agents != "a b" || fetched != 4 {
		t.Errorf("after a pause, the read found %q in %d records", agents, fetched)
	}
}

// Compaction can remove a source's only record below the end that a read has noted, in favour of one past it.
func TestReadGoesOnToTheStableEndOfItsLastFetch(t *testing.T) {
	r := newRig(t)
	r.commit("a")
	var grown atomic.Bool
	r.broker.ControlKey(kmsg.Fetch.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		if !grown.Swap(true) {
			r.broker.SleepControl(func() { r.commit("b") })
		}
		return nil, nil, false
	})
	r.opts = append(r.opts, kgo.FetchMaxPartitionBytes(1)) // one batch a fetch
	if agents, _ := r.read(new(Follower)); agents != "a b" {
		t.Errorf("the read found %q", agents)
	}
}

func TestPurgeTakesOneSourceWholeAndSparesOneThatHasReturned(t *testing.T) {
	r := newRig(t)
	gone, returned := r.commit("web"), r.commit("web/app")
	r.must(Retire(t.Context(), r.opts, topic, gone))
	r.commit("web/app")
	if err := Purge(t.Context(), r.opts, topic, []Source{gone, returned}); err == nil || !strings.Contains(err.Error(), "shown life") {
		t.Errorf("purging a source that has returned gave %v", err)
	}
	r.must(Purge(t.Context(), r.opts, topic, []Source{gone}))
	for owner, files := range map[Owner]int{gone.Owner: 0, returned.Owner: 1} {
		state, err := Load(t.Context(), r.opts, topic, owner)
		if err != nil || len(state.Files) != files || (state.Source != nil) != (files > 0) {
			t.Errorf("%s has %+v (%v)", owner.Label(), state, err)
		}
	}
}

func TestLogsContinue(t *testing.T) {
	id := offsets.TopicID{1}
	for name, c := range map[string]struct {
		earlier, now Logs
		want         bool
	}{
		"grown":         {Logs{0: {TopicID: id, End: 5}}, Logs{0: {TopicID: id, End: 9}, 1: {TopicID: id}}, true},
		"given an id":   {Logs{0: {End: 5}}, Logs{0: {TopicID: id, End: 5}}, true},
		"id not told":   {Logs{0: {TopicID: id, End: 5}}, Logs{0: {End: 5}}, true},
		"deleted":       {Logs{0: {TopicID: id}}, nil, false},
		"created again": {Logs{0: {TopicID: id, End: 5}}, Logs{0: {TopicID: offsets.TopicID{2}, End: 9}}, false},
		"expired":       {Logs{0: {TopicID: id, End: 5}}, Logs{0: {TopicID: id, Start: 1, End: 5}}, false},
		"cut back":      {Logs{0: {End: 5}}, Logs{0: {End: 4}}, false},
	} {
		if got := c.now.Continue(c.earlier); got != c.want {
			t.Errorf("%s: %v", name, got)
		}
	}
}

func TestAdvice(t *testing.T) {
	if advice := Advice(topic, Settings()) + Advice(topic, nil); advice != "" {
		t.Errorf("our own settings, or unknown ones, get the advice %q", advice)
	}
	for retention, want := range map[string]string{"86400000": "read old commits", "1000": "can miss a deletion"} {
		advice := Advice(topic, map[string]string{"delete.retention.ms": retention})
		if !strings.Contains(advice, want) || !strings.HasSuffix(advice, "--topic positions --add-config delete.retention.ms=300000") {
			t.Errorf("a retention of %s gets the advice %q", retention, advice)
		}
	}
}
