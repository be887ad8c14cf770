package spool

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"sluice/bridge/config"
	. "sluice/bridge/sources/internal/filetest"
)

const longWhile = time.Minute

// rig is a spooler that is driven by hand.
type rig struct {
	*Stepper
	t         T
	dir       string
	variables []string
	agent     *Agent
	spooler   *spooler
	written   time.Time
}

func newRig(t *testing.T, variables ...string) *rig {
	r := rigIn(t, t.TempDir(), variables...)
	t.Cleanup(func() { r.spooler.closeCurrent() })
	return r
}

func rigIn(t T, dir string, variables ...string) *rig {
	r := &rig{Stepper: NewStepper(), t: t, dir: dir, variables: append(variables, "DIR="+dir), written: time.Now().Add(24 * time.Hour)}
	r.start()
	return r
}

func (r *rig) start() {
	if r.spooler != nil {
		r.spooler.closeCurrent()
	}
	settings := &Settings{}
	r.agent = NewAgent(r.t, settings, nil, r.variables...)
	r.spooler = newSpooler(settings, r.agent.Runtime)
	r.Use(r.spooler, r.agent, &settings.Common, r.spooler.reader.Space())
}

func (r *rig) path(name string) string { return filepath.Join(r.dir, name) }

func (r *rig) write(name, text string) {
	Append(r.t, r.path(name), text)
	r.written = r.written.Add(time.Second)
	Must(r.t, os.Chtimes(r.path(name), r.written, r.written))
}

func (r *rig) names() (names []string) {
	Must(r.t, fs.WalkDir(os.DirFS(r.dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			names = append(names, path)
		}
		return err
	}))
	return names
}

// expect sends all that there is, and checks what has been sent so far and what the directory holds.
func (r *rig) expect(text string, names ...string) {
	r.t.Helper()
	r.Drain(longWhile)
	Same(r.t, r.Bodies(), text)
	if got := r.names(); !slices.Equal(got, names) {
		r.t.Fatalf("the directory holds %q, want %q", got, names)
	}
}

func TestOrderAndWhatBecomesOfFiles(t *testing.T) {
	for _, c := range []struct {
		variables, want string
		names           []string
		positions       int
	}{
		{"ORDER=oldest", "b\nc\na\n", []string{"a.COMPLETED", "b.COMPLETED", "c.COMPLETED"}, 0},
		{"ORDER=name COMPLETED_SUFFIX=.done", "a\nb\nc\n", []string{"a.done", "b.done", "c.done"}, 0},
		{"ORDER=youngest ON_COMPLETE=delete", "a\nc\nb\n", nil, 0},
		{"ON_COMPLETE=keep", "b\nc\na\n", []string{"a", "b", "c"}, 3},
	} {
		t.Run(c.variables, func(t *testing.T) {
			r := newRig(t, strings.Fields(c.variables)...)
			for _, name := range []string{"b", "c", "a"} {
				r.write(name, name) // a last line needs no newline
			}
			r.expect(c.want, c.names...)
			r.start()
			if r.expect(c.want, c.names...); len(r.State.Files) != c.positions {
				t.Errorf("Kafka keeps %d positions", len(r.State.Files))
			}
		})
	}
}

func TestPatternsSubdirectoriesGzipAndEmptyFiles(t *testing.T) {
	r := newRig(t, "RECURSIVE=true", `INCLUDE_PATTERN=.*\.log(\.gz)?`, "IGNORE_PATTERN=tmp.*", "ON_COMPLETE=delete")
	r.write("x/y/a.log", "\xef\xbb\xbfa\r\n\r\n")
	r.write("b.log.gz", Gzip("b1\n")+Gzip("b2"))
	r.write("empty.log", "")
	left := []string{".git/c.log", ".hidden.log", "d.log.txt", "tmp.log"}
	for _, name := range left {
		r.write(name, "no\n")
	}
	r.expect("a\n\nb1\nb2\n", left...)

	flat := newRig(t)
	flat.write("x/a", "no\n")
	flat.expect("", "x/a")
}

