package runner

import (
	"maps"
	"slices"
	"sync"

	"github.com/dustin/go-humanize/english"

	"sluice/sinks"
)

// stageDeadLetter is the stage of the warning in which a sink gives a dead letter's reason.
const stageDeadLetter = "dead_letter"

// deadLetters counts those that a runner has stored, by topic. It is safe for concurrent use.
type deadLetters struct {
	mu      sync.Mutex
	count   map[string]int64
	example map[string]error
}

func (d *deadLetters) add(topic string, result sinks.Result) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.count == nil {
		d.count, d.example = map[string]int64{}, map[string]error{}
	}
	d.count[topic] += result.Dead
	for _, warning := range result.Warnings {
		if warning.Stage == stageDeadLetter {
			d.example[topic] = warning.Err
		}
	}
}

// topicMeters are a sink's meters, for a worker on one topic.
type topicMeters struct {
	*meters
	topic string
}

func (m topicMeters) committed(member string, result sinks.Result) {
	m.meters.committed(member, result)
	if result.Dead > 0 {
		m.deadByTopic.add(m.topic, result)
	}
}

// LogDeadLetters says how many records of each topic this runner has stored as dead letters.
func (r *Runner) LogDeadLetters() {
	d := &r.meters.deadByTopic
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, topic := range slices.Sorted(maps.Keys(d.count)) {
		r.meters.Log.Warn().Str("topic", topic).Int64("dead", d.count[topic]).AnErr("example", d.example[topic]).
			Msgf("this run stored %s of topic %s", english.Plural(int(d.count[topic]), "dead letter", ""), topic)
	}
}
