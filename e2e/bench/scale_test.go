//go:build bench

package bench

import (
	"io"
	"net"
	"os"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"sluice/deployments/local"
	"sluice/e2e/harness"
)

func (r *rig) moreBytes(b *testing.B) {
	tenth := newInput(b, *lines/10, 1)
	compare(b, "Ten times the bytes, whole path",
		lessStarts(b, 1, r.sluiceWholePath(b, "sluice, a tenth of the log", tenth)),
		lessStarts(b, 1, r.sluiceWholePath(b, "sluice, ten times that", tenth.repeated(b, 10))))
}

func (r *rig) morePartitions(b *testing.B) {
	tenfold(b, "Ten times the partitions, Kafka to HDFS", "partitions", 10, func(name string, n int) entry {
		topic, log := r.kafka.Topic(b, int32(n)), newAccessLog()
		b.Cleanup(func() { r.drop(b, topic) })
		var want digest
		var gigabytes float64
		for partition := range int32(n) {
			records := make([]*kgo.Record, *lines/250)
			for i := range records {
				line := log.appendLine(make([]byte, 0, 256))
				want.add(line)
				records[i], gigabytes = &kgo.Record{Partition: partition, Value: line}, gigabytes+float64(len(line))/1e9
			}
			r.kafka.Produce(b, topic, records...)
		}
		return lessStarts(b, 1, entry{name: name, gigabytes: gigabytes, run: func() figures {
			return r.throughHDFS(b, text, want, func(group string) figures { return r.once(b, r.hdfsSink(topic, group, text)) })
		}})
	})
}

func (r *rig) moreFiles(b *testing.B) {
	tenfold(b, "Ten times the files, file to Kafka", "files", 100, func(name string, n int) entry {
		in := newInput(b, *lines/2500*n, n)
		return lessStarts(b, 1, r.sourceOf(b, name, in, func(topic string) figures { return r.once(b, tailSource(in.glob, topic)) }))
	})
}

func (r *rig) moreConnections(b *testing.B) {
	tenfold(b, "Ten times the connections, netcat to Kafka", "connections", 50, func(name string, n int) entry {
		in := newInput(b, *lines/1250*n, n)
		return lessStarts(b, 1, r.sourceOf(b, name, in, func(topic string) figures {
			addr := local.FreeAddr()
			agent := r.sluice(b, []harness.Env{{
				"SLUICE_SOURCE_APP_TYPE": "netcat", "SLUICE_SOURCE_APP_LISTEN": "tcp://" + addr, "SLUICE_SOURCE_APP_TOPIC": topic,
			}})
			harness.Eventually(b, local.Listening(addr))
			var clients errgroup.Group
			for _, file := range in.files {
				clients.Go(func() error { return send(file, addr) })
			}
			harness.Must(b, clients.Wait())
			defer agent.Stop()
			return agent.now()
		}))
	})
}

// send writes a file to a netcat source, and returns when every line is acknowledged.
func send(name, addr string) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		return err
	}
	defer conn.Close()
	var replies errgroup.Group
	replies.Go(func() error {
		_, err := io.Copy(io.Discard, conn)
		return err
	})
	if _, err := io.Copy(conn, file); err != nil {
		return err
	}
	if err := conn.(*net.TCPConn).CloseWrite(); err != nil {
		return err
	}
	return replies.Wait()
}

func (r *rig) moreWorkers(b *testing.B, topic string) {
	compare(b, "A second worker, Kafka to HDFS",
		r.sluiceSink(b, "sluice, one worker", topic, text),
		r.sinkOf(b, "sluice, two workers", text, func(group string) figures {
			worker := func() *meter { return r.sluice(b, []harness.Env{r.hdfsSink(topic, group, text)}, "--once") }
			first, second := worker(), worker()
			other := make(chan figures, 1)
			go func() {
				defer close(other)
				other <- second.untilExit(b)
			}()
			one, two := first.untilExit(b), <-other
			return figures{wall: max(one.wall, two.wall), cpu: one.cpu + two.cpu, peak: max(one.peak, two.peak)}
		}),
	)
}
