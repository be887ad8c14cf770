package local

import (
	"context"
	_ "embed"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"
)

//go:embed kafka/pom.xml
var kafkaPom []byte

// clusterID is any 16 bytes in base64.
const clusterID = "c2x1aWNlLWxvY2FsLWtmaw"

// KafkaOptions describe a cluster. The zero value is one broker on a free port.
type KafkaOptions struct {
	// Brokers is 1 or 3. Three have replication 3 and min.insync.replicas 2.
	Brokers int
	// Port fixes the first broker's port.
	Port int
	// Listeners adds listeners beside PLAINTEXT, from name to security protocol,
	// such as "SCRAM": "SASL_SSL". They are advertised as localhost.
	Listeners map[string]string
	// Properties add to or replace those of server.properties.
	Properties map[string]string
	// Racks, if set, has each broker's rack. Leaders then send a consumer to the replica in its own.
	Racks []string
	// FormatArgs are added to the storage tool's format command, such as --add-scram.
	FormatArgs []string
	JVM        JVM
}

// Kafka is a running KRaft cluster, in which every broker is also a controller.
type Kafka struct {
	cluster
	// Brokers[i] has node id i+1.
	Brokers []*Process
	// Addrs are the brokers' plain-text addresses.
	Addrs []string
	// Listeners are the brokers' addresses for each of KafkaOptions.Listeners.
	Listeners map[string][]string

	options KafkaOptions
	jars    Classpath
}

// StartKafka starts a cluster and waits until it serves.
func StartKafka(options KafkaOptions) (*Kafka, error) {
	jars, err := Fetch(kafkaPom)
	if err != nil {
		return nil, err
	}
	options.Brokers = max(options.Brokers, 1)
	k := &Kafka{options: options, jars: jars, Listeners: map[string][]string{}}
	if err := k.open("kafka", options.Port); err != nil {
		return nil, err
	}
	if err := k.start(); err != nil {
		k.Close()
		return nil, err
	}
	return k, nil
}

// Seeds is the value for SLUICE_KAFKA_BROKERS.
func (k *Kafka) Seeds() string { return strings.Join(k.Addrs, ",") }

// Tool runs one of Kafka's command-line classes, such as org.apache.kafka.tools.ConsumerGroupCommand.
func (k *Kafka) Tool(class string, args ...string) (string, error) {
	return Output(k.options.JVM.command(ForTests, k.jars, append([]string{class}, args...)...))
}

func (k *Kafka) start() error {
	first, err := firstAddr(k.options.Port)
	if err != nil {
		return err
	}
	k.Addrs = []string{first}
	for len(k.Addrs) < k.options.Brokers {
		k.Addrs = append(k.Addrs, FreeAddr())
	}
	var controllers []string
	for range k.Addrs {
		controllers = append(controllers, FreeAddr())
		for name := range k.options.Listeners {
			k.Listeners[name] = append(k.Listeners[name], fmt.Sprintf("localhost:%d", FreePort()))
		}
	}
	var formatting errgroup.Group
	for i, addr := range k.Addrs {
		name := fmt.Sprintf("broker%d", i+1)
		base := filepath.Join(k.Dir, name)
		file := base + ".properties"
		k.Brokers = append(k.Brokers, &Process{
			Name:    name,
			LogFile: base + ".log",
			Command: func() *exec.Cmd {
				return k.options.JVM.command(k.options.JVM.Tuning, k.jars, "-Dlog4j2.level=INFO", "kafka.Kafka", file)
			},
			Ready: func() error { return serving(addr, int32(i+1)) },
		})
		formatting.Go(func() error {
			if err := writeProperties(file, k.properties(i, base, controllers)); err != nil {
				return err
			}
			_, err := k.Tool("kafka.tools.StorageTool", append([]string{"format", "-t", clusterID, "-c", file}, k.options.FormatArgs...)...)
			return err
		})
	}
	k.processes = k.Brokers
	if err := formatting.Wait(); err != nil {
		return err
	}
	if err := StartAll(k.Brokers...); err != nil {
		return err
	}
	return k.awaitAllKnown()
}

// awaitAllKnown waits until each broker names every other, since one can be ready before it hears of the rest.
func (k *Kafka) awaitAllKnown() error {
	for i, broker := range k.Brokers {
		for other := range k.Brokers {
			if err := broker.await(func() error { return serving(k.Addrs[i], int32(other+1)) }); err != nil {
				return err
			}
		}
	}
	return nil
}

func (k *Kafka) properties(i int, dataDir string, controllers []string) map[string]string {
	var voters []string
	for j, addr := range controllers {
		voters = append(voters, fmt.Sprintf("%d@%s", j+1, addr))
	}
	listeners, protocols := "PLAINTEXT://"+k.Addrs[i], "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT"
	for name, protocol := range k.options.Listeners {
		listeners += "," + name + "://" + k.Listeners[name][i]
		protocols += "," + name + ":" + protocol
	}
	replicas := min(k.options.Brokers, 3)
	factor, inSync := strconv.Itoa(replicas), strconv.Itoa(replicas/2+1)
	properties := map[string]string{
		"process.roles":                            "broker,controller",
		"node.id":                                  strconv.Itoa(i + 1),
		"controller.quorum.voters":                 strings.Join(voters, ","),
		"controller.listener.names":                "CONTROLLER",
		"inter.broker.listener.name":               "PLAINTEXT",
		"listeners":                                listeners + ",CONTROLLER://" + controllers[i],
		"advertised.listeners":                     listeners,
		"listener.security.protocol.map":           protocols,
		"log.dirs":                                 dataDir,
		"default.replication.factor":               factor,
		"min.insync.replicas":                      inSync,
		"offsets.topic.replication.factor":         factor,
		"offsets.topic.num.partitions":             "1",
		"transaction.state.log.replication.factor": factor,
		"transaction.state.log.min.isr":            inSync,
		"transaction.state.log.num.partitions":     "1",
		"group.initial.rebalance.delay.ms":         "0",
		"group.min.session.timeout.ms":             "1000",
		"log.cleaner.dedupe.buffer.size":           "8388608",
	}
	if len(k.options.Racks) > 0 {
		properties["broker.rack"] = k.options.Racks[i]
		properties["replica.selector.class"] = "org.apache.kafka.common.replica.RackAwareReplicaSelector"
	}
	maps.Copy(properties, k.options.Properties)
	return properties
}

// serving returns nil once the broker at addr names the one with that id among the live ones.
func serving(addr string, id int32) error {
	if err := Listening(addr)(); err != nil {
		return err
	}
	client, err := kgo.NewClient(kgo.SeedBrokers(addr))
	if err != nil {
		return err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	brokers, err := kadm.NewClient(client).ListBrokers(ctx)
	if err == nil && !slices.Contains(brokers.NodeIDs(), id) {
		return fmt.Errorf("broker %d has not joined the cluster", id)
	}
	return err
}

func writeProperties(file string, properties map[string]string) error {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		fmt.Fprintf(&text, "%s=%s\n", name, properties[name])
	}
	return os.WriteFile(file, []byte(text.String()), 0o644)
}
