// Package http is the source that takes events in HTTP requests.
package http

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"sluice/bridge/config"
	"sluice/bridge/sources"
	"sluice/bridge/sources/listen"
	"sluice/bridge/sources/stream"
)

const (
	stageInput = "input"

	maxHeaderBytes = 16 << 10
	// stopGrace is how long after a stop a client may go on with its upload.
	stopGrace = 2 * time.Second
)

// Kind returns the source's entry for the catalog.
func Kind() sources.Kind {
	return sources.Kind{Type: "http", New: func() sources.Settings { return &settings{} }}
}

type settings struct {
	sources.Common
	listen.Settings
	IdleTimeout    time.Duration `env:"IDLE_TIMEOUT" default:"2m" min:"1s" desc:"How long a connection may wait between requests, and how long one request may take to arrive."`
	Format         string        `env:"FORMAT" default:"auto" oneof:"auto,flume,lines,json_lines,json" desc:"What requests hold. With auto, text/plain is lines, application/x-ndjson and application/jsonl are JSON lines, and anything else is Flume's JSON array if its events look like Flume's, or else json: an event for each object, or each element of an array."`
	MaxRequestSize config.Size   `env:"MAX_REQUEST_SIZE" default:"8MiB" min:"1KiB" desc:"The largest body of a request, before and after it is decompressed; less if that is over an eighth of the source's memory."`
	AckTimeout     time.Duration `env:"ACK_TIMEOUT" default:"10s" min:"100ms" desc:"How long a request waits for Kafka before it is answered with 503."`
	Token          config.Secret `env:"TOKEN" desc:"If set, requests need the header Authorization: Bearer, with this token."`
}

func (c *settings) Validate(s *config.Scope) {
	c.Common.Validate(s)
	c.Check(s, false)
	given := c.Token != ""
	c.Token = config.Secret(strings.TrimSpace(string(c.Token))) // as HTTP trims the header
	if given && c.Token == "" {
		s.Problem("TOKEN", "holds nothing but spaces")
	}
	if given && c.TLSCertFile == "" {
		s.Warn("TOKEN", "travels in clear unless a proxy adds TLS; set "+s.Key("TLS_CERT_FILE")+" and TLS_KEY_FILE")
	}
}

type source struct {
	*settings
	rt       sources.Runtime
	server   *listen.Server
	producer *stream.Producer
	maxBody  int
	answers  *prometheus.CounterVec
}

func (c *settings) Open(rt sources.Runtime) (sources.Source, error) {
	if rt.Once {
		return listen.Skip(rt), nil
	}
	server, err := c.TCP(rt, listen.Protocol{Refusal: "HTTP/1.1 503 Service Unavailable\r\nRetry-After: " + retryAfter + "\r\n" +
		outcomeHeader + ": " + notStored + "\r\nConnection: close\r\n\r\ntoo many connections\n"})
	if err != nil {
		return nil, err
	}
	rt.Metrics.Stages(stageInput)
	s := &source{
		settings: c, rt: rt, server: server, producer: stream.NewProducer(rt, &c.Common),
		maxBody: min(int(c.MaxRequestSize), server.MaxHold()),
		answers: rt.Metrics.CounterVec("http_requests_total", "Requests, by the status of their answer.", "code"),
	}
	for _, code := range []int{http.StatusOK, http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusServiceUnavailable} {
		s.answers.WithLabelValues(strconv.Itoa(code))
	}
	if s.maxBody < int(c.MaxRequestSize) {
		rt.Metrics.Log.Info().Msgf("requests may hold %s, since SLUICE_MEMORY_LIMIT leaves no room for the MAX_REQUEST_SIZE of %s",
			config.Size(s.maxBody), c.MaxRequestSize)
	}
	return s, nil
}

func (s *source) Run(stop, abort context.Context) error {
	return s.producer.Run(abort, func() {
		s.server.Serve(stop, abort, func(conn *listen.Conn) { s.serve(stop, conn) })
	})
}

// serve speaks HTTP/1.1 on one connection, until that ends.
func (s *source) serve(stop context.Context, conn *listen.Conn) {
	c := &connection{Conn: conn, source: s, lane: stream.LaneOf(conn.RemoteAddr().String()), closed: make(chan struct{})}
	server := &http.Server{
		Handler: c, MaxHeaderBytes: maxHeaderBytes,
		ReadTimeout: s.IdleTimeout, IdleTimeout: s.IdleTimeout, WriteTimeout: s.IdleTimeout,
		ErrorLog: log.New(s.rt.Metrics.Log, "", 0),
		ConnState: func(_ net.Conn, state http.ConnState) {
			if state == http.StateClosed {
				close(c.closed)
			}
		},
	}
	_ = server.Serve(&single{conn: c}) // returns at once; the connection is served behind it
	select {
	case <-c.closed:
		return
	case <-stop.Done():
	}
	server.SetKeepAlivesEnabled(false) // closes the connection if it is between requests
	for {
		select {
		case <-c.closed:
			return
		case <-time.After(stopGrace):
			if c.storing.TryLock() {
				conn.Interrupt()
				c.storing.Unlock()
			}
		}
	}
}

// connection is a client's connection as net/http gets it, and the handler of its requests.
type connection struct {
	*listen.Conn
	source  *source
	lane    stream.Lane
	closed  chan struct{}
	storing sync.Mutex // held from the end of an upload until its answer is sent
}

// Close ends the reading alone. The listener closes the socket, once the client has had time to read its answer.
func (c *connection) Close() error {
	c.Interrupt()
	return nil
}

// single is a listener that has one connection.
type single struct {
	conn  net.Conn
	taken bool
}

func (l *single) Accept() (net.Conn, error) {
	if l.taken {
		return nil, errors.ErrUnsupported
	}
	l.taken = true
	return l.conn, nil
}

func (l *single) Close() error   { return nil }
func (l *single) Addr() net.Addr { return l.conn.LocalAddr() }

// refusal is an answer other than 200.
type refusal struct {
	status int
	cause  error
}

func refuse(status int, format string, args ...any) *refusal {
	return &refusal{status, fmt.Errorf(format, args...)}
}
