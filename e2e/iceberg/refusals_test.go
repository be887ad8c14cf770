package iceberg_test

import (
	"fmt"
	"io/fs"
	"strings"
	"testing"

	"sluice/e2e/harness"
)

const eventFields = `{"id":1,"name":"n","type":"long","required":true},{"id":2,"name":"at","type":"timestamptz","required":true},
	{"id":3,"name":"country","type":"string","required":false},{"id":4,"name":"note","type":"string","required":false}`

// create makes the table, empty, as another program would. Its columns are in Iceberg's JSON, with ids under 100. A transform is of the first.
func (f *flow) create(version int, fields, transform string) {
	f.t.Helper()
	var partition string
	if transform != "" {
		partition = fmt.Sprintf(`{"source-id":1,"field-id":1000,"name":"part","transform":%q}`, transform)
	}
	var lineage string
	if version > 2 {
		lineage = `"next-row-id":0,`
	}
	const file = "/metadata/00000-5e1f0c3a-7b1d-4c55-9a55-3f6f4d1f2a10.metadata.json"
	harness.Must(f.t, f.files.MkdirAll(f.root+"/metadata", 0o755))
	writer, err := f.files.Create(f.root + file)
	harness.Must(f.t, err)
	_, err = fmt.Fprintf(writer, `{"format-version":%d,%s"table-uuid":"9c12d441-03fe-4693-9a96-a0705ddf69c1","location":%q,
		"last-sequence-number":0,"last-updated-ms":1709596800000,"last-column-id":100,
		"current-schema-id":0,"schemas":[{"type":"struct","schema-id":0,"fields":[%s]}],
		"default-spec-id":0,"partition-specs":[{"spec-id":0,"fields":[%s]}],"last-partition-id":1000,
		"default-sort-order-id":0,"sort-orders":[{"order-id":0,"fields":[]}],"properties":{}}`, version, lineage, f.location, fields, partition)
	harness.Must(f.t, err)
	harness.Must(f.t, writer.Flush())
	_ = writer.Close() // It may report that the NameNode has yet to hear of the block, which is readable all the same.
	f.catalog.register(f.table, f.location, f.location+file)
}

// stored returns the paths of the files below a directory of the root whose names end in a suffix.
func (f *flow) stored(dir, suffix string) (paths []string) {
	f.t.Helper()
	_ = f.files.Walk(f.root+dir, func(path string, _ fs.FileInfo, err error) error { // A worker may delete what is being listed.
		if err == nil && strings.HasSuffix(path, suffix) {
			paths = append(paths, path)
		}
		return nil
	})
	return paths
}

func TestATableThatCannotBeWrittenIsRefusedByName(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name              string
		version           int
		fields, transform string
		says              string
	}{
		{"a later version", 3, eventFields, "", "format version 3"},
		{"an unknown transform", 2, eventFields, "zorder", "zorder"},
		{"a required column", 2, eventFields + `,{"id":5,"name":"tenant","type":"string","required":true}`, "", "tenant"},
	} {
		t.Run(c.name, func(t *testing.T) {
			inEachCatalog(t, func(t *testing.T, f *flow) {
				f.set("PARTITION_BY=")
				f.create(c.version, c.fields, c.transform)
				before := f.catalog.metadataFile(f.table)
				f.produce(2, midnight)
				for _, verb := range []string{"check", "run"} {
					f.refuses(verb, f.table, c.says)
				}
				if after, files := f.catalog.metadataFile(f.table), f.stored("", ".parquet"); after != before || len(files) > 0 {
					t.Errorf("the table's metadata was %s and is %s, and it has the files %q", before, after, files)
				}
			})
		})
	}
}

// refuses requires that a verb fails, and says some texts. It returns all that it says.
func (f *flow) refuses(verb string, texts ...string) string {
	f.t.Helper()
	result := harness.Run(f.t, f.sink, strings.Fields(verb)...)
	output := result.Stdout + result.Stderr
	for _, text := range texts {
		if result.Code <= 0 || !strings.Contains(output, text) {
			f.t.Errorf("sluice %s exits %d, and is to fail and say %q:\n%s", verb, result.Code, text, output)
		}
	}
	return output
}

func TestAGroupWithAnIcebergMemberIsRefused(t *testing.T) {
	inEachCatalog(t, func(t *testing.T, f *flow) {
		f.set("TOPICS=", "GROUP_ID=")
		f.sink = f.sink.With(harness.Env{
			"SLUICE_GROUP_BOTH_TYPE": "failover", "SLUICE_GROUP_BOTH_TOPICS": f.name, "SLUICE_GROUP_BOTH_SINKS": "lake,standby",
			"SLUICE_SINK_STANDBY_TYPE": "file", "SLUICE_SINK_STANDBY_PATH": t.TempDir(),
		})
		for _, verb := range []string{"check", "run"} {
			f.refuses(verb, "SLUICE_SINK_LAKE_TABLE_FORMAT", "take the sink out of the group")
		}
		if file := f.catalog.metadataFile(f.table); file != "" {
			t.Errorf("the table was created: %s", file)
		}
	})
}
