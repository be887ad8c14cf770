package intercept

import (
	"bytes"
	"maps"
	"net"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/rs/zerolog"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/bridge/config"
	"sluice/bridge/metrics"
	"sluice/bridge/sources"
	"sluice/internal/timelayout"
)

type vars = map[string]string

var readTime = time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)

func read(t *testing.T, typ string, env vars) (sources.InterceptorSettings, error) {
	t.Helper()
	for name, value := range env {
		t.Setenv("SLUICE_INTERCEPTOR_X_"+name, value)
	}
	for _, kind := range Kinds() {
		if kind.Type == typ {
			settings, reader := kind.New(), config.NewReader()
			reader.Read("SLUICE_INTERCEPTOR_X", settings)
			_, err := reader.Finish()
			return settings, err
		}
	}
	t.Fatalf("no interceptor of type %s", typ)
	return nil, nil
}

func open(t *testing.T, typ string, env vars) (sources.Interceptor, *metrics.Registry, *bytes.Buffer) {
	t.Helper()
	settings, err := read(t, typ, env)
	if err != nil {
		t.Fatal(err)
	}
	log := &bytes.Buffer{}
	registry := metrics.NewRegistry(zerolog.New(log))
	return settings.Open("x", registry.Add(metrics.Source, "s", "exec", nil)), registry, log
}

func counter(t *testing.T, registry *metrics.Registry, name string) float64 {
	t.Helper()
	families, _ := registry.Prometheus.Gather()
	for _, family := range families {
		if family.GetName() == name {
			return family.GetMetric()[0].GetCounter().GetValue()
		}
	}
	t.Fatalf("no metric %s", name)
	return 0
}

// event makes a record from "a=1 b=2|body", and show is its reverse.
func event(text string) *kgo.Record {
	headers, body, _ := strings.Cut(text, "|")
	r := &kgo.Record{Value: []byte(body), Timestamp: readTime}
	for header := range strings.FieldsSeq(headers) {
		name, value, _ := strings.Cut(header, "=")
		r.Headers = append(r.Headers, kgo.RecordHeader{Key: name, Value: []byte(value)})
	}
	return r
}

func show(r *kgo.Record) string {
	var headers []string
	for _, h := range r.Headers {
		headers = append(headers, h.Key+"="+string(h.Value))
	}
	return strings.Join(headers, " ") + "|" + string(r.Value)
}

