//go:build chaos

package chaos

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"sluice/deployments/local"
	"sluice/e2e/harness"
)

var (
	runs   = flag.String("runs", "table,iceberg,sink,threads,failover,load_balance", "the variants of the long run, between commas")
	seeds  = flag.String("seeds", "1,2,3", "its seeds, between commas")
	rounds = flag.Int("rounds", 1, "how often each variant meets each of its storms, for each seed")
	rate   = flag.Int("rate", 6000, "lines a second, over all logs")
)

const longBeat = 900 * time.Millisecond

// While servers are away little is committed, so most of a storm's faults spare them.
var (
	serverStorm = slices.Concat(slices.Repeat(sluiceCards, 2), serverCards)
	tableDecks  = []deck{{cards: slices.Concat(serverStorm, metastoreCards, agentCards), closing: keeperCards}}
	// A group may repeat records only when it cannot reach a member, so one storm gives it no such excuse.
	groupDecks = []deck{
		{cards: slices.Concat(serverStorm, memberCards)},
		{cards: sluiceCards, sparesHDFS: true},
	}

	variants = map[string]scenario{
		"sink":         {decks: []deck{{cards: slices.Concat(sluiceCards, serverStorm)}}},
		"threads":      {decks: []deck{{cards: serverStorm}}, threads: 8},
		"failover":     {decks: groupDecks, group: "failover"},
		"load_balance": {decks: groupDecks, group: "load_balance"},
		"table":        {decks: tableDecks, table: hive},
		"iceberg":      {decks: tableDecks, table: iceberg},
	}
)

// chosenScenarios returns those that the flags ask for.
func chosenScenarios(t *testing.T) (chosen []scenario) {
	var numbers []uint64
	for text := range strings.SplitSeq(*seeds, ",") {
		seed, err := strconv.ParseUint(strings.TrimSpace(text), 10, 64)
		if err != nil {
			t.Fatalf("the seed %q is not a whole number", text)
		}
		numbers = append(numbers, seed)
	}
	if least := many[agent] * logsPerAgent * int(time.Second/writeInterval); *rate < least || *rounds < 1 {
		t.Fatalf("the rate must be %d or more, and the rounds 1 or more", least)
	}
	for name := range strings.SplitSeq(*runs, ",") {
		name = strings.TrimSpace(name)
		s, ok := variants[name]
		if !ok {
			t.Fatalf("there is no run %q; the runs are %v", name, slices.Sorted(maps.Keys(variants)))
		}
		s.variant, s.seeds, s.decks, s.population = name, numbers, slices.Repeat(s.decks, *rounds), many
		s.beat, s.linesPerSecond, s.binary = longBeat, *rate, harness.Binary(t)
		chosen = append(chosen, s)
	}
	return chosen
}

// The variants take turns on the servers. One that is cut short may have left them in any state, so the next gets new ones.
func TestLongRun(t *testing.T) {
	var results []*result
	defer func() { fmt.Print(summarize(results)) }()
	for waiting, usable := chosenScenarios(t), true; usable && len(waiting) > 0; {
		usable = false
		t.Run("servers", func(t *testing.T) {
			on := startServers(t)
			if slices.ContainsFunc(waiting, func(s scenario) bool { return s.table != "" }) {
				on.addMetastore(t)
			}
			for usable = true; len(waiting) > 0; {
				s, began := waiting[0], time.Now()
				r := &result{scenario: s}
				waiting, results = waiting[1:], append(results, r)
				r.passed = t.Run(s.variant, func(t *testing.T) {
					s.run(t, on, &r.outcome)
					if slowest := slices.Max(r.resumed); slowest > resumeLimit {
						t.Errorf("delivery resumed %s after a heal, want at most %s", slowest, resumeLimit)
					}
					harness.Must(t, r.err())
				})
				if r.took = time.Since(began); !r.judged {
					return
				}
			}
		})
	}
}

// keeperDeck has many short faults, since only some steps of the keeper show a break.
var keeperDeck = deck{closing: []card{
	{cut, keeper, 14, time.Second},
	{kill, keeper, 1, time.Second},
	{cut, metastore, 3, time.Second},
}}

// The broken builds share the servers, so only agents, workers and their links meet faults.
func TestBreaksAreCaught(t *testing.T) {
	dir, binaries, tables := t.TempDir(), map[string]string{}, false
	for name, s := range sabotages {
		t.Run("build where "+name, func(t *testing.T) { binaries[name], tables = s.build(t, dir), tables || s.table != "" })
	}
	on := &servers{}
	harness.Binary(t) // which verifies
	if on.kafka, on.hdfs = harness.Shared(t); tables {
		on.addMetastore(t)
	}
	for name, binary := range binaries {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			broken := sabotages[name]
			s := scenario{seeds: []uint64{1}, decks: []deck{sluiceDeck, sluiceDeck}, population: few, beat: 2500 * time.Millisecond, linesPerSecond: 1200, binary: binary}
			if s.table = broken.table; s.table != "" {
				s.decks = []deck{keeperDeck}
			}
			var o outcome
			if s.run(t, on, &o); o.err() == nil || !broken.caught(&o) {
				t.Errorf("the break was not caught: %v", o.err())
			}
		})
	}
}

func (s sabotage) build(t *testing.T, parent string) (binary string) {
	t.Helper()
	dir, err := os.MkdirTemp(parent, "")
	harness.Must(t, err)
	binary, broken, overlay := filepath.Join(dir, "sluice"), filepath.Join(dir, "broken.go"), filepath.Join(dir, "overlay.json")
	file, text := s.apply(t)
	files, err := json.Marshal(struct{ Replace map[string]string }{map[string]string{file: broken}})
	harness.Must(t, err)
	harness.Must(t, os.WriteFile(broken, []byte(text), 0o644))
	harness.Must(t, os.WriteFile(overlay, files, 0o644))
	_, err = local.Output(exec.Command("go", "build", "-buildvcs=false", "-overlay", overlay, "-o", binary, "sluice/cmd/sluice"))
	harness.Must(t, err)
	return binary
}
