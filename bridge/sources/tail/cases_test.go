package tail

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	. "sluice/bridge/sources/internal/filetest"
)

// started returns a rig whose source has sent the text of the live log.
func started(t *testing.T, glob, text string, variables ...string) *rig {
	t.Parallel()
	r := newRig(t, glob, variables...)
	r.write(live, text)
	r.run()
	return r
}

// Writing over a file while the agent is down looks just like a new file on the inode of a deleted one.
func TestNewFileOnAnOldInodeIsReadFromItsStart(t *testing.T) {
	old, fresh := Numbered("old", 0, 500), Numbered("new", 0, 900)
	r := started(t, live, old)
	r.truncateLive()
	r.write(live, fresh)
	r.run()
	r.expect(old + fresh)
}

func TestFilesThatBeginAlikeAreToldApart(t *testing.T) {
	header := strings.Repeat("#Fields: date time\n", 200)
	want := header + "first\n"
	r := started(t, live+"*", want)
	for day, body := range []string{"other\n", "third\n"} {
		r.rename(live, fmt.Sprint(live, "-2026010", day+1))
		r.write(live, header+body)
		want += header + body
		r.run()
		r.expect(want)
	}
}

func TestRestIsFoundAfterTwoRotationsAndGzipOutsideTheGlob(t *testing.T) {
	r := started(t, live, Numbered("line", 0, 100))
	r.write(live, Numbered("line", 100, 200))
	r.rename(live, live+".2")
	r.compress(live + ".2")
	r.write(live+".1", Numbered("line", 200, 300))
	r.write(live, Numbered("line", 300, 400))
	r.run()
	r.expect(Numbered("line", 0, 400))
}

func TestOnlyTheUnreadPartOfACopyIsSent(t *testing.T) {
	r := started(t, live, Numbered("line", 0, 100))
	r.write(live, Numbered("line", 100, 200))
	r.write(live+".1", r.read(live))
	r.truncateLive()
	r.write(live, Numbered("line", 200, 210))
	r.expect(Numbered("line", 0, 210))
}

func TestTruncationAndRefillBetweenTwoPollsIsNoticed(t *testing.T) {
	old, fresh := Numbered("old", 0, 10), Numbered("new", 0, 1000)
	r := started(t, live, old)
	r.truncateLive()
	r.write(live, fresh)
	r.expect(old + fresh)
}

func TestGlobOverTheRotationsSendsNothingTwice(t *testing.T) {
	r := started(t, live+"*", Numbered("line", 0, 100))
	r.rename(live, live+".1")
	r.write(live, Numbered("line", 100, 200))
	for _, step := range []func(){func() {}, func() { r.pack(live + ".1") }, func() { r.remove(live + ".1") }, r.run} {
		step()
		r.expect(Numbered("line", 0, 200))
	}
}

func TestHalfLineWaitsUntilItsFileIsFinished(t *testing.T) {
	r := started(t, live, "whole\nha")
	r.expect("whole\n")
	r.write(live, "lf\nlast")
	r.expect("whole\nhalf\n")
	r.rename(live, live+".1")
	r.expect("whole\nhalf\nlast\n")
}

func TestMoreFilesThanMayBeOpenAreAllFollowed(t *testing.T) {
	t.Parallel()
	r := newRig(t, "*.log", "MAX_OPEN_FILES=4")
	names := strings.Fields(strings.ReplaceAll(Numbered("f", 0, 100), " ", ""))
	var want []string
	r.start()
	for _, round := range []string{" first", " second"} {
		for _, name := range names {
			r.write(name+".log", name+round+"\n")
			want = append(want, name+round)
		}
		r.Drain(longWhile)
		if open := r.agent.Metric(t, "open_files"); open > 4 {
			t.Errorf("%v files are open", open)
		}
	}
	slices.Sort(want)
	Same(t, slices.Sorted(slices.Values(r.Bodies())), strings.Join(want, "\n")+"\n")
}

func TestPollingAloneFindsNewLines(t *testing.T) {
	r := started(t, live, "first\n")
	r.write(live, "second\n")
	r.Drain(time.Second)
	Same(t, r.Bodies(), "first\nsecond\n")
}