func TestEdits(t *testing.T) {
	host, _ := os.Hostname()
	for _, c := range []struct {
		typ      string
		env      vars
		in, want string
	}{
		{"static", vars{"HEADER": "dc", "VALUE": "eu"}, "a=1|x", "a=1 dc=eu|x"},
		{"static", vars{"HEADER": "dc", "VALUE": "eu"}, "dc=us|x", "dc=us|x"},
		{"static", vars{"HEADER": "dc", "VALUE": "eu", "PRESERVE_EXISTING": "False"}, "dc=us|x", "dc=eu|x"},
		{"host", nil, "host=other|x", "host=" + host + "|x"},
		{"host", vars{"PRESERVE_EXISTING": "true"}, "host=other|x", "host=other|x"},
		{"uuid", nil, "id=7|x", "id=7|x"},
		{"timestamp", nil, "timestamp=1|x", "timestamp=1767323045000|x"},
		{"timestamp", vars{"PRESERVE_EXISTING": "true"}, "timestamp=1|x", "timestamp=1|x"},
		{"timestamp", vars{"FROM_HEADER": "t", "LAYOUT": "unix", "HEADER": "at"}, "t=12.5|x", "t=12.5 at=12500|x"},
		{"remove_header", vars{"HEADERS": "a, c"}, "a=1 b=2 c=3|x", "b=2|x"},
		{"remove_header", vars{"PATTERN": "x|x-.*?"}, "x-a=1 ax-a=2 x=3 xy=4|x", "ax-a=2 xy=4|x"},
		{"regex_extractor", vars{"PATTERN": `(\d):(\d):(\d)`, "HEADERS": "a,b"}, "a=0|1:2:3 4:5:6", "a=1 b=2|1:2:3 4:5:6"},
		{"regex_extractor", vars{"PATTERN": `(\d+) (?<level>[A-Z]+)(?<bang>!)?`}, "|12 WARN", "level=WARN|12 WARN"},
		{"regex_extractor", vars{"PATTERN": `(?<n>\d)`}, "|none", "|none"},
		{"regex_extractor", vars{"PATTERN": `(?<file>\w+)\.(?<ext>\w+)`, "FROM_HEADER": "file"}, "file=/a/b.log|c.d", "file=b ext=log|c.d"},
		{"regex_extractor", vars{"PATTERN": `(?<all>.*)`, "FROM_HEADER": "file"}, "a=1|body", "a=1|body"},
		{"mask", nil, "to=a@b.io|a@b.io ::1 4111111111111111 Bearer x1", "to=a@b.io|MASKED_EMAIL MASKED_IP MASKED_CARD Bearer MASKED_TOKEN"},
		{"mask", vars{"KINDS": " Card, IP,ip "}, "|a@b.io ::1 4111111111111111", "|a@b.io MASKED_IP MASKED_CARD"},
		{"search_replace", vars{"PATTERN": `\d{4}-(\d{4})`, "REPLACEMENT": " $$${1}x"}, "|1111-2222,3333-4444", "| $2222x, $4444x"},
		{"search_replace", vars{"PATTERN": `.+`}, "|all", "|"},
	} {
		t.Run(c.typ, func(t *testing.T) {
			interceptor, _, _ := open(t, c.typ, c.env)
			r := event(c.in)
			before := *r
			if !interceptor.Intercept(r) || show(r) != c.want || r.Value == nil {
				t.Errorf("%v: %q became %q, want %q", c.env, c.in, show(r), c.want)
			}
			if !bytes.Equal(before.Value, event(c.in).Value) {
				t.Errorf("the source's bytes were overwritten: %q", before.Value)
			}
		})
	}
}

func TestFilterCountsWhatItRemoves(t *testing.T) {
	for exclude, want := range map[bool]string{false: "an ERROR", true: "fine,"} {
		interceptor, registry, _ := open(t, "regex_filter", vars{"PATTERN": "ERROR", "EXCLUDE": strconv.FormatBool(exclude)})
		var kept []string
		for _, body := range []string{"fine", "an ERROR", ""} {
			if interceptor.Intercept(event("|" + body)) {
				kept = append(kept, body)
			}
		}
		removed := counter(t, registry, "sluice_source_interceptor_removed_total")
		if strings.Join(kept, ",") != want || int(removed) != 3-len(kept) {
			t.Errorf("exclude=%v kept %q and counted %v", exclude, kept, removed)
		}
	}
}

func TestTheManualsMaskingExample(t *testing.T) {
	manual, err := os.ReadFile("../../docs/masking.md")
	example := regexp.MustCompile(`(?m)^(.+)\n(MASKED_.+)$`).FindSubmatch(manual)
	if example == nil {
		t.Fatalf("the manual has no example: %v", err)
	}
	interceptor, _, _ := open(t, "mask", vars{"KINDS": "card,email,ip,bearer"})
	r := &kgo.Record{Value: example[1]}
	if interceptor.Intercept(r); !bytes.Equal(r.Value, example[2]) {
		t.Errorf("got %s", r.Value)
	}
}

func TestMaskCountsByKind(t *testing.T) {
	interceptor, registry, _ := open(t, "mask", vars{"KINDS": "ip,email,card"})
	for _, body := range []string{"10.0.0.1 to ::1", "a@b.io at 10.0.0.2", "nothing"} {
		interceptor.Intercept(event("|" + body))
	}
	got := map[string]float64{}
	families, _ := registry.Prometheus.Gather()
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			for _, label := range metric.GetLabel() {
				if family.GetName() == "sluice_source_interceptor_masked_total" && label.GetName() == "kind" {
					got[label.GetValue()] = metric.GetCounter().GetValue()
				}
			}
		}
	}
	if want := map[string]float64{"ip": 3, "email": 1, "card": 0}; !maps.Equal(got, want) {
		t.Errorf("counted %v, want %v", got, want)
	}
}

