package kafka

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
)

const tokenTimeout = 15 * time.Second

// tokenEndpoint asks for tokens with a client's credentials. It reads the files of the secret and the authorities each time.
type tokenEndpoint struct {
	*oauthSettings
	secretFile string
}

func (e tokenEndpoint) request() (accessToken, error) {
	roots, err := readAuthorities("SASL_OAUTH_CA_FILE", e.SASLOAuthCAFile)
	if err != nil {
		return accessToken{}, err
	}
	client := &http.Client{
		Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true},
		Timeout:       tokenTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }, // the secret goes to one address
	}
	login := clientcredentials.Config{
		ClientID: e.SASLClientID, ClientSecret: currentSecret(e.SASLClientSecret, e.secretFile),
		TokenURL: e.SASLOAuthURL, Scopes: strings.Fields(e.SASLOAuthScope),
		AuthStyle: oauth2.AuthStyleInHeader, // which RFC 6749 has every server accept
	}
	if e.SASLOAuthAudience != "" {
		login.EndpointParams = url.Values{"audience": {e.SASLOAuthAudience}}
	}
	asked := time.Now()
	issued, err := login.Token(context.WithValue(context.Background(), oauth2.HTTPClient, client))
	if err != nil {
		return accessToken{}, e.explain(err, login.ClientSecret)
	}
	token := accessToken{text: issued.AccessToken, issued: asked, expiry: issued.Expiry}
	if c := claimsOf(token.text); token.expiry.IsZero() && c != nil { // expires_in is optional
		token.expiry = c.expiry
	}
	if !token.expiry.IsZero() {
		token.renewAt = asked.Add(token.expiry.Sub(asked) / 4 * 3)
	}
	return token, nil
}

func (e tokenEndpoint) silent(wait time.Duration) error {
	return e.unreachable("no answer came in " + wait.String())
}

func (e tokenEndpoint) unreachable(cause string) error {
	return e.failed("SASL_OAUTH_URL", true, "cannot be reached (%s); check the address, and that the endpoint runs", cause)
}

func (e tokenEndpoint) failed(variable string, temporary bool, format string, args ...any) error {
	return &settingError{variable, tokenError{"the token endpoint " + e.SASLOAuthURL + " " + fmt.Sprintf(format, args...), temporary}}
}

func (e tokenEndpoint) explain(err error, secret string) error {
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		return e.explainRefusal(refusal, secret)
	}
	request, isRequest := errors.AsType[*url.Error](err)
	if !isRequest {
		return e.failed("SASL_OAUTH_URL", true, "answers without a token (%s); check the address", e.quote(err.Error(), secret))
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return e.failed("SASL_OAUTH_CA_FILE", false, "has a certificate that is not trusted (%v); the file must hold the authority "+
			"that signed it, and the address a name that it is for", request.Err)
	}
	return e.unreachable(e.quote(request.Err.Error(), secret))
}

// explainRefusal leaves out the body of the answer, which may quote the request.
func (e tokenEndpoint) explainRefusal(refusal *oauth2.RetrieveError, secret string) error {
	status := refusal.Response.StatusCode
	answer := e.quote(fmt.Sprintf("status %d %s %s", status, refusal.ErrorCode, refusal.ErrorDescription), secret)
	switch {
	case status >= http.StatusInternalServerError || status == http.StatusTooManyRequests:
		return e.failed("SASL_OAUTH_URL", true, "gives no tokens now (%s); see its log", answer)
	case refusal.ErrorCode == "invalid_scope":
		return e.failed("SASL_OAUTH_SCOPE", false, "refused the scope %q (%s); name one that the client may have", e.SASLOAuthScope, answer)
	case refusal.ErrorCode == "" && status != http.StatusUnauthorized:
		return e.failed("SASL_OAUTH_URL", true, "answers without a token (%s); check the address", answer)
	}
	variable := "SASL_CLIENT_SECRET"
	if e.secretFile != "" {
		variable += "_FILE"
	}
	return e.failed(variable, false, "refused the client %q (%s); check its secret, %sSASL_CLIENT_ID, and that it may use the grant client_credentials",
		e.SASLClientID, answer, prefix)
}

// quote makes one short line of the endpoint's words, without the secret in any form in which it was sent.
func (e tokenEndpoint) quote(text, secret string) string {
	escaped := url.QueryEscape(secret)
	header := base64.StdEncoding.EncodeToString([]byte(url.QueryEscape(e.SASLClientID) + ":" + escaped))
	text = strings.NewReplacer(header, "***", secret, "***", escaped, "***").Replace(text)
	words := strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) })
	return fmt.Sprintf("%.400s", strings.Join(words, " "))
}
