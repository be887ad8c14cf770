package admin

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
	"github.com/rs/zerolog"

	"sluice/bridge/metrics"
)

// serve runs a server on a free port until the test ends.
func serve(t *testing.T, o Options) *Server {
	t.Helper()
	o.Addr = "127.0.0.1:0"
	s, err := Listen(o)
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := s.Serve(ctx); err != nil {
			t.Error(err)
		}
	}()
	t.Cleanup(func() { cancel(); <-done })
	return s
}

func get(t *testing.T, s *Server, path string) (int, string) {
	t.Helper()
	response, err := http.Get("http://" + s.Addr() + path)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return response.StatusCode, string(body)
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want an error with %q", err, text)
	}
}

func TestAnOutageFailsReadinessButNotLiveness(t *testing.T) {
	registry := metrics.NewRegistry(zerolog.Nop())
	s := serve(t, Options{Registry: registry})
	wantError(t, Probe(t.Context(), s.Addr(), true), "no source or sink has started")

	source, sink := registry.Add(metrics.Source, "app", "tail", nil), registry.Add(metrics.Sink, "lake", "hdfs", nil)
	source.Await("kafka", "connecting")
	sink.Fail("upload", errors.New("safe mode\nis on"))
	if status, body := get(t, s, "/readyz"); status != 503 || body != "source app: connecting\nsink lake: safe mode is on\n" {
		t.Errorf("/readyz gave %d %q", status, body)
	}
	wantError(t, Probe(t.Context(), s.Addr(), true), "sink lake: safe mode")
	if err := Probe(t.Context(), s.Addr(), false); err != nil {
		t.Error(err)
	}

	source.Recover("kafka")
	sink.Recover("upload")
	if err := Probe(t.Context(), s.Addr(), true); err != nil {
		t.Error(err)
	}
}

func TestAReloadFailsReadinessUntilTheNextRegistryIsShown(t *testing.T) {
	old, next := metrics.NewRegistry(zerolog.Nop()), metrics.NewRegistry(zerolog.Nop())
	old.Add(metrics.Source, "old", "tail", nil)
	next.Add(metrics.Source, "next", "tail", nil)
	s := serve(t, Options{Registry: old})
	s.ReportReloading()
	wantError(t, Probe(t.Context(), s.Addr(), true), "being reloaded")
	if err := Probe(t.Context(), s.Addr(), false); err != nil {
		t.Error(err)
	}

	s.Show(Options{Registry: next, Pprof: true})
	for path, want := range map[string]string{"/readyz": "ready", "/metrics": `source="next"`, "/page/state": `"next"`, "/debug/pprof/": "heap"} {
		if status, body := get(t, s, path); status != 200 || !strings.Contains(body, want) || strings.Contains(body, `"old"`) {
			t.Errorf("%s gave %d %s", path, status, body)
		}
	}
}

func TestProbeAsksLoopbackForAnAddressOfAllInterfaces(t *testing.T) {
	s := serve(t, Options{Registry: metrics.NewRegistry(zerolog.Nop())})
	_, port, _ := net.SplitHostPort(s.Addr())
	for _, host := range []string{"", "0.0.0.0", "[::]"} {
		if err := Probe(t.Context(), host+":"+port, false); err != nil {
			t.Error(err)
		}
	}
}

func TestProbeNamesWhatIsWrong(t *testing.T) {
	wantError(t, Probe(t.Context(), "off", false), "SLUICE_ADMIN_ADDR")
	other := httptest.NewServer(http.RedirectHandler("/login", http.StatusFound))
	addr := other.Listener.Addr().String()
	wantError(t, Probe(t.Context(), addr, false), "302 Found")
	other.Close()
	wantError(t, Probe(t.Context(), addr, false), "no agent answers")
}

func TestAPortInUseNamesTheVariable(t *testing.T) {
	s := serve(t, Options{Registry: metrics.NewRegistry(zerolog.Nop())})
	_, err := Listen(Options{Addr: s.Addr()})
	wantError(t, err, "SLUICE_ADMIN_ADDR")
}

func TestMetricsFollowPrometheusConventions(t *testing.T) {
	registry := metrics.NewRegistry(zerolog.Nop())
	registry.Add(metrics.Source, "app", "tail", nil).Successes.Add(7)
	s := serve(t, Options{Registry: registry, AgentID: "web-1", Version: "1.2.3"})
	_, body := get(t, s, "/metrics")
	for _, want := range []string{
		`sluice_source_events_delivered_total{source="app"} 7`, `sluice_build_info{agent="web-1",`, `version="1.2.3"} 1`,
		"go_goroutines ", "process_resident_memory_bytes ",
	} {
		if !strings.Contains(body, want) {
			t.Errorf("/metrics lacks %s", want)
		}
	}
	if problems, err := promlint.New(strings.NewReader(body)).Lint(); err != nil || len(problems) > 0 {
		t.Error(problems, err)
	}
}

func TestProfilingIsOffUnlessAskedFor(t *testing.T) {
	for on, want := range map[bool]int{false: 404, true: 200} {
		s := serve(t, Options{Registry: metrics.NewRegistry(zerolog.Nop()), Pprof: on})
		for _, path := range []string{"/debug/pprof/", "/debug/pprof/heap", "/debug/pprof/symbol"} {
			if status, _ := get(t, s, path); status != want {
				t.Errorf("pprof %v: %s gave %d, want %d", on, path, status, want)
			}
		}
	}
}

func TestRatesAndHistoryCoverABoundedPast(t *testing.T) {
	registry := metrics.NewRegistry(zerolog.Nop())
	source, sink := registry.Add(metrics.Source, "same", "tail", nil), registry.Add(metrics.Sink, "same", "hdfs", nil)
	lag := sink.GaugeVec("lag_records", "Lag.", "partition")
	age := sink.GaugeVec("lag_seconds", "Age.", "partition")
	age.WithLabelValues("0").Set(9)
	age.WithLabelValues("1").Set(4)
	m, start := newMonitor(Options{Registry: registry}, time.Now()), time.Now()
	for i := range 1000 {
		source.Successes.Add(200)
		sink.Attempts.Add(50)
		lag.WithLabelValues("0").Set(float64(i))
		lag.WithLabelValues("1").Set(1)
		m.sample(start.Add(time.Duration(i) * 2 * time.Second))
	}
	st := m.state()
	from, to := st.Components[0], st.Components[1]
	if from.Rate != 100 || from.HasLag || to.Rate != 25 || to.Partitions != 2 || to.LagSeconds != 9 {
		t.Errorf("source: %v/s %+v; sink: %v/s %+v", from.Rate, from.reading, to.Rate, to.reading)
	}
	if len(st.Times) != 300 || len(to.LagHistory) != 300 || to.LagHistory[0] != 701 || to.LagHistory[299] != 1000 {
		t.Errorf("%d times, lag %v", len(st.Times), to.LagHistory)
	}
}
