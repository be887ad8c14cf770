package outputs

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"

	"sluice/bridge/config"
	"sluice/internal/registry"
)

// Registry is the settings of the schema registry that PARSE=registry asks.
type Registry struct {
	RegistryURL           config.List   `env:"REGISTRY_URL" desc:"The schema registry, such as http://localhost:8081. Several servers of one registry go between commas."`
	RegistryUser          string        `env:"REGISTRY_USER" desc:"The user or API key of a basic login to the registry."`
	RegistryPassword      config.Secret `env:"REGISTRY_PASSWORD" desc:"That user's password or API secret."`
	RegistryToken         config.Secret `env:"REGISTRY_TOKEN" desc:"A bearer token for the registry, in place of a user and a password."`
	RegistryTLSCAFile     string        `env:"REGISTRY_TLS_CA_FILE" desc:"A PEM file of the authorities that may sign the registry's certificate, in place of the system's."`
	RegistryTLSCertFile   string        `env:"REGISTRY_TLS_CERT_FILE" desc:"A PEM file with the client certificate and its chain, for mutual TLS with the registry."`
	RegistryTLSKeyFile    string        `env:"REGISTRY_TLS_KEY_FILE" desc:"A PEM file with that certificate's private key, not encrypted."`
	RegistryTLSServerName string        `env:"REGISTRY_TLS_SERVER_NAME" desc:"The name that the registry's certificate must hold, in place of the host in REGISTRY_URL."`
}

// newRegistryClient returns nil after reporting a problem.
func (r *Registry) newRegistryClient(s *config.Scope) *registry.Client {
	if len(r.RegistryURL) == 0 {
		s.Problem("REGISTRY_URL", "is required when "+s.Key("PARSE")+" is registry; set it to the registry's address, such as http://localhost:8081")
	}
	r.checkLogin(s)
	r.checkPlainText(s)
	client, err := registry.New(registry.Options{
		URLs: r.RegistryURL, User: r.RegistryUser, Password: string(r.RegistryPassword),
		Token: strings.TrimSpace(string(r.RegistryToken)), TLS: r.tlsConfig(s), Prefix: s.Key(""),
	})
	if err != nil {
		s.Problem("REGISTRY_URL", err.Error())
	}
	for _, name := range []string{"URL", "USER", "PASSWORD", "PASSWORD_FILE", "TOKEN", "TOKEN_FILE", "TLS_CA_FILE", "TLS_CERT_FILE", "TLS_KEY_FILE"} {
		if s.Failed("REGISTRY_" + name) {
			return nil
		}
	}
	return client
}

func (r *Registry) checkLogin(s *config.Scope) {
	switch {
	case r.RegistryToken != "" && (r.RegistryUser != "" || r.RegistryPassword != ""):
		s.Problem("REGISTRY_TOKEN", "is set together with a user or a password; keep one of the two logins")
	case strings.ContainsAny(strings.TrimSpace(string(r.RegistryToken)), " \t\r\n"):
		s.Problem("REGISTRY_TOKEN", "holds a space or a line break; give the token alone, without the word Bearer")
	case strings.Contains(r.RegistryUser, ":"):
		s.Problem("REGISTRY_USER", "holds a colon; put what follows it in "+s.Key("REGISTRY_PASSWORD"))
	case r.RegistryUser == "" && r.RegistryPassword != "":
		s.Problem("REGISTRY_USER", "is required with "+s.Key("REGISTRY_PASSWORD"))
	case r.RegistryUser != "" && r.RegistryPassword == "" && !s.Failed("REGISTRY_PASSWORD_FILE"):
		s.Problem("REGISTRY_PASSWORD", "is required with "+s.Key("REGISTRY_USER"))
	}
}

func (r *Registry) checkPlainText(s *config.Scope) {
	if !slices.ContainsFunc(r.RegistryURL, func(url string) bool { return strings.HasPrefix(strings.ToLower(url), "http://") }) {
		return
	}
	for _, name := range []string{"REGISTRY_TLS_CA_FILE", "REGISTRY_TLS_CERT_FILE", "REGISTRY_TLS_KEY_FILE", "REGISTRY_TLS_SERVER_NAME"} {
		if s.IsSet(name) {
			s.Problem("REGISTRY_URL", "has http://, although "+s.Key(name)+" is set; use https://, or the connection would be plain text")
			return
		}
	}
	if r.RegistryPassword != "" || r.RegistryToken != "" {
		s.Warn("REGISTRY_URL", "has http://, so the login is sent as plain text; use https://")
	}
}

func (r *Registry) tlsConfig(s *config.Scope) *tls.Config {
	return tlsFiles{"REGISTRY_TLS_", r.RegistryTLSCAFile, r.RegistryTLSCertFile, r.RegistryTLSKeyFile, r.RegistryTLSServerName}.config(s)
}

// tlsFiles are the TLS settings of one client.
type tlsFiles struct {
	prefix                                string // of their variables, such as REGISTRY_TLS_
	caFile, certFile, keyFile, serverName string
}

func (f tlsFiles) config(s *config.Scope) *tls.Config {
	c := &tls.Config{ServerName: f.serverName}
	if f.caFile != "" {
		c.RootCAs = x509.NewCertPool()
		if text, err := readPEM(f.caFile, "CERTIFICATE"); err != nil {
			s.Problem(f.prefix+"CA_FILE", err.Error())
		} else if !c.RootCAs.AppendCertsFromPEM(text) {
			s.Problem(f.prefix+"CA_FILE", "no certificate in "+f.caFile+" can be parsed")
		}
	}
	switch {
	case f.certFile != "" && f.keyFile == "":
		s.Problem(f.prefix+"KEY_FILE", "is required with "+s.Key(f.prefix+"CERT_FILE")+"; the two may name the same file")
	case f.certFile == "" && f.keyFile != "":
		s.Problem(f.prefix+"CERT_FILE", "is required with "+s.Key(f.prefix+"KEY_FILE")+"; the two may name the same file")
	case f.certFile != "":
		if _, variable, err := f.identity(); err != nil {
			s.Problem(variable, err.Error())
		}
		// The files are read again for each connection, so a renewed certificate needs no restart.
		c.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			identity, variable, err := f.identity()
			if err != nil {
				return nil, fmt.Errorf("%s: %w", s.Key(variable), err)
			}
			return &identity, nil
		}
	}
	return c
}

// identity reads the client certificate. With an error, it returns the variable at fault.
func (f tlsFiles) identity() (pair tls.Certificate, variable string, err error) {
	cert, err := readPEM(f.certFile, "CERTIFICATE")
	if err != nil {
		return pair, f.prefix + "CERT_FILE", err
	}
	key, err := readPEM(f.keyFile, "PRIVATE KEY")
	if err != nil {
		return pair, f.prefix + "KEY_FILE", err
	}
	if pair, err = tls.X509KeyPair(cert, key); err != nil {
		err = fmt.Errorf("%s and the certificate in %s do not make a pair, or the key is encrypted: %w", f.keyFile, f.certFile, err)
	}
	return pair, f.prefix + "KEY_FILE", err
}

// readPEM reads a file that must hold a block of a kind, such as "PRIVATE KEY".
func readPEM(path, kind string) ([]byte, error) {
	if strings.Contains(path, "-----") { // the other errors quote the path
		return nil, errors.New("must be the name of a file, not its content")
	}
	text, err := config.ReadText(path)
	if err == nil && !strings.Contains(text, kind+"-----") {
		err = fmt.Errorf("%s holds no %s in PEM form; a JKS or PKCS #12 store must be converted first", path, strings.ToLower(kind))
	}
	return []byte(text), err
}
