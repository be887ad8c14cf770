package main

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"

	execsource "sluice/bridge/sources/exec"
)

const crashVariable = "TEST_CRASH"

// TestMain lets this executable be the guard of an exec source's command.
func TestMain(m *testing.M) {
	execsource.GuardMain()
	m.Run()
}

func recurse(depth int) {
	if depth > 0 {
		recurse(depth - 1)
		runtime.Gosched()
	}
}

var crashes = map[string]func(){
	"panic: on purpose":        func() { panic("on purpose") },
	"nil pointer dereference":  func() { _ = *(*int)(nil) },
	"unlock of unlocked mutex": func() { new(sync.Mutex).Unlock() },
	"stack overflow":           func() { debug.SetMaxStack(1 << 20); recurse(1 << 30) },
}

// TestAsAgent is the process that startProcess starts: main, beside a goroutine
// that crashes when the standard input ends.
func TestAsAgent(t *testing.T) {
	name, started := os.LookupEnv(crashVariable)
	if !started {
		t.Skip("only other tests run this")
	}
	if err := syscall.Setrlimit(syscall.RLIMIT_CORE, &syscall.Rlimit{}); err != nil {
		t.Fatal(err)
	}
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		crashes[name]()
	}()
	os.Args = append([]string{"sluice"}, flag.Args()...)
	main()
}

type agentProcess struct {
	*exec.Cmd
	stdin io.Closer
	log   *bufio.Reader
}

func startAgent(t *testing.T, crash string, env ...string) agentProcess {
	return startProcess(t, "run", crash, append([]string{
		"SLUICE_ADMIN_ADDR=off", "SLUICE_SOURCE_IN_TYPE=netcat", "SLUICE_SOURCE_IN_LISTEN=tcp://127.0.0.1:0", "SLUICE_SOURCE_IN_TOPIC=logs",
	}, env...)...)
}

// startProcess runs a command line beside a broker of its own. It is killed after a minute, which ends any wait for its log.
func startProcess(t *testing.T, args, crash string, env ...string) agentProcess {
	broker, err := kfake.NewCluster(kfake.NumBrokers(1))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(broker.Close)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, os.Args[0], append([]string{"-test.run=^TestAsAgent$"}, strings.Fields(args)...)...)
	cmd.Env = append([]string{
		crashVariable + "=" + crash, "SLUICE_KAFKA_BROKERS=" + broker.ListenAddrs()[0],
	}, env...)
	stdin, _ := cmd.StdinPipe() // Start fails if these did
	stderr, _ := cmd.StderrPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	return agentProcess{cmd, stdin, bufio.NewReader(stderr)}
}

// awaitLog reads the log up to a line with the text, and returns what it has read.
func (p agentProcess) awaitLog(t *testing.T, text string) string {
	t.Helper()
	var log strings.Builder
	for !strings.Contains(log.String(), text) {
		line, err := p.log.ReadString('\n')
		if log.WriteString(line); err != nil {
			t.Fatalf("the log ended without %q:\n%s", text, &log)
		}
	}
	return log.String()
}

func (p agentProcess) requireEnd(t *testing.T, want string) {
	t.Helper()
	rest, _ := io.ReadAll(p.log)
	if _ = p.Wait(); !strings.HasPrefix(p.ProcessState.String(), want) {
		t.Errorf("it ended with %s, want %s:\n%.2000s", p.ProcessState, want, rest)
	}
}

func (p agentProcess) send(t *testing.T, signal syscall.Signal) {
	t.Helper()
	if err := p.Process.Signal(signal); err != nil {
		t.Fatal(err)
	}
}

func TestOnlyAWrongConfigurationExitsTwo(t *testing.T) {
	aborted := fmt.Sprint("signal: ", syscall.SIGABRT)
	for name := range crashes {
		t.Run(name, func(t *testing.T) {
			p := startAgent(t, name, "GOTRACEBACK=single")
			p.awaitLog(t, "listening")
			p.stdin.Close()
			p.awaitLog(t, name)
			p.requireEnd(t, aborted)
		})
	}
	t.Run("SIGQUIT", func(t *testing.T) {
		p := startAgent(t, "")
		p.awaitLog(t, "listening")
		p.send(t, syscall.SIGQUIT)
		p.awaitLog(t, "goroutine ")
		p.requireEnd(t, aborted)
	})
	t.Run("a wrong configuration", func(t *testing.T) {
		startAgent(t, "", "SLUICE_MEMORY_LIMIT=plenty").requireEnd(t, "exit status 2")
	})
}

func TestHangupEndsNothing(t *testing.T) {
	p := startAgent(t, "")
	p.awaitLog(t, "listening")
	for range 2 {
		p.send(t, syscall.SIGHUP)
		p.awaitLog(t, "there is no --env-file")
		p.awaitLog(t, `"reloaded;`)
	}
	for range 100 {
		p.send(t, syscall.SIGHUP)
	}
	p.send(t, syscall.SIGTERM)
	p.awaitLog(t, "a second signal")
	_ = p.Process.Signal(syscall.SIGHUP) // it may have exited by now
	p.requireEnd(t, "exit status 0")
}

func TestAHangupBeforeMainEndsNothing(t *testing.T) {
	p := startAgent(t, "", "GODEBUG=inittrace=1")
	p.awaitLog(t, "init github.com/apache/iceberg-go @")
	p.send(t, syscall.SIGHUP)
	p.awaitLog(t, `"reloaded;`)
	p.send(t, syscall.SIGTERM)
	p.requireEnd(t, "exit status 0")
}
