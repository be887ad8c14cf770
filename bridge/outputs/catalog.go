package outputs

import (
	"crypto/tls"
	"slices"
	"time"

	"sluice/bridge/config"
	"sluice/internal/metastore"
	"sluice/sinks/storage/kerberos"
)

// Catalog is the settings of the Hive metastore or the REST catalog that holds a sink's TABLE.
type Catalog struct {
	CatalogAddresses     config.List   `env:"CATALOG" desc:"The Hive metastore that holds TABLE, such as thrift://localhost:9083. Several servers of one metastore go between commas. For an Iceberg table it may be a REST catalog, such as https://localhost:8181, and a file sink needs none."`
	CatalogTimeout       time.Duration `env:"CATALOG_TIMEOUT" default:"30s" min:"1s" desc:"How long the catalog may take to connect or to answer a call, before a metastore's next server is tried. A commit to an Iceberg table waits as long for its lock."`
	CatalogTLS           bool          `env:"CATALOG_TLS" default:"false" desc:"Connect to the metastore with TLS, as its hive.metastore.use.SSL asks. Any other CATALOG_TLS_ variable implies it."`
	CatalogTLSCAFile     string        `env:"CATALOG_TLS_CA_FILE" desc:"A PEM file of the authorities that may sign the catalog's certificate, in place of the system's."`
	CatalogTLSCertFile   string        `env:"CATALOG_TLS_CERT_FILE" desc:"A PEM file with the client certificate and its chain, for mutual TLS with the catalog or a proxy before it."`
	CatalogTLSKeyFile    string        `env:"CATALOG_TLS_KEY_FILE" desc:"A PEM file with that certificate's private key, not encrypted."`
	CatalogTLSServerName string        `env:"CATALOG_TLS_SERVER_NAME" desc:"The name that the catalog's certificate must hold, in place of the host in CATALOG."`
	CatalogPrincipal     string        `env:"CATALOG_PRINCIPAL" desc:"The metastore's Kerberos principal, such as hive/_HOST, where _HOST is the host in CATALOG. It turns Kerberos on, with the sink's KEYTAB."`
	CatalogToken         config.Secret `env:"CATALOG_TOKEN" desc:"A bearer token for a REST catalog."`
	CatalogClientID      string        `env:"CATALOG_CLIENT_ID" desc:"The OAuth2 client that logs in to a REST catalog, in place of a token."`
	CatalogClientSecret  config.Secret `env:"CATALOG_CLIENT_SECRET" desc:"That client's secret."`
	CatalogOAuthURL      string        `env:"CATALOG_OAUTH_URL" desc:"Where that client gets its tokens, in place of /v1/oauth/tokens below CATALOG."`
	CatalogOAuthScope    string        `env:"CATALOG_OAUTH_SCOPE" default:"catalog" desc:"The scope of those tokens. Several go between spaces."`
	CatalogWarehouse     string        `env:"CATALOG_WAREHOUSE" desc:"The warehouse to ask a REST catalog for, if it serves several."`
	TableLockTimeout     time.Duration `env:"TABLE_LOCK_TIMEOUT" default:"5m" min:"1s" desc:"How long a lock that sluice has on an Iceberg table in a Hive metastore may be without a heartbeat, before another worker breaks it."`
}

var (
	catalogTLSVariables = []string{"CATALOG_TLS_CA_FILE", "CATALOG_TLS_CERT_FILE", "CATALOG_TLS_KEY_FILE", "CATALOG_TLS_SERVER_NAME"}
	metastoreVariables  = append([]string{"CATALOG", "CATALOG_TIMEOUT", "CATALOG_TLS", "CATALOG_PRINCIPAL"}, catalogTLSVariables...)
	oauthVariables      = []string{"CATALOG_CLIENT_ID", "CATALOG_OAUTH_URL", "CATALOG_OAUTH_SCOPE"}
	restVariables       = append([]string{"CATALOG_TOKEN", "CATALOG_TOKEN_FILE", "CATALOG_CLIENT_SECRET", "CATALOG_CLIENT_SECRET_FILE", "CATALOG_WAREHOUSE"}, oauthVariables...)
	lockVariables       = []string{"TABLE_LOCK_TIMEOUT"}
	catalogVariables    = slices.Concat(metastoreVariables, restVariables, lockVariables)
)

// openCatalog returns nil after reporting a problem. It does not use the network. The user is the sink's in HDFS, and may be empty.
func (c *Catalog) openCatalog(s *config.Scope, login kerberos.Options, user string) *metastore.Catalog {
	if c.isREST() {
		s.Problem("CATALOG", "is a REST catalog's address, which holds only Iceberg tables; set "+s.Key("TABLE_FORMAT")+
			"=iceberg, or take a Hive metastore's from hive.metastore.uris, such as thrift://host:9083")
		return nil
	}
	warnOfEach(s, slices.Concat(restVariables, lockVariables), "has no effect without "+s.Key("TABLE_FORMAT")+"=iceberg")
	return c.openMetastore(s, login, user)
}

func (c *Catalog) openMetastore(s *config.Scope, login kerberos.Options, user string) *metastore.Catalog {
	options := metastore.Options{
		Addresses: c.CatalogAddresses, Timeout: c.CatalogTimeout, Principal: c.CatalogPrincipal, Login: login, User: user, Prefix: s.Key(""),
	}
	c.checkAddresses(s)
	c.checkPrincipal(s, login)
	options.TLS = c.catalogTLS(s)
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

// catalogTLS returns nil if no variable asks for TLS.
func (c *Catalog) catalogTLS(s *config.Scope) *tls.Config {
	if i := slices.IndexFunc(catalogTLSVariables, s.IsSet); i >= 0 && !c.CatalogTLS && s.IsSet("CATALOG_TLS") {
		s.Problem("CATALOG_TLS", "is false, although "+s.Key(catalogTLSVariables[i])+" is set; unset one of the two")
	} else if i >= 0 || c.CatalogTLS {
		return tlsFiles{"CATALOG_TLS_", c.CatalogTLSCAFile, c.CatalogTLSCertFile, c.CatalogTLSKeyFile, c.CatalogTLSServerName}.config(s)
	}
	return nil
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
	warnOfEach(s, catalogVariables, "has no effect without "+s.Key("TABLE"))
}

func warnOfEach(s *config.Scope, names []string, message string) {
	for _, name := range names {
		if s.IsSet(name) {
			s.Warn(name, message)
		}
	}
}
