//go:build bench

package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"sluice/e2e/harness"
)

const (
	warmLines  = 2_000 // at a thousand a second, before those that count
	timedLines = 8_000

	idleFiles = 20_000
	idleFor   = 20 * time.Second
)

func (r *rig) latency(b *testing.B) {
	report := func(name string, start func(file, topic string) *meter) {
		delays := r.delays(b, start)
		fmt.Printf("%-6s  median %.0f ms  99th percentile %.0f ms\n", name, quantile(delays, 0.5), quantile(delays, 0.99))
	}
	fmt.Println("\nFrom a line's write to its being readable in Kafka, at 1,000 lines a second (one run)")
	report("sluice", func(file, topic string) *meter { return r.sluice(b, []harness.Env{tailSource(file, topic)}) })
	report("Flume", func(file, topic string) *meter { return r.flume(b, topic, topic, flumeSource(b, file)) })
}

// delays returns the milliseconds that each timed line took.
func (r *rig) delays(b *testing.B, start func(file, topic string) *meter) (delays []float64) {
	topic, log := r.kafka.Topic(b, partitions), newAccessLog()
	file, err := os.Create(filepath.Join(b.TempDir(), "access.log"))
	harness.Must(b, err)
	defer file.Close()
	began := time.Now()
	write := func(n int) {
		_, err := fmt.Fprintf(file, "%d %d %s\n", n, time.Since(began), log.appendLine(nil))
		harness.Must(b, err)
	}
	write(0)
	defer start(file.Name(), topic).Stop()
	r.kafka.AwaitRecords(b, topic, 1)

	var reading errgroup.Group
	reading.Go(func() error {
		return r.follow(harness.Context(b), topic, func(record *kgo.Record) bool {
			var n int
			var written time.Duration
			if _, err := fmt.Sscan(string(record.Value), &n, &written); err == nil && n > warmLines {
				delays = append(delays, (time.Since(began)-written).Seconds()*1000)
			}
			return len(delays) < timedLines
		})
	})
	for n, first := 1, time.Now(); n <= warmLines+timedLines; n++ {
		time.Sleep(time.Until(first.Add(time.Duration(n) * time.Millisecond)))
		write(n)
	}
	harness.Must(b, reading.Wait())
	return delays
}

func (r *rig) idle(b *testing.B) {
	in, topic := newInput(b, idleFiles, idleFiles), r.kafka.Topic(b, partitions)
	agent := r.sluice(b, []harness.Env{tailSource(in.glob, topic)})
	defer agent.Stop()
	r.kafka.AwaitRecords(b, topic, idleFiles)
	before := agent.now()
	time.Sleep(idleFor)
	after := agent.now()
	fmt.Printf("\nWatching %d idle files for %s (one run): %.2f%% of a core, at most %.0f MiB\n",
		idleFiles, idleFor, 100*(after.cpu-before.cpu)/(after.wall-before.wall), after.peak)
	r.checkTopic(b, topic, in.digest)
}
