package tail

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/bridge/config"
	. "sluice/bridge/sources/internal/filetest"
)

const (
	podGlob = "pods/*/*/*.log"
	podDir  = "pods/shop_web-5d9_7c1e/app/"
	podLog  = podDir + "0.log"
)

var noon = time.Date(2026, 1, 31, 12, 0, 0, 0, time.UTC)

func criLine(at time.Time, stream, tag, text string) string {
	return fmt.Sprintf("%s %s %s %s\n", at.Format(time.RFC3339Nano), stream, tag, text)
}

func dockerLine(at time.Time, stream, tag, text string) string {
	if tag == "F" {
		text += "\n"
	}
	log, _ := json.Marshal(text)
	return fmt.Sprintf(`{"log":%s,"stream":%q,"time":%q}`+"\n", log, stream, at.Format(time.RFC3339Nano))
}

// format turns lines like "out P text" into a runtime's, a millisecond apart. It leaves other lines as they are.
func format(runtime func(time.Time, string, string, string) string, lines ...string) (text string) {
	for i, line := range lines {
		if parts := strings.SplitN(line, " ", 3); parts[0] == "out" || parts[0] == "err" {
			text += runtime(noon.Add(time.Duration(i)*time.Millisecond), "std"+parts[0], parts[1], parts[2])
		} else {
			text += line + "\n"
		}
	}
	return text
}

func cri(lines ...string) string { return format(criLine, lines...) }

func headerOf(r kgo.Record, key string) string {
	if i := slices.IndexFunc(r.Headers, func(h kgo.RecordHeader) bool { return h.Key == key }); i >= 0 {
		return string(r.Headers[i].Value)
	}
	return ""
}

func podRig(t *testing.T, text string, variables ...string) *rig {
	t.Parallel()
	r := newRig(t, podGlob, append(variables, "FORMAT=container")...)
	r.write(podLog, text)
	r.start()
	return r
}

// sent lets three steps of time pass, and checks all events so far, each as "stream body" or "stream/part body".
func (r *rig) sent(step time.Duration, want ...string) {
	r.t.Helper()
	r.Drain(step)
	var got []string
	for _, e := range r.Events {
		label := strings.TrimSuffix(strings.TrimPrefix(headerOf(e, "stream"), "std")+"/"+headerOf(e, "split"), "/")
		got = append(got, label+" "+string(e.Value))
	}
	if !slices.Equal(got, want) {
		r.t.Fatalf("the events are\n%.90q, and should be\n%.90q; the log says: %s", got, want, r.agent.Log())
	}
}

func (r *rig) counted(metric string, want float64) {
	r.t.Helper()
	if got := r.agent.Metric(r.t, metric); got != want {
		r.t.Fatalf("%s is %v, and should be %v", metric, got, want)
	}
}

func TestContainerEvents(t *testing.T) {
	presets, start, k := "MULTILINE_PRESETS=java,python,go", `MULTILINE_START=^\[`, strings.Repeat("k", 1024)
	for name, c := range map[string]struct{ variables, lines, want []string }{
		"whole lines": {nil, []string{"out F a b", "err F ", "out F <\"é\">\t\\\r"}, []string{"out a b", "err ", "out <\"é\">\t\\"}},
		"interleaved partial lines": {
			nil, []string{"out P 4111 ", "err P x", "out P ", "out P 1111", "err F y", "out F "}, []string{"err xy", "out 4111 1111"},
		},
		"a CRLF in two parts":      {nil, []string{"out P a\r", "out F "}, []string{"out a"}},
		"a line in neither format": {nil, []string{"out P a", "oops", `{"msg":1}`, "out F b"}, []string{" oops", ` {"msg":1}`, "out ab"}},
		"a hole":                   {nil, []string{"out P a", "torn" + strings.Repeat("\x00", 5000), "out F b"}, []string{" torn", " ", "out ab"}},
		"a trace for each stream": {
			[]string{presets},
			[]string{"err F failed", "out F GET /", "err F java.io.IOException: x", "out F GET /a", "err P \ta", "err F t A.b(A.java:1)", "err F next", "out F end"},
			[]string{"out GET /", "err failed\njava.io.IOException: x\n\tat A.b(A.java:1)", "out GET /a", "out end", "err next"},
		},
		"a start pattern joins only after a match": {
			[]string{start}, []string{"out F a", "out F b", "out F [1]", "err F c", "out F d", "out F [2]"}, []string{"out a", "out b", "err c", "out [1]\nd", "out [2]"},
		},
		"a start pattern and presets": {
			[]string{start, presets}, []string{"out F a", "out F \tat A.b(c)", "out F [1]", "out F d"}, []string{"out a\n\tat A.b(c)", "out [1]\nd"},
		},
		"too many lines":         {[]string{start, "MULTILINE_MAX_LINES=2"}, []string{"out F [1]", "out F a", "out F b"}, []string{"out [1]\na", "out b"}},
		"just at the size limit": {[]string{"MAX_EVENT_SIZE=1KiB"}, []string{"out P " + k, "out F \r"}, []string{"out " + k}},
		"over the size limit": {
			[]string{"MAX_EVENT_SIZE=1KiB"}, []string{"out P " + k[1:], "err F e", "out P é" + k, "out F z"},
			[]string{"err e", "out/first " + k[1:], "out/middle é" + k[2:], "out/last kkz"},
		},
	} {
		for runtime, line := range map[string]func(time.Time, string, string, string) string{"CRI": criLine, "Docker": dockerLine} {
			t.Run(name+"/"+runtime, func(t *testing.T) {
				podRig(t, format(line, c.lines...), c.variables...).sent(time.Second, c.want...)
			})
		}
	}
}

