// Package security_test runs the binary against a broker that has a listener
// for each way of logging in, and enforces ACLs.
package security_test

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"sluice/bridge/kafka/certtest"
	"sluice/deployments/local"
	"sluice/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

const (
	year       = 365 * 24 * time.Hour
	plainUsers = 40
)

type broker struct {
	*harness.Kafka
	authority *certtest.Identity
	kdc       *local.KDC
	issuer    *issuer
	password  string // every user's
	users     atomic.Int32
}

func TestSecuredBroker(t *testing.T) {
	harness.Binary(t)
	b := startBroker(t)
	for name, test := range map[string]func(*testing.T){
		"delivers":           b.delivers,
		"names what's wrong": b.namesWhatIsWrong,
		"takes up renewals":  b.takesUpRenewals,
		"least ACLs":         b.leastACLs,
		"each ACL is needed": b.eachACLIsNeeded,
		"check":              b.findings,
	} {
		t.Run(name, test)
	}
}

func startBroker(t *testing.T) *broker {
	if err := local.FindKDC(); err != nil {
		harness.Skip(t, "%v", err)
	}
	kdc, err := local.StartKDC()
	harness.Must(t, err)
	t.Cleanup(kdc.Close)
	b := &broker{authority: certtest.NewAuthority(t, "authority"), kdc: kdc, issuer: newIssuer(t), password: "pw" + rand.Text()}
	server := b.authority.Issue(t, "localhost", year)
	var users strings.Builder
	for i := 1; i <= plainUsers; i++ {
		fmt.Fprintf(&users, ` user_user%d="%s"`, i, b.password)
	}
	const scram = "org.apache.kafka.common.security.scram.ScramLoginModule required;"
	jvm := kdc.JVM()
	jvm.Flags = append(jvm.Flags, "-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls="+b.issuer.keySetURL)
	b.Kafka = harness.StartKafka(t, local.KafkaOptions{
		JVM:       jvm,
		Listeners: map[string]string{"TLS": "SSL", "MUTUAL": "SSL", "PLAIN": "SASL_SSL", "SCRAM": "SASL_SSL", "KERBEROS": "SASL_PLAINTEXT", "OAUTH": "SASL_SSL"},
		FormatArgs: []string{
			"--add-scram", "SCRAM-SHA-256=[name=scram256,password=" + b.password + "]",
			"--add-scram", "SCRAM-SHA-512=[name=scram512,password=" + b.password + "]",
		},
		Properties: map[string]string{
			"authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
			"super.users":           "User:ANONYMOUS", // the test's own client, and the broker itself

			"ssl.keystore.type":                    "PEM",
			"ssl.keystore.location":                write(t, read(t, server.KeyFile)+read(t, server.CertFile)),
			"ssl.truststore.type":                  "PEM",
			"ssl.truststore.location":              b.authority.CertFile,
			"listener.name.mutual.ssl.client.auth": "required",

			"listener.name.plain.sasl.enabled.mechanisms": "PLAIN",
			"listener.name.plain.plain.sasl.jaas.config":  "org.apache.kafka.common.security.plain.PlainLoginModule required" + users.String() + ";",

			"listener.name.scram.scram-sha-256.connections.max.reauth.ms": "3000",
			"listener.name.scram.sasl.enabled.mechanisms":                 "SCRAM-SHA-256,SCRAM-SHA-512",
			"listener.name.scram.scram-sha-256.sasl.jaas.config":          scram,
			"listener.name.scram.scram-sha-512.sasl.jaas.config":          scram,

			// A session ends with its token, long before this limit.
			"listener.name.oauth.oauthbearer.connections.max.reauth.ms":          "3600000",
			"listener.name.oauth.sasl.enabled.mechanisms":                        "OAUTHBEARER",
			"listener.name.oauth.oauthbearer.sasl.jaas.config":                   "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required;",
			"listener.name.oauth.oauthbearer.sasl.server.callback.handler.class": "org.apache.kafka.common.security.oauthbearer.OAuthBearerValidatorCallbackHandler",
			"sasl.oauthbearer.jwks.endpoint.url":                                 b.issuer.keySetURL,
			"sasl.oauthbearer.expected.issuer":                                   issuerName,
			"sasl.oauthbearer.expected.audience":                                 audience,
			"sasl.oauthbearer.clock.skew.seconds":                                "0",

			"listener.name.kerberos.gssapi.connections.max.reauth.ms": "3000",
			"sasl.kerberos.service.name":                              "kafka",
			"listener.name.kerberos.sasl.enabled.mechanisms":          "GSSAPI",
			"listener.name.kerberos.gssapi.sasl.jaas.config": fmt.Sprintf(
				`com.sun.security.auth.module.Krb5LoginModule required useKeyTab=true storeKey=true keyTab="%s" principal="kafka/localhost@%s";`,
				b.keytab(t, "kafka/localhost"), local.Realm),
		},
	})
	return b
}

// kafkaEnv takes pairs of a name after SLUICE_KAFKA_ and a value.
func kafkaEnv(pairs ...string) harness.Env {
	env := harness.Env{}
	for i := 0; i < len(pairs); i += 2 {
		env["SLUICE_KAFKA_"+pairs[i]] = pairs[i+1]
	}
	return env
}

func (b *broker) at(listener string) harness.Env {
	return kafkaEnv("BROKERS", b.Listeners[listener][0])
}

func (b *broker) overTLS(listener string, pairs ...string) harness.Env {
	return b.at(listener).With(kafkaEnv("TLS", "true", "TLS_CA_FILE", b.authority.CertFile), kafkaEnv(pairs...))
}

func (b *broker) mutual(id *certtest.Identity) harness.Env {
	return b.overTLS("MUTUAL", "TLS_CERT_FILE", id.CertFile, "TLS_KEY_FILE", id.KeyFile)
}

func (b *broker) scram(bits string, pairs ...string) harness.Env {
	return b.overTLS("SCRAM", "SASL_MECHANISM", "SCRAM-SHA-"+bits, "SASL_USER", "scram"+bits).With(kafkaEnv(pairs...))
}

func (b *broker) kerberos(keytab string) harness.Env {
	return b.at("KERBEROS").With(kafkaEnv("SASL_MECHANISM", "GSSAPI", "SASL_KEYTAB", keytab, "SASL_KRB5_CONFIG", b.kdc.Config))
}

// newUser returns a PLAIN user who has no ACL yet.
func (b *broker) newUser(t *testing.T) (string, harness.Env) {
	n := b.users.Add(1)
	if n > plainUsers {
		t.Fatal("raise plainUsers")
	}
	user := fmt.Sprint("user", n)
	return user, b.overTLS("PLAIN", "SASL_MECHANISM", "PLAIN", "SASL_USER", user, "SASL_PASSWORD", b.password)
}

func (b *broker) keytab(t *testing.T, principal string, options ...string) string {
	keytab, err := b.kdc.AddPrincipal(principal, options...)
	harness.Must(t, err)
	return keytab
}

// staleKeytab returns a keytab from before the principal's key changed, and the current one.
func (b *broker) staleKeytab(t *testing.T, principal string) (stale, current string) {
	stale, current = b.keytab(t, principal), filepath.Join(t.TempDir(), "current.keytab")
	harness.Must(t, b.kdc.Admin("ktadd", "-k", current, principal))
	return stale, current
}

func read(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	harness.Must(t, err)
	return string(text)
}

func write(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	harness.Must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}
