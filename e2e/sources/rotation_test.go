package sources_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/e2e/harness"
	"sluice/offsets/positions"
)

// folder is a log's directory, and an agent that follows some of it.
type folder struct {
	t          *testing.T
	kafka      *harness.Kafka
	dir, topic string
	env        harness.Env
	lines      int
}

func newFolder(t *testing.T, glob string, variables ...string) *folder {
	f := &folder{t: t, kafka: harness.SharedKafka(t), dir: t.TempDir(), topic: harness.Name(t)}
	f.env = source(f.kafka, "tail", f.topic, append(variables, "PATHS", f.path(glob))...).With(harness.Env{"SLUICE_KAFKA_POSITIONS_TOPIC": f.topic + "-positions"})
	f.kafka.CreateTopic(t, f.topic, 1, nil)
	f.kafka.CreateTopic(t, f.topic+"-positions", 1, map[string]*string{"cleanup.policy": new("compact")})
	return f
}

func (f *folder) path(name string) string { return filepath.Join(f.dir, name) }

// place returns the path of a name, whose folder it makes.
func (f *folder) place(name string) string {
	harness.Must(f.t, os.MkdirAll(filepath.Dir(f.path(name)), 0o755))
	return f.path(name)
}

// write appends the log's next lines to a file.
func (f *folder) write(name string, lines int) {
	appendLines(f.t, f.place(name), "app", f.lines, f.lines+lines)
	f.lines += lines
}

func (f *folder) read(name string) []byte {
	content, err := os.ReadFile(f.path(name))
	harness.Must(f.t, err)
	return content
}

func (f *folder) rename(from, to string) { harness.Must(f.t, os.Rename(f.path(from), f.place(to))) }

func (f *folder) link(name, target string) {
	harness.Must(f.t, os.Symlink(target, f.path(".link")))
	f.rename(".link", name)
}

// roll does as Log4j 2 does: it compresses the log into a new file, and deletes it.
func (f *folder) roll(name, archive string) {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err := w.Write(f.read(name))
	harness.Must(f.t, err)
	harness.Must(f.t, w.Close())
	harness.Must(f.t, os.WriteFile(f.place(archive), packed.Bytes(), 0o644))
	harness.Must(f.t, os.Remove(f.path(name)))
}

func (f *folder) ship() { harness.MustRun(f.t, f.env, "run", "--once") }

// wantEachLineOnce also requires the kinds of discrepancy that `status` lists.
func (f *folder) wantEachLineOnce(discrepancies ...string) {
	f.t.Helper()
	f.kafka.AwaitRecords(f.t, f.topic, f.lines)
	harness.Must(f.t, harness.CheckRecords(f.kafka.Read(f.t, f.topic), harness.Want{"app": f.lines}).Err())
	var kinds []string
	found := harness.Discrepancies(f.t, f.env)
	for _, d := range found {
		kinds = append(kinds, d.Kind)
	}
	if slices.Sort(kinds); !slices.Equal(kinds, discrepancies) {
		f.t.Errorf("status lists %v, want %q", found, discrepancies)
	}
}

func TestLogThatRollsWhileTheAgentIsDownIsFound(t *testing.T) {
	t.Parallel()
	for _, archive := range []string{"app_1.log.gz", "app.1.log.gz", "app-03-01-2026-1.log.gz", "2026-03/app-03-01-2026-1.log.gz", "far/away/app-1.log.gz"} {
		t.Run(archive, func(t *testing.T) {
			f := newFolder(t, "app.log")
			f.env["SLUICE_SOURCE_APP_ROTATED_PATHS"] = f.path("far/away")
			f.write("app.log", 100)
			f.ship()
			f.write("app.log", 10)
			f.roll("app.log", archive)
			f.write("app.log", 10)
			f.ship()
			f.wantEachLineOnce()
		})
	}
}

func TestLogrotateIntoAFolderWhileTheAgentIsDown(t *testing.T) {
	t.Parallel()
	harness.Need(t, "logrotate")
	f, conf := newFolder(t, "app.log"), filepath.Join(t.TempDir(), "logrotate.conf")
	harness.Must(t, os.Chmod(f.dir, 0o755))
	harness.Must(t, os.WriteFile(conf, fmt.Appendf(nil, "%q {\nrotate 9\ncreate\ncompress\nolddir old\ncreateolddir\n}\n", f.path("app.log")), 0o644))
	f.write("app.log", 100)
	f.ship()
	for range 2 {
		f.write("app.log", 10)
		if out, err := exec.Command("logrotate", "--force", "--state", conf+".state", conf).CombinedOutput(); err != nil {
			t.Fatalf("logrotate: %v: %s", err, out)
		}
	}
	f.write("app.log", 10)
	f.ship()
	f.wantEachLineOnce()
}

func TestTargetOfALinkIsRenamedWhileTheAgentIsDown(t *testing.T) {
	t.Parallel()
	f := newFolder(t, "containers/*.log")
	f.write("pods/app/0.log", 100)
	f.link("containers/app.log", f.path("pods/app/0.log"))
	f.ship()
	f.write("pods/app/0.log", 10)
	f.rename("pods/app/0.log", "pods/app/0.log.20260301-120000")
	f.write("pods/app/0.log", 10)
	f.ship()
	f.wantEachLineOnce()
}

