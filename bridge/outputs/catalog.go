package outputs

import (
	"slices"
	"time"

	"sluice/bridge/config"
	"sluice/internal/metastore"
	"sluice/sinks/storage/kerberos"
)

// Catalog is the settings of the Hive metastore that holds a sink's TABLE.
type Catalog struct {
	CatalogAddresses     config.List   `env:"CATALOG" desc:"The Hive metastore that holds TABLE, such as thrift://localhost:9083. Several servers of one metastore go between commas."`
	CatalogTimeout       time.Duration `env:"CATALOG_TIMEOUT" default:"30s" min:"1s" desc:"How long the metastore may take to connect or to answer a call, before the next server is tried."`
	CatalogTLS           bool          `env:"CATALOG_TLS" default:"false" desc:"Connect to the metastore with TLS, as its hive.metastore.use.SSL asks. Any other CATALOG_TLS_ variable implies it."`
	CatalogTLSCAFile     string        `env:"CATALOG_TLS_CA_FILE" desc:"A PEM file of the authorities that may sign the metastore's certificate, in place of the system's."`
	CatalogTLSCertFile   string        `env:"CATALOG_TLS_CERT_FILE" desc:"A PEM file with the client certificate and its chain, for mutual TLS with the metastore or a proxy before it."`
	CatalogTLSKeyFile    string        `env:"CATALOG_TLS_KEY_FILE" desc:"A PEM file with that certificate's private key, not encrypted."`
	CatalogTLSServerName string        `env:"CATALOG_TLS_SERVER_NAME" desc:"The name that the metastore's certificate must hold, in place of the host in CATALOG."`
	CatalogPrincipal     string        `env:"CATALOG_PRINCIPAL" desc:"The metastore's Kerberos principal, such as hive/_HOST, where _HOST is the host in CATALOG. It turns Kerberos on, with the sink's KEYTAB."`
}

var (
	catalogTLSVariables = []string{"CATALOG_TLS_CA_FILE", "CATALOG_TLS_CERT_FILE", "CATALOG_TLS_KEY_FILE", "CATALOG_TLS_SERVER_NAME"}
	catalogVariables    = append([]string{"CATALOG", "CATALOG_TIMEOUT", "CATALOG_TLS", "CATALOG_PRINCIPAL"}, catalogTLSVariables...)
)

// openCatalog returns nil after reporting a problem. It does not use the network. The user is the sink's in HDFS, and may be empty.
func (c *Catalog) openCatalog(s *config.Scope, login kerberos.Options, user string) *metastore.Catalog {
	options := metastore.Options{
		Addresses: c.CatalogAddresses, Timeout: c.CatalogTimeout, Principal: c.CatalogPrincipal, Login: login, User: user, Prefix: s.Key(""),
	}
	c.checkAddresses(s)
	c.checkPrincipal(s, login)
	if i := slices.IndexFunc(catalogTLSVariables, s.IsSet); i >= 0 && !c.CatalogTLS && s.IsSet("CATALOG_TLS") {
		s.Problem("CATALOG_TLS", "is false, although "+s.Key(catalogTLSVariables[i])+" is set; unset one of the two")
	} else if i >= 0 || c.CatalogTLS {
		options.TLS = tlsFiles{"CATALOG_TLS_", c.CatalogTLSCAFile, c.CatalogTLSCertFile, c.CatalogTLSKeyFile, c.CatalogTLSServerName}.config(s)
	}
	if slices.ContainsFunc(catalogVariables, s.Failed) || c.CatalogPrincipal != "" && s.Failed("KEYTAB") {
		return nil
	}
	catalog, err := metastore.New(options)
	if err != nil && c.CatalogPrincipal != "" {
		s.Problem("KEYTAB", err.Error())
	} else if err != nil {
		s.Problem("CATALOG", err.Error())
	}
	return catalog
}

func (c *Catalog) checkAddresses(s *config.Scope) {
	if len(c.CatalogAddresses) == 0 {
		s.Problem("CATALOG", "is required with "+s.Key("TABLE")+"; set it to the Hive metastore's address, such as thrift://localhost:9083")
	}
	for _, address := range c.CatalogAddresses {
		if _, err := metastore.ParseAddress(address); err != nil {
			s.Problem("CATALOG", err.Error())
		}
	}
}

func (c *Catalog) checkPrincipal(s *config.Scope, login kerberos.Options) {
	if c.CatalogPrincipal == "" {
		return
	}
	if err := metastore.CheckPrincipal(c.CatalogPrincipal); err != nil {
		s.Problem("CATALOG_PRINCIPAL", err.Error())
	} else if login.Keytab == "" {
		s.Problem("CATALOG_PRINCIPAL", "needs "+s.Key("KEYTAB")+" of an hdfs sink: sluice logs in to Kerberos only from a keytab")
	}
}

// reportUnused warns of each of these settings that is set. Call it for a sink without TABLE.
func (c *Catalog) reportUnused(s *config.Scope) {
	for _, name := range catalogVariables {
		if s.IsSet(name) {
			s.Warn(name, "has no effect without "+s.Key("TABLE"))
		}
	}
}
