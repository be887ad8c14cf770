package kafka

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"

	"sluice/deployments/local"
)

const clientSecret = "hush+hush/7Qx"

func clientAt(url string, more ...string) []string {
	return append([]string{"SASL_MECHANISM", "oauthbearer", "SASL_CLIENT_ID", "agent", "SASL_CLIENT_SECRET", clientSecret, "SASL_OAUTH_URL", url}, more...)
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func answer(w http.ResponseWriter, status int, format string, args ...any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = fmt.Fprintf(w, format, args...)
}

func jwtOf(claims string) string {
	return "e30." + base64.RawURLEncoding.EncodeToString([]byte(claims)) + ".c2ln"
}

// firstMessage returns what a new client would send to a broker.
func firstMessage(t *testing.T, c *Cluster) (string, error) {
	_, message, err := connect(t, c).OptValue(kgo.SASL).([]sasl.Mechanism)[0].Authenticate(t.Context(), "")
	return string(message), err
}

func TestWrongOAuthSettings(t *testing.T) {
	const url = "https://localhost/token"
	token := func(more ...string) []string { return append([]string{"SASL_MECHANISM", "oauthbearer"}, more...) }
	for want, pairs := range map[string][]string{
		"SASL_MECHANISM: is not set, although SLUICE_KAFKA_SASL_TOKEN": {"SASL_TOKEN", clientSecret},
		"SASL_CLIENT_ID: has no effect":                                clientAt(url, "SASL_MECHANISM", "plain"),
		"SASL_USER: has no effect":                                     clientAt(url, "SASL_USER", "a"),
		"SASL_CLIENT_ID: or SLUICE_KAFKA_SASL_TOKEN_FILE is required":  token(),
		"SASL_CLIENT_SECRET: is required":                              token("SASL_CLIENT_ID", "a", "SASL_OAUTH_URL", url),
		"SASL_OAUTH_URL: is required":                                  clientAt(""),
		"SASL_OAUTH_URL: is not an address":                            clientAt("https://agent:hush@localhost/token"),
		"without a user, a password or a query":                        clientAt(url + "?client_secret=hush"),
		"SASL_OAUTH_URL: has http://, although":                        clientAt("http://localhost", "SASL_OAUTH_CA_FILE", write(t, "")),
		"SASL_OAUTH_CA_FILE: open":                                     clientAt(url, "SASL_OAUTH_CA_FILE", write(t, "")+"x"),
		"keep either the token or the client":                          clientAt(url, "SASL_TOKEN", "a"),
		"SASL_TOKEN: does not hold a token alone":                      token("SASL_TOKEN", "Bearer "+clientSecret),
		"SASL_TOKEN_FILE: does not hold a token alone":                 token("SASL_TOKEN_FILE", write(t, `{"access_token":"hush"}`)),
		"with no extension_ before it":                                 clientAt(url, "SASL_EXTENSIONS", "extension_pool=hush"),
		"and is not auth":                                              clientAt(url, "SASL_EXTENSIONS", "auth=Bearer hush"),
		"has pool twice":                                               clientAt(url, "SASL_EXTENSIONS", "pool=hush,pool=b"),
	} {
		t.Run(want, func(t *testing.T) {
			_, _, err := load(t, pairs...)
			if wantError(t, err, want); strings.Contains(fmt.Sprint(err), "hush") {
				t.Errorf("a secret shows in: %v", err)
			}
		})
	}
	_, warnings, err := load(t, clientAt("http://localhost/token")...)
	must(t, err)
	wantError(t, warnings, "sends the token as it is", "the client's secret is sent as plain text")
}

func TestATokenFileIsReadForEachLoginAsPeopleSaveIt(t *testing.T) {
	file := write(t, "first")
	c := mustLoad(t, "SASL_MECHANISM", "OAuthBearer", "SASL_TOKEN_FILE", file, "SASL_EXTENSIONS", "logicalCluster = lkc-1, identityPoolId=a=b")
	must(t, os.WriteFile(file, []byte("\ufeff second== \r\n\r\n"), 0o600))
	if got, err := firstMessage(t, c); got != "n,,\x01auth=Bearer second==\x01identityPoolId=a=b\x01logicalCluster=lkc-1\x01\x01" {
		t.Errorf("sent %q, %v", got, err)
	}
	must(t, os.Remove(file))
	_, err := firstMessage(t, c)
	if wantError(t, c.Explain(err), "SLUICE_KAFKA_SASL_TOKEN_FILE", "no such file"); !kgo.IsRetryableBrokerErr(err) {
		t.Error("a client would not wait for the file")
	}
}

// pass has the client believe that some time has passed, once no request runs.
func (c *oauthClient) pass(d time.Duration) {
	c.mu.Lock()
	pending := c.pending
	c.mu.Unlock()
	if pending != nil {
		<-pending
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, t := range []*time.Time{&c.answered, &c.current.issued, &c.current.renewAt, &c.current.expiry} {
		if !t.IsZero() {
			*t = t.Add(-d)
		}
	}
}

func TestTokensAreSharedAndRenewedAhead(t *testing.T) {
	var requests atomic.Int32
	var away atomic.Bool
	secretFile := write(t, "first\n")
	c := mustLoad(t, clientAt(serve(t, func(w http.ResponseWriter, r *http.Request) {
		n := requests.Add(1)
		if id, secret, _ := r.BasicAuth(); away.Load() || id != "agent" || r.PostFormValue("scope") != "read write" || r.PostFormValue("audience") != "kafka" {
			answer(w, http.StatusServiceUnavailable, "")
		} else {
			answer(w, http.StatusOK, `{"access_token":"%s%d","expires_in":3600}`, secret, n)
		}
	}), "SASL_CLIENT_SECRET", "", "SASL_CLIENT_SECRET_FILE", secretFile, "SASL_OAUTH_SCOPE", "read  write", "SASL_OAUTH_AUDIENCE", "kafka")...)
	client := c.tokenLogin.tokens.(*oauthClient)
	// after has eight logins come at once. If they start a request, the later ones may have its answer.
	after := func(d time.Duration, wantRequests int32, want ...string) {
		t.Helper()
		client.pass(d)
		var logins sync.WaitGroup
		for range 8 {
			logins.Go(func() {
				if token, err := client.token(t.Context()); !slices.Contains(want, token) || (err != nil) != (token == "") {
					t.Errorf("got %q, %v; want %q", token, err, want)
				}
			})
		}
		logins.Wait()
		if client.pass(0); requests.Load() != wantRequests {
			t.Fatalf("%d requests when the token is %q, want %d", requests.Load(), want, wantRequests)
		}
	}
	after(0, 1, "first1")
	after(44*time.Minute, 1, "first1")
	must(t, os.WriteFile(secretFile, []byte("second"), 0o600))
	after(2*time.Minute, 2, "first1", "second2")
	after(0, 2, "second2")

	away.Store(true)
	after(46*time.Minute, 3, "second2")
	after(14*time.Minute, 4, "")
	away.Store(false)
	after(requestPause, 5, "second5")

	c.tokenLogin.OnBrokerConnect(kgo.BrokerMetadata{}, 0, nil, kerr.SaslAuthenticationFailed)
	after(requestPause, 5, "second5")
	after(refusedTokenLife, 6, "second5", "second6")
}

func TestATokenWithoutExpiresInEndsByItsOwnClaim(t *testing.T) {
	expiry := time.Now().Add(time.Hour).Truncate(time.Second)
	c := mustLoad(t, clientAt(serve(t, func(w http.ResponseWriter, _ *http.Request) {
		answer(w, http.StatusOK, `{"access_token":%q}`, jwtOf(fmt.Sprintf(`{"exp":%d}`, expiry.Unix())))
	}))...)
	if token, err := c.tokenLogin.tokens.(*oauthClient).endpoint.request(); err != nil || !token.expiry.Equal(expiry) || !token.renewAt.Before(expiry) {
		t.Errorf("got %+v, %v", token, err)
	}
}

func TestTheEndpointsFaultsAreNotTheBrokers(t *testing.T) {
	answering := func(status int, body string) string {
		return serve(t, func(w http.ResponseWriter, r *http.Request) {
			_, sent, _ := r.BasicAuth()
			w.Header().Set("Location", "/elsewhere")
			answer(w, status, "%s", strings.ReplaceAll(body, "ECHO", clientSecret+` \u001b\n `+sent+" "+r.Header.Get("Authorization")))
		})
	}
	for _, one := range []struct {
		url, want string
		temporary bool
	}{
		{answering(401, `{"error":"invalid_client","error_description":"ECHO"}`), `SASL_CLIENT_SECRET: the token endpoint URL refused the client "agent" (status 401 invalid_client *** *** Basic ***)`, false},
		{answering(400, `{"error":"invalid_scope"}`), "SASL_OAUTH_SCOPE: the token endpoint URL refused the scope", false},
		{answering(404, "<html>ECHO"), "SASL_OAUTH_URL: the token endpoint URL answers without a token (status 404)", true},
		{answering(307, ""), "answers without a token (status 307)", true},
		{answering(200, "<html>ECHO"), "answers without a token", true},
		{answering(503, "ECHO"), "gives no tokens now (status 503)", true},
		{"http://" + local.FreeAddr(), "SASL_OAUTH_URL: the token endpoint URL cannot be reached", true},
	} {
		c := mustLoad(t, clientAt(one.url)...)
		_, err := firstMessage(t, c)
		message := fmt.Sprint(c.Explain(err))
		if !strings.Contains(message, strings.Replace(one.want, " URL ", " "+one.url+" ", 1)) || kgo.IsRetryableBrokerErr(err) != one.temporary ||
			strings.Contains(message, "hush") || strings.Contains(message, "broker") {
			t.Errorf("got %s, want %s", message, one.want)
		}
	}
}

func TestASilentEndpointIsNamedBeforeCheckGivesUp(t *testing.T) {
	done := make(chan struct{})
	c := mustLoad(t, clientAt(serve(t, func(http.ResponseWriter, *http.Request) { <-done }))...)
	defer close(done)
	_, err := firstMessage(t, c)
	wantError(t, c.Explain(err), "SLUICE_KAFKA_SASL_OAUTH_URL", "no answer came in 4s")
}

func TestARefusedTokenIsDescribedAndNotShown(t *testing.T) {
	for token, want := range map[string]string{
		"opaque7Qx":                                      "is not a JWT",
		jwtOf(`{"sub":"a","exp":1700000000}`):            "expired at 2023-11-14T22:13:20Z",
		jwtOf(`{"sub":"a\n","iss":"i","aud":["x","y"]}`): `the subject "a\n", the issuer "i" and the audience "x,y"`,
	} {
		c := mustLoad(t, "SASL_MECHANISM", "oauthbearer", "SASL_TOKEN", token)
		_, err := firstMessage(t, c)
		must(t, err)
		err = c.Explain(kerr.SaslAuthenticationFailed)
		if wantError(t, err, want, "SLUICE_KAFKA_SASL_TOKEN"); strings.Contains(err.Error(), token) {
			t.Errorf("the token shows in: %v", err)
		}
	}
}
