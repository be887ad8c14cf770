package kafka

import (
	"context"
	"sync"
	"time"
)

const (
	// leastTokenLife is what a token must have left for a login. franz-go logs in again a second
	// before a session ends, and a broker refuses two such logins within a second.
	leastTokenLife = 2 * time.Second
	// requestPause is the least time between two requests to the endpoint.
	requestPause = time.Second
	// refusedTokenLife is how long a token is kept that a broker refuses. The next one is
	// likely to be refused too, and issuers limit how many they give.
	refusedTokenLife = 10 * time.Second
	// tokenWait ends a login before a step of `check` ends, so that it is the endpoint that is blamed.
	tokenWait = stepTimeout - time.Second
)

// oauthClient keeps a token from the endpoint. A login that comes in the last quarter of a
// token's life starts the request for the next, and waits for it only if the old one will not do.
type oauthClient struct {
	endpoint tokenEndpoint

	mu       sync.Mutex
	current  accessToken
	failure  error         // of the latest request
	answered time.Time     // when that ended
	pending  chan struct{} // closed when the running request ends; nil if none runs
}

type accessToken struct {
	text            string
	issued, renewAt time.Time
	expiry          time.Time // zero, as renewAt is, if it lasts until it is refused
}

func isPast(t time.Time, margin time.Duration) bool { return !t.IsZero() && time.Until(t) <= margin }

func (t accessToken) usable() bool { return t.text != "" && !isPast(t.expiry, leastTokenLife) }

func (c *oauthClient) token(ctx context.Context) (string, error) {
	if pending := c.renewIfDue(); pending != nil {
		select {
		case <-pending:
		case <-ctx.Done():
			return "", ctx.Err()
		case <-time.After(tokenWait):
			return "", c.endpoint.silent(tokenWait)
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.failure != nil && !c.current.usable() {
		return "", c.failure
	}
	return c.current.text, nil
}

// renewIfDue returns the request that a login must wait for, if there is one.
func (c *oauthClient) renewIfDue() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	usable := c.current.usable()
	if (!usable || isPast(c.current.renewAt, 0)) && c.pending == nil && time.Since(c.answered) >= requestPause {
		c.pending = make(chan struct{})
		go c.renew() // it serves every client, so it ends by its own time-out and not with one of them
	}
	if usable {
		return nil
	}
	return c.pending
}

func (c *oauthClient) renew() {
	token, err := c.endpoint.request()
	c.mu.Lock()
	defer c.mu.Unlock()
	if err == nil {
		c.current = token
	}
	close(c.pending)
	c.failure, c.answered, c.pending = err, time.Now(), nil
}

func (c *oauthClient) refused() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if soon := c.current.issued.Add(refusedTokenLife); c.current.renewAt.IsZero() || soon.Before(c.current.renewAt) {
		c.current.renewAt = soon
	}
}

func (*oauthClient) variable() string { return "SASL_CLIENT_ID" }
