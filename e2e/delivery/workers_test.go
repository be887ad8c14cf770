package delivery

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"sluice/e2e/harness"
)

// owners returns how many workers have partitions, once every partition has one, and else 0.
func (f *flow) owners(t *testing.T) (owners int) {
	t.Helper()
	groups, err := f.kafka.Admin.DescribeGroups(harness.Context(t), f.name)
	harness.Must(t, err)
	group := groups[f.name]
	if group.State != "Stable" || len(group.AssignedPartitions()[f.name]) != int(f.partitions) {
		return 0
	}
	for _, member := range group.Members {
		if assigned, ok := member.Assigned.AsConsumer(); ok && len(assigned.Topics) > 0 {
			owners++
		}
	}
	return owners
}

// flowUntilOwners keeps records coming, and observes all the while, until so many
// workers share the partitions and each partition has delivered newer records.
func (f *flow) flowUntilOwners(t *testing.T, owners int) {
	t.Helper()
	harness.Eventually(t, func() error {
		f.produce(t, 20)
		f.observe(t)
		if got := f.owners(t); got != owners {
			return fmt.Errorf("%d workers own partitions, want %d", got, owners)
		}
		return nil
	})
	ends := f.kafka.Ends(t, f.name)
	harness.Eventually(t, func() error {
		f.produce(t, 20)
		committed := f.observe(t)
		for partition, end := range ends {
			if committed[partition] <= end {
				return fmt.Errorf("partition %d is at %d, want over %d", partition, committed[partition], end)
			}
		}
		return nil
	})
}

func TestWorkersAreKilledFrozenAndJoined(t *testing.T) {
	t.Parallel()
	f := newFlow(t, 12)
	start := func() *harness.Sluice { return harness.StartSluice(t, f.sink(env{rollInterval: "2s"})) }
	steady, killed, frozen := start(), start(), start()
	f.flowUntilOwners(t, 3)
	killed.Kill()
	f.flowUntilOwners(t, 2)
	frozen.Freeze()
	f.flowUntilOwners(t, 1)
	frozen.Thaw()
	joined := start()
	f.flowUntilOwners(t, 3)
	f.awaitDelivered(t)
	for _, worker := range []*harness.Sluice{steady, frozen, joined} {
		harness.Until(t, "the lag metric is 0", func() bool { return worker.Metrics(t).Sum("sluice_sink_lag_records") == 0 })
		worker.Terminate(t)
	}
	f.awaitDelivered(t)
}

func TestRebalanceWithFilesOpenInSeveralDirectories(t *testing.T) {
	t.Parallel()
	f := newFlow(t, 4)
	f.produce(t, 100)
	first := harness.StartSluice(t, f.sink(keepOpen, noTimeouts))
	awaitTaken(t, first, 400)
	firstMember := f.kafka.Members(t, f.name)
	if files := f.files(t); len(files) > 0 || f.observe(t).Sum() > 0 {
		t.Fatalf("before any roll: %d files, offsets %v", len(files), f.committed(t))
	}

	second := harness.StartSluice(t, f.sink())
	harness.Until(t, "two workers own partitions", func() bool {
		f.observe(t)
		return f.owners(t) == 2
	})
	first.Kill() // with the files of its other partitions still open
	f.kafka.Evict(t, f.name, firstMember)
	f.flowUntilOwners(t, 1)
	f.awaitDelivered(t)
	second.Terminate(t)
}

// The frozen worker's call reaches the NameNode only after another worker has
// stored the same records.
func TestWorkerThatWakesPublishesNothing(t *testing.T) {
	t.Parallel()
	for name, late := range map[string]func(call) bool{
		"holding the lease on a file": func(c call) bool { return c.onData("complete") },
		"about to commit":             call.commits,
		"about to publish":            call.publishes,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFlow(t, 1)
			f.produce(t, 100)
			l := f.newLink(t)
			held := l.holdRequests(late)
			sleeper := harness.StartSluice(t, f.sink(l.env, env{callTimeout: "10m"}))
			held.await(t, sleeper)
			sleeper.Freeze()

			// A lease lasts 20 minutes, far beyond a test's patience.
			f.produce(t, 50)
			harness.MustRun(t, f.sink(env{rollCount: "30"}), "run", "--once")
			f.awaitDelivered(t)
			before := len(f.files(t))

			held.release()
			sleeper.Thaw()
			harness.Until(t, "the late call is answered", func() bool { return l.answered(late) })
			harness.Until(t, "the worker has joined again", func() bool { return f.owners(t) == 1 })
			f.awaitDelivered(t)
			if after := len(f.files(t)); after != before {
				t.Errorf("%d files before it woke, %d after", before, after)
			}
			f.produce(t, 50)
			f.awaitDelivered(t)
			sleeper.Terminate(t)
			f.requireNothingStaged(t)
		})
	}
}

func TestStuckPartitionStallsNoOther(t *testing.T) {
	t.Parallel()
	f := newFlow(t, 2)
	l := f.newLink(t)
	stuck := l.holdRequests(func(c call) bool { return c.onData("create") && strings.Contains(c.path, "/_NAME/_0/") })
	worker := harness.StartSluice(t, f.sink(l.env, env{callTimeout: "10m"}))
	f.produce(t, 100)
	stuck.await(t, worker)
	for range 2 {
		f.produce(t, 100)
		harness.Until(t, "partition 1 has no lag", func() bool { return f.observe(t)[1] == int64(f.want["p1"]) })
	}
	if slices.ContainsFunc(f.files(t), func(file harness.File) bool { return parseName(t, file).partition == 0 }) {
		t.Fatal("partition 0 was not stuck")
	}
	stuck.release()
	f.awaitDelivered(t)
}
