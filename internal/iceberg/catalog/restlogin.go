package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
)

// oauthLogin gets tokens with a client's credentials. The library's own login heeds no context, and keeps a token that has been refused.
type oauthLogin struct {
	config  clientcredentials.Config
	client  *http.Client
	prefix  string
	current atomic.Pointer[accessToken]
}

type accessToken struct {
	text    string
	renewAt time.Time // zero if it lasts until it is refused
}

func newOAuthLogin(o RESTOptions) *oauthLogin {
	endpoint, transport := cmp.Or(o.OAuthURL, o.URL+"/v1/oauth/tokens"), newTransport(o.TLS)
	transport.DisableKeepAlives = true
	if o.TLS != nil && hostOf(endpoint) != hostOf(o.URL) {
		transport.TLSClientConfig.ServerName = "" // that is the catalog's
	}
	return &oauthLogin{
		config: clientcredentials.Config{ // as Java's client sends them
			ClientID: o.ClientID, ClientSecret: o.ClientSecret, TokenURL: endpoint, Scopes: []string{cmp.Or(o.OAuthScope, "catalog")}, AuthStyle: oauth2.AuthStyleInParams,
		},
		client: &http.Client{Transport: transport, Timeout: o.Timeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }},
		prefix: o.Prefix,
	}
}

func hostOf(address string) string {
	if u, err := url.Parse(address); err == nil {
		return u.Hostname()
	}
	return ""
}

// token returns one that has at least a quarter of its life left.
func (l *oauthLogin) token(ctx context.Context) (string, error) {
	if t := l.current.Load(); t != nil && (t.renewAt.IsZero() || time.Now().Before(t.renewAt)) {
		return t.text, nil
	}
	asked := time.Now()
	issued, err := l.config.Token(context.WithValue(ctx, oauth2.HTTPClient, l.client))
	if err != nil {
		return "", cmp.Or(ctx.Err(), l.explain(err))
	}
	t := &accessToken{text: issued.AccessToken}
	if !issued.Expiry.IsZero() {
		t.renewAt = asked.Add(time.Until(issued.Expiry) / 4 * 3)
	}
	l.current.Store(t)
	return t.text, nil
}

// forget drops a token that the catalog has refused.
func (l *oauthLogin) forget(text string) {
	if t := l.current.Load(); t != nil && t.text == text {
		l.current.CompareAndSwap(t, nil)
	}
}

func (l *oauthLogin) explain(err error) error {
	cure := "check %[1]sCATALOG_OAUTH_URL, and that %[1]sCATALOG_TLS_CA_FILE suits it too"
	if refusal := new(oauth2.RetrieveError); errors.As(err, &refusal) { // whose own text may quote the request
		err = fmt.Errorf("status %d %s %s", refusal.Response.StatusCode, refusal.ErrorCode, refusal.ErrorDescription)
		cure = "check %[1]sCATALOG_CLIENT_ID, %[1]sCATALOG_CLIENT_SECRET, %[1]sCATALOG_OAUTH_SCOPE and %[1]sCATALOG_OAUTH_URL"
	}
	cause := strings.ReplaceAll(quote(err), l.config.ClientSecret, "***")
	return explained{fmt.Errorf("%s gives no token for the catalog: %s; %s", l.config.TokenURL, cause, fmt.Sprintf(cure, l.prefix))}
}
