package tail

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

	"sluice/bridge/sources/internal/cursor"
	. "sluice/bridge/sources/internal/filetest"
)

// scheme is one way to name and keep a log's files.
type scheme struct {
	name    string
	file    string             // where the writer writes; the live name is a link to it, if they differ
	archive func(n int) string // the name of the nth rotation, or with shifts of the nth youngest
	shifts  bool
	moves   bool // the writer begins a file under each archive name, and moves the link there
	foreign bool // no glob and no usual name leads to the rotations
}

func numbered(pattern string) func(int) string {
	return func(n int) string { return fmt.Sprintf(pattern, n) }
}

var schemes = []scheme{
	{name: "numbered", file: live, archive: numbered(live + ".%d"), shifts: true},
	{name: "olddir", file: live, archive: numbered("old/" + live + ".%d"), shifts: true, foreign: true},
	{name: "indexed", file: live, archive: numbered("app_%d.log"), foreign: true},
	{name: "months", file: live, foreign: true, archive: func(n int) string { return fmt.Sprintf("2026-%02d/app-%02d-01-2026-%d.log", n/3+1, n/3+1, n%3) }},
	{name: "elsewhere", file: live, archive: numbered("far/away/%d-app.log"), foreign: true},
	{name: "link", file: "pod/0.log", archive: numbered("pod/0.log.%d"), shifts: true, foreign: true},
	{name: "moving link", archive: func(n int) string { return fmt.Sprintf("app.h1.INFO.%d.%d", n, 7919*n%1000) }, moves: true, foreign: true},
}

// world is a log with its rotations, and the model: the text that was ever written to it.
type world struct {
	*rig
	scheme
	text      string
	lines     int
	header    string   // begins every file
	content   string   // of the live file, without padding
	rest      string   // of a line that is half written
	rotated   []string // newest first
	rotations int
	region    int  // how much the writer preallocates at a time
	allocated int  // the size of the live file, with a region
	burst     bool // once, more lines come than a batch takes
	down      bool // no agent runs
	copied    bool // the live file has been replaced by a copy

	// A file that is truncated, refilled and read between two scans passes for the old
	// one if it begins with all that was read of that. Its lines then overtake the copy's.
	unscanned func() bool
	overtaken bool
}

const live = "app.log"

// The reader may run, fail or crash between any two steps of a rotation.
func (w *world) meanwhile(t *rapid.T) {
	if w.down {
		return
	}
	for range rapid.IntRange(0, 3).Draw(t, "steps") {
		switch rapid.SampledFrom([]string{"look", "wait", "fill", "fill", "commit", "commit", "rollback", "doubt", "crash"}).Draw(t, "step") {
		case "look":
			w.Pass(time.Second)
		case "wait":
			w.Pass(longWhile)
		case "fill":
			w.overtaken = w.overtaken || w.unscanned != nil && w.unscanned()
			w.Fill()
		case "commit":
			w.Commit()
		case "rollback":
			w.Rollback()
		case "doubt":
			w.CommitUnseen()
			w.Rollback()
		case "crash":
			w.checkLog()
			w.start()
		}
	}
}

// put adds text to the live file.
func (w *world) put(text string) {
	if w.region == 0 {
		w.write(w.file, text)
	} else {
		if size := len(w.content) + len(text); size+leastPadding > w.allocated {
			w.allocated = size + w.region
			w.resize(w.file, w.allocated)
		}
		w.writeAt(w.file, len(w.content), text)
	}
	w.content += text
}

// leastPadding is what a preallocating writer leaves free.
const leastPadding = 16

// more returns the next text that the writer writes.
func (w *world) more(count, held int) string {
	text := Numbered("line", w.lines, w.lines+count)
	if w.content == "" {
		text = w.header + text
	}
	w.text, w.lines = w.text+text, w.lines+count
	text, w.rest = w.rest+text[:len(text)-held], text[len(text)-held:]
	return text
}

