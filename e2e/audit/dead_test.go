package audit

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"sluice/e2e/harness"
)

func schemaOf(t *testing.T, fieldType string) env {
	file := filepath.Join(t.TempDir(), "event.avsc")
	harness.Must(t, os.WriteFile(file, []byte(`{"type":"record","name":"Event","fields":[{"name":"n","type":"`+fieldType+`"}]}`), 0o644))
	return env{"SLUICE_SINK_LAKE_FORMAT": "avro", "SLUICE_SINK_LAKE_SCHEMA": file}
}

// newDeadFlow has 40 records of the hour that fit a schema of int, and 60 that need a long.
func newDeadFlow(t *testing.T, more ...env) *flow {
	f := newFlow(t, 2, append(more, marking, schemaOf(t, "int"))...)
	records := append(f.records(0, 70), f.records(1, 30)...)
	for i, r := range records {
		if r.Value = []byte(`{"n":1}`); i >= 40 {
			r.Value = []byte(`{"n":12345678901}`)
		}
	}
	f.kafka.Produce(t, f.name, records...)
	return f
}

func (f *flow) awaitCounts(records, late, dead int) {
	f.t.Helper()
	type counts struct{ Records, Late, Dead int }
	harness.Eventually(f.t, func() error {
		content, err := f.client.ReadFile(f.root + hourDir + "/_SUCCESS")
		if err != nil {
			return err
		}
		var got counts
		if harness.Must(f.t, json.Unmarshal(content, &got)); got != (counts{records, late, dead}) {
			return fmt.Errorf("the marker is %s, want %d records, %d late and %d dead", content, records, late, dead)
		}
		return nil
	})
}

func (f *flow) deadLetters() (records int) {
	f.t.Helper()
	for _, sink := range ask[struct {
		Sinks []struct{ Records int } `json:"dead_letters"`
	}](f.t, f.sink, 0, "status").Sinks {
		records += sink.Records
	}
	return records
}

func TestMarkerAndStatusCountDeadLetters(t *testing.T) {
	t.Parallel()
	f := newDeadFlow(t)
	says(t, f.sink, "run --once", 0, "60 dead letters")
	f.awaitCounts(40, 0, 60)
	says(t, f.sink, "status", 0, "DEAD LETTERS", "lake 60 ", f.root+"/_dead", "Readers do not see these records")
	if dead := f.deadLetters(); dead != 60 {
		t.Errorf("status has %d dead letters", dead)
	}

	f.sink = f.sink.With(schemaOf(t, "long"))
	harness.StartSluice(t, f.sink)
	harness.MustRun(t, f.sink, "replay")
	f.awaitCounts(100, 60, 0)
	if dead := f.deadLetters(); dead != 0 {
		t.Errorf("after the replay, status has %d dead letters", dead)
	}
}

func TestDeadLettersHoldTheMarkerUntilTheyAreReplayed(t *testing.T) {
	t.Parallel()
	f := newDeadFlow(t, env{"SLUICE_SINK_LAKE_DONE_MIN_STORED_PERCENT": "100"})
	worker := harness.StartSluice(t, f.sink)
	worker.AwaitLog(t, "the marker waits", hourDir, `"dead":60`)
	f.requireHeld(worker, hourDir)
	says(t, f.sink, "status", 0, hourDir+" 40, and 60 dead its dead letters to be replayed")
	says(t, f.sink, "check", 0, "a marker waits until 100% of its directory's records are stored")
	harness.MustRun(t, f.sink.With(schemaOf(t, "long")), "replay")
	f.awaitCounts(100, 0, 0)
}
