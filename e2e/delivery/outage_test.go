package delivery

import (
	"strings"
	"testing"
	"time"

	"sluice/deployments/local"
	"sluice/e2e/harness"
)

func TestKafkaRestartsInMidStream(t *testing.T) {
	t.Parallel()
	kafka := harness.StartKafka(t, local.KafkaOptions{})
	f := newFlowOn(t, kafka, harness.SharedHDFS(t), 3)
	log, source := f.tail(t)
	log.RotateEvery = 70_000
	agent := f.follow(t, log, f.sink(source))
	for _, end := range []func(){kafka.Brokers[0].Kill, kafka.Brokers[0].Stop} {
		before := f.committed(t).Sum()
		written := writeOver(log, 100_000, 5*time.Second)
		harness.Until(t, "the sink commits", func() bool { return f.committed(t).Sum() > before })
		end()
		harness.Must(t, kafka.Brokers[0].Start())
		harness.Must(t, written())
		f.awaitShipped(t, agent, log)
	}
	agent.Terminate(t)
}

// While a server is away, 90 MB pile up in front of it: more than the agent may hold.
func TestOutageIsWaitedOutQuietlyInFlatMemory(t *testing.T) {
	t.Parallel()
	const (
		memoryLimit = "32MiB"
		mostGrowth  = 48 << 20
	)
	for server, c := range map[string]struct {
		proxy  func(*link) *harness.Proxy
		errors string
	}{
		"Kafka": {func(l *link) *harness.Proxy { return l.kafka }, "sluice_source_errors_total"},
		"HDFS":  {func(l *link) *harness.Proxy { return l.nameNode }, "sluice_sink_errors_total"},
	} {
		t.Run(server, func(t *testing.T) {
			t.Parallel()
			f := newFlow(t, 2)
			log, source := f.tail(t)
			l := f.newLink(t)
			proxy := c.proxy(l)

			proxy.Cut()
			f.write(t, log, 1000)
			// A session that a busy machine lets expire would add lines to the log.
			agent := harness.StartSluice(t, f.sink(source, l.env, env{"SLUICE_MEMORY_LIMIT": memoryLimit, "SLUICE_KAFKA_SESSION_TIMEOUT": "30s"}))
			t.Log("at the start:", agent.AwaitLog(t, `"level":"error"`, server, proxy.Addr))
			proxy.Heal()
			f.awaitShipped(t, agent, log)

			logged, memory, began := len(agent.Log()), agent.MaxRSS(t), time.Now()
			failures := int(agent.Metrics(t).Sum(c.errors))
			proxy.Cut()
			f.write(t, log, million)
			if proxy == l.nameNode {
				awaitMetric(t, agent, "sluice_source_events_delivered_total", log.Lines)
			}
			awaitMetric(t, agent, c.errors, failures+2)
			harness.Until(t, "the log names the server again", func() bool { return strings.Contains(agent.Log()[logged:], proxy.Addr) })
			time.Sleep(5*time.Second - time.Since(began)) // long enough for a flood or a leak to show

			lines, most := strings.Count(agent.Log()[logged:], "\n"), 5+int(time.Since(began)/(2*time.Second))
			if lines > most {
				t.Errorf("%d log lines in %s, want at most %d", lines, time.Since(began), most)
			}
			growth := agent.MaxRSS(t) - memory
			t.Logf("in %s: %d log lines, and memory grew from %d MiB by %d", time.Since(began), lines, memory>>20, growth>>20)
			if growth > mostGrowth {
				t.Errorf("memory grew by %d MiB under a limit of %s", growth>>20, memoryLimit)
			}
			proxy.Heal()
			f.awaitShipped(t, agent, log)
		})
	}
}

func TestCloseThatTimesOutIsWrittenAgain(t *testing.T) {
	t.Parallel()
	f := newFlow(t, 1)
	f.produce(t, 100)
	l := f.newLink(t)
	silent := l.holdRequests(func(c call) bool { return c.onData("complete") && c.nth == 1 })
	worker := harness.StartSluice(t, f.sink(l.env, env{callTimeout: "3s"}))
	silent.await(t, worker)
	f.awaitDelivered(t)
	silent.release() // the close arrives late
	f.produce(t, 100)
	f.awaitDelivered(t)
	f.requireNothingStaged(t)
}

