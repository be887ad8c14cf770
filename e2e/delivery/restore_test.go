package delivery

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sluice/deployments/local"
	"sluice/e2e/harness"
)

// saveNameNode copies the NameNode's image and edits, and returns a function that starts it again from that copy.
func saveNameNode(t *testing.T, hdfs *harness.HDFS) (restore func()) {
	t.Helper()
	live, backup := filepath.Join(hdfs.Dir, "nn1", "dfs"), filepath.Join(t.TempDir(), "dfs")
	harness.Must(t, os.CopyFS(backup, os.DirFS(live)))
	return func() {
		hdfs.NameNodes[0].Kill()
		harness.Must(t, os.RemoveAll(live))
		harness.Must(t, os.CopyFS(live, os.DirFS(backup)))
		harness.Must(t, hdfs.NameNodes[0].Start())
		harness.Eventually(t, func() error {
			// The DataNode has blocks that this NameNode has never heard of, so it leaves safe mode only by force.
			_, err := hdfs.DFSAdmin("-safemode", "forceExit")
			return err
		})
		harness.Must(t, hdfs.AwaitWritable())
	}
}

// requireSaid runs a command, and requires an exit code and some texts in its output.
func requireSaid(t *testing.T, settings env, args string, code int, texts ...string) {
	t.Helper()
	result := harness.Run(t, settings, strings.Fields(args)...)
	output := strings.Join(strings.Fields(result.Stdout+result.Stderr), " ")
	for _, text := range texts {
		if result.Code != code || !strings.Contains(output, text) {
			t.Fatalf("sluice %s exited %d, want %d and %q:\n%s%s", args, result.Code, code, text, result.Stdout, result.Stderr)
		}
	}
}

func TestNameNodeGoesBackToAnEarlierState(t *testing.T) {
	t.Parallel()
	harness.Binary(t)
	kafka, hdfs := harness.SharedKafka(t), harness.StartHDFS(t, local.HDFSOptions{})
	stopped, running, younger := newFlowOn(t, kafka, hdfs, 1), newFlowOn(t, kafka, hdfs, 1), newFlowOn(t, kafka, hdfs, 1)
	store := func(f *flow, records int) {
		f.produce(t, records)
		harness.MustRun(t, f.sink(keepOpen), "run", "--once")
	}
	store(stopped, 20_000)
	store(running, 200)
	restore := saveNameNode(t, hdfs)
	store(stopped, 10_000)
	store(younger, 100) // its first head is made after the backup
	running.produce(t, 100)
	worker := harness.StartSluice(t, running.sink())
	kafka.AwaitNoLag(t, running.name, running.name)
	restore()

	lost := "offsets 20000 to 29999 of " + stopped.name + "-0 were committed, and the destination no longer has them"
	requireSaid(t, stopped.sink(), "verify", 1, "FAULT gap", "offsets 20000 to 29999")
	requireSaid(t, stopped.sink(), "status", 0, "restored", "no worker has acted on this yet: "+lost)
	requireSaid(t, stopped.sink(keepOpen), "run --once", 0, `"level":"error"`, lost)
	stopped.awaitDelivered(t)
	requireSaid(t, stopped.sink(), "verify --deep", 0, stopped.name+"-0 30000 0 0 0 0 -", "NOTE restored: lake: "+lost)
	requireSaid(t, stopped.sink(), "status", 0, "restored 1", lost)

	requireSaid(t, younger.sink(keepOpen), "run --once", 0, "offsets 0 to 99 of "+younger.name+"-0 were committed")
	younger.awaitDelivered(t)
	requireSaid(t, younger.sink(), "verify --deep", 0, younger.name+"-0 100 0 0 0 0 -")

	worker.AwaitLog(t, "offsets 200 to 299 of "+running.name+"-0 were committed") // with no new record to make it look
	running.produce(t, 50)
	running.awaitDelivered(t)
	if got := worker.Metrics(t).Sum("sluice_sink_discrepancies_total", `kind="restored"`); got != 1 {
		t.Errorf("the running worker counts %v restored destinations, want 1", got)
	}
}
