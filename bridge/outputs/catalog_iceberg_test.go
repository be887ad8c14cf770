package outputs

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"sluice/bridge/config"
	"sluice/internal/iceberg/catalog"
	"sluice/sinks/rootdir"
	"sluice/sinks/storage/kerberos"
)

type icebergCatalogAlone struct {
	Catalog
	Local  bool `env:"LOCAL" default:"false" desc:"Stands for the sink's type."`
	opened catalog.Catalog
}

func (c *icebergCatalogAlone) Validate(s *config.Scope) {
	c.opened = c.openIceberg(s, rootdir.New(nil, "file://", "/lake"), kerberos.Options{}, "ann", c.Local)
}

// readIcebergCatalog takes settings between spaces, and returns what was said about them, both without SLUICE_SINK_A_.
func readIcebergCatalog(t *testing.T, settings string) (_ catalog.Catalog, said string) {
	env := config.Environment{}
	for setting := range strings.FieldsSeq(settings) {
		name, value, _ := strings.Cut(setting, "=")
		env["SLUICE_SINK_A_"+name] = value
	}
	reader, read := env.NewReader(), new(icebergCatalogAlone)
	reader.Read("SLUICE_SINK_A", read)
	if read.opened != nil {
		t.Cleanup(read.opened.Close)
	}
	if warnings, err := reader.Finish(); err != nil {
		said = err.Error()
	} else if len(warnings) > 0 {
		said = fmt.Sprint(warnings)
	}
	return read.opened, strings.ReplaceAll(said, "SLUICE_SINK_A_", "")
}

func TestIcebergCatalogFollowsItsAddress(t *testing.T) {
	const rest, client = "CATALOG=https://localhost ", "CATALOG_CLIENT_ID=id CATALOG_CLIENT_SECRET=hush "
	for settings, want := range map[string]struct{ catalog, said string }{
		"LOCAL=true":                   {"file:///lake", ""},
		"LOCAL=true CATALOG=localhost": {"thrift://localhost:9083", ""},
		rest + client:                  {"https://localhost", ""},

		"LOCAL=true CATALOG_TOKEN=hush":                      {"file:///lake", "has no effect without CATALOG"},
		"CATALOG=localhost CATALOG_WAREHOUSE=w":              {"thrift://localhost:9083", "has no effect with a Hive metastore"},
		rest + "TABLE_LOCK_TIMEOUT=1m":                       {"https://localhost", "takes no locks"},
		rest + "CATALOG_OAUTH_SCOPE=all":                     {"https://localhost", "has no effect without CATALOG_CLIENT_ID"},
		"CATALOG=http://localhost CATALOG_TOKEN=hush":        {"http://localhost", "plain text"},
		rest + client + "CATALOG_OAUTH_URL=http://localhost": {"https://localhost", "plain text"},

		"": {"", "CATALOG: is required for an Iceberg table in HDFS"},
		"CATALOG=localhost TABLE_LOCK_TIMEOUT=1ms":    {"", "TABLE_LOCK_TIMEOUT: 1ms is too little"},
		"CATALOG=localhost,https://localhost":         {"", "CATALOG: has several addresses"},
		"CATALOG=https://a:hush@localhost":            {"", "CATALOG: has a user or a password"},
		"CATALOG=https://localhost?token=hush":        {"", "CATALOG: is not an address"},
		"CATALOG=https://localhost/v1/":               {"", "CATALOG: ends in /v1"},
		"CATALOG=http://localhost CATALOG_TLS=true":   {"", "CATALOG: has http://"},
		rest + "CATALOG_TLS=false":                    {"", "CATALOG_TLS: is false"},
		rest + "CATALOG_PRINCIPAL=hive/_HOST":         {"", "CATALOG_PRINCIPAL: is for a Hive metastore"},
		rest + client + "CATALOG_TOKEN=hush":          {"", "CATALOG_TOKEN: is set together"},
		rest + "CATALOG_TOKEN_FILE=/missing":          {"", "CATALOG_TOKEN_FILE: "},
		rest + "CATALOG_CLIENT_ID=id":                 {"", "CATALOG_CLIENT_SECRET: is required"},
		rest + "CATALOG_CLIENT_SECRET=hush":           {"", "CATALOG_CLIENT_ID: is required"},
		rest + client + "CATALOG_OAUTH_URL=localhost": {"", "CATALOG_OAUTH_URL: is not an address"},
	} {
		opened, said := readIcebergCatalog(t, settings)
		got := ""
		if opened != nil {
			got = opened.String()
		}
		if got != want.catalog || !strings.Contains(said, want.said) || want.said == "" && said != "" || strings.Contains(said, "hush") {
			t.Errorf("%s: got %q and %q, want %q", settings, got, said, want)
		}
	}
}

func TestRESTCatalogGetsItsWarehouseAndTokenFile(t *testing.T) {
	requests := make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests <- r.URL.String() + " " + r.Header.Get("Authorization")
		w.WriteHeader(http.StatusNotFound)
	}))
	defer server.Close()
	opened, _ := readIcebergCatalog(t, "CATALOG="+server.URL+"/api/ CATALOG_WAREHOUSE=lake CATALOG_TOKEN_FILE="+savedOnWindows(t, "hush"))
	_, err := opened.Load(t.Context(), catalog.Ref{Name: "t"})
	if got := <-requests; got != "/api/v1/config?warehouse=lake Bearer hush" || !strings.Contains(fmt.Sprint(err), "SLUICE_SINK_A_CATALOG_WAREHOUSE") {
		t.Errorf("the server got %q, and the client %v", got, err)
	}
}