func TestEachEventGetsItsOwnUUID(t *testing.T) {
	interceptor, _, _ := open(t, "uuid", vars{"PREFIX": "web-"})
	seen := map[uuid.UUID]bool{}
	for range 100 {
		r := event("|x")
		interceptor.Intercept(r)
		seen[uuid.MustParse(strings.TrimPrefix(show(r), "id=web-")[:36])] = true
	}
	if len(seen) != 100 {
		t.Errorf("%d different ids in 100", len(seen))
	}
}

func TestHostPrefersAnOuterIPv4Address(t *testing.T) {
	var addrs []net.Addr
	for _, ip := range []string{"127.0.0.1", "2001:db8::1", "192.0.2.7"} {
		addrs = append(addrs, &net.IPNet{IP: net.ParseIP(ip)})
		if got, err := bestAddress(addrs); got != ip || err != nil {
			t.Errorf("of %v: %s, %v", addrs, got, err)
		}
	}
}

func TestTimesAreParsed(t *testing.T) {
	for _, c := range []struct{ layout, zone, text, want string }{
		{"", "", "2025-03-04T05:06:07.089+02:00", "2025-03-04T03:06:07.089Z"},
		{"", "Asia/Tokyo", "2025-03-04 05:06:07,123", "2025-03-03T20:06:07.123Z"},
		{"ISO8601", "", "2025-03-04 05:06:07 -0100", "2025-03-04T06:06:07Z"},
		{"", "", "2027-01-01T00:00:00Z", "2027-01-01T00:00:00Z"},
		{"", "", "1970-01-01T00:00:00Z", "1970-01-01T00:00:00Z"},
		{"", "", "2026-06-27 18:26:29 +09", "2026-06-27T09:26:29Z"},
		{"", "", "2026-06-27 18:26:29.5 +9", "2026-06-27T09:26:29.5Z"},
		{"", "", "2026-06-27 18:26:29 GMT+5:30", "2026-06-27T12:56:29Z"},
		{"", "", "2026-06-27T18:26:29UTC−03", "2026-06-27T21:26:29Z"},
		{"", "", "2026-06-27T18:26:29+09:00:00", "2026-06-27T09:26:29Z"},
		{"", "Asia/Tokyo", "2026-06-27 18:26:29 UTC", "2026-06-27T18:26:29Z"},
		{"", "Asia/Tokyo", "2026-06-27t18:26:29z", "2026-06-27T18:26:29Z"},
		{"", "", "2026-06-27 18:26:29 CEST", "2026-06-27T16:26:29Z"},
		{"", "Asia/Shanghai", "2026-06-27 18:26:29 CST", "2026-06-27T10:26:29Z"},
		{"", "America/Chicago", "2026-01-27 10:26:29 CST", "2026-01-27T16:26:29Z"},
		{"", "Asia/Manila", "2026-06-27 18:26:29 PST", "2026-06-27T10:26:29Z"},
		{"", "", "2026-06-27 18:26:29 America/New_York", "2026-06-27T22:26:29Z"},
		{"", "", "2026-06-27 18:26:29.1 +0900 JST", "2026-06-27T09:26:29.1Z"},
		{"", "", "2026-06-27 18:26:29 -0300 -03", "2026-06-27T21:26:29Z"},
		{"", "", "2026-06-27T18:26:29+09:00[Asia/Tokyo]", "2026-06-27T09:26:29Z"},
		{"", "", "2026-06-27T18:26:29Z[UTC]", "2026-06-27T18:26:29Z"},
		{"clf", "", "10/Oct/2000:13:55:36 +09:00", "2000-10-10T04:55:36Z"},
		{"%F %T %z", "", "2026-06-27 18:26:29 +09", "2026-06-27T09:26:29Z"},
		{"%F %T%:z", "", "2026-06-27 18:26:29 -03", "2026-06-27T21:26:29Z"},
		{"%a %b %e %T %Z %Y", "", "Sat Jun 27 18:26:29 JST 2026", "2026-06-27T09:26:29Z"},
		{"%a %b %e %T %Z %Y", "", "Sat Jun 27 18:26:29 -03 2026", "2026-06-27T21:26:29Z"},
		{"%b %d %Y %T %Z%z", "", "Jun 27 2026 18:26:29 GMT+0900 (Japan Standard Time)", "2026-06-27T09:26:29Z"},
		{"%b %e %I:%M %p %Z", "", "Jul  1 06:00 pm EDT", "2025-07-01T22:00:00Z"},
		{"clf", "", "10/Oct/2000:13:55:36 -0700", "2000-10-10T20:55:36Z"},
		{"unix", "", "1700000000.123", "2023-11-14T22:13:20.123Z"},
		{"unix_ms", "", "1700000000123.9", "2023-11-14T22:13:20.123Z"},
		{"unix_us", "", "1700000000123456", "2023-11-14T22:13:20.123Z"},
		{"unix_ns", "", "1700000000123456789", "2023-11-14T22:13:20.123Z"},
		{"%Y%m%d%H%M%S", "", "20250304050607", "2025-03-04T05:06:07Z"},
		{"%d.%m.%y %T,%f %z", "", "4.03.25 05:06:07,5 +01:00", "2025-03-04T04:06:07.5Z"},
		{"%-m/%d/%Y %-I:%M %p", "", "3/4/2025 5:06 pm", "2025-03-04T17:06:00Z"},
		{"%b %e %T", "", "DEC 31 23:59:59", "2025-12-31T23:59:59Z"},
		{"%b %e %T", "Europe/Paris", "Jul  1 12:00:00", "2025-07-01T10:00:00Z"},
		{"%b %e %T", "", "Jan 20 00:00:00", "2026-01-20T00:00:00Z"},
	} {
		t.Run(c.text, func(t *testing.T) {
			interceptor, _, _ := open(t, "timestamp", vars{"PATTERN": `\[(.*)\]`, "LAYOUT": c.layout, "TIME_ZONE": c.zone})
			want, _ := time.Parse(time.RFC3339, c.want)
			for range 2 { // the second is remembered
				r := event("|a [" + c.text + "] b")
				interceptor.Intercept(r)
				if !strings.HasPrefix(show(r), "timestamp="+strconv.FormatInt(want.UnixMilli(), 10)+"|") || !r.Timestamp.Equal(readTime) {
					t.Errorf("got %s with Kafka's time %v, want %s", show(r), r.Timestamp, c.want)
				}
			}
		})
	}
}

