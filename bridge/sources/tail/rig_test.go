package tail

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	. "sluice/bridge/sources/internal/filetest"
)

// A step of the clock that is longer than any pause between scans, and than the waits for a quiet file.
const longWhile = time.Minute

// rig is a follower of one directory, driven by hand. No notifications reach it.
type rig struct {
	*Stepper
	t         T
	dir       string
	variables []string
	agent     *Agent
	follower  *follower
	tune      func(*Agent) // if set, changes each process before its source is made
	written   time.Time    // the file system's clock
}

func newRig(t *testing.T, glob string, variables ...string) *rig {
	r := rigIn(t, t.TempDir(), glob, variables...)
	t.Cleanup(r.close)
	return r
}

func rigIn(t T, dir, glob string, variables ...string) *rig {
	r := &rig{Stepper: NewStepper(), t: t, dir: dir, variables: append(variables, "PATHS="+filepath.Join(dir, glob))}
	r.written = r.Now.Add(time.Hour)
	return r
}

func (r *rig) close() {
	if r.follower != nil {
		r.follower.closeAll()
	}
}

// start runs a new process in place of the last.
func (r *rig) start() {
	r.close()
	settings := &Settings{}
	r.agent = NewAgent(r.t, settings, nil, r.variables...)
	if r.tune != nil {
		r.tune(r.agent)
	}
	r.follower = newFollower(settings, r.agent.Runtime)
	r.follower.elapsed = func(time.Time) time.Duration { return time.Millisecond } // so that a seed repeats a run
	r.Use(r.follower, r.agent, &settings.Common, r.follower.reader.Space())
}

// run starts a process, and sends all that there is.
func (r *rig) run() {
	r.start()
	r.Drain(longWhile)
}

func (r *rig) path(name string) string { return filepath.Join(r.dir, name) }

// touch gives each write a time of its own, which a real clock is too coarse for in a test.
func (r *rig) touch(name string) {
	if r.written.Before(r.Now) {
		r.written = r.Now
	}
	r.written = r.written.Add(10 * time.Millisecond)
	Must(r.t, os.Chtimes(r.path(name), r.written, r.written))
}

func (r *rig) write(name, text string) {
	Append(r.t, r.path(name), text)
	r.touch(name)
}

func (r *rig) read(name string) string {
	data, err := os.ReadFile(r.path(name))
	Must(r.t, err)
	return string(data)
}

func (r *rig) rename(from, to string) {
	Must(r.t, os.MkdirAll(filepath.Dir(r.path(to)), 0o755))
	Must(r.t, os.Rename(r.path(from), r.path(to)))
}

// link points the live name at a file, in one step.
func (r *rig) link(target string) {
	Must(r.t, os.Symlink(target, r.path(".link")))
	r.rename(".link", live)
}

// roll does as Log4j does: the archive has a time of its own, and the log is made anew.
func (r *rig) roll(name, archive string) {
	r.write(archive, Gzip(r.read(name)))
	r.remove(name)
	r.write(name, "")
}

// replace renames a new file over an old one, as rsync does.
func (r *rig) replace(name, text string) {
	r.write(".copy", text)
	r.rename(".copy", name)
}

// writeAt writes in place. As through a mapping, the file's time stays as it is.
func (r *rig) writeAt(name string, offset int, text string) {
	info, err := os.Stat(r.path(name))
	Must(r.t, err)
	f, err := os.OpenFile(r.path(name), os.O_WRONLY, 0)
	Must(r.t, err)
	defer f.Close()
	_, err = f.WriteAt([]byte(text), int64(offset))
	Must(r.t, err)
	Must(r.t, os.Chtimes(r.path(name), info.ModTime(), info.ModTime()))
}

func (r *rig) resize(name string, size int) {
	Must(r.t, os.Truncate(r.path(name), int64(size)))
	r.touch(name)
}

// reported checks the discrepancies that the present process has counted.
func (r *rig) reported(want string) {
	r.t.Helper()
	if got := r.agent.Discrepancies(); got != want {
		r.t.Fatalf("the discrepancies are %q, and should be %q; the log says: %s", got, want, r.agent.Log())
	}
}

func (r *rig) remove(name string) { Must(r.t, os.Remove(r.path(name))) }

func (r *rig) truncateLive() { r.resize(live, 0) }

// pack writes name.gz as gzip does, with the time of the original, which it leaves.
func (r *rig) pack(name string) {
	info, err := os.Stat(r.path(name))
	Must(r.t, err)
	Must(r.t, os.WriteFile(r.path(name+".gz"), []byte(Gzip(r.read(name))), 0o644))
	Must(r.t, os.Chtimes(r.path(name+".gz"), info.ModTime(), info.ModTime()))
}

func (r *rig) compress(name string) {
	r.pack(name)
	r.remove(name)
}

// expect sends all that there is, and checks everything that has been sent so far.
func (r *rig) expect(text string) {
	r.t.Helper()
	r.Drain(longWhile)
	Same(r.t, r.Bodies(), text)
}
