package tail

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	. "sluice/bridge/sources/internal/filetest"
)

// node is a container under a kubelet, and the model: the events that each of its streams has begun to write.
type node struct {
	*world
	runtime   func(at time.Time, stream, tag, text string) string
	presets   bool
	linked    bool // the agent follows the links in containers/
	restarts  int
	clock     time.Time
	unwritten [2][]part
	events    map[string][]string // by run and stream, each as "time body"
	count     int
	torn      string // the rest of a line of which the runtime has written the start
}

// part is a line of the log, or with begins the first one of that event.
type part struct{ tag, text, begins string }

var streamNames = [2]string{"stdout", "stderr"}

func (n *node) log() string { return fmt.Sprint(podDir, n.restarts, ".log") }

// followed returns the name under which the agent knows the log.
func (n *node) followed() string {
	if n.linked {
		return fmt.Sprintf("containers/web-5d9_shop_app-%064x.log", n.restarts+0xabc)
	}
	return n.log()
}

// begin makes the log of the container's present run.
func (n *node) begin() {
	if n.write(n.log(), ""); n.linked {
		Must(n.t, os.MkdirAll(n.path("containers"), 0o755))
		Must(n.t, os.Symlink(n.path(n.log()), n.path(n.followed())))
	}
}

// drawEvent returns the lines of the log for a new event.
func (n *node) drawEvent(t *rapid.T) (parts []part) {
	n.count++
	body := fmt.Sprintf("event %d of %d.log ", n.count, n.restarts) + strings.Repeat("é", rapid.SampledFrom([]int{0, 0, 20, 600, 1500}).Draw(t, "length"))
	if n.presets {
		body += rapid.SampledFrom([]string{
			"", "", "\na.BException: x\n\tat a.B.c(B.java:1)\nCaused by: a.CError\n\t... 1 more",
			"\nTraceback (most recent call last):\n  File \"a\", line 1\nKeyError: 1", "\ngoroutine 1 [running]:\nmain.main()\n\ta.go:1\n\ngoroutine 2 [select]:",
		}).Draw(t, "trace")
	}
	for line := range strings.SplitSeq(body, "\n") {
		rest := []rune(line)
		for range rapid.SampledFrom([]int{0, 0, 1, 3}).Draw(t, "cuts") {
			cut := rapid.IntRange(0, len(rest)).Draw(t, "cut")
			parts, rest = append(parts, part{tag: "P", text: string(rest[:cut])}), rest[cut:]
		}
		parts = append(parts, part{tag: "F", text: string(rest)})
	}
	parts[0].begins = body
	return parts
}

// next returns a stream's next line of the log.
func (n *node) next(stream int) string {
	p := n.unwritten[stream][0]
	n.unwritten[stream], n.clock = n.unwritten[stream][1:], n.clock.Add(time.Millisecond)
	if key := filepath.Base(n.followed()) + " " + streamNames[stream]; p.begins != "" {
		n.events[key] = append(n.events[key], fmt.Sprint(n.clock.UnixMilli(), " ", p.begins))
	}
	return n.runtime(n.clock, streamNames[stream], p.tag, p.text)
}

func (n *node) put(text string, held int) {
	text = n.torn + text
	n.write(n.log(), text[:len(text)-held])
	n.torn = text[len(text)-held:]
}

func (n *node) print(t *rapid.T) {
	var text strings.Builder
	for range rapid.IntRange(1, 12).Draw(t, "lines") {
		stream := rapid.IntRange(0, 1).Draw(t, "stream")
		if len(n.unwritten[stream]) == 0 {
			n.unwritten[stream] = n.drawEvent(t)
		}
		text.WriteString(n.next(stream))
	}
	if n.burst && len(n.unwritten[0]) == 0 {
		for i := range 7000 {
			body := fmt.Sprint("burst ", i)
			n.unwritten[0] = []part{{"F", body, body}}
			text.WriteString(n.next(0))
		}
		n.burst = false
	}
	n.put(text.String(), rapid.SampledFrom([]int{0, 0, 1, 20}).Draw(t, "bytes held back"))
}

// finish writes the rest of the events that are begun.
func (n *node) finish() {
	text := ""
	for stream := range n.unwritten {
		for len(n.unwritten[stream]) > 0 {
			text += n.next(stream)
		}
	}
	n.put(text, 0)
}

// rotate takes the kubelet's steps: delete the oldest rotation, compress the last one, rename the log, reopen it.
func (n *node) rotate(t *rapid.T) {
	n.print(t)
	n.put("", 0)
	if len(n.rotated) > 2 && !n.down {
		if n.Drain(time.Second); n.isSent(n.rotated[0]) {
			n.remove(n.rotated[0])
			n.rotated = n.rotated[1:]
		}
	}
	if last := len(n.rotated) - 1; last >= 0 {
		name := n.rotated[last]
		packed := Gzip(n.read(name))
		cut := rapid.IntRange(0, len(packed)).Draw(t, "packed at first")
		n.write(name+".tmp", packed[:cut])
		n.meanwhile(t)
		n.write(name+".tmp", packed[cut:])
		n.meanwhile(t)
		n.rename(name+".tmp", name+".gz")
		n.meanwhile(t)
		n.remove(name)
		n.rotated[last] += ".gz"
		n.meanwhile(t)
	}
	n.rotations++
	name := n.log() + noon.Add(time.Duration(n.rotations)*time.Minute).Format(".20060102-150405")
	n.rename(n.log(), name)
	n.rotated = append(n.rotated, name)
	n.meanwhile(t)
	if len(n.unwritten[1]) > 0 { // the runtime writes on until it has reopened the log
		n.write(name, n.next(1))
		n.meanwhile(t)
	}
	n.write(n.log(), "")
}

