package harness

import (
	"bytes"
	"context"
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"sluice/deployments/local"
)

// RESTCatalogOptions describe a REST catalog. The zero value serves tables in local folders to anyone, without TLS.
type RESTCatalogOptions struct {
	// HDFS, if set, is a cluster where tables may lie too.
	HDFS *HDFS
	// Token, if set, is a bearer token that the catalog accepts.
	Token string
	// ClientID and ClientSecret, if set, get tokens from TokenURL by OAuth2's client credentials.
	ClientID, ClientSecret string
	// TokenLife is how long such a token is accepted, in whole seconds. The default is an hour.
	TokenLife time.Duration
	// CertFile and KeyFile, in PEM form, turn TLS on. URL then names the host localhost.
	CertFile, KeyFile string
}

// RESTCatalog is Iceberg's Java REST catalog behind a front, which adds TLS, credentials and faults.
type RESTCatalog struct {
	// URL is the front's, without /v1. TokenURL is its OAuth2 endpoint.
	URL, TokenURL string
	// DirectURL goes past the front, for the test's own reads.
	DirectURL string
	// Server is the catalog itself.
	Server *local.RESTCatalog

	addr   string
	shared bool
	tls    *tls.Config
	tokens *tokenIssuer
	proxy  *httputil.ReverseProxy

	mu       sync.Mutex
	front    *http.Server
	onCommit func(Commit) Fate
}

// Commit is a request to change a table.
type Commit struct {
	// Table is namespace.name.
	Table string
	// Body is the request's JSON: its requirements and updates.
	Body string
}

// Fate is what becomes of a Commit.
type Fate int

const (
	// Pass hands the request to the catalog, and its answer to the client.
	Pass Fate = iota
	// DropAnswer hands the request to the catalog, then closes the connection.
	DropAnswer
	// DropRequest closes the connection, and the catalog sees nothing.
	DropRequest
	// GatewayTimeout hands the request to the catalog, then answers 504 as a load balancer would.
	GatewayTimeout
)

// StartRESTCatalog starts a catalog for this test alone. It has the namespace "default".
func StartRESTCatalog(t testing.TB, options RESTCatalogOptions) *RESTCatalog {
	t.Helper()
	needJava(t)
	var hdfs *local.HDFS
	if options.HDFS != nil {
		hdfs = options.HDFS.HDFS
	}
	server, err := local.StartRESTCatalog(hdfs)
	Must(t, err)
	closeWithTest(t, server)
	return newFront(t, server, options, false)
}

// SharedRESTCatalog gives the test a front of its own to the catalog on SharedHDFS that a package's tests share.
func SharedRESTCatalog(t testing.TB, options RESTCatalogOptions) *RESTCatalog {
	t.Helper()
	hdfs := SharedHDFS(t)
	shared.restOnce.Do(func() { shared.rest, shared.restErr = local.StartRESTCatalog(hdfs.HDFS) })
	Must(t, shared.restErr)
	return newFront(t, shared.rest, options, true)
}

// Front returns another front to the same catalog, with its own port, options and faults. Its Stop closes only that port.
func (c *RESTCatalog) Front(t testing.TB, options RESTCatalogOptions) *RESTCatalog {
	t.Helper()
	return newFront(t, c.Server, options, true)
}

func newFront(t testing.TB, server *local.RESTCatalog, options RESTCatalogOptions, shared bool) *RESTCatalog {
	t.Helper()
	c := &RESTCatalog{Server: server, DirectURL: "http://" + server.Addr, addr: local.FreeAddr(), shared: shared, tokens: newTokenIssuer(options)}
	c.URL = "http://" + c.addr
	if options.CertFile != "" {
		pair, err := tls.LoadX509KeyPair(options.CertFile, options.KeyFile)
		Must(t, err)
		c.tls = &tls.Config{Certificates: []tls.Certificate{pair}}
		c.URL = "https://" + strings.Replace(c.addr, "127.0.0.1", "localhost", 1)
	}
	c.TokenURL = c.URL + tokenPath
	c.proxy = httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: server.Addr})
	c.proxy.Transport = &http.Transport{DisableKeepAlives: true} // A kept connection would not outlive a restart.
	c.proxy.ErrorLog = log.New(io.Discard, "", 0)
	t.Cleanup(c.closeFront)
	c.Start(t)
	return c
}

// Stop begins an outage: connections are closed and new ones refused. A catalog of the test's own is killed too.
func (c *RESTCatalog) Stop() {
	c.closeFront()
	if !c.shared {
		c.Server.Kill()
	}
}

// Start ends an outage. The port, the tables and the tokens are as before.
func (c *RESTCatalog) Start(t testing.TB) {
	t.Helper()
	Must(t, c.Server.Start())
	listener, err := net.Listen("tcp", c.addr)
	Must(t, err)
	if c.tls != nil {
		listener = tls.NewListener(listener, c.tls)
	}
	front := &http.Server{Handler: http.HandlerFunc(c.serve), ReadHeaderTimeout: Patience, ErrorLog: c.proxy.ErrorLog}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.front = front
	go func() { _ = front.Serve(listener) }() // It returns when the front is closed.
}

func (c *RESTCatalog) closeFront() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.front != nil {
		c.front.Close()
	}
}

// OnCommit has the hook decide on every commit from now on; nil ends that. Calls may overlap. A hook that blocks
// holds its request, which then reaches the catalog even if the client has given up or died.
func (c *RESTCatalog) OnCommit(hook func(Commit) Fate) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.onCommit = hook
}

// TokensIssued counts the tokens that TokenURL has handed out.
func (c *RESTCatalog) TokensIssued() int { return c.tokens.count() }

var tablePath = regexp.MustCompile(`^/v1/namespaces/([^/]+)/tables/([^/]+)$`)

func (c *RESTCatalog) serve(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == tokenPath {
		c.tokens.issue(w, r)
		return
	}
	if !c.tokens.admit(w, r) {
		return
	}
	c.mu.Lock()
	hook := c.onCommit
	c.mu.Unlock()
	table := tablePath.FindStringSubmatch(r.URL.Path)
	if hook == nil || table == nil || r.Method != http.MethodPost {
		c.proxy.ServeHTTP(w, r)
		return
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		panic(http.ErrAbortHandler) // which is how a handler closes its connection
	}
	fate := hook(Commit{Table: table[1] + "." + table[2], Body: string(body)})
	// The proxy would end the request with the client's connection, unless the context has an end of its own.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), Patience)
	defer cancel()
	r = r.WithContext(ctx)
	r.Body = io.NopCloser(bytes.NewReader(body))
	switch fate {
	case Pass:
		c.proxy.ServeHTTP(w, r)
	case GatewayTimeout:
		c.proxy.ServeHTTP(httptest.NewRecorder(), r)
		http.Error(w, "upstream request timeout", http.StatusGatewayTimeout)
	case DropAnswer:
		c.proxy.ServeHTTP(httptest.NewRecorder(), r)
		panic(http.ErrAbortHandler)
	case DropRequest:
		panic(http.ErrAbortHandler)
	}
}
