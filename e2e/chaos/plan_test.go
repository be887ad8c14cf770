package chaos

import (
	"fmt"
	"maps"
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

	metastore role = "metastore"
	keeper    role = "keeper" // whichever worker merges and commits to the table when the fault strikes
)

// population is how many there are of each role.
type population map[role]int

var (
	serverPopulation = population{broker: 3, dataNode: 3, nameNode: 1, metastore: 1}

	few = withServers(population{agent: 2, worker: 3, member: 2, keeper: 1})
	// many share quicker faults, so that each has time to commit between its own.
	many = withServers(population{agent: 4, worker: 6, member: 2, keeper: 1})
)

func withServers(p population) population {
	maps.Copy(p, serverPopulation)
	return p
}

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

func (t target) String() string {
	if t.role == keeper || t.role == metastore {
		return "the " + string(t.role)
	}
	return fmt.Sprint(t.role, t.index+1)
}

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
	// closing is dealt once the other faults are healed, while the keeper works off its backlog.
	// Those of one victim come one after another, so that each can wait for a step.
	closing []card
	// sparesHDFS keeps cuts and black holes off the links to HDFS. No card may then name one of its servers, or a member.
	sparesHDFS bool
}

// The longest freezes and black holes outlast the time-outs that they meet: a
// worker's session and calls, an agent's transaction, a broker's session, a table's lock.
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
	keeperCards = []card{
		{kill, keeper, 2, 3 * time.Second},
		{freeze, keeper, 1, 14 * time.Second},
		{cut, keeper, 5, 2 * time.Second},
		{blackHole, keeper, 1, 14 * time.Second},
		{cut, metastore, 3, 3 * time.Second},
		{blackHole, metastore, 1, 8 * time.Second},
	}
	agentCards = []card{
		{kill, agent, 4, 4 * time.Second},
		{cut, agent, 2, 6 * time.Second},
	}
	metastoreCards = []card{
		{kill, metastore, 1, 2 * time.Second},
		{freeze, metastore, 1, 8 * time.Second},
		{blackHole, metastore, 1, 8 * time.Second},
	}

	sluiceDeck = deck{cards: sluiceCards}
	fullDeck   = deck{cards: slices.Concat(sluiceCards, serverCards)}
)

// fault is one step of a storm.
type fault struct {
	harm      harm
	target    target
	at, lasts time.Duration

	// A fault waits for so many steps of its victim's commits, if it has any, since chance seldom lands there.
	steps   int
	closing bool
	// links picks the connections that a cut or a black hole takes.
	links      int
	sparesHDFS bool
}

func (f fault) String() string {
	return fmt.Sprintf("%s %s for %s", f.harm, f.target, f.lasts.Round(100*time.Millisecond))
}

// usualWait is about how long a fault holds its victim before it strikes.
const usualWait = 2 * time.Second

// plan deals cards in random order, about one fault to each beat. A fault
// goes to a process that no other holds at that time, where there is one.
func plan(random *rand.Rand, kinds []card, among population, beat time.Duration) []fault {
	var cards []card
	for _, c := range kinds {
		cards = append(cards, slices.Repeat([]card{c}, c.count)...)
	}
	random.Shuffle(len(cards), func(i, j int) { cards[i], cards[j] = cards[j], cards[i] })
	upTo := func(d time.Duration) time.Duration { return time.Duration(random.Int64N(int64(d))) }

	var storm []fault
	heldUntil := map[target]time.Duration{}
	for i, c := range cards {
		f := fault{
			harm: c.harm, at: time.Duration(i)*beat + upTo(beat), lasts: c.longest/8 + upTo(c.longest*7/8),
			steps: 1 + random.IntN(6), links: random.Int(),
		}
		if c.role == keeper { // whose commits have more steps
			f.steps = 1 + random.IntN(16)
		}
		for n, index := range random.Perm(among[c.role]) {
			if t := (target{c.role, index}); n == 0 || max(heldUntil[t], f.at) < heldUntil[f.target] {
				f.target = t
			}
		}
		heldUntil[f.target] = max(heldUntil[f.target], f.at) + usualWait + f.lasts
		storm = append(storm, f)
	}
	return storm
}

func TestSeedDecidesThePlan(t *testing.T) {
	deal := func(seed uint64) []fault {
		return plan(rand.New(rand.NewPCG(seed, 0)), fullDeck.cards, few, time.Second)
	}
	if !reflect.DeepEqual(deal(1), deal(1)) || reflect.DeepEqual(deal(1), deal(2)) {
		t.Error("plans must be equal for one seed, and differ between two")
	}
}