func (w *world) drawMore(t *rapid.T) string {
	count := rapid.SampledFrom([]int{1, 2, 30, 300}).Draw(t, "lines")
	if count == 300 && w.burst {
		count, w.burst = 7000, false
	}
	return w.more(count, rapid.IntRange(0, 3).Draw(t, "bytes held back"))
}

func (w *world) append(t *rapid.T) { w.put(w.drawMore(t)) }

// copyOver renames a longer copy over the live file.
func (w *world) copyOver(t *rapid.T) {
	if w.region > 0 || w.moves {
		t.Skip("this writer keeps its file")
	}
	w.content += w.drawMore(t)
	w.replace(w.file, w.content)
	w.copied = true
}

// litter writes a file of another log, which has the same header and a similar name.
func (w *world) litter(t *rapid.T) {
	name := rapid.SampledFrom([]string{"other.log", "app2.log", "old/other.log.1", "app2_1.log.gz", "pod/1.log", "pod/1.log.1", "app.h2.INFO.3.4"}).Draw(t, "name")
	text := "foreign\n"
	if _, generation := w.identityOf(w.file); generation != 0 || w.header != longHeader {
		text = w.header + text // else it would pass for a deleted file whose inode number it gets
	}
	if name != unpacked(name) {
		text = Gzip(text)
	}
	w.replace(name, text)
}

// finish ends the live file, and returns the name of its rotation, for which it has made room.
func (w *world) finish(t *rapid.T) string {
	if w.content == "" {
		t.Skip("the log is empty")
	}
	if w.rest != "" {
		w.put(w.rest)
	}
	if w.region > 0 {
		w.resize(w.file, len(w.content))
	}
	w.seeCopy()
	w.rotations++
	name := w.archive(w.rotations)
	if w.shifts {
		for i, old := range slices.Backward(w.rotated) {
			w.rotated[i] = w.archive(i+2) + strings.TrimPrefix(old, unpacked(old))
			w.rename(old, w.rotated[i])
		}
		name = w.archive(1)
	}
	w.rotated = slices.Insert(w.rotated, 0, name)
	w.content, w.rest, w.allocated = "", "", 0
	w.meanwhile(t)
	return name
}

func (w *world) rotate(t *rapid.T) {
	name := w.finish(t)
	if w.moves {
		w.file = w.archive(w.rotations + 1)
		w.write(w.file, "")
		w.meanwhile(t)
		w.link(w.file)
		return
	}
	w.rename(w.file, name)
	w.meanwhile(t)
	w.write(w.file, "")
}

func (w *world) copyAndTruncate(t *rapid.T) {
	if w.moves {
		t.Skip("this writer keeps its files")
	}
	name := w.finish(t)
	text := w.read(w.file)
	cut := rapid.IntRange(0, len(text)).Draw(t, "copied at first")
	for _, part := range []string{text[:cut], text[cut:]} {
		w.write(name, part)
		w.meanwhile(t)
	}
	w.resize(w.file, 0)
	follower, scans, lines := w.follower, w.follower.scans, w.lines
	w.unscanned = func() bool { return w.follower == follower && follower.scans == scans && w.lines > lines }
}

// downtime rotates the log a few times while no agent runs.
func (w *world) downtime(t *rapid.T) {
	w.seeCopy()
	w.checkLog()
	w.close()
	w.down = true
	for range rapid.IntRange(1, 3).Draw(t, "rotations") {
		if w.append(t); !w.moves && rapid.Bool().Draw(t, "by copying") {
			w.copyAndTruncate(t)
		} else {
			w.rotate(t)
		}
		if rapid.Bool().Draw(t, "compressed") {
			w.compress(t)
		}
	}
	w.down = false
	w.start()
}

// seeCopy lets the agent see a copy under the live name, since nothing else ties that to its original.
func (w *world) seeCopy() {
	if w.copied {
		w.Drain(time.Second)
	}
	w.copied = false
}

