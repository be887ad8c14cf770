package harness

import (
	"bufio"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"sluice/deployments/local"
)

var built struct {
	sync.Mutex
	dir      string
	outcomes map[string]error // by command
}

// Binary builds sluice, once for all tests, and returns its path.
func Binary(t testing.TB) string {
	t.Helper()
	return BinaryOf(t, "sluice")
}

// BinaryOf is Binary for any command: sluice or sluice-agent.
func BinaryOf(t testing.TB, command string) string {
	t.Helper()
	built.Lock()
	defer built.Unlock()
	if built.dir == "" {
		dir, err := os.MkdirTemp("", "sluice-binary-")
		Must(t, err)
		built.dir, built.outcomes = dir, map[string]error{}
	}
	if _, tried := built.outcomes[command]; !tried {
		built.outcomes[command] = buildCopy(filepath.Join(Root(t), "bin", "test", command), built.dir)
	}
	Must(t, built.outcomes[command])
	return filepath.Join(built.dir, command)
}

// buildCopy builds a command in a place that outlasts the tests, where go finds it up to date for the next
// package and does not link it again. The tests run a copy, which no later build changes.
func buildCopy(binary, dir string) error {
	_, err := local.Output(exec.Command("go", "build", "-buildvcs=false", "-o", binary, "sluice/cmd/"+filepath.Base(binary)))
	if err == nil {
		_, err = local.Output(exec.Command("cp", binary, dir))
	}
	return err
}

// Env is sluice's environment, by full variable name.
type Env map[string]string

// With returns a copy in which the others add to or replace its variables.
func (e Env) With(others ...Env) Env {
	merged := Env{}
	maps.Copy(merged, e)
	for _, other := range others {
		maps.Copy(merged, other)
	}
	return merged
}

// Sluice is a running sluice. Start, on the embedded Process, runs it again after it has ended.
type Sluice struct {
	*local.Process
	// Env is its whole configuration. A change takes effect at the next start.
	Env Env
}

// StartSluice starts the binary with the given arguments, or else with `run`.
//
// It inherits no SLUICE_ or HADOOP_ variable. Unless env says otherwise, its
// admin server is on a free port, its scratch folder is the test's own, and its
// brokers are a port on which nothing listens.
func StartSluice(t testing.TB, env Env, args ...string) *Sluice {
	t.Helper()
	s := NewSluice(t, Binary(t), env, args...)
	Start(t, s.Process)
	return s
}

// NewSluice prepares what StartSluice starts, for a test that has its own build or log file. Pass its Process to Start.
func NewSluice(t testing.TB, binary string, env Env, args ...string) *Sluice {
	t.Helper()
	if len(args) == 0 {
		args = []string{"run"}
	}
	s := &Sluice{Env: Env{
		"SLUICE_KAFKA_BROKERS": local.FreeAddr(),
		"SLUICE_ADMIN_ADDR":    local.FreeAddr(),
		"SLUICE_SCRATCH_DIR":   t.TempDir(),
	}.With(env)}
	s.Process = &local.Process{Name: "sluice " + strings.Join(args, " "), Command: func() *exec.Cmd {
		cmd := exec.Command(binary, args...)
		cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool {
			return strings.HasPrefix(variable, "SLUICE_") || strings.HasPrefix(variable, "HADOOP_")
		})
		for name, value := range s.Env {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
		return cmd
	}}
	return s
}

// Result is what a finished command left.
type Result struct {
	Code           int
	Stdout, Stderr string
}

// Run runs the binary to its end, in an environment like StartSluice's.
func Run(t testing.TB, env Env, args ...string) Result {
	t.Helper()
	return RunBinary(t, Binary(t), env, args...)
}

// RunBinary is Run for another build, such as ReleaseBinary.
func RunBinary(t testing.TB, binary string, env Env, args ...string) Result {
	t.Helper()
	s := NewSluice(t, binary, env, args...)
	var stdout strings.Builder
	command := s.Command
	s.Command = func() *exec.Cmd {
		cmd := command()
		cmd.Stdout = &stdout
		return cmd
	}
	Start(t, s.Process)
	code := s.ExitCode(t)
	return Result{Code: code, Stdout: stdout.String(), Stderr: s.Log()}
}

// MustRun is Run for a command that must exit 0.
func MustRun(t testing.TB, env Env, args ...string) Result {
	t.Helper()
	result := Run(t, env, args...)
	if result.Code != 0 {
		t.Fatalf("sluice %s exited %d:\n%s", strings.Join(args, " "), result.Code, result.Stdout)
	}
	return result
}

