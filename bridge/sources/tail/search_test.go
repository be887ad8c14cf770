package tail

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	. "sluice/bridge/sources/internal/filetest"
)

func lineRange(from, to int) string { return Numbered("line", from, to) }

func TestRotationsBesideALinksTargetAreFound(t *testing.T) {
	t.Parallel()
	for name, rotate := range map[string]func(r *rig, n int){
		"renamed": func(r *rig, n int) { r.rename("pod/0.log", fmt.Sprint("pod/0.log.", 9-n)) },
		"rolled":  func(r *rig, n int) { r.roll("pod/0.log", fmt.Sprintf("pod/old/0_%d.log.gz", n)) },
		"as the kubelet does": func(r *rig, n int) { // it compresses the rotation before, with a new time
			if last := fmt.Sprintf("pod/0.log.2026010%d-120000", n); n > 0 {
				r.write(last+".gz", Gzip(r.read(last)))
				r.remove(last)
			}
			r.rename("pod/0.log", fmt.Sprintf("pod/0.log.2026010%d-120000", n+1))
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, live)
			r.write("pod/0.log", lineRange(0, 10))
			r.link("pod/0.log")
			r.run()
			for n := range 3 {
				r.write("pod/0.log", lineRange(10*n+10, 10*n+20))
				r.write("pod/1.log", "foreign\n")
				rotate(r, n)
			}
			r.write("pod/0.log", lineRange(40, 50))
			for range 2 {
				r.run()
				r.expect(lineRange(0, 50))
				r.reported("")
			}
		})
	}
}

func TestRotationOfALinksEmptyTargetIsFound(t *testing.T) {
	t.Parallel()
	r := newRig(t, live)
	r.write("pod/0.log", "")
	r.link("pod/0.log")
	r.run()
	r.write("pod/0.log", lineRange(0, 10))
	r.rename("pod/0.log", "pod/0.log.1")
	r.write("pod/0.log", lineRange(10, 20))
	r.run()
	r.expect(lineRange(0, 20))
}

func TestLogBehindALinkedFolderThatMovesIsFinished(t *testing.T) {
	t.Parallel()
	r := newRig(t, live+"/out.log")
	r.write("releases/a/out.log", lineRange(0, 10))
	r.link("releases/a")
	r.run()
	r.write("releases/a/out.log", lineRange(10, 20))
	r.write("releases/b/out.log", lineRange(20, 30))
	r.link("releases/b")
	r.run()
	r.expect(lineRange(0, 30))
}

func TestRolledLogsAreFoundUnderAnyName(t *testing.T) {
	t.Parallel()
	for _, pattern := range []string{
		"app_%d.log.gz", "app.%d.log.gz", "app-03-01-2026-%d.log.gz", "2026-0%d/app-03-01-2026-1.log.gz",
		"old/app.log.%d.gz", "archive-%d.gz", "../far/away/app-%d.log.gz",
	} {
		for _, glob := range []string{live, "app*"} {
			t.Run(pattern+" "+glob, func(t *testing.T) {
				dir := t.TempDir()
				r := rigIn(t, dir+"/logs", glob, "ROTATED_PATHS="+dir+"/far/away")
				defer r.close()
				if glob == live {
					r.write(fmt.Sprintf(pattern, 1), Gzip("before the first run\n"))
				}
				r.write(live, lineRange(0, 10))
				r.run()
				for n := 1; n <= 3; n++ {
					r.write(live, lineRange(10*n, 10*n+10))
					r.roll(live, fmt.Sprintf(pattern, n+1))
				}
				r.run()
				r.expect(lineRange(0, 40))
				r.write(live, lineRange(40, 50)) // the log was empty at the stop, so it has no position
				r.roll(live, fmt.Sprintf(pattern, 5))
				r.write(live, lineRange(50, 60))
				for range 2 {
					r.run()
					r.expect(lineRange(0, 60))
					r.reported("")
				}
			})
		}
	}
}

func TestSearchSendsNoForeignFile(t *testing.T) {
	t.Parallel()
	const own, header = "worker-1.log", "time,level\n"
	for _, sent := range []string{header, header + lineRange(0, 10), header + lineRange(0, 1000)} {
		r := newRig(t, own)
		r.write(own, sent)
		r.run()
		foreign := func() {
			for _, name := range []string{"worker-2.log", "all.log", "second/other.log"} {
				r.write(name, header+"foreign\n")
			}
			for _, name := range []string{"worker-2_7.log.gz", "worker-10_7.log.gz", "worker-2.log.1.gz", "other_7.log.gz"} {
				r.replace(name, Gzip(header+"foreign\n"))
			}
		}
		foreign()
		r.write("mirror.log", sent+"foreign\n")
		r.write(own, "rest\n")
		r.write("worker-1_6.log.gz", Gzip(r.read(own)))
		r.replace(own, header+"new\n")
		foreign()
		r.run()
		r.expect(sent + "rest\n" + header + "new\n")

		r.remove(own)
		r.write("copy.log", header+"new\nforeign\n")
		r.run()
		r.expect(sent + "rest\n" + header + "new\n")
		r.reported("file_gone=1")
	}
}

func TestRotationWrittenBeforeTheKnownOneIsReportedAndNotSent(t *testing.T) {
	r := started(t, live, lineRange(0, 10))
	r.write("app_1.log.gz", Gzip("whose?\n"))
	r.roll(live, "app_2.log.gz")
	r.run()
	r.expect(lineRange(0, 10))
	r.reported("file_passed_over=1")
}

