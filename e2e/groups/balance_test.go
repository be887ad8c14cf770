package groups

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"sluice/e2e/harness"
)

func TestLoadBalancingSpreadsAndSurvivesKills(t *testing.T) {
	t.Parallel()
	for _, selector := range []string{"round_robin", "random"} {
		t.Run(selector, func(t *testing.T) {
			t.Parallel()
			f, hdfs, dir := newFeed(t, 4), harness.SharedHDFS(t), t.TempDir()
			root := "/" + f.topic
			settings := f.group("load_balance", hdfs.URL+root, dir).With(briefSession, env{
				"SLUICE_GROUP_G_SELECTOR": selector, "SLUICE_SINK_FIRST_ROLL_COUNT": "25", "SLUICE_SINK_SECOND_ROLL_COUNT": "25",
			})
			workers := []*harness.Sluice{harness.StartSluice(t, settings), harness.StartSluice(t, settings)}
			random := rand.New(rand.NewPCG(6, 0))
			for kill := range 6 {
				harness.Eventually(t, f.passes(t))
				f.produce(t, 200) // so that the kill meets transactions at every step
				time.Sleep(time.Duration(random.Int64N(int64(time.Second))))
				workers[kill%2].Kill()
				harness.Must(t, workers[kill%2].Start())
			}
			f.kafka.AwaitNoLag(t, f.topic, f.topic)
			first, second := hdfs.ReadTree(t, root), harness.ReadLocalTree(t, dir)
			harness.Must(t, harness.Check(slices.Concat(first, second), f.want).Err())
			t.Logf("%d files in HDFS and %d in the directory", len(first), len(second))
			// Of 190 or more fair draws, the odds of so few on one side are below one in ten million.
			if least := (len(first) + len(second)) * 3 / 10; min(len(first), len(second)) < least {
				t.Errorf("a member has fewer than %d files", least)
			}
		})
	}
}
