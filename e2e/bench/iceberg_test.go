//go:build bench

package bench

import (
	"bytes"
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/apache/iceberg-go"
	icetable "github.com/apache/iceberg-go/table"

	"sluice/e2e/harness"
)

const tablesRoute = "/v1/namespaces/default/tables"

func (r *rig) jsonToIceberg(b *testing.B) {
	catalog := harness.StartRESTCatalog(b, harness.RESTCatalogOptions{HDFS: r.hdfs}).DirectURL
	connect := func(n int) entry {
		return r.icebergOf(b, "Kafka Connect", catalog, r.filledJSON(b, n), func(topic, table string) figures { return r.connect(b, catalog, topic, table, n) })
	}
	r.tables = append(r.tables, compareClosely(b, "JSON to Iceberg, Kafka to HDFS",
		r.sluiceJSON(b, "sluice, directories"),
		r.icebergOf(b, "sluice, Iceberg", catalog, r.filledJSON(b, eventCount()), func(topic, name string) figures {
			return r.once(b, r.hdfsSink(topic, name, parquet), jsonParsing(b), harness.Env{
				"SLUICE_SINK_LAKE_PATH": r.hdfs.URL + "/" + name, "SLUICE_SINK_LAKE_TABLE": "default." + name,
				"SLUICE_SINK_LAKE_TABLE_FORMAT": "iceberg", "SLUICE_SINK_LAKE_CATALOG": catalog, "SLUICE_SINK_LAKE_PARTITION_BY": "hour(ts)",
			})
		}),
		connect(eventCount()).lessStartUp(connect(handful)).once(),
	))
}

// icebergOf is an entry that takes a topic of events into a new table. The table, its directory and the group have one name.
func (r *rig) icebergOf(b *testing.B, name, catalog string, in filled, run func(topic, table string) figures) entry {
	return entry{name: name, gigabytes: in.gigabytes, run: func() figures {
		table := strings.ReplaceAll(harness.Name(b), "-", "_")
		cost := run(in.topic, table)
		cost.stored = float64(r.checkRows(b, "/"+table, r.dataFiles(b, currentSnapshot(b, catalog, table)), eventColumns, in.digest)) / 1e6
		return cost
	}}
}

// currentSnapshot asks a REST catalog about a table of the namespace default. It is nil before the first commit.
func currentSnapshot(b *testing.B, catalog, name string) *icetable.Snapshot {
	response, err := http.Get(catalog + tablesRoute + "/" + name)
	harness.Must(b, err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		b.Fatalf("the catalog answered %s for the table %s", response.Status, name)
	}
	var answer struct{ Metadata json.RawMessage }
	harness.Must(b, json.NewDecoder(response.Body).Decode(&answer))
	metadata, err := icetable.ParseMetadataBytes(answer.Metadata)
	harness.Must(b, err)
	return metadata.CurrentSnapshot()
}

// dataFiles lists the paths of a snapshot's files in HDFS.
func (r *rig) dataFiles(b *testing.B, snapshot *icetable.Snapshot) (names []string) {
	if snapshot == nil {
		b.Fatal("the table has no snapshot")
	}
	client := r.hdfs.Client(b)
	open := func(url string) *bytes.Reader {
		content, err := client.ReadFile(strings.TrimPrefix(url, r.hdfs.URL))
		harness.Must(b, err)
		return bytes.NewReader(content)
	}
	manifests, err := iceberg.ReadManifestList(open(snapshot.ManifestList))
	harness.Must(b, err)
	for _, manifest := range manifests {
		entries, err := iceberg.ReadManifest(manifest, open(manifest.FilePath()), true)
		harness.Must(b, err)
		for _, e := range entries {
			names = append(names, strings.TrimPrefix(e.DataFile().FilePath(), r.hdfs.URL))
		}
	}
	return names
}
