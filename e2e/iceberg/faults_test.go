package iceberg_test

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/apache/thrift/lib/go/thrift"

	"sluice/bridge/iceberg/icebergtest"
	"sluice/deployments/local"
	"sluice/e2e/harness"
	"sluice/internal/iceberg/catalog"
	"sluice/internal/metastore"
	"sluice/sinks/rootdir"
	"sluice/sinks/sinktest"
	"sluice/sinks/storage/hdfsfs"
)

func TestACrashAndAFreezeAtEachChangeOfAnAppend(t *testing.T) {
	for _, kind := range catalogKinds {
		t.Run(kind, func(t *testing.T) {
			servers, _ := realServers(t, kind)
			icebergtest.RunFaults(t, servers, sinktest.ChangingCalls, "an append")
		})
	}
}

// realServers returns HDFS and a catalog, with the URL of that. Each request to the catalog is one call of a keeper.
func realServers(t testing.TB, kind string) (*icebergtest.Servers, string) {
	hdfs := harness.SharedHDFS(t)
	fs, err := hdfsfs.New(hdfsfs.Options{ConfDir: hdfs.ConfDir})
	harness.Must(t, err)
	t.Cleanup(func() { fs.Close() })
	servers := &icebergtest.Servers{FS: fs, Address: hdfs.URL, NewRoot: func(t testing.TB) string { return "/" + harness.Name(t) }}
	if kind == "rest" {
		direct := harness.SharedRESTCatalog(t, harness.RESTCatalogOptions{}).DirectURL
		servers.NewCatalog = func(t testing.TB, root *rootdir.Dir, around icebergtest.Around) catalog.Catalog {
			if around == nil {
				return catalog.NewREST(root, catalog.RESTOptions{URL: direct})
			}
			return catalog.NewREST(root, catalog.RESTOptions{URL: relayRequests(t, direct, around)})
		}
		return servers, direct
	}
	server := harness.SharedMetastore(t)
	servers.NewCatalog = func(t testing.TB, root *rootdir.Dir, around icebergtest.Around) catalog.Catalog {
		address := server.URL
		if around != nil {
			address = "thrift://" + harness.NewRelay(t, local.FreeAddr(), server.Addr, relayCalls(around)).Addr
		}
		client, err := metastore.New(metastore.Options{Addresses: []string{address}})
		harness.Must(t, err)
		return catalog.NewHive(root, client, 2*time.Second)
	}
	return servers, server.URL
}

// methodOf names a call that only reads as the suite knows it.
func methodOf(name string, reads bool) string {
	if reads {
		return "Stat"
	}
	return name
}

// relayRequests returns the URL of a proxy that passes each request through around. After a fault the client gets no answer.
func relayRequests(t testing.TB, target string, around icebergtest.Around) string {
	to, err := url.Parse(target)
	harness.Must(t, err)
	proxy := httputil.NewSingleHostReverseProxy(to)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer := httptest.NewRecorder()
		if around(sinktest.Call{Method: methodOf(r.Method, r.Method == http.MethodGet), Path: r.URL.Path, Do: func() error {
			proxy.ServeHTTP(answer, r)
			return nil
		}}) != nil {
			panic(http.ErrAbortHandler)
		}
		w.WriteHeader(answer.Code)
		_, _ = answer.Body.WriteTo(w) // the client notices
	}))
	t.Cleanup(front.Close)
	return front.URL
}

// relayCalls is the same for a metastore.
func relayCalls(around icebergtest.Around) harness.Relay {
	return func(client, server net.Conn) {
		defer client.Close()
		defer server.Close()
		requests, answers := bufio.NewReader(client), bufio.NewReader(server)
		for {
			method, request, err := readMessage(requests)
			var answer []byte
			if err == nil {
				reads := strings.HasPrefix(method, "get_") || method == "set_ugi" || method == "show_locks"
				err = around(sinktest.Call{Method: methodOf(method, reads), Do: func() (err error) {
					if _, err = server.Write(request); err == nil {
						_, answer, err = readMessage(answers)
					}
					return err
				}})
			}
			if err == nil {
				_, err = client.Write(answer)
			}
			if err != nil {
				return
			}
		}
	}
}

// readMessage returns the method and the bytes of one message of Thrift.
func readMessage(from io.Reader) (method string, message []byte, err error) {
	var read bytes.Buffer
	protocol := thrift.NewTBinaryProtocolConf(unbuffered{Reader: io.TeeReader(from, &read)}, nil)
	if method, _, _, err = protocol.ReadMessageBegin(context.Background()); err == nil {
		err = protocol.Skip(context.Background(), thrift.STRUCT)
	}
	return method, read.Bytes(), err
}

// unbuffered is a transport that only reads, and never ahead.
type unbuffered struct {
	thrift.TTransport
	Reader io.Reader
}

func (u unbuffered) Read(b []byte) (int, error) { return u.Reader.Read(b) }
func (unbuffered) RemainingBytes() uint64       { return 1 << 30 }
