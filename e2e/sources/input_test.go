package sources_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/e2e/harness"
)

// described shows each record as its time, its host and its body, in sorted order.
func described(records []*kgo.Record) (lines []string) {
	for _, r := range records {
		at := header(r, "timestamp")
		if millis, err := strconv.ParseInt(at, 10, 64); err == nil {
			at = time.UnixMilli(millis).UTC().Format(time.RFC3339Nano)
		}
		lines = append(lines, fmt.Sprintf("%s|%s|%s", at, header(r, "host"), r.Value))
	}
	slices.Sort(lines)
	return lines
}

func requireRecords(t *testing.T, k *harness.Kafka, topic string, want ...string) {
	t.Helper()
	if got := described(k.AwaitRecords(t, topic, len(want))); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		t.Errorf("Kafka has\n%q\nwant\n%q", got, want)
	}
}

// The connections stay open, so nothing arrives only because its input has ended.
func TestSyslogAsDevicesSendIt(t *testing.T) {
	t.Parallel()
	k := harness.SharedKafka(t)
	l := listen(t, k, "syslog", "tcp", "TIME_ZONE", "Asia/Tokyo")
	const (
		comware = "<189>Jan 28 06:43:28 2026 sw1 %%10WEB/4/X: hi"
		ios     = "<189>4021: Dec 26 2026 08:15:31.306 UTC: %SYS-5-X: hi"
		nexus   = "<189>nx1: 2026 Dec 26 08:15:31 CET: %ETHPORT-5-X: hi"
		next    = "<14>Dec 26 2026 08:15:31 h1 app: next"
	)
	for _, text := range []string{"<11>a\x00<11>b\x00<11>c\x00", comware + "\n" + ios + "\r\n" + nexus + "\n\x00", "20 <1 min left\n" + next + "\n"} {
		_, err := io.WriteString(dial(t, l.addr), text)
		harness.Must(t, err)
	}
	requireRecords(t, k, l.topic, "||<11>a", "||<11>b", "||<11>c", "||20 <1 min left", "2026-12-25T23:15:31Z|h1|"+next,
		"2026-01-27T21:43:28Z|sw1|"+comware, "2026-12-26T08:15:31.306Z||"+ios, "2026-12-26T07:15:31Z|nx1|"+nexus)
}

func TestHTTPAsShippersSendIt(t *testing.T) {
	t.Parallel()
	k := harness.SharedKafka(t)
	l := listen(t, k, "http", "tcp")
	for _, c := range []struct {
		coding string
		body   []byte
		status int
	}{
		{"", []byte(`[{"log":"a"},{"log":"b"}]`), 200},
		{"zstd", zstd.EncodeTo(nil, []byte("[\n {\"log\":\n \"c\"}\n]")), 200},
		{"snappy", snappy.Encode(nil, []byte(`{"log":"d"}{"log":"e"}`)), 200},
		{"zstd", zstd.EncodeTo(nil, []byte(`[{"headers":{"host":"h1"},"body":"f"}]`)), 200},
		{"zstd", bytes.Repeat(zstd.EncodeTo(nil, bytes.Repeat([]byte("{}\n"), 1<<20)), 1000), 413},
	} {
		request, err := http.NewRequest(http.MethodPost, "http://"+l.addr, bytes.NewReader(c.body))
		harness.Must(t, err)
		request.Header = http.Header{"Content-Type": {"application/json"}, "Content-Encoding": {c.coding}}
		response, err := http.DefaultClient.Do(request)
		harness.Must(t, err)
		cause, _ := io.ReadAll(response.Body)
		if response.Body.Close(); response.StatusCode != c.status {
			t.Errorf("%.40q got %s: %s", c.body, response.Status, cause)
		}
	}
	requireRecords(t, k, l.topic, `||{"log":"a"}`, `||{"log":"b"}`, `||{"log":"c"}`, `||{"log":"d"}`, `||{"log":"e"}`, "|h1|f")
	checkMemory(t, l.Sluice, memoryLimit)
}

func TestZonesAsLogsSpellThem(t *testing.T) {
	t.Parallel()
	k, topic, log := harness.SharedKafka(t), harness.Name(t), filepath.Join(t.TempDir(), "app.log")
	var text string
	var want []string
	for _, at := range []string{"18:26:29 +09", "18:26:29 GMT+9", "09:26:29 UTC", "11:26:29 CEST", "18:26:29 +0900 JST", "18:26:29 Asia/Tokyo"} {
		text += "2026-06-27 " + at + "\n"
		want = append(want, "2026-06-27T09:26:29Z||2026-06-27 "+at)
	}
	harness.Must(t, os.WriteFile(log, []byte(text), 0o644))
	harness.MustRun(t, source(k, "tail", topic, "PATHS", log, "INTERCEPTORS", "time").With(harness.Env{
		"SLUICE_INTERCEPTOR_TIME_TYPE": "timestamp", "SLUICE_INTERCEPTOR_TIME_PATTERN": ".+",
	}), "run", "--once")
	requireRecords(t, k, topic, want...)
}

func TestAPatternThatKeptItsQuotesIsNamedByCheckAndRun(t *testing.T) {
	t.Parallel()
	k, topic, log := harness.SharedKafka(t), harness.Name(t), filepath.Join(t.TempDir(), "app.log")
	harness.Must(t, os.WriteFile(log, []byte("ERROR\n"), 0o644))
	const variable = "SLUICE_INTERCEPTOR_BAD_PATTERN"
	env := source(k, "tail", topic, "PATHS", log, "INTERCEPTORS", "bad").With(harness.Env{
		"SLUICE_INTERCEPTOR_BAD_TYPE": "regex_filter", variable: `'ERROR|WARN'`,
	})
	for _, output := range []string{harness.MustRun(t, env, "check").Stdout, harness.MustRun(t, env, "run", "--once").Stderr} {
		if !slices.ContainsFunc(strings.Split(output, "\n"), func(line string) bool {
			return strings.Contains(line, "warn") && strings.Contains(line, variable) && strings.Contains(line, "the quotes are part of the value")
		}) {
			t.Errorf("no warning in\n%s", output)
		}
	}
}

func TestAnAgentOutlivesAHangupAndAbortsOnACrash(t *testing.T) {
	t.Parallel()
	k := harness.SharedKafka(t)
	l := listen(t, k, "syslog", "tcp")
	_, err := io.WriteString(dial(t, l.addr), "before\n")
	harness.Must(t, err)
	l.Signal(syscall.SIGHUP)
	l.AwaitLog(t, `"reloaded;`)
	_, err = io.WriteString(dial(t, l.addr), "after\n")
	harness.Must(t, err)
	requireRecords(t, k, l.topic, "||before", "||after")

	l.Signal(syscall.SIGSEGV) // to the runtime, a fatal error
	if l.ExitCode(t); l.Wait().Sys().(syscall.WaitStatus).Signal() != syscall.SIGABRT {
		t.Errorf("it ended with %s, which a service manager may not restart", l.Wait())
	}
}
