package tail

import (
	"slices"
	"strings"
	"testing"
	"time"

	. "sluice/bridge/sources/internal/filetest"
)

func TestLongerCopyOverTheLogSendsOnlyTheRest(t *testing.T) {
	t.Parallel()
	for _, lines := range []int{1, 100, 1000} {
		for _, notice := range []func(*rig){func(r *rig) { r.Drain(time.Second) }, (*rig).run} {
			r := newRig(t, live)
			r.write(live, lineRange(0, lines))
			r.run()
			for more := range 3 {
				r.replace(live, lineRange(0, lines+more))
				notice(r)
				Same(t, r.Bodies(), lineRange(0, lines+more))
				if !strings.HasPrefix(r.agent.Discrepancies(), "file_replaced=") {
					t.Errorf("the discrepancies are %q", r.agent.Discrepancies())
				}
			}
			r.expect(lineRange(0, lines+2))
		}
	}
}

func TestLogThatIsCopiedOverInPlaceSendsOnlyTheRest(t *testing.T) {
	r := started(t, live, lineRange(0, 1000))
	r.truncateLive()
	for _, part := range []string{lineRange(0, 500), lineRange(500, 1001)} {
		r.write(live, part)
		r.Drain(time.Second)
	}
	r.expect(lineRange(0, 1001))
}

func TestJobThatWritesTheSameFewLinesAgainIsSentAgain(t *testing.T) {
	r := started(t, live, "begin\nend\n")
	r.remove(live)
	r.Drain(time.Second)
	r.write(live, "begin\nend\n")
	r.expect("begin\nend\nbegin\nend\n")
}

func TestShorterCopyOverTheLogIsReported(t *testing.T) {
	r := started(t, live, lineRange(0, 100))
	r.replace(live, lineRange(0, 90))
	r.expect(lineRange(0, 100) + lineRange(0, 90))
	r.reported("file_replaced=1")
}

func TestPreallocatedFileIsReadAsItIsFilled(t *testing.T) {
	t.Parallel()
	for charset, encode := range map[string]func(string) string{
		"utf-8":    func(s string) string { return s },
		"utf-16le": func(s string) string { return strings.Join(strings.Split(s, ""), "\x00") + "\x00" },
		"utf-16be": func(s string) string { return "\x00" + strings.Join(strings.Split(s, ""), "\x00") },
	} {
		t.Run(charset, func(t *testing.T) {
			r := started(t, live, "", "CHARSET="+charset)
			r.resize(live, 4<<20)
			r.expect("")
			written := 0
			for i := range 40 {
				line := encode(lineRange(i, i+1))
				r.writeAt(live, written, line)
				if written += len(line); i%10 == 9 {
					r.start()
				}
				r.Drain(time.Second)
				Same(t, r.Bodies(), lineRange(0, i+1))
			}
			r.resize(live, written)
			r.rename(live, live+".1")
			r.expect(lineRange(0, 40))
			r.reported("")
		})
	}
}

func TestDataBehindAHoleIsRead(t *testing.T) {
	r := started(t, live, strings.Repeat("\x00", 1<<20)+"after truncation\n")
	size := len(r.read(live))
	r.resize(live, size+4<<20)
	r.writeAt(live, size, "before a crash\nhalf")
	r.expect("after truncation\nbefore a crash\n")
	r.resize(live, size+8<<20) // the writer starts again, at the end of what it had preallocated
	r.Drain(time.Second)
	r.writeAt(live, size+4<<20, "after the crash\n\x00short run\n")
	r.touch(live)
	r.expect("after truncation\nbefore a crash\nhalf\nafter the crash\n\x00short run\n")
	if holes := r.agent.Metric(t, "hole_bytes_total"); int(holes) != 5<<20-len("before a crash\nhalf") {
		t.Errorf("%v bytes count as holes", holes)
	}
	r.reported("")
}

func TestRotationInsideAnEventDoesNotCutIt(t *testing.T) {
	t.Parallel()
	wait := func(r *rig) { r.Drain(300 * time.Millisecond) }
	for name, rotate := range map[string]func(r *rig, to string){
		"rename": func(r *rig, to string) { r.rename(live, to) },
		"copy":   func(r *rig, to string) { r.write(to, r.read(live)); r.truncateLive() },
		"gzip":   func(r *rig, to string) { r.roll(live, to+".gz") },
	} {
		for when, between := range map[string]func(*rig){"running": wait, "down": (*rig).close, "restarting": func(r *rig) { r.start(); wait(r) }} {
			t.Run(name+" "+when, func(t *testing.T) {
				r := newRig(t, live, `MULTILINE_START=^\S`, "MULTILINE_TIMEOUT=10s", "MAX_OPEN_FILES=2")
				r.write(live, "one\ntwo\n  at a\n")
				r.start()
				wait(r)
				for i, text := range []string{"  at b\n  at", " c\nthree\n"} {
					rotate(r, live+"-2026010"+string(rune('1'+i)))
					between(r)
					r.write(live, text)
					between(r)
				}
				if when == "down" {
					r.start()
				}
				r.Drain(longWhile)
				if want := []string{"one", "two\n  at a\n  at b\n  at c", "three"}; !slices.Equal(r.Bodies(), want) {
					t.Errorf("got %q", r.Bodies())
				}
			})
		}
	}
}

func TestPresetsJoinATraceThatARotationCuts(t *testing.T) {
	t.Parallel()
	r := newRig(t, live, "MULTILINE_PRESETS=python")
	r.write(live, "one\ntwo\nTraceback (most recent call last):\n")
	r.start()
	r.Drain(0)
	for i, text := range []string{"  File \"a\", line 1\n", "KeyError: 1\nthree\n", "four\n"} {
		r.rename(live, live+"-2026010"+string(rune('1'+i)))
		r.write(live, text)
	}
	r.run()
	if want := []string{"one", "two\nTraceback (most recent call last):\n  File \"a\", line 1\nKeyError: 1", "three", "four"}; !slices.Equal(r.Bodies(), want) {
		t.Errorf("got %q", r.Bodies())
	}
}

func TestRestThatComesLateOrIsAHeaderJoinsNoEvent(t *testing.T) {
	r := started(t, live, "#header\n1 one\n", `MULTILINE_START=^\d`)
	r.write(live, "2 two\n")
	r.rename(live, live+".2")
	r.write(live, "#header\n3 three\n")
	r.rename(live, live+".1")
	r.Drain(longWhile)
	r.write(live, "  late\n")
	r.Drain(longWhile)
	if want := []string{"#header", "1 one", "2 two", "#header", "3 three", "  late"}; !slices.Equal(r.Bodies(), want) {
		t.Errorf("got %q", r.Bodies())
	}
}
