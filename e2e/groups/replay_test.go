package groups

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/e2e/harness"
)

func TestReplayRepeatsNothingWhenKilledOrRunAgain(t *testing.T) {
	t.Parallel()
	const letters, path = 5000, "SLUICE_SINK_LAKE_PATH"
	f, hdfs := newFeed(t, 1), harness.SharedHDFS(t)
	root := "/" + f.topic
	records := harness.Records(0, "app", 0, letters)
	for _, r := range records {
		r.Headers = []kgo.RecordHeader{{Key: "timestamp", Value: []byte("noon")}}
	}
	f.kafka.Produce(t, f.topic, records...)
	broken := f.kafka.Env().With(env{
		"SLUICE_SINK_LAKE_TYPE": "hdfs", "SLUICE_SINK_LAKE_TOPICS": f.topic, "SLUICE_SINK_LAKE_GROUP_ID": f.topic, path: hdfs.URL + root + "/%Y",
	})
	mended := broken.With(env{path: hdfs.URL + root + "/%{topic}", "SLUICE_SINK_LAKE_ROLL_COUNT": "50"})
	replay := func(settings env, want string, flags ...string) {
		t.Helper()
		if got := harness.MustRun(t, settings, append([]string{"replay"}, flags...)...).Stdout; !strings.Contains(got, want) {
			t.Fatalf("want %q in:\n%s", want, got)
		}
	}
	published := func() int {
		entries, _ := hdfs.Client(t).ReadDir(root + "/" + f.topic) // none while it is missing
		return len(entries)
	}

	harness.MustRun(t, broken, "run", "--once")
	replay(broken, "0 records stored, 5000 still dead letters")
	replay(mended, "5000 records would be stored", "--dry-run")
	if files := hdfs.ReadTree(t, root); len(files) > 0 {
		t.Fatalf("%d files are visible before the replay", len(files))
	}
	for range 3 {
		before := published()
		running := harness.StartSluice(t, mended, "replay")
		harness.Until(t, "the replay publishes", func() bool { return published() > before || !running.Running() })
		running.Kill()
		t.Logf("killed after %d of 100 files", published())
	}
	replay(mended, " 0 still dead letters")
	replay(mended, "0 records stored, 0 still dead letters")
	harness.Must(t, harness.Check(hdfs.ReadTree(t, root), harness.Want{"app": letters}).Err())

	// Past the horizon only the replay's totals are kept, and its files are no fault.
	replay(mended.With(env{"SLUICE_SINK_LAKE_RECEIPT_HORIZON": "1ms"}), "0 records stored")
	state, err := hdfs.Client(t).ReadDir(root + "/_sluice/_" + f.topic + "/_replay")
	if err != nil || len(state) != 1 || state[0].Name() != "_retired" {
		t.Errorf("the state of replays is %v, %v; want only _retired", state, err)
	}
	if got := harness.MustRun(t, mended, "verify", "--files").Stdout; !strings.Contains(got, "a replay has stored 5000 of the dead letters") {
		t.Errorf("verify does not count the retired replay:\n%s", got)
	}
}
