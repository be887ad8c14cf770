package kafka

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"sluice/bridge/config"
)

const dialTimeout = 10 * time.Second

// tlsSettings is the SLUICE_KAFKA_TLS variables. The files are read again for
// each connection, so a renewed certificate needs no restart.
type tlsSettings struct {
	TLS           bool   `env:"TLS" default:"false" desc:"Connect to the brokers with TLS."`
	TLSCAFile     string `env:"TLS_CA_FILE" desc:"A PEM file of the authorities that may sign a broker's certificate, in place of the system's."`
	TLSCertFile   string `env:"TLS_CERT_FILE" desc:"A PEM file with the client certificate and its chain, for mutual TLS."`
	TLSKeyFile    string `env:"TLS_KEY_FILE" desc:"A PEM file with that certificate's private key, not encrypted."`
	TLSServerName string `env:"TLS_SERVER_NAME" desc:"The name that every broker's certificate must hold, in place of the broker's own host name."`
}

func (t *tlsSettings) validate(s *config.Scope) {
	if !t.TLS {
		for _, name := range []string{"TLS_CA_FILE", "TLS_CERT_FILE", "TLS_KEY_FILE", "TLS_SERVER_NAME"} {
			if s.IsSet(name) {
				s.Problem("TLS", "is not true, although "+s.Key(name)+" is set; set it to true, or the connection would be plain text")
			}
		}
		return
	}
	_, err := t.authorities()
	report(s, err)
	switch {
	case t.TLSCertFile != "" && t.TLSKeyFile == "":
		s.Problem("TLS_KEY_FILE", "is required with "+s.Key("TLS_CERT_FILE")+"; the two may name the same file")
	case t.TLSCertFile == "" && t.TLSKeyFile != "":
		s.Problem("TLS_CERT_FILE", "is required with "+s.Key("TLS_KEY_FILE")+"; the two may name the same file")
	default:
		identity, err := t.identity()
		report(s, err)
		if identity.Leaf != nil {
			warnOfDates(s, identity.Leaf)
		}
	}
}

// warnOfDates only warns: an agent that starts with a stale file takes up its renewal.
func warnOfDates(s *config.Scope, cert *x509.Certificate) {
	const notice = 7 * 24 * time.Hour
	now, end := time.Now(), cert.NotAfter.Format(time.RFC3339)
	switch left := cert.NotAfter.Sub(now); {
	case now.Before(cert.NotBefore):
		s.Warn("TLS_CERT_FILE", "the certificate is not valid before "+cert.NotBefore.Format(time.RFC3339)+"; is this machine's clock right?")
	case left < 0:
		s.Warn("TLS_CERT_FILE", "the certificate expired at "+end+"; renew it")
	case left < min(notice, cert.NotAfter.Sub(cert.NotBefore)/5): // short-lived ones are renewed well before their last fifth
		s.Warn("TLS_CERT_FILE", "the certificate expires at "+end+"; renew it")
	}
}

func (t *tlsSettings) authorities() (*x509.CertPool, error) {
	return readAuthorities("TLS_CA_FILE", t.TLSCAFile)
}

// readAuthorities returns nil, for the system's own, where there is no path.
func readAuthorities(variable, path string) (*x509.CertPool, error) {
	if path == "" {
		return nil, nil
	}
	text, err := readPEM(variable, path, "CERTIFICATE")
	if err != nil {
		return nil, err
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(text) {
		return nil, &settingError{variable, fmt.Errorf("no certificate in %s can be parsed", path)}
	}
	return pool, nil
}

// identity returns an empty certificate where there is no mutual TLS.
func (t *tlsSettings) identity() (tls.Certificate, error) {
	if t.TLSCertFile == "" {
		return tls.Certificate{}, nil
	}
	cert, certErr := readPEM("TLS_CERT_FILE", t.TLSCertFile, "CERTIFICATE")
	key, keyErr := readPEM("TLS_KEY_FILE", t.TLSKeyFile, "PRIVATE KEY")
	if err := errors.Join(certErr, keyErr); err != nil {
		return tls.Certificate{}, err
	}
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		err = &settingError{"TLS_KEY_FILE", fmt.Errorf("%s and the certificate in %s do not make a pair: %w", t.TLSKeyFile, t.TLSCertFile, err)}
	}
	return pair, err
}

// readPEM reads a file that must hold a block of a kind, such as "PRIVATE KEY".
func readPEM(variable, path, kind string) ([]byte, error) {
	// Both errors below quote the path, which must not be a pasted key.
	if strings.Contains(path, "-----") {
		return nil, &settingError{variable, errors.New("must be the name of a file, not its content")}
	}
	text, err := config.ReadText(path)
	if err != nil {
		return nil, &settingError{variable, err}
	}
	for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
		switch {
		case !strings.HasSuffix(block.Type, kind):
		case strings.HasPrefix(block.Type, "ENCRYPTED") || block.Headers["DEK-Info"] != "":
			return nil, &settingError{variable, fmt.Errorf("the key in %s is encrypted; write it without a password with `openssl pkey`", path)}
		default:
			return []byte(text), nil
		}
	}
	return nil, &settingError{variable, fmt.Errorf(
		"%s holds no %s in PEM form; a JKS or PKCS #12 store must be converted first", path, strings.ToLower(kind))}
}

func (t *tlsSettings) dial(ctx context.Context, network, addr string) (net.Conn, error) {
	roots, err := t.authorities()
	if err != nil {
		return nil, err
	}
	identity, err := t.identity()
	if err != nil {
		return nil, err
	}
	dialer := tls.Dialer{NetDialer: &net.Dialer{Timeout: dialTimeout}, Config: &tls.Config{
		RootCAs:    roots,
		ServerName: t.TLSServerName,
		// Left to itself, Go withholds a certificate whose issuer the broker did
		// not ask for, and a broker that makes them optional then sees no one.
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &identity, nil },
	}}
	return dialer.DialContext(ctx, network, addr)
}
