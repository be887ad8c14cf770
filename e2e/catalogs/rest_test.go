package catalogs_test

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"sluice/bridge/kafka/certtest"
	"sluice/e2e/harness"
	"sluice/internal/iceberg/catalog"
	"sluice/internal/iceberg/catalog/catalogtest"
	"sluice/internal/iceberg/fileio"
	"sluice/sinks/rootdir"
)

type restScene struct {
	scene
	server *harness.RESTCatalog
}

func opensREST(url string) func(*rootdir.Dir) catalog.Catalog {
	return func(root *rootdir.Dir) catalog.Catalog { return catalog.NewREST(root, catalog.RESTOptions{URL: url}) }
}

func (s restScene) open(o catalog.RESTOptions) catalog.Catalog {
	return s.closing(catalog.NewREST(s.root, o))
}

// request goes to the catalog's namespace "default", as another program's would.
func request(t *testing.T, server *harness.RESTCatalog, method, path, body string) {
	t.Helper()
	r, err := http.NewRequestWithContext(t.Context(), method, server.DirectURL+"/v1/namespaces/default/"+path, strings.NewReader(body))
	harness.Must(t, err)
	answer, err := http.DefaultClient.Do(r)
	harness.Must(t, err)
	defer answer.Body.Close()
	if text, _ := io.ReadAll(answer.Body); answer.StatusCode/100 != 2 {
		t.Fatalf("%s %s: %s: %.900s", method, path, answer.Status, text)
	}
}

func TestREST(t *testing.T) {
	server := harness.StartRESTCatalog(t, harness.RESTCatalogOptions{})
	t.Run("conforms", func(t *testing.T) {
		catalogtest.Run(t, catalogtest.Subject{Root: rootAt(t.TempDir()), Open: opensREST(server.URL), Drop: func(t *testing.T, ref catalog.Ref) {
			request(t, server, http.MethodDelete, "tables/"+nameOf(ref), "")
		}})
	})
	for _, test := range []struct {
		name string
		run  func(restScene)
	}{
		{"unfit", unfitTablesAreRefused},
		{"Java's metadata", javasMetadataSurvives},
		{"lost answers", lostCommitsAreSentOnce},
		{"time-out", silenceEnds},
		{"outage", outageEnds},
		{"token and TLS", tokenOverTLS},
		{"OAuth2", tokensAreRenewed},
	} {
		t.Run(test.name, func(t *testing.T) {
			front := server.Front(t, harness.RESTCatalogOptions{})
			test.run(restScene{newScene(t, opensREST(server.URL)), front})
		})
	}
}

func unfitTablesAreRefused(s restScene) {
	s.refusesMisplaced(opensREST(s.server.URL))
	for words, properties := range map[string]string{
		"format version 1":    `{"format-version":"1"}`,
		"format version 3":    `{"format-version":"3"}`,
		"write.metadata.path": `{}`,
	} {
		ref := catalogtest.NewRef()
		request(s.T, s.server, http.MethodPost, "tables", fmt.Sprintf(`{"name":%q,"location":%q,"properties":%s,
			"schema":{"type":"struct","fields":[{"id":1,"name":"id","type":"long","required":false}]}}`, nameOf(ref), s.root.URL(ref.Dir), properties))
		_, err := s.catalog.Load(s.Context(), ref)
		if properties == `{}` {
			harness.Must(s, err)
			_, err = s.catalog.Create(s.Context(), catalogtest.NewRef(), catalogtest.Definition(iceberg.Properties{table.WriteMetadataPathKey: "other:///metadata"}))
		}
		requireUnfit(s, err, words)
	}
}

// Java writes a table with all that it may hold, sluice rewrites the file, and Java reads that one.
func javasMetadataSurvives(s restScene) {
	requirements, updates := catalogtest.Append(s.base)
	id := s.must(s.catalog.Commit(s.Context(), s.base, requirements, updates)).CurrentSnapshot().SnapshotID
	request(s.T, s.server, http.MethodPost, "tables/"+nameOf(s.base.Ref), strings.ReplaceAll(`{"requirements":[],"updates":[
		{"action":"set-statistics","snapshot-id":ID,"statistics":{"snapshot-id":ID,"statistics-path":"/a.stats","file-size-in-bytes":9,"file-footer-size-in-bytes":4,
			"blob-metadata":[{"type":"apache-datasketches-theta-v1","snapshot-id":ID,"sequence-number":1,"fields":[1],"properties":{"ndv":"7"}},
				{"type":"some-later-blob","snapshot-id":ID,"sequence-number":1,"fields":[1,2]}]}},
		{"action":"set-partition-statistics","partition-statistics":{"snapshot-id":ID,"statistics-path":"/p.parquet","file-size-in-bytes":5}},
		{"action":"set-snapshot-ref","ref-name":"audit","type":"branch","snapshot-id":ID,"min-snapshots-to-keep":2,"max-snapshot-age-ms":3,"max-ref-age-ms":4},
		{"action":"set-snapshot-ref","ref-name":"v1","type":"tag","snapshot-id":ID,"max-ref-age-ms":5},
		{"action":"add-sort-order","sort-order":{"order-id":1,"fields":[{"source-id":1,"transform":"bucket[4]","direction":"desc","null-order":"nulls-last"}]}},
		{"action":"set-default-sort-order","sort-order-id":-1}]}`, "ID", fmt.Sprint(id)))
	written, err := os.ReadFile(fileio.Path(s.load().MetadataFile))
	harness.Must(s, err)
	rewritten := catalogtest.RequireRewriteKeeps(s.T, s.root, s.base.Ref, written)

	copied := catalog.Ref{Name: catalogtest.NewRef().Name, Dir: s.base.Dir}
	request(s.T, s.server, http.MethodPost, "register", fmt.Sprintf(`{"name":%q,"metadata-location":%q}`, nameOf(copied), rewritten.MetadataFile))
	if got := s.must(s.catalog.Load(s.Context(), copied)); !got.Equals(rewritten.Metadata) {
		s.Errorf("Java reads %+v, want %+v", got.Metadata, rewritten.Metadata)
	}
}

