package harness

import (
	"os"
	"sync"
	"testing"

	"sluice/deployments/local"
)

// StartKafka starts a cluster for this test alone.
func StartKafka(t testing.TB, options local.KafkaOptions) *Kafka {
	t.Helper()
	needJava(t)
	cluster, err := local.StartKafka(options)
	Must(t, err)
	closeWithTest(t, cluster)
	return newKafka(t, cluster)
}

// StartHDFS starts a cluster for this test alone.
func StartHDFS(t testing.TB, options local.HDFSOptions) *HDFS {
	t.Helper()
	needJava(t)
	cluster, err := local.StartHDFS(options)
	Must(t, err)
	closeWithTest(t, cluster)
	return newHDFS(t, cluster)
}

// StartBoth starts both clusters, side by side, for this test alone.
func StartBoth(t testing.TB, kafkaOptions local.KafkaOptions, hdfsOptions local.HDFSOptions) (*Kafka, *HDFS) {
	t.Helper()
	needJava(t)
	kafka, hdfs, err := local.StartBoth(kafkaOptions, hdfsOptions)
	Must(t, err)
	closeWithTest(t, kafka)
	closeWithTest(t, hdfs)
	return newKafka(t, kafka), newHDFS(t, hdfs)
}

func needJava(t testing.TB) {
	t.Helper()
	Need(t, "java", "javac", "mvn")
}

type cluster interface {
	Processes() []*local.Process
	Close()
}

func closeWithTest(t testing.TB, c cluster) {
	t.Cleanup(func() {
		if t.Failed() {
			for _, server := range c.Processes() {
				t.Logf("the end of %s's log:\n%s", server.Name, server.LogTail(10))
			}
		}
		c.Close()
	})
}

// sharedServers start when a test first asks for them, and last until Main ends.
type sharedServers struct {
	kafkaOnce, hdfsOnce, metastoreOnce, restOnce sync.Once
	kafkaErr, hdfsErr, metastoreErr, restErr     error
	kafka                                        *Kafka
	hdfs                                         *HDFS
	metastore                                    *local.Metastore
	rest                                         *local.RESTCatalog
}

var shared sharedServers

// SharedKafka returns the one broker that a package's tests share. They must not disturb it.
func SharedKafka(t testing.TB) *Kafka {
	t.Helper()
	needJava(t)
	shared.kafkaOnce.Do(shared.startKafka)
	Must(t, shared.kafkaErr)
	return shared.kafka
}

// SharedHDFS returns the NameNode and DataNode that a package's tests share. They must not disturb them.
func SharedHDFS(t testing.TB) *HDFS {
	t.Helper()
	needJava(t)
	shared.hdfsOnce.Do(shared.startHDFS)
	Must(t, shared.hdfsErr)
	return shared.hdfs
}

// Shared is SharedKafka and SharedHDFS, started side by side.
func Shared(t testing.TB) (*Kafka, *HDFS) {
	t.Helper()
	needJava(t)
	var starting sync.WaitGroup
	starting.Go(func() { shared.kafkaOnce.Do(shared.startKafka) })
	starting.Go(func() { shared.hdfsOnce.Do(shared.startHDFS) })
	starting.Wait()
	return SharedKafka(t), SharedHDFS(t)
}

func (s *sharedServers) startKafka() {
	var cluster *local.Kafka
	if cluster, s.kafkaErr = local.StartKafka(local.KafkaOptions{}); s.kafkaErr == nil {
		s.kafka, s.kafkaErr = connectKafka(cluster)
	}
}

func (s *sharedServers) startHDFS() {
	var cluster *local.HDFS
	if cluster, s.hdfsErr = local.StartHDFS(local.HDFSOptions{}); s.hdfsErr == nil {
		s.hdfs = &HDFS{HDFS: cluster}
	}
}

func (s *sharedServers) close() {
	if s.kafka != nil {
		s.kafka.Admin.Close()
		s.kafka.Close()
	}
	if s.metastore != nil {
		s.metastore.Close()
	}
	if s.rest != nil {
		s.rest.Close()
	}
	if s.hdfs != nil {
		s.hdfs.reader.close()
		s.hdfs.Close()
	}
}

// Start runs any other program until the test ends. The end of its log is shown if the test fails.
func Start(t testing.TB, process *local.Process) *local.Process {
	t.Helper()
	if process.LogFile == "" {
		process.LogFile = t.TempDir() + string(os.PathSeparator) + "output.log"
	}
	t.Cleanup(func() {
		process.Kill()
		if t.Failed() {
			t.Logf("the end of %s's log:\n%s", process.Name, process.LogTail(30))
		}
	})
	Must(t, process.Start())
	return process
}
