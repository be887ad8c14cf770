package chaos

import (
	"os"
	"path/filepath"
	"testing"

	"sluice/deployments/local"
	"sluice/e2e/harness"
	"sluice/e2e/harness/readers"
)

// servers outlast a run. Only a run with a table needs the metastore, and Spark to read it.
type servers struct {
	kafka     *harness.Kafka
	hdfs      *harness.HDFS
	metastore *harness.Metastore
	spark     *readers.Spark
}

func startServers(t *testing.T) *servers {
	t.Helper()
	jvm := local.JVM{Flags: []string{"-Xmx384m"}}
	kafka, hdfs := harness.StartBoth(t,
		local.KafkaOptions{Brokers: serverPopulation[broker], JVM: jvm, Properties: map[string]string{
			"broker.session.timeout.ms":    "6000", // so that a freeze of some seconds moves leaders
			"broker.heartbeat.interval.ms": "1000",
		}},
		local.HDFSOptions{DataNodes: serverPopulation[dataNode], JVM: jvm, Properties: map[string]string{
			"dfs.namenode.checkpoint.txns": "10000", // so that a start does not replay the edits of all earlier runs
		}})
	keepLogs(t, append(kafka.Processes(), hdfs.Processes()...)...)
	return &servers{kafka: kafka, hdfs: hdfs}
}

// addMetastore starts Spark too. Both know the sink's name service, since that is in the tables' locations.
func (s *servers) addMetastore(t *testing.T) {
	t.Helper()
	nameService := map[string]string{
		"dfs.nameservices":                               sinkName,
		"dfs.ha.namenodes." + sinkName:                   "nn1",
		"dfs.namenode.rpc-address." + sinkName + ".nn1":  s.hdfs.Addrs[0],
		"dfs.client.failover.proxy.provider." + sinkName: "org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider",
		"dfs.client.failover.sleep.max.millis":           "1000", // or the metastore sleeps on after the NameNode is back
	}
	s.metastore = harness.StartMetastore(t, local.MetastoreOptions{HDFS: s.hdfs.HDFS, Properties: nameService})
	keepLogs(t, s.metastore.Process)
	flags := []string{"-Dspark.hadoop.hive.metastore.uris=" + s.metastore.URL,
		"-Dspark.sql.catalog.iceberg=org.apache.iceberg.spark.SparkCatalog", "-Dspark.sql.catalog.iceberg.type=hive"}
	for name, value := range nameService {
		flags = append(flags, "-Dspark.hadoop."+name+"="+value)
	}
	s.spark = readers.StartSpark(t, readers.SparkOptions{Iceberg: true, Flags: flags})
}

func keepLogs(t *testing.T, processes ...*local.Process) {
	logs := t.ArtifactDir() // before the cleanup is registered, so that a temporary one outlives it
	t.Cleanup(func() {
		for _, p := range processes {
			harness.Must(t, os.WriteFile(filepath.Join(logs, p.Name+".log"), []byte(p.Log()), 0o644))
		}
	})
}
