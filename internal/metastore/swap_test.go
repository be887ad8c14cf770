package metastore

import (
	"bytes"
	"net"
	"strings"
	"testing"
	"time"

	hms "github.com/beltran/gohive/hive_metastore"
)

// A process may be frozen after the answer to its heartbeat, where no test with a server can stop it.
func TestCommitIsNotSentLongAfterItsHeartbeat(t *testing.T) {
	for silence, wantSent := range map[time.Duration]bool{0: true, 31 * time.Second: false} {
		socket, peer := net.Pipe()
		defer peer.Close()
		c, sent := &Catalog{dialer: dialer{Options: Options{Timeout: time.Minute}}}, new(bytes.Buffer)
		conn := &connection{ctx: t.Context(), socket: socket, dialer: &c.dialer}
		conn.open(strings.NewReader(""), sent)
		entry := IcebergEntry{Name: "t", MetadataFile: "/next"}
		s := &swapping{Catalog: c, Swap: Swap{From: "/base", To: entry}, caller: t.Context(), lock: c.newLock(entry.target(), time.Minute, entry.MetadataFile)}
		s.lock.beat = time.Now().Add(-silence)

		err := s.alter(conn, &hms.Table{Parameters: map[string]string{}, Sd: &hms.StorageDescriptor{SerdeInfo: &hms.SerDeInfo{}}})
		if (sent.Len() > 0) != wantSent || (s.pending != "") != wantSent || strings.Contains(err.Error(), "has not committed") == wantSent {
			t.Errorf("after %s it sent %d bytes: %v", silence, sent.Len(), err)
		}
	}
}
