package kafka

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/bridge/kafka/certtest"
	"sluice/deployments/local"
)

func fake(t *testing.T, opts ...kfake.Opt) *kfake.Cluster {
	cluster, err := kfake.NewCluster(opts...)
	must(t, err)
	t.Cleanup(cluster.Close)
	return cluster
}

func connect(t *testing.T, c *Cluster, opts ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(c.Options(zerolog.Nop(), opts...)...)
	must(t, err)
	t.Cleanup(client.Close)
	return client
}

func await(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !condition(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("still waiting until %s", what)
		}
	}
}

func TestATimeOutNamesTheFailureThatTheClientKeptToItself(t *testing.T) {
	addr := local.FreeAddr()
	c := mustLoad(t, "BROKERS", addr)
	connect(t, c, kgo.ConsumeTopics("logs"))
	await(t, "a failure is known", func() bool { return c.LastFailure() != nil })
	for _, bare := range []error{context.DeadlineExceeded, context.Canceled} {
		err := c.Explain(fmt.Errorf("flushing: %w", bare))
		wantError(t, err, "flushing", addr, "connection refused", "SLUICE_KAFKA_BROKERS")
		if !errors.Is(err, bare) {
			t.Errorf("%v no longer wraps %v", err, bare)
		}
	}
	if err := c.Explain(kerr.MessageTooLarge); strings.Contains(err.Error(), "refused") {
		t.Errorf("an error with a cause of its own got another: %v", err)
	}
}

func TestLastFailureEndsWhenThePasswordFileIsMended(t *testing.T) {
	cluster := fake(t, kfake.NumBrokers(1), kfake.EnableSASL(), kfake.Superuser("SCRAM-SHA-256", "agent", "right"))
	file := write(t, "wrong\n")
	c := mustLoad(t, "BROKERS", cluster.ListenAddrs()[0], "SASL_MECHANISM", "scram-sha-256", "SASL_USER", "agent", "SASL_PASSWORD_FILE", file)
	client := connect(t, c)
	if client.Ping(t.Context()) == nil || c.LastFailure() == nil {
		t.Fatal("a wrong password went unnoticed")
	}
	must(t, os.WriteFile(file, []byte("\ufeffright\r\n"), 0o600))
	must(t, client.Ping(t.Context()))
	must(t, c.LastFailure())
}

func TestAHangUpBlamesOnlySettingsThatNeverWorked(t *testing.T) {
	c := mustLoad(t, "BROKERS", fake(t, kfake.NumBrokers(1)).ListenAddrs()[0])
	wantError(t, c.Explain(io.EOF), "SLUICE_KAFKA_TLS")
	must(t, connect(t, c).Ping(t.Context()))
	wantError(t, c.Explain(io.EOF), "it may be restarting")
}

func TestServerNameStandsForTheHost(t *testing.T) {
	authority := certtest.NewAuthority(t, "authority")
	id := authority.Issue(t, "kafka.test", year)
	pair, err := tls.LoadX509KeyPair(id.CertFile, id.KeyFile)
	must(t, err)
	cluster := fake(t, kfake.NumBrokers(1), kfake.TLS(&tls.Config{Certificates: []tls.Certificate{pair}}))
	pairs := []string{"BROKERS", cluster.ListenAddrs()[0], "TLS", "true", "TLS_CA_FILE", authority.CertFile}
	c := mustLoad(t, pairs...)
	wantError(t, c.Explain(connect(t, c).Ping(t.Context())), "another name", "SLUICE_KAFKA_TLS_SERVER_NAME")
	must(t, connect(t, mustLoad(t, append(pairs, "TLS_SERVER_NAME", "kafka.test")...)).Ping(t.Context()))
}

func TestExplainingTwiceAddsNothing(t *testing.T) {
	c := mustLoad(t)
	must(t, c.Explain(nil))
	once := fmt.Errorf("joining: %w", c.Explain(kerr.GroupAuthorizationFailed))
	if twice := c.Explain(once); twice.Error() != once.Error() || !errors.Is(twice, kerr.GroupAuthorizationFailed) {
		t.Errorf("got %v, want %v", twice, once)
	}
}

func TestOurOwnStopsAndOldFailuresDoNotCount(t *testing.T) {
	c, broker := mustLoad(t), kgo.BrokerMetadata{Host: "localhost", Port: 9092}
	for _, err := range []error{nil, context.Canceled, kgo.ErrClientClosed, net.ErrClosed} {
		c.failures.OnBrokerConnect(broker, 0, nil, err)
		must(t, c.LastFailure())
	}
	c.failures.byHost = map[endpoint]failure{{}: {"localhost:9092", kerr.SaslAuthenticationFailed, time.Now().Add(-failureLife)}}
	must(t, c.LastFailure())
}
