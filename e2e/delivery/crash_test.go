package delivery

import (
	"path"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"sluice/e2e/harness"
)

// Each scene leaves a partition in some state. A worker then runs once without
// harm, to learn its calls, and again in a new scene for each of them, to be
// killed when that call has taken effect and before it learns so. Not every run
// makes the same calls: see fatalCall.
func TestCrashAfterEachCall(t *testing.T) {
	t.Parallel()
	isManifestClosed := func(c call) bool {
		return c.method == "complete" && strings.HasSuffix(c.path, "/_manifest") && c.nth == 2
	}
	isOffsetCommit := func(c call) bool { return c.method == offsetCommit }
	for _, scene := range []struct {
		name    string
		earlier func(call) bool   // where an earlier worker died, if there was one
		until   func(call) bool   // the first call that another scene covers
		needs   []func(call) bool // what the scene is about
	}{
		{name: "a first claim and a transaction over two hours",
			needs: []func(call) bool{isManifestClosed, call.commits, call.publishes, isOffsetCommit}},
		{name: "a claim that finishes a committed transaction", earlier: call.commits,
			needs: []func(call) bool{call.publishes, isOffsetCommit}},
		{name: "a claim that deletes an uncommitted transaction", earlier: isManifestClosed,
			until: func(c call) bool { return c.method == "create" },
			needs: []func(call) bool{func(c call) bool { return c.method == "delete" }}},
	} {
		setUp := func(t *testing.T) (*flow, *link) {
			f := newFlow(t, 1)
			f.produce(t, 20)
			l := f.newLink(t)
			if scene.earlier != nil {
				l.crash(t, scene.earlier)
			}
			return f, l
		}
		t.Run(scene.name, func(t *testing.T) {
			f, l := setUp(t)
			harness.MustRun(t, f.sink(l.env, keepOpen, noTimeouts), "run", "--once")
			f.awaitDelivered(t)
			all := l.executed()
			calls := all
			if scene.until != nil {
				calls = all[:slices.IndexFunc(all, scene.until)]
			}
			for i, need := range scene.needs {
				if !slices.ContainsFunc(calls, need) {
					t.Fatalf("needed call %d is not among %v", i, calls)
				}
			}
			t.Logf("crashing after each of %d calls", len(calls))

			// Most of a case is the wait for the dead worker's session, so many run at once.
			var cases errgroup.Group
			cases.SetLimit(12)
			for i, c := range calls {
				cases.Go(func() error {
					t.Run(strings.ReplaceAll(c.String(), "/", "."), func(t *testing.T) {
						f, l := setUp(t)
						l.crash(t, fatalCall(all, i))
						f.produce(t, 10)
						harness.MustRun(t, f.sink(l.env, env{rollCount: "8"}), "run", "--once")
						f.awaitDelivered(t)
						f.requireNothingStaged(t)
					})
					return nil
				})
			}
			harness.Must(t, cases.Wait())
		})
	}
}

// fatalCall matches the i-th of a run's calls in another run. Where that run may
// not make the call, it also matches the next call that every run makes.
func fatalCall(calls []call, i int) func(call) bool {
	next := i
	for next < len(calls)-1 && !calls[next].inEveryRun() {
		next++
	}
	for !calls[next].inEveryRun() { // nothing certain follows, so take the last that is
		next--
	}
	return func(c call) bool { return c == calls[i] || c == calls[next] }
}

// inEveryRun holds for the calls that write, commit or retire a transaction. The
// others depend on how a worker's goroutines interleave: each new connection begins
// with a read, and the checks at its start look at folders, or make them, beside the claim.
func (c call) inEveryRun() bool {
	writes := slices.Contains([]string{"create", "addBlock", "complete", "delete"}, c.method) || c.to != ""
	return c.method == offsetCommit || writes && (strings.Contains(c.path, "/_staged/") || strings.Contains(c.path, "/_head/"))
}

func TestFatalCallFallsBackOnlyFromCallsThatMayNotCome(t *testing.T) {
	read, create := call{method: "getFileInfo", path: "/", nth: 2}, call{method: "create", path: "/_staged/_ID/_0", nth: 1}
	commit, lastRead := call{method: offsetCommit, nth: 1}, call{method: "getListing", path: "/", nth: 1}
	calls := []call{read, create, commit, lastRead}
	for i, want := range [][]call{{read, create}, {create}, {commit}, {commit, lastRead}} {
		fatal := fatalCall(calls, i)
		if got := slices.DeleteFunc(slices.Clone(calls), func(c call) bool { return !fatal(c) }); !slices.Equal(got, want) {
			t.Errorf("for %v the worker is killed at %v, want %v", calls[i], got, want)
		}
	}
}

// crash runs a worker, kills it once the fatal call has taken effect, and checks what it left.
func (l *link) crash(t *testing.T, fatal func(call) bool) {
	t.Helper()
	held := l.holdReplies(fatal)
	worker := harness.StartSluice(t, l.flow.sink(l.env, keepOpen, env{callTimeout: "10m"}), "run", "--once")
	held.await(t, worker)
	worker.Kill()
	held.release()
	// Else a call that was under way beside the fatal one could count as the next worker's.
	harness.Until(t, "the dead worker's connections have ended", func() bool { return l.connections.Load() == 0 })
	l.flow.observe(t)
	l.executed()
}

func TestTransactionOverTwoHoursIsFinishedAsRecorded(t *testing.T) {
	t.Parallel()
	f := newFlow(t, 1)
	f.produce(t, 100)
	l := f.newLink(t)
	second := l.holdRequests(func(c call) bool { return c.publishes() && strings.HasPrefix(c.to, hourDirs[1]) })
	first := l.holdReplies(call.publishes)
	worker := harness.StartSluice(t, f.sink(l.env, keepOpen), "run", "--once")
	first.await(t, worker)
	second.await(t, worker)
	worker.Kill()
	if files := f.files(t); len(files) != 1 || f.observe(t).Sum() != 0 {
		t.Fatalf("at the crash: %d files and offsets %v, want one file and no offset", len(files), f.committed(t))
	}

	harness.MustRun(t, f.sink(env{rollCount: "7"}), "run", "--once")
	f.awaitDelivered(t)
	var got []fileName
	for _, file := range f.files(t) {
		got = append(got, parseName(t, file))
	}
	if want := []fileName{{0, 0, 98}, {0, 1, 99}}; !slices.Equal(got, want) {
		t.Errorf("the files hold %v, want %v", got, want)
	}
}

func TestDirectoryMovedBetweenCommitAndPublishing(t *testing.T) {
	t.Parallel()
	f := newFlow(t, 1)
	f.produce(t, 100)
	l := f.newLink(t)
	committed := l.holdReplies(call.commits)
	worker := harness.StartSluice(t, f.sink(l.env))
	committed.await(t, worker)
	harness.Must(t, f.hdfs.Client(t).Rename(f.root+hourDirs[0], path.Join(f.root, "moved")))
	committed.release()
	f.awaitDelivered(t)
	f.requireNothingStaged(t)
}

func TestLostReplyToTheCommitRepeatsNothing(t *testing.T) {
	t.Parallel()
	f := newFlow(t, 1)
	f.produce(t, 100)
	l := f.newLink(t)
	committed := l.holdReplies(call.commits)
	worker := harness.StartSluice(t, f.sink(l.env))
	committed.await(t, worker)
	l.nameNode.Cut()
	committed.release()
	l.nameNode.Heal()
	f.produce(t, 100)
	f.awaitDelivered(t)
	f.requireNothingStaged(t)
}
