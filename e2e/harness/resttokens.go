package harness

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"
)

const tokenPath = "/v1/oauth/tokens"

// tokenIssuer is the part of a REST catalog's front that hands out and checks bearer tokens.
type tokenIssuer struct {
	options RESTCatalogOptions

	mu      sync.Mutex
	expires map[string]time.Time
}

func newTokenIssuer(options RESTCatalogOptions) *tokenIssuer {
	options.TokenLife = cmp.Or(options.TokenLife, time.Hour)
	return &tokenIssuer{options: options, expires: map[string]time.Time{}}
}

// issue answers a request for a token, as in RFC 6749, section 4.4. The credentials may be in the form or in the header.
func (i *tokenIssuer) issue(w http.ResponseWriter, r *http.Request) {
	id, secret := r.PostFormValue("client_id"), r.PostFormValue("client_secret")
	if user, password, found := r.BasicAuth(); found {
		id, _ = url.QueryUnescape(user) // What is badly escaped becomes empty, and is refused.
		secret, _ = url.QueryUnescape(password)
	}
	switch {
	case r.PostFormValue("grant_type") != "client_credentials":
		answerJSON(w, http.StatusBadRequest, `{"error":"unsupported_grant_type"}`)
	case secret == "" || id != i.options.ClientID || secret != i.options.ClientSecret:
		answerJSON(w, http.StatusUnauthorized, `{"error":"invalid_client","error_description":"unknown client or wrong secret"}`)
	default:
		token := rand.Text()
		i.mu.Lock()
		i.expires[token] = time.Now().Add(i.options.TokenLife)
		i.mu.Unlock()
		answerJSON(w, http.StatusOK, fmt.Sprintf(`{"access_token":%q,"token_type":"bearer","expires_in":%d,`+
			`"issued_token_type":"urn:ietf:params:oauth:token-type:access_token"}`, token, i.options.TokenLife/time.Second))
	}
}

// admit reports whether a request may go on to the catalog, and answers it if not.
func (i *tokenIssuer) admit(w http.ResponseWriter, r *http.Request) bool {
	if i.options.Token == "" && i.options.ClientSecret == "" {
		return true
	}
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	i.mu.Lock()
	defer i.mu.Unlock()
	if strings.EqualFold(scheme, "Bearer") && token != "" && (token == i.options.Token || time.Now().Before(i.expires[token])) {
		return true
	}
	answerJSON(w, http.StatusUnauthorized, `{"error":{"message":"The token is missing, wrong or expired","type":"NotAuthorizedException","code":401}}`)
	return false
}

func (i *tokenIssuer) count() int {
	i.mu.Lock()
	defer i.mu.Unlock()
	return len(i.expires)
}

func answerJSON(w http.ResponseWriter, status int, body string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	fmt.Fprint(w, body)
}
