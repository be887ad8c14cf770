package chaos

import (
	"bytes"
	"cmp"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"sluice/deployments/local"
	"sluice/e2e/harness"
)

// link is one agent's or worker's own way to the servers, or all workers' way to a member of a group or to the metastore.
// It sees the steps of commits pass.
type link struct {
	brokers    []*harness.Proxy
	nameNodes  []*harness.Proxy // one for each sink; none for an agent
	metastores []*harness.Proxy // one, if there is a table

	commits trigger
	keeping *trigger // all workers share it; nil on other links
}

// toKafka returns the settings that lead over the link.
func (l *link) toKafka(t *testing.T, kafka *harness.Kafka) harness.Env {
	t.Helper()
	l.brokers = kafka.Proxies(t, func(key kmsg.Key) {
		if key == kmsg.Produce || key == kmsg.EndTxn {
			l.commits.step(l)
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

// toMetastore returns the address that leads over the link to another.
func (l *link) toMetastore(t *testing.T, addr string) string {
	t.Helper()
	proxy := harness.NewRelay(t, local.FreeAddr(), addr, l.relayThrift)
	l.metastores = append(l.metastores, proxy)
	return proxy.Addr
}

func containsAny(call []byte, words ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return bytes.Contains(call, []byte(word)) })
}

// relay takes each rename, and each call on a head, as a step of a commit.
// The keeper's steps are its changes to its own logs, to a merge's inputs and to a table's metadata.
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
			if l.keeping != nil && containsAny(frame, "rename", "create", "delete") &&
				containsAny(frame, "/_keeper/_changes/", "/_keeper/_iceberg/", "/_sluice-merging-", "/metadata/") {
				l.keeping.step(l)
			}
			if containsAny(frame, "rename", "/_head/") {
				l.commits.step(l)
			}
			awaitBlackHole(client)
			if _, err := server.Write(frame); err != nil {
				return
			}
		}
	}
	harness.Both(client, server, requests, func() { _, _ = io.Copy(client, server) })
}

// relayThrift takes each call that locks or changes a table, and its answer, as a step. Both begin with the call's name.
func (l *link) relayThrift(client, server net.Conn) {
	forward := func(to, from net.Conn) {
		buffer := make([]byte, 64<<10)
		for {
			n, err := from.Read(buffer)
			if err != nil {
				return
			}
			if containsAny(buffer[:min(n, 48)], "lock", "heartbeat", "alter_table", "add_partition") {
				cmp.Or(l.keeping, &l.commits).step(l)
				awaitBlackHole(from)
			}
			if _, err := to.Write(buffer[:n]); err != nil {
				return
			}
		}
	}
	harness.Both(client, server, func() { forward(server, client) }, func() { forward(client, server) })
}

// awaitBlackHole waits out one that has just begun, so that what has been read arrives late.
func awaitBlackHole(conn net.Conn) { _, _ = conn.Read(nil) }

// pick returns the connections that a fault takes, and their name.
func (l *link) pick(f fault) (string, []*harness.Proxy) {
	type choice struct {
		name    string
		proxies []*harness.Proxy
	}
	storage := slices.Concat(l.nameNodes, l.metastores)
	if f.target.role == member || f.target.role == metastore {
		return "all workers", storage
	}
	all := choice{"Kafka and the NameNode", slices.Concat(storage, l.brokers)}
	if len(l.metastores) > 0 {
		all.name = "Kafka, the NameNode and the metastore"
	}
	random := rand.New(rand.NewPCG(uint64(f.links), 0))
	one := random.IntN(len(l.brokers))
	choices := []choice{{"Kafka", l.brokers}, {target{broker, one}.String(), l.brokers[one : one+1]}}
	switch {
	case f.target.role == keeper: // each holds up the step
		choices = []choice{{"the NameNode and the metastore", storage}, all}
	case len(l.nameNodes) == 0 || f.sparesHDFS:
	case len(l.nameNodes) > 1:
		one = random.IntN(len(l.nameNodes))
		choices = append(choices, choice{target{member, one}.String(), l.nameNodes[one : one+1]}, all)
	default:
		choices = append(choices, choice{"the NameNode", l.nameNodes}, all)
	}
	picked := choices[random.IntN(len(choices))]
	return picked.name, picked.proxies
}
