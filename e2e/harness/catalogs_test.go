package harness

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	hms "github.com/beltran/gohive/hive_metastore"

	"sluice/bridge/kafka/certtest"
	"sluice/deployments/local"
)

func TestMetastoresGrantLocks(t *testing.T) {
	for _, version := range []string{local.Hive3, local.Hive2, local.Hive4} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			StartMetastore(t, local.MetastoreOptions{Version: version}).Do(t, func(c *hms.ThriftHiveMetastoreClient) error {
				ctx, table := t.Context(), "events"
				component := hms.NewLockComponent()
				component.Type, component.Level, component.Dbname, component.Tablename = hms.LockType_EXCLUSIVE, hms.LockLevel_TABLE, "default", &table
				request := hms.NewLockRequest()
				request.Component, request.User, request.Hostname = []*hms.LockComponent{component}, "test", "localhost"
				first, err := c.Lock(ctx, request)
				Must(t, err)
				second, err := c.Lock(ctx, request)
				Must(t, err)
				Must(t, c.Heartbeat(ctx, &hms.HeartbeatRequest{Lockid: &first.Lockid}))
				shown, err := c.ShowLocks(ctx, &hms.ShowLocksRequest{Dbname: &component.Dbname, Tablename: &table})
				Must(t, err)
				Must(t, c.Unlock(ctx, &hms.UnlockRequest{Lockid: first.Lockid}))
				then, err := c.CheckLock(ctx, &hms.CheckLockRequest{Lockid: second.Lockid})
				Must(t, err)
				if got := fmt.Sprint(first.State, second.State, len(shown.Locks), then.State); got != "ACQUIRED WAITING 2 ACQUIRED" {
					t.Errorf("the first lock, the second, the count, and the second after the first is released: %s", got)
				}
				return nil
			})
		})
	}
}

func TestRESTCatalog(t *testing.T) {
	t.Parallel()
	authority := certtest.NewAuthority(t, "authority")
	identity := authority.Issue(t, "localhost", time.Hour)
	catalog := StartRESTCatalog(t, RESTCatalogOptions{HDFS: SharedHDFS(t), Token: "fixed", ClientID: "id", ClientSecret: "secret",
		TokenLife: 2 * time.Second, CertFile: identity.CertFile, KeyFile: identity.KeyFile})
	pem, err := os.ReadFile(authority.CertFile)
	Must(t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(pem)
	client := http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
	// call returns the status 0 if no answer came.
	call := func(method, path, token, body string) (int, string) {
		request, err := http.NewRequestWithContext(t.Context(), method, catalog.URL+path, strings.NewReader(body))
		Must(t, err)
		request.Header.Set("Authorization", "Bearer "+token)
		if path == tokenPath {
			request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		}
		response, err := client.Do(request)
		if err != nil {
			return 0, err.Error()
		}
		defer response.Body.Close()
		text, err := io.ReadAll(response.Body)
		Must(t, err)
		return response.StatusCode, string(text)
	}
	expect := func(want int, method, path, token, body string) string {
		t.Helper()
		got, text := call(method, path, token, body)
		if got != want {
			t.Fatalf("%s %s: status %d, want %d: %s", method, path, got, want, text)
		}
		return text
	}

	const tables = "/v1/namespaces/default/tables"
	expect(401, "GET", tables, "wrong", "")
	expect(401, "POST", tokenPath, "", "grant_type=client_credentials&client_id=id&client_secret=wrong")
	var granted struct {
		Token string `json:"access_token"`
	}
	Must(t, json.Unmarshal([]byte(expect(200, "POST", tokenPath, "", "grant_type=client_credentials&client_id=id&client_secret=secret")), &granted))
	expect(200, "GET", tables, granted.Token, "")
	Until(t, "the token expires", func() bool { status, _ := call("GET", tables, granted.Token, ""); return status == 401 })

	expect(200, "POST", tables, "fixed", `{"name":"t","location":"`+SharedHDFS(t).URL+"/"+Name(t)+
		`","schema":{"type":"struct","fields":[{"id":1,"name":"n","type":"long","required":false}]}}`)
	for fate, status := range map[Fate]int{Pass: 200, DropAnswer: 0, DropRequest: 0, GatewayTimeout: 504} {
		catalog.OnCommit(func(Commit) Fate { return fate })
		expect(status, "POST", tables+"/t", "fixed", fmt.Sprintf(`{"requirements":[],"updates":[{"action":"set-properties","updates":{"fate%d":"x"}}]}`, fate))
	}
	catalog.Stop()
	expect(0, "GET", tables, "fixed", "")
	catalog.Start(t)
	table := expect(200, "GET", tables+"/t", "fixed", "")
	for fate := range GatewayTimeout + 1 {
		if applied := strings.Contains(table, fmt.Sprint("fate", fate)); applied == (fate == DropRequest) {
			t.Errorf("fate %d: the commit is applied: %t", fate, applied)
		}
	}
}
