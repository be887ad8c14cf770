package security_test

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"sluice/e2e/harness"
)

const (
	issuerName = "https://issuer.test"
	audience   = "kafka"
	// shortLife has tokens renewed every few seconds.
	shortLife = 5 * time.Second
)

var encode = base64.RawURLEncoding.EncodeToString

// tokenHeader begins every token, so a text without it shows none.
var tokenHeader = encode([]byte(`{"alg":"RS256","kid":"test"}`))

// issuer signs JSON Web Tokens, which the broker verifies with the key in keySetURL.
type issuer struct {
	key       *rsa.PrivateKey
	keySetURL string
}

func newIssuer(t *testing.T) *issuer {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	harness.Must(t, err)
	keySet := fmt.Sprintf(`{"keys":[{"kty":"RSA","kid":"test","use":"sig","alg":"RS256","e":"AQAB","n":%q}]}`, encode(key.N.Bytes()))
	return &issuer{key, "file:" + write(t, keySet)}
}

func (i *issuer) sign(subject, audience string, life time.Duration) string {
	expiry := time.Now().Add(life).Round(time.Second)
	signed := tokenHeader + "." + encode(fmt.Appendf(nil, `{"iss":%q,"sub":%q,"aud":%q,"iat":%d,"exp":%d}`,
		issuerName, subject, audience, expiry.Add(-life.Abs()).Unix(), expiry.Unix()))
	digest := sha256.Sum256([]byte(signed))
	signature, _ := rsa.SignPKCS1v15(nil, i.key, crypto.SHA256, digest[:]) // cannot fail with this key and digest
	return signed + "." + encode(signature)
}

// tokenEndpoint gives any client that has the right secret a token in its own name, over TLS and behind a proxy.
type tokenEndpoint struct {
	*harness.Proxy
	issued atomic.Int32
}

func (b *broker) startEndpoint(t *testing.T, life time.Duration) *tokenEndpoint {
	e := &tokenEndpoint{}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		client, secret, _ := r.BasicAuth()
		if secret != url.QueryEscape(b.password) || r.PostFormValue("grant_type") != "client_credentials" {
			w.WriteHeader(http.StatusUnauthorized)
			_, _ = fmt.Fprintf(w, `{"error":"invalid_client","error_description":"%s is not the secret"}`, secret)
			return
		}
		e.issued.Add(1)
		_, _ = fmt.Fprintf(w, `{"access_token":%q,"token_type":"Bearer","expires_in":%d}`, b.issuer.sign(client, r.PostFormValue("audience"), life), life/time.Second)
	}))
	id := b.authority.Issue(t, "localhost", year)
	pair, err := tls.LoadX509KeyPair(id.CertFile, id.KeyFile)
	harness.Must(t, err)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{pair}}
	server.Config.ErrorLog = log.New(io.Discard, "", 0) // handshakes fail on purpose
	server.StartTLS()
	t.Cleanup(server.Close)
	e.Proxy = harness.NewProxy(t, server.Listener.Addr().String())
	return e
}

func (b *broker) oauth(pairs ...string) harness.Env {
	return b.overTLS("OAUTH", "SASL_MECHANISM", "OAUTHBEARER").With(kafkaEnv(pairs...))
}

func (b *broker) oauthClient(e *tokenEndpoint, client string, pairs ...string) harness.Env {
	return b.oauth("SASL_CLIENT_ID", client, "SASL_CLIENT_SECRET", b.password, "SASL_OAUTH_AUDIENCE", audience, "SASL_OAUTH_CA_FILE", b.authority.CertFile,
		"SASL_OAUTH_URL", "https://"+strings.Replace(e.Addr, "127.0.0.1", "localhost", 1)+"/token").With(kafkaEnv(pairs...))
}
