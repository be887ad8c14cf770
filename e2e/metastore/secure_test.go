package metastore_test

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"sluice/bridge/kafka/certtest"
	"sluice/deployments/local"
	"sluice/e2e/harness"
	"sluice/internal/hivetable"
	"sluice/internal/metastore"
	"sluice/sinks/storage/kerberos"
)

func startKDC(t *testing.T, options ...string) (*local.KDC, kerberos.Options) {
	if err := local.FindKDC(); err != nil {
		harness.Skip(t, "%v", err)
	}
	kdc, err := local.StartKDC()
	harness.Must(t, err)
	t.Cleanup(kdc.Close)
	return kdc, kerberos.Options{Keytab: addPrincipal(t, kdc, "sluice", options...), Config: kdc.Config}
}

func addPrincipal(t *testing.T, kdc *local.KDC, name string, options ...string) (keytab string) {
	keytab, err := kdc.AddPrincipal(name, options...)
	harness.Must(t, err)
	return keytab
}

// byName gives an address on loopback the host that is in the server's principal and certificate.
func byName(addr string) []string {
	return []string{strings.Replace(addr, "127.0.0.1", "localhost", 1)}
}

// tryAll makes every kind of call, with messages that are longer than the 64 KiB of a SASL buffer.
func tryAll(t *testing.T, catalog *metastore.Catalog, location string) {
	t.Helper()
	name, dirs := strings.ReplaceAll(harness.Name(t), "-", "_"), hours(20)
	files := hivetable.Files{Format: hivetable.Parquet, Location: location, Levels: []string{"dt", "hour"}}
	want := table(t, name, wide(100), files)
	_, err := catalog.Ensure(t.Context(), want)
	harness.Must(t, err)
	added, err := catalog.AddPartitions(t.Context(), want, dirs)
	harness.Must(t, err)
	dropped, err := catalog.DropPartitions(t.Context(), want, dirs[2:])
	harness.Must(t, err)
	state, err := catalog.Ensure(t.Context(), table(t, name, wide(101), files))
	harness.Must(t, err)
	missing, err := catalog.Unregistered(t.Context(), want, dirs)
	harness.Must(t, err)
	if requireEqual(t, "the unregistered directories", missing, dirs[2:]); added != 20 || dropped != 18 || len(state.MissingColumns) != 1 {
		t.Errorf("added %d, dropped %d, %+v", added, dropped, state)
	}
}

func inspect(t *testing.T, catalog *metastore.Catalog) error {
	_, err := catalog.Inspect(t.Context(), table(t, "absent", first, hivetable.Files{Format: hivetable.Parquet, Location: "file:///absent"}))
	return err
}

// withTLS gives a server a certificate, and returns the client's settings for it.
func withTLS(t *testing.T, options *local.MetastoreOptions) *tls.Config {
	authority := certtest.NewAuthority(t, "authority")
	identity := authority.Issue(t, "localhost", time.Hour)
	options.CertFile, options.KeyFile = identity.CertFile, identity.KeyFile
	text, err := os.ReadFile(authority.CertFile)
	harness.Must(t, err)
	trusted := x509.NewCertPool()
	trusted.AppendCertsFromPEM(text)
	return &tls.Config{RootCAs: trusted}
}

func speaksTLS(t *testing.T, version string) {
	options := local.MetastoreOptions{Version: version}
	config := withTLS(t, &options)
	m := harness.StartMetastore(t, options)
	tryAll(t, open(t, metastore.Options{Addresses: byName(m.Addr), TLS: config}), "file://"+t.TempDir())
	requireError(t, inspect(t, open(t, metastore.Options{Addresses: byName(m.Addr)})), "CATALOG_TLS=true")
	requireError(t, inspect(t, open(t, metastore.Options{Addresses: byName(m.Addr), TLS: &tls.Config{}})), "unknown authority", "CATALOG_TLS_CA_FILE")
	requireError(t, inspect(t, open(t, metastore.Options{Addresses: []string{m.Addr}, TLS: config})), "127.0.0.1", "CATALOG_TLS_SERVER_NAME")
}

// wire keeps what passes a proxy.
type wire struct {
	sync.Mutex
	seen bytes.Buffer
}

func (w *wire) Write(b []byte) (int, error) {
	w.Lock()
	defer w.Unlock()
	return w.seen.Write(b)
}

func (w *wire) relay(client, server net.Conn) {
	harness.Both(client, server,
		func() { _, _ = io.Copy(io.MultiWriter(w, server), client) },
		func() { _, _ = io.Copy(io.MultiWriter(w, client), server) })
}

func (w *wire) has(text string) bool {
	w.Lock()
	defer w.Unlock()
	return bytes.Contains(w.seen.Bytes(), []byte(text))
}

func speaksKerberos(t *testing.T, version string) {
	const ticketLife = 5 * time.Second
	kdc, login := startKDC(t, "-maxlife", "5s", "-maxrenewlife", "0")
	options := local.MetastoreOptions{Version: version, Keytab: addPrincipal(t, kdc, "hive/localhost"), JVM: kdc.JVM()}
	for _, protection := range []string{"authentication", "integrity", "privacy"} {
		t.Run(protection, func(t *testing.T) {
			options.Properties = map[string]string{"hadoop.rpc.protection": protection}
			m, seen := harness.StartMetastore(t, options), new(wire)
			proxy := harness.NewRelay(t, local.FreeAddr(), m.Addr, seen.relay)
			catalog := open(t, metastore.Options{Addresses: byName(proxy.Addr), Principal: "hive/_HOST@" + local.Realm, Login: login})
			tryAll(t, catalog, "file://"+t.TempDir())
			if inClear := seen.has("column_number"); inClear != (protection != "privacy") {
				t.Errorf("the columns are in clear: %t", inClear)
			}
			if protection != "privacy" {
				return
			}
			kdc.Kill()
			time.Sleep(2*ticketLife + time.Second) // the KDC allows as much again for its clock
			harness.Must(t, inspect(t, catalog))
			proxy.Cut()
			proxy.Heal()
			requireError(t, inspect(t, catalog), "no KDC answers")
			harness.Must(t, kdc.Start())
			harness.Must(t, inspect(t, catalog))
			wrongLogins(t, kdc, metastore.Options{Addresses: byName(m.Addr), Login: login})
		})
	}
	if version == local.Hive2 { // with Kerberos, it ignores its settings for TLS
		return
	}
	t.Run("in TLS", func(t *testing.T) {
		config := withTLS(t, &options)
		m := harness.StartMetastore(t, options)
		client := metastore.Options{Addresses: byName(m.Addr), Principal: "hive/localhost", Login: login}
		requireError(t, inspect(t, open(t, client)), "CATALOG_TLS=true")
		client.TLS = config
		harness.Must(t, inspect(t, open(t, client)))
	})
}

func wrongLogins(t *testing.T, kdc *local.KDC, o metastore.Options) {
	addPrincipal(t, kdc, "other/localhost")
	for principal, want := range map[string]string{
		"":             "it wants Kerberos",
		"absent/_HOST": "the KDC does not know the service's principal",
		"other/_HOST":  "it refused the ticket of sluice@" + local.Realm + " for other/localhost",
	} {
		o.Principal = principal
		requireError(t, inspect(t, open(t, o)), want, "CATALOG_PRINCIPAL")
	}
	o.Principal, o.TLS = "hive/_HOST", &tls.Config{}
	requireError(t, inspect(t, open(t, o)), "does not answer in TLS")
}
