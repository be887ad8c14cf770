// Package chaos is the fault run. Two agents tail rotating logs and three workers
// drain them, into one sink or a group of two, through storms of overlapping faults. Then every line is counted.
// docs/guarantees.md has the method and the figures.
package chaos

import (
	"context"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"sluice/deployments/local"
	"sluice/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

const (
	partitions   = 6
	logsPerAgent = 3

	markerName = "_SUCCESS"
	period     = 5 * time.Second // of a directory
	lateness   = 2 * time.Second
)

// scenario decides a run, as far as anything can: the timing of the processes is their own.
type scenario struct {
	variant        string // with the seed it decides the faults
	seed           uint64
	storms         int
	decks          []deck        // the storms take them in turn
	beat           time.Duration // between faults
	linesPerSecond int
	binary         string
	group          string // the type of the sink group, or empty for a sink on its own
	threads        int    // GOMAXPROCS of agents and workers, or 0 to leave it
}

func TestShortRun(t *testing.T) {
	s := scenario{seed: 1, storms: 2, decks: sinkDecks, beat: time.Second, linesPerSecond: 6000, binary: harness.Binary(t)}
	kafka, hdfs := startServers(t)
	harness.Must(t, s.run(t, kafka, hdfs).err())
}

func startServers(t *testing.T) (*harness.Kafka, *harness.HDFS) {
	t.Helper()
	jvm := local.JVM{Flags: []string{"-Xmx384m"}}
	kafka, hdfs := harness.StartBoth(t,
		local.KafkaOptions{Brokers: population[broker], JVM: jvm, Properties: map[string]string{
			"broker.session.timeout.ms":    "6000", // so that a freeze of some seconds moves leaders
			"broker.heartbeat.interval.ms": "1000",
		}},
		local.HDFSOptions{DataNodes: population[dataNode], JVM: jvm})
	logs := t.ArtifactDir() // before the cleanup is registered, so that a temporary one outlives it
	t.Cleanup(func() {
		for _, server := range append(kafka.Processes(), hdfs.Processes()...) {
			harness.Must(t, os.WriteFile(filepath.Join(logs, server.Name+".log"), []byte(server.Log()), 0o644))
		}
	})
	return kafka, hdfs
}

// run is one scenario under way.
type run struct {
	scenario
	t     *testing.T
	kafka *harness.Kafka
	hdfs  *harness.HDFS
	name  string // of the topic, the consumer group and the directory
	lake  *lake

	applications  []*application
	streams       []string
	agents        []*harness.Sluice
	workers       []*harness.Sluice
	reachable     []interval // in which no fault kept a worker from HDFS
	victims       map[target]*victim
	faults, aimed atomic.Int64
}

func (s scenario) run(t *testing.T, kafka *harness.Kafka, hdfs *harness.HDFS) (o outcome) {
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the seed was %d", s.seed)
		}
	})
	r := &run{scenario: s, t: t, kafka: kafka, hdfs: hdfs, name: kafka.Topic(t, partitions), victims: map[target]*victim{}}
	r.lake = &lake{addrs: hdfs.Addrs}
	for _, sink := range r.sinks() {
		r.lake.roots = append(r.lake.roots, r.root(sink))
	}
	defer r.lake.close()
	r.start()

	watching, endWatch := context.WithCancel(t.Context())
	defer endWatch()
	atMarking := make(chan map[directory][]string, 1)
	go func() { atMarking <- (&lake{addrs: hdfs.Addrs, roots: r.lake.roots}).watchMarkers(watching) }()
	writing, endWriting := context.WithCancel(t.Context())
	var applications errgroup.Group
	defer func() { endWriting(); _ = applications.Wait() }() // before their folders go, if the test fails
	for _, a := range r.applications {
		applications.Go(func() error { return a.run(writing) })
	}

	r.awaitDelivery(time.Now())
	random := rand.New(rand.NewPCG(s.seed, uint64(crc32.ChecksumIEEE([]byte(s.variant)))))
	for n := range s.storms {
		d, began := s.decks[n%len(s.decks)], time.Now()
		r.storm(plan(random, d, s.beat))
		healed := time.Now()
		if d.sparesHDFS {
			r.reachable = append(r.reachable, interval{began, healed})
		}
		r.logf("storm %d of seed %d is healed", n+1, s.seed)
		r.awaitMembers()
		o.resumed = append(o.resumed, r.awaitDelivery(healed))
		r.logf("delivery has caught up, after %s", o.resumed[n])
	}

	ended := time.Now()
	endWriting()
	harness.Must(t, applications.Wait())
	r.awaitDelivery(ended)
	harness.Eventually(t, r.lake.allMarked)
	kafka.AwaitNoLag(t, r.name, r.name)
	for _, sluice := range slices.Concat(r.agents, r.workers) {
		sluice.Terminate(t)
	}
	endWatch()
	r.logf("drained")

	o.faults, o.aimed = r.faults.Load(), r.aimed.Load()
	r.judge(&o, <-atMarking)
	r.logf("seed %d: %s", s.seed, o)
	return o
}