func TestAZoneThatIsUnknownOrAmbiguousIsNotGuessed(t *testing.T) {
	interceptor, _, _ := open(t, "timestamp", vars{"PATTERN": ".+", "TIME_ZONE": "Europe/Paris"})
	for _, zone := range []string{"CST", "IST", "INFO", "GMT+19", "+09:6", "+09 x", "Mars/Olympus", "UTC+", "\x00"} {
		if r := event("|2026-06-27 18:26:29 " + zone + " "); !interceptor.Intercept(r) || len(r.Headers) > 0 {
			t.Errorf("%q gave %s", zone, show(r))
		}
	}
}

func TestEventsWithoutAReadableTimePassAndAreCounted(t *testing.T) {
	interceptor, registry, log := open(t, "timestamp", vars{"JSON_FIELD": "meta.ts", "LAYOUT": "unix"})
	bad := []string{`{"meta":{"ts":1700000000123}}`, `{"meta":{"ts":"soon"}}`, `{"meta":{"ts":null}}`, `{}`, `not JSON`, ``}
	for _, body := range bad {
		if r := event("|" + body); !interceptor.Intercept(r) || len(r.Headers) > 0 {
			t.Errorf("%s became %s", body, show(r))
		}
	}
	for _, body := range []string{`{"meta":{"ts":17.5}}`, `{"meta": {"ts": "17.5"}}`, `{"meta":{"ts":1.75e1}}`} {
		if r := event("|" + body); !interceptor.Intercept(r) || show(r) != "timestamp=17500|"+body {
			t.Errorf("%s became %s", body, show(r))
		}
	}
	if got := counter(t, registry, "sluice_source_interceptor_misses_total"); int(got) != len(bad) {
		t.Errorf("%v misses", got)
	}
	if strings.Count(log.String(), "\n") != 1 || !strings.Contains(log.String(), "does not fit the LAYOUT unix") {
		t.Errorf("log: %s", log)
	}
}