func TestFileThatVanishesUnreadIsReportedWithItsRange(t *testing.T) {
	t.Parallel()
	r := newRig(t, live)
	r.write(live, strings.Repeat("123456789\n", 100_000))
	r.start()
	r.Fill()
	r.Commit()
	sent := len(r.Events) * 10
	r.close()
	r.remove(live)
	r.run()
	if log := r.agent.Log(); !strings.Contains(log, fmt.Sprintf("bytes %d to 1000000 of %s are lost", sent, r.path(live))) {
		t.Errorf("after %d bytes were sent, the log says: %s", sent, log)
	}
	if lost := r.agent.Metric(t, "lost_bytes_total"); int(lost) != 1_000_000-sent {
		t.Errorf("%v bytes count as lost, after %d were sent", lost, sent)
	}
}

func TestBusyFileTakesTurnsWithAQuietOne(t *testing.T) {
	t.Parallel()
	r := newRig(t, "*.log")
	r.write("busy.log", strings.Repeat(strings.Repeat("x", 199)+"\n", 50_000))
	r.write("quiet.log", "quiet\n")
	r.start()
	r.Fill()
	r.Commit()
	if !slices.Contains(r.Bodies(), "quiet") || len(r.Events) > 10_000 {
		t.Errorf("the first batch has %d events, and should have the quiet file's", len(r.Events))
	}
}

func TestStartAtTheEndAppliesOnlyToTheVeryFirstRun(t *testing.T) {
	r := started(t, "*.log", "old\nhal", "START=end")
	r.write(live, "f\n")
	r.expect("half\n")
	r.write("later.log", "later\n")
	r.run()
	r.expect("half\nlater\n")
}

func TestDeepGlobsExcludesAndHeaders(t *testing.T) {
	t.Parallel()
	r := newRig(t, "**/*.log", "EXCLUDE=debug*", "FILE_HEADER=file", "BASENAME_HEADER=name", "OFFSET_HEADER=at")
	r.write("a/b/app.log", "one\ntwo\n")
	r.write("a/debug.log", "excluded\n")
	r.write("a/app.txt", "unmatched\n")
	r.run()
	r.expect("one\ntwo\n")
	var headers []string
	for _, h := range r.Events[1].Headers {
		headers = append(headers, h.Key+"="+string(h.Value))
	}
	Same(t, headers, "file="+r.path("a/b/app.log")+"\nname=app.log\nat=4\n")
}

func TestLastMultilineEventWaitsForItsTimeOut(t *testing.T) {
	t.Parallel()
	r := newRig(t, live, `MULTILINE_START=^\S`, "MULTILINE_TIMEOUT=1h")
	r.write(live, "one\n  at a\ntwo\n  at b\n")
	r.run()
	r.expect("one\n  at a\n")
	r.write(live, "  at c\n")
	r.Drain(time.Hour)
	if want := []string{"one\n  at a", "two\n  at b\n  at c"}; !slices.Equal(r.Bodies(), want) {
		t.Errorf("got %q", r.Bodies())
	}
}

func TestFilesAsEditorsSaveThemGiveTheSameEvents(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ text, charset string }{
		"clean":    {"中\n\nb\n", ""},
		"CRLF":     {"中\r\n\r\nb\r\n", ""},
		"BOM":      {"\xef\xbb\xbf中\r\n\nb\n", "gbk"},
		"GBK":      {"\xd6\xd0\n\nb\n", "GBK"},
		"UTF-16LE": {"\xff\xfe\x2d\x4e\r\x00\n\x00\n\x00b\x00\n\x00", ""},
		"UTF-16BE": {"\x4e\x2d\x00\n\x00\n\x00b\x00\n", "utf-16be"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, live, "CHARSET="+c.charset)
			Must(t, os.WriteFile(r.path(live), []byte(c.text), 0o644))
			r.run()
			r.expect("中\n\nb\n")
		})
	}
}

