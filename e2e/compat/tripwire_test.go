package compat

import (
	"bytes"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"sluice/deployments/local"
	"sluice/e2e/harness"
)

// step is a point in a commit, at which a process can be killed.
type step int32

const (
	noStep     step = iota
	producing       // an agent's records are in Kafka, and its transaction is open
	staging         // a worker has uploaded its files, and has not committed them
	publishing      // a worker has committed, and has not given its files their names
)

// tripwire stands between sluice and a server, and can stop sluice at a step.
type tripwire struct {
	addr  string
	armed atomic.Pointer[trip]
}

type trip struct {
	at              step
	reached, killed chan struct{}
	once            sync.Once
}

// pass reports whether the process may go on. If not, it returns when the process is dead.
func (w *tripwire) pass(s step) bool {
	armed := w.armed.Load()
	if armed == nil || armed.at != s {
		return true
	}
	armed.once.Do(func() { close(armed.reached) })
	<-armed.killed
	return false
}

// killAt calls provoke, which gives the process work, and kills the process at a step of that work.
func (w *tripwire) killAt(t *testing.T, s step, process *harness.Sluice, provoke func()) {
	t.Helper()
	armed := &trip{at: s, reached: make(chan struct{}), killed: make(chan struct{})}
	w.armed.Store(armed)
	defer close(armed.killed)
	defer w.armed.Store(nil)
	provoke()
	select {
	case <-armed.reached:
		process.Kill()
	case <-process.Done():
		t.Fatalf("%s ended (%s) before it was to be killed", process.Name, process.Wait())
	case <-time.After(harness.Patience):
		t.Fatalf("%s has not reached the step at which it was to be killed", process.Name)
	}
}

func beforeBroker(t *testing.T, kafka *harness.Kafka) *tripwire {
	t.Helper()
	w := &tripwire{}
	w.addr = kafka.Proxy(t, func(key kmsg.Key) {
		if key == kmsg.Produce {
			w.pass(producing)
		}
	}).Addr
	return w
}

func beforeNameNode(t *testing.T, hdfs *harness.HDFS) *tripwire {
	t.Helper()
	w := &tripwire{addr: local.FreeAddr()}
	harness.NewRelay(t, w.addr, hdfs.Addrs[0], func(client, server net.Conn) {
		harness.Both(client, server, func() { w.forwardCalls(server, client) }, func() { _, _ = io.Copy(client, server) })
	})
	return w
}

// forwardCalls follows Hadoop's RPC protocol: a seven-byte greeting, and then a frame for each call.
func (w *tripwire) forwardCalls(server io.Writer, client io.Reader) {
	if _, err := io.CopyN(server, client, 7); err != nil {
		return
	}
	for {
		call, err := harness.ReadFrame(client)
		if err != nil || !w.pass(stepOf(call)) {
			return
		}
		if _, err := server.Write(call); err != nil {
			return
		}
	}
}

func stepOf(call []byte) step {
	has := func(text string) bool { return bytes.Contains(call, []byte(text)) }
	switch {
	case has("complete") && has("/_manifest"):
		return staging
	case has("rename") && has(".txt"):
		return publishing
	}
	return noStep
}
