package sources_test

import (
	"maps"
	"sync"
	"testing"
	"time"

	"sluice/deployments/local"
	"sluice/e2e/harness"
)

// outage is one scenario's view of the minute for which the broker is stopped.
type outage struct {
	*harness.Kafka
	arrive, finish   func()
	down, ending, up chan struct{}
}

// Begin waits until every scenario is ready and the broker has stopped.
func (o *outage) Begin() {
	o.arrive()
	<-o.down
}

// Ending waits until the minute is nearly over.
func (o *outage) Ending() { <-o.ending }

// End waits until the broker serves again. It stays away until every scenario has come this far, however slow the machine.
func (o *outage) End() {
	o.finish()
	<-o.up
}

// scenarios are subtests, by name. Each calls Begin and End once, and never t.Parallel.
type scenarios map[string]func(t *testing.T, o *outage)

// The scenarios share one outage. They run on goroutines of their own, because
// -parallel would let only a few at a time reach it.
func TestBrokerStoppedForAMinute(t *testing.T) {
	t.Parallel()
	kafka := harness.StartKafka(t, local.KafkaOptions{})
	all := fileOutages()
	maps.Copy(all, streamOutages())
	down, ending, up := make(chan struct{}), make(chan struct{}), make(chan struct{})
	var ready, finished, done sync.WaitGroup
	for name, scenario := range all {
		ready.Add(1)
		finished.Add(1)
		o := &outage{kafka, sync.OnceFunc(ready.Done), sync.OnceFunc(finished.Done), down, ending, up}
		done.Go(func() {
			defer o.finish()
			defer o.arrive() // for one that fails early, or that -run leaves out
			t.Run(name, func(t *testing.T) { scenario(t, o) })
		})
	}
	ready.Wait()
	kafka.Brokers[0].Stop()
	close(down)
	time.Sleep(55 * time.Second)
	close(ending)
	time.Sleep(5 * time.Second)
	finished.Wait()
	if err := kafka.Brokers[0].Start(); err != nil {
		t.Error(err)
	}
	close(up)
	done.Wait()
}