func TestContainerHeaders(t *testing.T) {
	r := podRig(t, "\xef\xbb\xbf"+cri("out F a", "err P b", "odd", "err F c"), "BASENAME_HEADER=file", "OFFSET_HEADER=offset")
	r.Drain(time.Second)
	var got []string
	for _, e := range r.Events {
		got = append(got, fmt.Sprintf("%s", e.Headers))
	}
	const pod = "[{file 0.log} {namespace shop} {pod web-5d9} {container app} "
	Same(t, got, pod+"{stream stdout} {timestamp 1769860800000} {offset 3}]\n"+pod+"{offset 71}]\n"+
		pod+"{stream stderr} {timestamp 1769860800001} {offset 35}]\n")
	r.counted("unparsed_lines_total", 1)
}

func TestLinesThatContinueNothingAreNotGlued(t *testing.T) {
	var lines []string
	for i := range 2500 {
		lines = append(lines, fmt.Sprintf(`out F 10.0.0.1 - - [31/Jan/2026:12:00:00 +0000] "GET /%d HTTP/1.1" 200 5`, i))
	}
	r := podRig(t, cri(lines...), `MULTILINE_START=^\d{4}-`, "MULTILINE_PRESETS=java,python,go")
	if r.Drain(time.Second); len(r.Events) != len(lines) {
		t.Fatalf("%d lines became %d events", len(lines), len(r.Events))
	}
}

func TestLineAfterAPauseBeginsAnEventInABacklogToo(t *testing.T) {
	text := cri("err F started") + criLine(noon.Add(time.Minute), "stderr", "F", "java.lang.Error")
	podRig(t, text, "MULTILINE_PRESETS=java").sent(time.Second, "err started", "err java.lang.Error")
}

func TestLineLongerThanOneReadIsSplitUnderItsStream(t *testing.T) {
	part := strings.Repeat("x", 200<<10)
	r := podRig(t, cri("out P a", "err F "+part+part+"end", "out P b", part+part), "MAX_EVENT_SIZE=200KiB")
	r.Fill()
	r.Commit()
	r.start()
	want := []string{"err/first " + part, "err/middle " + part, "err/last end", "/first " + part, "/last " + part}
	r.sent(time.Second, want...)
	r.write(podLog, cri("out F c"))
	r.start()
	r.sent(time.Second, append(want, "out abc")...)
}

func TestPartialLineWaitsThroughRotationsAndRestarts(t *testing.T) {
	r := podRig(t, cri("err P 4111 1111 ", "out F 1"))
	want := []string{"out 1"}
	for i := range 3 {
		r.sent(20*time.Second, want...)
		rotated := fmt.Sprint(podLog, ".20260131-12000", i)
		r.rename(podLog, rotated)
		r.roll(rotated, rotated+".gz")
		r.remove(rotated)
		r.write(podLog, cri("err P 11", fmt.Sprint("out F ", i+2)))
		want = append(want, fmt.Sprint("out ", i+2))
		r.start()
	}
	r.write(podLog, cri("err F 11"))
	r.sent(time.Second, append(want, "err 4111 1111 11111111")...)
	r.reported("")
}

func TestLastWriteToARotatedFileComesFirst(t *testing.T) {
	r := podRig(t, cri("out F a"))
	r.sent(time.Second, "out a")
	r.rename(podLog, podLog+".20260131-120000")
	r.write(podLog, cri("out F c"))
	r.Pass(time.Second)
	r.Fill()
	r.write(podLog+".20260131-120000", cri("out P b"))
	r.sent(100*time.Millisecond, "out a", "out bc")
}

