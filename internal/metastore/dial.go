package metastore

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"syscall"

	"sluice/sinks/storage/kerberos"
)

// dialer opens connections, and says which setting is at fault when it cannot.
type dialer struct {
	Options
	login *kerberos.Login // nil without Kerberos
}

// dial returns a connection on which the server has answered.
func (d *dialer) dial(ctx context.Context, server string) (*connection, error) {
	conn, err := d.dialOnce(ctx, server)
	if errors.As(err, new(*ticketError)) { // the login has started over, which helps if its ticket was an old one
		return d.dialOnce(ctx, server)
	}
	return conn, err
}

func (d *dialer) dialOnce(ctx context.Context, server string) (*connection, error) {
	ctx, cancel := context.WithTimeout(ctx, d.Timeout)
	defer cancel()
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", server)
	if err != nil {
		return nil, fmt.Errorf("%w; check that it runs, and %s", err, d.variable("CATALOG"))
	}
	host, _, _ := net.SplitHostPort(server)
	stop := context.AfterFunc(ctx, func() { socket.Close() })
	conn, err := d.greet(ctx, socket, host)
	if !stop() {
		return nil, fmt.Errorf("no answer within %s; check that it is a metastore and is not stuck, or raise %s", d.Timeout, d.variable("CATALOG_TIMEOUT"))
	} else if err != nil {
		socket.Close()
		return nil, err
	}
	return conn, nil
}

func (d *dialer) greet(ctx context.Context, socket net.Conn, host string) (_ *connection, err error) {
	stream := socket
	if d.TLS != nil {
		if stream, err = d.startTLS(socket, host); err != nil {
			return nil, err
		}
	}
	first := &firstByte{Reader: bufio.NewReader(stream)}
	conn := &connection{ctx: ctx, socket: socket, dialer: d}
	if d.login != nil {
		frames, err := d.startSASL(ctx, first, stream, host)
		if err != nil {
			return nil, d.explain(first, err)
		}
		conn.open(frames, frames)
		return conn, nil
	}
	conn.open(first, stream)
	if err := conn.setUser(d.User); err != nil {
		return nil, d.explain(first, err)
	}
	return conn, nil
}

func (d *dialer) startTLS(socket net.Conn, host string) (net.Conn, error) {
	config := d.TLS.Clone()
	if config.ServerName == "" {
		config.ServerName = host
	}
	stream := tls.Client(socket, config)
	switch err := stream.Handshake(); {
	case err == nil:
		return stream, nil
	case isHangUp(err), errors.As(err, new(tls.RecordHeaderError)):
		return nil, fmt.Errorf("it does not answer in TLS (%w); unless it has hive.metastore.use.SSL=true, turn %s off", err, d.variable("CATALOG_TLS"))
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return nil, fmt.Errorf("%w; check %s and %s", err, d.variable("CATALOG_TLS_CA_FILE"), d.variable("CATALOG_TLS_SERVER_NAME"))
	default:
		return nil, fmt.Errorf("TLS: %w", err)
	}
}

// The first bytes of answers.
const (
	thriftVersion = 0x80
	tlsAlert      = 0x15
)

// explain tells from the first byte of the server's answer what it expected.
func (d *dialer) explain(first *firstByte, err error) error {
	var remote *net.OpError
	switch isSASL := first.value >= saslStart && first.value <= saslComplete; {
	case errors.As(err, &remote) && remote.Op == "remote error":
		return fmt.Errorf("%w; if it wants a client certificate, check %s", remote, d.variable("CATALOG_TLS_CERT_FILE"))
	case !first.seen && isHangUp(err) && d.login != nil:
		return fmt.Errorf("it hung up on the Kerberos login; unless it has hive.metastore.sasl.enabled=true, unset %s; if it has TLS, set %s=true",
			d.variable("CATALOG_PRINCIPAL"), d.variable("CATALOG_TLS"))
	case !first.seen && isHangUp(err):
		return fmt.Errorf("it hung up without an answer; if it wants Kerberos, set %s; if it wants TLS, set %s=true; "+
			"or else check that it is a metastore with Thrift's binary protocol and no framing", d.variable("CATALOG_PRINCIPAL"), d.variable("CATALOG_TLS"))
	case !first.seen, d.login == nil && first.value == thriftVersion, d.login != nil && isSASL:
		return err
	case first.value == tlsAlert:
		return fmt.Errorf("it wants TLS; set %s=true", d.variable("CATALOG_TLS"))
	case isSASL:
		return fmt.Errorf("it wants Kerberos, or is a HiveServer2 and no metastore; set %s, such as hive/_HOST, and %s",
			d.variable("CATALOG_PRINCIPAL"), d.variable("KEYTAB"))
	}
	return fmt.Errorf("it is not a Hive metastore, since its answer begins with %q; check the port in %s, which is usually %s",
		first.value, d.variable("CATALOG"), defaultPort)
}

func (d *dialer) variable(name string) string { return d.Prefix + name }

// firstByte remembers the first byte that is read through it.
type firstByte struct {
	io.Reader
	value byte
	seen  bool
}

func (f *firstByte) Read(b []byte) (int, error) {
	n, err := f.Reader.Read(b)
	if n > 0 && !f.seen {
		f.value, f.seen = b[0], true
	}
	return n, err
}

func isHangUp(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}
