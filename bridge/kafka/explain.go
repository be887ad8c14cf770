package kafka

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"strings"
	"syscall"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// explained is an error that already has its place and cure, so Explain leaves it as it is.
type explained struct {
	message string
	cause   error
}

func (e *explained) Error() string { return e.message }
func (e *explained) Unwrap() error { return e.cause }

// Explain adds the place and the cure to an error from a Kafka client. To a bare
// time-out or cancellation it adds LastFailure, which is usually the reason.
// Nil, and an error that is explained already, are returned as they are.
func (c *Cluster) Explain(err error) error {
	if _, done := errors.AsType[*explained](err); done || err == nil {
		return err
	}
	place := strings.Join(c.Brokers, ",")
	last, failing := c.failures.latest()
	switch {
	case failing && gaveUp(err):
		return &explained{fmt.Sprintf("%v: %v", err, c.explainAt(last.addr, last.err)), err}
	case failing && errors.Is(err, last.err):
		place = last.addr
	}
	return c.explainAt(place, err)
}

// LastFailure returns, explained, the latest failure of any of the cluster's
// clients to reach a broker or log in to it. It is nil once that broker answers
// again. Clients retry most such failures without a word, so a component that
// finds itself waiting should ask.
func (c *Cluster) LastFailure() error {
	if last, failing := c.failures.latest(); failing {
		return c.explainAt(last.addr, last.err)
	}
	return nil
}

func (c *Cluster) explainAt(place string, err error) error {
	message := fmt.Sprintf("kafka at %s: %v", place, err)
	for _, cure := range []func(error) string{c.cureLogin, c.cureRights, c.cureTLS, c.cureConnection} {
		if text := cure(err); text != "" {
			message = fmt.Sprintf("kafka at %s: %s (%v)", place, text, err)
			break
		}
	}
	return &explained{message, err}
}

// gaveUp reports whether err says only that someone stopped waiting.
func gaveUp(err error) bool {
	if _, dialling := errors.AsType[*net.OpError](err); dialling {
		return false
	}
	return errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled) || errors.Is(err, kgo.ErrClientClosed) ||
		errors.Is(err, kgo.ErrRecordTimeout) || errors.Is(err, kgo.ErrRecordRetries) || errors.Is(err, kgo.ErrAborting)
}

func (c *Cluster) cureLogin(err error) string {
	switch {
	case errors.Is(err, kerr.UnsupportedSaslMechanism):
		return "this listener does not offer " + strings.ToUpper(c.SASLMechanism) + "; set " + prefix + "SASL_MECHANISM to one of its sasl.enabled.mechanisms"
	case errors.Is(err, kerr.IllegalSaslState):
		return "this listener takes no login; unset " + prefix + "SASL_MECHANISM, or name a SASL listener in " + prefix + "BROKERS"
	case !errors.Is(err, kerr.SaslAuthenticationFailed):
		return ""
	case c.SASLMechanism == gssapi:
		return "the broker refused the ticket of " + c.who() + "; check the broker's own keytab, its sasl.kerberos.principal.to.local.rules, and both clocks"
	case c.SASLMechanism == oauthbearer:
		return c.tokenLogin.cureRefusal()
	}
	password := "SASL_PASSWORD"
	if c.passwordFile != "" {
		password += "_FILE"
	}
	return fmt.Sprintf("the broker refused the user %q or its password; check %sSASL_USER and %s%s", c.SASLUser, prefix, prefix, password)
}

func (c *Cluster) cureRights(err error) string {
	var acl string
	switch {
	case errors.Is(err, kerr.TopicAuthorizationFailed):
		acl = "an ACL on a topic: Write for a source's TOPIC, Read for a sink's TOPICS, both for " + prefix + "POSITIONS_TOPIC, and Create for one that is missing"
	case errors.Is(err, kerr.GroupAuthorizationFailed):
		acl = "the ACL Read on the consumer group, the sink's GROUP_ID"
	case errors.Is(err, kerr.TransactionalIDAuthorizationFailed):
		acl = "the ACL Write on the source's transactional id, sluice/<agent id>/<source>"
	case errors.Is(err, kerr.ClusterAuthorizationFailed):
		acl = "the ACL Write on the source's TOPIC or, before Kafka 2.8, IdempotentWrite on the cluster"
	case errors.Is(err, kerr.InvalidSessionTimeout):
		return c.sessionRefused()
	default:
		return ""
	}
	return c.who() + " lacks " + acl + "; `sluice check` names each missing ACL"
}

