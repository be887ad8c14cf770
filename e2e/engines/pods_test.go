//go:build engines

package engines_test

import (
	"testing"

	"sluice/e2e/harness"
	"sluice/e2e/harness/kubelet"
	"sluice/e2e/harness/readers"
)

func (k kept) fromPods(t *testing.T) {
	node := kubelet.NewNode(t, 200)
	page := harness.ReadPage(t, pagesWithQueries[3], "localhost:9092", k.kafka.Seeds(), "hdfs://localhost:8020", k.hdfs.URL,
		"thrift://localhost:9083", k.metastore.URL, "/var/log/pods", node.Dir)
	agent, worker := page.Configurations[0], page.Configurations[1]
	for configMap, inGuide := range map[string]harness.Env{"sluice-agent": agent, "sluice-sink": worker} {
		for name, value := range kubelet.BaseSettings(t, configMap, "hdfs://namenode:8020", k.hdfs.URL, "/var/log/pods", node.Dir) {
			if inGuide[name] != value {
				t.Errorf("%s is %q in the base, and %q in the guide", name, value, inGuide[name])
			}
		}
	}
	k.kafka.CreateTopic(t, "logs", 6, nil)
	node.ShipUnderKills(k.kafka, "logs", agent.With(harness.Env{"SLUICE_AGENT_ID": "node-1"}))
	harness.MustRun(t, worker.With(harness.Env{"SLUICE_SINK_LAKE_GROUP_ID": "pods"}), "run", "--once")

	spark := readers.StartSpark(t, readers.SparkOptions{Flags: []string{"-Dspark.hadoop.hive.metastore.uris=" + k.metastore.URL}})
	node.Check(readers.Decode[kubelet.Row](t, spark.SQL(t, "SELECT unix_millis(time) AS millis, namespace, pod, container, stream, message FROM default.pods")))
	var pods, events int
	for _, namespace := range readers.Decode[struct{ Pods, Events int }](t, spark.SQL(t, "%s", page.Queries[0])) {
		pods, events = pods+namespace.Pods, events+namespace.Events
	}
	if pods != 200 || events != len(node.Want()) {
		t.Errorf("the guide's query finds %d pods and %d events", pods, events)
	}
}
