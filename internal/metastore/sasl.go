package metastore

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"sluice/sinks/storage/kerberos"
)

// The statuses of Thrift's SASL messages.
const (
	saslStart = iota + 1
	saslOK
	saslBad
	saslError
	saslComplete
)

// The protections of RFC 4752, which Hadoop calls authentication, integrity and privacy.
const (
	protectNothing   = 1
	protectIntegrity = 2
	protectPrivacy   = 4
)

const maxSASLMessage = 1 << 20

// ticketError is a login that the KDC or the server has refused.
type ticketError struct{ error }

// startSASL logs in by GSSAPI.
func (d *dialer) startSASL(ctx context.Context, answers io.Reader, requests io.Writer, host string) (*frames, error) {
	service := serviceName(d.Principal, host)
	lease, gss, err := d.ticket(ctx, service)
	if err != nil {
		return nil, err
	}
	defer lease.Release()
	f := &frames{answers: answers, requests: requests, gss: gss}
	err = f.negotiate()
	if refusal := new(ticketError); errors.As(err, &refusal) {
		lease.Distrust()
		return nil, &ticketError{fmt.Errorf("it refused the ticket of %s for %s (%w); check that %s is its hive.metastore.kerberos.principal, and the clocks",
			d.login.Principal(), service, refusal.error, d.variable("CATALOG_PRINCIPAL"))}
	}
	return f, err
}

// ticket asks the KDC in the background, since gokrb5 cannot be cut short.
func (d *dialer) ticket(ctx context.Context, service string) (*kerberos.Lease, *gssContext, error) {
	type outcome struct {
		lease *kerberos.Lease
		gss   *gssContext
		err   error
	}
	done := make(chan outcome)
	go func() {
		var o outcome
		if o.lease, o.err = d.login.Acquire(ctx); o.err == nil {
			if o.gss, o.err = newGSSContext(o.lease.Client, service); o.err != nil {
				o.lease.Distrust()
				o.lease.Release()
				o.err = &ticketError{fmt.Errorf("no ticket for %s, from %s: %w", service, d.variable("CATALOG_PRINCIPAL"), d.login.Explain(o.err))}
			}
		}
		select {
		case done <- o:
		case <-ctx.Done():
			if o.err == nil {
				o.lease.Release()
			}
		}
	}()
	select {
	case o := <-done:
		return o.lease, o.gss, o.err
	case <-ctx.Done():
		return nil, nil, ctx.Err()
	}
}

// frames is Thrift's SASL transport: after the login, each message has its length before it, and is signed or encrypted as agreed.
type frames struct {
	answers    io.Reader
	requests   io.Writer
	gss        *gssContext
	protection byte
	unread     []byte
}

// negotiate follows RFC 4752, and takes the strongest protection that the server offers.
func (f *frames) negotiate() error {
	reply, err := f.exchange(saslOK, saslMessage(saslStart, []byte("GSSAPI")), saslMessage(saslOK, f.gss.request))
	if err != nil {
		return err
	}
	if err := f.gss.accept(reply); err != nil {
		return fmt.Errorf("it has not proved who it is: %w", err)
	}
	if reply, err = f.exchange(saslOK, saslMessage(saslOK, nil)); err != nil {
		return err
	}
	offer, err := f.gss.unwrap(reply, false)
	if err != nil {
		return fmt.Errorf("its offer of protection: %w", err)
	}
	for _, protection := range []byte{protectNothing, protectIntegrity, protectPrivacy} {
		if len(offer) == 4 && offer[0]&protection != 0 {
			f.protection = protection
		}
	}
	choice := []byte{f.protection, 0xff, 0xff, 0xff} // and the longest frame that may come
	switch f.protection {
	case 0:
		return fmt.Errorf("it offers no protection that RFC 4752 knows, but %.8x", offer)
	case protectNothing:
		clear(choice[1:])
	}
	if choice, err = f.gss.wrap(choice, false); err != nil {
		return err
	}
	_, err = f.exchange(saslComplete, saslMessage(saslComplete, choice))
	return err
}

func saslMessage(status byte, payload []byte) []byte {
	return append(binary.BigEndian.AppendUint32([]byte{status}, uint32(len(payload))), payload...)
}

// exchange sends messages, and returns the payload of an answer that must have the wanted status.
func (f *frames) exchange(want byte, messages ...[]byte) ([]byte, error) {
	if _, err := f.requests.Write(bytes.Join(messages, nil)); err != nil {
		return nil, err
	}
	var status [1]byte
	if _, err := io.ReadFull(f.answers, status[:]); err != nil {
		return nil, err
	}
	if status[0] != want && status[0] != saslBad && status[0] != saslError {
		return nil, fmt.Errorf("it answers the login with SASL's status %d, and not %d", status[0], want)
	}
	payload, err := readSized(f.answers, maxSASLMessage)
	if err == nil && status[0] != want {
		return nil, &ticketError{fmt.Errorf("%.300q", payload)}
	}
	return payload, err
}

// readSized reads a length and as many bytes. Its memory grows only as they come.
func readSized(r io.Reader, limit uint32) ([]byte, error) {
	var length uint32
	if err := binary.Read(r, binary.BigEndian, &length); err != nil {
		return nil, err
	} else if length > limit {
		return nil, fmt.Errorf("it announces a message of %d bytes, and the limit is %d", length, limit)
	}
	var payload bytes.Buffer
	_, err := io.CopyN(&payload, r, int64(length))
	return payload.Bytes(), err
}

func (f *frames) Read(b []byte) (n int, err error) {
	for len(f.unread) == 0 {
		frame, err := readSized(f.answers, maxAnswer)
		if err == nil && f.protection != protectNothing {
			frame, err = f.gss.unwrap(frame, f.protection == protectPrivacy)
		}
		if err != nil {
			return 0, err
		}
		f.unread = frame
	}
	n = copy(b, f.unread)
	if f.unread = f.unread[n:]; len(f.unread) == 0 {
		f.unread = nil
	}
	return n, nil
}

// Write sends one frame.
func (f *frames) Write(message []byte) (_ int, err error) {
	frame := message
	if f.protection != protectNothing {
		if frame, err = f.gss.wrap(message, f.protection == protectPrivacy); err != nil {
			return 0, err
		}
	}
	if _, err := f.requests.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(frame))), frame...)); err != nil {
		return 0, err
	}
	return len(message), nil
}
