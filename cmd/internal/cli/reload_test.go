package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"

	"sluice/bridge/config"
	"sluice/bridge/metrics"
	"sluice/internal/sourceagent"
)

// reloadRig runs a reloader on scripted agents, on a simulated clock. An agent is named by
// SLUICE_AGENT in the env file, and its name says how it misbehaves. Each takes a second to start and one to stop.
type reloadRig struct {
	*reloader
	t       *testing.T
	file    string
	hangups chan os.Signal
	stop    context.CancelFunc
	ended   chan error

	mu     sync.Mutex
	events []string
	open   int  // agents that were loaded and not released
	broken bool // no agent loads any more
}

func startReloadRig(t *testing.T, first string) *reloadRig {
	r := &reloadRig{t: t, file: filepath.Join(t.TempDir(), "env"), hangups: make(chan os.Signal, 1), ended: make(chan error, 1)}
	r.write(first)
	vars, err := readVariables([]string{r.file})
	if err != nil {
		t.Fatal(err)
	}
	c := Console{Env: vars.merged(), Stderr: io.Discard, variables: vars}
	t.Cleanup(c.Env.ExportOthers())
	agent, _ := r.load(c)
	r.reloader = &reloader{console: c, load: r.load, hangups: r.hangups, meters: newReloadMeters(), exported: c.Env}
	r.current.Store(&configuration{agent, vars})
	stop, endStop := context.WithCancel(t.Context())
	r.stop = endStop
	go func() { r.ended <- r.run(stop, t.Context()) }()
	return r
}

