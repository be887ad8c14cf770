package iceberg_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"sluice/e2e/harness"
)

func TestAStoppedAgentHoldsBackTheTimeThroughWhichTheTableIsComplete(t *testing.T) {
	t.Parallel()
	f, log := newFlow(t, "rest"), filepath.Join(t.TempDir(), "app.log")
	f.set("DONE_LATENESS=1s")
	harness.Must(t, os.WriteFile(log, nil, 0o644))
	settings := f.kafka.Env().With(harness.Env{
		"SLUICE_KAFKA_POSITIONS_TOPIC": f.sink["SLUICE_KAFKA_POSITIONS_TOPIC"], "SLUICE_AGENT_ID": f.name,
		"SLUICE_SOURCE_APP_TYPE": "tail", "SLUICE_SOURCE_APP_PATHS": log, "SLUICE_SOURCE_APP_TOPIC": f.name,
	})
	agent := harness.StartSluice(t, settings)
	harness.Until(t, "the agent is known", func() bool { return agent.Metrics(t).Sum("sluice_source_commits_total") > 0 })
	agent.Terminate(t)
	written := time.Now()
	harness.Must(t, os.WriteFile(log, []byte(event(1000, written)+"\n"), 0o644))

	// completeThrough has another program send a row, and returns what the snapshot with that row says.
	completeThrough := func() time.Time {
		f.produce(1, time.Now())
		f.awaitRows()
		through, _ := time.Parse(time.RFC3339, f.load().CurrentSnapshot().Summary.Properties["sluice.complete-through"]) // zero while it says nothing
		return through
	}
	worker := f.start()
	for began := time.Now(); time.Since(began) < 5*time.Second; {
		if through := completeThrough(); through.After(written) {
			t.Fatalf("the table is complete through %s, and lacks the agent's line of %s", through, written)
		}
	}
	harness.StartSluice(t, settings)
	f.want[1000] = 1
	harness.Until(t, "the table is complete through that line", func() bool { return completeThrough().After(written) })
	f.finish(worker)
}
