// Package harness drives the built sluice binary against real servers, and
// checks what it stored with code that sluice does not share.
//
// A package that uses it calls Main from its TestMain. Its functions fail the
// test on an error, and what they start ends with the test.
package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"sluice/deployments/local"
)

// Patience is how long a test waits for something that must happen. It is long,
// for busy machines: no test measures speed with it.
const Patience = 2 * time.Minute

// Main runs a package's tests, then ends what else they share, stops the shared servers and exits.
func Main(m *testing.M, atEnd ...func()) {
	code := m.Run()
	for _, end := range atEnd {
		end()
	}
	shared.close()
	if built.dir != "" {
		os.RemoveAll(built.dir)
	}
	os.Exit(code)
}

// Need skips the test if a program is missing. With CI=true it fails instead.
func Need(t testing.TB, programs ...string) {
	t.Helper()
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			Skip(t, "%s is not on PATH; install it, or run `make test`, which tries to", program)
		}
	}
}

// Skip skips a test that this machine cannot run. With CI=true it fails instead.
func Skip(t testing.TB, format string, args ...any) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf(format, args...)
	}
	t.Skipf(format, args...)
}

// Must fails the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Eventually waits until the condition returns nil. After Patience it fails
// the test with the condition's last error.
func Eventually(t testing.TB, condition func() error) {
	t.Helper()
	Within(t, Patience, condition)
}

// Within is Eventually with another deadline.
func Within(t testing.TB, limit time.Duration, condition func() error) {
	t.Helper()
	deadline := time.Now().Add(limit)
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 250*time.Millisecond) {
		err := condition()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("still after %s: %v", limit, err)
		}
		time.Sleep(pause)
	}
}

// Until is Eventually for a condition that is true or false.
func Until(t testing.TB, what string, condition func() bool) {
	t.Helper()
	Eventually(t, func() error {
		if !condition() {
			return fmt.Errorf("waiting until %s", what)
		}
		return nil
	})
}

var (
	names    atomic.Int64
	notPlain = regexp.MustCompile(`[^a-z0-9]+`)
)

// Name returns a new name, after the test, that suits a topic, a group or a directory.
func Name(t testing.TB) string {
	name := notPlain.ReplaceAllString(strings.ToLower(strings.TrimPrefix(t.Name(), "Test")), "-")
	return fmt.Sprintf("t%d-%s", names.Add(1), strings.Trim(name[:min(len(name), 40)], "-"))
}

// Root is the repository's top folder.
func Root(t testing.TB) string {
	t.Helper()
	goMod, err := local.Output(exec.Command("go", "env", "GOMOD"))
	Must(t, err)
	return filepath.Dir(strings.TrimSpace(goMod))
}
