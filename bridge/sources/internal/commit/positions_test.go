package commit_test

import (
	"path/filepath"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	. "sluice/bridge/sources/internal/filetest"
	"sluice/bridge/sources/tail"
	"sluice/offsets/positions"
)

const positionsTopic = "sluice-positions"

// host is a directory of logs, and the broker that its agents send them to.
type host struct {
	t      *testing.T
	broker *Broker
	dir    string
}

func newHost(t *testing.T) host {
	t.Parallel()
	return host{t, NewBroker(t), t.TempDir()}
}

func (h host) write(file, text string) { Append(h.t, filepath.Join(h.dir, file), text) }

// start runs an agent, after prepare has had it.
func (h host) start(prepare ...func(*Agent)) (*Agent, *Running) {
	settings := &tail.Settings{}
	a := NewAgent(h.t, settings, h.broker.ListenAddrs(), "PATHS="+h.dir+"/*.log")
	for _, do := range prepare {
		do(a)
	}
	return a, a.Start(h.t, settings)
}

func once(a *Agent) { a.Once = true }

func (h host) ship(prepare ...func(*Agent)) *Agent {
	h.t.Helper()
	a, run := h.start(append(prepare, once)...)
	Must(h.t, run.Wait())
	return a
}

func (h host) state() positions.State {
	h.t.Helper()
	state, err := positions.Load(h.t.Context(), []kgo.Opt{kgo.SeedBrokers(h.broker.ListenAddrs()...)}, positionsTopic, positions.Owner{Agent: "agent", Name: "app"})
	Must(h.t, err)
	return state
}

func TestDiscrepanciesAddUpOverRestarts(t *testing.T) {
	h := newHost(t)
	h.write("a.log", "one\n")
	h.ship(func(a *Agent) { a.Metrics.CountDiscrepancy("odd", "first") })
	h.ship(func(a *Agent) { a.Metrics.CountDiscrepancy("odd", "second") })
	h.ship()
	if all := h.state().Source.Discrepancies; len(all) != 1 || all["odd"].Count != 2 || all["odd"].Message != "second" || all["odd"].Last.IsZero() {
		t.Errorf("the record has %+v", all)
	}
}
