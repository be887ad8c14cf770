package sources_test

import (
	"errors"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"sluice/e2e/harness"
)

// A coordinator may write some of a commit's markers, and then be replaced by one that has never heard of that commit.
// Here the commit never reaches the broker, and the test writes the markers. An abort would then lose or repeat the events.
func TestACommitWithOnlySomeOfItsMarkersIsCompleted(t *testing.T) {
	t.Parallel()
	for name, suffix := range map[string]string{"the events are marked": "", "the positions are marked": "-positions"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			k, log := harness.SharedKafka(t), newLog(t)
			topic := k.Topic(t, 1)
			var proxy *harness.Proxy
			var cut atomic.Bool
			proxy = k.RequestProxy(t, func(key kmsg.Key) {
				if key != kmsg.EndTxn {
					return
				}
				ends, _ := k.Admin.ListEndOffsets(t.Context(), topic) // after an error, the test waits in vain
				if ends[topic][0].Offset > 0 && !cut.Swap(true) {
					proxy.Cut()
				}
			})
			agent := harness.StartSluice(t, source(k, "tail", topic, "PATHS", log.Path).With(harness.Env{
				"SLUICE_KAFKA_BROKERS": proxy.Addr, "SLUICE_KAFKA_POSITIONS_TOPIC": topic + "-positions",
			}))
			awaitMetric(t, agent, "commits_total", 1)
			failures := agent.Metrics(t).Sum("sluice_source_errors_total")
			harness.Must(t, log.Write(100))
			// The client mostly gives up the commit at once. If it keeps trying, the agent reports that before Kafka aborts.
			harness.Eventually(t, func() error {
				gaveUp := len(agent.LogLines("a commit is in doubt")) > 0
				if !gaveUp && (!cut.Load() || agent.Metrics(t).Sum("sluice_source_errors_total") == failures) {
					return errors.New("the agent has not missed the commit's answer")
				}
				return nil
			})
			markCommitted(t, k, topic+suffix)
			proxy.Heal()
			harness.Must(t, log.Write(100))
			exactlyOnce(t, k, agent, topic, harness.Want{"app": log.Lines})
		})
	}
}

// markCommitted does to the one open transaction of a topic what its coordinator would.
func markCommitted(t *testing.T, k *harness.Kafka, topic string) {
	t.Helper()
	described, err := k.Admin.DescribeProducers(harness.Context(t), kadm.TopicsSet{topic: nil})
	harness.Must(t, err)
	var markers []kadm.TxnMarkers
	described.EachProducer(func(p kadm.DescribedProducer) {
		if p.CurrentTxnStartOffset >= 0 {
			markers = append(markers, kadm.TxnMarkers{
				ProducerID: p.ProducerID, ProducerEpoch: p.ProducerEpoch + 1, Commit: true, // a commit raises the epoch
				CoordinatorEpoch: max(p.CoordinatorEpoch, 0), Topics: kadm.TopicsSet{topic: {p.Partition: {}}},
			})
		}
	})
	if len(markers) != 1 {
		t.Fatalf("%s has %d open transactions, want one", topic, len(markers))
	}
	written, err := k.Admin.WriteTxnMarkers(harness.Context(t), markers...)
	harness.Must(t, err)
	written.EachPartition(func(p kadm.TxnMarkersPartitionResponse) { harness.Must(t, p.Err) })
}
