package exec

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"go.uber.org/goleak"

	"sluice/bridge/sources/stream/streamtest"
)

type vars = streamtest.Vars

func TestMain(m *testing.M) {
	GuardMain()
	goleak.VerifyTestMain(m)
}

func once(t *testing.T, v vars) *streamtest.Rig {
	rig := streamtest.New(t)
	rig.Runtime.Once = true
	return rig.Start(Kind(), v)
}

func TestSingleRunDeliversEveryLine(t *testing.T) {
	rig := once(t, vars{"MAX_EVENT_SIZE": "1KiB", "COMMAND": `printf '\357\273\277a b\r\n\n%01030d\n' 7; echo oh >&2; (sleep 0.2; printf late) &`})
	streamtest.Must(t, rig.Result())
	rig.Expect("a b", "", "split=first|"+strings.Repeat("0", 1024), "split=last|000007", "late")
	rig.AwaitLog(`"stderr":"oh"`)
}

func TestSingleRunFailsWithItsCommand(t *testing.T) {
	for want, v := range map[string]vars{
		`exit status 3, after it said "no luck"`: {"COMMAND": "echo no luck >&2; exit 3"},
		"exit status 137":                        {"COMMAND": "kill -9 $$"},
		"no such file":                           {"COMMAND": "true", "SHELL": "/no/such/shell -c"},
	} {
		if err := once(t, v).Result(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: %v", v, err)
		}
	}
}

func TestCommandSeesNoSettingsAndNoPipeOfTheGuard(t *testing.T) {
	rig, settings := streamtest.New(t), Kind().New()
	rig.Runtime.Once = true
	_, err := streamtest.Read(t, settings, vars{"COMMAND": `env | grep -i -e ^sluice_ -e ^OTHER=; true <&3 && echo inherited; true`})
	streamtest.Must(t, err)
	t.Setenv("SLUICE_KAFKA_SASL_PASSWORD", "secret")
	t.Setenv("OTHER", "kept")
	source, err := settings.Open(rig.Runtime)
	streamtest.Must(t, err)
	streamtest.Must(t, source.Run(t.Context(), t.Context()))
	rig.Expect("OTHER=kept")
}

func TestFailingCommandRunsAgainAfterLongerPauses(t *testing.T) {
	rig := streamtest.New(t).Start(Kind(), vars{"COMMAND": "echo x; exit 1", "RESTART_THROTTLE": "10ms"})
	rig.AwaitDelivered(4)
	rig.Stop()
	streamtest.Must(t, rig.Result())
	if last := rig.Runtime.Metrics.Status().LastError; rig.Metric("command_restarts_total") < 3 || strings.HasSuffix(last, "in 10ms") || strings.HasSuffix(last, "in 20ms") {
		t.Errorf("%d restarts, the last after: %s", rig.Metric("command_restarts_total"), last)
	}
}

func TestWithoutRestartTheCommandRunsOnce(t *testing.T) {
	rig := streamtest.New(t).Start(Kind(), vars{"COMMAND": "echo x; echo hush >&2", "RESTART": "false", "LOG_STDERR": "false"})
	rig.AwaitLog("this source is finished")
	rig.Stop()
	streamtest.Must(t, rig.Result())
	rig.Expect("x")
	if logged := rig.Log("hush"); len(logged) > 0 {
		t.Error(logged)
	}
}

func TestFloodOfStderrIsCountedNotLogged(t *testing.T) {
	rig := once(t, vars{"COMMAND": "seq 100000 >&2; echo done"})
	streamtest.Must(t, rig.Result())
	rig.Expect("done")
	if logged, skipped := len(rig.Log("the command says")), rig.Metric("stderr_lines_skipped_total"); logged+skipped != 100000 || logged > 2000 {
		t.Errorf("%d logged, %d skipped", logged, skipped)
	}
}

func TestStopEndsEveryProcessAndKeepsTheirLastLines(t *testing.T) {
	rig := streamtest.New(t).Start(Kind(), vars{"STOP_TIMEOUT": "8s", "COMMAND": `
		sh -c 'trap "" TERM; echo $$; exec sleep 600' &
		sh -c 'trap "echo goodbye; exit" TERM; echo $$; while :; do sleep 0.1; done' &
		echo $$; wait`})
	rig.AwaitDelivered(3)
	rig.Stop()
	streamtest.Must(t, rig.Result())
	events := rig.Events()
	if len(events) != 4 || events[3] != "goodbye" {
		t.Fatalf("%q", events)
	}
	for _, text := range events[:3] {
		if pid, _ := strconv.Atoi(text); syscall.Kill(pid, 0) == nil {
			t.Errorf("process %d lives", pid)
		}
	}
}

func TestCommandWaitsWhileKafkaIsStalled(t *testing.T) {
	const lines = 100_000
	rig, done := streamtest.New(t), filepath.Join(t.TempDir(), "done")
	rig.Runtime.Memory, rig.Runtime.Once = 4<<20, true
	_, resume := rig.Stall()
	rig.Start(Kind(), vars{"COMMAND": fmt.Sprintf("seq %d; touch %s", lines, done)})
	rig.AwaitLog("no acknowledgement for")
	if _, err := os.Stat(done); err == nil {
		t.Error("the command did not have to wait")
	}
	resume()
	streamtest.Must(t, rig.Result())
	var want []string
	for i := range lines {
		want = append(want, strconv.Itoa(i+1))
	}
	rig.Expect(want...)
}

func TestForcedStopCountsTheLinesInThePipeToo(t *testing.T) {
	rig := streamtest.New(t)
	rig.Runtime.Memory = 1 << 20 // for under a thousand lines
	rig.NoBroker()
	rig.Start(Kind(), vars{"COMMAND": "seq 1500; echo written >&2; sleep 600"})
	rig.AwaitLog("written")
	rig.Abort()
	if err := rig.Result(); err == nil || !strings.Contains(err.Error(), "held 1500 events") {
		t.Error(err)
	}
}

func TestTailGetsAdvice(t *testing.T) {
	for command, want := range map[string][]string{
		"tail -F /var/log/a.log":                                {"/var/log/a.log"},
		`/usr/bin/tail -n +0 -qf "/a b.log" /c/*.log 2>&1 | wc`: {"/a b.log", "/c/*.log"},
		"cd /x && stdbuf -oL tail --follow=name a 2> /dev/null": {"a"},
		"tail -n 5 /var/log/a.log | grep -F x":                  nil,
		"journalctl -f | tail -f":                               nil,
		"cocktail -f x":                                         nil,
	} {
		if files, follows := followedFiles(command); follows != (want != nil) || follows && !slices.Equal(files, want) {
			t.Errorf("%s: %q, %v", command, files, follows)
		}
	}
	warnings, err := streamtest.Read(t, Kind().New(), vars{"COMMAND": "tail -F /a /b"})
	if err != nil || len(warnings) != 1 || !strings.Contains(warnings[0].Message, "SLUICE_SOURCE_S_TYPE=tail and SLUICE_SOURCE_S_PATHS=/a,/b") {
		t.Errorf("%v, %v", warnings, err)
	}
}
