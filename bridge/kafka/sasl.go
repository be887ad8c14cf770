package kafka

import (
	"context"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"sluice/bridge/config"
	"sluice/sinks/storage/kerberos"
)

const (
	gssapi      = "gssapi"
	oauthbearer = "oauthbearer"
)

// saslSettings is the SLUICE_KAFKA_SASL variables.
type saslSettings struct {
	SASLMechanism   string        `env:"SASL_MECHANISM" oneof:"plain,scram-sha-256,scram-sha-512,gssapi,oauthbearer" desc:"How to log in to the brokers; gssapi is Kerberos. Unset means no login."`
	SASLUser        string        `env:"SASL_USER" desc:"The user, for plain and scram."`
	SASLPassword    config.Secret `env:"SASL_PASSWORD" desc:"That user's password."`
	SASLKeytab      string        `env:"SASL_KEYTAB" desc:"The path of a keytab, for gssapi."`
	SASLPrincipal   string        `env:"SASL_PRINCIPAL" desc:"The Kerberos principal to log in as; _HOST stands for this host's name. Unset, it is the keytab's only one."`
	SASLKrb5Config  string        `env:"SASL_KRB5_CONFIG" desc:"The path of krb5.conf. Unset, it is KRB5_CONFIG, or else /etc/krb5.conf."`
	SASLServiceName string        `env:"SASL_SERVICE_NAME" default:"kafka" desc:"The first part of the brokers' Kerberos principals, their sasl.kerberos.service.name."`
	oauthSettings

	passwordFile string
	principal    string // in full, as the keytab has it
}

func (a *saslSettings) validate(s *config.Scope, encrypted bool) {
	if s.Failed("SASL_MECHANISM") {
		return
	}
	forPasswords := []string{"SASL_USER", "SASL_PASSWORD", "SASL_PASSWORD_FILE"}
	forKerberos := []string{"SASL_KEYTAB", "SASL_PRINCIPAL", "SASL_KRB5_CONFIG", "SASL_SERVICE_NAME"}
	var unused []string
	switch a.SASLMechanism {
	case "":
		all := slices.Concat(forPasswords, forKerberos, forOAuth)
		if i := slices.IndexFunc(all, s.IsSet); i >= 0 {
			s.Problem("SASL_MECHANISM", "is not set, although "+s.Key(all[i])+" is; set it to plain, scram-sha-256, scram-sha-512, gssapi or oauthbearer")
		}
	case gssapi:
		unused = slices.Concat(forPasswords, forOAuth)
		a.validateKeytab(s)
	case oauthbearer:
		unused = slices.Concat(forPasswords, forKerberos)
		a.validateOAuth(s, encrypted)
	default:
		unused = slices.Concat(forKerberos, forOAuth)
		a.validatePassword(s, encrypted)
	}
	for _, name := range unused {
		if s.IsSet(name) {
			s.Problem(name, "has no effect with the mechanism "+a.SASLMechanism+"; unset it, or change "+s.Key("SASL_MECHANISM"))
		}
	}
}

func (a *saslSettings) validatePassword(s *config.Scope, encrypted bool) {
	a.passwordFile = strings.TrimSpace(s.Value("SASL_PASSWORD_FILE"))
	if a.SASLUser == "" {
		s.Problem("SASL_USER", "is required with the mechanism "+a.SASLMechanism)
	}
	if a.SASLPassword == "" && a.passwordFile == "" {
		s.Problem("SASL_PASSWORD", "or "+s.Key("SASL_PASSWORD_FILE")+" is required with the mechanism "+a.SASLMechanism)
	}
	if a.SASLMechanism == "plain" && !encrypted {
		s.Warn("SASL_MECHANISM", "plain sends the password as it is, and the connection is not encrypted; set "+s.Key("TLS")+"=true")
	}
}

func (a *saslSettings) validateKeytab(s *config.Scope) {
	if a.SASLKeytab == "" {
		s.Problem("SASL_KEYTAB", "is required with the mechanism gssapi: sluice logs in to Kerberos only from a keytab")
		return
	}
	login, err := kerberos.Load(a.kerberos())
	if err != nil {
		s.Problem("SASL_KEYTAB", err.Error())
		return
	}
	a.principal = login.Principal()
	login.Close()
}

func (a *saslSettings) kerberos() kerberos.Options {
	return kerberos.Options{Keytab: a.SASLKeytab, Principal: a.SASLPrincipal, Config: a.SASLKrb5Config}
}

func (a *saslSettings) password() string { return currentSecret(a.SASLPassword, a.passwordFile) }

// currentSecret reads a secret's file again, if it has one, so that a change needs no restart.
// While the file is away or empty, the secret from the start stands.
func currentSecret(atStart config.Secret, file string) string {
	if file != "" {
		text, err := config.ReadText(file)
		if text = strings.TrimRight(text, "\r\n"); err == nil && text != "" {
			return text
		}
	}
	return string(atStart)
}

// loginOptions returns none where there is no login.
func (a *saslSettings) loginOptions() []kgo.Opt {
	scramAuth := func(context.Context) (scram.Auth, error) {
		return scram.Auth{User: a.SASLUser, Pass: a.password()}, nil
	}
	switch a.SASLMechanism {
	case "plain":
		return []kgo.Opt{kgo.SASL(plain.Plain(func(context.Context) (plain.Auth, error) {
			return plain.Auth{User: a.SASLUser, Pass: a.password()}, nil
		}))}
	case "scram-sha-256":
		return []kgo.Opt{kgo.SASL(scram.Sha256(scramAuth))}
	case "scram-sha-512":
		return []kgo.Opt{kgo.SASL(scram.Sha512(scramAuth))}
	case gssapi:
		login := &keytabLogin{options: a.kerberos(), service: a.SASLServiceName}
		return []kgo.Opt{kgo.SASL(login), kgo.WithHooks(login)}
	case oauthbearer:
		return []kgo.Opt{kgo.SASL(oauth.Oauth(a.tokenLogin.auth)), kgo.WithHooks(a.tokenLogin)}
	}
	return nil
}
