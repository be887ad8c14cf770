package syslog

import (
	"bytes"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/leodido/go-syslog/v4/rfc5424"
	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/goleak"

	"sluice/bridge/sources/stream"
	"sluice/bridge/sources/stream/streamtest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type vars = streamtest.Vars

func now() time.Time { return time.Date(2026, 1, 2, 0, 0, 0, 0, time.UTC) }

func build(t *testing.T, keep, text string) string {
	c := &settings{}
	_, err := streamtest.Read(t, c, vars{"LISTEN": "udp://127.0.0.1:0", "KEEP_FIELDS": keep, "TIME_ZONE": "Europe/Paris"})
	streamtest.Must(t, err)
	counter := prometheus.NewCounter(prometheus.CounterOpts{Name: "flagged"})
	e := (&source{settings: c, invalid: counter, incomplete: counter}).newBuilder()
	e.parser.now = now
	body, _ := e.build(stream.Frame{Body: []byte(text)})
	return streamtest.Show(body, e.headers)
}

func at(text string) string {
	t, _ := time.Parse(time.RFC3339, text)
	return fmt.Sprint("timestamp=", t.UnixMilli())
}

const user = "priority=13 Facility=1 Severity=5 "

func TestFieldsBecomeHeaders(t *testing.T) {
	for in, want := range map[string]string{
		"<165>1 2025-08-24T05:14:15.000003-07:00 web1 app 87 - [a b=\"c\"] hi": "priority=165 Facility=20 Severity=5 version=1 " +
			at("2025-08-24T12:14:15Z") + " host=web1|app 87 - [a b=\"c\"] hi",
		"<13>1 - - app - - - hi":                     user + "version=1|app - - - hi",
		"<13>Dec 31 23:59:59 web1 su[2]: two\nlines": user + at("2025-12-31T22:59:59Z") + " host=web1|su[2]: two\nlines",
		"<13>Jan  2 01:00:00 2001:db8::1 x\x00":      user + at("2026-01-02T00:00:00Z") + " host=2001:db8::1|x",
		"<13>Jul 01 12:00:00.250 web1 x":             user + at("2025-07-01T10:00:00.25Z") + " host=web1|x",
		"<13>Jul 1 12:00:00 cron[7]: no host":        user + at("2025-07-01T10:00:00Z") + "|cron[7]: no host",
		"<13>Jul  1 2024 12:00:00: %ASA-6: x":        user + at("2024-07-01T10:00:00Z") + "|%ASA-6: x",
		"<13>2025-07-01T12:00:00+00:00 web1 x":       user + at("2025-07-01T12:00:00Z") + " host=web1|x",
		"<13>just text":                              user + "flume.syslog.status=Invalid|<13>just text",
		"<13>Feb 30 12:00:00 web1 x":                 user + "flume.syslog.status=Invalid|<13>Feb 30 12:00:00 web1 x",
		"<13>":                                       user + "flume.syslog.status=Invalid|<13>",
		"<192>1 - - - - - -":                         "flume.syslog.status=Invalid|<192>1 - - - - - -",
		"> junk \xff":                                "flume.syslog.status=Invalid|> junk \xff",
	} {
		if got := build(t, "none", in); got != want {
			t.Errorf("%q\n got %q\nwant %q", in, got, want)
		}
	}
}

func TestHeadersOfDevices(t *testing.T) {
	utc, paris := at("2025-12-26T08:15:31Z"), at("2025-12-26T07:15:31Z")
	const invalid = "flume.syslog.status=Invalid"
	for in, want := range map[string]string{
		"Jan 28 06:43:28 2026 sw1 %%10WEB/4/X: hi":           at("2026-01-28T05:43:28Z") + " host=sw1|%%10WEB/4/X: hi",
		"Jan 28 06:43:28:120 2019 sw1 %%10WEB/4/X: hi":       at("2019-01-28T05:43:28.12Z") + " host=sw1|%%10WEB/4/X: hi",
		"Dec 26 08:15:31 2025 %%10WEB/4/X(l):hi":             paris + "|%%10WEB/4/X(l):hi",
		"Dec 26 2025 17:15:31+09:00 sw1 %%01X/4/Y: hi":       utc + " host=sw1|%%01X/4/Y: hi",
		"4021: Dec 26 2026 08:15:31.306 UTC: %SYS-5-X: hi":   at("2026-12-26T08:15:31.306Z") + "|4021: %SYS-5-X: hi",
		"4021: *Dec 26 08:15:31: %SYS-5-X: hi":               paris + "|4021: %SYS-5-X: hi",
		"1: sw1: 000123: .Dec 26 03:15:31 EST: %SYS-5-X: hi": utc + " host=sw1|1: 000123: %SYS-5-X: hi",
		"7: 2001:db8::1: Dec 26 08:15:31 HOME: hi":           paris + " host=2001:db8::1|7: hi",
		"7: Dec 26 08:15:31 sw1 hi":                          paris + " host=sw1|7: hi",
		": 2025 Dec 26 08:15:31 UTC: %ETHPORT-5-X: hi":       utc + "|: %ETHPORT-5-X: hi",
		":Dec 26 17:15:31 JST: %ASA-6-1: hi":                 utc + "|:%ASA-6-1: hi",
		"17: r1 RP/0/RSP0/CPU0:Dec 26 08:15:31 GMT: x[2]: a": utc + " host=r1|17: RP/0/RSP0/CPU0:x[2]: a",
		"17: RP/0/RSP0/CPU0:Dec 26 08:15:31 : x[2]: a":       paris + "|17: RP/0/RSP0/CPU0:x[2]: a",
		"wlc1: *task: Dec 26 08:15:31.000: %APF-4-X: hi":     paris + " host=wlc1|*task: %APF-4-X: hi",
		"Dec 26 10:15:31 EET: %SYS-5-X: hi":                  utc + "|%SYS-5-X: hi",
		"2025 Dec 26 08:15:31 nx1 %X-5-Y: hi":                paris + " host=nx1|%X-5-Y: hi",
		"Fri Dec 26 00:15:31 PST 2025 h1 app: hi":            utc + " host=h1|app: hi",
		"Dec 26 08:15:31 UTC h1 app: hi":                     utc + " host=h1|app: hi",
		"2025-12-26 17:15:31 +09 h1 app: hi":                 utc + " host=h1|app: hi",
		"2025/12/26 08:15:31,000 h1 app: hi":                 paris + " host=h1|app: hi",
		"2025-12-26T08:15:31 2001 app: hi":                   paris + " host=2001|app: hi",
		"1 2025-12-26T13:45:31+0530 h1 app":                  "version=1 " + utc + " host=h1|app",
		"Dec 26 08:15:31 Message forwarded from aix1: su: a": paris + " host=aix1|su: a",
		"Dec 26 08:15:31 CEF:0|Acme|Wall|1 a":                paris + "|CEF:0|Acme|Wall|1 a",

		"Dec 26 08:15:31 4711 app: hi":     paris + " host=4711|app: hi",
		"Dec 26 08:15:31 WEST app: hi":     paris + " host=WEST|app: hi",
		"Dec 26 08:15:31 DB1 2024 was":     paris + " host=DB1|2024 was",
		"Dec 26 08:15:31 NAS 2024 was":     paris + " host=NAS|2024 was",
		"Dec 26 08:15:31 GMT-srv app: hi":  paris + " host=GMT-srv|app: hi",
		"Dec 26 08:15:31 CRON: hi":         paris + "|CRON: hi",
		"app: Dec 26 08:15:31 was the end": invalid + "|<13>app: Dec 26 08:15:31 was the end",
		"12: 1w2d: %SYS-5-X: hi":           invalid + "|<13>12: 1w2d: %SYS-5-X: hi",
		"2025-12-26T08:15:31+99 h1 hi":     invalid + "|<13>2025-12-26T08:15:31+99 h1 hi",
	} {
		if got := build(t, "none", "<13>"+in); got != user+want {
			t.Errorf("%q\n got %q\nwant %q", in, got, user+want)
		}
	}
}

func TestKeepFields(t *testing.T) {
	const in = "<13>1 2025-07-01T12:00:00Z web1 app hi"
	for keep, want := range map[string]string{
		"": in, "None": "app hi", "hostname, Priority": "<13>web1 app hi", "priority,version,timestamp,hostname": in,
	} {
		if _, got, _ := strings.Cut(build(t, keep, in), "|"); got != want {
			t.Errorf("%s: %q", keep, got)
		}
	}
	if _, err := streamtest.Read(t, &settings{}, vars{"LISTEN": "udp://127.0.0.1:0", "KEEP_FIELDS": "host"}); err == nil {
		t.Error("an unknown field passed")
	}
}

// content is a message's bytes, sorted, without those that only separate its fields.
func content(data []byte) []byte {
	return slices.DeleteFunc(slices.Sorted(slices.Values(data)), func(c byte) bool { return c == ' ' || c == ':' })
}

// Whatever an independent parser takes for RFC 5424 must give the same fields.
func FuzzParse(f *testing.F) {
	f.Add([]byte("<165>1 2025-08-24T05:14:15.000003-07:00 web1 app 87 - - hi"))
	f.Add([]byte("<0>1 - - - - - -"))
	f.Add([]byte("<13>Jul  1 2024 12:00:00: web1 x"))
	f.Add([]byte("<189>Jan 28 06:43:28:120 2026 sw1 %%10WEB/4/X: hi"))
	f.Add([]byte("<189>1: r1 RP/0/CPU0:*Dec 26 2026 08:15:31.306 CET: %SYS-5-X: hi"))
	f.Add([]byte("<13>2025/12/26 17:15:31 GMT+9 h1 hi"))
	f.Fuzz(func(t *testing.T, data []byte) {
		m := (&parser{zone: time.UTC, now: now}).parse(data)
		if !bytes.HasSuffix(data, m.rest) {
			t.Fatalf("the rest is %q", m.rest)
		}
		all := kept{priority: true, version: true, timestamp: true, hostname: true}
		if m.valid && !bytes.Contains(data, []byte("Message forwarded")) && !bytes.Equal(content(all.strip(data, m)), content(data)) {
			t.Fatalf("with every field kept it is %q", all.strip(data, m))
		}
		parsed, err := rfc5424.NewMachine().Parse(data)
		if err != nil {
			return
		}
		want := parsed.(*rfc5424.SyslogMessage)
		if want.Version == 1 && (!m.valid || m.level != int(*want.Priority) || want.Hostname != nil && *want.Hostname != string(m.host) ||
			want.Timestamp != nil && strconv.FormatInt(want.Timestamp.UnixMilli(), 10) != string(m.millis)) {
			t.Fatalf("%+v", m)
		}
	})
}

func TestBadMessagesStopNoNeighbour(t *testing.T) {
	rig := streamtest.New(t).Start(Kind(), vars{"LISTEN": "tcp://127.0.0.1:0", "MAX_EVENT_SIZE": "20KiB", "KEEP_FIELDS": "none", "CLIENT_IP_HEADER": "from"})
	const start, headers = "<13>1 - h ", user + "version=1 host=h from=127.0.0.1"
	first, second := strings.Repeat("x", 20<<10-len(start)), strings.Repeat("y", 20<<10)
	rig.Dial("\ufeff" + start + "a\r\n\r\njunk\n" + start + first + second + "z\n13 " + start + "b\nc99 " + start + "cut").Close()
	rig.AwaitDelivered(7)
	rig.Expect(headers+"|a", "from=127.0.0.1 flume.syslog.status=Invalid|junk",
		headers+" split=first|"+first, headers+" split=middle|"+second, headers+" split=last|z",
		headers+"|b\nc", headers+" flume.syslog.status=Incomplete|cut")
	if n := rig.Metric("syslog_flagged_total"); n != 2 {
		t.Errorf("%d flagged", n)
	}
}

func TestDatagramsAreStoredOrCounted(t *testing.T) {
	rig := streamtest.New(t)
	rig.Runtime.Memory = 1 << 20
	_, resume := rig.Stall()
	conn, err := net.Dial("udp", rig.Start(Kind(), vars{"LISTEN": "udp://127.0.0.1:0"}).Addr())
	streamtest.Must(t, err)
	defer conn.Close()
	sent := 0
	for ; rig.Metric("events_dropped_total", "memory_full") == 0; sent++ {
		fmt.Fprintf(conn, "<13>1 - - %d\nmore\r\n", sent)
	}
	resume()
	rig.Stop()
	streamtest.Must(t, rig.Result())
	events := rig.Events()
	if dropped := rig.Metric("events_dropped_total"); len(events)+dropped != sent || !slices.Contains(events, user+"version=1|<13>1 - - 0\nmore") {
		t.Errorf("of %d, %d dropped and %d stored: %q", sent, dropped, len(events), events[:1])
	}
}

func BenchmarkBuild(b *testing.B) {
	e := (&source{settings: &settings{keep: kept{all: true}}}).newBuilder()
	var frames [2]stream.Frame
	for i := range frames {
		frames[i].Body = fmt.Appendf(nil, "<165>1 2025-08-24T05:14:15.00000%dZ web1 app 87 - - %s", i, strings.Repeat("x", 150))
	}
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		e.build(frames[i%2])
	}
}
