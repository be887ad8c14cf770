//go:build bench

package bench

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/twmb/avro"

	"sluice/e2e/harness"
	"sluice/internal/registry/registrytest"
)

// parquetOf is an entry that takes a topic into Parquet files with these columns, in the directory that is named after its group.
func (r *rig) parquetOf(b *testing.B, name string, in filled, columns []string, run func(topic, group string) figures) entry {
	return entry{name: name, gigabytes: in.gigabytes, run: func() figures {
		group := harness.Name(b)
		cost := run(in.topic, group)
		cost.stored = float64(r.checkRows(b, "/"+group, r.parquetFiles(b, "/"+group), columns, in.digest)) / 1e6
		return cost
	}}
}

func (r *rig) sluiceParquet(b *testing.B, name string, in filled, columns []string, parsing harness.Env) entry {
	return r.parquetOf(b, name, in, columns, func(topic, group string) figures { return r.once(b, r.hdfsSink(topic, group, parquet), parsing) })
}

// jsonParsing makes a sink take its columns from events.avsc, and its time from the events.
func jsonParsing(b *testing.B) harness.Env {
	schema, err := filepath.Abs("events.avsc")
	harness.Must(b, err)
	return harness.Env{"SLUICE_SINK_LAKE_SCHEMA": schema, "SLUICE_SINK_LAKE_TIME_FIELD": "ts"}
}

func (r *rig) sluiceJSON(b *testing.B, name string) entry {
	return r.sluiceParquet(b, name, r.filledJSON(b, eventCount()), eventColumns, jsonParsing(b))
}

// flinkParquet is Flink's entry, without its start-up, on the events that fill gives.
func (r *rig) flinkParquet(b *testing.B, name string, job flinkJob, fill func(b *testing.B, n int) filled) entry {
	on := func(n int) entry {
		return r.parquetOf(b, name, fill(b, n), eventColumns, func(topic, group string) figures { return r.flink(b, job, topic, group) })
	}
	return on(eventCount()).lessStartUp(on(handful))
}

func (r *rig) jsonToParquet(b *testing.B) {
	r.tables = append(r.tables, compare(b, "JSON to Parquet, Kafka to HDFS",
		r.sluiceJSON(b, "sluice"), r.flinkParquet(b, "Flink", flinkJSON, r.filledJSON)))
}

// registryToParquet gives Flink the same bodies without their five bytes of framing,
// since its format for registries needs Confluent's client, which Maven Central lacks.
func (r *rig) registryToParquet(b *testing.B) {
	registry := registrytest.Start(b)
	framing := registrytest.Frame(registry.RegisterAvro("events-value", eventSchema).ID, nil)
	schema, err := avro.Parse(eventSchema)
	harness.Must(b, err)
	encode := func(e event, dst []byte) []byte {
		if dst, err = schema.AppendEncode(dst, &e); err != nil {
			b.Fatal(err)
		}
		return dst
	}
	framed := r.filledEvents(b, eventCount(), "framed Avro", func(e event, dst []byte) []byte { return encode(e, append(dst, framing...)) })
	flink := r.flinkParquet(b, "Flink", flinkAvro, func(b *testing.B, n int) filled { return r.filledEvents(b, n, "Avro", encode) })
	flink.gigabytes = framed.gigabytes // the same events are the same work
	r.tables = append(r.tables, compare(b, "Registry Avro to Parquet, Kafka to HDFS (Flink's bodies have no framing)",
		r.sluiceParquet(b, "sluice", framed, eventColumns, harness.Env{
			"SLUICE_SINK_LAKE_PARSE": "registry", "SLUICE_SINK_LAKE_REGISTRY_URL": registry.URL, "SLUICE_SINK_LAKE_TIME_FIELD": "ts",
		}), flink))
}

func (r *rig) accessLogToParquet(b *testing.B) {
	log := r.filledLines(b, *lines)
	log.digest = digest{}
	for line := range r.log.lines(b) {
		values, err := accessRow(string(line))
		if err != nil {
			b.Fatal(err)
		}
		log.digest.addRow(values)
	}
	t := compare(b, "An access log to Parquet, Kafka to HDFS (ratios by the GB)", r.sluiceJSON(b, "sluice, JSON"),
		r.sluiceParquet(b, "sluice, PARSE=combined", log, accessColumns, harness.Env{"SLUICE_SINK_LAKE_PARSE": "combined"}))
	if len(t.entries) == 2 {
		json, combined := t.entries[0].median().cpu/float64(eventCount()), t.entries[1].median().cpu/float64(*lines)
		fmt.Printf("By the record: %.0f ns of CPU for JSON and %.0f for a line, a ratio of %.2f\n", json*1e9, combined*1e9, combined/json)
	}
}
