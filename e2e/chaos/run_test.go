// Package chaos is the fault run. Agents tail rotating logs and workers drain them, into text, a group
// of two sinks, a Hive table or an Iceberg table, through storms of overlapping faults. Then every line is counted.
// docs/guarantees.md has the method and the figures.
package chaos

import (
	"context"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"sluice/deployments/local"
	"sluice/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

const (
	partitionsPerWorker = 2
	logsPerAgent        = 3

	markerName = "_SUCCESS"
	period     = 5 * time.Second // of a directory
	lateness   = 2 * time.Second

	resumeLimit = time.Minute
)

// scenario decides a run, as far as anything can: the timing of the processes is their own.
type scenario struct {
	variant        string // with a seed it decides the faults
	seeds          []uint64
	decks          []deck // each seed deals a storm of each
	population     population
	beat           time.Duration // between faults
	linesPerSecond int
	binary         string
	group          string      // the type of the sink group, or empty for a sink on its own
	table          tableFormat // or empty for text
	threads        int         // GOMAXPROCS of agents and workers, or 0 to leave it
}

// While servers are away little is committed, so the second storm spares them.
func TestShortRun(t *testing.T) {
	s := scenario{seeds: []uint64{1}, decks: []deck{fullDeck, sluiceDeck}, population: few, beat: time.Second, linesPerSecond: 6000, binary: harness.Binary(t)}
	var o outcome
	s.run(t, startServers(t), &o)
	harness.Must(t, o.err())
}

// store is what differs between text, a Hive table and an Iceberg table.
type store interface {
	// settings returns the sink's, given its root's URL.
	settings(root string) harness.Env
	// watch notes what only shows while the run goes on. It ends before read and judge are called.
	watch(ctx context.Context)
	// hasLinesSince returns a condition: readers get a line of every log from after some time.
	hasLinesSince(since time.Time) func() error
	// awaitEnd waits until nothing is left to do for the lines up to the last, whose writing began after some time.
	awaitEnd(since time.Time)
	// read returns what a reader finds, in the order of each sequence.
	read() []dataFile
	// judge makes the checks that only this store has.
	judge(o *outcome, files []dataFile)
}

// run is one scenario under way.
type run struct {
	scenario
	*servers
	t     *testing.T
	name  string // of the topic, the consumer group and the directory
	began time.Time
	lake  *lake
	store store

	applications []*application
	streams      []string
	agents       []*harness.Sluice
	workers      []*harness.Sluice
	storms       []interval
	reachable    []interval // in which no fault kept a worker from HDFS
	victims      map[target]*victim
	keeping      trigger // on the keeper's steps
	tally        *tally
}

// run fills in the outcome as it goes, since a failure may cut it short.
func (s scenario) run(t *testing.T, on *servers, o *outcome) {
	r := &run{scenario: s, servers: on, t: t, began: time.Now(), victims: map[target]*victim{}, tally: &o.tally}
	r.name, r.lake = r.kafka.Topic(t, int32(partitionsPerWorker*s.population[worker])), &lake{addrs: r.hdfs.Addrs}
	for _, sink := range r.sinks() {
		r.lake.roots = append(r.lake.roots, r.root(sink))
	}
	defer r.lake.close()
	switch s.table {
	case hive:
		r.store = &hiveTable{directories: directories{run: r}}
	case iceberg:
		r.store = &icebergTable{run: r}
	default:
		r.store = &textFiles{directories{run: r}}
	}
	r.start()

	watching, endWatch := context.WithCancel(t.Context())
	var watch sync.WaitGroup
	defer func() { endWatch(); watch.Wait() }()
	watch.Go(func() { r.store.watch(watching) })
	writing, endWriting := context.WithCancel(t.Context())
	var applications errgroup.Group
	defer func() { endWriting(); _ = applications.Wait() }() // before their folders go, if the test fails
	for _, a := range r.applications {
		applications.Go(func() error { return a.run(writing) })
	}

	r.awaitDelivery(time.Now())
	for _, seed := range s.seeds {
		random := rand.New(rand.NewPCG(seed, uint64(crc32.ChecksumIEEE([]byte(s.variant)))))
		for n, d := range s.decks {
			r.logf("storm %d of seed %d begins", n+1, seed)
			o.resumed = append(o.resumed, r.stormAndResume(d, random))
		}
	}

	ended := time.Now()
	endWriting()
	harness.Must(t, applications.Wait())
	r.store.awaitEnd(ended)
	r.kafka.AwaitNoLag(t, r.name, r.name)
	for _, sluice := range slices.Concat(r.agents, r.workers) {
		sluice.Terminate(t)
	}
	endWatch()
	watch.Wait()
	r.logf("drained")

	r.judge(o)
	r.logf("seeds %v: %s", s.seeds, o)
	r.deleteData()
}

// stormAndResume returns how long delivery took to resume.
func (r *run) stormAndResume(d deck, random *rand.Rand) time.Duration {
	began := time.Now()
	r.storm(d, random)
	healed := time.Now()
	if r.storms = append(r.storms, interval{began, healed}); d.sparesHDFS {
		r.reachable = append(r.reachable, interval{began, healed})
	}
	r.logf("the storm is healed")
	r.awaitMembers()
	resumed := r.awaitDelivery(healed)
	r.logf("delivery has caught up, after %s", resumed)
	return resumed
}

func (r *run) inStorm(t time.Time) bool {
	return slices.ContainsFunc(r.storms, func(storm interval) bool { return storm.holds(t) })
}

// deleteData spares later runs the time that a killed server would take to recover it.
func (r *run) deleteData() {
	r.kafka.DeleteTopic(r.t, r.name)
	harness.Must(r.t, r.lake.use(func() error { return r.lake.client.RemoveAll("/" + r.name) }))
}

// logf has the time as sluice's logs do.
func (r *run) logf(format string, args ...any) {
	r.t.Helper()
	r.t.Log(time.Now().Format("15:04:05.0"), fmt.Sprintf(format, args...))
}

// awaitDelivery returns how long after a moment readers had a later line
// of every log, and every partition was committed past the end that it had then.
func (r *run) awaitDelivery(since time.Time) time.Duration {
	r.t.Helper()
	ends := r.kafka.Ends(r.t, r.name)
	harness.Eventually(r.t, r.store.hasLinesSince(since))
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
	for i := range r.population[agent] {
		as := target{agent, i}
		r.agents = append(r.agents, r.startSluice(as, &link{}, r.source(as)))
	}
	for _, agent := range r.agents { // markers wait only for a source that has been heard of
		harness.Until(r.t, agent.Name+" is known", func() bool { return agent.Metrics(r.t).Sum("sluice_source_commits_total") > 0 })
	}
	addrs := r.linkMembers()
	var metastoreAddr string
	if r.table != "" {
		l := &link{}
		metastoreAddr, r.victims[target{metastore, 0}] = l.toMetastore(r.t, r.metastore.Addr), &victim{Process: r.metastore.Process, link: l}
	}
	for i := range r.population[worker] {
		l, ownAddr := &link{keeping: &r.keeping}, ""
		if r.table != "" {
			ownAddr = l.toMetastore(r.t, metastoreAddr)
		}
		settings := r.output(func(sink int) string { return l.toNameNode(r.t, addrs[sink]) }, ownAddr)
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
	dir, format := r.t.TempDir(), appendText
	if r.table != "" {
		format = r.appendRow
	}
	for i := range logsPerAgent {
		stream := fmt.Sprint(as, "-log", i+1)
		r.streams = append(r.streams, stream)
		r.applications = append(r.applications, &application{
			Log:           harness.NewLog(r.t, filepath.Join(dir, stream+".log"), stream),
			linesPerWrite: r.linesPerSecond / int(time.Second/writeInterval) / logsPerAgent / r.population[agent],
			format:        format,
		})
	}
	return harness.Env{
		"SLUICE_AGENT_ID":                   r.name + "-" + as.String(),
		"SLUICE_KAFKA_POSITIONS_TOPIC":      r.name + "-positions",
		"SLUICE_SOURCE_APP_TYPE":            "tail",
		"SLUICE_SOURCE_APP_PATHS":           filepath.Join(dir, "*.log"),
		"SLUICE_SOURCE_APP_TOPIC":           r.name,
		"SLUICE_SOURCE_APP_COMMIT_INTERVAL": "400ms", // leaves the keeper time on a machine that runs all the servers
		"SLUICE_SOURCE_APP_INTERCEPTORS":    "time",
		"SLUICE_INTERCEPTOR_TIME_TYPE":      "timestamp",
		"SLUICE_INTERCEPTOR_TIME_PATTERN":   `\d+`,
		"SLUICE_INTERCEPTOR_TIME_LAYOUT":    "unix_ms",
	}
}
