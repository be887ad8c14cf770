package avro

import (
	"bytes"
	"compress/zlib"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/goleak"

	"sluice/bridge/flume/wire"
	"sluice/bridge/kafka/certtest"
	"sluice/bridge/sources/stream/streamtest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// handshake is what the Java client sends: two hashes, no protocol, and an empty map.
var handshake = strings.Repeat("c", hashSize) + "\x00" + strings.Repeat("s", hashSize) + "\x02\x00"

func event(body string, header ...string) string {
	var headers []kgo.RecordHeader
	for pair := range slices.Chunk(header, 2) {
		headers = append(headers, kgo.RecordHeader{Key: pair[0], Value: []byte(pair[1])})
	}
	return string(wire.AppendEvent(nil, headers, []byte(body)))
}

func request(message, parameters string) string {
	return string(wire.AppendBytes([]byte{0}, message)) + parameters
}

func batch(events ...string) string {
	return request(appendBatch, string(binary.AppendVarint(nil, int64(len(events))))+strings.Join(events, "")+"\x00")
}

// inPieces is a frame whose buffers end in the middle of values.
func inPieces(serial uint32, data string) []byte {
	pieces := slices.Collect(slices.Chunk([]byte(data), 7+len(data)/5))
	out := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, serial), uint32(len(pieces)))
	for _, piece := range pieces {
		out = append(binary.BigEndian.AppendUint32(out, uint32(len(piece))), piece...)
	}
	return out
}

type client struct {
	net.Conn
	t      *testing.T
	serial uint32
}

func start(rig *streamtest.Rig, vars streamtest.Vars) *streamtest.Rig {
	vars["LISTEN"] = "tcp://127.0.0.1:0"
	return rig.Start(Kind(), vars)
}

func (c *client) send(data string) {
	if c.serial++; c.serial == 1 {
		data = handshake + data
	}
	_, err := c.Write(inPieces(c.serial, data))
	streamtest.Must(c.t, err)
}

func (c *client) expect(want string) {
	c.t.Helper()
	serial, data, err := readFrame(c, 1<<10, nil)
	streamtest.Must(c.t, err)
	got, greeted := string(data), true
	if c.serial == 1 {
		got, greeted = strings.CutPrefix(got, matched)
	}
	if serial != c.serial || !greeted || got != want && (!strings.HasPrefix(got, errorText) || want[0] == 0 || !strings.Contains(got, want)) {
		c.t.Errorf("reply %d to call %d is %q; want %q", serial, c.serial, data, want)
	}
}

func (c *client) call(data, want string) {
	c.t.Helper()
	c.send(data)
	c.expect(want)
}

// deflating is a client's end with compression-type=deflate.
type deflating struct {
	net.Conn
	out *zlib.Writer
	in  io.Reader
}

func deflate(conn net.Conn) net.Conn { return &deflating{Conn: conn, out: zlib.NewWriter(conn)} }

func (d *deflating) Write(p []byte) (int, error) {
	n, err := d.out.Write(p)
	return n, errors.Join(err, d.out.Flush())
}

func (d *deflating) Read(p []byte) (n int, err error) {
	if d.in == nil {
		if d.in, err = zlib.NewReader(d.Conn); err != nil {
			return 0, err
		}
	}
	return d.in.Read(p)
}

func TestCallsOverEveryTransport(t *testing.T) {
	identity := certtest.NewAuthority(t, "ca").Issue(t, "localhost", time.Hour)
	secure := func(conn net.Conn) net.Conn { return tls.Client(conn, &tls.Config{InsecureSkipVerify: true}) }
	for name, layers := range map[string][]func(net.Conn) net.Conn{
		"plain": nil, "deflate": {deflate}, "TLS": {secure}, "deflate in TLS": {secure, deflate}, "TLS in deflate": {deflate, secure},
	} {
		t.Run(name, func(t *testing.T) {
			vars := streamtest.Vars{}
			if strings.Contains(name, "TLS") {
				vars = streamtest.Vars{"TLS_CERT_FILE": identity.CertFile, "TLS_KEY_FILE": identity.KeyFile}
			}
			rig := start(streamtest.New(t), vars)
			socket := rig.Dial("")
			c := &client{Conn: socket, t: t}
			for _, layer := range layers {
				c.Conn = layer(c.Conn)
			}
			long := strings.Repeat("x", 100<<10)
			c.call(request(ping, ""), "")
			c.call(request(appendOne, event("one", "a", "1")), statusOK)
			c.call(batch(event(""), event(long, "a", "2", "b", "3"), event("\xff\n", "c", "4")), statusOK)
			c.call(request(appendBatch, "\x00"), statusOK)
			streamtest.Must(t, socket.Close())
			rig.Stop()
			streamtest.Must(t, rig.Result())
			rig.Expect("a=1|one", "", "a=2 b=3|"+long, "c=4|\xff\n")
			if ok, failures := rig.Metric("avro_calls_total", "ok"), rig.Metric("errors_total", stageInput); ok != 3 || failures != 0 {
				t.Errorf("%d calls and %d errors", ok, failures)
			}
		})
	}
}

