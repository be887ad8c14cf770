package formats_test

import (
	"crypto/sha256"
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/e2e/harness"
)

// Each column has its own kind of pages: plain numbers, random text that is coded without repeats,
// a dictionary that fills up, and a dictionary that follows a page of nulls.
func TestEveryKindOfPageIsReadByItsOwnLibraries(t *testing.T) {
	kafka := harness.SharedKafka(t)
	t.Parallel()
	const count = 60_000
	topic, root := kafka.Topic(t, 1), t.TempDir()
	bodies, records := make([]string, count), make([]*kgo.Record, count)
	for i := range count {
		row := object{"id": i, "token": fmt.Sprintf("%x", sha256.Sum224(fmt.Append(nil, i))), "name": fmt.Sprintf("%080d", max(0, i-30_000)), "late": nil}
		if i > 55_000 {
			row["late"] = i % 3
		}
		bodies[i] = marshal(t, row)
		records[i] = &kgo.Record{Value: []byte(bodies[i])}
	}
	kafka.Produce(t, topic, records...)
	schema := schemaFile(t, `{"name":"id","type":"long"},{"name":"token","type":"string"},{"name":"name","type":"string"},{"name":"late","type":["null","int"]}`)
	harness.MustRun(t, kafka.Env().With(sink("lake", topic, root+"/pages-zstd", "FORMAT", "parquet", "CODEC", "zstd", "SCHEMA", schema)), "run", "--once")
	judge(t, []kind{{
		name: "pages", readers: []string{"parquet-hadoop", "duckdb"}, extensions: map[string]string{"zstd": ".zst.parquet"},
		want: func(string) []string { return bodies },
	}}, readBack(t, "file://"+root+"/*/[^_]*"))
}
