package http

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/bridge/sources/stream"
)

const (
	// outcomeHeader tells a client whether sending a refused request again can duplicate events.
	outcomeHeader = "Sluice-Outcome"
	notStored     = "not-stored"
	retryAfter    = "5"

	answerTimeout = 5 * time.Second
)

func (c *connection) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, format, release, refused := c.upload(r)
	defer release()
	if refused == nil {
		c.storing.Lock()
		defer c.storing.Unlock()
		c.Arrived()
		refused = c.store(body, format, release)
	} else {
		w.Header().Set("Connection", "close") // or the answer would wait for the rest of the body
	}
	c.answer(w, refused)
}

func (c *connection) answer(w http.ResponseWriter, refused *refusal) {
	status, text := http.StatusOK, ""
	if refused != nil {
		status, text = refused.status, refused.cause.Error()+"\n"
		outcome := notStored
		if errors.Is(refused.cause, stream.ErrUnknown) {
			outcome = "unknown"
		} else if errors.Is(refused.cause, stream.ErrRefused) {
			outcome = "partly-stored"
		}
		w.Header().Set(outcomeHeader, outcome)
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		c.source.rt.Metrics.Report(stageInput, fmt.Errorf("a request from %s got %d: %w", c.RemoteAddr(), status, refused.cause))
	}
	switch status {
	case http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", retryAfter)
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", "Bearer")
	case http.StatusMethodNotAllowed:
		w.Header().Set("Allow", "POST, PUT")
	}
	c.source.answers.WithLabelValues(strconv.Itoa(status)).Inc()
	w.Header().Set("Content-Length", strconv.Itoa(len(text)))
	reply := http.NewResponseController(w)
	_ = reply.SetWriteDeadline(time.Now().Add(answerTimeout))
	w.WriteHeader(status)
	_, _ = io.WriteString(w, text)
	_ = reply.Flush()
}

// authorized compares hashes, so that not even the token's length shows in the time taken.
func (s *source) authorized(r *http.Request) bool {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	got, want := sha256.Sum256([]byte(strings.TrimSpace(token))), sha256.Sum256([]byte(s.Token))
	return s.Token == "" || strings.EqualFold(scheme, "Bearer") && subtle.ConstantTimeCompare(got[:], want[:]) == 1
}

// upload reads a request's body. release gives back its memory, and may be called twice.
func (c *connection) upload(r *http.Request) (body []byte, f format, release func(), refused *refusal) {
	s := c.source
	mediaType, params, _ := mime.ParseMediaType(r.Header.Get("Content-Type")) // a broken one is like none
	switch {
	case !s.authorized(r):
		refused = refuse(http.StatusUnauthorized, "send the source's token in the header Authorization: Bearer")
	case r.Method != http.MethodPost && r.Method != http.MethodPut && (r.Method != http.MethodGet || r.ContentLength == 0):
		refused = refuse(http.StatusMethodNotAllowed, "send events with POST") // Flume takes a GET with a body too
	case r.ContentLength > int64(s.maxBody):
		refused = s.tooLarge()
	case s.producer.Away():
		refused = &refusal{http.StatusServiceUnavailable, stream.ErrNotStored}
	default:
		body, release, refused = c.read(r, params["charset"])
	}
	if release == nil {
		release = func() {}
	}
	return body, formatFor(s.Format, mediaType), release, refused
}

func (s *source) tooLarge() *refusal {
	return refuse(http.StatusRequestEntityTooLarge, "the request holds over %d bytes; send fewer events at a time, "+
		"or raise the source's MAX_REQUEST_SIZE, and SLUICE_MEMORY_LIMIT if that is what limits it", s.maxBody)
}

// store checks every event of a body, and only then produces them.
func (c *connection) store(body []byte, f format, release func()) *refusal {
	s := c.source
	f, err := f.check(body)
	if err != nil {
		return &refusal{http.StatusBadRequest, err}
	}
	var size stream.Size
	var refused *refusal
	err = f.each(body, func(event []byte, headers []kgo.RecordHeader) {
		size.Events++
		size.Headers += len(headers)
		headerBytes := 0
		for _, h := range headers {
			headerBytes += len(h.Key) + len(h.Value)
		}
		size.Bytes += len(event) + headerBytes
		if refused == nil && len(event) > int(s.MaxEventSize) {
			refused = refuse(http.StatusRequestEntityTooLarge, "event %d has %d bytes, and the source's MAX_EVENT_SIZE is %d", size.Events, len(event), s.MaxEventSize)
		} else if refused == nil && headerBytes > maxEventHeaderBytes {
			refused = refuse(http.StatusRequestEntityTooLarge, "the headers of event %d have %d bytes, and the most is %d", size.Events, headerBytes, maxEventHeaderBytes)
		}
	})
	switch {
	case err != nil:
		return &refusal{http.StatusBadRequest, err}
	case refused != nil:
		return refused
	case !s.producer.Fits(size):
		return refuse(http.StatusRequestEntityTooLarge, "%d events are too many for the source's memory; send fewer at a time, or raise SLUICE_MEMORY_LIMIT", size.Events)
	}

	// Not the request's context: a client may close its sending half and still wait for the answer.
	ctx, cancel := context.WithTimeout(context.Background(), s.AckTimeout)
	defer cancel()
	b, err := s.producer.Reserve(ctx, size)
	if err == nil {
		_ = f.each(body, func(event []byte, headers []kgo.RecordHeader) { b.Add(c.lane, event, headers...) }) // it passed above
		release()
		b.Send()
		err = b.Wait(ctx)
	}
	switch {
	case errors.Is(err, stream.ErrRefused):
		return &refusal{http.StatusRequestEntityTooLarge, err}
	case err != nil:
		return &refusal{http.StatusServiceUnavailable, err}
	}
	return nil
}
