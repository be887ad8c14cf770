package kafka

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rs/zerolog"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
)

// ensure returns what EnsureTopics logs.
func ensure(t *testing.T, c *Cluster, topics ...string) (string, error) {
	var log strings.Builder
	client, err := kgo.NewClient(c.Options(zerolog.New(&log).Level(zerolog.InfoLevel))...)
	must(t, err)
	defer client.Close()
	err = c.EnsureTopics(t.Context(), client, topics...)
	return log.String(), err
}

func TestReplicasOfANewTopic(t *testing.T) {
	for _, c := range []struct {
		placeable, byDefault int16
		setting, want        string // want is in the log or the error
	}{
		{3, 1, "0", `"info","topic":"logs","message":"created topic logs with 6 partitions and 3 replicas`},
		{5, 4, "0", `"info","topic":"logs","message":"created topic logs with 6 partitions and 4 replicas`},
		{2, 1, "0", `"warn","topic":"logs","message":"created topic logs with 6 partitions and 2 replicas`},
		{1, 1, "0", `"warn","topic":"logs","message":"created topic logs with 6 partitions and 1 replica`},
		{2, 3, "0", "cannot be created with the brokers' default.replication.factor"},
		{2, 3, "2", `"warn","topic":"logs","message":"created topic logs with 6 partitions and 2 replicas`},
		{2, 1, "3", "cannot be created with 3 replicas"},
	} {
		cluster := fake(t, kfake.NumBrokers(1))
		cluster.ControlKey(kmsg.CreateTopics.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
			cluster.KeepControl()
			answer := kmsg.CreateTopicsResponseTopic{Topic: "logs", ReplicationFactor: request.(*kmsg.CreateTopicsRequest).Topics[0].ReplicationFactor}
			if answer.ReplicationFactor == brokersDefault {
				answer.ReplicationFactor = c.byDefault
			}
			if answer.ReplicationFactor > c.placeable {
				answer.ErrorCode, answer.ReplicationFactor = kerr.InvalidReplicationFactor.Code, -1
			}
			resp := request.ResponseKind().(*kmsg.CreateTopicsResponse)
			resp.Topics = append(resp.Topics, answer)
			return resp, nil, true
		})
		log, err := ensure(t, mustLoad(t, "BROKERS", cluster.ListenAddrs()[0], "TOPIC_REPLICATION", c.setting), "logs")
		if !strings.Contains(fmt.Sprint(log, err), c.want) {
			t.Errorf("%+v: logged %q, with the error %v", c, log, err)
		}
	}
}

func TestAMistypedTopic(t *testing.T) {
	cluster := fake(t, kfake.NumBrokers(3))
	for _, topic := range []string{"web-logs", "payments"} {
		must(t, cluster.CreateTopic(topic, 1, nil))
	}
	c := mustLoad(t, "BROKERS", cluster.ListenAddrs()[0])
	for _, one := range []struct {
		use     Use
		nearest string
	}{
		{Use{Consumed: []string{"weblogs"}}, "web-logs"},
		{Use{Consumed: []string{"PAYMENTS"}}, "payments"},
		{Use{Produced: []string{"payment"}}, "payments"},
		{Use{Produced: []string{"audit"}, Consumed: []string{"adit"}}, "audit"},
	} {
		findings := c.Inspect(t.Context(), zerolog.Nop(), one.use)
		wantTrouble(t, findings, "warn is missing")
		if !strings.Contains(fmt.Sprint(findings), "the nearest topic is "+one.nearest) {
			t.Errorf("%+v: %v", one.use, findings)
		}
	}
	wantTrouble(t, c.Inspect(t.Context(), zerolog.Nop(), Use{Produced: []string{"audit"}}))
	if log, err := ensure(t, c, "weblogs", "node-1", "node-2"); err != nil || strings.Count(log, "mistyped") != 1 || !strings.Contains(log, "the nearest topic is web-logs") {
		t.Errorf("logged %q, with the error %v", log, err)
	}
}

func TestCreatingCanBeTurnedOff(t *testing.T) {
	cluster := fake(t, kfake.NumBrokers(3), kfake.SeedTopics(1, "web-logs"))
	c := mustLoad(t, "BROKERS", cluster.ListenAddrs()[0], "TOPIC_CREATION", "Off")
	_, err := ensure(t, c, "web-logs", "weblogs")
	wantError(t, err, "topic weblogs: is missing", "SLUICE_KAFKA_TOPIC_CREATION", "the nearest topic is web-logs")
	findings := c.Inspect(t.Context(), zerolog.Nop(), Use{Produced: []string{"weblogs"}, Positions: true})
	wantTrouble(t, findings, "fail is missing", "fail is missing")
	if !strings.Contains(fmt.Sprint(findings), "--config cleanup.policy=compact") || cluster.TopicInfo("weblogs") != nil {
		t.Errorf("found %v, and the topic is %v", findings, cluster.TopicInfo("weblogs"))
	}
}

func TestAnOldKafkaIsRefused(t *testing.T) {
	c := mustLoad(t, "BROKERS", fake(t, kfake.NumBrokers(1), kfake.MaxVersions(kversion.V1_1_0())).ListenAddrs()[0])
	findings := c.Inspect(t.Context(), zerolog.Nop(), Use{Consumed: []string{"logs"}})
	wantTrouble(t, findings, "fail speaks the protocol of")
	if !strings.Contains(fmt.Sprint(findings), "needs Kafka 2.0 or later") {
		t.Errorf("found %v", findings)
	}
}
