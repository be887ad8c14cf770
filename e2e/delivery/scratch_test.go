package delivery

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"sluice/deployments/local"
	"sluice/e2e/harness"
)

// scratchRecords make about 13 MB, which is more than a worker keeps in memory.
const scratchRecords = 150_000

// smallDisk mounts a file system of 4 MiB.
func smallDisk(t *testing.T) string {
	t.Helper()
	if os.Geteuid() != 0 {
		t.Skip("only root can mount the small file system that this test fills")
	}
	dir := t.TempDir()
	if _, err := local.Output(exec.Command("mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", dir)); err != nil {
		harness.Skip(t, "cannot mount a small file system: %v", err)
	}
	t.Cleanup(func() {
		_, err := local.Output(exec.Command("umount", dir))
		harness.Must(t, err)
	})
	return dir
}

// rollsEarly runs a worker that only a shortage of scratch space can make roll.
func (f *flow) rollsEarly(t *testing.T, worker *harness.Sluice) {
	t.Helper()
	harness.Until(t, "the worker rolls", func() bool { return f.committed(t).Sum() > 0 })
	t.Log(worker.AwaitLog(t, "scratch", "SLUICE_SCRATCH_"))
	worker.Terminate(t)
	harness.MustRun(t, worker.Env, "run", "--once")
	f.awaitDelivered(t)
	if files := len(f.files(t)); files > 30 {
		t.Errorf("13 MB went into %d files", files)
	}
}

func TestScratchLimitRollsEarly(t *testing.T) {
	t.Parallel()
	f := newFlow(t, 1)
	f.produce(t, scratchRecords)
	f.rollsEarly(t, harness.StartSluice(t, f.sink(keepOpen, noTimeouts, env{"SLUICE_SCRATCH_LIMIT": "4MiB"})))
}

func TestFullScratchDiskRollsBackThenRollsEarly(t *testing.T) {
	t.Parallel()
	disk := smallDisk(t)
	filler := filepath.Join(disk, "filler")
	harness.Must(t, os.WriteFile(filler, make([]byte, 4<<20), 0o644))
	f := newFlow(t, 1)
	f.produce(t, scratchRecords)
	worker := harness.StartSluice(t, f.sink(keepOpen, noTimeouts, env{"SLUICE_SCRATCH_DIR": disk}))
	t.Log(worker.AwaitLog(t, "scratch", "no space left"))
	awaitMoreErrors(t, worker, 2)
	f.observe(t)
	harness.Must(t, os.Remove(filler))
	f.rollsEarly(t, worker)
}

func TestScratchIsDeletedOrLeftByAKill(t *testing.T) {
	t.Parallel()
	f := newFlow(t, 1)
	f.produce(t, scratchRecords)
	worker := harness.StartSluice(t, f.sink(keepOpen))
	dir := worker.Env["SLUICE_SCRATCH_DIR"]
	awaitTaken(t, worker, scratchRecords)
	awaitMetric(t, worker, "sluice_scratch_bytes", 1<<20)
	worker.Kill()

	worker.Env = worker.Env.With(noTimeouts)
	harness.Must(t, worker.Start())
	awaitTaken(t, worker, scratchRecords)
	if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
		t.Errorf("after a kill, the scratch directory holds %v (%v)", left, err)
	}
	harness.Must(t, os.RemoveAll(dir))
	worker.Terminate(t)
	f.awaitDelivered(t)
}
