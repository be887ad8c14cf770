package outputs

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"sluice/bridge/config"
	"sluice/bridge/kafka/certtest"
	"sluice/internal/hivetable"
	"sluice/internal/metastore"
	"sluice/sinks/storage/kerberos"
)

type catalogAlone struct {
	Catalog
	Table   string `env:"TABLE" desc:"Stands for the sink's."`
	Keytab  string `env:"KEYTAB" desc:"Stands for the sink's."`
	catalog *metastore.Catalog
}

func (c *catalogAlone) Validate(s *config.Scope) {
	if c.Table == "" {
		c.reportUnused(s)
	} else {
		c.catalog = c.openCatalog(s, kerberos.Options{Keytab: c.Keytab}, "ann")
	}
}

// readCatalog takes settings between spaces, without SLUICE_SINK_A_.
func readCatalog(t *testing.T, settings string) (_ *metastore.Catalog, warnings config.Problems, err error) {
	env := config.Environment{}
	for setting := range strings.FieldsSeq(settings) {
		name, value, _ := strings.Cut(setting, "=")
		env["SLUICE_SINK_A_"+name] = value
	}
	reader, read := env.NewReader(), new(catalogAlone)
	reader.Read("SLUICE_SINK_A", read)
	if read.catalog != nil {
		t.Cleanup(read.catalog.Close)
	}
	warnings, err = reader.Finish()
	return read.catalog, warnings, err
}

func TestCatalogProblemsNameTheirVariables(t *testing.T) {
	const address = "CATALOG=thrift://localhost "
	for settings, want := range map[string]string{
		"":                                       "CATALOG: is required with SLUICE_SINK_A_TABLE",
		"CATALOG=https://localhost:8181":         "CATALOG: is a REST catalog's address, which holds only Iceberg tables; set SLUICE_SINK_A_TABLE_FORMAT=iceberg",
		"CATALOG=localhost,localhost:0":          "CATALOG: localhost:0 has no port",
		"CATALOG=thrift://a:pw@localhost":        "CATALOG: has a user or a password",
		address + "CATALOG_TIMEOUT=1ms":          "CATALOG_TIMEOUT: ",
		address + "CATALOG_PRINCIPAL=hive":       `CATALOG_PRINCIPAL: "hive" is not a service's principal`,
		address + "CATALOG_PRINCIPAL=hive/_HOST": "CATALOG_PRINCIPAL: needs SLUICE_SINK_A_KEYTAB",
		address + "CATALOG_PRINCIPAL=hive/_HOST KEYTAB=/missing":          "KEYTAB: cannot read the keytab",
		address + "CATALOG_TLS=false CATALOG_TLS_SERVER_NAME=a":           "CATALOG_TLS: is false, although SLUICE_SINK_A_CATALOG_TLS_SERVER_NAME",
		address + "CATALOG_TLS_CA_FILE=" + savedOnWindows(t, "text"):      "CATALOG_TLS_CA_FILE: ",
		address + "CATALOG_TLS_CERT_FILE=" + savedOnWindows(t, "another"): "CATALOG_TLS_KEY_FILE: is required with SLUICE_SINK_A_CATALOG_TLS_CERT_FILE",
	} {
		catalog, _, err := readCatalog(t, "TABLE=t "+settings)
		if catalog != nil || err == nil || !strings.Contains(err.Error(), "SLUICE_SINK_A_"+want) || strings.Contains(err.Error(), ":pw") {
			t.Errorf("%s: got %v, want %s", settings, err, want)
		}
	}
}

func TestCatalogTakesSeveralAddressesAndHasADefaultPort(t *testing.T) {
	catalog, _, err := readCatalog(t, "TABLE=t CATALOG=thrift://localhost,127.0.0.1:9084")
	if err != nil || catalog.String() != "thrift://localhost:9083,thrift://127.0.0.1:9084" {
		t.Errorf("got %v, %v", catalog, err)
	}
}

func TestCatalogWithoutATableIsAWarning(t *testing.T) {
	_, warnings, err := readCatalog(t, "CATALOG=thrift://localhost CATALOG_TLS=true")
	if err != nil || len(warnings) != 2 || !strings.Contains(fmt.Sprint(warnings), "has no effect without SLUICE_SINK_A_TABLE") {
		t.Errorf("got %v, %v", warnings, err)
	}
}

func TestCatalogConnectsWithItsTLSFiles(t *testing.T) {
	authority := certtest.NewAuthority(t, "authority")
	server, client := authority.Issue(t, "metastore", time.Hour), authority.Issue(t, "sluice", time.Hour)
	identity, err := tls.LoadX509KeyPair(server.CertFile, server.KeyFile)
	if err != nil {
		t.Fatal(err)
	}
	trusted := x509.NewCertPool()
	if text, err := os.ReadFile(authority.CertFile); err != nil || !trusted.AppendCertsFromPEM(text) {
		t.Fatal("no authority:", err)
	}
	listener, err := tls.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: []tls.Certificate{identity}, ClientCAs: trusted, ClientAuth: tls.RequireAndVerifyClientCert})
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	greetings := make(chan string, 1)
	go func() {
		defer close(greetings)
		if conn, err := listener.Accept(); err == nil {
			defer conn.Close()
			request := make([]byte, 100)
			n, _ := conn.Read(request)
			greetings <- string(request[:n])
		}
	}()
	catalog, _, err := readCatalog(t, fmt.Sprintf("TABLE=t CATALOG=%s CATALOG_TLS_SERVER_NAME=metastore CATALOG_TLS_CA_FILE=%s CATALOG_TLS_CERT_FILE=%s CATALOG_TLS_KEY_FILE=%s",
		listener.Addr(), authority.CertFile, client.CertFile, client.KeyFile))
	if err != nil {
		t.Fatal(err)
	}
	_, err = catalog.Inspect(t.Context(), &hivetable.Table{Name: "t", Files: hivetable.Files{Format: hivetable.Text, Location: "file:///logs"}})
	if greeting := <-greetings; !strings.Contains(greeting, "set_ugi") || !strings.Contains(greeting, "ann") {
		t.Errorf("the server got %q, and the client %v", greeting, err)
	}
}
