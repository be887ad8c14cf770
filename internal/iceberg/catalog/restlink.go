package catalog

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// statusTokenExpired is the protocol's own status beside 401.
const statusTokenExpired = 419

// errUnchanged ends a call whose answer need not be parsed.
var errUnchanged = errors.New("the table has not changed")

// exchange is what one of the library's calls tells the link, and what the link has seen of its last answer.
type exchange struct {
	isConfig bool
	cached   func(metadataFile string) (state, bool) // for a call that loads a table

	status, size int
	version      int    // of the table's format
	unchanged    *Table // if it is the cached one
}

type exchangeKey struct{}

func (x *exchange) in(ctx context.Context) context.Context {
	return context.WithValue(ctx, exchangeKey{}, x)
}

// restLink carries the library's requests. It logs in, bounds each answer's time and size, and follows no redirect.
type restLink struct {
	RESTOptions
	transport *http.Transport
	login     *oauthLogin // nil without a client's credentials
	closed    context.Context
	close     context.CancelFunc
}

func newRESTLink(o RESTOptions) *restLink {
	l := &restLink{RESTOptions: o, transport: newTransport(o.TLS)}
	if o.ClientSecret != "" {
		l.login = newOAuthLogin(o)
	}
	l.closed, l.close = context.WithCancel(context.Background())
	return l
}

func newTransport(config *tls.Config) *http.Transport {
	return &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: config.Clone(), IdleConnTimeout: 15 * time.Second}
}

func (l *restLink) Close() {
	l.close()
	l.transport.CloseIdleConnections()
}

// RoundTrip implements http.RoundTripper.
func (l *restLink) RoundTrip(r *http.Request) (*http.Response, error) {
	x, isOurs := r.Context().Value(exchangeKey{}).(*exchange)
	if !isOurs || l.closed.Err() != nil {
		return nil, explained{errors.New("the catalog's client is closed")}
	}
	x.status = 0
	answer, body, err := l.send(r)
	if err == nil && l.login != nil && refusesToken(answer.StatusCode) && r.Body == nil { // once more, with a new token
		answer, body, err = l.send(r)
	}
	if err != nil {
		return nil, err
	}
	x.status, x.size = answer.StatusCode, len(body)
	switch {
	case x.status/100 == 3: // to follow it would send a commit again, and the token elsewhere
		to, _, _ := strings.Cut(answer.Header.Get("Location"), "?")
		return nil, fmt.Errorf("it redirects to %.200q", to)
	case x.status == http.StatusOK && x.isConfig:
		body, err = harmlessSettings(body)
	case x.status == http.StatusOK && x.cached != nil:
		err = x.skim(body)
	}
	if err != nil {
		return nil, err
	}
	answer.Body, answer.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	return answer, nil
}

func refusesToken(status int) bool {
	return status == http.StatusUnauthorized || status == statusTokenExpired
}

// send returns an answer whose body has been read and closed.
func (l *restLink) send(r *http.Request) (_ *http.Response, body []byte, err error) {
	ctx, cancel := until(r.Context(), l.closed)
	defer cancel()
	token := l.Token
	if l.login != nil {
		if token, err = l.login.token(ctx); err != nil {
			return nil, nil, err
		}
	}
	ctx, cancel = context.WithTimeoutCause(ctx, l.Timeout, fmt.Errorf("no answer within %s (%sCATALOG_TIMEOUT)", l.Timeout, l.Prefix))
	defer cancel()
	r = r.Clone(ctx)
	r.GetBody = nil                             // without it, Go cannot send a body twice
	r.Header.Del("X-Iceberg-Access-Delegation") // sluice wants no credentials for storage
	if token != "" {
		r.Header.Set("Authorization", "Bearer "+token)
	}
	answer, err := l.transport.RoundTrip(r)
	if err != nil {
		return nil, nil, err
	}
	defer answer.Body.Close()
	if body, err = io.ReadAll(io.LimitReader(answer.Body, maxMetadata+1)); len(body) > maxMetadata {
		err = explained{fmt.Errorf("an answer of the catalog at %s is longer than %d MiB; expire the table's snapshots", l.URL, maxMetadata>>20)}
	}
	if l.login != nil && refusesToken(answer.StatusCode) {
		l.login.forget(token)
	}
	if token != "" && answer.StatusCode != http.StatusOK { // errors quote it
		body = bytes.ReplaceAll(body, []byte(token), []byte("***"))
	}
	return answer, body, err
}

