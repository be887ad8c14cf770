package security_test

import (
	"errors"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"sluice/bridge/kafka/certtest"
	"sluice/deployments/local"
	"sluice/e2e/harness"
)

func (b *broker) delivers(t *testing.T) {
	user, plain := b.newUser(t)
	for name, c := range map[string]struct {
		user  string
		login harness.Env
	}{
		"TLS":           {"ANONYMOUS", b.overTLS("TLS")},
		"mutual TLS":    {"CN=agent", b.mutual(b.authority.Issue(t, "agent", year))},
		"PLAIN":         {user, plain},
		"SCRAM-SHA-256": {"scram256", b.scram("256", "SASL_PASSWORD", b.password)},
		"SCRAM-SHA-512": {"scram512", b.scram("512", "SASL_PASSWORD_FILE", write(t, b.password+"\r\n"))},
		"OAuth client":  {"client", b.oauthClient(b.startEndpoint(t, time.Hour), "client", "SASL_OAUTH_SCOPE", "logs", "SASL_EXTENSIONS", "logicalCluster=lkc-1,identityPoolId=pool-1")},
		"OAuth token":   {"bearer", b.oauth("SASL_TOKEN", b.issuer.sign("bearer", audience, time.Hour))},
		"Kerberos":      {"agent", b.kerberos(b.keytab(t, "agent"))},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := b.pipeline(t)
			b.grant(t, c.user, p, documentedACLs(t))
			check(t, p.both(c.login), 0)
			agent := harness.StartSluice(t, p.both(c.login))
			b.awaitDelivery(t, p)
			wantDiscretion(t, agent)
			agent.Terminate(t)
		})
	}
}

func (b *broker) namesWhatIsWrong(t *testing.T) {
	_, plain := b.newUser(t)
	stranger := certtest.NewAuthority(t, "stranger")
	stale, _ := b.staleKeytab(t, "stale")
	deleted := b.keytab(t, "deleted")
	harness.Must(t, b.kdc.Admin("delprinc", "-force", "deleted"))
	const wrong = "not-the-password-7Qx"
	endpoint := b.startEndpoint(t, time.Hour)
	client := func(pairs ...string) harness.Env { return b.oauthClient(endpoint, "client", pairs...) }
	for name, c := range map[string]struct {
		login harness.Env
		words []string
	}{
		"PLAIN password":           {plain.With(kafkaEnv("SASL_PASSWORD", wrong)), []string{"password", "SLUICE_KAFKA_SASL_PASSWORD"}},
		"SCRAM password":           {b.scram("512", "SASL_PASSWORD_FILE", write(t, wrong)), []string{"scram512", "SLUICE_KAFKA_SASL_PASSWORD_FILE"}},
		"mechanism":                {plain.With(b.at("SCRAM")), []string{"does not offer PLAIN", "SLUICE_KAFKA_SASL_MECHANISM"}},
		"no login":                 {b.overTLS("SCRAM"), []string{"wants a login", "SLUICE_KAFKA_SASL_MECHANISM"}},
		"needless login":           {plain.With(b.at("TLS")), []string{"takes no login", "SLUICE_KAFKA_SASL_MECHANISM"}},
		"no TLS":                   {b.at("TLS"), []string{"SLUICE_KAFKA_TLS"}},
		"needless TLS":             {b.overTLS("TLS").With(b.Env()), []string{"does not speak TLS", "SLUICE_KAFKA_TLS"}},
		"authority":                {b.overTLS("TLS", "TLS_CA_FILE", stranger.CertFile), []string{"not trusted", "SLUICE_KAFKA_TLS_CA_FILE"}},
		"host name":                {b.overTLS("TLS", "BROKERS", strings.Replace(b.Listeners["TLS"][0], "localhost", "127.0.0.1", 1)), []string{"another name", "SLUICE_KAFKA_TLS_SERVER_NAME"}},
		"no certificate":           {b.overTLS("MUTUAL"), []string{"wants a client certificate", "SLUICE_KAFKA_TLS_CERT_FILE"}},
		"a stranger's certificate": {b.mutual(stranger.Issue(t, "agent", year)), []string{"the client certificate", "SLUICE_KAFKA_TLS_CERT_FILE"}},
		"expired certificate":      {b.mutual(b.authority.Issue(t, "agent", -time.Hour)), []string{"the client certificate", "SLUICE_KAFKA_TLS_CERT_FILE"}},
		"OAuth secret":             {client("SASL_CLIENT_SECRET", wrong), []string{"refused the client", "invalid_client", "SLUICE_KAFKA_SASL_CLIENT_SECRET"}},
		"OAuth authority":          {client("SASL_OAUTH_CA_FILE", stranger.CertFile), []string{"token endpoint", "not trusted", "SLUICE_KAFKA_SASL_OAUTH_CA_FILE"}},
		"OAuth audience":           {client("SASL_OAUTH_AUDIENCE", "billing"), []string{"the broker refused the token", "billing", "expected.audience"}},
		"stale keytab":             {b.kerberos(stale), []string{stale, "current key", "SLUICE_KAFKA_SASL_KEYTAB"}},
		"deleted principal":        {b.kerberos(deleted), []string{"does not know this principal", "SLUICE_KAFKA_SASL_KEYTAB"}},
		"service name":             {b.kerberos(b.keytab(t, "lost")).With(kafkaEnv("SASL_SERVICE_NAME", "broker")), []string{"broker/localhost", "SLUICE_KAFKA_SASL_SERVICE_NAME"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env := newPipeline(t).both(c.login)
			words := append(c.words, env["SLUICE_KAFKA_BROKERS"])
			wantLine(t, check(t, env, 1), append(words, "fail")...)
			agent := harness.StartSluice(t, env)
			for _, component := range []string{`"source":"app"`, `"sink":"lake"`} {
				agent.AwaitLog(t, append(words, `"level":"error"`, component)...)
			}
			if status, body := get(t, agent, "/readyz"); status != http.StatusServiceUnavailable || !strings.Contains(body, "SLUICE_KAFKA_") {
				t.Errorf("/readyz: %d %s", status, body)
			}
			wantDiscretion(t, agent)
		})
	}
}

