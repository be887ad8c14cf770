//go:build chaos

package chaos

import (
	"encoding/json"
	"flag"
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
	runs   = flag.String("runs", "sink,threads,failover,load_balance", "the variants of the long run, between commas")
	seeds  = flag.String("seeds", "1", "its seeds, between commas")
	rounds = flag.Int("rounds", 1, "how often each variant meets each kind of storm, for each seed")
	rate   = flag.Int("rate", 24_000, "lines a second, over all logs")
)

var variants = map[string]scenario{
	"sink":         {decks: sinkDecks},
	"threads":      {decks: sinkDecks, threads: 8},
	"failover":     {decks: groupDecks, group: "failover"},
	"load_balance": {decks: groupDecks, group: "load_balance"},
}

const resumeLimit = time.Minute

// The variants of one seed take turns on its servers.
func TestLongRun(t *testing.T) {
	names := strings.Split(*runs, ",")
	for _, name := range names {
		if _, ok := variants[name]; !ok {
			t.Fatalf("there is no run %q; the runs are %v", name, slices.Sorted(maps.Keys(variants)))
		}
	}
	binary := harness.Binary(t)
	for text := range strings.SplitSeq(*seeds, ",") {
		seed, err := strconv.ParseUint(text, 10, 64)
		harness.Must(t, err)
		t.Run("seed "+text, func(t *testing.T) {
			kafka, hdfs := startServers(t)
			for _, name := range names {
				s := variants[name]
				s.variant, s.seed, s.storms = name, seed, *rounds*len(s.decks)
				s.beat, s.linesPerSecond, s.binary = 1750*time.Millisecond, *rate, binary
				t.Run(name, func(t *testing.T) {
					o := s.run(t, kafka, hdfs)
					if slowest := slices.Max(o.resumed); slowest > resumeLimit {
						t.Errorf("delivery resumed %s after a heal, want at most %s", slowest, resumeLimit)
					}
					harness.Must(t, o.err())
				})
			}
		})
	}
}

// The broken builds share the servers, so only agents and workers meet faults.
func TestBreaksAreCaught(t *testing.T) {
	binaries := map[string]string{}
	for name, s := range sabotages {
		binaries[name] = s.build(t)
	}
	for name, s := range sabotages {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			kafka, hdfs := harness.Shared(t)
			o := scenario{seed: 1, storms: 2, decks: []deck{sluiceDeck}, beat: 2500 * time.Millisecond, linesPerSecond: 1200, binary: binaries[name]}.run(t, kafka, hdfs)
			if o.err() == nil || !s.caught(o) {
				t.Errorf("the break was not caught: %v", o.err())
			}
		})
	}
}

func (s sabotage) build(t *testing.T) (binary string) {
	t.Helper()
	dir := t.TempDir()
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
