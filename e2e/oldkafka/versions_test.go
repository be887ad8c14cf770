//go:build oldkafka

package oldkafka

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"sluice/e2e/harness"
)

func TestOldestKafka(t *testing.T) {
	t.Parallel()
	tooOld, oldest := release(t, "1.1.1"), release(t, "2.0.1")
	b := startZooKeeper(t).newBroker(t, 1)
	kafka := b.run(t, tooOld, nil)
	lake := newLake(t, kafka)
	log, source := tail(t, "logs")
	both := lake.env.With(source)
	says(t, both, "check", 1, "Kafka v1.1", "needs Kafka 2.0 or later")

	b.run(t, oldest, nil)
	says(t, both, "check", 0, "will be created with 6 partitions and 1 replica")
	agent := harness.StartSluice(t, both)
	deliver := func() {
		t.Helper()
		harness.Must(t, log.Write(5000))
		harness.Eventually(t, func() error { return lake.holds(harness.Want{"app": log.Lines}) })
	}
	deliver()
	b.run(t, oldest, nil)
	deliver()
	harness.Must(t, log.Write(5000))
	agent.Kill()
	harness.Must(t, agent.Start())
	deliver()
	agent.Terminate(t)
	harness.Must(t, log.Write(5000))
	says(t, both, "run --once", 0)
	harness.Must(t, lake.holds(harness.Want{"app": 25_000}))
	says(t, both, "check", 0)
	says(t, both, "status", 0, "logs-5")
	says(t, both, "verify", 0, "25000 read")
}

// One agent runs through the upgrade, with a source. A second worker runs only between its steps.
func TestUpgradeThatGivesTopicsTheirIDs(t *testing.T) {
	t.Parallel()
	before, after := release(t, "2.7.2"), release(t, "3.7.1")
	b := startZooKeeper(t).newBroker(t, 1)
	kafka := b.run(t, before, nil)
	kafka.CreateTopic(t, "logs", 2, nil)
	steady, occasional := newLake(t, kafka), newLake(t, kafka)
	log, source := tail(t, "logs")
	agent := harness.StartSluice(t, steady.env.With(source))

	want := harness.Want{}
	deliver := func(step string, hasID bool) {
		t.Log(step)
		harness.Until(t, "the topic's id is as the step has it", func() bool {
			meta, err := harness.KafkaAt(t, b.addr).Admin.Metadata(harness.Context(t), "logs")
			topic := meta.Topics["logs"]
			return err == nil && len(topic.Partitions) == 2 && (topic.ID != kadm.TopicID{}) == hasID
		})
		harness.Must(t, log.Write(3000))
		want["app"] = log.Lines
		for partition, stream := range []string{"first", "second"} {
			kafka.ProduceLines(t, "logs", int32(partition), stream, want[stream], want[stream]+1000)
			want[stream] += 1000
		}
		harness.Eventually(t, func() error { return steady.holds(want) })
		says(t, occasional.env, "run --once", 0)
		for _, l := range []lake{steady, occasional} {
			harness.Must(t, l.holds(want))
			says(t, l.env, "check", 0)
			says(t, l.env, "verify", 0)
		}
	}
	deliver("Kafka 2.7.2", false)
	kafka = b.run(t, after, properties{"inter.broker.protocol.version": "2.7"})
	deliver("Kafka 3.7.1 with protocol 2.7", false)
	kafka = b.run(t, after, properties{"inter.broker.protocol.version": "3.7"})
	deliver("Kafka 3.7.1 with protocol 3.7", true)

	agent.AwaitLog(t, "has given the topic an id")
	deliver("under the id", true)
	metrics := agent.Metrics(t)
	if n := metrics.Sum("sluice_sink_discrepancies_total") + metrics.Sum("sluice_source_discrepancies_total"); n != 0 {
		t.Errorf("the upgrade counts as %v discrepancies:\n%s", n, agent.Log())
	}
	agent.Terminate(t)
	says(t, steady.env.With(source), "run --once", 0)
	harness.Must(t, steady.holds(want))
}