func lostCommitsAreSentOnce(s restScene) {
	c, files := s.open(catalog.RESTOptions{URL: s.server.URL}), 1
	for _, fate := range []harness.Fate{harness.DropAnswer, harness.GatewayTimeout, harness.DropRequest} {
		var sent atomic.Int32
		s.server.OnCommit(func(commit harness.Commit) harness.Fate {
			if sent.Add(1); !strings.Contains(commit.Body, s.base.TableUUID().String()) {
				s.Errorf("the commit does not assert the table's UUID: %s", commit.Body)
			}
			return fate
		})
		by := s.must(c.Load(s.Context(), s.base.Ref)).Properties()["by"] // which leaves a connection to use again
		requireError(s, s.commit(c, fmt.Sprint(fate)), "cannot commit to the table")
		if fate != harness.DropRequest {
			by, files = fmt.Sprint(fate), files+1
		}
		if s.requireTable(by, files); sent.Load() != 1 {
			s.Errorf("fate %d: the commit was sent %d times", fate, sent.Load())
		}
	}
}

func silenceEnds(s restScene) {
	arrived := make(chan struct{}, 2)
	s.server.OnCommit(func(harness.Commit) harness.Fate {
		arrived <- struct{}{}
		<-s.Context().Done()
		return harness.DropRequest
	})
	requireError(s, s.commit(s.open(catalog.RESTOptions{URL: s.server.URL, Timeout: time.Second}), "us"), "no answer within 1s", "CATALOG_TIMEOUT")
	patient := s.open(catalog.RESTOptions{URL: s.server.URL, Timeout: time.Hour})
	go func() { <-arrived; <-arrived; patient.Close() }()
	requireError(s, s.commit(patient, "us"), "canceled")
}

func outageEnds(s restScene) {
	c := s.open(catalog.RESTOptions{URL: s.server.URL})
	for _, when := range []string{"before the first call", "later"} {
		s.server.Stop()
		_, err := c.Load(s.Context(), s.base.Ref)
		requireError(s, err, s.server.URL, "check that it runs")
		s.server.Start(s)
		harness.Must(s, s.commit(c, when))
	}
	s.requireTable("later", 3)
}

func tokenOverTLS(s restScene) {
	authority, trusted := certtest.NewAuthority(s, "authority"), x509.NewCertPool()
	identity := authority.Issue(s, "localhost", time.Hour)
	text, err := os.ReadFile(authority.CertFile)
	harness.Must(s, err)
	trusted.AppendCertsFromPEM(text)
	front := s.server.Front(s, harness.RESTCatalogOptions{Token: "right", CertFile: identity.CertFile, KeyFile: identity.KeyFile})
	config := &tls.Config{RootCAs: trusted}

	requireError(s, s.commit(s.open(catalog.RESTOptions{URL: front.URL, Token: "right"}), "us"), "CATALOG_TLS_CA_FILE")
	requireError(s, s.commit(s.open(catalog.RESTOptions{URL: front.URL, Token: "another", TLS: config}), "us"), "status 401", "CATALOG_TOKEN")
	harness.Must(s, s.commit(s.open(catalog.RESTOptions{URL: front.URL, Token: "right", TLS: config}), "us"))
	s.requireTable("us", 2)
}

func tokensAreRenewed(s restScene) {
	const life = 2 * time.Second
	front := s.server.Front(s, harness.RESTCatalogOptions{ClientID: "sluice", ClientSecret: "a:b&c", TokenLife: life})
	requireError(s, s.commit(s.open(catalog.RESTOptions{URL: front.URL, ClientID: "sluice", ClientSecret: "another"}), "us"), "invalid_client", "CATALOG_CLIENT_SECRET")

	c := s.open(catalog.RESTOptions{URL: front.URL, ClientID: "sluice", ClientSecret: "a:b&c"})
	harness.Must(s, s.commit(c, "us"))
	before := front.TokensIssued()
	time.Sleep(life)
	harness.Must(s, s.commit(c, "later"))
	if s.requireTable("later", 3); front.TokensIssued() <= before {
		s.Errorf("there are still %d tokens", before)
	}
}
