package chaos

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"
)

// role is a kind of victim.
type role string

const (
	agent    role = "agent"
	worker   role = "worker"
	broker   role = "broker"
	dataNode role = "DataNode"
	nameNode role = "NameNode"
	member   role = "member" // of a sink group; its faults part it from all workers
)

var population = map[role]int{agent: 2, worker: 3, broker: 3, dataNode: 3, nameNode: 1, member: 2}

// harm is what a fault does, until it is healed.
type harm string

const (
	kill      harm = "kill"
	freeze    harm = "freeze"
	cut       harm = "cut off"
	blackHole harm = "black-hole"
	safeMode  harm = "safe mode on"
)

// target is one victim.
type target struct {
	role  role
	index int
}

func (t target) String() string { return fmt.Sprint(t.role, t.index+1) }

// card is a kind of fault, and how many of it a storm has.
type card struct {
	harm    harm
	role    role
	count   int
	longest time.Duration
}

// deck is the faults of one storm.
type deck struct {
	cards []card
	// sparesHDFS keeps cuts and black holes off the links to HDFS. No card may then name one of its servers, or a member.
	sparesHDFS bool
}

// The longest freezes and black holes outlast the time-outs that they meet: a
// worker's session and calls, an agent's transaction, a broker's session.
var (
	sluiceCards = []card{
		{kill, worker, 4, 3 * time.Second},
		{freeze, worker, 2, 14 * time.Second},
		{cut, worker, 2, 8 * time.Second},
		{blackHole, worker, 2, 14 * time.Second},
		{kill, agent, 3, 4 * time.Second},
		{freeze, agent, 1, 22 * time.Second},
		{cut, agent, 1, 6 * time.Second},
		{blackHole, agent, 1, 18 * time.Second},
	}
	serverCards = []card{
		{kill, broker, 1, 4 * time.Second},
		{freeze, broker, 2, 12 * time.Second},
		{kill, dataNode, 1, 6 * time.Second},
		{freeze, dataNode, 1, 8 * time.Second},
		{kill, nameNode, 1, 2 * time.Second},
		{freeze, nameNode, 1, 8 * time.Second},
		{safeMode, nameNode, 1, 2 * time.Second},
	}
	memberCards = []card{
		{cut, member, 2, 20 * time.Second},
		{blackHole, member, 2, 20 * time.Second},
	}

	sluiceDeck = deck{cards: sluiceCards}
	fullDeck   = deck{cards: slices.Concat(sluiceCards, serverCards)}

	// While servers are away little is committed, so every other storm spares them.
	sinkDecks = []deck{fullDeck, sluiceDeck}
	// A group may repeat records only when it cannot reach a member, so one storm in three gives it no such excuse.
	groupDecks = []deck{
		{cards: slices.Concat(sluiceCards, memberCards)},
		{cards: sluiceCards, sparesHDFS: true},
		{cards: slices.Concat(sluiceCards, serverCards, memberCards)},
	}
)

// fault is one step of a storm.
type fault struct {
	harm      harm
	target    target
	at, lasts time.Duration

	// A fault of an agent or a worker waits for so many steps of its commits, since chance seldom lands there.
	steps int
	// links picks the connections that a cut or a black hole takes.
	links      int
	sparesHDFS bool
}

func (f fault) String() string {
	return fmt.Sprintf("%s %s for %s", f.harm, f.target, f.lasts.Round(100*time.Millisecond))
}

// plan deals a deck in random order, about one fault to each beat. A fault
// goes to a process that no other holds at that time, where there is one.
func plan(random *rand.Rand, d deck, beat time.Duration) []fault {
	var cards []card
	for _, c := range d.cards {
		cards = append(cards, slices.Repeat([]card{c}, c.count)...)
	}
	random.Shuffle(len(cards), func(i, j int) { cards[i], cards[j] = cards[j], cards[i] })
	upTo := func(d time.Duration) time.Duration { return time.Duration(random.Int64N(int64(d))) }

	var storm []fault
	heldUntil := map[target]time.Duration{}
	for i, c := range cards {
		f := fault{
			harm: c.harm, at: time.Duration(i)*beat + upTo(beat), lasts: c.longest/8 + upTo(c.longest*7/8),
			steps: 1 + random.IntN(6), links: random.Int(), sparesHDFS: d.sparesHDFS,
		}
		for n, index := range random.Perm(population[c.role]) {
			if t := (target{c.role, index}); n == 0 || max(heldUntil[t], f.at) < heldUntil[f.target] {
				f.target = t
			}
		}
		heldUntil[f.target] = max(heldUntil[f.target], f.at) + f.lasts
		storm = append(storm, f)
	}
	return storm
}

func TestSeedDecidesThePlan(t *testing.T) {
	deal := func(seed uint64) []fault { return plan(rand.New(rand.NewPCG(seed, 0)), fullDeck, time.Second) }
	if !reflect.DeepEqual(deal(1), deal(1)) || reflect.DeepEqual(deal(1), deal(2)) {
		t.Error("plans must be equal for one seed, and differ between two")
	}
}
