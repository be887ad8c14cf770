package netcat

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"sluice/bridge/sources/stream/streamtest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func start(rig *streamtest.Rig, vars streamtest.Vars) *streamtest.Rig {
	vars["LISTEN"] = "tcp://127.0.0.1:0"
	return rig.Start(Kind(), vars)
}

func finish(t *testing.T, conn *net.TCPConn) string {
	t.Helper()
	streamtest.Must(t, conn.CloseWrite())
	replies, err := io.ReadAll(conn)
	streamtest.Must(t, err)
	return string(replies)
}

func TestEachLineGetsOneReply(t *testing.T) {
	rig := start(streamtest.New(t), streamtest.Vars{"MAX_EVENT_SIZE": "20KiB"})
	longest := strings.Repeat("x", 20<<10)
	got := finish(t, rig.Dial("\ufeffa\r\n\n"+longest+"\r\n"+strings.Repeat(longest, 3)+"\nb"))
	if want := "OK\nOK\nOK\nFAILED: the line is over 20480 bytes, the source's MAX_EVENT_SIZE\nOK\n"; got != want {
		t.Errorf("%q", got)
	}
	rig.Expect("a", "", longest, "b")
	if n := rig.Metric("events_dropped_total", "too_large"); n != 1 {
		t.Errorf("%d drops", n)
	}
}

func TestReplyWaitsForKafkaButReadingDoesNot(t *testing.T) {
	rig := streamtest.New(t)
	reached, resume := rig.Stall()
	conn := start(rig, streamtest.Vars{}).Dial("a\n")
	<-reached
	fmt.Fprint(conn, "b\n")
	streamtest.Until(t, "the second line is read", func() bool { return rig.Metric("events_attempted_total") == 2 })
	streamtest.Must(t, conn.SetReadDeadline(time.Now().Add(100*time.Millisecond)))
	if n, err := conn.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("before the acknowledgement: %d, %v", n, err)
	}
	resume()
	streamtest.Must(t, conn.SetReadDeadline(time.Now().Add(streamtest.Patience)))
	if got := finish(t, conn); got != "OK\nOK\n" {
		t.Errorf("%q", got)
	}
}

func TestStopInMidStreamStoresJustWhatItAnswered(t *testing.T) {
	rig := start(streamtest.New(t), streamtest.Vars{})
	conn := rig.Dial("")
	written := make(chan struct{})
	go func() {
		defer close(written)
		for i, err := 0, error(nil); err == nil; i++ {
			_, err = fmt.Fprintf(conn, "%d\n", i)
		}
	}()
	var want []string
	for replies := bufio.NewScanner(conn); replies.Scan() && replies.Text() == "OK"; {
		if want = append(want, fmt.Sprint(len(want))); len(want) == 5000 {
			rig.Stop()
		}
	}
	conn.Close()
	<-written
	streamtest.Must(t, rig.Result())
	rig.Expect(want...)
}

func TestIdleConnectionEndsWithoutItsHalfLine(t *testing.T) {
	rig := start(streamtest.New(t), streamtest.Vars{"IDLE_TIMEOUT": "4s"})
	if got, _ := io.ReadAll(rig.Dial("whole\nhal")); string(got) != "OK\nFAILED: the connection ended 3 bytes into the line\n" {
		t.Errorf("%q", got)
	}
	rig.Expect("whole")
}

func TestWithoutAckNothingIsWritten(t *testing.T) {
	rig := start(streamtest.New(t), streamtest.Vars{"ACK": "false"})
	if got := finish(t, rig.Dial("a\nb\n")); got != "" {
		t.Errorf("%q", got)
	}
	rig.AwaitDelivered(2)
	rig.Expect("a", "b")
}

func TestSingleRunDoesNotListen(t *testing.T) {
	rig := streamtest.New(t)
	rig.Runtime.Once = true
	streamtest.Must(t, start(rig, streamtest.Vars{}).Result())
	rig.AwaitLog("not listening")
}
