package harness

import (
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"net/netip"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"sluice/deployments/local"
)

// Proxy is Proxies for a cluster of one broker.
func (k *Kafka) Proxy(t testing.TB, onReply func(kmsg.Key)) *Proxy {
	t.Helper()
	return onlyProxy(t, k.proxies(t, nil, onReply))
}

// RequestProxy is like Proxy, but calls onRequest before each request is passed on.
func (k *Kafka) RequestProxy(t testing.TB, onRequest func(kmsg.Key)) *Proxy {
	t.Helper()
	return onlyProxy(t, k.proxies(t, onRequest, nil))
}

func onlyProxy(t testing.TB, proxies []*Proxy) *Proxy {
	t.Helper()
	if len(proxies) != 1 {
		t.Fatalf("one Kafka proxy needs a cluster of one broker, not %d", len(proxies))
	}
	return proxies[0]
}

// Proxies is a link to each broker. Clients that start from their addresses stay
// on them, because they put those addresses in place of the brokers'.
// If onReply is not nil, it is called before each reply is passed on.
func (k *Kafka) Proxies(t testing.TB, onReply func(kmsg.Key)) []*Proxy {
	t.Helper()
	return k.proxies(t, nil, onReply)
}

func (k *Kafka) proxies(t testing.TB, onRequest, onReply func(kmsg.Key)) []*Proxy {
	t.Helper()
	addrs := make([]string, len(k.Addrs))
	for i := range addrs {
		addrs[i] = local.FreeAddr()
	}
	readdress := func(frame []byte) []byte {
		for i, addr := range addrs {
			if broker := wireAddr(k.Addrs[i]); bytes.Contains(frame, broker) {
				frame = bytes.ReplaceAll(frame, broker, wireAddr(addr))
			}
		}
		return frame
	}
	relay := func(client, server net.Conn) {
		var asked sync.Map // from correlation id to the request's key
		requests := func() {
			forwardFrames(server, client, func(frame []byte) []byte {
				key := kmsg.Key(binary.BigEndian.Uint16(frame[4:]))
				if asked.Store(string(frame[8:12]), key); onRequest != nil {
					onRequest(key)
				}
				return frame
			})
		}
		replies := func() {
			forwardFrames(client, server, func(frame []byte) []byte {
				stored, _ := asked.LoadAndDelete(string(frame[4:8]))
				key, _ := stored.(kmsg.Key)
				if onReply != nil {
					onReply(key)
				}
				// A broker that refuses a produce or a fetch names the new leader.
				if key == kmsg.Metadata || key == kmsg.FindCoordinator || key == kmsg.Produce || key == kmsg.Fetch {
					return readdress(frame)
				}
				return frame
			})
		}
		Both(client, server, requests, replies)
	}
	proxies := make([]*Proxy, len(addrs))
	for i, addr := range addrs {
		proxies[i] = NewRelay(t, addr, k.Addrs[i], relay)
	}
	return proxies
}

// wireAddr is a broker's host and port as they stand side by side in a reply.
func wireAddr(addr string) []byte {
	parsed := netip.MustParseAddrPort(addr)
	return binary.BigEndian.AppendUint32([]byte(parsed.Addr().String()), uint32(parsed.Port()))
}

func forwardFrames(to io.Writer, from io.Reader, edit func([]byte) []byte) {
	for {
		frame, err := ReadFrame(from)
		if err != nil {
			return
		}
		if _, err := to.Write(edit(frame)); err != nil {
			return
		}
	}
}

// ReadFrame reads a four-byte length and that many bytes, and returns both.
// Kafka's and Hadoop's calls travel in such frames.
func ReadFrame(r io.Reader) ([]byte, error) {
	var length [4]byte
	if _, err := io.ReadFull(r, length[:]); err != nil {
		return nil, err
	}
	frame := make([]byte, 4+binary.BigEndian.Uint32(length[:]))
	_, err := io.ReadFull(r, frame[copy(frame, length[:]):])
	return frame, err
}
