package security_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"sluice/e2e/harness"
)

// flow is a pipeline to whose file a test keeps adding lines.
type flow struct {
	*pipeline
	more harness.Log
}

func (b *broker) flowOf(t *testing.T, user string) *flow {
	p := b.pipeline(t)
	b.grant(t, user, p, documentedACLs(t))
	return &flow{p, harness.Log{Path: p.source["SLUICE_SOURCE_APP_PATHS"], Stream: "more"}}
}

func (f *flow) writeUntil(t *testing.T, what string, condition func() bool) {
	t.Helper()
	harness.Until(t, what, func() bool {
		harness.Must(t, f.more.Write(10))
		return condition()
	})
}

// wantAllOnce stops the agents once every line has come, and then looks again for a late copy.
func (f *flow) wantAllOnce(t *testing.T, agents ...*harness.Sluice) {
	t.Helper()
	stored := func() error {
		return harness.Check(harness.ReadLocalTree(t, f.out), harness.Want{"app": lines, "more": f.more.Lines}).Err()
	}
	harness.Eventually(t, stored)
	for _, agent := range agents {
		awaitReady(t, agent)
		wantNoSecret(t, agent.Env, "the log", agent.Log())
		agent.Terminate(t)
	}
	harness.Must(t, stored())
}

// outlivesTokens has the broker end each session with its token, in both commands.
func (b *broker) outlivesTokens(t *testing.T) {
	t.Parallel()
	f, endpoint := b.flowOf(t, "renewing"), b.startEndpoint(t, shortLife)
	login := b.oauthClient(endpoint, "renewing")
	source := harness.NewSluice(t, harness.BinaryOf(t, "sluice-agent"), f.source.With(login))
	harness.Start(t, source.Process)
	sink := harness.StartSluice(t, f.sink.With(login))
	b.awaitDelivery(t, f.pipeline)
	expired, first := time.Now().Add(shortLife+time.Second), endpoint.issued.Load()
	f.writeUntil(t, "both have logged in again on an open connection, and their first tokens have expired", func() bool {
		return time.Now().After(expired) && endpoint.issued.Load() >= first+2 &&
			len(source.LogLines("reauthenticating")) > 0 && len(sink.LogLines("reauthenticating")) > 0
	})
	f.wantAllOnce(t, source, sink)
}

// followsATokenFile replaces the file as a kubelet does, by turning a link to a new folder.
func (b *broker) followsATokenFile(t *testing.T) {
	t.Parallel()
	f, volume := b.flowOf(t, "projected"), t.TempDir()
	project := func(life time.Duration) {
		link := filepath.Join(volume, "..data_tmp")
		harness.Must(t, os.Symlink(filepath.Dir(write(t, b.issuer.sign("projected", audience, life))), link))
		harness.Must(t, os.Rename(link, filepath.Join(volume, "..data")))
	}
	project(-time.Hour)
	file := filepath.Join(volume, "token")
	harness.Must(t, os.Symlink(filepath.Join("..data", "file"), file))
	agent := harness.StartSluice(t, f.both(b.oauth("SASL_TOKEN_FILE", file)))
	agent.AwaitLog(t, `"level":"error"`, "SLUICE_KAFKA_SASL_TOKEN_FILE", "expired at")

	var firstExpired time.Time
	f.writeUntil(t, "the token that delivered the first lines has expired", func() bool {
		project(shortLife)
		if firstExpired.IsZero() && len(harness.ReadLocalTree(t, f.out)) > 0 {
			firstExpired = time.Now().Add(shortLife + time.Second)
		}
		return !firstExpired.IsZero() && time.Now().After(firstExpired)
	})
	project(time.Hour)
	f.wantAllOnce(t, agent)
}

// waitsForTheEndpoint takes it away until the tokens have expired, under both kinds of producer.
func (b *broker) waitsForTheEndpoint(t *testing.T) {
	for _, kind := range []string{"tail", "exec"} {
		t.Run("OAuth endpoint away from "+kind, func(t *testing.T) {
			t.Parallel()
			f, endpoint := b.flowOf(t, "waiting"+kind), b.startEndpoint(t, shortLife)
			env := f.both(b.oauthClient(endpoint, "waiting"+kind))
			if kind == "exec" {
				delete(env, "SLUICE_SOURCE_APP_PATHS")
				env = env.With(harness.Env{"SLUICE_SOURCE_APP_TYPE": kind, "SLUICE_SOURCE_APP_COMMAND": "tail -n +1 -f '" + f.more.Path + "'"})
			}
			agent := harness.StartSluice(t, env)
			b.awaitDelivery(t, f.pipeline)
			endpoint.Cut()
			expired := time.Now().Add(shortLife + time.Second)
			f.writeUntil(t, "the token has expired, and the endpoint is named", func() bool {
				return time.Now().After(expired) && len(agent.LogLines(`"level":"error"`, "SLUICE_KAFKA_SASL_OAUTH_URL", "cannot be reached")) > 0
			})
			wantDiscretion(t, agent)
			endpoint.Heal()
			f.wantAllOnce(t, agent)
		})
	}
}
