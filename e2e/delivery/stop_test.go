package delivery

import (
	"syscall"
	"testing"

	"sluice/e2e/harness"
)

func TestSigtermCommitsWhatIsOpen(t *testing.T) {
	t.Parallel()
	f := newFlow(t, 3)
	f.produce(t, 1000)
	worker := harness.StartSluice(t, f.sink(keepOpen, noTimeouts))
	awaitTaken(t, worker, 3000)
	if files := f.files(t); len(files) > 0 {
		t.Fatalf("%s is visible before any roll", files[0].Path)
	}
	worker.Terminate(t)
	if committed := f.observe(t); committed.Sum() != 3000 {
		t.Errorf("committed %v, want 1000 in each partition", committed)
	}
	f.requireNothingStaged(t)
}

func TestSigtermInMidStreamRepeatsNothing(t *testing.T) {
	t.Parallel()
	f := newFlow(t, 2)
	log, source := f.tail(t)
	agent := f.follow(t, log, f.sink(source, keepOpen, noTimeouts))
	written := writeOver(log, 100_000, 0)
	awaitTaken(t, agent, 11)
	agent.Terminate(t)
	harness.Must(t, written())
	f.want[log.Stream] = log.Lines
	if stored := harness.Check(f.files(t), f.want).Stored; stored < 11 {
		t.Errorf("%d lines are stored, fewer than the sink had taken", stored)
	}
	harness.MustRun(t, agent.Env, "run", "--once")
	harness.Must(t, harness.Check(byPartition(t, f.files(t)), f.want).Err())
}

func TestSecondSignalLeavesAtOnceAndLosesNothing(t *testing.T) {
	t.Parallel()
	f := newFlow(t, 1)
	f.produce(t, 1000)
	l := f.newLink(t)
	hung := l.holdRequests(func(c call) bool { return c.onData("complete") })
	// Only the second signal can end it within the test's patience.
	worker := harness.StartSluice(t, f.sink(l.env, keepOpen, noTimeouts, env{"SLUICE_SHUTDOWN_TIMEOUT": "10m"}))
	awaitTaken(t, worker, 1000)
	members := f.kafka.Members(t, f.name)
	worker.Signal(syscall.SIGTERM)
	hung.await(t, worker)
	worker.Signal(syscall.SIGINT)
	if worker.ExitCode(t) == 0 {
		t.Error("exit code 0, though it left work undone")
	}
	if committed := f.observe(t); committed.Sum() != 0 {
		t.Errorf("committed %v", committed)
	}
	f.kafka.Evict(t, f.name, members)
	harness.MustRun(t, f.sink(), "run", "--once")
	f.awaitDelivered(t)
	f.requireNothingStaged(t)
}