// These cases disturb a cluster of their own, one after another, and leave it sound.
func TestHDFSFaults(t *testing.T) {
	t.Parallel()
	hdfs := harness.StartHDFS(t, local.HDFSOptions{DataNodes: 3, Properties: map[string]string{
		// Only to mend missing replicas within seconds. A dead DataNode still goes unnoticed for ten minutes.
		"dfs.namenode.redundancy.interval.seconds":               "1",
		"dfs.namenode.reconstruction.pending.timeout-sec":        "3",
		"dfs.namenode.replication.work.multiplier.per.iteration": "50",
		"dfs.namenode.replication.max-streams":                   "50",
		"dfs.namenode.replication.max-streams-hard-limit":        "50",
	}})
	running := func(t *testing.T) (*flow, *link, *harness.Sluice) {
		f := newFlowOn(t, harness.SharedKafka(t), hdfs, 2)
		l := f.newLink(t)
		worker := harness.StartSluice(t, f.sink(l.env))
		f.produce(t, 100)
		f.awaitDelivered(t)
		t.Cleanup(func() {
			harness.Must(t, local.StartAll(hdfs.Processes()...))
			harness.Must(t, hdfs.AwaitWritable())
		})
		return f, l, worker
	}
	// withFileOpen does something when a file has been given its DataNodes and is not yet written.
	withFileOpen := func(t *testing.T, f *flow, l *link, worker *harness.Sluice, do func()) {
		open := l.holdReplies(func(c call) bool { return c.onData("addBlock") })
		f.produce(t, 100)
		open.await(t, worker)
		do()
		open.release()
	}

	t.Run("safe mode", func(t *testing.T) {
		f, _, worker := running(t)
		safeMode := func(action string) func() {
			return func() {
				_, err := hdfs.DFSAdmin("-safemode", action)
				harness.Must(t, err)
			}
		}
		f.refuse(t, worker, "safe mode", safeMode("enter"), safeMode("leave"))
	})

	t.Run("the whole cluster stops with a file open", func(t *testing.T) {
		f, l, worker := running(t)
		withFileOpen(t, f, l, worker, func() {
			for _, server := range hdfs.Processes() {
				server.Kill()
			}
		})
		awaitMoreErrors(t, worker, 2)
		f.produce(t, 100)
		harness.Must(t, local.StartAll(hdfs.Processes()...))
		harness.Must(t, hdfs.AwaitWritable())
		f.awaitDelivered(t)
		f.requireNothingStaged(t)
	})

	t.Run("DataNodes restart one after another", func(t *testing.T) {
		f, l, worker := running(t)
		for _, dataNode := range hdfs.DataNodes {
			withFileOpen(t, f, l, worker, dataNode.Kill)
			harness.Must(t, dataNode.Start())
			f.kafka.AwaitNoLag(t, f.name, f.name)
		}
		f.awaitDelivered(t)
	})

	t.Run("one DataNode of three is dead", func(t *testing.T) {
		f, _, _ := running(t)
		hdfs.DataNodes[0].Kill()
		for range 3 {
			f.produce(t, 100)
			f.kafka.AwaitNoLag(t, f.name, f.name)
		}
		f.awaitDelivered(t)

		harness.Must(t, hdfs.DataNodes[0].Start())
		client := hdfs.Client(t)
		for _, file := range f.files(t) {
			if file.Replication != 3 {
				t.Fatalf("%s asks for %d replicas, want 3", file.Path, file.Replication)
			}
			harness.Until(t, file.Path+" has three replicas", func() bool {
				counts, err := client.BlockReplicaCounts(file.Path)
				harness.Must(t, err)
				return len(counts) == 1 && counts[0] == 3
			})
		}
	})
}