func TestWrongSettingsAreRefused(t *testing.T) {
	for _, c := range []struct {
		typ  string
		env  vars
		want string
	}{
		{"timestamp", vars{"PATTERN": "x", "JSON_FIELD": "y"}, "keep one of the two"},
		{"timestamp", vars{"LAYOUT": "clf"}, "has no effect"},
		{"timestamp", vars{"PATTERN": "x", "LAYOUT": "yyyy-MM-dd"}, "has no month and day"},
		{"timestamp", vars{"PATTERN": "x", "LAYOUT": "2006-01-02"}, "cannot stand in a layout"},
		{"timestamp", vars{"PATTERN": "x", "LAYOUT": "%F %U"}, "%U cannot be read"},
		{"timestamp", vars{"PATTERN": "x", "LAYOUT": "%F %I:%M"}, "%I needs %p"},
		{"remove_header", nil, "HEADERS: is required"},
		{"mask", vars{"KINDS": "card,phone"}, `"phone" is not one of card, email, ip, bearer`},
		{"regex_filter", vars{"PATTERN": "(?=x)"}, "no look-around"},
		{"regex_extractor", vars{"PATTERN": "(a)", "HEADERS": "a,b"}, "has 1 groups"},
		{"regex_extractor", vars{"PATTERN": "(a)"}, "named groups"},
		{"search_replace", vars{"PATTERN": "(a)", "REPLACEMENT": "$1x"}, "$1x names no group"},
		{"search_replace", vars{"PATTERN": "(a)", "REPLACEMENT": "${2}"}, "${2} names no group"},
	} {
		t.Run(c.want, func(t *testing.T) {
			if _, err := read(t, c.typ, c.env); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("%v: %v", c.env, err)
			}
		})
	}
}

// However an offset is spelt, the time is the one that package time wrote.
func FuzzOffsets(f *testing.F) {
	f.Add(uint32(1782552389), int16(9*60))
	f.Add(uint32(0), int16(-210))
	f.Fuzz(func(t *testing.T, seconds uint32, minutes int16) {
		want := time.Unix(int64(seconds), 0).In(time.FixedZone("ABC", int(minutes)%(18*60)*60))
		spellings := []string{"Z07:00", " -0700", " -07:00:00", "-070000", " UTC-07:00", " GMT-0700 (MST)", " -0700 MST"}
		if minutes%60 == 0 {
			spellings = append(spellings, "-07", " -07", " GMT-07")
		}
		for _, name := range []string{"iso8601", "%F %T %z", "%F %T%Z"} {
			var l timelayout.Layout
			if err := l.Decode(name); err != nil {
				t.Fatal(err)
			}
			for _, spelling := range spellings {
				text := want.Format(time.DateTime + spelling)
				if got, ok := l.Parse(text, time.UTC, readTime); !ok || !got.Equal(want) {
					t.Errorf("%q as %s gave %v, %t", text, name, got, ok)
				}
			}
		}
	})
}

func FuzzLayout(f *testing.F) {
	f.Add("%F %T.%f%z", "2025-03-04 05:06:07.1Z")
	f.Add("iso8601", "2026-06-27T18:26:29+09:00[Asia/Tokyo]")
	f.Add("%b %e %T %Z %Y", "Jun 27 18:26:29 CEST 2026")
	f.Add("unix_ms", "1700000000123.5")
	f.Add("%b %e %T", "Feb 29 00:00:00")
	f.Fuzz(func(t *testing.T, name, text string) {
		var l timelayout.Layout
		if l.Decode(name) != nil {
			return
		}
		if got, ok := l.Parse(text, time.UTC, readTime); ok && (got.UTC().Year() < -1 || got.UTC().Year() > 10000) {
			t.Errorf("%q as %q gave %v", text, name, got)
		}
	})
}
