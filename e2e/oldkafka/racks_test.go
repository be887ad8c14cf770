//go:build oldkafka

package oldkafka

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"sluice/deployments/local"
	"sluice/e2e/harness"
)

// createOn creates a topic of one partition, whose first replica leads.
func createOn(t *testing.T, kafka *harness.Kafka, topic string, replicas ...int32) {
	t.Helper()
	req := kmsg.NewPtrCreateTopicsRequest()
	req.Topics = []kmsg.CreateTopicsRequestTopic{{
		Topic: topic, NumPartitions: -1, ReplicationFactor: -1, ReplicaAssignment: []kmsg.CreateTopicsRequestTopicReplicaAssignment{{Replicas: replicas}},
	}}
	client, err := kgo.NewClient(kgo.SeedBrokers(kafka.Addrs...))
	harness.Must(t, err)
	defer client.Close()
	resp, err := req.RequestWith(harness.Context(t), client)
	harness.Must(t, err)
	harness.Must(t, kerr.ErrorForCode(resp.Topics[0].ErrorCode))
}

func TestAWorkerReadsInItsRackAndOutlivesThatReplica(t *testing.T) {
	t.Parallel()
	harness.Binary(t)
	cluster := harness.StartKafka(t, local.KafkaOptions{Brokers: 3, Racks: []string{"a", "b", "c"}, Properties: properties{"replica.lag.time.max.ms": "10000"}})
	kafka, near := harness.KafkaAt(t, cluster.Addrs[:2]...), cluster.Brokers[2]
	createOn(t, kafka, "__consumer_offsets", 1, 2) // so that the faults hit only the reading
	createOn(t, kafka, "logs", 1, 2, 3)
	lake := newLake(t, kafka)
	settings := lake.env.With(env{"SLUICE_KAFKA_RACK": "c"})
	says(t, settings, "check", 0, `rack "c"`, "replicas that are in sync there")
	says(t, settings.With(env{"SLUICE_KAFKA_RACK": "d"}), "check", 0, `one of ["a" "b" "c"]`)

	var worker *harness.Sluice
	lines := 0
	produce := func() {
		kafka.ProduceLines(t, "logs", 0, "app", lines, lines+1000)
		lines += 1000
	}
	awaitStored := func() { harness.Eventually(t, func() error { return lake.holds(harness.Want{"app": lines}) }) }
	fetched := func(replica string) float64 {
		return worker.Metrics(t).Sum("sluice_sink_fetched_bytes_total", `replica="`+replica+`"`)
	}
	wantFromFollower := func() {
		t.Helper()
		harness.Until(t, "the follower is read", func() bool {
			before := fetched("follower")
			produce()
			awaitStored()
			return fetched("follower") > before
		})
		before := fetched("leader")
		produce()
		if awaitStored(); fetched("leader") > before {
			t.Errorf("%.0f bytes came from the leader", fetched("leader")-before)
		}
	}
	stop := func() {
		t.Helper()
		if m := worker.Metrics(t); m.Sum("sluice_sink_discrepancies_total")+m.Sum("sluice_sink_offsets_lost_total")+m.Sum("sluice_sink_rollbacks_total") > 0 {
			t.Errorf("a follower's fault was taken for the log's:\n%s", worker.Log())
		}
		worker.Terminate(t)
	}

	// The worker is held while records are committed, so that the leader still names the follower when it goes on.
	for _, fault := range []struct{ begin, end func() }{
		{near.Freeze, near.Thaw},
		{near.Kill, func() {}},
	} {
		worker = harness.StartSluice(t, settings)
		wantFromFollower()
		before := fetched("leader")
		worker.Freeze()
		produce()
		fault.begin()
		worker.Thaw()
		awaitStored()
		produce() // this waits until the follower has left the in-sync replicas
		awaitStored()
		if fetched("leader") == before || worker.Metrics(t).Sum("sluice_sink_follower_fallbacks_total") == 0 {
			t.Error("the metrics do not show that the worker went back to the leader")
		}
		t.Log(worker.AwaitLog(t, "in place of the replica", "broker 3"))
		if fault.end(); near.Running() {
			wantFromFollower()
		}
		stop()
	}
	says(t, settings, "verify", 0)
}