// takesUpRenewals starts an agent on a file that is out of date, and replaces the file.
func (b *broker) takesUpRenewals(t *testing.T) {
	stale, current := b.staleKeytab(t, "renewed")
	expired, renewed := b.authority.Issue(t, "renewed", -time.Hour), b.authority.Issue(t, "renewed", year)
	for name, c := range map[string]struct {
		user, variable string
		login          harness.Env
		renewals       map[string]string
	}{
		"keytab":      {"renewed", "SASL_KEYTAB", b.kerberos(stale), map[string]string{stale: current}},
		"certificate": {"CN=renewed", "TLS_CERT_FILE", b.mutual(expired), map[string]string{expired.CertFile: renewed.CertFile, expired.KeyFile: renewed.KeyFile}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := b.pipeline(t)
			b.grant(t, c.user, p, documentedACLs(t))
			agent := harness.StartSluice(t, p.both(c.login))
			agent.AwaitLog(t, `"level":"error"`, c.variable)
			for path, renewal := range c.renewals {
				harness.Must(t, os.Rename(renewal, path))
			}
			b.awaitDelivery(t, p)
			awaitReady(t, agent)
			agent.Terminate(t)
		})
	}
	t.Run("password while running", b.survivesAChangedPassword)
	t.Run("Kerberos tickets", b.outlivesTickets)
	t.Run("OAuth tokens", b.outlivesTokens)
	t.Run("OAuth token file", b.followsATokenFile)
	b.waitsForTheEndpoint(t)
}

func awaitReady(t *testing.T, agent *harness.Sluice) {
	t.Helper()
	harness.Eventually(t, func() error {
		if status, body := get(t, agent, "/readyz"); status != http.StatusOK {
			return errors.New(body)
		}
		return nil
	})
}

// survivesAChangedPassword changes the password on the broker first, which demands a new login every few seconds.
func (b *broker) survivesAChangedPassword(t *testing.T) {
	t.Parallel()
	const user, first, second = "changing", "first-password-7Qx", "second-password-7Qx"
	setPassword := func(password string) {
		results, err := b.Admin.AlterUserSCRAMs(harness.Context(t), nil,
			[]kadm.UpsertSCRAM{{User: user, Mechanism: kadm.ScramSha256, Iterations: 4096, Password: password}})
		harness.Must(t, errors.Join(err, results.Error()))
	}
	setPassword(first)
	p, file := b.pipeline(t), write(t, first)
	b.grant(t, user, p, documentedACLs(t))
	agent := harness.StartSluice(t, p.both(b.scram("256", "SASL_USER", user, "SASL_PASSWORD_FILE", file)))
	b.awaitDelivery(t, p)

	setPassword(second)
	more := harness.Log{Path: p.source["SLUICE_SOURCE_APP_PATHS"], Stream: "more"}
	for _, component := range []string{`"source":"app"`, `"sink":"lake"`} {
		harness.Until(t, component+" names the password", func() bool {
			harness.Must(t, more.Write(1))
			return len(agent.LogLines(`"level":"error"`, component, "SLUICE_KAFKA_SASL_PASSWORD_FILE")) > 0
		})
	}
	wantDiscretion(t, agent)

	harness.Must(t, os.Rename(write(t, second), file))
	harness.Eventually(t, func() error {
		return harness.Check(harness.ReadLocalTree(t, p.out), harness.Want{"app": lines, "more": more.Lines}).Err()
	})
	awaitReady(t, agent)
	wantDiscretion(t, agent)
	agent.Terminate(t)
}

// outlivesTickets has the broker demand a new login every few seconds, from a principal whose tickets last hardly longer.
func (b *broker) outlivesTickets(t *testing.T) {
	t.Parallel()
	p := b.pipeline(t)
	b.grant(t, "brief", p, documentedACLs(t))
	agent := harness.StartSluice(t, p.both(b.kerberos(b.keytab(t, "brief", "-maxlife", "4s", "-maxrenewlife", "0"))))
	b.awaitDelivery(t, p)
	tickets := func() int { return strings.Count(b.kdc.Log(), "brief@"+local.Realm+" for kafka/localhost") }
	more, first, expired := harness.Log{Path: p.source["SLUICE_SOURCE_APP_PATHS"], Stream: "more"}, tickets(), time.Now().Add(5*time.Second)
	harness.Until(t, "the first tickets have expired and been replaced", func() bool {
		harness.Must(t, more.Write(1))
		return time.Now().After(expired) && tickets() > first
	})
	harness.Eventually(t, func() error {
		return harness.Check(harness.ReadLocalTree(t, p.out), harness.Want{"app": lines, "more": more.Lines}).Err()
	})
	agent.Terminate(t)
}