func TestFileIsTouchedOnlyAfterKafkasCommit(t *testing.T) {
	r := newRig(t, "SETTLE_TIME=0s")
	r.write("a", "one\n")
	r.Pass(longWhile)
	r.Fill()
	if r.Pass(longWhile); !slices.Equal(r.names(), []string{"a"}) {
		t.Fatalf("before the commit, the directory holds %q", r.names())
	}
	r.CommitUnseen()
	r.start()
	r.expect("one\n", "a.COMPLETED")
}

func TestGrowingFileIsWaitedForAndHoldsTheWatermark(t *testing.T) {
	r := newRig(t, "SETTLE_TIME=10m")
	r.Drain(longWhile)
	before := r.Now
	for range 5 {
		r.write("a", "half")
		r.expect("", "a")
	}
	if own := r.State.Source; own.Watermark.After(before) || own.Backlog != 20 {
		t.Errorf("the source's record is %+v, though the file came after %v", own, before)
	}
	r.Pass(10 * time.Minute)
	if r.expect(strings.Repeat("half", 5)+"\n", "a.COMPLETED"); !r.State.Source.Watermark.After(before) {
		t.Error("the watermark stands still")
	}
}

func TestFileThatGrowsAfterItWasReadIsReadOn(t *testing.T) {
	r := newRig(t, "SETTLE_TIME=0s", "ON_COMPLETE=delete")
	r.write("a", "one\n")
	r.Pass(longWhile)
	r.Fill()
	r.write("a", "two\n")
	r.Commit()
	r.Pass(0)
	r.expect("one\ntwo\n")
}

func TestReusedNameIsANewFile(t *testing.T) {
	r := newRig(t, "SETTLE_TIME=0s")
	r.write("a", "same\n")
	r.Pass(longWhile)
	r.Fill()
	r.Commit()
	r.Pass(0) // renames the file, but the crash leaves its position in Kafka
	r.write("a", "same\n")
	r.start()
	r.expect("same\nsame\n", "a.1.COMPLETED", "a.COMPLETED")

	kept := newRig(t, "ON_COMPLETE=keep")
	kept.write("a", "old\n")
	kept.expect("old\n", "a")
	Must(t, os.Truncate(kept.path("a"), 0))
	kept.write("a", "new and longer\n")
	kept.expect("old\nnew and longer\n", "a")
}

func TestDamagedFilesAreSetAsideWholeAndOthersGoOn(t *testing.T) {
	r := newRig(t)
	packed := Gzip(Numbered("a", 0, 100_000))
	r.write("cut.gz", packed[:len(packed)-100])
	r.write("flipped.gz", packed[:len(packed)-6]+"\x00\x00"+packed[len(packed)-4:])
	r.write("other.xz", "\xfd7zXZ\x00")
	r.write("sound", "fine\n")
	r.expect("fine\n", "cut.gz.FAILED", "flipped.gz.FAILED", "other.xz.FAILED", "sound.COMPLETED")
	for _, name := range []string{"cut.gz", "flipped.gz", "other.xz"} {
		if !strings.Contains(r.agent.Log(), name+" cannot be read") {
			t.Errorf("the log does not name %s: %s", name, r.agent.Log())
		}
	}
	if n := r.agent.Metric(t, "files_set_aside_total"); n != 3 {
		t.Errorf("%v files are counted as set aside", n)
	}
}

func TestFileThatCannotBeRenamedIsReportedAndNotSentAgain(t *testing.T) {
	r, name := newRig(t), strings.Repeat("n", 250)
	r.write(name, "once\n")
	r.expect("once\n", name)
	r.start()
	if r.expect("once\n", name); !strings.Contains(r.agent.Log(), "stays in the spool") {
		t.Errorf("the log says %s", r.agent.Log())
	}
}

func TestFileDeletedInMidRead(t *testing.T) {
	for _, crash := range []bool{false, true} {
		r, text := newRig(t, "SETTLE_TIME=0s"), Numbered("a", 0, 20_000)
		r.write("a", text)
		r.Pass(longWhile)
		r.Fill()
		r.Commit()
		Must(t, os.Remove(r.path("a")))
		if !crash {
			r.expect(text)
			continue
		}
		sent := Numbered("a", 0, len(r.Events))
		r.start()
		if r.expect(sent); !strings.Contains(r.agent.Log(), fmt.Sprintf("bytes %d to %d of %s are lost", len(sent), len(text), r.path("a"))) {
			t.Errorf("the log says %s", r.agent.Log())
		}
	}
}

