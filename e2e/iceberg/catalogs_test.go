package iceberg_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	hms "github.com/beltran/gohive/hive_metastore"

	"sluice/deployments/local"
	"sluice/e2e/harness"
)

var catalogKinds = []string{"hive", "rest"}

// catalogLink is one test's way to a shared catalog, which it may break.
type catalogLink struct {
	kind   string
	url    string // for sluice
	direct string // for readers, whom no fault reaches

	stop, start func()

	// metadataFile returns the one that a table points to, or nothing if there is no such table.
	metadataFile func(table string) string
	// register makes a table of a metadata file.
	register func(table, location, metadataFile string)

	// onCommit decides on each request that would change a table. It may block. In a metastore its sender has the table's lock.
	onCommit atomic.Pointer[func() harness.Fate]
	// beforeCommit is called when a commit begins, and may block. Others can commit meanwhile.
	beforeCommit atomic.Pointer[func()]
}

func linkTo(t testing.TB, kind string) *catalogLink {
	link := &catalogLink{kind: kind}
	link.onCommit.Store(new(func() harness.Fate { return harness.Pass }))
	link.beforeCommit.Store(new(func() {}))
	if kind == "hive" {
		link.toMetastore(t, harness.SharedMetastore(t))
	} else {
		link.toREST(t, harness.SharedRESTCatalog(t, harness.RESTCatalogOptions{}))
	}
	return link
}

// atNextCommit has a hook decide on the next commit alone. The channel is closed when the hook has returned.
func (l *catalogLink) atNextCommit(hook func() harness.Fate) <-chan struct{} {
	var taken atomic.Bool
	done := make(chan struct{})
	l.onCommit.Store(new(func() harness.Fate {
		if taken.Swap(true) {
			return harness.Pass
		}
		defer close(done)
		return hook()
	}))
	return done
}

func (l *catalogLink) toREST(t testing.TB, server *harness.RESTCatalog) {
	l.url, l.direct = server.URL, server.DirectURL
	l.stop, l.start = server.Stop, func() { server.Start(t) }
	server.OnCommit(func(harness.Commit) harness.Fate {
		(*l.beforeCommit.Load())()
		return (*l.onCommit.Load())()
	})
	call := func(method, path, body string) string {
		request, err := http.NewRequestWithContext(harness.Context(t), method, l.direct+"/v1/namespaces/default/"+path, strings.NewReader(body))
		harness.Must(t, err)
		response, err := http.DefaultClient.Do(request)
		harness.Must(t, err)
		defer response.Body.Close()
		var answer struct {
			File  string `json:"metadata-location"`
			Error struct{ Message string }
		}
		harness.Must(t, json.NewDecoder(response.Body).Decode(&answer))
		if answer.File == "" && response.StatusCode != http.StatusNotFound {
			t.Fatalf("%s %s: %s: %s", method, path, response.Status, answer.Error.Message)
		}
		return answer.File
	}
	l.metadataFile = func(table string) string {
		return call(http.MethodGet, "tables/"+strings.TrimPrefix(table, "default."), "")
	}
	l.register = func(table, _, file string) {
		call(http.MethodPost, "register", fmt.Sprintf(`{"name":%q,"metadata-location":%q}`, strings.TrimPrefix(table, "default."), file))
	}
}

func (l *catalogLink) toMetastore(t testing.TB, server *harness.Metastore) {
	proxy := harness.NewRelay(t, local.FreeAddr(), server.Addr, l.relayThrift)
	l.url, l.direct = "thrift://"+proxy.Addr, server.URL
	l.stop, l.start = proxy.Cut, proxy.Heal
	l.metadataFile = func(table string) string {
		if found := server.Table(t, table); found != nil {
			return found.Parameters["metadata_location"]
		}
		return ""
	}
	l.register = func(table, location, file string) {
		definition := hms.NewTable()
		definition.DbName, definition.TableName, _ = strings.Cut(table, ".")
		definition.TableType = "EXTERNAL_TABLE"
		definition.Parameters = map[string]string{"EXTERNAL": "TRUE", "table_type": "ICEBERG", "metadata_location": file}
		definition.Sd = &hms.StorageDescriptor{Location: location, Cols: []*hms.FieldSchema{{Name: "n", Type: "bigint"}}, SerdeInfo: &hms.SerDeInfo{}}
		server.Do(t, func(c *hms.ThriftHiveMetastoreClient) error { return c.CreateTable(t.Context(), definition) })
	}
}

// relayThrift knows a call by its first bytes: a version of four, the length of the method's name, and that name.
func (l *catalogLink) relayThrift(client, server net.Conn) {
	var dropAnswer atomic.Bool
	harness.Both(client, server, func() {
		for answer := make([]byte, 1<<16); ; {
			n, err := server.Read(answer)
			if err != nil || dropAnswer.Load() {
				return
			}
			_, _ = client.Write(answer[:n]) // The other direction notices a client that is gone.
		}
	}, func() {
		for buffer := make([]byte, 1<<16); ; {
			n, err := client.Read(buffer)
			if err != nil {
				return
			}
			switch method := buffer[min(n, 8):n]; {
			case bytes.HasPrefix(method, []byte("lock")):
				(*l.beforeCommit.Load())()
			case bytes.HasPrefix(method, []byte("alter_table")):
				fate := (*l.onCommit.Load())()
				if fate == harness.DropRequest {
					return
				}
				dropAnswer.Store(fate != harness.Pass)
			}
			if _, err := server.Write(buffer[:n]); err != nil {
				return
			}
		}
	})
}

// await waits for a hook.
func await(t testing.TB, what string, done <-chan struct{}) {
	t.Helper()
	select {
	case <-done:
	case <-harness.Context(t).Done():
		t.Fatalf("still after %s: waiting until %s", harness.Patience, what)
	}
}
