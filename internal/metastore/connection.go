package metastore

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"github.com/apache/thrift/lib/go/thrift"
)

// maxAnswer bounds the bytes of one answer, and maxItems those of each list in it. The largest is the list of a table's partitions.
const (
	maxAnswer = 64 << 20
	maxItems  = 2_000_000
)

// connection makes one call at a time on one server.
type connection struct {
	ctx       context.Context // of the caller whose turn it is
	socket    net.Conn
	dialer    *dialer
	transport transport
	client    *thrift.TStandardClient
}

// linkError is a failure after which the connection is of no more use.
type linkError struct{ error }

func (e *linkError) Unwrap() error { return e.error }

func (c *connection) open(answers io.Reader, requests io.Writer) {
	c.transport = transport{answers: io.LimitedReader{R: answers}, requests: requests}
	strict := true
	protocol := thrift.NewTBinaryProtocolConf(&c.transport, &thrift.TConfiguration{
		MaxMessageSize: maxAnswer, MaxContainerSize: maxItems, TBinaryStrictRead: &strict, TBinaryStrictWrite: &strict,
	})
	c.client = thrift.NewTStandardClient(protocol, protocol)
}

// call fails only with a linkError. The metastore's own exceptions are fields of the result.
func (c *connection) call(method string, args, result thrift.TStruct) error {
	return c.callWithin(c.dialer.Timeout, method, args, result)
}

func (c *connection) callWithin(timeout time.Duration, method string, args, result thrift.TStruct) error {
	c.transport.answers.N = maxAnswer
	stop := context.AfterFunc(c.ctx, func() { c.socket.Close() })
	err := c.socket.SetDeadline(time.Now().Add(timeout))
	if err == nil {
		// Given a context with a deadline, Thrift would read again after the socket's time-out.
		_, err = c.client.Call(context.WithoutCancel(c.ctx), method, args, result)
	}
	var exception thrift.TApplicationException
	switch {
	case !stop():
		err = c.ctx.Err()
	case err == nil:
		return nil
	case errors.Is(err, os.ErrDeadlineExceeded):
		err = fmt.Errorf("no answer to %s within %s; check the metastore's log, or raise %s", method, timeout, c.dialer.variable("CATALOG_TIMEOUT"))
	case c.transport.answers.N == 0:
		err = fmt.Errorf("its answer to %s is longer than %d MiB", method, maxAnswer>>20)
	case errors.As(err, &exception) && exception.TypeId() == thrift.UNKNOWN_METHOD:
		err = fmt.Errorf("it does not know the call %s, so it is no Hive metastore of version 2.3 or later; check %s", method, c.dialer.variable("CATALOG"))
	default:
		err = fmt.Errorf("%s: %w", method, err)
	}
	return &linkError{err}
}

// transport sends each request in one write, and bounds each answer.
type transport struct {
	answers  io.LimitedReader
	requests io.Writer
	request  bytes.Buffer
	mayWrite func() error // if set, it is asked just before a request leaves
}

func (t *transport) Read(b []byte) (int, error)  { return t.answers.Read(b) }
func (t *transport) Write(b []byte) (int, error) { return t.request.Write(b) }
func (t *transport) RemainingBytes() uint64      { return uint64(t.answers.N) }
func (t *transport) Open() error                 { return nil }
func (t *transport) IsOpen() bool                { return true }
func (t *transport) Close() error                { return nil }

func (t *transport) Flush(context.Context) (err error) {
	if t.mayWrite != nil {
		err = t.mayWrite()
	}
	if err == nil {
		_, err = t.requests.Write(t.request.Bytes())
	}
	t.request = bytes.Buffer{} // an idle connection holds no memory
	return err
}