// logf has the time as sluice's logs do.
func (r *run) logf(format string, args ...any) {
	r.t.Helper()
	r.t.Log(time.Now().Format("15:04:05.0"), fmt.Sprintf(format, args...))
}

// awaitDelivery returns how long after a moment every log had a later line
// in HDFS, and every partition was committed past the end that it had then.
func (r *run) awaitDelivery(since time.Time) time.Duration {
	r.t.Helper()
	ends := r.kafka.Ends(r.t, r.name)
	harness.Eventually(r.t, r.lake.storesLinesSince(since, r.streams))
	harness.Eventually(r.t, func() error {
		committed := r.kafka.Committed(r.t, r.name, r.name)
		for partition, end := range ends {
			if committed[partition] < end {
				return fmt.Errorf("partition %d is committed up to %d of %d", partition, committed[partition], end)
			}
		}
		return nil
	})
	return time.Since(since).Round(100 * time.Millisecond)
}

func (r *run) start() {
	for role, servers := range map[role][]*local.Process{broker: r.kafka.Brokers, dataNode: r.hdfs.DataNodes, nameNode: r.hdfs.NameNodes} {
		for i, server := range servers {
			r.victims[target{role, i}] = &victim{Process: server}
		}
	}
	for i := range population[agent] {
		as := target{agent, i}
		r.agents = append(r.agents, r.startSluice(as, &link{}, r.source(as)))
	}
	for _, agent := range r.agents { // markers wait only for a source that has been heard of
		harness.Until(r.t, agent.Name+" is known", func() bool { return agent.Metrics(r.t).Sum("sluice_source_commits_total") > 0 })
	}
	addrs := r.linkMembers()
	for i := range population[worker] {
		l := &link{}
		settings := r.output(func(sink int) string { return l.toNameNode(r.t, addrs[sink]) })
		r.workers = append(r.workers, r.startSluice(target{worker, i}, l, settings))
	}
}

func (r *run) startSluice(as target, l *link, env harness.Env) *harness.Sluice {
	env = env.With(l.toKafka(r.t, r.kafka), harness.Env{"SLUICE_MEMORY_LIMIT": "128MiB"})
	if r.threads > 0 {
		env["GOMAXPROCS"] = strconv.Itoa(r.threads)
	}
	s := harness.NewSluice(r.t, r.binary, env)
	s.Name, s.LogFile = as.String(), filepath.Join(r.t.ArtifactDir(), as.String()+".log")
	harness.Start(r.t, s.Process)
	if got := s.Metrics(r.t).Sum("go_sched_gomaxprocs_threads"); r.threads > 0 && int(got) != r.threads {
		r.t.Fatalf("%s has GOMAXPROCS=%v, want %d", as, got, r.threads)
	}
	r.victims[as] = &victim{Process: s.Process, link: l}
	return s
}

// source makes an agent's logs, and returns its settings.
func (r *run) source(as target) harness.Env {
	dir := r.t.TempDir()
	for i := range logsPerAgent {
		stream := fmt.Sprint(as, "-log", i+1)
		r.streams = append(r.streams, stream)
		r.applications = append(r.applications, &application{
			Log:           harness.NewLog(r.t, filepath.Join(dir, stream+".log"), stream),
			linesPerWrite: r.linesPerSecond / int(time.Second/writeInterval) / logsPerAgent / population[agent],
		})
	}
	return harness.Env{
		"SLUICE_AGENT_ID":                 r.name + "-" + as.String(),
		"SLUICE_KAFKA_POSITIONS_TOPIC":    r.name + "-positions",
		"SLUICE_SOURCE_APP_TYPE":          "tail",
		"SLUICE_SOURCE_APP_PATHS":         filepath.Join(dir, "*.log"),
		"SLUICE_SOURCE_APP_TOPIC":         r.name,
		"SLUICE_SOURCE_APP_INTERCEPTORS":  "time",
		"SLUICE_INTERCEPTOR_TIME_TYPE":    "timestamp",
		"SLUICE_INTERCEPTOR_TIME_PATTERN": `^\d+`,
		"SLUICE_INTERCEPTOR_TIME_LAYOUT":  "unix_ms",
	}
}