func TestAnyDropsAndCrashesSendEachFileOnceInOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		dir, err := os.MkdirTemp("", "spool")
		Must(t, err)
		defer os.RemoveAll(dir)
		mode := rapid.SampledFrom([]string{"rename", remove, keep}).Draw(t, "on complete")
		r := rigIn(t, dir, "SETTLE_TIME=0s", "ON_COMPLETE="+mode)
		defer func() { r.spooler.closeCurrent() }()
		want, files := "", 0
		t.Repeat(map[string]func(*rapid.T){
			"drop": func(t *rapid.T) {
				name := rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "name")
				if _, err := os.Stat(r.path(name)); err == nil {
					name += fmt.Sprint(files)
				}
				text := Numbered("same", 0, rapid.SampledFrom([]int{0, 1, 300, 7000}).Draw(t, "lines"))
				if want, files = want+text, files+1; rapid.Bool().Draw(t, "gzip") {
					text = Gzip(text)
				}
				r.write(name, text)
			},
			"look":     func(*rapid.T) { r.Pass(longWhile) },
			"fill":     func(*rapid.T) { r.Fill() },
			"commit":   func(*rapid.T) { r.Commit(); r.Pass(0) },
			"rollback": func(*rapid.T) { r.Rollback() },
			"doubt":    func(*rapid.T) { r.CommitUnseen(); r.Rollback() },
			"crash":    func(*rapid.T) { r.start() },
		})
		r.Drain(longWhile)
		Same(t, r.Bodies(), want)
		waiting := slices.DeleteFunc(r.names(), func(name string) bool { return strings.HasSuffix(name, ".COMPLETED") })
		if mode != keep && len(waiting)+len(r.State.Files) > 0 {
			t.Fatalf("files %q and positions %v are left", waiting, r.State.Files)
		}
	})
}

func TestSingleRunEndsOnceItsFilesAreFinished(t *testing.T) {
	b, dir, settings := NewBroker(t), t.TempDir(), &Settings{}
	Append(t, dir+"/a", Numbered("a", 0, 50_000))
	Append(t, dir+"/b.gz", "\x1f\x8bdamaged")
	a := NewAgent(t, settings, b.ListenAddrs(), "DIR="+dir, "SETTLE_TIME=50ms", "POLL_INTERVAL=20ms")
	a.Once = true
	if err := a.Start(t, settings).Wait(); err == nil || !strings.Contains(err.Error(), "b.gz cannot be read") {
		t.Errorf("the run gave %v", err)
	}
	Same(t, b.Await(t, "a 49999"), Numbered("a", 0, 50_000))
	if names := (&rig{t: t, dir: dir}).names(); !slices.Equal(names, []string{"a.COMPLETED", "b.gz.FAILED"}) {
		t.Errorf("the directory holds %q", names)
	}
}

func TestProbeNamesAMissingDirectory(t *testing.T) {
	dir, settings := t.TempDir(), &Settings{}
	for path, want := range map[string]config.Level{dir: config.OK, dir + "/missing": config.Fail} {
		NewAgent(t, settings, nil, "DIR="+path)
		if got := settings.Probe(); len(got) != 1 || got[0].Level != want {
			t.Errorf("%s: %+v", path, got)
		}
	}
}

// Appending looks just like a new file that has the deleted one's name, inode and beginning.
func TestLongerFileInPlaceOfADeletedOneIsSentWhole(t *testing.T) {
	r := newRig(t, "SETTLE_TIME=0s", "ON_COMPLETE=delete")
	r.write("a", "header\n")
	r.Pass(longWhile)
	r.Fill()
	r.CommitUnseen()
	r.write("a", "row\n")
	r.start()
	r.expect("header\nheader\nrow\n")
}

func TestPresetsJoinTraces(t *testing.T) {
	t.Parallel()
	r := newRig(t, "MULTILINE_PRESETS=java")
	want := []string{"one", "two\njava.io.IOException\n\tat A.b(A.java:1)", "three"}
	r.write("a.log", strings.Join(want, "\n"))
	if r.Drain(longWhile); !slices.Equal(r.Bodies(), want) {
		t.Errorf("got %q", r.Bodies())
	}
}
