package kafka

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tidwall/gjson"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/oauth"

	"sluice/bridge/config"
)

// tokenSource is where the tokens of the mechanism OAUTHBEARER come from.
type tokenSource interface {
	// token is called for each connection, and again whenever its session is about to end.
	token(ctx context.Context) (string, error)
	// refused is told that a broker has refused a token.
	refused()
	// variable names the source in messages, after the prefix.
	variable() string
}

// tokenLogin is the OAUTHBEARER login of all of a cluster's clients.
type tokenLogin struct {
	tokens     tokenSource
	extensions map[string]string
	sent       atomic.Pointer[claims] // of the latest token
}

var _ kgo.HookBrokerConnect = (*tokenLogin)(nil)

func (l *tokenLogin) auth(ctx context.Context) (oauth.Auth, error) {
	token, err := l.tokens.token(ctx)
	if err != nil {
		return oauth.Auth{}, err
	}
	l.sent.Store(claimsOf(token))
	return oauth.Auth{Token: token, Extensions: l.extensions}, nil
}

func (l *tokenLogin) OnBrokerConnect(_ kgo.BrokerMetadata, _ time.Duration, _ net.Conn, err error) {
	if errors.Is(err, kerr.SaslAuthenticationFailed) {
		l.tokens.refused()
	}
}

func (l *tokenLogin) who() string {
	if c := l.sent.Load(); c != nil && c.subject != "" {
		return fmt.Sprintf("the token's subject %.200q (%s%s)", c.subject, prefix, l.tokens.variable())
	}
	return "the user of the token (" + prefix + l.tokens.variable() + ")"
}

// cureRefusal tells what the token says, since a broker answers only "invalid_token".
func (l *tokenLogin) cureRefusal() string {
	refused := "the broker refused the token of " + prefix + l.tokens.variable()
	const inLog = "; the broker's log has the reason"
	switch c := l.sent.Load(); {
	case c == nil:
		return refused + ", which is not a JWT that sluice can read" + inLog
	case !c.expiry.IsZero() && time.Now().After(c.expiry):
		return refused + ", which expired at " + c.expiry.UTC().Format(time.RFC3339) + "; have it renewed, or set the clocks"
	default:
		return fmt.Sprintf("%s, which has the subject %.200q, the issuer %.200q and the audience %.200q; check the listener's "+
			"sasl.oauthbearer.expected.issuer, expected.audience and jwks.endpoint.url, and %sSASL_EXTENSIONS%s", refused, c.subject, c.issuer, c.audience, prefix, inLog)
	}
}

// claims is what a JSON Web Token says of itself. It is not verified, and holds nothing secret.
type claims struct {
	subject, issuer, audience string
	expiry                    time.Time // zero if it has none
}

// claimsOf returns nil for a token that is not a JWT.
func claimsOf(token string) *claims {
	parts := strings.Split(token, ".")
	if len(parts) != 3 {
		return nil
	}
	payload, err := base64.RawURLEncoding.DecodeString(parts[1])
	if err != nil {
		return nil
	}
	fields := gjson.GetManyBytes(payload, "sub", "iss", "aud", "exp")
	var audiences []string
	for _, audience := range fields[2].Array() {
		audiences = append(audiences, audience.String())
	}
	c := &claims{subject: fields[0].String(), issuer: fields[1].String(), audience: strings.Join(audiences, ",")}
	if fields[3].Exists() {
		c.expiry = time.Unix(fields[3].Int(), 0)
	}
	return c
}

// givenToken is SASL_TOKEN, or its file, which something else keeps fresh.
type givenToken struct {
	text config.Secret
	file string
}

func (g givenToken) token(context.Context) (token string, err error) {
	token = string(g.text)
	if g.file != "" {
		token, err = config.ReadText(g.file)
	}
	if err == nil {
		token, err = tidyToken(token)
	}
	if err != nil {
		return "", &settingError{g.variable(), tokenError{message: err.Error(), temporary: true}} // the file may be being replaced
	}
	return token, nil
}

func (givenToken) refused() {}

func (g givenToken) variable() string {
	if g.file != "" {
		return "SASL_TOKEN_FILE"
	}
	return "SASL_TOKEN"
}

// bearerToken is the form that RFC 6750 gives, and that brokers insist on.
var bearerToken = regexp.MustCompile(`^[A-Za-z0-9._~+/-]+=*$`)

func tidyToken(text string) (string, error) {
	if text = strings.TrimSpace(text); !bearerToken.MatchString(text) {
		return "", errors.New("does not hold a token alone; give it on one line, with no Bearer, quotes or JSON around it")
	}
	return text, nil
}

// tokenError says why there is no token. It wraps nothing, or a fault of the endpoint's would be explained as the broker's.
type tokenError struct {
	message   string
	temporary bool
}

func (e tokenError) Error() string { return e.message }

// Temporary has franz-go wait, as for a broker that is away, and keep the records that it holds.
func (e tokenError) Temporary() bool { return e.temporary }