// check sends all that there is, and compares it with the model.
func (w *world) check() {
	w.Drain(longWhile)
	got, want := w.Bodies(), slices.Collect(strings.Lines(w.text))
	if w.overtaken {
		slices.Sort(got)
		slices.Sort(want)
	}
	Same(w.t, got, strings.Join(want, ""))
	w.checkLog()
}

func (w *world) checkLog() {
	if strings.Contains(w.agent.Log(), "are lost") && !w.overtaken {
		w.t.Fatalf("a loss was reported")
	}
}

func (w *world) compress(t *rapid.T) {
	i := slices.IndexFunc(w.rotated, func(name string) bool { return !strings.HasSuffix(name, ".gz") })
	if i < 0 {
		t.Skip("nothing is left to compress")
	}
	name := w.rotated[i]
	packed := Gzip(w.read(name))
	w.write(name+".gz", packed[:rapid.IntRange(0, len(packed)).Draw(t, "packed at first")])
	w.meanwhile(t)
	w.pack(name)
	w.meanwhile(t)
	w.remove(name)
	w.rotated[i] += ".gz"
}

// expire deletes the oldest rotation, or empties the log, once that loses nothing.
func (w *world) expire(t *rapid.T) {
	w.Drain(longWhile)
	// Without a rotation to go by, foreign names are not known.
	if last := len(w.rotated) - 1; last > 0 || last == 0 && !w.foreign {
		w.remove(w.rotated[last])
		w.rotated = w.rotated[:last]
	} else if w.rest == "" && !w.moves {
		w.resize(w.file, 0)
		w.content, w.allocated = "", 0
	}
	w.meanwhile(t)
}

// describe logs the files, the positions and the agent's log of a case that has failed.
func (w *world) describe(t *rapid.T) {
	if !t.Failed() {
		return
	}
	Must(t, filepath.Walk(w.dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			t.Logf("file %s %+v", path, cursor.StatOf(info))
		}
		return err
	}))
	for _, pos := range w.State.Files {
		t.Logf("position %+v", pos)
	}
	t.Log(w.agent.Log())
}

func TestAnyRotationsAndCrashesSendEachLineOnceInOrder(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		dir, err := os.MkdirTemp("", "tail")
		Must(t, err)
		defer os.RemoveAll(dir)
		w := &world{
			scheme: schemes[rapid.IntRange(0, len(schemes)-1).Draw(t, "scheme")],
			header: rapid.SampledFrom([]string{"", "time,level\n", longHeader}).Draw(t, "header"),
			region: rapid.SampledFrom([]int{0, 0, 0, 5000}).Draw(t, "preallocated"),
			burst:  rapid.IntRange(0, 9).Draw(t, "burst") == 5,
		}
		t.Logf("the scheme is %s", w.name)
		w.rig = rigIn(t, dir, rapid.SampledFrom([]string{live, live + "*"}).Draw(t, "glob"), "ROTATED_PATHS="+dir+"/far/away",
			"MAX_OPEN_FILES="+rapid.SampledFrom([]string{"2", "100"}).Draw(t, "open files"))
		defer w.close()
		defer w.describe(t)
		if w.moves {
			w.file = w.archive(1)
		}
		if w.write(w.file, ""); w.file != live {
			w.link(w.file)
		}
		w.run()
		if w.foreign { // the first rotation is known by its content alone, so some of that has to be known
			w.put(w.more(2, 0))
			w.Drain(time.Second)
			w.downtime(t)
		}
		t.Repeat(map[string]func(*rapid.T){
			"append": w.append, "append more": w.append, "read": w.meanwhile, "rotate": w.rotate, "copy over": w.copyOver,
			"copy and truncate": w.copyAndTruncate, "compress": w.compress, "expire": w.expire, "litter": w.litter, "downtime": w.downtime,
		})
		w.put(w.rest)
		w.check()
		w.run()
		w.check()
	})
}
