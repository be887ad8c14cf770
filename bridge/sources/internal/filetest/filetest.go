// Package filetest runs the sources of files in tests: against an in-process
// broker, or stepwise against positions that are kept in memory.
package filetest

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/rs/zerolog"

	"sluice/bridge/config"
	"sluice/bridge/kafka"
	"sluice/bridge/metrics"
	"sluice/bridge/sources"
)

// Topic is where a source under test produces, unless its variables say otherwise.
const Topic = "logs"

// T is the part of a test that property tests have too.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
}

// Must ends the test on an error.
func Must(t T, err error) {
	if t.Helper(); err != nil {
		t.Fatalf("%v", err)
	}
}

// environment guards the variables, which tests that run in parallel share.
var environment sync.Mutex

// Configure reads settings from variables such as "PATHS=/var/log/*", as the agent does.
func Configure(settings config.Settings, variables ...string) (warnings config.Problems, err error) {
	environment.Lock()
	defer environment.Unlock()
	config.Clear()
	defer config.Clear()
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		if err := os.Setenv("SLUICE_X_"+name, value); err != nil {
			return nil, err
		}
	}
	reader := config.NewReader()
	reader.Read("SLUICE_X", settings)
	return reader.Finish()
}

// Agent is one process's worth of a source's surroundings.
type Agent struct {
	sources.Runtime
	registry *metrics.Registry
	mu       sync.Mutex
	log      bytes.Buffer
}

// NewAgent configures settings, and returns what their source needs to run.
func NewAgent(t T, settings sources.Settings, brokers []string, variables ...string) *Agent {
	t.Helper()
	_, err := Configure(settings, append([]string{"TOPIC=" + Topic}, variables...)...)
	Must(t, err)
	a, cluster := &Agent{}, &kafka.Cluster{}
	if len(brokers) > 0 {
		_, err = Configure(cluster, "BROKERS="+strings.Join(brokers, ","))
		Must(t, err)
	}
	a.registry = metrics.NewRegistry(zerolog.New(a).Level(zerolog.InfoLevel))
	a.Runtime = sources.Runtime{
		Name: "app", AgentID: "agent", Kafka: cluster, Memory: 64 << 20,
		Metrics: a.registry.Add(metrics.Source, "app", "test", settings.Shared().Topics()),
	}
	return a
}

// Write takes the agent's log.
func (a *Agent) Write(p []byte) (int, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.log.Write(p)
}

// Log returns all that the agent has logged.
func (a *Agent) Log() string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.log.String()
}

// Metric returns the sum of the series sluice_source_<name>.
func (a *Agent) Metric(t T, name string) (sum float64) {
	t.Helper()
	families, err := a.registry.Prometheus.Gather()
	Must(t, err)
	for _, family := range families {
		if family.GetName() == "sluice_source_"+name {
			for _, m := range family.GetMetric() {
				sum += m.GetCounter().GetValue() + m.GetGauge().GetValue()
			}
			return sum
		}
	}
	t.Fatalf("there is no metric %s", name)
	return 0
}

// Discrepancies returns what the agent has counted, as "kind=count" in the order of the kinds.
func (a *Agent) Discrepancies() string {
	var counts []string
	for kind, d := range a.Metrics.Discrepancies() {
		counts = append(counts, fmt.Sprint(kind, "=", d.Count))
	}
	slices.Sort(counts)
	return strings.Join(counts, " ")
}

// Running is a source at work.
type Running struct {
	stop, abort context.CancelFunc
	// Wait returns the result of Run.
	Wait func() error
}

// Start runs the source until it is stopped, or the test ends.
func (a *Agent) Start(t testing.TB, settings sources.Settings) *Running {
	t.Helper()
	source, err := settings.Open(a.Runtime)
	Must(t, err)
	stop, endStop := context.WithCancel(context.Background())
	abort, endAbort := context.WithCancel(context.Background())
	result := make(chan error, 1)
	go func() { result <- source.Run(stop, abort) }()
	r := &Running{endStop, endAbort, sync.OnceValue(func() error { return <-result })}
	t.Cleanup(func() {
		if _ = r.Kill(); t.Failed() { // its result is for the test to ask for
			t.Log(a.Log())
		}
	})
	return r
}

// Stop ends the source cleanly.
func (r *Running) Stop() error {
	r.stop()
	return r.Wait()
}

// Kill ends the source at once, and leaves its transaction open.
func (r *Running) Kill() error {
	r.abort()
	return r.Stop()
}

// Eventually waits for a condition.
func Eventually(t T, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(90 * time.Second); !condition(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting for %s", what)
		}
	}
}

// Append adds text to a file, and makes the file and its directory if need be.
func Append(t T, path, text string) {
	t.Helper()
	Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	Must(t, err)
	_, err = f.WriteString(text)
	Must(t, err)
	Must(t, f.Close())
}

// Numbered returns the lines "<name> <from>" up to but without "<name> <to>".
func Numbered(name string, from, to int) string {
	var b strings.Builder
	for i := from; i < to; i++ {
		fmt.Fprintf(&b, "%s %d\n", name, i)
	}
	return b.String()
}

// Gzip returns text as a gzip file.
func Gzip(text string) string {
	var b strings.Builder
	w, _ := gzip.NewWriterLevel(&b, gzip.StatelessCompression) // a valid level, and the one that needs least memory
	_, _ = w.Write([]byte(text))                               // a Builder cannot fail
	_ = w.Close()
	return b.String()
}

// Same ends the test unless got, with a line feed after each, is the text wanted.
func Same(t T, got []string, want string) {
	t.Helper()
	if strings.Join(append(got[:len(got):len(got)], ""), "\n") == want {
		return
	}
	lines := strings.Split(strings.TrimSuffix(want, "\n"), "\n")
	i := 0
	for i < len(got) && i < len(lines) && got[i] == lines[i] {
		i++
	}
	t.Fatalf("got %d events for %d lines; from number %d on, got %.80q, want %.80q",
		len(got), strings.Count(want, "\n"), i, got[i:min(i+5, len(got))], lines[i:min(i+5, len(lines))])
}
