package metastore_test

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"sync/atomic"
	"time"

	"sluice/deployments/local"
	"sluice/e2e/harness"
	"sluice/internal/metastore"
)

func (s *scene) inspect(catalog *metastore.Catalog) error {
	_, err := catalog.Inspect(s.Context(), s.want(first))
	return err
}

// counted is a proxy that counts its connections.
func (s *scene) counted() (*harness.Proxy, *atomic.Int64) {
	count := new(atomic.Int64)
	return harness.NewRelay(s, local.FreeAddr(), s.Addr, func(client, server net.Conn) {
		count.Add(1)
		harness.Pipe(client, server)
	}), count
}

func failsOver(s *scene) {
	a, toA := s.counted()
	b, toB := s.counted()
	nobody := local.FreeAddr()
	s.catalog = open(s.T, metastore.Options{Addresses: []string{nobody, a.Addr, b.Addr}, Timeout: 5 * time.Second})
	requireConnections := func(wantA, wantB int64) {
		s.Helper()
		harness.Must(s, s.inspect(s.catalog))
		if toA.Load() != wantA || toB.Load() != wantB {
			s.Fatalf("%d and %d connections, want %d and %d", toA.Load(), toB.Load(), wantA, wantB)
		}
	}
	s.ensure(first)
	requireConnections(1, 0)
	a.Cut()
	a.Heal()
	requireConnections(2, 0) // a connection that was closed is no reason to leave its server
	a.BlackHole()
	s.add("dt=1/hour=1")
	a.Heal()
	requireConnections(2, 1)
	a.Cut()
	b.Cut()
	requireError(s, s.inspect(s.catalog), "cannot reach", nobody, a.Addr, b.Addr)
	a.Heal()
	requireConnections(3, 1)
}

func hangsEnd(s *scene) {
	quick := open(s.T, metastore.Options{Addresses: []string{s.URL}, Timeout: 2 * time.Second, Prefix: "A_"})
	patient := open(s.T, metastore.Options{Addresses: []string{s.URL}, Timeout: time.Hour})
	harness.Eventually(s, func() error { return s.inspect(quick) })
	harness.Must(s, s.inspect(patient))
	s.Freeze()
	defer s.Thaw()
	requireError(s, s.inspect(quick), s.URL, "no answer to get_table_req within 2s", "A_CATALOG_TIMEOUT")
	requireError(s, s.inspect(quick), s.URL, "no answer within 2s")
	for _, during := range []string{"a call", "connecting"} {
		ctx, cancel := context.WithTimeout(s.Context(), 100*time.Millisecond)
		if _, err := patient.Inspect(ctx, s.want(first)); !errors.Is(err, context.DeadlineExceeded) {
			s.Errorf("during %s: %v", during, err)
		}
		cancel()
	}
	time.AfterFunc(100*time.Millisecond, patient.Close)
	requireError(s, s.inspect(patient), "is closed")
	s.Thaw()
	harness.Eventually(s, func() error { return s.inspect(quick) })
}

func plainServerWithWrongSettings(s *scene) {
	requireError(s, s.inspect(open(s.T, metastore.Options{Addresses: []string{s.URL}, TLS: &tls.Config{}})), "does not answer in TLS", "turn CATALOG_TLS off")

	kdc, login := startKDC(s.T)
	addPrincipal(s.T, kdc, "hive/127.0.0.1")
	requireError(s, s.inspect(open(s.T, metastore.Options{Addresses: []string{s.URL}, Principal: "hive/_HOST", Login: login})),
		"hung up on the Kerberos login", "unset CATALOG_PRINCIPAL")
}

func survivesARestart(s *scene) {
	s.ensure(first)
	s.add("dt=1/hour=1")
	s.Kill()
	requireError(s, s.inspect(s.catalog), s.URL, "connection refused")
	harness.Must(s, s.Start())
	if added := s.add("dt=1/hour=1", "dt=1/hour=2"); added != 1 {
		s.Errorf("added %d", added)
	}
}