// Says runs a command, and requires an exit code and some texts in its output, with runs of spaces as one.
func Says(t testing.TB, settings Env, args string, code int, texts ...string) {
	t.Helper()
	result := Run(t, settings, strings.Fields(args)...)
	output := result.Stdout + result.Stderr
	t.Logf("sluice %s\n%s", args, output)
	if result.Code != code {
		t.Fatalf("exit code %d, want %d", result.Code, code)
	}
	for _, text := range texts {
		if !strings.Contains(strings.Join(strings.Fields(output), " "), text) {
			t.Errorf("sluice %s does not say %q", args, text)
		}
	}
}

// ExitCode waits for the end. It is -1 where a signal ended the process.
func (s *Sluice) ExitCode(t testing.TB) int {
	t.Helper()
	select {
	case <-s.Done():
	case <-time.After(Patience):
		t.Fatalf("%s has not ended after %s", s.Name, Patience)
	}
	return s.Wait().ExitCode()
}

// Terminate sends SIGTERM and requires exit code 0.
func (s *Sluice) Terminate(t testing.TB) {
	t.Helper()
	if !s.Running() {
		t.Fatalf("%s ended by itself: %s", s.Name, s.Wait())
	}
	s.Signal(syscall.SIGTERM)
	if s.ExitCode(t) != 0 {
		t.Fatalf("%s after SIGTERM: %s", s.Name, s.Wait())
	}
}

// MaxRSS is the most memory, in bytes, that the latest life has held, running or ended.
func (s *Sluice) MaxRSS(t testing.TB) int64 {
	t.Helper()
	if !s.Running() {
		// An upper bound: Linux counts the memory of the test process up to the exec.
		peak := s.Wait().SysUsage().(*syscall.Rusage).Maxrss
		if runtime.GOOS != "darwin" {
			peak *= 1024
		}
		return peak
	}
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.Pid()))
	if err != nil {
		Skip(t, "the memory of a running process is read from Linux's /proc: %v", err)
	}
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kib int64
	_, err = fmt.Sscan(rest, &kib)
	Must(t, err)
	return kib * 1024
}

// LogLines returns the lines of the log that hold all the given words, in any letter case.
func (s *Sluice) LogLines(words ...string) []string {
	var found []string
	for line := range strings.Lines(s.Log()) {
		lower := strings.ToLower(line)
		if !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(lower, strings.ToLower(word)) }) {
			found = append(found, line)
		}
	}
	return found
}

// AwaitLog waits for a line that holds all the given words, and returns it.
func (s *Sluice) AwaitLog(t testing.TB, words ...string) string {
	t.Helper()
	Until(t, fmt.Sprintf("the log has a line with %q", words), func() bool {
		running := s.Running()
		found := len(s.LogLines(words...)) > 0
		if !found && !running {
			t.Fatalf("%s ended (%s) and never logged %q", s.Name, s.Wait(), words)
		}
		return found
	})
	return s.LogLines(words...)[0]
}

// Metrics maps each series, as in `name{label="value"}`, to its value.
type Metrics map[string]float64

// Sum adds up the series of a metric that have all the given labels, each as in `sink="lake"`.
func (m Metrics) Sum(name string, labels ...string) (sum float64) {
	for series, value := range m {
		metric, have, _ := strings.Cut(series, "{")
		if metric == name && !slices.ContainsFunc(labels, func(label string) bool { return !strings.Contains(have, label) }) {
			sum += value
		}
	}
	return sum
}

// Metrics reads /metrics, waiting for the admin server if it has to.
func (s *Sluice) Metrics(t testing.TB) (metrics Metrics) {
	t.Helper()
	Eventually(t, func() (err error) {
		if !s.Running() {
			t.Fatalf("%s has ended: %s", s.Name, s.Wait())
		}
		metrics, err = scrape("http://" + s.Env["SLUICE_ADMIN_ADDR"] + "/metrics")
		return err
	})
	return metrics
}

func scrape(url string) (Metrics, error) {
	client := http.Client{Timeout: 10 * time.Second}
	response, err := client.Get(url)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, errors.New(url + ": " + response.Status)
	}
	metrics := Metrics{}
	lines := bufio.NewScanner(response.Body)
	for lines.Scan() {
		line := lines.Text()
		if space := strings.LastIndexByte(line, ' '); space > 0 && line[0] != '#' {
			if metrics[line[:space]], err = strconv.ParseFloat(line[space+1:], 64); err != nil {
				return nil, err
			}
		}
	}
	return metrics, lines.Err()
}
