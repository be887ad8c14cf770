package kafka

import (
	"net/url"
	"regexp"
	"slices"
	"strings"

	"sluice/bridge/config"
)

// oauthSettings is the variables of the mechanism oauthbearer. Their names follow those of a REST catalog's login.
type oauthSettings struct {
	SASLToken         config.Secret `env:"SASL_TOKEN" desc:"A bearer token, for oauthbearer. Its file is read again for each login."`
	SASLClientID      string        `env:"SASL_CLIENT_ID" desc:"The OAuth2 client that gets tokens for oauthbearer, in place of SASL_TOKEN."`
	SASLClientSecret  config.Secret `env:"SASL_CLIENT_SECRET" desc:"That client's secret."`
	SASLOAuthURL      string        `env:"SASL_OAUTH_URL" desc:"The token endpoint, where that client gets its tokens."`
	SASLOAuthScope    string        `env:"SASL_OAUTH_SCOPE" desc:"The scope to ask for. Several go between spaces."`
	SASLOAuthAudience string        `env:"SASL_OAUTH_AUDIENCE" desc:"The audience to ask for, where the endpoint wants one."`
	SASLOAuthCAFile   string        `env:"SASL_OAUTH_CA_FILE" desc:"A PEM file of the authorities that may sign the endpoint's certificate, in place of the system's."`
	SASLExtensions    config.List   `env:"SASL_EXTENSIONS" desc:"Pairs that go to the broker with each token, such as logicalCluster=lkc-1,identityPoolId=pool-1."`

	tokenLogin *tokenLogin // shared by all clients, so that they share a token
}

var (
	forOAuthClient = []string{"SASL_CLIENT_ID", "SASL_CLIENT_SECRET", "SASL_CLIENT_SECRET_FILE", "SASL_OAUTH_URL", "SASL_OAUTH_SCOPE", "SASL_OAUTH_AUDIENCE", "SASL_OAUTH_CA_FILE"}
	forOAuth       = slices.Concat(forOAuthClient, []string{"SASL_TOKEN", "SASL_TOKEN_FILE", "SASL_EXTENSIONS"})
)

func (o *oauthSettings) validateOAuth(s *config.Scope, encrypted bool) {
	o.tokenLogin = &tokenLogin{extensions: o.extensions(s)}
	switch {
	case s.IsSet("SASL_TOKEN") || s.IsSet("SASL_TOKEN_FILE"):
		o.tokenLogin.tokens = o.givenToken(s)
	case slices.ContainsFunc(forOAuthClient, s.IsSet):
		o.tokenLogin.tokens = o.client(s)
	default:
		s.Problem("SASL_CLIENT_ID", "or "+s.Key("SASL_TOKEN_FILE")+" is required with the mechanism oauthbearer")
	}
	if !encrypted {
		s.Warn("SASL_MECHANISM", "oauthbearer sends the token as it is, and the connection is not encrypted; set "+s.Key("TLS")+"=true")
	}
}

func (o *oauthSettings) givenToken(s *config.Scope) givenToken {
	given := givenToken{o.SASLToken, strings.TrimSpace(s.Value("SASL_TOKEN_FILE"))}
	if _, err := tidyToken(string(o.SASLToken)); err != nil {
		s.Problem(given.variable(), err.Error())
	}
	for _, name := range forOAuthClient {
		if s.IsSet(name) {
			s.Problem(name, "is set together with "+s.Key(given.variable())+"; keep either the token or the client")
		}
	}
	return given
}

func (o *oauthSettings) client(s *config.Scope) *oauthClient {
	for _, name := range []string{"SASL_CLIENT_ID", "SASL_CLIENT_SECRET", "SASL_OAUTH_URL"} {
		if !s.IsSet(name) && !s.IsSet(name+"_FILE") {
			s.Problem(name, "is required for an OAuth2 client, which has an id, a secret and a token endpoint")
		}
	}
	switch u, err := url.Parse(o.SASLOAuthURL); {
	case err != nil, u.Scheme != "http" && u.Scheme != "https", u.Hostname() == "", u.User != nil, u.RawQuery+u.Fragment != "":
		s.Problem("SASL_OAUTH_URL", "is not an address; write it as https://host:port/path, without a user, a password or a query")
	case u.Scheme == "http" && o.SASLOAuthCAFile != "":
		s.Problem("SASL_OAUTH_URL", "has http://, although "+s.Key("SASL_OAUTH_CA_FILE")+" is set; use https://")
	case u.Scheme == "http":
		s.Warn("SASL_OAUTH_URL", "has http://, so the client's secret is sent as plain text; use https://")
	}
	_, err := readAuthorities("SASL_OAUTH_CA_FILE", o.SASLOAuthCAFile)
	report(s, err)
	return &oauthClient{endpoint: tokenEndpoint{o, strings.TrimSpace(s.Value("SASL_CLIENT_SECRET_FILE"))}}
}

// extension is what Kafka's brokers accept, after RFC 7628.
var extension = regexp.MustCompile(`^([A-Za-z]+) *= *([!-~][ -~]*)$`)

// extensions never quotes a value, in case it is a secret.
func (o *oauthSettings) extensions(s *config.Scope) map[string]string {
	pairs := map[string]string{}
	for _, pair := range o.SASLExtensions {
		switch parts := extension.FindStringSubmatch(pair); {
		case parts == nil || parts[1] == "auth":
			s.Problem("SASL_EXTENSIONS", "each must be name=value in ASCII, such as logicalCluster=lkc-1; a name has only letters, with no extension_ before it, and is not auth")
		case pairs[parts[1]] != "":
			s.Problem("SASL_EXTENSIONS", "has "+parts[1]+" twice; keep one")
		default:
			pairs[parts[1]] = parts[2]
		}
	}
	return pairs
}
