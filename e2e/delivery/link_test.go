package delivery

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"google.golang.org/protobuf/encoding/protowire"

	"sluice/deployments/local"
	"sluice/e2e/harness"
)

// call is one request to the NameNode, or a commit to Kafka. Its paths are below
// the flow's root, with names and ids blanked, so it is equal in every run.
type call struct {
	method, path, to string
	nth              int // counts equal calls from 1
}

func (c call) String() string {
	return strings.Join(strings.Fields(fmt.Sprintf("%s %s %s #%d", c.method, c.path, c.to, c.nth)), " ")
}

const offsetCommit = "OffsetCommit"

// commits reports whether the call renames a head to another offset.
func (c call) commits() bool {
	return strings.Contains(c.path, "/_head/") && c.to != "" && c.to != c.path
}

// publishes reports whether the call gives a file its final name.
func (c call) publishes() bool { return c.to != "" && !strings.HasPrefix(c.to, "/_") }

// onData reports whether the call is the given one, on a staged data file.
func (c call) onData(method string) bool { return c.method == method && dataFile.MatchString(c.path) }

var (
	dataFile = regexp.MustCompile(`/_staged/_ID/_\d+$`)
	randomID = regexp.MustCompile(`([_-])[0-9a-f]{16}($|[/.])`)
	topicID  = regexp.MustCompile(`/_NAME-[^/]{22}`)
)

// link stands between workers and both servers. It records their calls and can hold any of them.
type link struct {
	nameNode, kafka *harness.Proxy
	env             env

	flow *flow
	ctx  context.Context

	connections atomic.Int32 // that are open to the NameNode

	mu                sync.Mutex
	requests, replies stage
}

// stage is a point that each call passes: before the server has seen it, or after.
type stage struct {
	calls []call
	traps []*trap
}

// trap holds every matching call until it is released.
type trap struct {
	link             *link
	match            func(call) bool
	spring, release  func()
	sprung, released chan struct{}
}

func (f *flow) newLink(t *testing.T) *link {
	t.Helper()
	l := &link{flow: f, ctx: t.Context()}
	l.nameNode = harness.NewRelay(t, local.FreeAddr(), f.hdfs.Addrs[0], l.relay)
	l.kafka = f.kafka.Proxy(t, func(key kmsg.Key) {
		if key == kmsg.OffsetCommit {
			l.pass(&l.replies, call{method: offsetCommit})
		}
	})
	l.env = f.pathAt(l.nameNode.Addr).With(env{"SLUICE_KAFKA_BROKERS": l.kafka.Addr})
	return l
}

// holdRequests keeps calls from the NameNode.
func (l *link) holdRequests(match func(call) bool) *trap { return l.hold(&l.requests, match) }

// holdReplies lets calls take effect, and keeps the worker from learning it.
func (l *link) holdReplies(match func(call) bool) *trap { return l.hold(&l.replies, match) }

func (l *link) hold(s *stage, match func(call) bool) *trap {
	tr := &trap{link: l, match: match, sprung: make(chan struct{}), released: make(chan struct{})}
	tr.spring = sync.OnceFunc(func() { close(tr.sprung) })
	tr.release = sync.OnceFunc(func() { close(tr.released) })
	l.mu.Lock()
	defer l.mu.Unlock()
	s.traps = append(s.traps, tr)
	return tr
}

// await waits until the trap holds a call of the worker.
func (tr *trap) await(t *testing.T, worker *harness.Sluice) {
	t.Helper()
	select {
	case <-tr.sprung:
	case <-worker.Done():
	case <-time.After(harness.Patience):
	}
	select {
	case <-tr.sprung: // a worker may end without waiting for a call of its background
	default:
		t.Fatalf("the worker (running: %t) has not made the awaited call; it made %v", worker.Running(), tr.link.executed())
	}
}

// executed returns the calls that the servers have answered, and forgets them.
func (l *link) executed() []call {
	l.mu.Lock()
	defer l.mu.Unlock()
	calls := l.replies.calls
	l.requests.calls, l.replies.calls = nil, nil
	return calls
}

// answered reports whether the servers have answered such a call.
func (l *link) answered(match func(call) bool) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.ContainsFunc(l.replies.calls, match)
}

func (l *link) pass(s *stage, c call) {
	l.mu.Lock()
	for c.nth = 1; slices.Contains(s.calls, c); {
		c.nth++
	}
	s.calls = append(s.calls, c)
	traps := s.traps
	l.mu.Unlock()
	for _, tr := range traps {
		if tr.match(c) {
			tr.spring()
			select {
			case <-tr.released:
			case <-l.ctx.Done():
			}
		}
	}
}

// relay follows Hadoop's RPC protocol: a seven-byte greeting and a frame of
// context, then a request and its reply in turn.
func (l *link) relay(client, server net.Conn) {
	l.connections.Add(1)
	defer l.connections.Add(-1)
	if _, err := io.CopyN(server, client, 7); err != nil {
		return
	}
	forward := func(to, from net.Conn, inspect func(frame []byte)) bool {
		frame, err := harness.ReadFrame(from)
		if err == nil {
			inspect(frame)
			_, err = to.Write(frame)
		}
		return err == nil
	}
	var c call
	onRequest := func(frame []byte) {
		if c = l.parse(frame); c.path != "" {
			l.pass(&l.requests, c)
		}
	}
	onReply := func(frame []byte) {
		// A close is asked again until the answer is yes, and how often is chance.
		notYet := c.method == "complete" && bytes.Equal(message(frame, 1), []byte{1 << 3, 0})
		if c.path != "" && !notYet {
			l.pass(&l.replies, c)
		}
	}
	for ok := forward(server, client, func([]byte) {}); ok; {
		ok = forward(server, client, onRequest) && forward(client, server, onReply)
	}
}

// parse leaves the path empty for a call that has none, such as a lease's renewal.
func (l *link) parse(request []byte) call {
	c := call{method: field(message(request, 1), 1)}
	arguments := message(request, 2)
	c.path = l.blank(field(arguments, 1))
	if strings.HasPrefix(c.method, "rename") {
		c.to = l.blank(field(arguments, 2))
	}
	return c
}

func (l *link) blank(path string) string {
	if !strings.HasPrefix(path, "/") {
		return ""
	}
	if path == l.flow.root {
		return "/"
	}
	path = strings.ReplaceAll(strings.TrimPrefix(path, l.flow.root), l.flow.name, "NAME")
	return randomID.ReplaceAllString(topicID.ReplaceAllString(path, "/_NAME"), "${1}ID$2")
}

// message returns the i-th of a frame's protobuf messages, each of which follows its length.
func message(frame []byte, i int) []byte {
	rest := frame[4:]
	for ; ; i-- {
		body, n := protowire.ConsumeBytes(rest)
		if n < 0 || i == 0 {
			return body
		}
		rest = rest[n:]
	}
}

// field returns a string field of a protobuf message, or "".
func field(message []byte, want protowire.Number) string {
	for len(message) > 0 {
		number, kind, n := protowire.ConsumeField(message)
		if n < 0 {
			break
		}
		if number == want && kind == protowire.BytesType {
			value, _ := protowire.ConsumeString(message[protowire.SizeTag(number):])
			return value
		}
		message = message[n:]
	}
	return ""
}
