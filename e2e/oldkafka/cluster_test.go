//go:build oldkafka

// Package oldkafka runs the binary against clusters other than the usual one:
// older releases on ZooKeeper, an upgrade, tiered storage, and brokers that are down.
package oldkafka

import (
	"bytes"
	_ "embed"
	"fmt"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"sluice/deployments/local"
	"sluice/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

//go:embed pom.xml
var pom []byte

type (
	env        = harness.Env
	properties = map[string]string
)

// release returns the jars of a version of Kafka.
func release(t *testing.T, version string) local.Classpath {
	t.Helper()
	harness.Need(t, "java", "javac", "mvn")
	jars, err := local.Fetch(bytes.ReplaceAll(pom, []byte(">KAFKA_VERSION<"), []byte(">"+version+"<")))
	harness.Must(t, err)
	return jars
}

// zooKeeper is what a cluster's brokers share.
type zooKeeper struct{ addr string }

func startZooKeeper(t *testing.T) zooKeeper {
	t.Helper()
	jars, dir, addr := release(t, "3.7.1"), t.TempDir(), local.FreeAddr()
	harness.Binary(t)
	endTurn, err := local.TakeTurn()
	harness.Must(t, err)
	t.Cleanup(endTurn)
	host, port, _ := net.SplitHostPort(addr)
	file := writeProperties(t, dir, properties{"dataDir": dir, "clientPortAddress": host, "clientPort": port, "admin.enableServer": "false"})
	harness.Start(t, &local.Process{Name: "zookeeper", Ready: local.Listening(addr), Command: func() *exec.Cmd {
		return jars.Command(local.ForTests, "org.apache.zookeeper.server.ZooKeeperServerMain", file)
	}})
	return zooKeeper{addr}
}

func writeProperties(t *testing.T, dir string, all properties) (file string) {
	t.Helper()
	var text strings.Builder
	for name, value := range all {
		fmt.Fprintf(&text, "%s=%s\n", name, value)
	}
	file = filepath.Join(dir, "server.properties")
	harness.Must(t, os.WriteFile(file, []byte(text.String()), 0o644))
	return file
}

// broker keeps its address and its data from one release to the next.
type broker struct {
	addr, dir string
	base      properties
	process   *local.Process
}

func (z zooKeeper) newBroker(t *testing.T, id int) *broker {
	addr, dir := local.FreeAddr(), t.TempDir()
	return &broker{addr: addr, dir: dir, base: properties{
		"broker.id": strconv.Itoa(id), "listeners": "PLAINTEXT://" + addr, "log.dirs": filepath.Join(dir, "data"),
		"zookeeper.connect": z.addr, "zookeeper.connection.timeout.ms": "120000", "zookeeper.session.timeout.ms": "60000",
		"offsets.topic.replication.factor": "1", "offsets.topic.num.partitions": "1",
		"transaction.state.log.replication.factor": "1", "transaction.state.log.min.isr": "1", "transaction.state.log.num.partitions": "1",
		"group.initial.rebalance.delay.ms": "0", "log.cleaner.dedupe.buffer.size": "8388608", "auto.create.topics.enable": "false",
	}}
}

// run stops the broker if it is running, starts it from these jars, and returns a new client.
func (b *broker) run(t *testing.T, jars local.Classpath, more properties) *harness.Kafka {
	t.Helper()
	if b.process != nil {
		b.process.Stop()
	}
	all := maps.Clone(b.base)
	maps.Copy(all, more)
	file := writeProperties(t, b.dir, all)
	b.process = harness.Start(t, &local.Process{Name: "broker", Ready: local.Listening(b.addr), Command: func() *exec.Cmd {
		return jars.Command(local.ForTests, "kafka.Kafka", file)
	}})
	kafka := harness.KafkaAt(t, b.addr)
	harness.Until(t, "the cluster lists the broker", func() bool {
		meta, _ := kafka.Admin.BrokerMetadata(harness.Context(t))
		for _, listed := range meta.Brokers {
			if strconv.Itoa(int(listed.NodeID)) == b.base["broker.id"] {
				return meta.Controller >= 0
			}
		}
		return false
	})
	return kafka
}

// lake is a sink of the topic logs into a local folder, with a consumer group of its own.
type lake struct {
	t    *testing.T
	root string
	env  env
}

func newLake(t *testing.T, kafka *harness.Kafka) lake {
	root := t.TempDir()
	return lake{t, root, kafka.Env().With(env{
		"SLUICE_SINK_LAKE_TYPE": "file", "SLUICE_SINK_LAKE_PATH": root + "/%Y", "SLUICE_SINK_LAKE_TOPICS": "logs",
		"SLUICE_SINK_LAKE_GROUP_ID": harness.Name(t), "SLUICE_SINK_LAKE_ROLL_INTERVAL": "1s", "SLUICE_SINK_LAKE_BACKOFF_MAX": "1s",
	})}
}

// holds returns nil if a reader finds each wanted line once.
func (l lake) holds(want harness.Want) error {
	return harness.Check(harness.ReadLocalTree(l.t, l.root), want).Err()
}

// tail makes a log, and returns the environment of a source that follows it.
func tail(t *testing.T, topic string) (*harness.Log, env) {
	dir := t.TempDir()
	return harness.NewLog(t, filepath.Join(dir, "app.log"), "app"), env{
		"SLUICE_AGENT_ID": topic, "SLUICE_SOURCE_APP_TYPE": "tail", "SLUICE_SOURCE_APP_PATHS": filepath.Join(dir, "*.log"), "SLUICE_SOURCE_APP_TOPIC": topic,
	}
}

// says requires an exit code of a verb, and words in what it prints.
func says(t *testing.T, settings env, verb string, code int, words ...string) {
	t.Helper()
	result := harness.Run(t, settings, strings.Fields(verb)...)
	if result.Code != code {
		t.Errorf("%s exited %d, want %d:\n%s%s", verb, result.Code, code, result.Stdout, result.Stderr)
	}
	for _, word := range words {
		if !strings.Contains(result.Stdout+result.Stderr, word) {
			t.Errorf("%s does not say %q:\n%s%s", verb, word, result.Stdout, result.Stderr)
		}
	}
}
