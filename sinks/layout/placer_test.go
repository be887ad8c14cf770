package layout

import (
	"net/url"
	"path"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"
	"pgregory.net/rapid"
)

// A placer that remembers periods must answer as a new one does, also where the clocks change.
func TestRememberedPeriodsNeverChangeTheAnswer(t *testing.T) {
	changes := map[*time.Location]string{
		time.UTC: "2024-12-31T23:59:59Z", zone(t, "Europe/Paris"): "2024-10-27T01:00:00Z",
		zone(t, "Australia/Lord_Howe"): "2024-10-05T15:30:00Z", zone(t, "America/Sao_Paulo"): "2018-11-04T03:00:00Z",
		zone(t, "Africa/Monrovia"): "1972-01-07T00:44:30Z", zone(t, "America/New_York"): "2088-12-31T12:00:00Z",
	}
	for z, change := range changes {
		around, _ := time.Parse(time.RFC3339, change)
		rapid.Check(t, func(rt *rapid.T) {
			letters := rapid.SliceOfN(rapid.SampledFrom(strings.Split("YymnbBdejaADzHkIlpMSsct", "")), 1, 3).Draw(rt, "letters")
			round := rapid.SampledFrom([]time.Duration{0, 7 * time.Second, 7 * time.Minute, time.Hour, 2 * time.Hour, 5 * time.Hour}).Draw(rt, "round")
			l := mustNew(t, Options{Path: "/r/%" + strings.Join(letters, "-%"), Zone: z, Round: round})
			placer := l.NewPlacer()
			for _, minutes := range rapid.SliceOfN(rapid.Float64Range(-1600, 1600), 30, 30).Draw(rt, "minutes") {
				r := record(around.Add(time.Duration(minutes * float64(time.Minute))))
				got, _ := placer.Place(r)
				if want, err := l.NewPlacer().Place(r); err != nil || string(got) != string(want) {
					rt.Fatalf("at %v in %v: got %s, want %s (%v)", r.Timestamp, z, got, want, err)
				}
			}
		})
	}
}

func FuzzHeaderStaysOneVisibleLevel(f *testing.F) {
	for _, seed := range []string{"web", "..", "../x", "_dead", ".snapshot", "a:b", "\x00\xff", "%2F", "é\xc3"} {
		f.Add([]byte(seed))
	}
	placer := mustNew(f, Options{Path: "/r/%{h}"}).NewPlacer()
	f.Fuzz(func(t *testing.T, value []byte) {
		key, err := placer.Place(record(tuesday, "h", string(value)))
		if len(value) == 0 || err != nil && len(value) > maxName/3 {
			return
		}
		level := strings.TrimSuffix(string(key), "/")
		if back, _ := url.PathUnescape(level); back != string(value) || isHidden(level) || strings.ContainsAny(level, "/:\x00") || !utf8.ValidString(level) {
			t.Fatalf("%q became %q (%v)", value, key, err)
		}
	})
}

func FuzzAcceptedTemplatesMakeVisibleFiles(f *testing.F) {
	f.Add("/r/dt=%Y-%m-%d/%{h}%c", "%{h}-%t.", "-eu", "..")
	f.Add("/r/%%/%{h}./%D", "", "", "_")
	f.Fuzz(func(t *testing.T, template, prefix, suffix, value string) {
		if words := strings.ToLower(template + prefix); strings.Contains(words, "[ip]") || strings.Contains(words, "[fqdn]") {
			return // these ask the resolver
		}
		l, err := New(Options{Path: template, Prefix: prefix, Suffix: suffix})
		if err != nil {
			return
		}
		key, err := l.NewPlacer().Place(record(tuesday, "h", value))
		if err != nil {
			return
		}
		file := l.File(string(key), "_logs-3-0-9-id", ".txt")
		for level := range strings.SplitSeq(file, "/") {
			if level == "" || isHidden(level) || len(level) > maxName || strings.Contains(level, ":") || path.Clean(file) != file {
				t.Fatalf("the file is %q", file)
			}
		}
	})
}

var workloads = map[string]Options{
	"hourly":  {Path: "/logs/%Y/%m/%d/%H"},
	"headers": {Path: "/logs/%[topic]/dt=%Y-%m-%d/hour=%H/host=%{host}", Prefix: "%{missing}-"},
}

// flipping has times on both sides of an hour's end.
func flipping() []*kgo.Record {
	var records []*kgo.Record
	for i := range 64 {
		at := tuesday.Add(time.Duration(i%2) * time.Hour)
		records = append(records, record(tuesday, "timestamp", strconv.FormatInt(at.UnixMilli(), 10), "host", "wéb/"+strconv.Itoa(i)))
	}
	return records
}

func TestPlacingDoesNotAllocateOrFormatTimes(t *testing.T) {
	for name, o := range workloads {
		placer, records := mustNew(t, o).NewPlacer(), flipping()
		allocations := testing.AllocsPerRun(10, func() {
			for _, r := range records {
				if _, err := placer.Place(r); err != nil {
					t.Fatal(err)
				}
			}
		})
		if allocations != 0 || placer.oldest != 2 {
			t.Errorf("%s: %v allocations, and %d periods formatted for two hours", name, allocations, placer.oldest)
		}
	}
}

func BenchmarkPlace(b *testing.B) {
	for name, o := range workloads {
		b.Run(name, func(b *testing.B) {
			placer, records := mustNew(b, o).NewPlacer(), flipping()
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				if _, err := placer.Place(records[i%len(records)]); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func TestPlaceNearestFindsADirectoryForDeadLetters(t *testing.T) {
	l, err := New(Options{Path: "/logs/%{app}/%H"})
	if err != nil {
		t.Fatal(err)
	}
	const oneOClock = "3600000"
	long := strings.Repeat("x", 300)
	for want, headers := range map[string][2]string{
		"web/01/": {"web", oneOClock}, "web/02/": {"web", "noon"}, "unknown/01/": {long, oneOClock}, "unknown/02/": {long, "noon"},
	} {
		r := &kgo.Record{Timestamp: time.Unix(7200, 0), Headers: []kgo.RecordHeader{
			{Key: "app", Value: []byte(headers[0])}, {Key: "timestamp", Value: []byte(headers[1])},
		}}
		if got := string(l.NewPlacer().PlaceNearest(r)); got != want || len(r.Headers) != 2 {
			t.Errorf("got %q, want %q, and the record has %d headers", got, want, len(r.Headers))
		}
	}
}
