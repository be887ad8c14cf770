package metastore

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/apache/thrift/lib/go/thrift"
	hms "github.com/beltran/gohive/hive_metastore"
	"go.uber.org/goleak"

	"sluice/internal/hivetable"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// reply is the answer to a connection's first call.
func reply(t testing.TB, method string, kind thrift.TMessageType, body thrift.TStruct) []byte {
	buffer := thrift.NewTMemoryBuffer()
	protocol := thrift.NewTBinaryProtocolConf(buffer, nil)
	if err := errors.Join(protocol.WriteMessageBegin(t.Context(), method, kind, 1), body.Write(t.Context(), protocol)); err != nil {
		t.Fatal(err)
	}
	return buffer.Bytes()
}

type endless byte

func (e endless) Read(b []byte) (int, error) {
	for i := range b {
		b[i] = byte(e)
	}
	return len(b), nil
}

func TestPeersThatAreNoMetastore(t *testing.T) {
	empty := reply(t, "set_ugi", thrift.REPLY, &hms.ThriftHiveMetastoreSetUgiResult{})
	begin := string(empty[:len(empty)-1])
	for want, answer := range map[string]io.Reader{
		"its answer begins with 'H'": strings.NewReader("HTTP/1.1 400 Bad Request\r\n\r\n"),
		"its answer begins with 'S'": strings.NewReader("SSH-2.0-OpenSSH\r\n"),
		"it wants TLS":               strings.NewReader("\x15\x03\x03\x00\x02\x02\x50"),
		"it wants Kerberos":          bytes.NewReader(saslMessage(saslError, []byte("Invalid status -128"))),
		"does not know the call":     bytes.NewReader(reply(t, "set_ugi", thrift.EXCEPTION, thrift.NewTApplicationException(thrift.UNKNOWN_METHOD, "no"))),
		"exceeds the limit":          strings.NewReader(begin + "\x0f\x00\x00\x0b\x00\xff\xff\xff"),                       // a list of 16 million strings
		"longer than 64 MiB":         io.MultiReader(strings.NewReader(begin+"\x0b\x00\x00\x03\xff\xff\xff"), endless(1)), // a string of 64 MiB
	} {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		go func() {
			if conn, err := listener.Accept(); err == nil {
				defer conn.Close()
				_, _ = io.Copy(conn, answer)
				_, _ = io.Copy(io.Discard, conn) // it keeps the connection open
			}
		}()
		catalog, err := New(Options{Addresses: []string{listener.Addr().String()}, Timeout: time.Minute})
		if err != nil {
			t.Fatal(err)
		}
		_, err = catalog.Inspect(t.Context(), targetOf(t, hivetable.Text, id).Table)
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), catalog.String()) {
			t.Errorf("got %v, want %q", err, want)
		}
		catalog.Close()
		listener.Close()
	}
}

// FuzzTable reads any answer as a table. One that fits needs no second change.
func FuzzTable(f *testing.F) {
	var targets []*target
	for i, format := range []hivetable.Format{hivetable.JSON, hivetable.Avro, hivetable.Parquet} {
		targets = append(targets, targetOf(f, format, id+`,{"name":"more","type":{"type":"record","name":"M","fields":[`+id+`]}}`))
		result := &hms.ThriftHiveMetastoreGetTableReqResult{Success: &hms.GetTableResult_{Table: targetOf(f, format, id).definition("ann")}}
		f.Add(uint8(i), reply(f, "get_table_req", thrift.REPLY, result))
	}
	socket, other := net.Pipe()
	defer socket.Close()
	defer other.Close()
	f.Fuzz(func(t *testing.T, which uint8, answer []byte) {
		conn := &connection{ctx: context.Background(), socket: socket, dialer: &dialer{Options: Options{Timeout: time.Minute}}}
		conn.open(bytes.NewReader(answer), io.Discard)
		target := targets[int(which)%len(targets)]
		fitting, err := new(Catalog).load(conn, target)
		if err != nil || fitting == nil {
			return
		}
		fitting.table.Sd.Cols, fitting.table.Parameters = fitting.columns, fitting.properties
		if again, err := target.fit(fitting.table); err != nil || again.needsChange() {
			t.Errorf("%v does not settle: %v", fitting.table, err)
		}
	})
}