func TestLinkMovesTwiceWhileTheAgentIsDown(t *testing.T) {
	t.Parallel()
	f := newFolder(t, "app.INFO")
	for i, name := range []string{"app.h1.log.INFO.20260301-100000.900", "app.h1.log.INFO.20260301-110000.17", "app.h1.log.INFO.20260301-120000.4021"} {
		f.write(name, 100)
		if f.link("app.INFO", name); i != 1 {
			f.ship()
		}
	}
	f.wantEachLineOnce()
}

func TestFileThatIsGoneAtTheStartIsReported(t *testing.T) {
	t.Parallel()
	f := newFolder(t, "*.log")
	f.write("app.log", 100)
	f.ship()
	harness.Must(t, os.Remove(f.path("app.log")))
	agent := harness.StartSluice(t, f.env)
	agent.AwaitLog(t, `"level":"warn"`, f.path("app.log")+" is gone")
	if n := agent.Metrics(t).Sum("sluice_source_discrepancies_total", `kind="file_gone"`); n != 1 {
		t.Errorf("%v files are counted as gone", n)
	}
	agent.Terminate(t)
	f.wantEachLineOnce("file_gone")
}

func TestLongerCopyIsRenamedOverTheLog(t *testing.T) {
	t.Parallel()
	f := newFolder(t, "app.log")
	f.write("app.log", 100)
	agent := harness.StartSluice(t, f.env)
	f.kafka.AwaitRecords(t, f.topic, 100)
	harness.Must(t, os.WriteFile(f.path(".app.log.Xy12Zq"), f.read("app.log"), 0o644))
	f.write(".app.log.Xy12Zq", 1)
	f.rename(".app.log.Xy12Zq", "app.log")
	f.kafka.AwaitRecords(t, f.topic, 101)
	agent.Terminate(t)
	f.ship()
	f.wantEachLineOnce("file_replaced")
}

func TestMappedLogIsReadAsItIsFilled(t *testing.T) {
	t.Parallel()
	const size = 4 << 20
	f := newFolder(t, "app.log")
	file, err := os.Create(f.path("app.log"))
	harness.Must(t, err)
	defer file.Close()
	harness.Must(t, file.Truncate(size))
	mapped, err := syscall.Mmap(int(file.Fd()), 0, size, syscall.PROT_WRITE, syscall.MAP_SHARED)
	harness.Must(t, err)
	agent, written := harness.StartSluice(t, f.env), 0
	for f.lines < 40 {
		written += copy(mapped[written:], append(harness.AppendLine(nil, "app", f.lines), '\n'))
		if f.lines++; f.lines%10 == 0 {
			f.kafka.AwaitRecords(t, f.topic, f.lines)
		}
	}
	harness.Must(t, syscall.Munmap(mapped))
	harness.Must(t, file.Truncate(int64(written)))
	agent.Terminate(t)
	f.ship()
	f.wantEachLineOnce()
}

func TestRotationInsideAStackTraceLeavesOneEvent(t *testing.T) {
	t.Parallel()
	f := newFolder(t, "app.log", "MULTILINE_START", `^\S`, "MULTILINE_TIMEOUT", "10s")
	harness.Must(t, os.WriteFile(f.path("app.log"), []byte("INFO one\nERROR two\n\tat a\n"), 0o644))
	agent := harness.StartSluice(t, f.env)
	f.kafka.AwaitRecords(t, f.topic, 1)
	f.rename("app.log", "app.log.1")
	harness.Must(t, os.WriteFile(f.path("app.log"), []byte("\tat b\nINFO three\n"), 0o644))
	f.kafka.AwaitRecords(t, f.topic, 2)
	agent.Terminate(t)
	f.ship()
	var events []string
	for _, r := range f.kafka.AwaitRecords(t, f.topic, 3) {
		events = append(events, string(r.Value))
	}
	if !slices.Equal(events, []string{"INFO one", "ERROR two\n\tat a\n\tat b", "INFO three"}) {
		t.Errorf("the events are %q", events)
	}
}

// No run lasts for the hour that a position outlives its file. In place of that hour, the stored times are moved back.
func TestPositionsOfFilesThatAreGoneAreForgottenAcrossRestarts(t *testing.T) {
	t.Parallel()
	const files = 50_000
	f := newFolder(t, "**/*.log")
	f.write("kept.log", 1)
	for i := range files {
		f.write(fmt.Sprintf("jobs/%d/%d.log", i%100, i), 1)
	}
	load := func() positions.State {
		state, err := positions.Load(harness.Context(t), []kgo.Opt{kgo.SeedBrokers(f.kafka.Addrs...)}, f.topic+"-positions", positions.Owner{Agent: f.topic, Name: "app"})
		harness.Must(t, err)
		return state
	}
	f.ship()
	harness.Must(t, os.RemoveAll(f.path("jobs")))
	f.ship()
	state := load()
	var aged []*kgo.Record
	for id, pos := range state.Files {
		if pos.Gone != 0 {
			pos.Gone -= int64(61 * time.Minute)
			aged = append(aged, state.Place.FileRecord(id, pos))
		}
	}
	if len(aged) != files {
		t.Fatalf("%d of %d positions say that their file is gone", len(aged), len(state.Files))
	}
	f.kafka.Produce(t, state.Place.Topic, aged...)
	f.ship()
	if left := len(load().Files); left != 1 {
		t.Errorf("%d positions are left", left)
	}
}