// Of the first file only half a line was known, and its successor begins with that too.
func TestSuccessorThatBeginsWithTheKnownHalfLineComesSecond(t *testing.T) {
	r := started(t, live, "line ")
	r.write(live, "0\n")
	r.write(live+".1", r.read(live))
	r.truncateLive()
	r.write(live, "line 1\n")
	r.expect("line 0\nline 1\n")
}

func TestGzipFileIsNoCopyOfADeletedOneThatSharesItsHeader(t *testing.T) {
	r := started(t, live, longHeader+"line 0\n")
	r.remove(live)
	r.write(live+".1", longHeader+"line 1\n")
	r.compress(live + ".1")
	r.write(live, longHeader+"line 2\n")
	r.Drain(time.Second) // while the deleted file is still held
	Same(t, r.Bodies(), longHeader+"line 0\n"+longHeader+"line 1\n"+longHeader+"line 2\n")
}

func TestGzipFileWithATimeOfItsOwnIsKnownAsTheCopyOfADeletedOne(t *testing.T) {
	r := started(t, live, Numbered("line", 0, 1000))
	r.write(live+".1.gz", Gzip(r.read(live)))
	r.remove(live)
	r.Drain(time.Second)
	r.expect(Numbered("line", 0, 1000))
}

func TestStopSendsADeletedFileAfterTheOnesBeforeIt(t *testing.T) {
	r := started(t, live, "first\n")
	r.write(live, Numbered("line", 0, 50_000))
	r.rename(live, live+".1")
	r.write(live, "deleted\n")
	r.Pass(longWhile)
	r.remove(live)
	r.write(live, "can wait\n")
	r.follower.Stop()
	r.expect("first\n" + Numbered("line", 0, 50_000) + "deleted\n")
}

func TestSpreadUsesEachPartitionInTurn(t *testing.T) {
	r := started(t, live, "first\n", "SPREAD=true")
	for _, half := range []string{"sec", "ond\n", "thi", "rd\n"} {
		r.write(live, half)
		r.Drain(longWhile)
	}
	if first := r.Events[0].Partition; r.Events[1].Partition != first+1 || r.Events[2].Partition != first+2 {
		t.Errorf("the lanes are %d, %d and %d", first, r.Events[1].Partition, r.Events[2].Partition)
	}
}

// A rename and a rewrite look just like a deletion and a new file on the same inode.
func TestHalfWrittenGzipOnAnOldInodeDoesNotKeepItsPosition(t *testing.T) {
	text := Numbered("line", 0, 1000)
	r := started(t, live+"*", text)
	r.rename(live, live+".1")
	r.Drain(longWhile)
	r.follower.closeAll() // as with more files than may be open
	r.pack(live + ".1")
	r.rename(live+".1", live+".2.gz")
	Must(t, os.WriteFile(r.path(live+".2.gz"), []byte(Gzip("other\n")[:4]), 0o644))
	r.expect(text)
}

func TestTenthRotationIsKnownAsTheFirst(t *testing.T) {
	t.Parallel()
	r := newRig(t, live+"*")
	r.write(live+".1", "once\n")
	r.run()
	r.rename(live+".1", live+".10")
	r.compress(live + ".10")
	r.run()
	r.expect("once\n")
}

func TestRollbackInTheMiddleOfARotationBehindALinkKeepsAllFilesInOrder(t *testing.T) {
	t.Parallel()
	const target = "pod/0.log"
	rotated := numbered(target + ".20260131-12000%d")
	r := newRig(t, live, "MAX_OPEN_FILES=2")
	r.write(target, "")
	r.link(target)
	r.run()
	for i := range 3 {
		r.write(rotated(i), Numbered("line", i, i+1))
	}
	r.write(target, "line 3\n")
	r.Pass(time.Second)
	r.follower.closeAll() // as with more files than may be open
	Must(t, r.follower.open(r.follower.byPath[r.path(live)]))
	r.write(rotated(2)+".gz", Gzip(r.read(rotated(2))))
	r.remove(rotated(2))
	r.rename(target, rotated(3))
	r.Rollback()
	r.write(target, "line 4\n")
	r.expect(Numbered("line", 0, 5))
}
