package delivery

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"net"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"sluice/bridge/admin"
	"sluice/deployments/local"
	"sluice/e2e/harness"
)

// reloadable is an agent whose settings are in an env file.
type reloadable struct {
	*harness.Sluice
	file string
}

func (a reloadable) save(t *testing.T, settings env) {
	t.Helper()
	var text strings.Builder
	for name, value := range settings {
		fmt.Fprintf(&text, "%s='%s'\n", name, value)
	}
	harness.Must(t, os.WriteFile(a.file+".new", []byte(text.String()), 0o600))
	harness.Must(t, os.Rename(a.file+".new", a.file))
}

// reload saves settings, sends SIGHUP, and waits for one more reload with the result.
func (a reloadable) reload(t *testing.T, settings env, result string) {
	t.Helper()
	count := func() float64 { return a.Metrics(t).Sum("sluice_config_reloads_total", `result="`+result+`"`) }
	before := count()
	a.save(t, settings)
	a.Signal(syscall.SIGHUP)
	harness.Until(t, "a reload is "+result, func() bool { return count() > before })
}

// awaitFlow waits until the running configuration has taken events from each source, and from Kafka.
func (a reloadable) awaitFlow(t *testing.T) {
	t.Helper()
	harness.Eventually(t, func() error { return admin.Probe(t.Context(), a.Env["SLUICE_ADMIN_ADDR"], true) })
	harness.Until(t, "events flow", func() bool {
		m := a.Metrics(t)
		const sent = "sluice_source_events_delivered_total"
		return m.Sum(sent, `source="app"`) > 0 && m.Sum(sent, `source="web"`) > 0 && m.Sum("sluice_sink_events_attempted_total") > 0
	})
}

// repeatUntil calls step over and over in a goroutine of the group, until ctx ends or step fails.
func repeatUntil(ctx context.Context, group *errgroup.Group, step func() error) {
	group.Go(func() error {
		for ; ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
			if err := step(); err != nil {
				return err
			}
		}
		return nil
	})
}

// postLines sends the next lines of the stream web, and returns how many were acknowledged. The caller sends the others again.
func postLines(addr string, from int) int {
	const each = 50
	var body []byte
	for n := from; n < from+each; n++ {
		body = append(harness.AppendLine(body, "web", n), '\n')
	}
	response, err := http.Post("http://"+addr, "text/plain", bytes.NewReader(body))
	if err != nil {
		return 0
	}
	if response.Body.Close(); response.StatusCode != http.StatusOK {
		return 0
	}
	return each
}

