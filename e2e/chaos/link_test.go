package chaos

import (
	"bytes"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"sluice/deployments/local"
	"sluice/e2e/harness"
)

// link is one agent's or worker's own way to the servers, or all workers' way to a member of a group.
// It sees the steps of commits pass.
type link struct {
	brokers   []*harness.Proxy
	nameNodes []*harness.Proxy // one for each sink; none for an agent

	mu     sync.Mutex
	steps  int // until the strike
	strike func()
}

// toKafka returns the settings that lead over the link.
func (l *link) toKafka(t *testing.T, kafka *harness.Kafka) harness.Env {
	t.Helper()
	l.brokers = kafka.Proxies(t, func(key kmsg.Key) {
		if key == kmsg.Produce || key == kmsg.EndTxn {
			l.step()
		}
	})
	var seeds []string
	for _, proxy := range l.brokers {
		seeds = append(seeds, proxy.Addr)
	}
	return harness.Env{"SLUICE_KAFKA_BROKERS": strings.Join(seeds, ",")}
}

// toNameNode returns the address that leads over the link to another.
func (l *link) toNameNode(t *testing.T, addr string) string {
	t.Helper()
	proxy := harness.NewRelay(t, local.FreeAddr(), addr, l.relay)
	l.nameNodes = append(l.nameNodes, proxy)
	return proxy.Addr
}

// relay takes each rename, and each call on a head, as a step.
func (l *link) relay(client, server net.Conn) {
	requests := func() {
		if _, err := io.CopyN(server, client, 7); err != nil { // Hadoop's greeting
			return
		}
		for {
			frame, err := harness.ReadFrame(client)
			if err != nil {
				return
			}
			if bytes.Contains(frame, []byte("rename")) || bytes.Contains(frame, []byte("/_head/")) {
				l.step()
				_, _ = client.Read(nil) // waits out a black hole that has just begun, so this call arrives late
			}
			if _, err := server.Write(frame); err != nil {
				return
			}
		}
	}
	harness.Both(client, server, requests, func() { _, _ = io.Copy(client, server) })
}

func (l *link) step() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.steps--; l.steps == 0 && l.strike != nil {
		l.strike()
		l.strike = nil
	}
}

// aim strikes at one of the next steps, which waits meanwhile. If that does not come soon, it strikes all the same.
func (l *link) aim(steps int, strike func()) (hit bool) {
	struck := make(chan struct{})
	l.mu.Lock()
	l.steps, l.strike = steps, func() { strike(); close(struck) }
	l.mu.Unlock()
	select {
	case <-struck:
	case <-time.After(5 * time.Second):
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if hit = l.strike == nil; !hit {
		l.strike = nil
		strike()
	}
	return hit
}

// pick returns the connections that a fault takes, and their name.
func (l *link) pick(f fault) (string, []*harness.Proxy) {
	if f.target.role == member {
		return "all workers", l.nameNodes
	}
	const kafkaChoices = 2
	choices := kafkaChoices
	if len(l.nameNodes) > 0 && !f.sparesHDFS {
		choices += 2
	}
	switch draw := f.links / choices; f.links % choices {
	case 0:
		return "Kafka", l.brokers
	case 1:
		one := draw % len(l.brokers)
		return target{broker, one}.String(), l.brokers[one : one+1]
	case 2:
		if len(l.nameNodes) == 1 {
			return "the NameNode", l.nameNodes
		}
		one := draw % len(l.nameNodes)
		return target{member, one}.String(), l.nameNodes[one : one+1]
	}
	return "Kafka and the NameNode", slices.Concat(l.nameNodes, l.brokers)
}
