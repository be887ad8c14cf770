package iceberg_test

import (
	"strings"
	"testing"
	"time"

	"sluice/bridge/kafka/certtest"
	"sluice/e2e/harness"
)

func TestARESTCatalogWithTLSAndTokensThatExpire(t *testing.T) {
	t.Parallel()
	const token, secret, wrong = "a-fixed-token", "the-right-secret", "a-wrong-secret"
	authority := certtest.NewAuthority(t, "authority")
	identity := authority.Issue(t, "localhost", time.Hour)
	server := harness.SharedRESTCatalog(t, harness.RESTCatalogOptions{
		Token: token, ClientID: "sluice", ClientSecret: secret, TokenLife: 3 * time.Second, CertFile: identity.CertFile, KeyFile: identity.KeyFile,
	})
	f := newFlow(t, "rest")
	f.set("CATALOG="+server.URL, "CATALOG_TOKEN="+token)
	f.refuses("check", "CATALOG_TLS_CA_FILE")
	f.set("CATALOG_TLS_CA_FILE=" + authority.CertFile)
	f.produce(10, midnight)
	f.runOnce()
	f.requireRows()

	f.set("CATALOG_TOKEN=", "CATALOG_CLIENT_ID=sluice", "CATALOG_CLIENT_SECRET="+wrong)
	if output := f.refuses("check", "CATALOG_CLIENT_SECRET"); strings.Contains(output, wrong) {
		t.Errorf("check prints the secret:\n%s", output)
	}
	f.set("CATALOG_CLIENT_SECRET=" + secret)
	worker := f.start()
	for began := time.Now(); time.Since(began) < 7*time.Second; { // past the life of two tokens
		f.produce(10, midnight)
		f.awaitRows()
	}
	if count := server.TokensIssued(); count < 3 {
		t.Errorf("the worker has asked for %d tokens", count)
	}
	f.finish(worker)
	if lines := worker.LogLines(secret); len(lines) > 0 {
		t.Errorf("the log has the secret: %q", lines)
	}
}