func TestHalfLineOfAContainerThatIsGoneIsSent(t *testing.T) {
	for name, c := range map[string]struct {
		end  func(r *rig)
		step time.Duration
	}{
		"it is restarted":                          {func(r *rig) { r.write(podDir+"1.log", "") }, 5 * time.Second},
		"its pod is deleted":                       {func(r *rig) { r.remove(podLog) }, 5 * time.Second},
		"nothing tells":                            {func(*rig) {}, 2 * time.Minute},
		"the agent stops after its pod is deleted": {func(r *rig) { r.remove(podLog); r.follower.Stop() }, 0},
		"the run is a single one":                  {func(r *rig) { r.tune = func(a *Agent) { a.Once = true }; r.start() }, 0},
	} {
		t.Run(name, func(t *testing.T) {
			r := podRig(t, cri("out P half", "err F a")+strings.TrimSuffix(cri("err F torn"), "\n"))
			r.sent(20*time.Second, "err a")
			c.end(r)
			r.sent(c.step, "err a", "err torn", "out half")
			r.counted("unfinished_lines_total", 1)
			if p := r.follower.Progress(); p.AtRisk != 0 || p.Backlog != 0 || p.Finished != r.agent.Once {
				t.Fatalf("the progress is %+v", p)
			}
			r.start()
			r.sent(time.Hour, "err a", "err torn", "out half")
		})
	}
}

func TestOpenLineInAFileThatGoesWhileTheAgentIsDownIsReported(t *testing.T) {
	r := podRig(t, cri("out P half"))
	r.sent(time.Second)
	r.close()
	r.remove(podLog)
	r.start()
	r.sent(time.Second)
	r.reported("bytes_lost=1 file_gone=1")
}

func TestWatermarkWaitsForAnOpenEventButNotForEver(t *testing.T) {
	r := podRig(t, cri("out P ."))
	began := r.Now
	for minute := 1; minute <= 7; minute++ {
		r.write(podLog, cri("out P ."))
		r.sent(20 * time.Second)
		if passed := !r.follower.Progress().Watermark.Before(began); passed != (minute > 5) {
			t.Fatalf("after %d minutes the watermark is at %v", minute, r.follower.watermark)
		}
	}
}

func TestOpenEventsKeepWithinTheirMemory(t *testing.T) {
	r, half := podRig(t, ""), strings.Repeat("x", 100<<10)
	r.tune = func(a *Agent) { a.Memory = joinerShare * 300 << 10 }
	r.start()
	var want []string
	for _, tag := range []string{"P", "F"} {
		for i := range 10 {
			r.write(fmt.Sprintf("pods/a_b_%d/c/0.log", i), cri("out "+tag+" "+half))
			if tag == "F" {
				want = append(want, "out "+half+half)
			}
		}
		r.sent(time.Second, want...)
		if kept := r.follower.joinerMemory; kept > 300<<10 || kept == 0 && tag == "P" {
			t.Fatalf("the joiners keep %d bytes", kept)
		}
	}
}

func TestRotationFromBeforeTheFirstStartIsNotSentOnceItIsCompressed(t *testing.T) {
	const old = podLog + ".20260131-120000"
	r := podRig(t, cri("out F new"))
	Append(t, r.path(old), criLine(r.Now.Add(-time.Hour), "stdout", "F", "old"))
	Must(t, os.Chtimes(r.path(old), r.Now.Add(-time.Hour), r.Now.Add(-time.Hour)))
	r.sent(time.Second, "out new")
	r.write(old+".gz", Gzip(r.read(old)))
	r.remove(old)
	r.sent(time.Second, "out new")
	r.rename(podLog, podLog+".20260131-130000")
	r.start()
	r.sent(time.Second, "out new")
}

// A scan that comes in the middle of a rotation finds the log's file under neither name.
func TestRotationFromBeforeTheFirstStartIsNotSentWhileTheLogIsOutOfSight(t *testing.T) {
	const old = podLog + ".20260131-120000"
	r := podRig(t, cri("out F new"))
	r.sent(time.Second, "out new")
	r.write(old+".gz", Gzip(criLine(r.Now.Add(-time.Hour), "stdout", "F", "old")))
	r.remove(podLog)
	r.sent(time.Second, "out new")
}

func TestPlainFormatGoesOnBeforeAnOpenLine(t *testing.T) {
	sent, open := cri("out F "+longHeader[:1400]), cri("err P a", "out F b")
	r := podRig(t, sent+open)
	r.Drain(time.Second)
	r.Events, r.variables = nil, append(r.variables, "FORMAT=lines")
	r.start()
	r.expect(open)
}

func TestContainerSettings(t *testing.T) {
	for variables, want := range map[string]string{
		"FORMAT=container CHARSET=gbk":                     "SLUICE_X_CHARSET",
		"MULTILINE_PRESETS=java,ruby":                      `"ruby" is not a preset`,
		"PARTIAL_TIMEOUT=1m":                               "does nothing without SLUICE_X_FORMAT=container",
		"MULTILINE_PRESETS=go MULTILINE_START=a":           "does nothing with SLUICE_X_MULTILINE_START",
		"MULTILINE_PRESETS=Go,JAVA, MULTILINE_TIMEOUT=10s": "[] <nil>",
	} {
		warnings, err := Configure(&Settings{}, append(strings.Fields(variables), "TOPIC=t", "PATHS=/a")...)
		if got := fmt.Sprint([]config.Problem(warnings), err); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", variables, got, want)
		}
	}
}
