//go:build oldkafka

package oldkafka

import (
	"testing"

	"sluice/deployments/local"
	"sluice/e2e/harness"
)

func awaitReplicas(t *testing.T, kafka *harness.Kafka, topic string, want int) {
	t.Helper()
	var got int
	harness.Until(t, "the topic exists", func() bool {
		meta, _ := kafka.Admin.Metadata(harness.Context(t), topic)
		got = len(meta.Topics[topic].Partitions[0].Replicas)
		return got > 0
	})
	if got != want {
		t.Errorf("%s has %d replicas, want %d", topic, got, want)
	}
}

// ZooKeeper places replicas only on brokers that are up. The two releases tell their default in different ways.
func TestFirstStartWaitsForTheBrokersDefault(t *testing.T) {
	t.Parallel()
	for _, version := range []string{"2.0.1", "3.7.1"} {
		t.Run(version, func(t *testing.T) {
			jars, two := release(t, version), properties{"default.replication.factor": "2"}
			zk := startZooKeeper(t)
			kafka := zk.newBroker(t, 1).run(t, jars, two)
			lake := newLake(t, kafka)
			says(t, lake.env, "check", 1, "cannot be created", "any broker that is down")
			worker := harness.StartSluice(t, lake.env)
			worker.AwaitLog(t, `"level":"error"`, "cannot be created")
			zk.newBroker(t, 2).run(t, jars, two)
			worker.AwaitLog(t, `"level":"warn"`, "created topic logs", "2 replicas")
			awaitReplicas(t, kafka, "logs", 2)
		})
	}
}

// KRaft also places replicas on a broker that it knows and that is down.
func TestFirstStartWithOneOfThreeBrokersDown(t *testing.T) {
	t.Parallel()
	harness.Binary(t)
	cluster := harness.StartKafka(t, local.KafkaOptions{Brokers: 3, Properties: properties{"default.replication.factor": "1"}})
	cluster.Brokers[2].Stop()
	kafka := harness.KafkaAt(t, cluster.Addrs[:2]...)
	harness.Until(t, "two brokers are listed", func() bool {
		brokers, _ := kafka.Admin.ListBrokers(harness.Context(t))
		return len(brokers) == 2
	})
	harness.StartSluice(t, newLake(t, kafka).env)
	awaitReplicas(t, kafka, "logs", 3)
}