func (r *reloadRig) load(c Console) (Agent, error) {
	name := c.Env["SLUICE_AGENT"]
	if name == "slow-load" {
		time.Sleep(time.Minute)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if name == "wrong" || r.broken {
		return Agent{}, config.Problems{{Variable: "SLUICE_AGENT", Message: "is wrong"}}
	}
	r.open++
	return Agent{
		Settings: sourceagent.Settings{ShutdownTimeout: 30 * time.Second, MemoryLimit: 1 << 40}, Registry: metrics.NewRegistry(zerolog.Nop()), Log: zerolog.Nop(),
		Run: func(stop, abort context.Context, opts sourceagent.RunOptions) error {
			return r.act(stop, abort, name, opts)
		},
		Vet: func(ctx context.Context) error {
			switch name {
			case "silent-destination":
				<-ctx.Done()
			case "unfit":
				return errors.New("unfit")
			}
			return nil
		},
		Close: func() {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.open--
		},
	}, nil
}

func (r *reloadRig) act(stop, abort context.Context, name string, opts sourceagent.RunOptions) error {
	if time.Sleep(time.Second); name == "port-in-use" {
		return errors.New(name)
	}
	r.mu.Lock()
	r.events = append(r.events, name+os.Getenv("EXPORTED"))
	r.mu.Unlock()
	if close(opts.Started); name == "refused-later" {
		time.Sleep(10 * time.Second)
		return errors.New(name)
	}
	<-stop.Done()
	switch time.Sleep(time.Second); name {
	case "stuck":
		<-abort.Done()
	case "lossy":
		return errors.New(name)
	}
	return nil
}

func (r *reloadRig) write(agent string) {
	if err := os.WriteFile(r.file, []byte("SLUICE_AGENT="+agent), 0o600); err != nil {
		r.t.Fatal(err)
	}
}

// edit rewrites the file, and sends SIGHUP as package signal does: without waiting.
func (r *reloadRig) edit(agent string) {
	r.write(agent)
	select {
	case r.hangups <- syscall.SIGHUP:
	default:
	}
}

// finish stops the reloader, and returns the agents that started, the reloads' metrics, and its error.
func (r *reloadRig) finish() string {
	r.stop()
	err := <-r.ended
	time.Sleep(time.Hour)
	families, _ := r.current.Load().Registry.Prometheus.Gather()
	var counts []string
	for _, family := range families {
		for _, m := range family.GetMetric() {
			if n := m.GetCounter().GetValue(); n > 0 && len(m.GetLabel()) > 0 {
				counts = append(counts, fmt.Sprint(m.GetLabel()[0].GetValue(), "=", n))
			} else if n > 0 {
				counts = append(counts, fmt.Sprint("unclean=", n))
			} else if strings.HasSuffix(family.GetName(), "successful") && m.GetGauge().GetValue() == 0 {
				counts = append(counts, "failing")
			}
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.open != 0 && !slices.Contains(r.events, "stuck") {
		r.t.Errorf("%d agents were not released", r.open)
	}
	return fmt.Sprint(r.events, counts, err)
}

func TestWhatEachKindOfReloadStartsAndCounts(t *testing.T) {
	for edits, want := range map[string]string{
		"a b b":                               "[a b b] [applied=2] <nil>",
		"a wrong":                             "[a] [failing refused=1] <nil>",
		"a wrong b":                           "[a b] [applied=1 refused=1] <nil>",
		"a unfit":                             "[a] [failing refused=1] <nil>",
		"a slow-load":                         "[a] [failing refused=1] <nil>",
		"a silent-destination":                "[a silent-destination] [applied=1] <nil>",
		"a b port-in-use":                     "[a b b] [failing applied=1 rolled_back=1] <nil>",
		"a port-in-use b":                     "[a a b] [applied=1 rolled_back=1] <nil>",
		"a refused-later":                     "[a refused-later a] [failing applied=1 rolled_back=1] <nil>",
		"lossy b":                             "[lossy b] [applied=1 unclean=1] <nil>",
		"port-in-use b":                       "[] [] port-in-use",
		"stuck b":                             "[stuck] [] reloading: " + stopTimeoutError(30*time.Second).Error(),
		"a;EXPORTED=1 b a":                    "[a1 b a] [applied=2] <nil>",
		"a b;EXPORTED=2":                      "[a b2] [applied=1] <nil>",
		"a;EXPORTED=1 port-in-use;EXPORTED=2": "[a1 a1] [failing rolled_back=1] <nil>",
	} {
		synctest.Test(t, func(t *testing.T) {
			var r *reloadRig
			for agent := range strings.FieldsSeq(edits) {
				if agent = strings.ReplaceAll(agent, ";", "\n"); r == nil {
					r = startReloadRig(t, agent)
				} else {
					r.edit(agent)
				}
				time.Sleep(time.Hour)
			}
			if got := r.finish(); got != want {
				t.Errorf("%s: got %s, want %s", edits, got, want)
			}
		})
	}
}

func TestARefusedReloadLeavesTheProcessEnvironment(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := startReloadRig(t, "a\nEXPORTED=1")
		r.edit("wrong\nADDED=1")
		time.Sleep(time.Hour)
		if _, added := os.LookupEnv("ADDED"); added || os.Getenv("EXPORTED") != "1" {
			t.Errorf("ADDED is set: %v; EXPORTED is %q", added, os.Getenv("EXPORTED"))
		}
		r.finish()
	})
}

// The first agent starts until 1s, and stops until 2s. The second starts until 3s or, if it cannot, the first again until 4s.
func TestASignalAtAnyMomentOfAReload(t *testing.T) {
	for _, second := range []string{"b", "port-in-use", "slow-load", "silent-destination"} {
		for at := 250 * time.Millisecond; at < 5*time.Second; at += 500 * time.Millisecond {
			synctest.Test(t, func(t *testing.T) {
				r := startReloadRig(t, "a")
				r.edit(second)
				time.Sleep(at)
				r.edit("last")
				time.Sleep(time.Hour)
				if got := r.finish(); !strings.Contains(got, "last] [applied") {
					t.Errorf("an edit %s into a reload to %s is not in force: %s", at, second, got)
				}
			})
			synctest.Test(t, func(t *testing.T) {
				r := startReloadRig(t, "a")
				r.edit(second)
				time.Sleep(at)
				r.stop()
				time.Sleep(2 * time.Second)
				if len(r.ended) == 0 {
					t.Errorf("a stop %s into a reload to %s has not ended it", at, second)
				}
				if got := r.finish(); at < 2*time.Second && got != "[a] [] <nil>" {
					t.Errorf("a stop %s into a reload to %s: %s", at, second, got)
				}
			})
		}
	}
}

func TestARollbackThatCannotLoadIsWorthARestart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := startReloadRig(t, "a")
		r.edit("port-in-use")
		time.Sleep(1500 * time.Millisecond)
		r.mu.Lock()
		r.broken = true
		r.mu.Unlock()
		err := <-r.ended
		if _, exitsTwo := errors.AsType[config.Problems](err); exitsTwo || err == nil || !strings.Contains(err.Error(), "SLUICE_AGENT: is wrong") {
			t.Errorf("it ended with %v", err)
		}
	})
}
