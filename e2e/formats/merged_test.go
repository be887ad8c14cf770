package formats_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/e2e/harness"
)

// growing has bodies that gain fields, also nested ones, and their rows once they are in one file.
func growing(t *testing.T) (records []*kgo.Record, rows []object) {
	for i := range 30 {
		body := object{"id": i, "user": object{"name": "Zoë"}, "items": []object{{"sku": "a"}, {"sku": "b"}}}
		row := object{"id": i, "user": object{"name": "Zoë", "age": nil}, "items": []object{{"sku": "a", "n": nil}, {"sku": "b", "n": nil}}, "tags": nil, "sluice_rescued": nil}
		if i >= 10 {
			body["user"], body["tags"] = object{"name": "Al", "age": i}, []string{"x", fmt.Sprint(i)}
			row["user"], row["tags"] = body["user"], body["tags"]
		}
		if i >= 20 {
			body["items"] = []object{{"sku": "c", "n": i}}
			row["items"] = body["items"]
		}
		records, rows = append(records, &kgo.Record{Value: []byte(marshal(t, body))}), append(rows, row)
	}
	return records, rows
}

// The first release writes the first half of each directory, where it has the settings, and this build the rest.
func TestMergedFilesAreReadByTheirOwnLibraries(t *testing.T) {
	kafka, _ := harness.Shared(t)
	t.Parallel()
	release, root := harness.ReleaseBinary(t, harness.FirstRelease), t.TempDir()
	events, logs, orders, versions := events(), kafka.Topic(t, 1), kafka.Topic(t, 1), kafka.Topic(t, 1)
	var records, orderRecords []*kgo.Record
	var orderRows []string
	for i, e := range events {
		body, row := order(i)
		e.Topic = logs
		records, orderRecords = append(records, e.Record), append(orderRecords, &kgo.Record{Value: []byte(marshal(t, body))})
		orderRows = append(orderRows, marshal(t, row))
	}
	kinds, env := kinds(t, events, orders, orderRows), kafka.Env()
	addSinks := func(kinds []kind) (sinks int) {
		for _, k := range kinds {
			for codec := range k.extensions {
				env = env.With(sink(k.name+codec, k.topic, root+"/"+k.name+"-"+codec, append(k.settings, "CODEC", codec, "ROLL_COUNT", "500")...))
				sinks++
			}
		}
		return sinks
	}
	sinks, half := addSinks(kinds), len(events)/2
	kafka.Produce(t, logs, records[:half]...)
	kafka.Produce(t, orders, orderRecords[:half]...)
	if result := harness.RunBinary(t, release, env, "run", "--once"); result.Code != 0 {
		t.Fatalf("the release exited %d:\n%s", result.Code, result.Stderr)
	}
	kafka.Produce(t, logs, records[half:]...)
	kafka.Produce(t, orders, orderRecords[half:]...)

	var grown []kind
	var grownRows []string
	bodies, rows := growing(t)
	for _, row := range rows {
		grownRows = append(grownRows, marshal(t, row))
	}
	for _, k := range kinds {
		if k.name == "avro" || k.name == "parquet" {
			grown = append(grown, kind{k.name + "grown", versions, append(k.settings, "EVOLVE", "true"), k.readers, k.extensions, func(string) []string { return grownRows }})
		}
	}
	grownSinks := addSinks(grown)
	for version := range slices.Chunk(bodies, 10) { // a run each, so that a version has files of its own
		kafka.Produce(t, versions, version...)
		harness.MustRun(t, env, "run", "--once")
	}

	if replaced, want := harness.MergeLocalTree(t, root), 6*sinks+3*grownSinks; replaced < want {
		t.Errorf("%d files were merged, want %d", replaced, want)
	}
	judge(t, append(kinds, grown...), readBack(t, "file://"+root+"/*/[^_]*"))
}