func TestReloadsUnderLoadLoseAndRepeatNothing(t *testing.T) {
	t.Parallel()
	const rounds = 3
	f := newFlow(t, 3)
	log, source := f.tail(t)
	log.RotateEvery = 15_000
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	harness.Must(t, err)
	defer taken.Close()
	dir, webAddr := t.TempDir(), local.FreeAddr()
	base := f.sink(source, keepOpen, env{ // so every file is committed by a reload, or by the last stop
		"SLUICE_KAFKA_SESSION_TIMEOUT": "20s",
		"SLUICE_SOURCE_WEB_TYPE":       "http", "SLUICE_SOURCE_WEB_TOPIC": f.name, "SLUICE_SOURCE_WEB_LISTEN": "tcp://" + webAddr,
		"SLUICE_SOURCE_WEB_ACK_TIMEOUT": "2m",
		"SLUICE_SOURCE_CMD_TYPE":        "exec", "SLUICE_SOURCE_CMD_TOPIC": f.name,
		"SLUICE_SOURCE_CMD_COMMAND": "echo $$ $ROUND >> " + dir + "/commands; exec sleep 600",
	})
	inRound := func(n int) env {
		return base.With(env{"SLUICE_SINK_LAKE_FILE_PREFIX": fmt.Sprint("round", n, "-"), "ROUND": strconv.Itoa(n)})
	}
	agent := reloadable{file: filepath.Join(dir, "sluice.env")}
	agent.save(t, inRound(0))
	agent.Sluice = harness.StartSluice(t, f.kafka.Env(), "run", "--env-file", agent.file)
	agent.Metrics(t)

	var load errgroup.Group
	var posted int
	loading, endLoad := context.WithCancel(t.Context())
	defer func() { endLoad(); _ = load.Wait() }()
	repeatUntil(loading, &load, func() error {
		if log.Lines >= 3*log.RotateEvery { // rotated files stay open for a while, and more would look like a leak
			log.RotateEvery = 0
		}
		return log.Write(100)
	})
	repeatUntil(loading, &load, func() error { posted += postLines(webAddr, posted); return nil })
	repeatUntil(loading, &load, func() error { return admin.Probe(t.Context(), agent.Env["SLUICE_ADMIN_ADDR"], false) })
	agent.awaitFlow(t)
	held := agent.Metrics(t)

	for round := 1; round <= rounds; round++ {
		const started = "sluice_config_start_timestamp_seconds"
		before := agent.Metrics(t)[started]
		agent.reload(t, inRound(99).With(env{rollInterval: "soon"}), "refused")
		agent.reload(t, inRound(99).With(env{"SLUICE_AGENT_ID": "other"}), "refused")
		if m := agent.Metrics(t); m[started] != before || m["sluice_config_last_reload_successful"] != 0 {
			t.Errorf("a refused reload has disturbed the agent, or does not show: %v", m)
		}
		agent.reload(t, inRound(round-1).With(env{"SLUICE_SOURCE_WEB_LISTEN": "tcp://" + taken.Addr().String()}), "rolled_back")
		agent.awaitFlow(t)
		agent.reload(t, inRound(round), "applied")
		agent.awaitFlow(t)
	}

	// A burst, whose last edit removes two variables.
	for range 8 {
		agent.reload(t, inRound(rounds), "applied")
		agent.Signal(syscall.SIGHUP)
	}
	agent.save(t, base)
	agent.Signal(syscall.SIGHUP)
	harness.Until(t, "a command runs without ROUND", func() bool {
		commands := startedCommands(t, dir)
		return len(commands[len(commands)-1]) == 1
	})
	agent.awaitFlow(t)
	harness.Eventually(t, func() error { return findLeaks(held, agent.Metrics(t), startedCommands(t, dir)) })

	endLoad()
	harness.Must(t, load.Wait())
	f.want[log.Stream], f.want["web"] = log.Lines, posted
	f.kafka.AwaitRecords(t, f.name, log.Lines+posted)
	last := agent.Metrics(t)
	agent.Terminate(t) // the process that was started: the harness never starts another
	harness.MustRun(t, f.sink(), "run", "--once")
	files := f.files(t)
	harness.Must(t, harness.Check(files, f.want).Err())
	harness.MustRun(t, f.sink(), "verify", "--deep")
	f.requireNothingStaged(t)

	prefixes := map[string]bool{}
	for _, file := range files {
		prefix, _, _ := strings.Cut(path.Base(file.Path), f.name)
		prefixes[prefix] = true
	}
	if want := map[string]bool{"round0-": true, "round1-": true, "round2-": true, "round3-": true, "": true}; !maps.Equal(prefixes, want) {
		t.Errorf("the files' prefixes are %v, want %v", prefixes, want)
	}
	if last["sluice_config_unclean_stops_total"] != 0 || last["sluice_config_last_reload_successful"] != 1 {
		t.Errorf("at the end: %v", last)
	}
	t.Logf("%v in %d files, through %v reloads; goroutines %v then %v, descriptors %v then %v", f.want, len(files),
		last.Sum("sluice_config_reloads_total"), held["go_goroutines"], last["go_goroutines"], held["process_open_fds"], last["process_open_fds"])
}

// startedCommands returns the process id and the ROUND, if set, of each run of the exec source's command.
func startedCommands(t *testing.T, dir string) (commands [][]string) {
	t.Helper()
	text, err := os.ReadFile(dir + "/commands")
	harness.Must(t, err)
	for line := range strings.Lines(string(text)) {
		commands = append(commands, strings.Fields(line))
	}
	return commands
}

// findLeaks compares an agent before and after at least 17 starts of a configuration. Its margin is below one for each of them.
func findLeaks(before, after harness.Metrics, commands [][]string) error {
	for _, name := range []string{"go_goroutines", "process_open_fds"} {
		if after[name] > before[name]+14 {
			return fmt.Errorf("%s has grown from %v to %v", name, before[name], after[name])
		}
	}
	for _, command := range commands[:len(commands)-1] {
		if pid, _ := strconv.Atoi(command[0]); syscall.Kill(pid, 0) == nil {
			return fmt.Errorf("the command %d of an earlier configuration is still there", pid)
		}
	}
	return nil
}