// harmlessSettings keeps of a server's settings those that say how its paths are made. With the others it could have
// the library look for a cloud's credentials, call another host, or load a table without its older snapshots.
func harmlessSettings(body []byte) ([]byte, error) {
	var settings struct {
		Defaults  map[string]string `json:"defaults"`
		Overrides map[string]string `json:"overrides"`
		Endpoints []string          `json:"endpoints,omitempty"`
	}
	if err := json.Unmarshal(body, &settings); err != nil {
		return nil, errors.New("its answer is not that of an Iceberg REST catalog")
	}
	for _, some := range []map[string]string{settings.Defaults, settings.Overrides} {
		maps.DeleteFunc(some, func(key, _ string) bool {
			return key != "prefix" && key != "namespace-separator" && key != "view-endpoints-supported"
		})
	}
	return json.Marshal(settings)
}

// skim notes a table's format version, which the library may not know, and fails with errUnchanged for the cached table.
func (x *exchange) skim(body []byte) error {
	var head struct {
		File     string `json:"metadata-location"`
		Metadata struct {
			Version int    `json:"format-version"`
			UUID    string `json:"table-uuid"`
		} `json:"metadata"`
	}
	if err := json.Unmarshal(body, &head); err != nil {
		return fmt.Errorf("its answer is no table: %w", err)
	}
	x.version = head.Metadata.Version
	if s, found := x.cached(head.File); found && head.File != "" && s.TableUUID().String() == head.Metadata.UUID {
		x.unchanged = s.Table
		return errUnchanged
	}
	return nil
}

// explained is an error that names its cause and its cure already.
type explained struct{ error }

func (e explained) Unwrap() error { return e.error }

// explain says what the catalog could not do, and adds a cure.
func (l *restLink) explain(doing string, x *exchange, err error) error {
	if known := (explained{}); errors.As(err, &known) {
		return known
	} else if errors.Is(err, context.Canceled) {
		return context.Canceled
	}
	variable, cure := l.Prefix+"CATALOG", "its log says more"
	switch {
	case errors.As(err, new(*tls.CertificateVerificationError)):
		cure = fmt.Sprintf("check %[1]s_TLS_CA_FILE and %[1]s_TLS_SERVER_NAME", variable)
	case x.status == 0 && strings.Contains(err.Error(), "remote error: tls"):
		cure = fmt.Sprintf("if it wants a client certificate, check %s_TLS_CERT_FILE", variable)
	case x.status == 0, x.status/100 == 3:
		cure = "check that it runs, and " + variable
	case refusesToken(x.status):
		cure = fmt.Sprintf("check %[1]s_TOKEN, or %[1]s_CLIENT_ID and %[1]s_CLIENT_SECRET; AWS's signatures are not supported", variable)
	case x.status == http.StatusForbidden:
		cure = fmt.Sprintf("give sluice's login the right to do so, or check %s_OAUTH_SCOPE", variable)
	case x.isConfig && x.status < http.StatusInternalServerError:
		cure = fmt.Sprintf("check %[1]s, which ends before /v1, and %[1]s_WAREHOUSE", variable)
	}
	status := ""
	if x.status > http.StatusOK {
		status = fmt.Sprintf("status %d: ", x.status)
	}
	return fmt.Errorf("the catalog at %s cannot %s: %s%s; %s", l.URL, doing, status, quote(err), cure)
}

// quote returns the start of an error's text, on one line.
func quote(err error) string {
	if request := new(url.Error); errors.As(err, &request) {
		err = request.Err
	}
	return fmt.Sprintf("%.600s", strings.Join(strings.Fields(err.Error()), " "))
}