func TestPlaceThatIsNamedAfterTheWarningIsStillSearched(t *testing.T) {
	r := started(t, live, lineRange(0, 10))
	for n := 1; n <= 2; n++ {
		r.write(live, lineRange(10*n, 10*n+10))
		r.roll(live, fmt.Sprintf("far/away/app-%d.log.gz", n))
	}
	r.run()
	r.expect(lineRange(0, 10))
	r.variables = append(r.variables, "ROTATED_PATHS="+r.path("far/**"))
	r.run()
	r.expect(lineRange(0, 30))
}

func TestSearchOpensOnlyNewFilesAndStopsAtItsBudget(t *testing.T) {
	t.Parallel()
	r := newRig(t, live)
	for i := range 200 {
		r.write(fmt.Sprintf("old/app_%d.log.gz", i), "old")
	}
	r.written = r.written.Add(time.Minute)
	r.write(live, lineRange(0, 10))
	r.run()
	r.write("old/new.txt", "new")
	r.follower.detach(r.follower.byPath[r.path(live)], true)
	l, budget := newListing(), 50
	if r.follower.searchNearby(l); len(l.nearby) != 1 {
		t.Errorf("%d files would be opened", len(l.nearby))
	}
	if read := len(l.peek(r.path("old"), &budget)) + len(l.peek(r.path("old"), &budget)); read != 50 {
		t.Errorf("%d names were read on a budget of 50", read)
	}
}

func TestFilesThatALinkHasPassedAreSentInOrder(t *testing.T) {
	t.Parallel()
	for _, pattern := range []string{"app.h1.log.INFO.20260301-1%d0000.%d", "days/2026/03/0%d/app.%d.log"} {
		for _, oldestKept := range []bool{true, false} {
			r := newRig(t, live)
			name := func(n int) string { return fmt.Sprintf(pattern, n, 1000-n*n*n) }
			r.write(name(0), "before the first run\n")
			r.write(name(1), lineRange(0, 10))
			r.link(name(1))
			r.run()
			for n := 2; n <= 4; n++ {
				r.write(name(n), lineRange(10*n-10, 10*n))
				r.write(fmt.Sprintf("app.h2.log.INFO.20260301-1%d0000.7", n), "another host\n")
				r.write(fmt.Sprintf("app.h1.log.WARNING.20260301-1%d0000.7", n), "another level\n")
				r.link(name(n))
			}
			r.write(name(5), "not linked yet\n")
			if !oldestKept {
				r.remove(name(1))
			}
			for range 2 {
				r.run()
				r.expect(lineRange(0, 40))
			}
			r.link(name(5))
			r.expect(lineRange(0, 40) + "not linked yet\n")
		}
	}
}

func TestFileThatIsNotAsItWasLeftIsReportedOnce(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		change func(*rig)
		want   string
	}{
		"gone":      {func(r *rig) { r.remove(live) }, "file_gone=1"},
		"far away":  {func(r *rig) { r.rename(live, "far/away/app.log") }, "file_gone=1"},
		"emptied":   {(*rig).truncateLive, "file_truncated=1"},
		"rewritten": {func(r *rig) { r.replace(live, Numbered("other", 0, 20)) }, "file_replaced=1"},
		"rotated":   {func(r *rig) { r.rename(live, live+".1") }, ""},
	} {
		t.Run(name, func(t *testing.T) {
			r := started(t, live, lineRange(0, 10))
			c.change(r)
			r.run()
			if r.reported(c.want); c.want != "" && !strings.Contains(r.agent.Log(), `"level":"warn"`) {
				t.Errorf("the log says: %s", r.agent.Log())
			}
			r.run()
			r.reported("")
		})
	}
}

func TestUnreadEndThatIsCutOffIsReported(t *testing.T) {
	r := started(t, live, lineRange(0, 1000)+"half")
	r.resize(live, len(lineRange(0, 1000)+"h"))
	r.expect(lineRange(0, 1000))
	r.reported("file_truncated=1")
}

func TestDeletionsThatCanHideNothingAreNotReported(t *testing.T) {
	r := started(t, live, "first\n")
	r.rename(live, live+".1")
	r.write(live, "second\n")
	r.expect("first\nsecond\n")
	r.remove(live)
	r.Drain(time.Second) // it is still held at the stop
	r.remove(live + ".1")
	r.run()
	r.reported("")
}

func TestPositionsAreForgottenAcrossFrequentRestarts(t *testing.T) {
	t.Parallel()
	for _, otherGlob := range []bool{false, true} {
		r := newRig(t, "*.log")
		for i := range 50 {
			r.write(fmt.Sprint(i, ".log"), lineRange(i, i+1))
		}
		r.run()
		for i := 1; i < 50; i++ {
			Must(t, os.Remove(r.path(fmt.Sprint(i, ".log"))))
		}
		if otherGlob {
			r.variables = append(r.variables, "PATHS="+r.path("*.txt"))
		}
		for _, want := range []int{50, 50, 50, 1} {
			r.start()
			if r.Drain(6 * time.Minute); len(r.State.Files) != want {
				t.Fatalf("%d positions are kept, and %d should be", len(r.State.Files), want)
			}
		}
	}
}
