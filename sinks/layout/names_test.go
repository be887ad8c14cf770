package layout

import (
	"path"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"pgregory.net/rapid"
)

func TestNamesReadBackWhatALayoutWrites(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		l, err := New(Options{
			Path:   rapid.SampledFrom([]string{"/a", "/a/%[topic]", "/a/t=%[topic]/%Y/%m/%d", "/a/%Y-%m-%d/%{app}/x"}).Draw(t, "path"),
			Prefix: rapid.SampledFrom([]string{"", "p.", "%H-", "%{app}-"}).Draw(t, "prefix"),
			Suffix: rapid.SampledFrom([]string{"", ".log"}).Draw(t, "suffix"),
		})
		if err != nil {
			t.Fatal(err)
		}
		topic := rapid.StringMatching(`[a-zA-Z0-9_.-]{3,20}|[a-z]{200,240}`).Draw(t, "topic")
		key, err := l.NewPlacer().Place(&kgo.Record{Topic: topic, Timestamp: time.Unix(1e9, 0), Headers: []kgo.RecordHeader{{Key: "app", Value: []byte("_a/b")}}})
		if err != nil {
			t.Fatal(err)
		}
		const id = "0123456789abcdef"
		file := l.File(string(key), Stem{topic, rapid.Int32Range(0, 999).Draw(t, "partition"), 5, 9, id}.Text(), ".txt.gz")
		lead, tail, _ := SplitName(file)
		stem := MergedStem{lead, rapid.IntRange(1, TopRank).Draw(t, "rank"), rapid.Int64Range(1, 1e12).Draw(t, "records"), id}
		merged := stem.Text() + tail
		again := MergedStem{lead, stem.Rank - 1, 1e13, "ffffffffffffffff"}.Text() + tail
		if read, ok := ParseMergedStem(merged); !ok || read != stem || len(merged) > maxName || merged >= path.Base(file) || again >= merged {
			t.Fatalf("%s reads as %+v, and must sort before %s and after %s", merged, read, file, again)
		}
		if _, isWorkers := ParseStem(merged); isWorkers {
			t.Fatalf("%s passes for a worker's file", merged)
		}
		names := l.Names()
		if found, ok := names.Directory(path.Dir(file)); !ok || l.SplitsByTopic() && found != topic || names.Depth() != strings.Count(file, "/") {
			t.Fatalf("%s has the topic %q (%t), at a depth of %d", file, found, ok, names.Depth())
		}
		for _, name := range []string{file, merged} {
			if !names.IsFileOf(name, topic, ".txt.gz") || names.IsFileOf(name+".bak", topic, ".txt.gz") || names.IsFileOf(name, topic+"s", ".txt.gz") {
				t.Fatalf("%s is not told from others", name)
			}
		}
	})
}

func FuzzNames(f *testing.F) {
	f.Add("p.logs--merged-9999-12-0123456789abcdef.txt")
	f.Add("logs-0-0000000000000000005-0000000000000000009-0123456789abcdef.txt")
	f.Fuzz(func(t *testing.T, name string) {
		lead, tail, ok := SplitName(name)
		if base := path.Base(name); ok && (!strings.HasPrefix(base, lead) || !strings.HasSuffix(base, tail)) {
			t.Fatalf("%q has the lead %q and the tail %q", name, lead, tail)
		}
		if stem, ok := ParseMergedStem(name); ok && !strings.HasPrefix(path.Base(name), stem.Text()) {
			t.Fatalf("%q reads as %q", name, stem.Text())
		}
	})
}
