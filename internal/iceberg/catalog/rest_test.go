package catalog_test

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"sluice/bridge/kafka/certtest"
	"sluice/internal/iceberg/catalog"
	"sluice/internal/iceberg/catalog/catalogtest"
)

// These are the answers that the real server, in e2e/catalogs, does not give.

const tablePath = "/v1/p/namespaces/default/tables/t"

// fakeREST has settings that sluice must not heed, and a prefix that it must.
func fakeREST(t *testing.T, onTable http.HandlerFunc) (*httptest.Server, *http.ServeMux) {
	mux := http.NewServeMux()
	mux.HandleFunc(tablePath, onTable)
	mux.HandleFunc("/v1/config", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"defaults":{"snapshot-loading-mode":"refs","header.Idempotency-Key":"1"},"overrides":{"prefix":"p","uri":"http://%s/moved"}}`, r.Host)
	})
	server := httptest.NewUnstartedServer(mux)
	t.Cleanup(server.Close)
	return server, mux
}

func answerTable(w io.Writer, metadata []byte) {
	fmt.Fprintf(w, `{"metadata-location":"/00001-a.metadata.json","metadata":%s}`, metadata)
}

func TestRESTHeedsOnlyHarmlessSettingsAndShowsItsCertificate(t *testing.T) {
	root := newRoot(t)
	server, _ := fakeREST(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.RawQuery != "" || r.Header.Get("Idempotency-Key")+r.Header.Get("X-Iceberg-Access-Delegation") != "" {
			t.Errorf("got %s with %v", r.URL, r.Header)
		}
		answerTable(w, fullTableAt(root))
	})
	server.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	server.StartTLS()
	identity := certtest.NewAuthority(t, "authority").Issue(t, "sluice", time.Hour)
	pair, err := tls.LoadX509KeyPair(identity.CertFile, identity.KeyFile)
	if err != nil {
		t.Fatal(err)
	}
	config := server.Client().Transport.(*http.Transport).TLSClientConfig
	config.Certificates = []tls.Certificate{pair}
	c := catalog.NewREST(root, catalog.RESTOptions{URL: server.URL, TLS: config})
	defer c.Close()
	catalogtest.Must(t)(c.Load(t.Context(), catalog.Ref{Name: "t"}))
}

func TestRESTRefusesOddAnswers(t *testing.T) {
	root := newRoot(t)
	for words, answer := range map[string]http.HandlerFunc{
		"format version 9": func(w http.ResponseWriter, _ *http.Request) { answerTable(w, []byte(`{"format-version":9}`)) },
		"is no table":      func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>") },
		"redirects to": func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, "/moved", http.StatusTemporaryRedirect)
		},
		"longer than 64": func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, 65<<20)) },
		"status 403": func(w http.ResponseWriter, r *http.Request) {
			http.Error(w, fmt.Sprintf(`{"error":{"message":"not with %s"}}`, r.Header.Get("Authorization")), http.StatusForbidden)
		},
	} {
		server, _ := fakeREST(t, answer)
		server.Start()
		c := catalog.NewREST(root, catalog.RESTOptions{URL: server.URL, Token: "hush"})
		_, err := c.Load(t.Context(), catalog.Ref{Name: "t"})
		if c.Close(); err == nil || !strings.Contains(err.Error(), words) || strings.Contains(err.Error(), "hush") || errors.Is(err, catalog.ErrNoTable) {
			t.Errorf("got %v, want an error with %q", err, words)
		}
	}
}

func TestRESTReplacesARevokedToken(t *testing.T) {
	root := newRoot(t)
	server, mux := fakeREST(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer 2" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		answerTable(w, fullTableAt(root))
	})
	var issued atomic.Int32
	mux.HandleFunc("/login", func(w http.ResponseWriter, r *http.Request) {
		if scope := r.PostFormValue("scope"); scope != "read write" {
			t.Errorf("the scope is %q", scope)
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token":"%d","expires_in":3600}`, issued.Add(1))
	})
	server.Start()
	c := catalog.NewREST(root, catalog.RESTOptions{URL: server.URL, ClientID: "id", ClientSecret: "hush", OAuthURL: server.URL + "/login", OAuthScope: "read write"})
	defer c.Close()
	for range 2 { // the second time with the same token
		catalogtest.Must(t)(c.Load(t.Context(), catalog.Ref{Name: "t"}))
	}
}