func (n *node) isSent(name string) bool {
	for _, pos := range n.State.Files {
		if pos.Path == n.path(name) {
			return pos.Offset == pos.Size && !pos.Open.Any()
		}
	}
	return false
}

// restart ends the container in the middle of a line, and begins its next run.
func (n *node) restart(*rapid.T) {
	n.finish()
	half := fmt.Sprint("last words of ", n.restarts)
	n.unwritten[0] = []part{{"P", half, half}}
	n.finish()
	n.restarts, n.rotated = n.restarts+1, nil
	n.begin()
}

func (n *node) downtime(t *rapid.T) {
	n.checkLog()
	n.close()
	n.down = true
	for range rapid.IntRange(1, 3).Draw(t, "rotations") {
		n.rotate(t)
	}
	n.down = false
	n.start()
}

// check sends all that there is, puts split events together, and compares each stream with the model.
func (n *node) check() {
	n.Drain(longWhile)
	n.Drain(multilineWait)
	got := map[string][]string{}
	open := map[string]bool{}
	for _, e := range n.Events {
		key, split := parseName(headerOf(e, "file")).live+" "+headerOf(e, "stream"), headerOf(e, "split")
		prefix := headerOf(e, "timestamp") + " "
		if last := len(got[key]) - 1; open[key] != (split == "middle" || split == "last") || headerOf(e, "pod") != "web-5d9" ||
			open[key] && !strings.HasPrefix(got[key][last], prefix) {
			n.t.Fatalf("the event %.40q has the headers %s", e.Value, e.Headers)
		} else if open[key] {
			got[key][last] += string(e.Value)
		} else {
			got[key] = append(got[key], prefix+string(e.Value))
		}
		open[key] = split == "first" || split == "middle"
	}
	for key, want := range n.events {
		if !slices.Equal(got[key], want) || open[key] {
			n.t.Fatalf("%s has the events\n%.60q, and should have\n%.60q", key, got[key], want)
		}
	}
	if len(got) != len(n.events) || n.agent.Discrepancies() != "" {
		n.t.Fatalf("%d streams were sent for %d, with the discrepancies %q", len(got), len(n.events), n.agent.Discrepancies())
	}
}

// multilineWait is longer than any case's pauses, so that only the end of a case ends an event by a time-out.
const multilineWait = 1000 * time.Hour

func TestAnyRotationsAndCrashesSendEachContainerEventWholeAndOnce(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		dir, err := os.MkdirTemp("", "tail")
		Must(t, err)
		defer os.RemoveAll(dir)
		n := &node{world: &world{burst: rapid.IntRange(0, 19).Draw(t, "burst") == 15}, runtime: criLine, clock: noon, events: map[string][]string{}}
		if rapid.Bool().Draw(t, "Docker") {
			n.runtime = dockerLine
		}
		variables := []string{
			"FORMAT=container", "BASENAME_HEADER=file", fmt.Sprint("PARTIAL_TIMEOUT=", multilineWait),
			"MAX_OPEN_FILES=" + rapid.SampledFrom([]string{"2", "100"}).Draw(t, "open files"),
		}
		// Where a split cuts a trace, a restart may end its last part early. So a case has traces or splits.
		if n.presets = rapid.Bool().Draw(t, "presets"); n.presets {
			variables = append(variables, "MULTILINE_PRESETS=java,python,go", fmt.Sprint("MULTILINE_TIMEOUT=", multilineWait))
		} else {
			variables = append(variables, "MAX_EVENT_SIZE=1KiB")
		}
		glob := podGlob
		if n.linked = rapid.IntRange(0, 2).Draw(t, "linked") == 2; n.linked {
			glob = "containers/*.log"
		}
		n.rig = rigIn(t, dir, glob, variables...)
		memory := rapid.SampledFrom([]int64{0, 64 << 20}).Draw(t, "memory")
		n.tune = func(a *Agent) { a.Memory = memory }
		defer n.close()
		defer n.describe(t)
		n.begin()
		n.run()
		actions := map[string]func(*rapid.T){
			"print": n.print, "print more": n.print, "read": n.meanwhile, "read more": n.meanwhile, "rotate": n.rotate,
			"send all": func(*rapid.T) { n.Drain(time.Second) }, "restart": n.restart, "downtime": n.downtime,
		}
		// Cases are kept short, since each file slows every later step.
		for _, action := range rapid.SliceOfN(rapid.SampledFrom(slices.Sorted(maps.Keys(actions))), 6, 14).Draw(t, "actions") {
			actions[action](t)
		}
		n.finish()
		n.check()
		n.run()
		n.check()
	})
}