func (c *Cluster) sessionRefused() string {
	return fmt.Sprintf("the brokers refuse a session time-out of %s; set %sSESSION_TIMEOUT between their "+
		"group.min.session.timeout.ms and group.max.session.timeout.ms", c.SessionTimeout, prefix)
}

// who names the identity that the brokers' ACLs apply to.
func (c *Cluster) who() string {
	switch {
	case c.SASLMechanism == gssapi:
		return fmt.Sprintf("the principal %s (%sSASL_KEYTAB)", c.principal, prefix)
	case c.SASLMechanism == oauthbearer:
		return c.tokenLogin.who()
	case c.SASLMechanism != "":
		return fmt.Sprintf("the user %q (%sSASL_USER)", c.SASLUser, prefix)
	case c.TLSCertFile != "":
		if identity, err := c.identity(); err == nil {
			return fmt.Sprintf("the certificate of %q (%sTLS_CERT_FILE)", identity.Leaf.Subject, prefix)
		}
		return "the certificate in " + prefix + "TLS_CERT_FILE"
	}
	return "the user ANONYMOUS (no " + prefix + "SASL_MECHANISM or " + prefix + "TLS_CERT_FILE is set)"
}

func (c *Cluster) cureTLS(err error) string {
	if _, ok := errors.AsType[x509.HostnameError](err); ok {
		return "the broker's certificate is for another name; use that name in " + prefix + "BROKERS, or set it in " + prefix + "TLS_SERVER_NAME"
	}
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok && invalid.Reason == x509.Expired {
		return "the broker's certificate, or its authority's in " + prefix + "TLS_CA_FILE, is out of date; renew it, or set this machine's clock"
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return "the broker's certificate is not trusted; " + prefix + "TLS_CA_FILE must hold the authority that signed it"
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return c.cureHangUp(err)
	}
	// crypto/tls gives an alert from the other side no type of its own.
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "remote error" {
		switch {
		case strings.Contains(op.Err.Error(), "protocol version"):
			return "the broker offers neither TLS 1.2 nor 1.3; see its ssl.enabled.protocols"
		case c.TLSCertFile == "":
			return "the broker refused the TLS handshake; if it wants a client certificate, set " + prefix + "TLS_CERT_FILE and " + prefix + "TLS_KEY_FILE"
		}
		return "the broker refused the client certificate in " + prefix + "TLS_CERT_FILE; it must be in date, and signed by an authority that the broker trusts"
	}
	return ""
}

func (c *Cluster) cureConnection(err error) string {
	if _, ok := errors.AsType[*settingError](err); ok {
		return ""
	}
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return "the host name does not resolve; check " + prefix + "BROKERS and the brokers' advertised.listeners"
	}
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
		return "the broker cannot be reached; check that it runs, and " + prefix + "BROKERS and the brokers' advertised.listeners"
	}
	switch {
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, syscall.ECONNRESET), errors.Is(err, syscall.EPIPE):
		return c.cureHangUp(err)
	case !c.TLS && strings.Contains(err.Error(), "tls alert"): // franz-go's guess from the first bytes, with no type
		return "this listener speaks TLS; set " + prefix + "TLS=true"
	case errors.Is(err, os.ErrDeadlineExceeded), errors.Is(err, context.DeadlineExceeded):
		return "no answer came in time"
	}
	return ""
}

// cureHangUp guesses why a broker closed a connection without a word. Where the
// settings have worked before, they are not to blame.
func (c *Cluster) cureHangUp(err error) string {
	const closed = "the broker closed the connection; "
	var cause string
	switch {
	case c.failures.everWorked():
		return closed + "it may be restarting"
	case c.SASLMechanism == "" && strings.Contains(err.Error(), "is SASL missing"): // it got as far as a request
		cause = "wants a login (" + prefix + "SASL_MECHANISM)"
	case !c.TLS:
		cause = "wants TLS (" + prefix + "TLS)"
	case c.TLSCertFile == "":
		cause = "does not speak TLS (" + prefix + "TLS) or wants a client certificate (" + prefix + "TLS_CERT_FILE)"
	default:
		cause = "does not speak TLS (" + prefix + "TLS) or refuses the client certificate (" + prefix + "TLS_CERT_FILE)"
	}
	return closed + "unless it is restarting, it " + cause
}

func address(host string, port int32) string { return net.JoinHostPort(host, strconv.Itoa(int(port))) }
