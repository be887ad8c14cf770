//go:build bench

package bench

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"sluice/deployments/local"
	"sluice/e2e/harness"
)

const (
	longestRun = 5 * time.Minute
	clockTicks = 100 // a second, in Linux's /proc
)

// figures is what one run cost.
type figures struct {
	wall, cpu float64 // seconds
	peak      float64 // MiB resident
	stored    float64 // MB in HDFS
}

// meter watches a process from its start.
type meter struct {
	*local.Process
	began time.Time
	peak  float64
}

func start(b *testing.B, env harness.Env, path string, args ...string) *meter {
	m := &meter{began: time.Now()}
	m.Process = harness.Start(b, &local.Process{Name: path, Command: func() *exec.Cmd {
		cmd := exec.Command(path, args...)
		cmd.Env = []string{}
		for name, value := range env {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
		return cmd
	}})
	return m
}

// now is what a running process has cost so far. Its peak is read from /proc,
// because the one that wait(2) gives starts at its parent's.
func (m *meter) now() figures {
	f := figures{wall: time.Since(m.began).Seconds()}
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", m.Pid())) // it may just have ended
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kib float64
	_, _ = fmt.Sscan(rest, &kib)
	m.peak = max(m.peak, kib/1024)
	f.peak = m.peak

	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", m.Pid()))
	if _, rest, ok := strings.Cut(string(stat), ") "); ok {
		var user, system float64
		_, _ = fmt.Sscan(strings.Join(strings.Fields(rest)[11:13], " "), &user, &system)
		f.cpu = (user + system) / clockTicks
	}
	return f
}

// untilExit measures a program that ends when it has delivered everything.
func (m *meter) untilExit(b *testing.B) figures {
	for m.now().wall < longestRun.Seconds() {
		select {
		case <-time.After(20 * time.Millisecond):
		case <-m.Done():
			state := m.Wait()
			if !state.Success() {
				b.Fatalf("%s: %s", m.Name, state)
			}
			return figures{wall: time.Since(m.began).Seconds(), cpu: (state.UserTime() + state.SystemTime()).Seconds(), peak: m.peak}
		}
	}
	b.Fatalf("%s has not ended after %s", m.Name, longestRun)
	return figures{}
}

// until measures a program that runs on, up to the moment when it is done, and then stops it.
func (m *meter) until(b *testing.B, done func() bool) figures {
	for !done() {
		if !m.Running() || time.Since(m.began) > longestRun {
			b.Fatalf("%s did not deliver everything", m.Name)
		}
		time.Sleep(100 * time.Millisecond)
	}
	defer m.Stop()
	return m.now()
}
