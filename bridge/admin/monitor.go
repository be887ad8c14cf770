package admin

import (
	"encoding/json"
	"net/http"
	"sync"
	"time"

	"sluice/bridge/metrics"
)

const (
	sampleInterval = 2 * time.Second
	historyLength  = 300 // ten minutes
	rateSamples    = 5   // rates are means over ten seconds
)

// monitor keeps the recent past, so that the page has rates and a plot as soon
// as it is opened. It serves them as JSON that only the page may rely on.
type monitor struct {
	options Options
	started time.Time

	mu      sync.Mutex
	history []sample // oldest first
}

type sample struct {
	at       time.Time
	readings map[componentKey]reading
}

type state struct {
	Agent      string           `json:"agent"`
	Version    string           `json:"version"`
	Started    int64            `json:"started"` // times are epoch milliseconds
	Now        int64            `json:"now"`
	Times      []int64          `json:"times"`
	Components []componentState `json:"components"`
}

type componentState struct {
	reading
	Kind        metrics.Kind `json:"kind"`
	Name        string       `json:"name"`
	Type        string       `json:"type"`
	Topics      []string     `json:"topics"`
	Missing     []string     `json:"missing"`
	LastError   string       `json:"lastError"`
	LastErrorAt int64        `json:"lastErrorAt"`
	Rate        float64      `json:"rate"`       // events a second
	LagHistory  []float64    `json:"lagHistory"` // one for each of state.Times
}

func newMonitor(o Options, started time.Time) *monitor { return &monitor{options: o, started: started} }

func (m *monitor) sample(now time.Time) {
	s := sample{at: now, readings: read(m.options.Registry)}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.history = append(m.history[max(0, len(m.history)+1-historyLength):], s)
}

func (m *monitor) state() state {
	m.mu.Lock()
	history := m.history // samples are never changed
	m.mu.Unlock()
	st := state{
		Agent: m.options.AgentID, Version: m.options.Version,
		Started: m.started.UnixMilli(), Now: time.Now().UnixMilli(),
		Components: []componentState{},
	}
	for _, s := range history {
		st.Times = append(st.Times, s.at.UnixMilli())
	}
	all := m.options.Registry.Components()
	for _, c := range all {
		st.Components = append(st.Components, stateOf(c, topicBoxes(c, all), history))
	}
	return st
}

func stateOf(c *metrics.Component, topics []string, history []sample) componentState {
	key, status := componentKey{c.Kind, c.Name}, c.Status()
	last, earlier := history[len(history)-1], history[max(0, len(history)-1-rateSamples)]
	st := componentState{
		reading: last.readings[key], Kind: c.Kind, Name: c.Name, Type: c.Type,
		Topics: topics, Missing: append([]string{}, status.Missing...),
		LastError: status.LastError, LastErrorAt: status.LastErrorAt.UnixMilli(),
	}
	if seconds := last.at.Sub(earlier.at).Seconds(); seconds > 0 {
		st.Rate = (st.throughput(c.Kind) - earlier.readings[key].throughput(c.Kind)) / seconds
	}
	for _, s := range history {
		st.LagHistory = append(st.LagHistory, s.readings[key].Lag)
	}
	return st
}

func (m *monitor) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(m.state()) // fails only when the browser has left
}
