//go:build oldkafka

package oldkafka

import (
	_ "embed"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"sluice/deployments/local"
	"sluice/e2e/harness"
)

var (
	//go:embed tiered.pom.xml
	tieredPom []byte
	//go:embed SlowStore.java
	slowStore []byte
)

func TestTieredStorage(t *testing.T) {
	t.Parallel()
	const lines, firstSegment = 52_632, "00000000000000000000.log"
	jars := release(t, "3.7.1")
	storeJars, err := local.Fetch(tieredPom)
	harness.Must(t, err)
	jars, err = jars.With(storeJars...).Compile("SlowStore", slowStore)
	harness.Must(t, err)
	dir := t.TempDir()
	delayFile := filepath.Join(dir, "delay")
	setDelay := func(millis string) {
		harness.Must(t, os.WriteFile(delayFile+".new", []byte(millis), 0o644))
		harness.Must(t, os.Rename(delayFile+".new", delayFile))
	}
	setDelay("30")
	b := startZooKeeper(t).newBroker(t, 1)
	kafka := b.run(t, jars, properties{
		"remote.log.storage.system.enable": "true", "remote.log.storage.manager.class.name": "SlowStore",
		"rsm.config.dir": dir, "rsm.config.delay.file": delayFile,
		"remote.log.metadata.manager.listener.name": "PLAINTEXT", "remote.log.manager.task.interval.ms": "500",
		"rlmm.config.remote.log.metadata.topic.replication.factor": "1", "rlmm.config.remote.log.metadata.topic.num.partitions": "1",
		"log.retention.check.interval.ms": "500",
	})
	kafka.CreateTopic(t, "logs", 2, map[string]*string{
		"remote.storage.enable": new("true"), "segment.bytes": new("1048576"), "local.retention.ms": new("1"), "compression.type": new("uncompressed"),
	})
	for from := 0; from < lines; from += 2000 {
		kafka.ProduceLines(t, "logs", 0, "remote", from, min(from+2000, lines))
	}
	harness.Until(t, "the first segment is only in the remote store", func() bool {
		_, err := os.Stat(filepath.Join(b.base["log.dirs"], "logs-0", firstSegment))
		return os.IsNotExist(err)
	})
	// Later records must stay on the broker, which would otherwise move even an active segment away.
	altered, err := kafka.Admin.AlterTopicConfigs(harness.Context(t), []kadm.AlterConfig{{Name: "local.retention.ms", Value: new("3600000")}}, "logs")
	harness.Must(t, err)
	harness.Must(t, altered[0].Err)

	quick := newLake(t, kafka)
	says(t, quick.env, "status", 0, "52632")
	says(t, quick.env, "run --once", 0)
	harness.Must(t, quick.holds(harness.Want{"remote": lines}))
	says(t, quick.env, "verify", 0)

	// A store that does not answer is reported, and holds up no other partition.
	setDelay("3600000")
	stuck := newLake(t, kafka)
	worker := harness.StartSluice(t, stuck.env)
	t.Log(worker.AwaitLog(t, `"level":"error"`, "logs-0", "remote store"))
	kafka.ProduceLines(t, "logs", 1, "local", 0, 100)
	harness.Eventually(t, func() error { return stuck.holds(harness.Want{"local": 100}) })
	if m := worker.Metrics(t); m.Sum("sluice_sink_ready") != 0 || m.Sum("sluice_sink_stalled_seconds", `partition="0"`) == 0 ||
		m.Sum("sluice_sink_lag_records", `partition="0"`) != lines {
		t.Errorf("the metrics do not show the stuck partition: %v", m)
	}
	if status := harness.Run(t, stuck.env, "status"); !strings.Contains(status.Stdout, "remote store") {
		t.Errorf("status gives no cause:\n%s%s", status.Stdout, status.Stderr)
	}
	setDelay("30")
	harness.Eventually(t, func() error { return stuck.holds(harness.Want{"remote": lines, "local": 100}) })
	harness.Until(t, "the worker is ready", func() bool { return worker.Metrics(t).Sum("sluice_sink_ready") == 1 })
}
