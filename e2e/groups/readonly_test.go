package groups

import (
	"fmt"
	"slices"
	"sync/atomic"
	"testing"

	"sluice/deployments/local"
	"sluice/e2e/harness"
)

// The first member's directory is closed to writing by its permissions, which spares a cluster of its own in safe mode.
func TestWorkerIsKilledWhilePublishingAndThePrimaryIsThenReadOnly(t *testing.T) {
	t.Parallel()
	const committed = 4000
	f, hdfs := newFeed(t, 1), harness.SharedHDFS(t)
	first, second := "/"+f.topic+"/first", "/"+f.topic+"/second"
	shell := func(args ...string) {
		_, err := hdfs.FsShell(args...)
		harness.Must(t, err)
	}
	client := hdfs.Client(t)
	harness.Must(t, client.MkdirAll(first, 0o755))
	harness.Must(t, client.Chown(first, "writer", ""))
	var away atomic.Bool
	link := harness.NewRelay(t, local.FreeAddr(), hdfs.Addrs[0], loseCommitReply(&away))
	settings := f.group("failover", fmt.Sprint("hdfs://", link.Addr, first), hdfs.URL+second).With(env{"SLUICE_SINK_FIRST_USER": "writer"})
	f.produce(t, committed)
	killed := harness.StartSluice(t, settings.With(briefSession, env{
		"SLUICE_SINK_FIRST_ROLL_INTERVAL": "1h", "SLUICE_SINK_FIRST_ROLL_COUNT": fmt.Sprint(committed), "SLUICE_GROUP_G_COMMIT_WAIT": "1h",
	}))
	killed.AwaitLog(t, "may have a commit that no other knows of")
	killed.Kill()
	shell("-chmod", "-R", "a-w", first)
	away.Store(false)

	f.produce(t, 1000)
	worker := harness.StartSluice(t, settings.With(env{"SLUICE_GROUP_G_COMMIT_WAIT": "1h"}))
	f.kafka.AwaitNoLag(t, f.topic, f.topic)
	worker.AwaitLog(t, "offsets 0 to 3999, which are committed and will be published")
	if r := harness.Check(hdfs.ReadTree(t, second), f.want); r.Lost != committed || r.Repeated > 0 {
		t.Fatalf("the standby should lack just the %d records that are committed on the primary: %v", committed, r.Err())
	}

	shell("-chmod", "-R", "u+w", first)
	f.requireWorkOnFirst(t, worker)
	f.kafka.AwaitNoLag(t, f.topic, f.topic)
	harness.Must(t, harness.Check(slices.Concat(hdfs.ReadTree(t, first), hdfs.ReadTree(t, second)), f.want).Err())
	harness.MustRun(t, settings, "verify", "--deep")
}

func TestCommitInDoubtIsWaitedFor(t *testing.T) {
	t.Parallel()
	f, hdfs := newFeed(t, 1), harness.SharedHDFS(t)
	root := "/" + f.topic
	var away atomic.Bool
	link := harness.NewRelay(t, local.FreeAddr(), hdfs.Addrs[0], loseCommitReply(&away))
	f.produce(t, 300)
	settings := f.group("failover", fmt.Sprint("hdfs://", link.Addr, root, "/first"), hdfs.URL+root+"/second").With(briefSession, env{"SLUICE_GROUP_G_COMMIT_WAIT": "1h"})
	const waiting = "may have a commit that no other knows of"
	killed := harness.StartSluice(t, settings)
	killed.AwaitLog(t, waiting)
	killed.Kill()
	harness.StartSluice(t, settings).AwaitLog(t, waiting) // it knows from the standby's head alone
	away.Store(false)
	f.kafka.AwaitNoLag(t, f.topic, f.topic)
	harness.Must(t, harness.Check(hdfs.ReadTree(t, root), f.want).Err())
}
