package inspect

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"strings"

	"golang.org/x/sync/errgroup"

	"sluice/bridge/sources"
)

// whileListening runs a listener on a free port of the loopback interface, without TLS, for as long as a client sends to it.
func (t *trial) whileListening(ctx context.Context, rt sources.Runtime, changes map[string]string, send func(address string) error) error {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer free.Close()
	address := free.Addr().String()
	all := map[string]string{"LISTEN": "tcp://" + address, "TLS_CERT_FILE": "", "TLS_KEY_FILE": "", "TLS_CLIENT_CA_FILE": ""}
	maps.Copy(all, changes)
	settings, err := t.variant(all)
	if err != nil {
		return err
	}
	_ = free.Close()
	rt.Once = false // in a single run it would not listen
	source, err := settings.Open(rt)
	if err != nil {
		return err
	}
	listening, stop := context.WithCancel(ctx)
	var running errgroup.Group
	running.Go(func() error { return source.Run(listening, ctx) })
	err = send(address)
	stop()
	return cmp.Or(err, running.Wait())
}

// converse sends a text to a listener, and gives each line of its answers to reply. The listener closes the connection once it has taken all.
func converse(ctx context.Context, address string, text io.Reader, reply func(string)) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return err
	}
	defer conn.Close()
	var writing errgroup.Group
	writing.Go(func() error {
		_, err := io.Copy(conn, text)
		return errors.Join(err, conn.(*net.TCPConn).CloseWrite())
	})
	replies := bufio.NewScanner(conn)
	for replies.Scan() {
		reply(replies.Text())
	}
	return cmp.Or(writing.Wait(), replies.Err())
}

// feedSyslog uses TCP for a source with udp:// too, since datagrams could be lost.
func (t *trial) feedSyslog(ctx context.Context, rt sources.Runtime, text io.Reader) error {
	return t.whileListening(ctx, rt, nil, func(address string) error { return converse(ctx, address, text, func(string) {}) })
}

func (t *trial) feedNetcat(ctx context.Context, rt sources.Runtime, text io.Reader) error {
	line := 0
	return t.whileListening(ctx, rt, map[string]string{"ACK": "true"}, func(address string) error {
		return converse(ctx, address, text, func(reply string) {
			line++
			if reason, refused := strings.CutPrefix(reply, "FAILED: "); refused && ctx.Err() == nil {
				t.Note(fmt.Sprintf("line %d is refused: %s", line, reason))
			}
		})
	})
}

// feedHTTP posts the sample as the body of one request.
func (t *trial) feedHTTP(ctx context.Context, rt sources.Runtime, text io.Reader) error {
	body, err := io.ReadAll(io.LimitReader(text, maxPiped+1))
	if err != nil {
		return err
	} else if len(body) > maxPiped {
		return fmt.Errorf("the sample is over %d MiB, and an http source gets it in one request; try a part of it", maxPiped>>20)
	}
	contentType := cmp.Or(t.ContentType, contentTypeOf(body))
	return t.whileListening(ctx, rt, map[string]string{"TOKEN": "", "TOKEN_FILE": ""}, func(address string) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+address, bytes.NewReader(body))
		if err != nil {
			return err
		}
		request.Header.Set("Content-Type", contentType)
		request.Header.Set("Expect", "100-continue") // so that a body which is too large gets its answer, and no broken pipe
		response, err := (&http.Transport{DisableKeepAlives: true, ExpectContinueTimeout: prepareTimeout}).RoundTrip(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		reason, err := io.ReadAll(response.Body)
		if err == nil && response.StatusCode != http.StatusOK {
			err = fmt.Errorf("the source answers %s to the sample as one request with --content-type %s: %s", response.Status, contentType, bytes.TrimSpace(reason))
		}
		return err
	})
}

// contentTypeOf takes a sample for JSON if it begins with a whole object or array.
func contentTypeOf(body []byte) string {
	var first json.RawMessage
	if json.NewDecoder(bytes.NewReader(body)).Decode(&first) == nil && (first[0] == '{' || first[0] == '[') {
		return "application/json"
	}
	return "text/plain"
}