func TestOKWaitsForKafkaEvenThroughAStop(t *testing.T) {
	rig := streamtest.New(t)
	reached, resume := rig.Stall()
	c := &client{Conn: start(rig, streamtest.Vars{"ACK_TIMEOUT": "1m"}).Dial(""), t: t}
	c.send(batch(event("a")))
	<-reached
	rig.Stop()
	streamtest.Must(t, c.SetReadDeadline(time.Now().Add(100*time.Millisecond)))
	if n, err := c.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("before the acknowledgement: %d, %v", n, err)
	}
	resume()
	streamtest.Must(t, c.SetReadDeadline(time.Now().Add(streamtest.Patience)))
	c.expect(statusOK)
	rig.Expect("a")
}

func TestFailedWhileKafkaIsAway(t *testing.T) {
	rig := streamtest.New(t)
	rig.NoBroker()
	c := &client{Conn: start(rig, streamtest.Vars{"ACK_TIMEOUT": "100ms"}).Dial(""), t: t}
	c.call(batch(event("a")), statusFailed)
}

func TestALongRequestDoesNotWaitForMemoryForEver(t *testing.T) {
	rig := start(streamtest.New(t), streamtest.Vars{"ACK_TIMEOUT": "100ms"})
	long := inPieces(1, handshake+batch(event(strings.Repeat("x", 100<<10))))
	// Each stops half way, so one holds all that this address may have.
	answers := make(chan string)
	for range 2 {
		conn := rig.Dial(string(long[:len(long)/2]))
		go func() {
			_, data, _ := readFrame(conn, 1<<10, nil)
			answers <- string(data)
		}()
	}
	if got := <-answers; got != matched+statusFailed {
		t.Errorf("%q", got)
	}
	rig.Stop()
	<-answers
}

func TestARefusedCallStoresNothing(t *testing.T) {
	rig := start(streamtest.New(t), streamtest.Vars{"MAX_BATCH_EVENTS": "2", "MAX_REQUEST_SIZE": "64KiB"})
	c := &client{Conn: rig.Dial(""), t: t}
	c.call(batch(event("a"), event("b"), event("c")), "MAX_BATCH_EVENTS")
	c.call(batch(event("a"), event("b", "h", strings.Repeat("x", maxEventHeaderBytes))), "the headers of event 2")
	c.call(batch(event("a"), "\x00\x7e"), "does not hold Flume events")
	c.call(batch(event("a"))+"more", "4 bytes follow")
	c.call(batch(event("kept")), statusOK)
	c.call(request("drop", ""), `calls "drop"`)

	for _, conn := range []net.Conn{rig.Dial(""), deflate(rig.Dial(""))} {
		(&client{Conn: conn, t: t}).call(batch(event(strings.Repeat("x", 64<<10))), "MAX_REQUEST_SIZE")
	}
	if reply, _ := io.ReadAll(rig.Dial("GET / HTTP/1.1\r\n\r\n")); !bytes.Contains(reply, []byte("not Flume's Avro RPC")) {
		t.Errorf("to HTTP: %q", reply)
	}
	rig.Expect("kept")
}

func TestAnEventTooLargeForKafkaIsSplit(t *testing.T) {
	rig := start(streamtest.New(t), streamtest.Vars{"MAX_EVENT_SIZE": "1KiB"})
	body := strings.Repeat("x", 100<<10)
	(&client{Conn: rig.Dial(""), t: t}).call(batch(event(body)), statusOK)
	if parts := rig.Events(); len(parts) != 2 || strings.TrimPrefix(parts[0], "split=first|")+strings.TrimPrefix(parts[1], "split=last|") != body {
		t.Errorf("%.30q", parts)
	}
}

type canned struct {
	net.Conn
	in io.Reader
}

func (c canned) Read(p []byte) (int, error) { return c.in.Read(p) }

// FuzzConnection decodes what a client sends. Events that pass must survive being sent again.
func FuzzConnection(f *testing.F) {
	calls := slices.Concat(inPieces(1, handshake+batch(event("a", "k", "v"), event(""))), inPieces(2, request(appendOne, event("b"))))
	var packed bytes.Buffer
	w := zlib.NewWriter(&packed)
	_, _ = w.Write(calls)
	streamtest.Must(f, w.Flush())
	f.Add(calls)
	f.Add(packed.Bytes())
	f.Add(frame(1, []byte(handshake+request(appendBatch, "\x01\x06\x00\x02a\x00")))) // a block with its size
	decode := func(data []byte, first bool) (events []string, err error) {
		c, err := parseCall(data, first)
		if err == nil && c.message != ping {
			err = c.each(func(headers []kgo.RecordHeader, body []byte) error {
				events = append(events, string(wire.AppendEvent(nil, headers, body)))
				return nil
			})
		}
		return events, err
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		const limit = 64 << 10
		in := inflate(canned{in: bytes.NewReader(input)})
		for first := true; ; first = false {
			_, data, err := readFrame(in, limit, func() error { return nil })
			if len(data) > limit {
				t.Fatalf("a frame of %d bytes", len(data))
			}
			if err != nil {
				return
			}
			if events, err := decode(data, first); err == nil && len(events) > 0 {
				if again, err := decode([]byte(batch(events...)), false); err != nil || !slices.Equal(again, events) {
					t.Fatalf("%q became %q: %v", events, again, err)
				}
			}
		}
	})
}
