// Package admin serves an agent's metrics, health checks and status page.
// Nothing that it serves changes the agent.
package admin

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/pprof"
	"runtime"
	"strings"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/sync/errgroup"

	"sluice/bridge/metrics"
)

//go:embed page
var page embed.FS

// contentPolicy lets the page load its own files and nothing else.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'"

// Options says where to listen and what to show.
type Options struct {
	Addr     string // host:port
	Pprof    bool   // serve /debug/pprof/
	AgentID  string
	Version  string
	Registry *metrics.Registry // components may be added to it at any time
}

// Server is the admin server of one agent.
type Server struct {
	listener  net.Listener
	started   time.Time
	shown     atomic.Pointer[view]
	reloading atomic.Bool
}

// view is what the server shows of one configuration.
type view struct {
	monitor *monitor
	handler http.Handler
}

// Listen opens the port. Requests wait until Serve is called.
func Listen(o Options) (*Server, error) {
	listener, err := net.Listen("tcp", o.Addr)
	if err != nil {
		return nil, fmt.Errorf("admin server: %w; set SLUICE_ADMIN_ADDR to a free host:port of this machine, or to off", err)
	}
	s := &Server{listener: listener, started: time.Now()}
	s.Show(o)
	return s, nil
}

// Show replaces all options but the address, and ends ReportReloading.
// The page's history begins again, as the counters of a new registry do.
func (s *Server) Show(o Options) {
	m := newMonitor(o, s.started)
	m.sample(time.Now())
	s.shown.Store(&view{m, s.handler(o, m)})
	s.reloading.Store(false)
}

// ReportReloading makes /readyz fail until the next Show.
func (s *Server) ReportReloading() { s.reloading.Store(true) }

// Addr returns the host:port in use, which differs from Options.Addr for port 0.
func (s *Server) Addr() string { return s.listener.Addr().String() }

// Serve answers requests until ctx ends, then closes the port and returns nil.
func (s *Server) Serve(ctx context.Context) error {
	server := &http.Server{
		Handler:           http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { s.shown.Load().handler.ServeHTTP(w, r) }),
		ReadHeaderTimeout: 10 * time.Second,
		WriteTimeout:      time.Minute, // pprof extends it by the length of a profile
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
	}
	g, ctx := errgroup.WithContext(ctx)
	g.Go(func() error {
		if err := server.Serve(s.listener); !errors.Is(err, http.ErrServerClosed) {
			return fmt.Errorf("admin server at %s: %w", s.Addr(), err)
		}
		return nil
	})
	g.Go(func() error {
		s.keepSampling(ctx)
		// No request is worth delaying a stop for: each only reads.
		_ = server.Close()
		return nil
	})
	return g.Wait()
}

func (s *Server) keepSampling(ctx context.Context) {
	ticker := time.NewTicker(sampleInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			s.shown.Load().monitor.sample(time.Now())
		}
	}
}

func (s *Server) handler(o Options, m *monitor) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", metricsHandler(o))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { reply(w, http.StatusOK, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) { s.serveReadiness(w, o.Registry) })
	mux.Handle("GET /page/state", m)
	mux.HandleFunc("GET /page/{file}", func(w http.ResponseWriter, r *http.Request) {
		http.ServeFileFS(w, r, page, "page/"+r.PathValue("file"))
	})
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, r *http.Request) {
		http.ServeFileFS(w, r, page, "page/index.html")
	})
	if o.Pprof {
		mux.HandleFunc("/debug/pprof/", pprof.Index)
		mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
		mux.HandleFunc("/debug/pprof/symbol", pprof.Symbol)
		mux.HandleFunc("/debug/pprof/trace", pprof.Trace)
	} else {
		mux.HandleFunc("/debug/pprof/", func(w http.ResponseWriter, _ *http.Request) {
			reply(w, http.StatusNotFound, "profiling is off; start sluice with SLUICE_ADMIN_PPROF=true")
		})
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", contentPolicy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		mux.ServeHTTP(w, r)
	})
}

// metricsHandler keeps the process's metrics in a registry of their own, so
// that the page's sampling does not pay for them.
func metricsHandler(o Options) http.Handler {
	build := prometheus.NewGauge(prometheus.GaugeOpts{
		Name: "sluice_build_info", Help: "Always 1; the labels name the build and the agent.",
		ConstLabels: prometheus.Labels{
			"version": o.Version, "goversion": runtime.Version(), "agent": o.AgentID,
		},
	})
	build.Set(1)
	process := prometheus.NewRegistry()
	process.MustRegister(build, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(prometheus.Gatherers{o.Registry.Prometheus, process}, promhttp.HandlerOpts{})
}

func (s *Server) serveReadiness(w http.ResponseWriter, registry *metrics.Registry) {
	components := registry.Components()
	var missing []string
	if s.reloading.Load() {
		missing = append(missing, "the configuration is being reloaded")
	}
	if len(components) == 0 {
		missing = append(missing, "no source or sink has started")
	}
	for _, c := range components {
		for _, what := range c.Status().Missing {
			missing = append(missing, fmt.Sprintf("%s %s: %s", c.Kind, c.Name, strings.ReplaceAll(what, "\n", " ")))
		}
	}
	if len(missing) > 0 {
		reply(w, http.StatusServiceUnavailable, strings.Join(missing, "\n"))
		return
	}
	reply(w, http.StatusOK, "ready")
}

func reply(w http.ResponseWriter, status int, text string) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.WriteHeader(status)
	fmt.Fprintln(w, text)
}
