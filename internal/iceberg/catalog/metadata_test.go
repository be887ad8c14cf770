package catalog_test

import (
	"errors"
	"strings"
	"testing"

	"sluice/internal/iceberg/catalog"
	"sluice/internal/iceberg/catalog/catalogtest"
	"sluice/internal/iceberg/fileio"
	"sluice/sinks/rootdir"
)

// fullTable has what the specification allows in version 2, and transforms that it does not know.
const fullTable = `{"format-version":2,"table-uuid":"9c12d441-03fe-4693-9a96-a0705ddf69c1","location":"LOCATION","last-sequence-number":2,
"last-updated-ms":1700000002000,"last-column-id":6,"current-schema-id":1,"default-spec-id":1,"last-partition-id":1002,"default-sort-order-id":1,
"schemas":[{"type":"struct","schema-id":0,"fields":[{"id":1,"name":"id","required":true,"type":"long"},{"id":2,"name":"old","required":false,"type":"int"}]},
 {"type":"struct","schema-id":1,"identifier-field-ids":[1],"fields":[{"id":1,"name":"id","required":true,"type":"long","doc":"the key"},
  {"id":3,"name":"price","required":false,"type":"decimal(9, 2)"},{"id":4,"name":"hash","required":false,"type":"fixed[16]"},
  {"id":5,"name":"ids","required":false,"type":{"type":"list","element-id":6,"element":"uuid","element-required":true}}]}],
"partition-specs":[{"spec-id":0,"fields":[{"name":"old","transform":"identity","source-id":2,"field-id":1000}]},
 {"spec-id":1,"fields":[{"name":"z","transform":"zOrder[3]","source-id":1,"field-id":1001},{"name":"v","transform":"void","source-id":3,"field-id":1002}]}],
"sort-orders":[{"order-id":0,"fields":[]},{"order-id":1,"fields":[{"transform":"Hilbert","source-id":1,"direction":"desc","null-order":"nulls-last"}]}],
"properties":{"owner":"ann","empty":""},"current-snapshot-id":9007199254740993,
"refs":{"main":{"snapshot-id":9007199254740993,"type":"branch","min-snapshots-to-keep":3,"max-snapshot-age-ms":5},"v1":{"snapshot-id":1,"type":"tag","max-ref-age-ms":7}},
"snapshots":[{"sequence-number":1,"snapshot-id":1,"timestamp-ms":1700000001000,"summary":{"operation":"append","spark.app.id":"a"},"manifest-list":"/1.avro","schema-id":0},
 {"sequence-number":2,"snapshot-id":9007199254740993,"parent-snapshot-id":1,"timestamp-ms":1700000002000,"summary":{"operation":"delete"},"manifest-list":"/2.avro","schema-id":1}],
"statistics":[{"snapshot-id":1,"statistics-path":"/1.stats","file-size-in-bytes":9,"file-footer-size-in-bytes":4,"key-metadata":"AQI=",
 "blob-metadata":[{"type":"apache-datasketches-theta-v1","snapshot-id":1,"sequence-number":1,"fields":[1],"properties":{"ndv":"7"}},
  {"type":"column-statistics-v1","snapshot-id":1,"sequence-number":1,"fields":[]}]},
 {"snapshot-id":9007199254740993,"statistics-path":"/2.stats","file-size-in-bytes":9,"file-footer-size-in-bytes":4,"blob-metadata":[]}],
"partition-statistics":[{"snapshot-id":1,"statistics-path":"/1.parquet","file-size-in-bytes":5}],
"snapshot-log":[{"timestamp-ms":1700000001000,"snapshot-id":1},{"timestamp-ms":1700000002000,"snapshot-id":9007199254740993}],
"metadata-log":[{"timestamp-ms":1700000001000,"metadata-file":"/elsewhere/00000-a.metadata.json"}]}`

// fullTableAt returns fullTable after some replacements, each an old text and a new one.
func fullTableAt(root *rootdir.Dir, replacements ...string) []byte {
	return []byte(strings.NewReplacer(append(replacements, "LOCATION", root.String())...).Replace(fullTable))
}

func TestRewritingLosesNothing(t *testing.T) {
	root := newRoot(t)
	catalogtest.RequireRewriteKeeps(t, root, catalog.Ref{Name: "t"}, fullTableAt(root))
}

func TestUnfitTablesAreRefusedByName(t *testing.T) {
	const version, owner = `"format-version":2`, `"owner":"ann"`
	for words, change := range map[string][]string{
		"upgrade it with ALTER TABLE t":  {version, `"format-version":1`},
		"format version 3":               {version, `"format-version":3,"next-row-id":0`},
		"format version 9":               {version, `"format-version":9`},
		"set the sink's PATH to file:/b": {"LOCATION", "file:/b/"},
		"write.metadata.path is hdfs:":   {owner, `"write.metadata.path":"hdfs:///metadata"`},
		"it is encrypted":                {owner, `"encryption.key-id":"key"`},
		"set it to none or gzip":         {owner, `"write.metadata.compression-codec":"zstd"`},
		"cannot be read":                 {`"long"`, `"longer"`},
	} {
		root := newRoot(t)
		if err := fileio.Write(t.Context(), root.FS(), root.URL("metadata/v1.metadata.json"), fullTableAt(root, change...)); err != nil {
			t.Fatal(err)
		}
		_, err := catalog.NewLocal(root).Create(t.Context(), catalog.Ref{Name: "t"}, catalogtest.Definition(nil))
		if !errors.As(err, new(*catalog.UnfitError)) || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want an UnfitError with %q", err, words)
		}
	}
}

func TestLocationNamesNoListOfNameNodes(t *testing.T) {
	for address, want := range map[string]string{"hdfs://a:8020,b:8020": "hdfs:///x,y/t", "hdfs://a:8020": "hdfs://a:8020/x,y/t"} {
		if got := catalog.Location(rootdir.New(nil, address, "/x,y"), catalog.Ref{Dir: "t"}); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
