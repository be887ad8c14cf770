package reset

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"

	"sluice/bridge/reset/connecttest"
)

func TestTheLastWholeCommitCounts(t *testing.T) {
	long, longer := strings.Repeat("x", 200), strings.Repeat("y", 300)
	first := connecttest.NewLog().Begin().Move("a", "b").End()
	second := slices.Clone(first).Sync().Begin().Move("dropped", "unfinished").Begin().Move(long, longer).Sync().Move("c", "d").End()
	whole := slices.Clone(second).Begin().End().Begin().Move("e", "f")
	for size := range len(whole) + 1 {
		var want []loggedFile
		if size >= len(second) {
			want = []loggedFile{{long, longer}, {"c", "d"}}
		} else if size >= len(first) {
			want = []loggedFile{{"a", "b"}}
		}
		if got, err := lastCommit(bytes.NewReader(whole[:size])); err != nil || !slices.Equal(got, want) {
			t.Fatalf("in %d of %d bytes: got %v, %v; want %v", size, len(whole), got, err, want)
		}
	}
}

func TestADamagedLogIsRefused(t *testing.T) {
	log := connecttest.NewLog().Sync().Begin().Move("a", "b").End()
	for part, at := range map[string]int{"magic": 0, "marker": 30, "record's length": 40, "key's length": 47, "text's length": 48} {
		damaged := slices.Clone(log)
		damaged[at] ^= 0x40
		if _, err := lastCommit(bytes.NewReader(damaged)); !errors.Is(err, errLogDamaged) {
			t.Errorf("with another %s: got %v", part, err)
		}
	}
}

func FuzzConnectLog(f *testing.F) {
	f.Add([]byte(connecttest.NewLog().Begin().Move("a", strings.Repeat("b", 300)).Sync().End()))
	f.Fuzz(func(t *testing.T, log []byte) {
		commit, _ := lastCommit(bytes.NewReader(log))
		for _, file := range commit {
			if !bytes.Contains(log, []byte(file.temporary)) || !bytes.Contains(log, []byte(file.final)) {
				t.Fatalf("%q is not in the log", file)
			}
		}
	})
}

func TestConnectsNames(t *testing.T) {
	for name, want := range map[string]connectFile{
		"web.logs-eu_1+12+0000000007+0000000099.avro": {"web.logs-eu_1", 12, 7, 99},
		"logs+0+7+99":                         {"logs", 0, 7, 99},
		"logs+0+7.avro":                       {},
		"logs+0+7+9223372036854775807.avro":   {},
		"0b0e2c1c-3f5e-4a5b-9c1d_tmp.parquet": {},
	} {
		if got, ok := parseConnectName(name); ok != (want != connectFile{}) || ok && got != want {
			t.Errorf("%s: got %v, %v", name, got, ok)
		}
	}
}
